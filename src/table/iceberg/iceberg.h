/* table/iceberg/iceberg.h: Iceberg's files, in format versions 1 and 2. */
#pragma once
#include "codec/avro_file.h"
#include "table/copy.h"
#include "table/files.h"

/* The member by which a metadata file shows that drover wrote it. Iceberg's writers pass on no member that they do not
 * know, so the first commit of anyone else drops it. */
#define DRV_ICEBERG_COPY_KEY "drover-copy"

/* Adds the file at `url`, which must lie inside the table. */
gboolean drv_iceberg_add(DrvTableState *state, const char *url, DrvTableItem item, GError **error);

/* A metadata file, compressed or not. Versions and features that are not known are refused. */
json_t *drv_iceberg_metadata_parse(GBytes *bytes, GError **error);

/* Adds the files that it names. */
gboolean drv_iceberg_metadata_scan(DrvTableState *state, json_t *metadata, GError **error);

/* Gives it the destination's paths. */
void drv_iceberg_metadata_relocate(const DrvTableCopy *copy, json_t *metadata);

/* Each is a DrvAvroVisit. The data of those that scan is a DrvTableState, and of the others a DrvTableCopy. */
gboolean drv_iceberg_scan_list(DrvAvroValue record, DrvAvroEdits *edits, gpointer state, GError **error);
gboolean drv_iceberg_scan_manifest(DrvAvroValue record, DrvAvroEdits *edits, gpointer state, GError **error);
gboolean drv_iceberg_relocate_list(DrvAvroValue record, DrvAvroEdits *edits, gpointer copy, GError **error);
gboolean drv_iceberg_relocate_manifest(DrvAvroValue record, DrvAvroEdits *edits, gpointer copy, GError **error);
gboolean drv_iceberg_relocate_deletes(DrvAvroValue record, DrvAvroEdits *edits, gpointer copy, GError **error);

static inline const char *drv_iceberg_helper(DrvItemKind kind)
{
    return kind == DRV_ITEM_ORC ? DRV_ORC_HELPER : DRV_PARQUET_HELPER;
}

static inline gboolean drv_iceberg_refuse_encryption(GError **error)
{
    return drv_table_refuse(error, "write its rows into a new table with Spark", "it uses Iceberg's encryption");
}
