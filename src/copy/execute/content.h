/* copy/execute/content.h: a file's bytes in order, verified and perhaps decompressed. */
#pragma once
#include "base/rate.h"
#include "codec/codec.h"
#include "storage/storage.h"

typedef struct {
    const DrvEntry *entry;
    const DrvCodec *codec; /* to decompress with, or NULL */
    gboolean only_checks;  /* emit the bytes as they are stored, but see that they decompress */
    DrvEmit emit;
    gpointer data;
    DrvRate *rate;             /* may be NULL */
    _Atomic guint64 *progress; /* may be NULL */

    /* Results. The first two also hold after a failure. */
    guint64 stored; /* bytes that were read */
    gboolean is_damaged;
    gboolean being_written, unverified;
    gboolean is_newer; /* than `entry` */
} DrvContent;

/* One attempt. On failure, what was emitted may be wrong. */
gboolean drv_content_read(DrvContent *self, GError **error);

/* What that allocates, outside any budget. */
gsize drv_content_memory(const DrvCodec *codec, guint64 size);
