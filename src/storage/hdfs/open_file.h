/* storage/hdfs/open_file.h: a file that we hold open for writing, block after block. */
#pragma once
#include "storage/hdfs/datanode/erasure.h"
#include "storage/hdfs/private.h"

typedef struct DrvOpenFile DrvOpenFile; /* one thread at a time */

typedef enum {
    DRV_OPEN_REPLACE,   /* a new file, in place of any other */
    DRV_OPEN_LOCK,      /* a new file and its parents, unless it exists; never erasure-coded */
    DRV_OPEN_APPEND,    /* an existing file; what is added fills its last block first */
    DRV_OPEN_NEW_BLOCK, /* the same, but it starts a new block */
} DrvOpenMode;

/* `spec` gives the layout, and for an append the summing that the file has. It may be NULL. */
DrvOpenFile *drv_open_file_new(DrvHdfs *hdfs, const char *path, DrvOpenMode mode, const DrvWriteSpec *spec,
                               GError **error);

/* Lets go without closing: the file stays open on the NameNode until it is removed or its lease runs out. */
void drv_open_file_free(DrvOpenFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvOpenFile, drv_open_file_free)

/* As it was when it was opened. */
typedef struct {
    guint64 inode, length;
    guint64 block_span; /* the data that one block, or one group, holds */
    gboolean has_acl, is_encrypted;
    DrvErasure erasure;
} DrvOpenFileStatus;
const DrvOpenFileStatus *drv_open_file_status(const DrvOpenFile *self);

/* `buffer` has its sums. `remaining` is all that is still to come, this buffer included. */
gboolean drv_open_file_write(DrvOpenFile *self, const DrvBuffer *buffer, guint64 remaining, gboolean durable,
                             GError **error);

/* TRUE: the DataNodes have reported every block at its full length, and the file is closed. */
gboolean drv_open_file_close(DrvOpenFile *self, GError **error);
