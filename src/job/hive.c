/* The Hive commands. */
#include "job/command.h"

#include "hive/client/settings.h"
#include "hive/commands.h"
#include "job/hive_backup.h"
#include "job/hive_options.h"
#include "job/hive_settings.h"
#include "job/hive_summary.h"
#include "job/orc.h"
#include "job/retention.h"
#include "job/yarn.h"

#define FIELD(member) .offset = offsetof(DrvHiveSettings, member)

DRV_DEFINE_TABLE_SELECTION_OPTIONS(tables);
static const DrvOption from =
    DRV_VALUE("from", TEXT, source.metastore, "URI", "The source's metastore, thrift://HOST:PORT");
static const DrvOption to =
    DRV_VALUE("to", TEXT, target.metastore, "URI", "The target's metastore, or glue://REGION[/CATALOG]");
static const DrvOption method =
    DRV_VALUE("method", TEXT, method, "METHOD", "files, export, stage or repl", .default_value = "files");
static const DrvOption from_server =
    DRV_VALUE("from-server", TEXT, source.server, "URL", "The source's HiveServer2, jdbc:hive2://HOST:PORT");
static const DrvOption to_server = DRV_VALUE("to-server", TEXT, target.server, "URL", "The target's HiveServer2");
static const DrvOption from_password = DRV_VALUE("from-password-file", TEXT, source.password_file, "FILE",
                                                 "Its password, in place of $" DRV_HIVE_PASSWORD_VARIABLE);
static const DrvOption to_password = DRV_VALUE("to-password-file", TEXT, target.password_file, "FILE",
                                               "Its password, in place of $" DRV_HIVE_PASSWORD_VARIABLE);
static const DrvOption staging = DRV_VALUE(
    "staging", TEXT, staging, "PATH", "Where export, stage and repl put files, on each side", .default_value = "/tmp");
static const DrvOption source_fs = DRV_VALUE("source-fs", LIST, filesystems, "URL",
                                             "Copy the data on this file system too, rather than leave it there");

static const DrvOption metadata_only =
    DRV_FLAG("metadata-only", is_metadata_only, "Copy no file; register the tables over files that are there already");
static const DrvOption flatten =
    DRV_FLAG("flatten", flattens, "Make external tables of transactional ones, through --from-server");
static const DrvOption delete =
    DRV_FLAG("delete", deletes, "Drop the tables and partitions that the source has dropped");
static const DrvOption max_delete =
    DRV_VALUE("max-delete", COUNT, max_delete, "N", "Drop nothing if more than N tables and partitions would go",
              .unset = G_MAXUINT64);
static const DrvOption finish = DRV_FLAG("finish", finishes, "Then verify all, and refuse later runs");

static const DrvOption table_name = DRV_OPERAND("name", TEXT, target.name);
static const DrvOption metastore = DRV_VALUE("metastore", TEXT, target.metastore, "URI",
                                             "thrift://HOST:PORT; by default that of $HIVE_CONF_DIR/hive-site.xml");
static const DrvOption server =
    DRV_VALUE("server", TEXT, target.server, "URL", "Ask this HiveServer2, jdbc:hive2://HOST:PORT");
static const DrvOption password = DRV_VALUE("password-file", TEXT, target.password_file, "FILE",
                                            "Its password, in place of $" DRV_HIVE_PASSWORD_VARIABLE);
static const DrvOption source_table =
    DRV_VALUE("source-table", TEXT, source.name, "DB.TABLE", "The name there, if it is another");
static const DrvOption yes = DRV_FLAG("yes", yes, "Carry out the plan");

#define DEFINE_RUN(name, naming)                                                                                       \
    static gboolean run_##name(gconstpointer settings, DrvReport *report, GError **error)                              \
    {                                                                                                                  \
        g_auto(DrvHiveJob) job = {0};                                                                                  \
        return drv_hive_settings_open(&job, settings, naming, report, error) && drv_hive_##name(&job, error);          \
    }

