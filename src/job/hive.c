/* The Hive commands. */
#include "job/command.h"

#include "base/units.h"
#include "hive/client/settings.h"
#include "hive/commands.h"
#include "hive/model/partition.h"
#include "job/orc.h"
#include "job/request.h"

typedef struct {
    char *metastore, *server, *password_file, *conf, *name;
} Side;

typedef struct {
    DrvSettings common;
    Side source, target;
    char *method, *owner, *staging, *lock_wait;
    GPtrArray *partitions, *filesystems;
    DrvBandwidth bandwidth;
    gboolean yes, has_one_time_zone;
} Settings;

#define FIELD(member) .offset = offsetof(Settings, member)

static const DrvOption source_name = DRV_OPERAND("name", TEXT, source.name);
static const DrvOption from =
    DRV_VALUE("from", TEXT, source.metastore, "URI", "The source's metastore, thrift://HOST:PORT");
static const DrvOption to = DRV_VALUE("to", TEXT, target.metastore, "URI", "The target's metastore");
static const DrvOption as =
    DRV_VALUE("as", TEXT, target.name, "DB[.TABLE]", "The name on the target, if it is another");
static const DrvOption method =
    DRV_VALUE("method", TEXT, method, "METHOD", "files, export, stage or repl", .default_value = "files");
static const DrvOption from_server =
    DRV_VALUE("from-server", TEXT, source.server, "URL", "The source's HiveServer2, jdbc:hive2://HOST:PORT");
static const DrvOption to_server = DRV_VALUE("to-server", TEXT, target.server, "URL", "The target's HiveServer2");
static const DrvOption from_password = DRV_VALUE("from-password-file", TEXT, source.password_file, "FILE",
                                                 "Its password, in place of $" DRV_HIVE_PASSWORD_VARIABLE);
static const DrvOption to_password = DRV_VALUE("to-password-file", TEXT, target.password_file, "FILE",
                                               "Its password, in place of $" DRV_HIVE_PASSWORD_VARIABLE);
static const DrvOption source_conf =
    DRV_VALUE("src-conf", TEXT, source.conf, "DIR", "Read the source's Hadoop and Hive configuration from DIR");
static const DrvOption target_conf =
    DRV_VALUE("dst-conf", TEXT, target.conf, "DIR", "Read the target's Hadoop and Hive configuration from DIR");
static const DrvOption owner = DRV_VALUE("owner", TEXT, owner, "USER[:GROUP]",
                                         "Give the files to USER, not to the owner of the database's directory");
static const DrvOption staging = DRV_VALUE(
    "staging", TEXT, staging, "PATH", "Where export, stage and repl put files, on each side", .default_value = "/tmp");
static const DrvOption lock_wait =
    DRV_VALUE("lock-wait", TEXT, lock_wait, "TIME", "Wait this long for a table's lock", .default_value = "5m");
static const DrvOption partition = DRV_VALUE("partition", LIST, partitions, "SPEC",
                                             "Take only the partitions that match this or another, such as dt=2024");
static const DrvOption source_fs = DRV_VALUE("source-fs", LIST, filesystems, "URL",
                                             "Copy the data on this file system too, rather than leave it there");
static const DrvOption same_time_zone =
    DRV_FLAG("same-time-zone", has_one_time_zone, "Take it that the two Hives run in one time zone");
static const DrvOption bandwidth = DRV_VALUE("bandwidth", BANDWIDTH, bandwidth, "RATE",
                                             "Copy at most 50M or 1Gbit a second, or as in '08:00=50M 20:00=off'");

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

static gboolean read_side(DrvHiveSide *side, const Side *given, GError **error)
{
    if (given->name && !drv_hive_side_name(side, given->name, error))
        return FALSE;
    if (given->metastore && !(side->metastore = drv_metastore_new(given->metastore, error)))
        return FALSE;
    return !given->server || (side->server = drv_hive_open_server(given->server, given->password_file, error));
}

static gboolean read_method(DrvHiveJob *job, const char *text, GError **error)
{
    static const char *const names[] = {"files", "export", "stage", "repl"};

    for (job->method = 0; job->method < G_N_ELEMENTS(names); job->method++) {
        if (g_ascii_strcasecmp(text ?: "files", names[job->method]) == 0)
            return TRUE;
    }
    return drv_fail(error, DRV_ERROR_USAGE, "--method is files, export, stage or repl, not \"%s\"", text);
}

