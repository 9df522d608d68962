/* hbase copy and hbase compare. */
#include "job/hbase.h"

#include "hbase/copy/copy.h"

#define FIELD(member) .offset = offsetof(DrvHbaseSettings, member)

static const DrvOption source_conf =
    DRV_VALUE("src-conf", TEXT, source_conf, "DIR", "Read the source's HBase and Hadoop configuration from DIR");
static const DrvOption target_conf =
    DRV_VALUE("dst-conf", TEXT, target_conf, "DIR", "Read the target's HBase and Hadoop configuration from DIR");
static const DrvOption from_conf = DRV_VALUE("from-conf", TEXT, source_conf, "DIR", "The same as --src-conf");
static const DrvOption to_conf = DRV_VALUE("to-conf", TEXT, target_conf, "DIR", "The same as --dst-conf");
static const DrvOption as = DRV_VALUE("as", TEXT, name, "NAME", "The target is the table NAME, or 'NAMESPACE:*'");
static const DrvOption reconcile =
    DRV_FLAG("reconcile", reconcile, "Make a target equal that has rows of its own, or whose source is empty");
static const DrvOption finish = DRV_FLAG("finish", finish, "Then compare all, and refuse later runs");

#define PAIR_OPTIONS                                                                                                   \
    &drv_hbase_option_table, &drv_hbase_option_all, &source_conf, &target_conf, &from_conf, &to_conf, &as,             \
        DRV_HBASE_SUBSET_OPTIONS, &drv_hbase_option_bandwidth

static gboolean check(gconstpointer data, GError **error)
{
    const DrvHbaseSettings *settings = data;
    g_auto(DrvSubset) subset = {0};

    if (!drv_hbase_check_tables(settings, error) || !drv_subset_parse(&subset, &settings->subset, error))
        return FALSE;
    return settings->source_conf || settings->target_conf || settings->name ||
           drv_fail(error, DRV_ERROR_USAGE, "name the other cluster with --dst-conf DIR, or another table with --as");
}

static gboolean run(const DrvHbaseSettings *settings, gboolean copies, DrvReport *report, GError **error)
{
    g_autoptr(DrvConf) target = drv_settings_load_conf(&settings->common, settings->target_conf, error);
    g_auto(DrvSubset) subset = {0};
    g_auto(DrvHbaseJob) job = {.report = report};
    const DrvTableCopySpec spec = {.selector = settings->stock.table,
                                   .name = settings->name,
                                   .subset = &subset,
                                   .target_conf = target,
                                   .target_conf_directory = settings->target_conf,
                                   .reconciles = settings->reconcile,
                                   .finishes = settings->finish,
                                   .with_coprocessors = settings->with_coprocessors,
                                   .with_replication = settings->with_replication};

    if (!target || !drv_subset_parse(&subset, &settings->subset, error) ||
        !drv_hbase_begin_job(&job, settings, NULL, report, error))
        return FALSE;
    drv_hbase_name_places(report, spec.selector ?: "all tables", spec.name ?: spec.selector ?: "all tables");
    return copies ? drv_hbase_copy(&job, &spec, error) : drv_hbase_compare(&job, &spec, error);
}

static gboolean run_copy(gconstpointer settings, DrvReport *report, GError **error)
{
    return run(settings, TRUE, report, error);
}

static gboolean run_compare(gconstpointer settings, DrvReport *report, GError **error)
{
    return run(settings, FALSE, report, error);
}

const DrvCommand drv_hbase_copy_command = {
    .name = "hbase copy",
    .operands = "TABLE|NAMESPACE:*|--all --dst-conf DIR",
    .summary = "Copy tables to another cluster; a later run brings the changes and the deletes",
    .details = "A table is created with its schema and split points, and every row that is written is read back. One\n"
               "that has rows is refused, unless it is this table's copy. HBASE_CONF_DIR names a side without its DIR.",
    .options = (const DrvOption *const[]){PAIR_OPTIONS, &finish, &reconcile, &drv_hbase_option_with_coprocessors,
                                          &drv_hbase_option_with_replication, &drv_option_dry_run,
                                          DRV_HBASE_COMMON_OPTIONS, DRV_HBASE_WORK_OPTIONS, NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check,
    .run = run_copy,
    .describe = drv_hbase_describe,
};

const DrvCommand drv_hbase_compare_command = {
    .name = "hbase compare",
    .operands = "TABLE|NAMESPACE:*|--all --dst-conf DIR",
    .summary = "Prove that two tables are equal, or list the rows that differ",
    .details =
        "It compares every visible version of every cell, with its timestamp and its tags. HBASE_CONF_DIR names a\n"
        "side without its DIR.",
    .options = (const DrvOption *const[]){PAIR_OPTIONS, DRV_HBASE_COMMON_OPTIONS, DRV_HBASE_WORK_OPTIONS, NULL},
    .settings_size = sizeof(DrvHbaseSettings),
    .check = check,
    .run = run_compare,
    .describe = drv_hbase_describe,
};