DEFINE_RUN(assess, DRV_HIVE_READ_SELECTION)
DEFINE_RUN(inspect, DRV_HIVE_ONE_TABLE)
DEFINE_RUN(check, DRV_HIVE_ONE_TABLE)

static gboolean run_migrate(gconstpointer data, DrvReport *report, GError **error)
{
    const DrvHiveSettings *settings = data;
    g_auto(DrvHiveJob) job = {0};
    g_autoptr(DrvYarnDriver) driver = NULL;

    if (!drv_hive_settings_open(&job, settings, DRV_HIVE_READ_SELECTION, report, error))
        return FALSE;
    /* Runs over other tables go on beside this one, so its subject names its own. */
    g_autoptr(GString) subject = g_string_new(drv_metastore_uri(job.target.metastore));
    guint64 names = drv_hive_hash("%s", settings->target.name ?: "");
    for (guint i = 0; i < job.tables->includes->len; i++)
        names += drv_hive_hash("%s", ((DrvTablePattern *)job.tables->includes->pdata[i])->text);
    g_string_append_printf(subject, "/%016" G_GINT64_MODIFIER "x", names);
    if (!drv_settings_open_yarn(&settings->common, "hive migrate", subject->str, report, &driver, error))
        return FALSE;
    job.yarn = driver;
    return drv_hive_migrate(&job, error);
}

static gboolean check_verify(gconstpointer data, GError **error)
{
    const DrvHiveSettings *settings = data;

    if (drv_hive_names_backups(settings->source.metastore))
        return drv_hive_backups_check_verify(settings, error);
    if (settings->common.points.id || settings->common.points.at)
        return drv_fail(error, DRV_ERROR_USAGE, "--at and --backup need the URL of backups after --from");
    return drv_hive_settings_check_verify(settings, error);
}

static gboolean run_verify(gconstpointer data, DrvReport *report, GError **error)
{
    const DrvHiveSettings *settings = data;
    g_auto(DrvHiveJob) job = {0};

    if (drv_hive_names_backups(settings->source.metastore))
        return drv_hive_backups_verify(settings, report, error);
    return drv_hive_settings_open(&job, settings, DRV_HIVE_READ_SELECTION, report, error) &&
           drv_hive_verify(&job, error);
}

static gboolean run_repair(gconstpointer settings, DrvReport *report, GError **error)
{
    g_auto(DrvHiveJob) job = {0};

    if (!drv_hive_settings_open(&job, settings, DRV_HIVE_ONE_TABLE, report, error))
        return FALSE;
    job.dry_run |= !((const DrvHiveSettings *)settings)->yes;
    return drv_hive_repair(&job, error);
}

#define PAIR_OPTIONS                                                                                                   \
    DRV_TABLE_SELECTION_OPTIONS, &from, &to, &drv_hive_option_as, &drv_hive_option_map, &method, &metadata_only,       \
        &flatten, &drv_hive_option_partition, &from_server, &from_password, &to_server, &to_password, &source_fs,      \
        &drv_hive_option_same_time_zone, &drv_hive_option_owner, &staging, &drv_hive_option_lock_wait,                 \
        &drv_hive_option_bandwidth, &drv_option_report, &drv_option_verbose, &drv_option_define, DRV_LOGIN_OPTIONS,    \
        &drv_hive_option_source_conf, &drv_hive_option_target_conf, &drv_option_workers, &drv_option_memory

