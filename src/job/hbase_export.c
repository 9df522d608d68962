/* hbase export and hbase import, with the arguments of the stock tools. */
#include "job/hbase.h"

#include "drover.h"
#include "hbase/import/import.h"
#include "job/yarn.h"

#define FIELD(member) .offset = offsetof(DrvHbaseSettings, member)

static const DrvOption directory = DRV_OPERAND("directory", TEXT, stock.directory);
static const DrvOption versions = DRV_OPERAND("versions", TEXT, stock.versions);
static const DrvOption start = DRV_OPERAND("start", TEXT, stock.start);
static const DrvOption end = DRV_OPERAND("end", TEXT, stock.end);
static const DrvOption filter = DRV_OPERAND("filter", TEXT, stock.filter);

static gboolean check_export(gconstpointer settings, GError **error)
{
    return drv_hbase_export_check(&((const DrvHbaseSettings *)settings)->stock, error);
}

static gboolean run_export(gconstpointer data, DrvReport *report, GError **error)
{
    const DrvHbaseSettings *settings = data;
    g_auto(DrvHbaseJob) job = {0};

    drv_hbase_name_places(report, settings->stock.table, settings->stock.directory);
    return drv_hbase_begin_job(&job, settings, "export", report, error) &&
           drv_hbase_export(&job, &settings->stock, error);
}

static gboolean check_import(gconstpointer settings, GError **error)
{
    if (!((const DrvHbaseSettings *)settings)->stock.directory)
        return drv_fail(error, DRV_ERROR_USAGE, "hbase import needs a table and an input directory");
    return drv_hbase_check_bulk(settings, error);
}

static gboolean run_import(gconstpointer data, DrvReport *report, GError **error)
{
    const DrvHbaseSettings *settings = data;
    g_auto(DrvHbaseJob) job = {0};

    drv_hbase_name_places(report, settings->stock.directory, settings->stock.table);
    return drv_hbase_begin_job(&job, settings, "import", report, error) &&
           drv_hbase_import(&job, settings->stock.table, settings->stock.directory, error);
}

static int stock_exit_code(int status, G_GNUC_UNUSED const char *stopped_by)
{
    return status == DROVER_DONE ? 0 : status == DROVER_USAGE ? 255 : 1;
}

static const DrvDialect stock_dialect = {
    .has_long_single_dash = TRUE,
    .unsupported = drv_hbase_unsupported_generic_options,
    .exit_code = stock_exit_code,
    .exit_codes = "0 done, 1 failed, 255 usage",
};

const DrvCommand drv_hbase_export_command = {
    .name = "hbase export",
    .spellings = (const char *const[]){"hbase org.apache.hadoop.hbase.mapreduce.Export", NULL},
    .operands = "TABLE DIR [VERSIONS [START [END [^REGEX | PREFIX]]]]",
    .summary = "Write a table to files, as HBase's Export does",
    .details =
        "It takes stock Export's -D settings. VERSIONS is 1 by default; START and END are milliseconds since 1970.\n"
        "DIR must be new. A bare path is on fs.defaultFS. HBASE_CONF_DIR names the cluster.",
    .dialect = &stock_dialect,
    .options = (const DrvOption *const[]){&drv_hbase_option_table, &directory, &versions, &start, &end, &filter,
                                          &drv_hbase_option_group, &drv_hbase_option_bandwidth,
                                          &drv_hbase_option_file_size, &drv_option_dry_run, DRV_HBASE_COMMON_OPTIONS,
                                          &drv_option_fs, DRV_HBASE_WORK_OPTIONS, DRV_YARN_OPTIONS, NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check_export,
    .run = run_export,
    .describe = drv_hbase_describe,
};

const DrvCommand drv_hbase_import_command = {
    .name = "hbase import",
    .spellings = (const char *const[]){"hbase org.apache.hadoop.hbase.mapreduce.Import", NULL},
    .operands = "TABLE DIR",
    .summary = "Load exported files into a table, as HBase's Import does",
    .details = "The table must exist. Every file is checked before any row is written, and the rows are read back.\n"
               "A bare path is on fs.defaultFS.",
    .dialect = &stock_dialect,
    .options = (const DrvOption *const[]){&drv_hbase_option_table, &directory, DRV_HBASE_BULK_OPTIONS,
                                          &drv_hbase_option_bandwidth, &drv_hbase_option_file_size, &drv_option_dry_run,
                                          DRV_HBASE_COMMON_OPTIONS, &drv_option_fs, DRV_HBASE_WORK_OPTIONS,
                                          DRV_YARN_OPTIONS, NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check_import,
    .run = run_import,
    .describe = drv_hbase_describe,
};
