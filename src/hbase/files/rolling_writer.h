/* hbase/files/rolling_writer.h: writes one range of rows as files of bounded size: STEM, STEM-00001, and so on. Stores
 * want a file's size in advance, so each is staged in a scratch file and then published whole. */
#pragma once
#include "hbase/files/file.h"

typedef struct DrvRollingWriter DrvRollingWriter; /* one thread at a time */

/* Each file is added to `files` when it is rolled. The arguments must outlive the result. */
DrvRollingWriter *drv_rolling_writer_new(const DrvFolder *folder, const char *prefix, guint number, guint64 file_size,
                                         GPtrArray *files);
void drv_rolling_writer_free(DrvRollingWriter *self);

/* A DrvEmit that adds to the current file. */
gboolean drv_rolling_writer_emit(const guint8 *bytes, gsize length, gpointer rolling, GError **error);

/* Records that the current file holds this row, which follows the others. */
void drv_rolling_writer_note_row(DrvRollingWriter *self, DrvSlice key);
gboolean drv_rolling_writer_is_empty(const DrvRollingWriter *self);
gboolean drv_rolling_writer_is_full(const DrvRollingWriter *self);

/* Begins to publish the current file, unless it is empty. A failure may be that of an earlier file. */
gboolean drv_rolling_writer_roll(DrvRollingWriter *self, GError **error);

/* The same, and waits until all files are published durably. */
gboolean drv_rolling_writer_finish(DrvRollingWriter *self, GError **error);
