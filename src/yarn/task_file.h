/* yarn/task_file.h: the framing of shards and results. A record is a letter, a length of four bytes, and that many
 * bytes. The first names the format and its version, and the last is an end mark. */
#pragma once
#include "storage/whole_file.h"

#include <stdio.h>

#define DRV_TASK_RECORD_HEAD 5
#define DRV_MAX_RECORD ((gsize)256 << 20)
#define DRV_SHARD_FORMAT "drover-shard 1"
#define DRV_RESULT_FORMAT "drover-result 1"

typedef enum {
    DRV_TASK_RECORD_FORMAT = 'F',
    DRV_TASK_RECORD_ITEM = 'I',
    DRV_TASK_RECORD_EVENT = 'E',
    DRV_TASK_RECORD_COUNTERS = 'C',
    DRV_TASK_RECORD_ANSWER = 'A',
    DRV_TASK_RECORD_END = 'Z',
} DrvTaskRecordKind;

/* A failure shows in ferror(). */
void drv_task_file_put(FILE *file, DrvTaskRecordKind kind, const void *bytes, gsize length);

/* A range of a file, read from its start. */
typedef struct {
    FILE *file;
    guint64 offset, length;
} DrvTaskFile;

/* Reads the first record, and shortens the range by it, as the next function does. */
gboolean drv_task_file_open(DrvTaskFile *self, const char *format, GError **error);

/* The end mark is given only where the range ends with it. */
GBytes *drv_task_file_next(DrvTaskFile *self, DrvTaskRecordKind *kind, GError **error);

/* The next item of a shard, or NULL in `*item` after the last. */
gboolean drv_task_file_next_item(DrvTaskFile *self, GBytes **item, GError **error);