static gboolean read_selections(DrvHiveJob *job, const GPtrArray *texts, GError **error)
{
    job->selections = texts ? g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev) : NULL;
    for (guint i = 0; texts && i < texts->len; i++) {
        GStrv selection = drv_selection_parse(texts->pdata[i], error);
        if (!selection)
            return FALSE;
        g_ptr_array_add(job->selections, selection);
    }
    return TRUE;
}

/* Contacts nothing. A side that was given no name takes the other's. */
static gboolean read_settings(DrvHiveJob *job, const Settings *settings, GError **error)
{
    *job = (DrvHiveJob){.owner = settings->owner,
                        .staging = settings->staging,
                        .more_filesystems = settings->filesystems,
                        .has_one_time_zone = settings->has_one_time_zone,
                        .workers = settings->common.workers,
                        .memory = settings->common.memory,
                        .bandwidth = settings->bandwidth,
                        .dry_run = settings->common.dry_run,
                        .verbose = settings->common.verbose};
    if (!read_side(&job->source, &settings->source, error) || !read_side(&job->target, &settings->target, error) ||
        !read_method(job, settings->method, error) || !read_selections(job, settings->partitions, error))
        return FALSE;
    if (settings->lock_wait && !drv_parse_duration(settings->lock_wait, DRV_SECOND, &job->lock_wait, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "--lock-wait takes a time such as 30s, not \"%s\"",
                        settings->lock_wait);
    if (!job->source.database) {
        job->source.database = g_strdup(job->target.database);
        job->source.table = g_strdup(job->target.table);
    }
    job->target.database = job->target.database ?: g_strdup(job->source.database);
    job->target.table = job->target.table ?: g_strdup(job->source.table);
    return TRUE;
}

static gboolean expect(gboolean holds, const char *complaint, GError **error)
{
    return holds || drv_fail(error, DRV_ERROR_USAGE, "%s", complaint);
}

static gboolean check_pair(gconstpointer data, GError **error)
{
    const Settings *settings = data;
    g_auto(DrvHiveJob) job = {0};

    for (guint i = 0; settings->filesystems && i < settings->filesystems->len; i++) {
        if (!g_regex_match_simple("^\\w+://[^/]+/?$", settings->filesystems->pdata[i], G_REGEX_RAW, 0))
            return drv_fail(error, DRV_ERROR_USAGE,
                            "--source-fs takes a file system, such as hdfs://ns2 or s3a://bucket");
    }
    if (!expect(settings->source.name != NULL, "name a database, or a table as DB.TABLE", error) ||
        !expect(settings->source.metastore && settings->target.metastore, "--from and --to are needed", error) ||
        !read_settings(&job, settings, error))
        return FALSE;
    if (!job.source.table && job.target.table)
        return drv_fail(error, DRV_ERROR_USAGE, "--as names a table, but a whole database is given");
    if (!job.source.table && job.selections)
        return drv_fail(error, DRV_ERROR_USAGE, "--partition needs one table");
    if (job.method != DRV_HIVE_FILES && !(job.source.server && job.target.server))
        return drv_fail(error, DRV_ERROR_USAGE, "this --method needs --from-server and --to-server");
    if (job.method == DRV_HIVE_REPL && job.source.table)
        return drv_fail(error, DRV_ERROR_USAGE, "--method repl takes a whole database; --method files takes one table");
    if (job.method == DRV_HIVE_EXPORT && job.selections && job.selections->len != 1)
        return drv_fail(error, DRV_ERROR_USAGE, "--method export takes one --partition; files and stage take several");
    if (*settings->staging != '/')
        return drv_fail(error, DRV_ERROR_USAGE, "--staging takes an absolute path, without a scheme");
    return expect(!job.owner || g_regex_match_simple("^[^:]+(:[^:]+)?$", job.owner, G_REGEX_RAW, 0),
                  "--owner takes USER or USER:GROUP", error);
}

static gboolean check_verify(gconstpointer data, GError **error)
{
    const Settings *settings = data;

    return check_pair(data, error) && expect(!settings->source.server == !settings->target.server,
                                             "comparing rows needs both --from-server and --to-server", error);
}

static gboolean check_table(gconstpointer data, GError **error)
{
    const Settings *settings = data;
    g_auto(DrvHiveJob) job = {0};

    if (!read_settings(&job, settings, error))
        return FALSE;
    gboolean names_table = settings->target.name && job.source.table && strchr(settings->target.name, '.');
    return expect(names_table, "name a table as DB.TABLE", error) &&
           expect(!settings->source.name || job.source.metastore, "--source-table needs --from", error);
}

static gboolean check_check(gconstpointer settings, GError **error)
{
    g_auto(DrvHiveJob) job = {0};

    return read_settings(&job, settings, error);
}

static gboolean find_metastore(DrvHiveSide *side, DrvConf *conf, GError **error)
{
    const char *uris = drv_conf_get(conf, "hive.metastore.uris");

    return expect(uris != NULL, "--metastore is needed", error) && (side->metastore = drv_metastore_new(uris, error));
}

static gboolean configure(DrvHiveSide *side, const Settings *settings, const Side *given, GError **error)
{
    g_autoptr(DrvConf) conf = drv_settings_load_conf(&settings->common, given->conf, error);
    gboolean lacks_address = given == &settings->target && !side->metastore && !side->server;

    if (!conf || !drv_hive_load_conf(conf, given->conf, error) || (lacks_address && !find_metastore(side, conf, error)))
        return FALSE;
    side->identity = drv_identity_new(conf, error);
    if (!side->identity || (side->metastore && !drv_metastore_configure(side->metastore, conf, side->identity, error)))
        return FALSE;
    if (side->server)
        drv_hive_server_configure(side->server, conf, side->identity);
    side->stores = drv_stores_new(g_steal_pointer(&conf));
    return TRUE;
}

static char *place_of(const Side *given)
{
    g_autofree char *address = drv_request_url(given->metastore ?: given->server ?: "");

    return *address ? g_strconcat(given->name ?: "", given->name ? " at " : "", address, NULL) : g_strdup(given->name);
}

static gboolean begin(DrvHiveJob *job, const Settings *settings, DrvReport *report, GError **error)
{
    if (!read_settings(job, settings, error))
        return FALSE;
    job->report = report;
    drv_report_set_places(report, place_of(&settings->source), place_of(&settings->target));
    if (!configure(&job->source, settings, &settings->source, error) ||
        !configure(&job->target, settings, &settings->target, error))
        return FALSE;
    /* Each metastore means its own cluster by a name service's name. */
    if (settings->source.metastore && g_strcmp0(settings->source.metastore, settings->target.metastore) != 0 &&
        !(settings->source.conf && settings->target.conf))
        drv_stores_expect_two_clusters(job->source.stores, job->target.stores);
    return TRUE;
}

#define DEFINE_RUN(name)                                                                                               \
    static gboolean run_##name(gconstpointer settings, DrvReport *report, GError **error)                              \
    {                                                                                                                  \
        g_auto(DrvHiveJob) job = {0};                                                                                  \
        return begin(&job, settings, report, error) && drv_hive_##name(&job, error);                                   \
    }

DEFINE_RUN(migrate)
DEFINE_RUN(verify)
DEFINE_RUN(inspect)
DEFINE_RUN(check)

static gboolean run_repair(gconstpointer settings, DrvReport *report, GError **error)
{
    g_auto(DrvHiveJob) job = {0};

    if (!begin(&job, settings, report, error))
        return FALSE;
    job.dry_run |= !((const Settings *)settings)->yes;
    return drv_hive_repair(&job, error);
}

static void append_some(GString *text, const json_t *summary, const char *name, const char *one, const char *many)
{
    drv_summary_append_if_any(text, drv_json_get_number(summary, name), one, many);
}

static gboolean describe_migrate(GString *text, const json_t *summary)
{
    gboolean is_dry = drv_json_get_flag(summary, "dry_run");
    guint64 tables = drv_json_get_number(summary, "tables_migrated");
    g_autofree char *size = drv_format_size(drv_json_get_number(summary, "bytes_copied"));

    drv_summary_append_count(text, is_dry ? "would migrate " : "migrated ", tables, "table", "tables");
    append_some(text, summary, "views_migrated", "view", "views");
    append_some(text, summary, "tables_unchanged", "unchanged", "unchanged");
    append_some(text, summary, "tables_refused", "refused", "refused");
    append_some(text, summary, "tables_failed", "failed", "failed");
    append_some(text, summary, "functions_migrated", "function", "functions");
    append_some(text, summary, "grants_not_copied", "grant not copied", "grants not copied");
    append_some(text, summary, "partitions_added", "new partition", "new partitions");
    append_some(text, summary, "partitions_dropped", "dropped partition", "dropped partitions");
    drv_summary_append_count(text, ", ", drv_json_get_number(summary, "files_copied"), "file", "files");
    g_string_append_printf(text, " (%s)", size);
    append_some(text, summary, "rows_equal", "row compared", "rows compared");
    return tables > 0;
}

static gboolean describe_verify(GString *text, const json_t *summary)
{
    drv_summary_append_count(text, "", drv_json_get_number(summary, "tables_equal"), "table equal", "tables equal");
    append_some(text, summary, "files_equal", "file equal", "files equal");
    append_some(text, summary, "rows_equal", "row equal", "rows equal");
    return drv_json_get_number(summary, "tables_equal") > 0;
}

static gboolean describe_inspect(GString *text, const json_t *summary)
{
    guint64 read = drv_json_get_number(summary, "read"), all = read + drv_json_get_number(summary, "not_read");

    drv_summary_append_count(text, "Hive reads ", read, "of", "of");
    drv_summary_append_count(text, " ", all, "entry", "entries");
    return all > 0;
}

static gboolean describe_repair(GString *text, const json_t *summary)
{
    guint64 planned = drv_json_get_number(summary, "steps_planned"),
            taken = drv_json_get_number(summary, "steps_taken");

    if (planned > 0)
        drv_summary_append_count(text, "changed nothing; --yes takes ", planned, "step", "steps");
    else if (taken > 0)
        drv_summary_append_count(text, "repaired in ", taken, "step", "steps");
    else
        g_string_append(text, "nothing to repair");
    return planned + taken > 0;
}

static gboolean describe_check(GString *text, const json_t *summary)
{
    drv_summary_append_count(text, "", drv_json_get_number(summary, "settings_right"), "setting right",
                             "settings right");
    return FALSE;
}

#define PAIR_OPTIONS                                                                                                   \
    &source_name, &from, &to, &as, &method, &partition, &from_server, &from_password, &to_server, &to_password,        \
        &source_fs, &same_time_zone, &owner, &staging, &lock_wait, &bandwidth, &drv_option_report,                     \
        &drv_option_verbose, &drv_option_define, DRV_LOGIN_OPTIONS, &source_conf, &target_conf, &drv_option_workers,   \
        &drv_option_memory

static const DrvCommand migrate = {
    .name = "hive migrate",
    .operands = "DB[.TABLE]",
    .summary = "Copy Hive tables, transactional ones too, to another metastore",
    .details = "The default method copies the files and registers their write ids. It needs no HiveServer2, and a\n"
               "second run brings only what changed. The others run Hive's own SQL, and compare the rows afterwards.",
    .options = (const DrvOption *const[]){PAIR_OPTIONS, &drv_option_dry_run, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check_pair,
    .run = run_migrate,
    .describe = describe_migrate,
};

static const DrvCommand verify = {
    .name = "hive verify",
    .operands = "DB[.TABLE]",
    .summary = "Prove that migrated tables equal their source, or list the differences",
    .details = "It takes the arguments of migrate, and compares definitions, write ids and file checksums. With both\n"
               "servers it also compares the number and a hash of the rows.",
    .options = (const DrvOption *const[]){PAIR_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .counts_files = TRUE,
    .check = check_verify,
    .run = run_verify,
    .describe = describe_verify,
};

static const DrvCommand inspect = {
    .name = "hive inspect",
    .operands = "DB.TABLE",
    .summary = "Say which of a transactional table's directories Hive reads, and why",
    .details = "It changes nothing, and explains why a table that was copied by hand shows 0 rows.",
    .options = (const DrvOption *const[]){&table_name, &metastore, &drv_option_report, &drv_option_verbose,
                                          &drv_option_define, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check_table,
    .run = run_inspect,
    .describe = describe_inspect,
};

static const DrvCommand repair = {
    .name = "hive repair",
    .operands = "DB.TABLE",
    .summary = "Make a transactional table readable whose files were copied by hand",
    .details = "Without --yes it only shows its plan and the risks. With --from it sets aside the writes that the\n"
               "source has aborted or still has open. It deletes nothing.",
    .options = (const DrvOption *const[]){&table_name, &metastore, &from, &source_table, &source_conf, &yes, &lock_wait,
                                          &drv_option_dry_run, &drv_option_report, &drv_option_verbose,
                                          &drv_option_define, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check_table,
    .run = run_repair,
    .describe = describe_repair,
};

static const DrvCommand check = {
    .name = "hive check",
    .operands = "",
    .summary = "Check the settings that transactional tables need",
    .details = "A wrong one gives exit code 3. Without --server, the metastore's values stand for HiveServer2's.",
    .options = (const DrvOption *const[]){&metastore, &server, &password, &drv_option_report, &drv_option_verbose,
                                          &drv_option_define, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check_check,
    .run = run_check,
    .describe = describe_check,
};

const DrvCommand *const drv_hive_commands[] = {&migrate, &verify, &inspect, &repair, &check, &drv_orc_command, NULL};
