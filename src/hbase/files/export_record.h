/* hbase/files/export_record.h: one record of an Export file: a row's key, and a Result that holds some or all of its
 * cells. The protobuf is read and written here, since a message library would allocate and copy every field of every
 * cell. */
#pragma once
#include "hbase/client/cell.h"

#define DRV_EXPORT_KEY_CLASS "org.apache.hadoop.hbase.io.ImmutableBytesWritable"
#define DRV_EXPORT_VALUE_CLASS "org.apache.hadoop.hbase.client.Result"

void drv_export_record_write_key(GByteArray *out, DrvSlice row);

/* begin, add for each cell, end: the value, which lies in `out`. */
void drv_export_record_begin(GByteArray *out);
void drv_export_record_add(GByteArray *out, const DrvCell *cell);
DrvSlice drv_export_record_end(GByteArray *out);

/* `cell` is valid during the call. */
typedef gboolean (*DrvCellVisit)(const DrvCell *cell, gpointer data, GError **error);

typedef enum {
    DRV_CELLS_AS_STORED,
    DRV_CELLS_PUTS_FIRST, /* so that the markers hide them even in a family with NEW_VERSION_BEHAVIOR */
} DrvCellOrder;

/* Reads the format of HBase 0.94 too. Some cells may have been visited before DRV_ERROR_MALFORMED. */
gboolean drv_export_record_read(DrvSlice key, DrvSlice value, DrvCellOrder order, DrvCellVisit visit, gpointer data,
                                GError **error);
