/* The HBase commands. */
#include "job/command.h"

#include "drover.h"
#include "hbase/backup/backup.h"
#include "backup/calendar.h"
#include "hbase/backup/catalog.h"
#include "hbase/backup/prune.h"
#include "hbase/restore/restore.h"
#include "hbase/export/export.h"
#include "hbase/import/import.h"
#include "job/request.h"
#include "job/retention.h"
#include "job/yarn.h"

typedef struct {
    DrvSettings common;
    DrvExportArguments stock; /* its table is every command's */
    char *url, *full_every, *compress, *name, *to_export, *group;
    DrvBandwidth bandwidth;
    guint64 file_size, full_on_day;
    gboolean all, full, window, drop_ttl, accept_shrink, with_coprocessors, with_replication;
} Settings;

#define FIELD(member) .offset = offsetof(Settings, member)

static const DrvOption table = DRV_OPERAND("table", TEXT, stock.table);
static const DrvOption directory = DRV_OPERAND("directory", TEXT, stock.directory);
static const DrvOption versions = DRV_OPERAND("versions", TEXT, stock.versions);
static const DrvOption start = DRV_OPERAND("start", TEXT, stock.start);
static const DrvOption end = DRV_OPERAND("end", TEXT, stock.end);
static const DrvOption filter = DRV_OPERAND("filter", TEXT, stock.filter);
static const DrvOption url = DRV_OPERAND("url", TEXT, url);

static const DrvOption to = DRV_VALUE("to", TEXT, url, "URL", "Keep the backups under URL");
static const DrvOption from = DRV_VALUE("from", TEXT, url, "URL", "Find the backups under URL");
static const DrvOption full_every =
    DRV_VALUE("full-every", TEXT, full_every, "TIME", "Start a new chain once the last is this old, such as 30d");
static const DrvOption compress =
    DRV_VALUE("compress", TEXT, compress, "CODEC", "Compress rows with snappy (the default), zstd, gzip, lz4 or none");
static const DrvOption as = DRV_VALUE("as", TEXT, name, "NAME", "Restore into the table NAME");
static const DrvOption to_export =
    DRV_VALUE("to-export", TEXT, to_export, "DIR", "Write files for stock Import, not a table");
static const DrvOption group =
    DRV_VALUE("group", TEXT, group, "GROUP", "Let GROUP read the files, not just their owner");

static const DrvOption accept_shrink =
    DRV_FLAG("accept-shrink", accept_shrink, "Do not fail for tables that are gone or have lost most rows");
static const DrvOption with_coprocessors =
    DRV_FLAG("with-coprocessors", with_coprocessors, "Attach the coprocessors even under another name");
static const DrvOption with_replication =
    DRV_FLAG("with-replication", with_replication, "Keep REPLICATION_SCOPE even under another name");
static const DrvOption all = DRV_FLAG("all", all, "Take every table");
static const DrvOption full = DRV_FLAG("full", full, "Start a new chain");
static const DrvOption window =
    DRV_FLAG("window", window, "Look only at rows with a recent timestamp: fast, but inexact");
static const DrvOption drop_ttl = DRV_FLAG("drop-ttl", drop_ttl, "Leave out the TTLs of families and cells");
static const DrvOption full_on_day =
    DRV_VALUE("full-on-day", COUNT, full_on_day, "DAY",
              "Start a new chain on this day of each month, or at the first run after it", .least = 1, .most = 31);
static const DrvOption bandwidth =
    DRV_VALUE("bandwidth", BANDWIDTH, bandwidth, "RATE",
              "Move at most 50M or 1Gbit of cells a second, or as in '08:00=50M 20:00=off'");
static const DrvOption file_size = DRV_VALUE("file-size", SIZE, file_size, "SIZE", "Begin a new file after about SIZE",
                                             .default_value = "128M", .least = DRV_KIB, .most = 4 * DRV_GIB);
static const DrvOption workers = DRV_VALUE("workers", COUNT, common.workers, "N",
                                           "Work on at most N regions or files at once, as far as --memory allows",
                                           .default_value = "8", .least = 1, .most = 1024);

#define COMMON &drv_option_report, &drv_option_verbose, &drv_option_define, &drv_option_conf, DRV_LOGIN_OPTIONS
#define WORK &workers, &drv_option_memory

/* For --report. */
static void name_places(DrvReport *report, const char *source, const char *destination)
{
    drv_report_set_places(report, source ? drv_request_url(source) : NULL,
                          destination ? drv_request_url(destination) : NULL);
}

