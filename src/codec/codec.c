#include "base/context.h"
#include "codec/private.h"

#include <stdio.h>
#include <string.h>

#define HADOOP "org.apache.hadoop.io.compress."
#define MAX_FEED (256 * DRV_MIB) /* the libraries count in 32 bits */

static const DrvCodec codecs[] = {
    {"gzip", "gz", ".gz", HADOOP "GzipCodec", &drv_gzip_ops},
    {"deflate", "default", ".deflate", HADOOP "DefaultCodec", &drv_deflate_ops},
    {"snappy", NULL, ".snappy", HADOOP "SnappyCodec", &drv_snappy_ops},
    {"lz4", NULL, ".lz4", HADOOP "Lz4Codec", &drv_lz4_ops},
    {"zstd", "zstandard", ".zst", HADOOP "ZStandardCodec", &drv_zstd_ops},
    {"bzip2", "bz2", ".bz2", HADOOP "BZip2Codec", &drv_bzip2_ops},
    {"lzop", "lzo", ".lzo", "com.hadoop.compression.lzo.LzopCodec", &drv_lzop_ops},
    {"lzo_deflate", NULL, ".lzo_deflate", "com.hadoop.compression.lzo.LzoCodec", &drv_lzo_deflate_ops},
};

const DrvCodec *drv_codec_at(guint index)
{
    return index < G_N_ELEMENTS(codecs) ? &codecs[index] : NULL;
}

const char *drv_codec_suffix_at(guint index)
{
    static const char *const others[] = {".gzip", ".lzop", NULL};

    return index < G_N_ELEMENTS(codecs) ? codecs[index].suffix : others[MIN(index - G_N_ELEMENTS(codecs), 2)];
}

const DrvCodec *drv_codec_by_name(const char *name)
{
    for (const DrvCodec *codec = codecs; codec < codecs + G_N_ELEMENTS(codecs); codec++) {
        if (g_ascii_strcasecmp(name, codec->name) == 0 || g_ascii_strcasecmp(name, codec->alias ?: codec->name) == 0)
            return codec;
    }
    return NULL;
}

const DrvCodec *drv_codec_by_class(const char *java_class)
{
    for (const DrvCodec *codec = codecs; codec < codecs + G_N_ELEMENTS(codecs); codec++) {
        if (g_str_equal(java_class, codec->java_class))
            return codec;
    }
    if (g_str_equal(java_class, HADOOP "LzoCodec"))
        return drv_codec_by_name("lzo_deflate");
    return g_str_equal(java_class, HADOOP "DeflateCodec") ? drv_codec_by_name("deflate") : NULL;
}

const DrvCodec *drv_codec_by_suffix(const char *path, gsize *stem)
{
    const char *dot = strrchr(path, '.');
    const DrvCodec *found = NULL;

    if (dot && dot > path && dot[-1] != '/') {
        for (const DrvCodec *codec = codecs; codec < codecs + G_N_ELEMENTS(codecs); codec++)
            found = g_str_equal(dot, codec->suffix) ? codec : found;
        if (g_str_equal(dot, ".gzip") || g_str_equal(dot, ".lzop"))
            found = drv_codec_by_name(dot + 1);
    }
    if (stem)
        *stem = found ? (gsize)(dot - path) : strlen(path);
    return found;
}

gboolean drv_codec_check(const DrvCodec *codec, GError **error)
{
    return !codec->ops->load || codec->ops->load(error);
}

gboolean drv_coder_write(DrvCoder *self, const void *bytes, gsize length, GError **error)
{
    for (gsize done = 0; done < length; done += MAX_FEED) {
        DrvInput input = {(const guint8 *)bytes + done, MIN(length - done, MAX_FEED)};
        while (input.length > 0) {
            if (!drv_proceed(error) || !self->write(self, &input, error))
                return FALSE;
        }
    }
    return TRUE;
}

gboolean drv_coder_finish(DrvCoder *self, GError **error)
{
    return self->finish(self, error);
}

void drv_coder_free(DrvCoder *self)
{
    self->free(self);
}

gboolean drv_emit_to_array(const guint8 *bytes, gsize length, gpointer array, GError **error)
{
    if (((GByteArray *)array)->len + length > G_MAXINT32)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "more than 2 GiB would have to be held in memory");
    g_byte_array_append(array, bytes, (guint)length);
    return TRUE;
}
