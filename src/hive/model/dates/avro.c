/* An Avro file has no statistics, so where its dates matter, its records are read. */
#include "hive/model/dates/file.h"

#include "base/context.h"
#include "base/text.h"
#include "codec/avro.h"

#define MAX_HEADER (4 * DRV_MIB)
#define MAX_DEPTH 200
#define STEPS_PER_BYTE 256 /* a value may take no bytes, so a count alone could keep a reader going */

typedef struct {
    GHashTable *named; /* from the last part of a name to its type */
    gboolean has_dates, has_timestamps, has_old_values;
    DrvInput bytes;
    guint64 steps;
} Reader;

static const char *last_part(const char *name)
{
    return strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
}

/* The least value of this type that both calendars read alike; G_MININT64 if it is no date or timestamp. */
static gint64 first_safe(const json_t *type)
{
    const char *logical = drv_json_get_text(type, "logicalType") ?: "";

    if (g_str_equal(logical, "date"))
        return DRV_FIRST_GREGORIAN_DAY;
    return g_str_equal(logical, "timestamp-millis") ? DRV_FIRST_SAFE_MS : G_MININT64;
}

static void index_types(Reader *self, const json_t *type, const char *space)
{
    static const char *const inner[] = {"type", "items", "values", "fields"};
    const char *name = drv_json_get_text(type, "name"), *kind = drv_json_get_text(type, "type") ?: "";

    self->has_dates |= first_safe(type) == DRV_FIRST_GREGORIAN_DAY;
    self->has_timestamps |= first_safe(type) == DRV_FIRST_SAFE_MS;
    if (name && g_strv_contains((const char *const[]){"record", "error", "enum", "fixed", NULL}, kind)) {
        space = drv_json_get_text(type, "namespace") ?: space;
        g_hash_table_insert(self->named, strchr(name, '.') ? g_strdup(name) : g_strconcat(space, ".", name, NULL),
                            (gpointer)type);
        g_hash_table_insert(self->named, g_strdup(last_part(name)), (gpointer)type);
    }
    for (gsize i = 0; i < json_array_size(type); i++)
        index_types(self, json_array_get(type, i), space);
    for (gsize i = 0; json_is_object(type) && i < G_N_ELEMENTS(inner); i++)
        index_types(self, json_object_get(type, inner[i]), space);
}

static gboolean read_value(Reader *self, const json_t *type, guint depth);

static gboolean read_items(Reader *self, const json_t *type, gboolean is_map, guint depth)
{
    for (gint64 count = 0; drv_avro_read_count(&self->bytes, &count);) {
        if (count == 0)
            return TRUE;
        for (; count > 0; count--) {
            if ((is_map && !drv_avro_skip_text(&self->bytes)) || !read_value(self, type, depth + 1))
                return FALSE;
        }
    }
    return FALSE;
}