/* `verb` is NULL unless the command can run on YARN. The stock tools are sent there by a definition. */
static gboolean begin_job(DrvHbaseJob *job, const Settings *settings, const char *verb, DrvReport *report,
                          GError **error)
{
    job->report = report;
    if (settings->url && g_strcmp0(verb, "backup") == 0)
        name_places(report, settings->stock.table ?: "all tables", settings->url);
    else if (settings->url)
        name_places(report, settings->url, settings->to_export ?: settings->name);
    job->workers = settings->common.workers;
    job->memory = settings->common.memory;
    job->dry_run = settings->common.dry_run;
    job->group = settings->group;
    job->file_size = settings->file_size;
    job->rate.limit = settings->bandwidth;
    job->conf = drv_settings_load_conf(&settings->common, NULL, error);
    if (!job->conf || !verb)
        return job->conf != NULL;

    g_autofree char *name = g_strjoin(" ", "drover hbase", verb, settings->stock.table ?: "--all", NULL);
    g_autofree char *subject = g_strjoin(" ", name, settings->url ?: settings->stock.directory, NULL);
    DrvSettings common = settings->common;
    common.yarn.is_on |= drv_conf_is_defined(job->conf, "mapreduce.framework.name") &&
                         g_strcmp0(drv_conf_get(job->conf, "mapreduce.framework.name"), "yarn") == 0;
    return drv_settings_open_yarn(&common, name, subject, report, &job->yarn, error);
}

static gboolean refuse_both(gboolean has_first, const char *first, gboolean has_second, const char *second,
                            GError **error)
{
    return !has_first || !has_second || drv_fail(error, DRV_ERROR_USAGE, "give %s or %s, not both", first, second);
}

static gboolean check_tables(const Settings *settings, const DrvOption *place, GError **error)
{
    if (!settings->stock.table && !settings->all)
        return drv_fail(error, DRV_ERROR_USAGE, "name a table, NAMESPACE:* or --all");
    if (!settings->url)
        return drv_fail(error, DRV_ERROR_USAGE, "--%s URL is missing", place->name);
    return refuse_both(settings->stock.table != NULL, "a table", settings->all, "--all", error) &&
           drv_selector_check(settings->stock.table, error);
}

static gboolean check_export(gconstpointer settings, GError **error)
{
    return drv_hbase_export_check(&((const Settings *)settings)->stock, error);
}

static gboolean run_export(gconstpointer data, DrvReport *report, GError **error)
{
    const Settings *settings = data;
    g_auto(DrvHbaseJob) job = {0};

    name_places(report, settings->stock.table, settings->stock.directory);
    return begin_job(&job, settings, "export", report, error) && drv_hbase_export(&job, &settings->stock, error);
}

static gboolean check_import(gconstpointer settings, GError **error)
{
    return ((const Settings *)settings)->stock.directory ||
           drv_fail(error, DRV_ERROR_USAGE, "hbase import needs a table and an input directory");
}

static gboolean run_import(gconstpointer data, DrvReport *report, GError **error)
{
    const Settings *settings = data;
    g_auto(DrvHbaseJob) job = {0};

    name_places(report, settings->stock.directory, settings->stock.table);
    return begin_job(&job, settings, "import", report, error) &&
           drv_hbase_import(&job, settings->stock.table, settings->stock.directory, error);
}

static gboolean specify_backup(const Settings *settings, DrvBackupSpec *spec, GError **error)
{
    *spec = (DrvBackupSpec){.selector = settings->stock.table,
                            .url = settings->url,
                            .is_full = settings->full,
                            .is_window = settings->window,
                            .accepts_shrink = settings->accept_shrink,
                            .full_on_day = settings->full_on_day,
                            .codec = drv_codec_by_name(settings->compress ?: "snappy")};
    if (!spec->codec && g_strcmp0(settings->compress, "none") != 0)
        return drv_fail(error, DRV_ERROR_USAGE, "--compress: there is no codec \"%s\"", settings->compress);
    if (!check_tables(settings, &to, error) ||
        !refuse_both(spec->is_full, "--full", spec->is_window, "--window", error))
        return FALSE;
    return drv_parse_age(&full_every, settings->full_every, &spec->full_every, error) &&
           (!spec->codec || drv_codec_check(spec->codec, error));
}

static gboolean specify_restore(const Settings *settings, DrvRestoreSpec *spec, GError **error)
{
    *spec = (DrvRestoreSpec){settings->stock.table,
                             settings->url,
                             settings->common.points.id,
                             DRV_LAST_TIME,
                             settings->name,
                             settings->to_export,
                             settings->drop_ttl,
                             settings->with_coprocessors,
                             settings->with_replication};
    if (!check_tables(settings, &from, error))
        return FALSE;
    if ((spec->id || spec->name || spec->export_url) && !drv_selector_is_single(spec->selector))
        return drv_fail(error, DRV_ERROR_USAGE, "--backup, --as and --to-export are for one table");
    if (settings->group && !spec->export_url)
        return drv_fail(error, DRV_ERROR_USAGE, "--group is for the files of --to-export");
    if ((spec->with_coprocessors || spec->with_replication) && !spec->name)
        return drv_fail(error, DRV_ERROR_USAGE, "--with-coprocessors and --with-replication are for --as");
    g_autofree char *name = spec->name ? drv_table_name_parse(spec->name, error) : NULL;
    if (spec->name && !name)
        return FALSE;
    return refuse_both(spec->name != NULL, "--as", spec->export_url != NULL, "--to-export", error) &&
           drv_settings_get_point(&settings->common, &spec->at, error);
}

