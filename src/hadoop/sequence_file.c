/* The reader: a machine that asks for one field at a time. Compressed bytes are never held; they go to the decoder. */
#include "hadoop/sequence_file.h"

#include "base/bytes.h"
#include "hadoop/writable.h"

#define MAX_CLASS_NAME 1024
#define SYNC_ESCAPE G_MAXUINT32 /* in place of a record's length */

typedef DrvSequenceReader Reader;
typedef gboolean (*Step)(Reader *self, const guint8 *field, GError **error);

/* The streams of a block, in their order. A RECORD file uses KEYS and VALUES for one record. */
typedef enum { KEY_LENGTHS, KEYS, VALUE_LENGTHS, VALUES, STREAM_COUNT } Stream;

struct DrvSequenceReader {
    gsize limit;
    DrvSequenceVisit visit;
    gpointer data;

    DrvSequenceHeader header;
    GPtrArray *names; /* of the key's class, the value's and the codec's */
    guint8 sync[DRV_SEQUENCE_SYNC];
    gboolean has_header;

    /* `step` is called with the next `wanted` bytes or, if they are `passing`, once they have gone by. */
    Step step;
    gsize wanted;
    gboolean passing;
    DrvGather gather;
    Step after_length; /* finds the variable-length integer in `length` */
    guint8 first_byte;
    gsize length;

    guint64 count; /* of the metadata's strings, or of the block's records, still to come */
    gsize key_length, value_length;
    DrvCoder *decoder;
    Stream stream;
    GByteArray *plain[STREAM_COUNT];
    DrvInput unread[VALUES]; /* of a block's first three */
    gboolean has_lengths;    /* of the block's next record */
    DrvGather value;
};

static gboolean take_record_length(Reader *self, const guint8 *field, GError **error);

static gboolean damaged(const char *why, GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "the SequenceFile is damaged: %s", why);
}

static gboolean fits(const Reader *self, gsize length, GError **error)
{
    return length <= self->limit ||
           drv_fail(error, DRV_ERROR_MALFORMED,
                    "the SequenceFile is damaged, or has a record above %" G_GSIZE_FORMAT " bytes", self->limit);
}

static gboolean expect(Reader *self, gsize wanted, Step step)
{
    self->wanted = wanted;
    self->step = step;
    self->passing = FALSE;
    return TRUE;
}

/* The bytes go to the decoder or, within the header, nowhere. */
static gboolean expect_passing(Reader *self, gsize wanted, Step step)
{
    expect(self, wanted, step);
    self->passing = TRUE;
    return TRUE;
}

static gboolean get_length(DrvInput *input, gsize *length)
{
    gint64 value = -1;

    drv_writable_get_vlong(input, &value);
    *length = value;
    return value >= 0 && value <= G_MAXINT32;
}

static gboolean take_length_rest(Reader *self, const guint8 *field, GError **error)
{
    guint8 bytes[DRV_MAX_VLONG] = {self->first_byte};

    memcpy(bytes + 1, field, self->wanted);
    if (!get_length(&(DrvInput){bytes, sizeof bytes}, &self->length))
        return damaged("a length is impossible", error);
    return self->after_length(self, NULL, error);
}

static gboolean take_length_start(Reader *self, const guint8 *field, G_GNUC_UNUSED GError **error)
{
    self->first_byte = field[0];
    return expect(self, drv_vlong_length(field[0]) - 1, take_length_rest);
}

static gboolean expect_length(Reader *self, Step step)
{
    self->after_length = step;
    return expect(self, 1, take_length_start);
}

/* Blocks */

static gboolean next_lengths(Reader *self, GError **error)
{
    if (!get_length(&self->unread[KEY_LENGTHS], &self->key_length) ||
        !get_length(&self->unread[VALUE_LENGTHS], &self->value_length) || self->key_length > self->unread[KEYS].length)
        return damaged("a block's lengths do not fit its records", error);
    self->has_lengths = TRUE;
    return fits(self, self->value_length, error);
}

static gboolean visit_values(Reader *self, DrvInput values, GError **error)
{
    for (; self->count > 0; self->count--) {
        if (!self->has_lengths && !next_lengths(self, error))
            return FALSE;
        DrvInput key = {self->unread[KEYS].bytes, self->key_length};
        DrvInput value = {drv_gather(&self->value, &values, self->value_length), self->value_length};
        if (!value.bytes)
            return TRUE;
        drv_input_skip(&self->unread[KEYS], key.length);
        self->has_lengths = FALSE;
        if (!self->visit(&self->header, key, value, self->data, error))
            return FALSE;
    }
    return values.length == 0 || damaged("a block has more bytes than its records", error);
}

