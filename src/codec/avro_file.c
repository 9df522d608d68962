#include "codec/avro_file.h"

#include "base/context.h"

#include <zlib.h>

#define MAGIC "Obj\x01"
#define MAGIC_LENGTH 4
#define CODEC_KEY "avro.codec"

typedef struct {
    DrvAvroVisit visit;
    gpointer data;
    DrvEmit emit; /* NULL: nothing is written */
    gpointer emit_data;

    GHashTable *properties;
    DrvAvroSchema *schema;
    const guint8 *sync;
    DrvInput rest;
} Pass;

static void clear_pass(Pass *self)
{
    g_clear_pointer(&self->properties, g_hash_table_unref);
    g_clear_pointer(&self->schema, drv_avro_schema_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, clear_pass)

static gboolean read_header(Pass *self, GError **error)
{
    guint64 end = 0;

    self->properties = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (self->rest.length < MAGIC_LENGTH || memcmp(self->rest.bytes, MAGIC, MAGIC_LENGTH) != 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is not an Avro file");
    if (!drv_avro_read_header(self->rest, self->properties, &end) || !drv_avro_skip(&self->rest, (gint64)end))
        return drv_fail_damaged(error);
    self->sync = self->rest.bytes - DRV_AVRO_SYNC_LENGTH;
    self->schema = drv_avro_schema_parse(g_hash_table_lookup(self->properties, "avro.schema") ?: "", error);
    return self->schema != NULL;
}

/* In the order of the keys, so that equal headers give equal bytes. */
static gboolean write_header(const Pass *self, GError **error)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(self->properties), (GCompareFunc)g_strcmp0);

    g_byte_array_append(out, (const guint8 *)MAGIC, MAGIC_LENGTH);
    drv_avro_append_long(out, g_list_length(keys) + !g_hash_table_contains(self->properties, CODEC_KEY));
    drv_avro_append_text(out, CODEC_KEY);
    drv_avro_append_text(out, "deflate");
    for (const GList *key = keys; key; key = key->next) {
        if (g_str_equal(key->data, CODEC_KEY))
            continue;
        drv_avro_append_text(out, key->data);
        drv_avro_append_text(out, g_hash_table_lookup(self->properties, key->data));
    }
    drv_avro_append_long(out, 0);
    g_byte_array_append(out, self->sync, DRV_AVRO_SYNC_LENGTH);
    return self->emit(out->data, out->len, self->emit_data, error);
}

static gboolean write_block(const Pass *self, gint64 count, const GByteArray *plain, GError **error)
{
    z_stream stream = {.next_in = plain->data, .avail_in = plain->len};
    g_autoptr(GByteArray) out = g_byte_array_new();

    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return drv_fail(error, DRV_ERROR_FAILED, "cannot start zlib");
    stream.avail_out = deflateBound(&stream, plain->len);
    g_autofree guint8 *packed = stream.next_out = g_malloc(stream.avail_out);
    int status = deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    if (status != Z_STREAM_END)
        return drv_fail(error, DRV_ERROR_FAILED, "zlib cannot compress a block");
    drv_avro_append_long(out, count);
    drv_avro_append_long(out, (gint64)stream.total_out);
    g_byte_array_append(out, packed, stream.total_out);
    g_byte_array_append(out, self->sync, DRV_AVRO_SYNC_LENGTH);
    return self->emit(out->data, out->len, self->emit_data, error);
}

static gboolean visit_records(const Pass *self, gint64 count, DrvInput records, GError **error)
{
    g_autoptr(DrvAvroEdits) edits = self->emit ? drv_avro_edits_new() : NULL;
    g_autoptr(GByteArray) edited = g_byte_array_new();

    if (count < 0 || (guint64)count > records.length)
        return drv_fail_damaged(error);
    for (gint64 i = 0; i < count; i++) {
        DrvAvroValue record;
        if (!drv_avro_take(self->schema, &records, &record))
            return drv_fail_damaged(error);
        if (self->visit && !self->visit(record, edits, self->data, error))
            return FALSE;
        if (edits)
            drv_avro_edits_apply(edits, record, edited);
    }
    if (records.length > 0)
        return drv_fail_damaged(error);
    return !self->emit || count == 0 || write_block(self, count, edited, error);
}

static gboolean read_block(Pass *self, GError **error)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    gint64 count = 0, length = 0;

    if (!drv_avro_read_long(&self->rest, &count) || !drv_avro_read_long(&self->rest, &length))
        return drv_fail_damaged(error);
    const DrvInput packed = {self->rest.bytes, length};
    if (!drv_avro_skip(&self->rest, length) || !drv_avro_skip(&self->rest, DRV_AVRO_SYNC_LENGTH))
        return drv_fail_damaged(error);
    if (memcmp(packed.bytes + length, self->sync, DRV_AVRO_SYNC_LENGTH) != 0)
        return drv_fail_damaged(error);
    if (!drv_avro_expand(g_hash_table_lookup(self->properties, CODEC_KEY) ?: "null", packed, plain, error))
        return FALSE;
    return visit_records(self, count, (DrvInput){plain->data, plain->len}, error);
}

gboolean drv_avro_file_rewrite(GBytes *file, DrvAvroVisit visit, gpointer data, DrvEmit emit, gpointer emit_data,
                               GError **error)
{
    g_auto(Pass) self = {visit, data, emit, emit_data, .rest = {g_bytes_get_data(file, NULL), g_bytes_get_size(file)}};

    if (!read_header(&self, error) || (emit && !write_header(&self, error)))
        return FALSE;
    while (self.rest.length > 0) {
        if (!drv_proceed(error) || !read_block(&self, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_avro_file_read(GBytes *file, DrvAvroVisit visit, gpointer data, GError **error)
{
    return drv_avro_file_rewrite(file, visit, data, NULL, NULL, error);
}