static gboolean check_catalog(gconstpointer data, GError **error)
{
    const Settings *settings = data;

    return settings->url ? drv_selector_check(settings->stock.table, error)
                         : drv_fail(error, DRV_ERROR_USAGE, "the URL of the backups is missing");
}

static gboolean run_list(gconstpointer data, DrvReport *report, GError **error)
{
    const Settings *settings = data;
    g_auto(DrvHbaseJob) job = {0};

    return begin_job(&job, settings, NULL, report, error) &&
           drv_hbase_list(&job, settings->url, settings->stock.table, FALSE, error);
}

static gboolean run_verify(gconstpointer data, DrvReport *report, GError **error)
{
    const Settings *settings = data;
    g_auto(DrvHbaseJob) job = {0};

    return begin_job(&job, settings, NULL, report, error) &&
           drv_hbase_list(&job, settings->url, settings->stock.table, TRUE, error);
}

static gboolean specify_prune(const Settings *settings, DrvPruneSpec *spec, GError **error)
{
    *spec = (DrvPruneSpec){.selector = settings->stock.table, .url = settings->url};
    return check_catalog(settings, error) && drv_settings_get_retention(&settings->common, &spec->retention, error);
}

/* A command whose check and whose run both start from specify_NAME(). */
#define DEFINE_COMMAND(name, Spec, yarn_verb)                                                                          \
    static gboolean check_##name(gconstpointer settings, GError **error)                                               \
    {                                                                                                                  \
        return specify_##name(settings, &(Spec){0}, error);                                                            \
    }                                                                                                                  \
    static gboolean run_##name(gconstpointer settings, DrvReport *report, GError **error)                              \
    {                                                                                                                  \
        g_auto(DrvHbaseJob) job = {0};                                                                                 \
        Spec spec;                                                                                                     \
        return begin_job(&job, settings, yarn_verb, report, error) && specify_##name(settings, &spec, error) &&        \
               drv_hbase_##name(&job, &spec, error);                                                                   \
    }

DEFINE_COMMAND(backup, DrvBackupSpec, "backup")
DEFINE_COMMAND(restore, DrvRestoreSpec, NULL)
DEFINE_COMMAND(prune, DrvPruneSpec, NULL)

static gboolean describe(GString *text, const json_t *summary)
{
    static const char *const counts[][3] = {
        {"backups", "backup", "backups"},
        {"rows", "row", "rows"},
        {"cells", "cell", "cells"},
        {"rows_deleted", "deleted row", "deleted rows"},
        {"cells_hidden", "hidden cell", "hidden cells"},
        {"shrinks", "table shrunk or gone", "tables shrunk or gone"},
        {"files", "file", "files"},
        {"files_unverified", "without a digest to check", "without a digest to check"},
    };
    guint64 tables = drv_json_get_number(summary, "tables"), bytes = drv_json_get_number(summary, "bytes");
    g_autofree char *size = drv_format_size(bytes);

    drv_summary_append_count(text, "", tables, "table", "tables");
    for (gsize i = 0; i < G_N_ELEMENTS(counts); i++)
        drv_summary_append_if_any(text, drv_json_get_number(summary, counts[i][0]), counts[i][1], counts[i][2]);
    if (bytes > 0)
        g_string_append_printf(text, ", %s", size);
    return tables > 0;
}

static gboolean describe_prune(GString *text, const json_t *summary)
{
    g_autofree char *size = drv_format_size(drv_json_get_number(summary, "bytes"));

    drv_summary_append_count(text, drv_json_get_flag(summary, "dry_run") ? "would remove " : "removed ",
                             drv_json_get_number(summary, "backups"), "backup", "backups");
    g_string_append_printf(text, " (%s)", size);
    return drv_json_get_number(summary, "tables") > 0;
}

static int stock_exit_code(int status, G_GNUC_UNUSED const char *stopped_by)
{
    return status == DROVER_DONE ? 0 : status == DROVER_USAGE ? 255 : 1;
}

static const DrvDialect stock_dialect = {
    .has_long_single_dash = TRUE,
    .unsupported = (const char *const[]){"jt", "files", "libjars", "archives", "tokenCacheFile", NULL},
    .exit_code = stock_exit_code,
    .exit_codes = "0 done, 1 failed, 255 usage",
};

