/* hbase/files/part.h: rows in the SequenceFiles that stock Export writes and stock Import reads. */
#pragma once
#include "hadoop/sequence_file.h"
#include "hbase/client/row.h"
#include "hbase/files/export_record.h"
#include "hbase/files/file.h"

#define DRV_PART_PREFIX "part-m-"

typedef struct {
    DrvSequenceLayout layout;
    const DrvCodec *codec;
    guint64 file_size;    /* a file ends with the row that takes it to this size */
    guint64 record_cells; /* 0: no limit; a record also ends at 2 MiB */
    gboolean drops_tags;
} DrvPartFormat;

static inline gsize drv_part_writer_memory(const DrvPartFormat *format)
{
    return format->codec ? drv_encoder_memory(format->codec, 1) : 0;
}

typedef struct DrvPartWriter DrvPartWriter; /* one thread at a time */

/* As drv_rolling_writer_new(). */
DrvPartWriter *drv_part_writer_new(const DrvFolder *folder, guint number, const DrvPartFormat *format,
                                   GPtrArray *files);
void drv_part_writer_free(DrvPartWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPartWriter, drv_part_writer_free)

/* Begins a file, so that there is one even if no row follows. */
gboolean drv_part_writer_begin(DrvPartWriter *self, GError **error);

/* Rows come in key order. */
gboolean drv_part_writer_add(DrvPartWriter *self, DrvRow *row, GError **error);
gboolean drv_part_writer_finish(DrvPartWriter *self, GError **error);

typedef struct DrvPartReader DrvPartReader; /* one thread at a time */

/* As drv_file_reader_open(). */
DrvPartReader *drv_part_reader_open(const DrvFolder *folder, const DrvFile *file, DrvReadBuffers buffers,
                                    DrvCellOrder order, DrvCellVisit visit, gpointer data, GError **error);
void drv_part_reader_free(DrvPartReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPartReader, drv_part_reader_free)

/* Reads a little more, and visits the cells that it completes. `*consumed` is 0 once the file has ended well. */
gboolean drv_part_reader_step(DrvPartReader *self, gsize *consumed, GError **error);