static gboolean read_fields(Reader *self, const json_t *fields, guint depth)
{
    for (gsize i = 0; i < json_array_size(fields); i++) {
        if (!read_value(self, json_object_get(json_array_get(fields, i), "type"), depth + 1))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_value(Reader *self, const json_t *type, guint depth)
{
    const char *kind = json_string_value(type) ?: drv_json_get_text(type, "type");
    gint64 number = 0;

    if (!type || depth > MAX_DEPTH || self->steps-- == 0)
        return FALSE;
    if (json_is_array(type))
        return drv_avro_read_long(&self->bytes, &number) && read_value(self, json_array_get(type, number), depth + 1);
    if (!kind)
        return read_value(self, json_object_get(type, "type"), depth + 1);
    if (g_str_equal(kind, "int") || g_str_equal(kind, "long") || g_str_equal(kind, "enum")) {
        gboolean is_read = drv_avro_read_long(&self->bytes, &number);
        self->has_old_values |= number < DRV_FIRST_GREGORIAN_DAY && number < first_safe(type);
        return is_read;
    }
    if (g_str_equal(kind, "string") || g_str_equal(kind, "bytes"))
        return drv_avro_skip_text(&self->bytes);
    if (g_str_equal(kind, "record") || g_str_equal(kind, "error"))
        return read_fields(self, json_object_get(type, "fields"), depth);
    if (g_str_equal(kind, "null") || g_str_equal(kind, "boolean"))
        return drv_avro_skip(&self->bytes, *kind == 'b');
    if (g_str_equal(kind, "float") || g_str_equal(kind, "double"))
        return drv_avro_skip(&self->bytes, *kind == 'f' ? 4 : 8);
    if (g_str_equal(kind, "fixed"))
        return drv_avro_skip(&self->bytes, drv_json_get_number(type, "size"));
    if (g_str_equal(kind, "array") || g_str_equal(kind, "map"))
        return read_items(self, json_object_get(type, *kind == 'm' ? "values" : "items"), *kind == 'm', depth);
    return read_value(self, g_hash_table_lookup(self->named, kind) ?: g_hash_table_lookup(self->named, last_part(kind)),
                      depth + 1);
}

static gboolean read_blocks(Reader *self, DrvDataFile *file, guint64 offset, const char *codec, const json_t *schema,
                            GError **error)
{
    g_autoptr(GByteArray) plain = g_byte_array_sized_new(1);

    while (offset < file->size && !self->has_old_values) {
        DrvInput bytes = {0};
        gint64 count = 0, size = 0;
        if (!drv_proceed(error) || !drv_data_file_peek(file, offset, 20, &bytes, error))
            return FALSE;
        offset += bytes.length;
        if (!drv_avro_read_long(&bytes, &count) || !drv_avro_read_long(&bytes, &size))
            return drv_fail_damaged(error);
        offset -= bytes.length;
        g_byte_array_set_size(plain, 0);
        if (!drv_data_file_get(file, offset, size, &bytes, error) || !drv_avro_expand(codec, bytes, plain, error))
            return FALSE;
        offset += size + DRV_AVRO_SYNC_LENGTH;
        self->bytes = (DrvInput){plain->data, plain->len};
        self->steps = STEPS_PER_BYTE * (plain->len + (guint64)1);
        for (; count > 0; count--) {
            if (!read_value(self, schema, 0))
                return drv_fail_damaged(error);
        }
    }
    return TRUE;
}

gboolean drv_avro_dates(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error)
{
    g_autoptr(GHashTable) properties = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {.named = named};
    guint64 offset = 0;

    for (guint64 length = 64 * DRV_KIB; offset == 0; length *= 8) {
        DrvInput bytes = {0};
        if (!drv_data_file_peek(file, 0, length, &bytes, error))
            return FALSE;
        if (!drv_avro_read_header(bytes, properties, &offset) && length >= MAX_HEADER)
            return drv_fail_damaged(error);
    }
    g_autoptr(json_t) schema =
        json_loads(g_hash_table_lookup(properties, "avro.schema") ?: "", JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    const char *proleptic = g_hash_table_lookup(properties, "writer.proleptic");
    if (!schema)
        return drv_fail_damaged(error);
    index_types(&reader, schema, "");
    if (proleptic)
        dates->calendar = g_ascii_strcasecmp(proleptic, "true") == 0 ? DRV_CALENDAR_PROLEPTIC : DRV_CALENDAR_HYBRID;
    dates->has_zone = g_hash_table_contains(properties, "writer.time.zone");
    dates->has_timestamps = reader.has_timestamps && offset < file->size;
    if (!(reader.has_dates || reader.has_timestamps) || !search->by_calendar[DRV_AVRO][dates->calendar])
        return TRUE;
    gboolean is_read =
        read_blocks(&reader, file, offset, g_hash_table_lookup(properties, "avro.codec") ?: "null", schema, error);
    dates->has_old_values = reader.has_old_values;
    return is_read;
}
