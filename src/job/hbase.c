#include "job/hbase.h"

#include "job/request.h"
#include "job/yarn.h"

#define FIELD(member) .offset = offsetof(DrvHbaseSettings, member)

const DrvOption drv_hbase_option_table = DRV_OPERAND("table", TEXT, stock.table);
const DrvOption drv_hbase_option_all = DRV_FLAG("all", all, "Take every table");
const DrvOption drv_hbase_option_group =
    DRV_VALUE("group", TEXT, group, "GROUP", "Let GROUP read the files, not just their owner");
const DrvOption drv_hbase_option_bandwidth =
    DRV_VALUE("bandwidth", BANDWIDTH, bandwidth, "RATE",
              "Move at most 50M or 1Gbit of cells a second, or as in '08:00=50M 20:00=off'");
const DrvOption drv_hbase_option_file_size =
    DRV_VALUE("file-size", SIZE, file_size, "SIZE", "Begin a new file after about SIZE", .default_value = "128M",
              .least = DRV_KIB, .most = 4 * DRV_GIB);
const DrvOption drv_hbase_option_workers = DRV_VALUE(
    "workers", COUNT, common.workers, "N", "Work on at most N regions or files at once, as far as --memory allows",
    .default_value = "8", .least = 1, .most = 1024);
const DrvOption drv_hbase_option_with_coprocessors =
    DRV_FLAG("with-coprocessors", with_coprocessors, "Attach the coprocessors even under another name");
const DrvOption drv_hbase_option_with_replication =
    DRV_FLAG("with-replication", with_replication, "Keep REPLICATION_SCOPE even under another name");
const DrvOption drv_hbase_option_bulk = DRV_FLAG("bulk", bulk, "Write HFiles, and have the region servers load those");
const DrvOption drv_hbase_option_staging =
    DRV_VALUE("staging", TEXT, staging, "URL", "Keep the HFiles of --bulk there meanwhile (default: hbase.fs.tmp.dir)");
const DrvOption drv_hbase_option_row =
    DRV_VALUE("row", LIST, subset.rows, "KEY", "Take only this row, or that of another --row; \\xNN is a byte");
const DrvOption drv_hbase_option_start_row =
    DRV_VALUE("start-row", TEXT, subset.start, "KEY", "Take only the rows from KEY on");
const DrvOption drv_hbase_option_stop_row =
    DRV_VALUE("stop-row", TEXT, subset.stop, "KEY", "Take only the rows before KEY");
const DrvOption drv_hbase_option_prefix = DRV_VALUE(
    "prefix", LIST, subset.prefixes, "BYTES", "Take only the rows whose keys start with this or another --prefix");
const DrvOption drv_hbase_option_family =
    DRV_VALUE("family", LIST, subset.families, "NAME", "Take only this family, or that of another --family");

const char *const drv_hbase_unsupported_generic_options[] = {"jt",       "files",          "libjars",
                                                             "archives", "tokenCacheFile", NULL};

gboolean drv_hbase_conf_wants_yarn(DrvConf *conf)
{
    return drv_conf_is_defined(conf, "mapreduce.framework.name") &&
           g_strcmp0(drv_conf_get(conf, "mapreduce.framework.name"), "yarn") == 0;
}

void drv_hbase_name_places(DrvReport *report, const char *source, const char *destination)
{
    drv_report_set_places(report, source ? drv_request_url(source) : NULL,
                          destination ? drv_request_url(destination) : NULL);
}

gboolean drv_hbase_begin_job(DrvHbaseJob *job, const DrvHbaseSettings *settings, const char *verb, DrvReport *report,
                             GError **error)
{
    job->report = report;
    if (settings->url && g_strcmp0(verb, "backup") == 0)
        drv_hbase_name_places(report, settings->stock.table ?: "all tables", settings->url);
    else if (settings->url)
        drv_hbase_name_places(report, settings->url, settings->to_export ?: settings->name);
    job->workers = settings->common.workers;
    job->memory = settings->common.memory;
    job->dry_run = settings->common.dry_run;
    job->group = settings->group;
    job->file_size = settings->file_size;
    job->verbose = settings->common.verbose;
    job->loads_in_bulk = settings->bulk;
    job->staging = settings->staging;
    job->rate.limit = job->target_rate.limit = job->write_rate.limit = settings->bandwidth;
    job->conf_directory = settings->source_conf;
    job->conf = drv_settings_load_conf(&settings->common, settings->source_conf, error);
    if (!job->conf || !verb)
        return job->conf != NULL;

    g_autofree char *name = g_strjoin(" ", "drover hbase", verb, settings->stock.table ?: "--all", NULL);
    g_autofree char *subject = g_strjoin(" ", name, settings->url ?: settings->stock.directory, settings->name, NULL);
    DrvSettings common = settings->common;
    common.yarn.is_on |= !settings->to_export && drv_hbase_conf_wants_yarn(job->conf);
    return drv_settings_open_yarn(&common, name, subject, report, &job->yarn, error);
}

gboolean drv_hbase_refuse_both(gboolean has_first, const char *first, gboolean has_second, const char *second,
                               GError **error)
{
    return !has_first || !has_second || drv_fail(error, DRV_ERROR_USAGE, "give %s or %s, not both", first, second);
}

gboolean drv_hbase_check_tables(const DrvHbaseSettings *settings, GError **error)
{
    if (!settings->stock.table && !settings->all)
        return drv_fail(error, DRV_ERROR_USAGE, "name a table, NAMESPACE:* or --all");
    if ((settings->with_coprocessors || settings->with_replication || settings->with_grants) && !settings->name)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--with-coprocessors, --with-replication and --with-grants are for --as");
    return drv_hbase_refuse_both(settings->stock.table != NULL, "a table", settings->all, "--all", error) &&
           drv_selector_check(settings->stock.table, error) &&
           drv_selector_check_rename(settings->stock.table, settings->name, error);
}

gboolean drv_hbase_check_bulk(const DrvHbaseSettings *settings, GError **error)
{
    return settings->bulk || !settings->staging || drv_fail(error, DRV_ERROR_USAGE, "--staging is for --bulk");
}

gboolean drv_hbase_describe(GString *text, const json_t *summary)
{
    static const char *const counts[][3] = {
        {"backups", "backup", "backups"},
        {"rows", "row", "rows"},
        {"cells", "cell", "cells"},
        {"rows_deleted", "deleted row", "deleted rows"},
        {"rows_equal", "equal row", "equal rows"},
        {"cells_hidden", "hidden cell", "hidden cells"},
        {"shrinks", "table shrunk or gone", "tables shrunk or gone"},
        {"files", "file", "files"},
        {"files_unverified", "without a digest to check", "without a digest to check"},
        {"resumed", "region or file done before", "regions or files done before"},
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

const DrvCommand *const drv_hbase_commands[] = {&drv_hbase_export_command,
                                                &drv_hbase_import_command,
                                                &drv_hbase_export_snapshot_command,
                                                &drv_hbase_copy_command,
                                                &drv_hbase_compare_command,
                                                &drv_hbase_backup_command,
                                                &drv_hbase_restore_command,
                                                &drv_hbase_list_command,
                                                &drv_hbase_verify_command,
                                                &drv_hbase_prune_command,
                                                NULL};
