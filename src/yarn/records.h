/* yarn/records.h: the framing of shards and results. A record is a letter, a length of four bytes, and that many bytes.
 * The first names the format and its version, and the last is an end mark. */
#pragma once
#include "base/error.h"

#include <stdio.h>

#define DRV_RECORD_HEAD 5
#define DRV_MAX_RECORD ((gsize)256 << 20)
#define DRV_SHARD_FORMAT "drover-shard 1"
#define DRV_RESULT_FORMAT "drover-result 1"

typedef enum {
    DRV_RECORD_FORMAT = 'F',
    DRV_RECORD_ITEM = 'I',
    DRV_RECORD_EVENT = 'E',
    DRV_RECORD_COUNTERS = 'C',
    DRV_RECORD_ANSWER = 'A',
    DRV_RECORD_END = 'Z',
} DrvRecordKind;

/* A failure shows in ferror(). */
void drv_record_put(FILE *file, DrvRecordKind kind, const void *bytes, gsize length);

/* A range of a file, read from its start. */
typedef struct {
    FILE *file;
    guint64 offset, length;
} DrvRecords;

/* Reads the first record, and shortens the range by it, as the next function does. */
gboolean drv_records_open(DrvRecords *self, const char *format, GError **error);

/* The end mark is given only where the range ends with it. */
GBytes *drv_records_next(DrvRecords *self, DrvRecordKind *kind, GError **error);

/* The next item of a shard, or NULL in `*item` after the last. */
gboolean drv_records_next_item(DrvRecords *self, GBytes **item, GError **error);

/* Flushes a temporary file, and says whether all was written. */
gboolean drv_records_flush(FILE *file, GError **error);
