/* The commands for backups of HBase tables. */
#include "job/hbase.h"

#include "backup/calendar.h"
#include "hbase/backup/backup.h"
#include "hbase/backup/catalog.h"
#include "hbase/backup/prune.h"
#include "hbase/restore/restore.h"
#include "job/retention.h"
#include "job/yarn.h"

#define FIELD(member) .offset = offsetof(DrvHbaseSettings, member)

static const DrvOption url = DRV_OPERAND("url", TEXT, url);
static const DrvOption to = DRV_VALUE("to", TEXT, url, "URL", "Keep the backups under URL");
static const DrvOption from = DRV_VALUE("from", TEXT, url, "URL", "Find the backups under URL");
static const DrvOption full_every =
    DRV_VALUE("full-every", TEXT, full_every, "TIME", "Start a new chain once the last is this old, such as 30d");
static const DrvOption compress =
    DRV_VALUE("compress", TEXT, compress, "CODEC", "Compress rows with snappy (the default), zstd, gzip, lz4 or none");
static const DrvOption to_export =
    DRV_VALUE("to-export", TEXT, to_export, "DIR", "Write files for stock Import, not a table");
static const DrvOption accept_shrink =
    DRV_FLAG("accept-shrink", accept_shrink, "Do not fail for tables that are gone or have lost most rows");
static const DrvOption full = DRV_FLAG("full", full, "Start a new chain");
static const DrvOption window =
    DRV_FLAG("window", window, "Look only at rows with a recent timestamp: fast, but inexact");
static const DrvOption drop_ttl = DRV_FLAG("drop-ttl", drop_ttl, "Leave out the TTLs of families and cells");
static const DrvOption full_on_day =
    DRV_VALUE("full-on-day", COUNT, full_on_day, "DAY",
              "Start a new chain on this day of each month, or at the first run after it", .least = 1, .most = 31);
static const DrvOption as = DRV_VALUE("as", TEXT, name, "NAME", "Restore into the table NAME, or into 'NAMESPACE:*'");
static const DrvOption snapshot =
    DRV_FLAG("snapshot", snapshot, "Store the files of a snapshot, from HBase's root directory");
static const DrvOption overwrite =
    DRV_FLAG("overwrite", overwrite, "Replace the chosen rows in a table that is in use");
static const DrvOption with_grants = DRV_FLAG("with-grants", with_grants, "Give the grants even under another name");
static const DrvOption keep_dropped =
    DRV_VALUE("keep-dropped", TEXT, keep_dropped, "TIME",
              "Remove all backups of a table that was dropped on purpose this long ago");

static gboolean check_tables(const DrvHbaseSettings *settings, const DrvOption *place, GError **error)
{
    if (!drv_hbase_check_tables(settings, error))
        return FALSE;
    return settings->url || drv_fail(error, DRV_ERROR_USAGE, "--%s URL is missing", place->name);
}

static gboolean specify_backup(const DrvHbaseSettings *settings, DrvBackupSpec *spec, GError **error)
{
    *spec = (DrvBackupSpec){.selector = settings->stock.table,
                            .url = settings->url,
                            .is_full = settings->full,
                            .is_window = settings->window,
                            .is_snapshot = settings->snapshot,
                            .accepts_shrink = settings->accept_shrink,
                            .full_on_day = settings->full_on_day,
                            .codec = drv_codec_by_name(settings->compress ?: "snappy")};
    if (!spec->codec && g_strcmp0(settings->compress, "none") != 0)
        return drv_fail(error, DRV_ERROR_USAGE, "--compress: there is no codec \"%s\"", settings->compress);
    if (!check_tables(settings, &to, error) ||
        !drv_hbase_refuse_both(spec->is_full, "--full", spec->is_window, "--window", error))
        return FALSE;
    gboolean is_of_rows = settings->window || settings->compress || settings->full_every || settings->full_on_day;
    if (spec->is_snapshot && is_of_rows)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--window, --compress, --full-every and --full-on-day are not for --snapshot");
    return drv_parse_age(&full_every, settings->full_every, &spec->full_every, error) &&
           (!spec->codec || drv_codec_check(spec->codec, error));
}

