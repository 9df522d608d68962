#include "base/context.h"
#include "codec/private.h"

typedef struct {
    DrvCoder base;
    DrvDecoding decoding;
} Decoder;

gboolean drv_decoding_emit(DrvDecoding *self, const void *bytes, gsize length, GError **error)
{
    /* A few bytes of input can stand for gigabytes. */
    return length == 0 || (drv_proceed(error) && self->emit(bytes, length, self->data, error));
}

gboolean drv_decoding_fail(const DrvDecoding *self, const char *why, GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "the %s data is damaged: %s", self->codec->name, why);
}

static gboolean decoder_write(DrvCoder *base, DrvInput *input, GError **error)
{
    DrvDecoding *self = &((Decoder *)base)->decoding;

    self->complete = FALSE;
    return self->codec->ops->decode(self, input, error);
}

static gboolean decoder_finish(DrvCoder *base, GError **error)
{
    DrvDecoding *self = &((Decoder *)base)->decoding;

    if (!self->complete)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the %s data is cut off", self->codec->name);
    self->complete = self->codec->ops->may_be_empty;
    return TRUE;
}

static void decoder_free(DrvCoder *base)
{
    DrvDecoding *self = &((Decoder *)base)->decoding;

    if (self->codec->ops->clear)
        self->codec->ops->clear(self->state);
    g_free(self->state);
    drv_gather_clear(&self->gather);
    g_free(base);
}

DrvCoder *drv_decoder_new(const DrvCodec *codec, DrvEmit emit, gpointer data, GError **error)
{
    if (!drv_codec_check(codec, error))
        return NULL;
    Decoder *self = g_new(Decoder, 1);

    self->base = (DrvCoder){decoder_write, decoder_finish, decoder_free};
    self->decoding = (DrvDecoding){.codec = codec, .emit = emit, .data = data, .complete = codec->ops->may_be_empty};
    self->decoding.state = g_malloc0(codec->ops->state_size);
    return &self->base;
}

gsize drv_decoder_memory(const DrvCodec *codec)
{
    return codec->ops->state_size + codec->ops->decode_memory;
}
