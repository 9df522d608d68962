#include "hive/migrate/method.h"

#include "hive/client/glue/glue.h"
#include "hive/formats/formats.h"
#include "hive/model/definition.h"

const char *drv_move_name(DrvMove move)
{
    static const char *const names[] = {"definition", "files", "flatten", "export", "stage", "table-copy", "repl"};

    return names[move];
}

static gboolean choose_for_transactional(const DrvHiveJob *job, const DrvThrift *table, DrvMove *move, GError **error)
{
    static const DrvMove by_method[] = {DRV_MOVE_FILES, DRV_MOVE_EXPORT, DRV_MOVE_STAGE, DRV_MOVE_REPL};

    *move = drv_table_is_flattened(table) ? DRV_MOVE_FLATTEN : by_method[job->method];
    if (job->source.has_other_catalog || (job->target.has_other_catalog && *move != DRV_MOVE_FLATTEN))
        return drv_hive_refuse(error, "run the command without " DRV_CATALOG_KEY,
                               "it is transactional, and a metastore keeps write ids only for its default catalog");
    if (!job->source.has_write_ids && *move != DRV_MOVE_STAGE)
        return drv_hive_refuse(error, "use --method stage",
                               "the source is Hive 1 or 2, whose ACID files are different");
    if (drv_metastore_is_glue(job->target.metastore) && *move != DRV_MOVE_FLATTEN)
        return drv_hive_refuse(error, "use --flatten, with --from-server",
                               "it is transactional, and Glue keeps no write ids");
    if (*move != DRV_MOVE_EXPORT)
        return TRUE;
    if (g_regex_match_simple("\\W", drv_table_name(table), G_REGEX_RAW, 0))
        return drv_hive_refuse(error, "use --method files or stage", "EXPORT fails on a name that needs backticks");
    return drv_table_kind(table) != DRV_TABLE_INSERT_ONLY ||
           drv_hive_refuse(error, "use --method files or stage",
                           "IMPORT leaves an insert-only table in directories that Hive cannot read");
}

gboolean drv_move_choose(const DrvHiveJob *job, const DrvThrift *table, DrvMove *move, GError **error)
{
    DrvTableKind kind = drv_table_stored_kind(table);

    if (drv_format_of(table) != DRV_FORMAT_NONE && !drv_format_expect_movable(job, table, error))
        return FALSE;
    if (job->selections && drv_table_key_count(table) == 0)
        return drv_fail(error, DRV_ERROR_FAILED, "it has no partitions for --partition to select");
    if (drv_metastore_is_glue(job->target.metastore) && !drv_glue_expect_fits(table, error))
        return FALSE;
    if (drv_kind_is_transactional(kind))
        return choose_for_transactional(job, table, move, error);
    *move = kind == DRV_TABLE_VIEW ? DRV_MOVE_VIEW : DRV_MOVE_FILES;
    if (drv_format_of(table) != DRV_FORMAT_NONE)
        *move = DRV_MOVE_FORMAT;
    return TRUE;
}