static const DrvCommand assess = {
    .name = "hive assess",
    .operands = DRV_TABLE_SELECTION_OPERANDS,
    .summary = "Say what each Hive table is, and how migrate would move it",
    .details = "It only reads. With --to it also shows each table's place there, and finds dates that would shift.",
    .options = (const DrvOption *const[]){DRV_TABLE_SELECTION_OPTIONS,
                                          &from,
                                          &to,
                                          &drv_hive_option_as,
                                          &drv_hive_option_map,
                                          &method,
                                          &flatten,
                                          &from_server,
                                          &from_password,
                                          &to_server,
                                          &to_password,
                                          &source_fs,
                                          &drv_hive_option_same_time_zone,
                                          &drv_option_report,
                                          &drv_option_verbose,
                                          &drv_option_define,
                                          DRV_LOGIN_OPTIONS,
                                          &drv_hive_option_source_conf,
                                          &drv_hive_option_target_conf,
                                          &drv_option_workers,
                                          &drv_option_memory,
                                          NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .check = drv_hive_settings_check_assess,
    .run = run_assess,
    .describe = drv_hive_describe_assess,
};

static const DrvCommand migrate = {
    .name = "hive migrate",
    .operands = DRV_TABLE_SELECTION_OPERANDS,
    .summary = "Copy Hive tables, transactional ones too, to another metastore or to Glue",
    .details = "The default method copies the files and registers their write ids. It needs no HiveServer2, and a\n"
               "second run brings only what changed. The others run Hive's own SQL, and compare the rows afterwards.",
    .options = (const DrvOption *const[]){PAIR_OPTIONS, &delete, &max_delete, &finish, DRV_YARN_OPTIONS,
                                          &drv_option_dry_run, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .counts_files = TRUE,
    .check = drv_hive_settings_check_migrate,
    .run = run_migrate,
    .describe = drv_hive_describe_migrate,
};

static const DrvCommand verify = {
    .name = "hive verify",
    .operands = DRV_TABLE_SELECTION_OPERANDS,
    .summary = "Prove that migrated tables equal their source, or list the differences",
    .details = "It takes the arguments of migrate, and compares definitions, write ids and file checksums. With both\n"
               "servers it also compares the number and a hash of the rows. --from URL alone checks the backups there.",
    .options = (const DrvOption *const[]){PAIR_OPTIONS, DRV_POINT_OPTIONS, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .counts_files = TRUE,
    .check = check_verify,
    .run = run_verify,
    .describe = drv_hive_describe_verify,
};

static const DrvCommand inspect = {
    .name = "hive inspect",
    .operands = "DB.TABLE",
    .summary = "Say which of a transactional table's directories Hive reads, and why",
    .details = "It changes nothing, and explains why a table that was copied by hand shows 0 rows.",
    .options = (const DrvOption *const[]){&table_name, &metastore, &drv_option_report, &drv_option_verbose,
                                          &drv_option_define, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .check = drv_hive_settings_check_table,
    .run = run_inspect,
    .describe = drv_hive_describe_inspect,
};

static const DrvCommand repair = {
    .name = "hive repair",
    .operands = "DB.TABLE",
    .summary = "Make a transactional table readable whose files were copied by hand",
    .details = "Without --yes it only shows its plan and the risks. With --from it sets aside the writes that the\n"
               "source has aborted or still has open. It deletes nothing.",
    .options = (const DrvOption *const[]){&table_name, &metastore, &from, &source_table, &drv_hive_option_source_conf,
                                          &yes, &drv_hive_option_lock_wait, &drv_option_dry_run, &drv_option_report,
                                          &drv_option_verbose, &drv_option_define, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .check = drv_hive_settings_check_table,
    .run = run_repair,
    .describe = drv_hive_describe_repair,
};

static const DrvCommand check = {
    .name = "hive check",
    .operands = "",
    .summary = "Check the settings that transactional tables need",
    .details = "A wrong one gives exit code 3. Without --server, the metastore's values stand for HiveServer2's.",
    .options = (const DrvOption *const[]){&metastore, &server, &password, &drv_option_report, &drv_option_verbose,
                                          &drv_option_define, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(DrvHiveSettings),
    .check = drv_hive_settings_check_check,
    .run = run_check,
    .describe = drv_hive_describe_check,
};

const DrvCommand *const drv_hive_commands[] = {&assess,
                                               &migrate,
                                               &verify,
                                               &drv_hive_backup_command,
                                               &drv_hive_restore_command,
                                               &drv_hive_list_command,
                                               &drv_hive_prune_command,
                                               &inspect,
                                               &repair,
                                               &check,
                                               &drv_orc_command,
                                               NULL};
