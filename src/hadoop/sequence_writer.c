#include "base/text.h"
#include "base/units.h"
#include "hadoop/sequence_file.h"
#include "hadoop/writable.h"

#define RUN (64 * DRV_KIB)
#define SYNC_INTERVAL (100 * DRV_KIB)
#define BLOCK_SIZE 1000000 /* both as in Hadoop */
#define MAX_RECORD (G_MAXINT32 - 2 * BLOCK_SIZE)

struct DrvSequenceWriter {
    DrvEmit emit;
    gpointer data;
    DrvSequenceLayout layout;
    guint8 sync[DRV_SEQUENCE_SYNC];
    GByteArray *out; /* small fields, until they are worth a call */
    guint64 since_sync;

    DrvCoder *encoder;
    GByteArray *packed; /* what the encoder has given */
    GByteArray *key_lengths, *keys, *value_lengths, *values;
    guint count; /* of the records in those */
};

static DrvInput contents(const GByteArray *array)
{
    return (DrvInput){array->data, array->len};
}

static gboolean drain(DrvSequenceWriter *self, GError **error)
{
    gboolean ok = self->out->len == 0 || self->emit(self->out->data, self->out->len, self->data, error);

    g_byte_array_set_size(self->out, 0);
    return ok;
}

static gboolean put(DrvSequenceWriter *self, DrvInput bytes, GError **error)
{
    if (bytes.length >= RUN)
        return drain(self, error) && self->emit(bytes.bytes, bytes.length, self->data, error);
    g_byte_array_append(self->out, bytes.bytes, (guint)bytes.length);
    return self->out->len < RUN || drain(self, error);
}

static void put_sync(DrvSequenceWriter *self)
{
    drv_writable_put_int(self->out, -1);
    g_byte_array_append(self->out, self->sync, sizeof self->sync);
    self->since_sync = 0;
}

/* Compresses `first` and `second` as one stream, into `packed`. */
static gboolean pack(DrvSequenceWriter *self, DrvInput first, DrvInput second, GError **error)
{
    g_byte_array_set_size(self->packed, 0);
    return drv_coder_write(self->encoder, first.bytes, first.length, error) &&
           drv_coder_write(self->encoder, second.bytes, second.length, error) && drv_coder_finish(self->encoder, error);
}

static gboolean put_stream(DrvSequenceWriter *self, GByteArray *plain, DrvInput more, GError **error)
{
    if (!pack(self, contents(plain), more, error))
        return FALSE;
    g_byte_array_set_size(plain, 0);
    drv_writable_put_vlong(self->out, self->packed->len);
    return put(self, contents(self->packed), error);
}

/* The last value comes apart from the others, so that a huge one is not copied. */
static gboolean put_block(DrvSequenceWriter *self, DrvInput last_value, GError **error)
{
    const DrvInput nothing = {0};

    put_sync(self);
    drv_writable_put_vlong(self->out, self->count);
    self->count = 0;
    return put_stream(self, self->key_lengths, nothing, error) && put_stream(self, self->keys, nothing, error) &&
           put_stream(self, self->value_lengths, nothing, error) && put_stream(self, self->values, last_value, error);
}

static gboolean add_to_block(DrvSequenceWriter *self, DrvInput key, DrvInput value, GError **error)
{
    drv_writable_put_vlong(self->key_lengths, (gint64)key.length);
    drv_writable_put_vlong(self->value_lengths, (gint64)value.length);
    g_byte_array_append(self->keys, key.bytes, (guint)key.length);
    self->count++;
    if (self->keys->len + self->values->len + value.length >= BLOCK_SIZE || self->count >= BLOCK_SIZE)
        return put_block(self, value, error);
    g_byte_array_append(self->values, value.bytes, (guint)value.length);
    return TRUE;
}

gboolean drv_sequence_writer_add(DrvSequenceWriter *self, DrvInput key, DrvInput value, GError **error)
{
    if (self->layout == DRV_SEQUENCE_RECORD && !pack(self, value, (DrvInput){0}, error))
        return FALSE;
    DrvInput stored = self->layout == DRV_SEQUENCE_RECORD ? contents(self->packed) : value;

    if (key.length + MAX(value.length, stored.length) > MAX_RECORD)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "a SequenceFile cannot hold a record of 2 GiB");
    if (self->layout == DRV_SEQUENCE_BLOCK)
        return add_to_block(self, key, value, error);
    if (self->since_sync >= SYNC_INTERVAL)
        put_sync(self);
    self->since_sync += 8 + key.length + stored.length;
    drv_writable_put_int(self->out, (gint32)(key.length + stored.length));
    drv_writable_put_int(self->out, (gint32)key.length);
    return put(self, key, error) && put(self, stored, error);
}

gboolean drv_sequence_writer_flush(DrvSequenceWriter *self, GError **error)
{
    return (self->count == 0 || put_block(self, (DrvInput){0}, error)) && drain(self, error);
}

static void put_header(DrvSequenceWriter *self, const DrvSequenceHeader *header)
{
    const guint8 flags[] = {header->layout != DRV_SEQUENCE_PLAIN, header->layout == DRV_SEQUENCE_BLOCK};

    g_byte_array_append(self->out, (const guint8 *)DRV_SEQUENCE_MAGIC, 4);
    drv_writable_put_text(self->out, header->key_class);
    drv_writable_put_text(self->out, header->value_class);
    g_byte_array_append(self->out, flags, sizeof flags);
    if (self->encoder)
        drv_writable_put_text(self->out, header->codec->java_class);
    drv_writable_put_int(self->out, 0); /* no metadata */
    g_byte_array_append(self->out, self->sync, sizeof self->sync);
}

DrvSequenceWriter *drv_sequence_writer_new(const DrvSequenceHeader *header, DrvEmit emit, gpointer data, GError **error)
{
    g_autoptr(DrvSequenceWriter) self =
        DRV_NEW(DrvSequenceWriter, .emit = emit, .data = data, .layout = header->layout);

    self->out = g_byte_array_new();
    self->packed = g_byte_array_new();
    self->key_lengths = g_byte_array_new();
    self->keys = g_byte_array_new();
    self->value_lengths = g_byte_array_new();
    self->values = g_byte_array_new();
    if (header->layout != DRV_SEQUENCE_PLAIN) {
        self->encoder = drv_encoder_new(header->codec, 1, drv_emit_to_array, self->packed, error);
        if (!self->encoder)
            return NULL;
    }
    if (!drv_random_bytes(self->sync, sizeof self->sync, error))
        return NULL;
    put_header(self, header);
    return drain(self, error) ? g_steal_pointer(&self) : NULL;
}

void drv_sequence_writer_free(DrvSequenceWriter *self)
{
    GByteArray *arrays[] = {self->out, self->packed, self->key_lengths, self->keys, self->value_lengths, self->values};

    g_clear_pointer(&self->encoder, drv_coder_free);
    for (gsize i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_byte_array_unref(arrays[i]);
    g_free(self);
}
