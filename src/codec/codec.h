/* codec/codec.h: the compression formats of Hadoop, as streams that are fed bytes and hand bytes on. */
#pragma once
#include "base/error.h"

/* Takes the next bytes of a stream, which are valid during the call. FALSE ends the stream with `error`. */
typedef gboolean (*DrvEmit)(const guint8 *bytes, gsize length, gpointer data, GError **error);

/* A DrvEmit whose data is a GByteArray to add to. It refuses to go beyond 2 GiB. */
gboolean drv_emit_to_array(const guint8 *bytes, gsize length, gpointer array, GError **error);

typedef struct DrvCodecOps DrvCodecOps;

typedef struct {
    const char *name;       /* "gzip" */
    const char *alias;      /* "gz"; may be NULL */
    const char *suffix;     /* ".gz" */
    const char *java_class; /* "org.apache.hadoop.io.compress.GzipCodec" */
    const DrvCodecOps *ops;
} DrvCodec;

/* Each codec in turn; NULL past the last. */
const DrvCodec *drv_codec_at(guint index);

/* By name or alias, in any letter case: gzip (gz), deflate (default), snappy, lz4, zstd (zstandard), bzip2 (bz2),
 * lzop (lzo), lzo_deflate. Each of the three gives NULL if there is no such codec. */
const DrvCodec *drv_codec_by_name(const char *name);
const DrvCodec *drv_codec_by_class(const char *java_class);

/* By the end of a file's name, which may also be ".gzip" or ".lzop". `stem`, if not NULL, gets the length of what
 * stands before the suffix, or of the whole name. */
const DrvCodec *drv_codec_by_suffix(const char *path, gsize *stem);

/* Each suffix that it knows, and then NULL. */
const char *drv_codec_suffix_at(guint index);

/* DRV_ERROR_UNSUPPORTED, with a hint, if the codec's library is not installed. */
gboolean drv_codec_check(const DrvCodec *codec, GError **error);

/* An encoder or a decoder, for one thread at a time. `emit` is only called within write and finish, in their thread,
 * and its errors are passed on. After any error a coder can only be freed. */
typedef struct DrvCoder DrvCoder;

/* With `lanes` above 1, that many chunks of a long stream are compressed at once, in threads of the encoder's own.
 * The output depends neither on that nor on how the input is cut. */
DrvCoder *drv_encoder_new(const DrvCodec *codec, guint lanes, DrvEmit emit, gpointer data, GError **error);

/* Takes several streams in a row as one. Damaged or cut-off input is DRV_ERROR_MALFORMED, and what was emitted before
 * that may be wrong. Hadoop's snappy, lz4 and lzo_deflate have neither a checksum nor an end mark. */
DrvCoder *drv_decoder_new(const DrvCodec *codec, DrvEmit emit, gpointer data, GError **error);

gboolean drv_coder_write(DrvCoder *self, const void *bytes, gsize length, GError **error);

/* Ends the stream. The coder is then ready for another. */
gboolean drv_coder_finish(DrvCoder *self, GError **error);
void drv_coder_free(DrvCoder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvCoder, drv_coder_free)

/* About how much memory a coder allocates, however long the stream is and however far it expands. */
gsize drv_encoder_memory(const DrvCodec *codec, guint lanes);
gsize drv_decoder_memory(const DrvCodec *codec);
