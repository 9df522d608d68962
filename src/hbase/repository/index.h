/* hbase/repository/index.h: which rows one backup stores, with their digests, and which it found gone, in key order. */
#pragma once
#include "hbase/client/row.h"
#include "hbase/files/rolling_writer.h"

#define DRV_INDEX_PREFIX "_index-" /* stock Import passes over such names */

typedef struct {
    DrvSlice key;
    DrvSlice digest;     /* empty for a row that is gone */
    gboolean is_deleted; /* the row has only markers, and cells that they hide */
} DrvIndexEntry;

/* Adds to the rolling writer, and cuts it when it is full. */
gboolean drv_index_write(DrvRollingWriter *rolling, const DrvIndexEntry *entry, GError **error);

/* Moves past the first entry, if all of it is there. */
gboolean drv_index_take(DrvSlice *rest, DrvIndexEntry *entry);

typedef struct DrvIndexReader DrvIndexReader; /* one thread at a time */

/* As drv_file_reader_open(). */
DrvIndexReader *drv_index_reader_open(const DrvFolder *folder, const DrvFile *file, DrvReadBuffers buffers,
                                      GError **error);
void drv_index_reader_free(DrvIndexReader *self);

/* The entry is valid until the next call. An empty key means that the file has ended, and has its digest. */
gboolean drv_index_reader_next(DrvIndexReader *self, DrvIndexEntry *entry, GError **error);

/* Nothing that was read can be trusted before the end, or this. */
gboolean drv_index_reader_drain(DrvIndexReader *self, GError **error);
