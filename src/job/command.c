#include "job/command.h"

#include "base/units.h"
#include "hadoop/security/identity.h"

#define FIELD(name) .offset = offsetof(DrvSettings, name)

const DrvOption drv_option_dry_run = DRV_FLAG("dry-run", dry_run, "Print the plan, and change nothing", .letter = 'n');
const DrvOption drv_option_verbose = DRV_FLAG("verbose", verbose, "Print each action and each retry");
const DrvOption drv_option_define =
    DRV_VALUE("define", LIST, definitions, "KEY=VALUE", "Set a Hadoop configuration key", .letter = 'D');
const DrvOption drv_option_workers =
    DRV_VALUE("workers", COUNT, workers, "N", "Work on at most N files or parts at once", .default_value = "256",
              .least = 1, .most = 4096);
const DrvOption drv_option_memory = DRV_VALUE("memory", SIZE, memory, "SIZE", "Use at most this much memory",
                                              .default_value = "128M", .least = 64 * DRV_MIB);
const DrvOption drv_option_max_rpc_rate =
    DRV_VALUE("max-rpc-rate", COUNT, max_rpc_rate, "N", "Send each NameNode at most N calls a second", .least = 10);
const DrvOption drv_option_stop_after =
    DRV_VALUE("stop-after", DURATION, stop_after, "TIME", "Stop after 6h or so, with exit 5; the next run goes on");
const DrvOption drv_option_stop_at =
    DRV_VALUE("stop-at", TEXT, stop_at, "HH:MM", "The same, when the local clock next shows that time");
const DrvOption drv_option_report =
    DRV_VALUE("report", LIST, reports, "FILE", "Write what was found and done to a .jsonl, .csv or .html file");
const DrvOption drv_option_conf =
    DRV_VALUE("conf", LIST, conf_files, "FILE", "Read this Hadoop configuration file too");
const DrvOption drv_option_fs = DRV_VALUE("fs", TEXT, default_fs, "URL", "Set fs.defaultFS");

const DrvOption drv_option_keytab =
    DRV_VALUE("keytab", TEXT, keytab, "FILE", "Log in to Kerberos from this keytab, not the ticket cache");
const DrvOption drv_option_principal = DRV_VALUE("principal", TEXT, principal, "NAME", "Log in as this principal");

DrvConf *drv_settings_load_conf(const DrvSettings *self, const char *directory, GError **error)
{
    g_autoptr(DrvConf) conf = drv_conf_new();

    if (self->default_fs)
        drv_conf_set(conf, "fs.defaultFS", g_str_equal(self->default_fs, "local") ? "file:///" : self->default_fs,
                     DRV_CONF_DEFINED);
    g_autofree char *rpc_rate = g_strdup_printf("%" G_GUINT64_FORMAT, self->max_rpc_rate);
    if (self->max_rpc_rate)
        drv_conf_set(conf, "drover.max.rpc.rate", rpc_rate, DRV_CONF_DEFINED);
    if (self->keytab)
        drv_conf_set(conf, DRV_KEYTAB_KEY, self->keytab, DRV_CONF_DEFINED);
    if (self->principal)
        drv_conf_set(conf, DRV_PRINCIPAL_KEY, self->principal, DRV_CONF_DEFINED);
    for (guint i = 0; self->definitions && i < self->definitions->len; i++) {
        if (!drv_conf_define(conf, self->definitions->pdata[i], error))
            return NULL;
    }
    if (!drv_conf_load_directory(conf, directory, error))
        return NULL;
    for (guint i = 0; self->conf_files && i < self->conf_files->len; i++) {
        const char *file = self->conf_files->pdata[i];
        if (!drv_conf_load_file(conf, file + (g_str_has_prefix(file, "file:///") ? strlen("file://") : 0), error))
            return NULL;
    }
    return g_steal_pointer(&conf);
}

const DrvCommand *drv_command_at(guint index)
{
    static const DrvCommand *const *const families[] = {
        drv_copy_commands,     drv_sync_commands,   drv_backup_commands, drv_distcp_commands, drv_jindo_commands,
        drv_shell_commands,    drv_token_commands,  drv_hbase_commands,  drv_hive_commands,   drv_table_commands,
        drv_schedule_commands, drv_doctor_commands, drv_yarn_commands};

    for (gsize i = 0; i < G_N_ELEMENTS(families); i++) {
        for (const DrvCommand *const *command = families[i]; *command; command++) {
            if (index-- == 0)
                return *command;
        }
    }
    return NULL;
}

const DrvCommand *drv_command_find(const char *name)
{
    const DrvCommand *command = NULL;

    for (guint i = 0; (command = drv_command_at(i)) && !g_str_equal(command->name, name);)
        i++;
    return command;
}

const DrvDialect *drv_command_dialect(const DrvCommand *self)
{
    static const DrvDialect own = {
        .exit_codes = "0 done, 1 failed, 2 usage, 3 differences found, 4 destination locked, 5 time limit"};

    return self->dialect ?: &own;
}

void drv_summary_append_count(GString *text, const char *before, guint64 count, const char *one, const char *many)
{
    g_string_append_printf(text, "%s%" G_GUINT64_FORMAT " %s", before, count, count == 1 ? one : many);
}

void drv_summary_append_if_any(GString *text, guint64 count, const char *one, const char *many)
{
    if (count > 0)
        drv_summary_append_count(text, ", ", count, one, many);
}
