/* hbase/files/series.h: writes one range of rows as files of bounded size: STEM, STEM-00001, and so on. Stores want a
 * file's size in advance, so each is staged in a scratch file and then published whole. */
#pragma once
#include "hbase/files/file.h"

typedef struct DrvSeries DrvSeries; /* one thread at a time */

/* Each published file is added to `files`. The arguments must outlive the result. */
DrvSeries *drv_series_new(const DrvFolder *folder, const char *prefix, guint number, guint64 file_size,
                          GPtrArray *files);
void drv_series_free(DrvSeries *self);

/* A DrvEmit that adds to the current file. */
gboolean drv_series_emit(const guint8 *bytes, gsize length, gpointer series, GError **error);

/* Records that the current file holds this row, which follows the others. */
void drv_series_note_row(DrvSeries *self, DrvSlice key);
gboolean drv_series_is_empty(const DrvSeries *self);
gboolean drv_series_is_full(const DrvSeries *self);

/* Publishes the current file durably, unless it is empty. */
gboolean drv_series_cut(DrvSeries *self, GError **error);
