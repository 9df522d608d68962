/* hbase/bulk/hfile.h: HFiles of version 3, as far as a bulk load needs them: one level of index, and neither a block
 * encoding nor a Bloom filter. HBase adds those of the family when it compacts the file. */
#pragma once
#include "base/text.h"
#include "codec/codec.h"
#include "hbase/client/cell.h"

typedef struct {
    const DrvCodec *codec; /* NULL: none */
    guint32 codec_number;  /* HBase's */
    gsize block_size;
} DrvHfileFormat;

/* From a family's settings. A compression other than GZ and SNAPPY is left to the next compaction. */
DrvHfileFormat drv_hfile_format_of(json_t *family);

typedef struct DrvHfileWriter DrvHfileWriter; /* one thread at a time */

DrvHfileWriter *drv_hfile_writer_new(DrvHfileFormat format, DrvEmit emit, gpointer data, GError **error);
void drv_hfile_writer_free(DrvHfileWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHfileWriter, drv_hfile_writer_free)

/* Cells are of one family, and each comes after the last in HBase's order. */
gboolean drv_hfile_writer_add(DrvHfileWriter *self, const DrvCell *cell, GError **error);

/* The key of the last cell, valid until the next is added. There must have been one. */
const DrvCell *drv_hfile_writer_last(const DrvHfileWriter *self);
gboolean drv_hfile_writer_finish(DrvHfileWriter *self, GError **error);

/* Reads such a file from its start, so that it can be cut where a region has split. */
typedef struct DrvHfileReader DrvHfileReader; /* one thread at a time */
typedef gboolean (*DrvHfileVisit)(const DrvCell *cell, gpointer data, GError **error);

DrvHfileReader *drv_hfile_reader_new(DrvHfileFormat format, DrvHfileVisit visit, gpointer data);
void drv_hfile_reader_free(DrvHfileReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHfileReader, drv_hfile_reader_free)

/* Damage is DRV_ERROR_MALFORMED or DRV_ERROR_CHECKSUM. */
gboolean drv_hfile_reader_feed(DrvHfileReader *self, DrvSlice bytes, GError **error);
gboolean drv_hfile_reader_finish(const DrvHfileReader *self, GError **error);