static DrvInput contents(const GByteArray *array)
{
    return (DrvInput){array->data ?: (const guint8 *)"", array->len};
}

static gboolean on_decoded(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    Reader *self = data;
    GByteArray *plain = self->plain[self->stream];

    if (self->header.layout == DRV_SEQUENCE_BLOCK && self->stream == VALUES)
        return visit_values(self, (DrvInput){bytes, length}, error);
    return fits(self, plain->len + length, error) && drv_emit_to_array(bytes, length, plain, error);
}

static gboolean start_stream(Reader *self, const guint8 *field, GError **error);

static gboolean end_stream(Reader *self, G_GNUC_UNUSED const guint8 *field, GError **error)
{
    if (!drv_coder_finish(self->decoder, error))
        return FALSE;
    if (self->stream < VALUES) {
        self->unread[self->stream] = contents(self->plain[self->stream]);
        self->stream++;
        return expect_length(self, start_stream);
    }
    if (!visit_values(self, contents(self->plain[VALUES]), error)) /* those that are empty */
        return FALSE;
    if (self->count > 0 || self->unread[KEY_LENGTHS].length + self->unread[KEYS].length > 0)
        return damaged("a block's lengths do not fit its records", error);
    return expect(self, 4, take_record_length);
}

static gboolean start_stream(Reader *self, G_GNUC_UNUSED const guint8 *field, G_GNUC_UNUSED GError **error)
{
    g_byte_array_set_size(self->plain[self->stream], 0);
    return expect_passing(self, self->length, end_stream);
}

static gboolean start_block(Reader *self, G_GNUC_UNUSED const guint8 *field, G_GNUC_UNUSED GError **error)
{
    self->count = self->length;
    self->stream = KEY_LENGTHS;
    return expect_length(self, start_stream);
}

/* Records */

static gboolean take_plain_record(Reader *self, const guint8 *field, GError **error)
{
    DrvInput key = {field, self->key_length}, value = {field + key.length, self->value_length};

    return expect(self, 4, take_record_length) && self->visit(&self->header, key, value, self->data, error);
}

static gboolean end_value(Reader *self, G_GNUC_UNUSED const guint8 *field, GError **error)
{
    return drv_coder_finish(self->decoder, error) && expect(self, 4, take_record_length) &&
           self->visit(&self->header, contents(self->plain[KEYS]), contents(self->plain[VALUES]), self->data, error);
}

static gboolean take_key(Reader *self, const guint8 *field, G_GNUC_UNUSED GError **error)
{
    g_byte_array_append(g_byte_array_set_size(self->plain[KEYS], 0), field, (guint)self->key_length);
    g_byte_array_set_size(self->plain[VALUES], 0);
    self->stream = VALUES;
    return expect_passing(self, self->value_length, end_value);
}

static gboolean take_key_length(Reader *self, const guint8 *field, GError **error)
{
    self->key_length = drv_load_be32(field);
    if (self->length > G_MAXINT32 || self->key_length > self->length)
        return damaged("a record's length is impossible", error);
    self->value_length = self->length - self->key_length;
    if (self->decoder)
        return fits(self, self->key_length, error) && expect(self, self->key_length, take_key);
    return fits(self, self->length, error) && expect(self, self->length, take_plain_record);
}

static gboolean take_sync(Reader *self, const guint8 *field, GError **error)
{
    if (memcmp(field, self->sync, sizeof self->sync) != 0)
        return damaged("a sync mark is wrong", error);
    return self->header.layout == DRV_SEQUENCE_BLOCK ? expect_length(self, start_block)
                                                     : expect(self, 4, take_record_length);
}

static gboolean take_record_length(Reader *self, const guint8 *field, GError **error)
{
    self->length = drv_load_be32(field);
    if (self->length == SYNC_ESCAPE)
        return expect(self, sizeof self->sync, take_sync);
    if (self->header.layout == DRV_SEQUENCE_BLOCK)
        return damaged("a block has no sync mark", error);
    return expect(self, 4, take_key_length);
}

/* The header */

static gboolean take_first_sync(Reader *self, const guint8 *field, GError **error)
{
    memcpy(self->sync, field, sizeof self->sync);
    self->header.key_class = self->names->pdata[0];
    self->header.value_class = self->names->pdata[1];
    if (self->header.layout != DRV_SEQUENCE_PLAIN) {
        const char *name = self->names->pdata[2];
        self->header.codec = drv_codec_by_class(name);
        if (!self->header.codec)
            return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the SequenceFile has the unknown codec %s", name);
        self->decoder = drv_decoder_new(self->header.codec, on_decoded, self, error);
        if (!self->decoder)
            return FALSE;
    }
    self->has_header = TRUE;
    return expect(self, 4, take_record_length);
}

