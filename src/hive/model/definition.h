/* hive/model/definition.h: the records of tables and partitions: what they say, and what of that travels. */
#pragma once
#include "base/text.h"
#include "hive/client/structs.h"

typedef enum {
    DRV_TABLE_PLAIN, /* external, or managed without transactions */
    DRV_TABLE_ACID,
    DRV_TABLE_INSERT_ONLY,
    DRV_TABLE_VIEW,
} DrvTableKind;

/* Parameters of a table on the target. */
#define DRV_MIGRATION_PARAMETER "drover.migration" /* marks it as drover's work */
#define DRV_SOURCE_PARAMETER "drover.source"       /* DB.TABLE on the source */
#define DRV_TARGET_DIR_PARAMETER "drover.site"     /* its own directory, where its location is another */
#define DRV_OUTSIDE_PARAMETER "drover.outside"     /* it has copies of partitions from outside the source's directory */

#define DRV_ORIGIN_PARAMETER "drover.origin"     /* see drv_table_origin() */
#define DRV_FINISHED_PARAMETER "drover.finished" /* the time of the cut-over; a database has it too */
#define DRV_FLAT_COPY_PARAMETER "drover.flat"    /* it has the rows of a transactional table */
#define DRV_MAPPED_PARAMETER "drover.mapped"     /* of a partition that --map has put outside the table's directory */

static inline gboolean drv_kind_is_transactional(DrvTableKind kind)
{
    return kind == DRV_TABLE_ACID || kind == DRV_TABLE_INSERT_ONLY;
}

static inline const char *drv_table_stated_location(const DrvThrift *table)
{
    return drv_sd_location(drv_table_sd(table));
}

DrvTableKind drv_table_kind(const DrvThrift *table);
const char *drv_kind_name(DrvTableKind kind);
gboolean drv_table_is_external(const DrvThrift *table);
const char *drv_table_parameter(const DrvThrift *table, const char *key);

/* Where its data is. For a table of Spark's, that need not be the location that it states to Hive. */
const char *drv_table_location(const DrvThrift *table);
const char *drv_table_path(const DrvThrift *table); /* the SerDe parameter, or NULL */
gboolean drv_table_has_placeholder(const DrvThrift *table);

guint drv_table_key_count(const DrvThrift *table);

/* By its statistics. */
gboolean drv_partition_had_files(const DrvThrift *partition);
gboolean drv_partition_has_statistics(const DrvThrift *partition); /* of its rows */

gboolean drv_storage_is_symlinked(const DrvThrift *sd);
gboolean drv_refuse_symlinks(GError **error);

/* Fails for what no method can migrate. */
gboolean drv_table_expect_supported(const DrvThrift *table, GError **error);

/* A record to create on the target: no ids, statistics or replication state. `location` may be NULL. */
DrvThrift *drv_table_translate(const DrvThrift *table, const char *database, const char *name, const char *location);
DrvThrift *drv_partition_translate(const DrvThrift *partition, const DrvThrift *target_table, const char *location);
void drv_table_make_external(DrvThrift *table, gboolean purges);

/* Tells a table of the source from any other, whatever it is renamed to: "METASTORE:TABLE", two hashes. Hive 3 has no
 * ids, so there the tables of one second have one origin. */
char *drv_table_origin(const DrvThrift *table, guint64 metastore);

/* Makes the source's record of a transactional table say what --flatten makes of it: an external table without
 * buckets. The record remembers the kind that it had, which is its own kind in any other. */
void drv_table_flatten(DrvThrift *table);
gboolean drv_table_is_flattened(const DrvThrift *table);
DrvTableKind drv_table_stored_kind(const DrvThrift *table);

gboolean drv_parameter_is_statistic(const char *key);

/* TRUE if they were marked as accurate. */
gboolean drv_hive_clear_statistics(DrvThrift *parameters);

/* Definitions as objects of texts, which are equal where the definitions are. The shape is what decides how files are
 * read; the whole has comments and parameters too. */
json_t *drv_table_shape(const DrvThrift *table);
json_t *drv_table_describe(const DrvThrift *table);
json_t *drv_partition_describe(const DrvThrift *partition);

/* The whole, and also what differs between a table and its copy, such as the location. */
json_t *drv_table_describe_copy(const DrvThrift *table);

/* It takes `definition`. */
guint64 drv_definition_hash(json_t *definition);

/* "KEY: A, but B" for the first key that differs, or NULL. It takes both. */
char *drv_definition_difference(json_t *source, json_t *target);
