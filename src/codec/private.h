/* codec/private.h: what each format provides. */
#pragma once
#include "base/units.h"
#include "codec/codec.h"
#include "codec/gather.h"

#define DRV_DECODE_BUFFER (128 * DRV_KIB)
#define DRV_MAX_CODEC_BLOCK (32 * DRV_MIB) /* so that no header can ask for more; the usual block is 256 KiB */

/* A stream is compressed in chunks that do not depend on each other, so that any thread can take any chunk. */
typedef struct {
    GByteArray *plain, *packed;
    guint32 check; /* of `plain`, where the stream ends with a checksum */
} DrvCodecChunk;

/* The stream that chunks are joined into. */
typedef struct {
    DrvEmit emit;
    gpointer data;
    guint64 length; /* of the plain bytes so far */
    guint32 check;
    guint bits, bit_count; /* what does not yet fill a byte */
} DrvJoint;

typedef struct {
    const DrvCodec *codec;
    DrvEmit emit;
    gpointer data;
    DrvGather gather;
    gpointer state;    /* `state_size` zeros at first */
    gboolean complete; /* the input may end here */
} DrvDecoding;

struct DrvCodecOps {
    gboolean (*load)(GError **error); /* optional */

    gsize chunk_size, pack_memory;
    gboolean (*pack)(DrvCodecChunk *chunk);             /* FALSE only if the library has no memory */
    gboolean (*begin)(DrvJoint *joint, GError **error); /* optional */
    gboolean (*join)(DrvJoint *joint, DrvCodecChunk *chunk, GError **error); /* optional: emits `packed` as it is */
    gboolean (*end)(DrvJoint *joint, GError **error);

    gsize state_size, decode_memory;
    gboolean may_be_empty;                                                  /* no bytes at all are a stream */
    gboolean (*decode)(DrvDecoding *self, DrvInput *input, GError **error); /* takes at least a byte */
    void (*clear)(gpointer state);                                          /* optional */
};

extern const DrvCodecOps drv_gzip_ops, drv_deflate_ops, drv_snappy_ops, drv_lz4_ops, drv_lzo_deflate_ops, drv_zstd_ops,
    drv_bzip2_ops, drv_lzop_ops;

struct DrvCoder {
    gboolean (*write)(DrvCoder *self, DrvInput *input, GError **error); /* takes at least a byte */
    gboolean (*finish)(DrvCoder *self, GError **error);
    void (*free)(DrvCoder *self);
};

gboolean drv_joint_emit(DrvJoint *self, const void *bytes, gsize length, GError **error);
gboolean drv_decoding_emit(DrvDecoding *self, const void *bytes, gsize length, GError **error);
gboolean drv_decoding_fail(const DrvDecoding *self, const char *why, GError **error);
