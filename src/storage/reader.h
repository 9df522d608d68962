/* storage/reader.h: ranges of one version of one file. */
#pragma once
#include "storage/entry.h"
#include "storage/sink.h"

typedef struct DrvReader DrvReader; /* several threads may read ranges at once */

/* What the source's own checksum needs of the ranges. */
typedef enum {
    DRV_READ_FREE,    /* any order, and ranges whose CRC32C is known may be left out */
    DRV_READ_ALL,     /* any order, but every byte, and ranges must not overlap */
    DRV_READ_ALIGNED, /* every byte; ranges that start at a multiple of `alignment` in any order, others in sequence */
} DrvReadOrder;

typedef struct {
    gboolean (*read)(DrvReader *self, guint64 offset, guint64 length, DrvSink *sink, GError **error);
    gboolean (*finish)(DrvReader *self, guint32 crc, GError **error);
    void (*free)(DrvReader *self);
} DrvReaderOps;

struct DrvReader {
    const DrvReaderOps *ops;
    DrvEntry *entry;        /* the version being read, which may be newer than the one listed */
    gboolean being_written; /* still open: `entry->size` is the length that was visible */
    DrvReadOrder order;
    guint64 alignment;      /* ranges are best cut at multiples of this; 0 if it does not matter */
    gsize overhead;         /* the memory that reading one range allocates */
    atomic_bool unverified; /* the source has no checksum to compare; final after drv_reader_finish() */
    gboolean has_known_crc; /* see DRV_HAS_KNOWN_CRC */
    guint32 known_crc;
    char *metadata; /* see storage/metadata.h; it may be NULL until drv_reader_finish(), and on other stores */
};

/* Puts exactly that range into `sink`, going round failed servers. Errors of the sink are passed on. */
gboolean drv_reader_read(DrvReader *self, guint64 offset, guint64 length, DrvSink *sink, GError **error);

/* After the last range: checks `crc`, the CRC32C of the whole, against what the source stores (DRV_ERROR_CHECKSUM),
 * and that the source is still there and unchanged (DRV_ERROR_CHANGED). */
gboolean drv_reader_finish(DrvReader *self, guint32 crc, GError **error);
void drv_reader_free(DrvReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvReader, drv_reader_free)

/* For back ends: the error for a source that is gone or different. */
gboolean drv_reader_fail_changed(gboolean vanished, GError **error);