static gboolean next_metadata(Reader *self, const guint8 *field, GError **error);

static gboolean pass_metadata(Reader *self, G_GNUC_UNUSED const guint8 *field, G_GNUC_UNUSED GError **error)
{
    self->count--;
    return expect_passing(self, self->length, next_metadata);
}

static gboolean next_metadata(Reader *self, G_GNUC_UNUSED const guint8 *field, G_GNUC_UNUSED GError **error)
{
    return self->count > 0 ? expect_length(self, pass_metadata) : expect(self, sizeof self->sync, take_first_sync);
}

static gboolean take_metadata_count(Reader *self, const guint8 *field, GError **error)
{
    self->count = (guint64)2 * drv_load_be32(field);
    return next_metadata(self, NULL, error);
}

static gboolean start_name(Reader *self, const guint8 *field, GError **error);

static gboolean take_flags(Reader *self, const guint8 *field, GError **error)
{
    if (field[0] > 1 || field[1] > field[0])
        return damaged("its header is invalid", error);
    self->header.layout = field[1] ? DRV_SEQUENCE_BLOCK : field[0] ? DRV_SEQUENCE_RECORD : DRV_SEQUENCE_PLAIN;
    return field[0] ? expect_length(self, start_name) : expect(self, 4, take_metadata_count);
}

static gboolean take_name(Reader *self, const guint8 *field, G_GNUC_UNUSED GError **error)
{
    g_ptr_array_add(self->names, g_strndup((const char *)field, self->length));
    if (self->names->len == 1)
        return expect_length(self, start_name);
    return self->names->len == 2 ? expect(self, 2, take_flags) : expect(self, 4, take_metadata_count);
}

static gboolean start_name(Reader *self, G_GNUC_UNUSED const guint8 *field, GError **error)
{
    return self->length <= MAX_CLASS_NAME ? expect(self, self->length, take_name)
                                          : damaged("its header is invalid", error);
}

static gboolean take_magic(Reader *self, const guint8 *field, GError **error)
{
    if (memcmp(field, DRV_SEQUENCE_MAGIC, 3) != 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is not a SequenceFile");
    if (field[3] != DRV_SEQUENCE_MAGIC[3])
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the SequenceFile has version %d, and not 6", field[3]);
    return expect_length(self, start_name);
}

DrvSequenceReader *drv_sequence_reader_new(gsize limit, DrvSequenceVisit visit, gpointer data)
{
    Reader *self =
        DRV_NEW(Reader, .limit = limit, .visit = visit, .data = data, .names = g_ptr_array_new_with_free_func(g_free));

    for (int i = 0; i < STREAM_COUNT; i++)
        self->plain[i] = g_byte_array_new();
    expect(self, 4, take_magic);
    return self;
}

gboolean drv_sequence_reader_feed(DrvSequenceReader *self, const void *bytes, gsize length, GError **error)
{
    DrvInput input = {length > 0 ? bytes : "", length};

    for (;;) {
        const guint8 *field = self->passing ? input.bytes : drv_gather(&self->gather, &input, self->wanted);
        if (self->passing) {
            gsize taken = drv_input_skip(&input, self->wanted);
            self->wanted -= taken;
            if (self->decoder && !drv_coder_write(self->decoder, field, taken, error))
                return FALSE;
        }
        if (!field || (self->passing && self->wanted > 0))
            return TRUE;
        if (!self->step(self, field, error))
            return FALSE;
    }
}

const DrvSequenceHeader *drv_sequence_reader_header(const DrvSequenceReader *self)
{
    return self->has_header ? &self->header : NULL;
}

gboolean drv_sequence_reader_finish(DrvSequenceReader *self, GError **error)
{
    return (self->step == take_record_length && self->gather.held == 0) ||
           drv_fail(error, DRV_ERROR_MALFORMED, "the SequenceFile is cut off");
}

void drv_sequence_reader_free(DrvSequenceReader *self)
{
    for (int i = 0; i < STREAM_COUNT; i++)
        g_byte_array_unref(self->plain[i]);
    g_clear_pointer(&self->decoder, drv_coder_free);
    drv_gather_clear(&self->gather);
    drv_gather_clear(&self->value);
    g_ptr_array_unref(self->names);
    g_free(self);
}