static const DrvCommand export = {
    .name = "hbase export",
    .spellings = (const char *const[]){"hbase org.apache.hadoop.hbase.mapreduce.Export", NULL},
    .operands = "TABLE DIR [VERSIONS [START [END [^REGEX | PREFIX]]]]",
    .summary = "Write a table to files, as HBase's Export does",
    .details =
        "It takes stock Export's -D settings. VERSIONS is 1 by default; START and END are milliseconds since 1970.\n"
        "DIR must be new. A bare path is on fs.defaultFS. HBASE_CONF_DIR names the cluster.",
    .dialect = &stock_dialect,
    .options =
        (const DrvOption *const[]){&table, &directory, &versions, &start, &end, &filter, &group, &bandwidth, &file_size,
                                   &drv_option_dry_run, COMMON, &drv_option_fs, WORK, DRV_YARN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check_export,
    .run = run_export,
    .describe = describe,
};

static const DrvCommand import = {
    .name = "hbase import",
    .spellings = (const char *const[]){"hbase org.apache.hadoop.hbase.mapreduce.Import", NULL},
    .operands = "TABLE DIR",
    .summary = "Load exported files into a table, as HBase's Import does",
    .details = "The table must exist. Every file is checked before any row is written, and the rows are read back.\n"
               "A bare path is on fs.defaultFS.",
    .dialect = &stock_dialect,
    .options = (const DrvOption *const[]){&table, &directory, &bandwidth, &drv_option_dry_run, COMMON, &drv_option_fs,
                                          WORK, DRV_YARN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check_import,
    .run = run_import,
    .describe = describe,
};

static const DrvCommand backup = {
    .name = "hbase backup",
    .operands = "TABLE|NAMESPACE:*|--all --to URL",
    .summary = "Back up tables: in full at first, then the rows that changed",
    .details = "Each run scans the whole table, so that it sees every delete and every late write. A bare path is on\n"
               "local disk. HBASE_CONF_DIR names the cluster.",
    .options = (const DrvOption *const[]){&table, &all, &to, &full, &full_every, &full_on_day, &window, &accept_shrink,
                                          &group, &compress, &bandwidth, &file_size, &drv_option_dry_run, COMMON, WORK,
                                          DRV_YARN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check_backup,
    .run = run_backup,
    .describe = describe,
};

static const DrvCommand restore = {
    .name = "hbase restore",
    .operands = "TABLE|NAMESPACE:*|--all --from URL",
    .summary = "Bring tables back from a backup, and verify them",
    .details =
        "A table is created with its schema and split points. One that has rows is refused, unless the same restore\n"
        "left it unfinished.",
    .options = (const DrvOption *const[]){&table, &all, &from, DRV_POINT_OPTIONS, &as, &to_export, &group, &drop_ttl,
                                          &with_coprocessors, &with_replication, &bandwidth, &file_size,
                                          &drv_option_dry_run, COMMON, WORK, NULL},
    .settings_size = sizeof(Settings),
    .check = check_restore,
    .run = run_restore,
    .describe = describe,
};

static const DrvCommand list = {
    .name = "hbase list",
    .operands = "URL [TABLE|NAMESPACE:*]",
    .summary = "List the backups under URL",
    .details = "It needs no HBase. A damaged manifest counts as a difference.",
    .options = (const DrvOption *const[]){&url, &table, COMMON, NULL},
    .settings_size = sizeof(Settings),
    .check = check_catalog,
    .run = run_list,
    .describe = describe,
};

static const DrvCommand verify = {
    .name = "hbase verify",
    .operands = "URL [TABLE|NAMESPACE:*]",
    .summary = "Read every backup under URL, and check it against its digests",
    .details = "It needs no HBase. Each missing or damaged file counts as a difference.",
    .options = (const DrvOption *const[]){&url, &table, COMMON, WORK, NULL},
    .settings_size = sizeof(Settings),
    .check = check_catalog,
    .run = run_verify,
    .describe = describe,
};

static const DrvCommand prune = {
    .name = "hbase prune",
    .operands = "URL [TABLE|NAMESPACE:*]",
    .summary = "Remove old backups, but none that a kept one builds on",
    .details =
        "A backup is kept if either rule keeps it. Each table's newest is always kept, and so is the last before\n"
        "a shrink.",
    .options = (const DrvOption *const[]){&url, &table, DRV_RETENTION_OPTIONS, &drv_option_dry_run, COMMON, WORK, NULL},
    .settings_size = sizeof(Settings),
    .check = check_prune,
    .run = run_prune,
    .describe = describe_prune,
};

const DrvCommand *const drv_hbase_commands[] = {&export, &import, &backup, &restore, &list, &verify, &prune, NULL};