static gboolean check_restore_into(const DrvHbaseSettings *settings, gboolean is_whole, GError **error)
{
    const char *other = settings->bulk        ? "--bulk"
                        : settings->overwrite ? "--overwrite"
                        : settings->name      ? "--as"
                                              : "--yarn";
    gboolean needs_hbase =
        settings->bulk || settings->overwrite || settings->name || drv_settings_want_yarn(&settings->common);

    if (settings->group && !settings->to_export)
        return drv_fail(error, DRV_ERROR_USAGE, "--group is for the files of --to-export");
    if (!drv_hbase_refuse_both(needs_hbase, other, settings->to_export != NULL, "--to-export", error) ||
        !drv_hbase_check_bulk(settings, error))
        return FALSE;
    if (settings->overwrite && is_whole)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--overwrite needs --row, --start-row, --stop-row, --prefix or --family");
    if (!is_whole && !settings->overwrite && !settings->name && !settings->to_export)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "say where those rows go: --as NAME, --to-export DIR, or --overwrite for the table itself");
    return drv_hbase_refuse_both(settings->overwrite, "--overwrite", settings->bulk || settings->drop_ttl,
                                 settings->bulk ? "--bulk" : "--drop-ttl", error);
}

/* `subset` starts zeroed. */
static gboolean specify_restore(const DrvHbaseSettings *settings, DrvSubset *subset, DrvRestoreSpec *spec,
                                GError **error)
{
    *spec = (DrvRestoreSpec){.selector = settings->stock.table,
                             .url = settings->url,
                             .id = settings->common.points.id,
                             .name = settings->name,
                             .export_url = settings->to_export,
                             .subset = subset,
                             .overwrites = settings->overwrite,
                             .drops_ttl = settings->drop_ttl,
                             .with_coprocessors = settings->with_coprocessors,
                             .with_replication = settings->with_replication,
                             .with_grants = settings->with_grants};
    if (!check_tables(settings, &from, error) || !drv_subset_parse(subset, &settings->subset, error))
        return FALSE;
    if ((spec->id || spec->export_url || !subset->is_whole) && !drv_selector_is_single(spec->selector))
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--backup, --to-export and a choice of rows or families are for one table");
    return check_restore_into(settings, subset->is_whole, error) &&
           drv_settings_get_point(&settings->common, &spec->at, error);
}

static gboolean check_restore(gconstpointer settings, GError **error)
{
    g_auto(DrvSubset) subset = {0};

    return specify_restore(settings, &subset, &(DrvRestoreSpec){0}, error);
}

static gboolean run_restore(gconstpointer settings, DrvReport *report, GError **error)
{
    g_auto(DrvSubset) subset = {0};
    g_auto(DrvHbaseJob) job = {0};
    DrvRestoreSpec spec;

    return drv_hbase_begin_job(&job, settings, "restore", report, error) &&
           specify_restore(settings, &subset, &spec, error) && drv_hbase_restore(&job, &spec, error);
}

static gboolean check_catalog(gconstpointer data, GError **error)
{
    const DrvHbaseSettings *settings = data;

    return settings->url ? drv_selector_check(settings->stock.table, error)
                         : drv_fail(error, DRV_ERROR_USAGE, "the URL of the backups is missing");
}

static gboolean run_list(gconstpointer data, DrvReport *report, GError **error)
{
    const DrvHbaseSettings *settings = data;
    g_auto(DrvHbaseJob) job = {0};

    return drv_hbase_begin_job(&job, settings, NULL, report, error) &&
           drv_hbase_list(&job, settings->url, settings->stock.table, FALSE, error);
}

static gboolean run_verify(gconstpointer data, DrvReport *report, GError **error)
{
    const DrvHbaseSettings *settings = data;
    g_auto(DrvHbaseJob) job = {0};

    return drv_hbase_begin_job(&job, settings, NULL, report, error) &&
           drv_hbase_list(&job, settings->url, settings->stock.table, TRUE, error);
}

static gboolean specify_prune(const DrvHbaseSettings *settings, DrvPruneSpec *spec, GError **error)
{
    *spec = (DrvPruneSpec){.selector = settings->stock.table, .url = settings->url};
    return check_catalog(settings, error) &&
           drv_parse_age(&keep_dropped, settings->keep_dropped, &spec->keep_dropped, error) &&
           drv_settings_get_retention(&settings->common, &spec->retention, error);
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
        return drv_hbase_begin_job(&job, settings, yarn_verb, report, error) &&                                        \
               specify_##name(settings, &spec, error) && drv_hbase_##name(&job, &spec, error);                         \
    }

DEFINE_COMMAND(backup, DrvBackupSpec, "backup")
DEFINE_COMMAND(prune, DrvPruneSpec, NULL)

