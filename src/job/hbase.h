/* job/hbase.h: what the HBase commands share. */
#pragma once
#include "hbase/export/export.h"
#include "hbase/subset.h"
#include "job/command.h"

/* Of all but export-snapshot. */
typedef struct {
    DrvSettings common;
    DrvExportArguments stock; /* its table is every command's */
    DrvSubsetArguments subset;
    char *url, *full_every, *keep_dropped, *compress, *name, *to_export, *group, *staging, *source_conf, *target_conf;
    DrvBandwidth bandwidth;
    guint64 file_size, full_on_day;
    gboolean all, full, window, snapshot, bulk, overwrite, drop_ttl, accept_shrink, reconcile, finish;
    gboolean with_coprocessors, with_replication, with_grants;
} DrvHbaseSettings;

extern const DrvOption drv_hbase_option_table, drv_hbase_option_all, drv_hbase_option_group, drv_hbase_option_bandwidth,
    drv_hbase_option_file_size, drv_hbase_option_workers, drv_hbase_option_bulk, drv_hbase_option_staging,
    drv_hbase_option_with_coprocessors, drv_hbase_option_with_replication;
extern const DrvOption drv_hbase_option_row, drv_hbase_option_start_row, drv_hbase_option_stop_row,
    drv_hbase_option_prefix, drv_hbase_option_family;

#define DRV_HBASE_COMMON_OPTIONS                                                                                       \
    &drv_option_report, &drv_option_verbose, &drv_option_define, &drv_option_conf, DRV_LOGIN_OPTIONS
#define DRV_HBASE_WORK_OPTIONS &drv_hbase_option_workers, &drv_option_memory
#define DRV_HBASE_BULK_OPTIONS &drv_hbase_option_bulk, &drv_hbase_option_staging
#define DRV_HBASE_SUBSET_OPTIONS                                                                                       \
    &drv_hbase_option_row, &drv_hbase_option_start_row, &drv_hbase_option_stop_row, &drv_hbase_option_prefix,          \
        &drv_hbase_option_family

/* For a dialect: those of Hadoop's generic options that drover lacks. */
extern const char *const drv_hbase_unsupported_generic_options[];

/* The stock tools are sent to YARN by a definition. */
gboolean drv_hbase_conf_wants_yarn(DrvConf *conf);

/* For --report. Either may be NULL. */
void drv_hbase_name_places(DrvReport *report, const char *source, const char *destination);

/* `job` starts zeroed. `verb` is NULL unless the command can run on YARN. */
gboolean drv_hbase_begin_job(DrvHbaseJob *job, const DrvHbaseSettings *settings, const char *verb, DrvReport *report,
                             GError **error);

/* Each gives DRV_ERROR_USAGE. The first wants a table, 'NAMESPACE:*' or --all, and an --as that fits. */
gboolean drv_hbase_check_tables(const DrvHbaseSettings *settings, GError **error);
gboolean drv_hbase_check_bulk(const DrvHbaseSettings *settings, GError **error);
gboolean drv_hbase_refuse_both(gboolean has_first, const char *first, gboolean has_second, const char *second,
                               GError **error);

/* A command's `describe`. */
gboolean drv_hbase_describe(GString *text, const json_t *summary);

extern const DrvCommand drv_hbase_export_command, drv_hbase_import_command, drv_hbase_export_snapshot_command,
    drv_hbase_copy_command, drv_hbase_compare_command, drv_hbase_backup_command, drv_hbase_restore_command,
    drv_hbase_list_command, drv_hbase_verify_command, drv_hbase_prune_command;
