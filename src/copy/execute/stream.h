/* copy/execute/stream.h: a file at the destination whose length is not known until its last byte. */
#pragma once
#include "copy/commit/recovery.h"
#include "copy/run.h"

typedef struct DrvStream DrvStream; /* one thread at a time */

typedef struct {
    const char *path;   /* relative to the destination's root */
    DrvWriteSpec write; /* without its path and size */
    guint64 most;       /* it sets the size of an object's parts, and so how long the object can get */
    gsize overhead;     /* what the caller will allocate beside the stream */
} DrvStreamSpec;

/* Waits for its share of the run's memory. `spec` must outlive it. */
DrvStream *drv_stream_new(DrvRun *run, const DrvStreamSpec *spec, GError **error);

/* A DrvEmit whose data is the stream. */
gboolean drv_stream_write(const guint8 *bytes, gsize length, gpointer stream, GError **error);

/* The file gets no mtime after all, unless it is an object whose upload has begun. */
void drv_stream_forget_mtime(DrvStream *self);

/* Once it is finished. */
guint64 drv_stream_length(const DrvStream *self);

/* Whether a write failed because an object needs a larger `most`. */
gboolean drv_stream_is_outgrown(const DrvStream *self);

/* The file, verified and ready to be published. It is the caller's. */
DrvPendingFile *drv_stream_finish(DrvStream *self, GError **error);

/* Aborts the file unless it was finished. */
void drv_stream_free(DrvStream *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvStream, drv_stream_free)