static gboolean describe_prune(GString *text, const json_t *summary)
{
    g_autofree char *size = drv_format_size(drv_json_get_number(summary, "bytes"));

    drv_summary_append_count(text, drv_json_get_flag(summary, "dry_run") ? "would remove " : "removed ",
                             drv_json_get_number(summary, "backups"), "backup", "backups");
    g_string_append_printf(text, " (%s)", size);
    return drv_json_get_number(summary, "tables") > 0;
}

const DrvCommand drv_hbase_backup_command = {
    .name = "hbase backup",
    .operands = "TABLE|NAMESPACE:*|--all --to URL",
    .summary = "Back up tables: in full at first, then the rows that changed",
    .details = "Each run scans the whole table, so that it sees every delete and every late write. With --snapshot it\n"
               "stores the table's new files instead. A bare path is on local disk. HBASE_CONF_DIR names the cluster.",
    .options =
        (const DrvOption *const[]){&drv_hbase_option_table, &drv_hbase_option_all, &to, &snapshot, &full, &full_every,
                                   &full_on_day, &window, &accept_shrink, &drv_hbase_option_group, &compress,
                                   &drv_hbase_option_bandwidth, &drv_hbase_option_file_size, &drv_option_dry_run,
                                   DRV_HBASE_COMMON_OPTIONS, DRV_HBASE_WORK_OPTIONS, DRV_YARN_OPTIONS, NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check_backup,
    .run = run_backup,
    .describe = drv_hbase_describe,
};

const DrvCommand drv_hbase_restore_command = {
    .name = "hbase restore",
    .operands = "TABLE|NAMESPACE:*|--all --from URL",
    .summary = "Bring tables back from a backup, and verify them",
    .details =
        "A table is created with its schema and split points. One that has rows is refused, unless the same restore\n"
        "left it unfinished.",
    .options = (const DrvOption *const[]){&drv_hbase_option_table,
                                          &drv_hbase_option_all,
                                          &from,
                                          DRV_POINT_OPTIONS,
                                          &as,
                                          DRV_HBASE_SUBSET_OPTIONS,
                                          &overwrite,
                                          DRV_HBASE_BULK_OPTIONS,
                                          &to_export,
                                          &drv_hbase_option_group,
                                          &drop_ttl,
                                          &drv_hbase_option_with_coprocessors,
                                          &drv_hbase_option_with_replication,
                                          &with_grants,
                                          &drv_hbase_option_bandwidth,
                                          &drv_hbase_option_file_size,
                                          &drv_option_dry_run,
                                          DRV_HBASE_COMMON_OPTIONS,
                                          DRV_HBASE_WORK_OPTIONS,
                                          DRV_YARN_OPTIONS,
                                          NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check_restore,
    .run = run_restore,
    .describe = drv_hbase_describe,
};

const DrvCommand drv_hbase_list_command = {
    .name = "hbase list",
    .operands = "URL [TABLE|NAMESPACE:*]",
    .summary = "List the backups under URL",
    .details = "It needs no HBase. A damaged manifest counts as a difference.",
    .options = (const DrvOption *const[]){&url, &drv_hbase_option_table, DRV_HBASE_COMMON_OPTIONS, NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check_catalog,
    .run = run_list,
    .describe = drv_hbase_describe,
};

const DrvCommand drv_hbase_verify_command = {
    .name = "hbase verify",
    .operands = "URL [TABLE|NAMESPACE:*]",
    .summary = "Read every backup under URL, and check it against its digests",
    .details = "It needs no HBase. Each missing or damaged file counts as a difference.",
    .options = (const DrvOption *const[]){&url, &drv_hbase_option_table, DRV_HBASE_COMMON_OPTIONS,
                                          DRV_HBASE_WORK_OPTIONS, NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check_catalog,
    .run = run_verify,
    .describe = drv_hbase_describe,
};

const DrvCommand drv_hbase_prune_command = {
    .name = "hbase prune",
    .operands = "URL [TABLE|NAMESPACE:*]",
    .summary = "Remove old backups, but none that a kept one builds on",
    .details =
        "A backup is kept if either rule keeps it. Each table's newest is always kept, and so is the last before\n"
        "a shrink.",
    .options = (const DrvOption *const[]){&url, &drv_hbase_option_table, DRV_RETENTION_OPTIONS, &keep_dropped,
                                          &drv_option_dry_run, DRV_HBASE_COMMON_OPTIONS, DRV_HBASE_WORK_OPTIONS, NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check_prune,
    .run = run_prune,
    .describe = describe_prune,
};
