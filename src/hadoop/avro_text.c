#include "hadoop/avro_text.h"

#include "base/text.h"
#include "codec/avro.h"
#include "hadoop/writable.h"

#include <math.h>

#define MAX_HEADER (4 * DRV_MIB)
#define MAX_LINE (256 * DRV_MIB)
#define MAX_DEPTH 200
#define MAX_COUNTS 20        /* bytes, of a block's two numbers */
#define RECORDS_PER_BYTE 256 /* a record may take no bytes, so a count alone could keep a reader going */

struct DrvAvroText {
    DrvEmit emit;
    gpointer data;
    GByteArray *pending; /* the header or the block that has not come whole */

    json_t *schema; /* NULL until the header is read */
    char *codec;
    guint8 sync[DRV_AVRO_SYNC_LENGTH];
    GHashTable *types, *names; /* from a full name to its type, and back */

    DrvInput bytes; /* what is left of the block at hand */
    GString *line;
};

DrvAvroText *drv_avro_text_new(DrvEmit emit, gpointer data)
{
    return DRV_NEW(DrvAvroText, emit, data, g_byte_array_new(),
                   .types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   .names = g_hash_table_new_full(NULL, NULL, NULL, g_free), .line = g_string_new(NULL));
}

void drv_avro_text_free(DrvAvroText *self)
{
    g_byte_array_unref(self->pending);
    json_decref(self->schema);
    g_free(self->codec);
    g_hash_table_unref(self->types);
    g_hash_table_unref(self->names);
    g_string_free(self->line, TRUE);
    g_free(self);
}

static char *full_name(const char *space, const char *name)
{
    return strchr(name, '.') || !*space ? g_strdup(name) : g_strconcat(space, ".", name, NULL);
}

static char *space_of(const char *name)
{
    const char *dot = strrchr(name, '.');

    return g_strndup(name, dot ? dot - name : 0);
}

static void index_types(DrvAvroText *self, const json_t *type, const char *space)
{
    static const char *const inner[] = {"type", "items", "values", "fields"};
    const char *name = drv_json_get_text(type, "name"), *kind = drv_json_get_text(type, "type") ?: "";
    g_autofree char *own_space = NULL;

    if (name && g_strv_contains((const char *const[]){"record", "error", "enum", "fixed", NULL}, kind)) {
        char *full = full_name(drv_json_get_text(type, "namespace") ?: space, name);
        space = own_space = space_of(full);
        g_hash_table_insert(self->names, (gpointer)type, g_strdup(full));
        g_hash_table_insert(self->types, full, (gpointer)type);
    }
    for (gsize i = 0; i < json_array_size(type); i++)
        index_types(self, json_array_get(type, i), space);
    for (gsize i = 0; json_is_object(type) && i < G_N_ELEMENTS(inner); i++)
        index_types(self, json_object_get(type, inner[i]), space);
}

static const char *kind_of(const json_t *type)
{
    return json_string_value(type) ?: drv_json_get_text(type, "type") ?: "";
}

/* The definition that a name refers to, or else `type` itself. */
static const json_t *resolve(const DrvAvroText *self, const json_t *type, const char *space)
{
    g_autofree char *name = full_name(space, kind_of(type));

    return g_hash_table_lookup(self->types, name) ?: g_hash_table_lookup(self->types, kind_of(type)) ?: type;
}

static void append_character(GString *line, gunichar character)
{
    static const char plain[] = "\"\\\b\t\n\f\r", escaped[] = "\"\\btnfr";
    const char *special = character && character < 0x80 ? strchr(plain, (int)character) : NULL;

    if (special)
        g_string_append_printf(line, "\\%c", escaped[special - plain]);
    else if (character < ' ')
        g_string_append_printf(line, "\\u%04X", character);
    else if (character > 0xffff)
        g_string_append_printf(line, "\\u%04X\\u%04X", 0xd7c0 + (character >> 10), 0xdc00 + (character & 0x3ff));
    else
        g_string_append_unichar(line, character);
}

/* Bytes that are not text are printed as Latin-1. */
static void append_quoted(GString *line, DrvInput bytes, gboolean is_text)
{
    g_string_append_c(line, '"');
    while (bytes.length > 0) {
        gunichar character = *bytes.bytes;
        gsize length = 1;
        if (is_text && character >= 0x80) {
            character = g_utf8_get_char_validated((const char *)bytes.bytes, (gssize)bytes.length);
            length = g_unichar_validate(character) ? g_unichar_to_utf8(character, NULL) : 1;
            character = g_unichar_validate(character) ? character : 0xfffd;
        }
        append_character(line, character);
        drv_input_skip(&bytes, length);
    }
    g_string_append_c(line, '"');
}

static gboolean print_name(DrvAvroText *self, const char *name)
{
    if (name)
        append_quoted(self->line, (DrvInput){(const guint8 *)name, strlen(name)}, TRUE);
    return name != NULL;
}

static gboolean print_fixed(DrvAvroText *self, gint64 length, gboolean is_text)
{
    const guint8 *start = self->bytes.bytes;

    if (!drv_avro_skip(&self->bytes, length))
        return FALSE;
    append_quoted(self->line, (DrvInput){start, length}, is_text);
    return TRUE;
}

static gboolean print_counted(DrvAvroText *self, gboolean is_text)
{
    gint64 length = 0;

    return drv_avro_read_long(&self->bytes, &length) && print_fixed(self, length, is_text);
}

static gboolean print_real(DrvAvroText *self, gboolean is_float)
{
    const guint8 *start = self->bytes.bytes;
    union {
        guint32 bits;
        float value;
    } narrow;
    union {
        guint64 bits;
        double value;
    } wide = {0};

    if (!drv_avro_skip(&self->bytes, is_float ? 4 : 8))
        return FALSE;
    memcpy(&wide.bits, start, is_float ? 4 : 8);
    wide.bits = GUINT64_FROM_LE(wide.bits);
    narrow.bits = (guint32)wide.bits;
    double value = is_float ? narrow.value : wide.value;
    const char *quote = isfinite(value) ? "" : "\"";
    g_string_append(self->line, quote);
    drv_print_java_real(value, is_float, self->line);
    g_string_append(self->line, quote);
    return TRUE;
}

static gboolean print_value(DrvAvroText *self, const json_t *type, const char *space, guint depth);

static gboolean print_items(DrvAvroText *self, const json_t *type, gboolean is_map, const char *space, guint depth)
{
    const char *separator = "";

    g_string_append_c(self->line, is_map ? '{' : '[');
    for (gint64 count = 0; drv_avro_read_count(&self->bytes, &count);) {
        if (count == 0) {
            g_string_append_c(self->line, is_map ? '}' : ']');
            return TRUE;
        }
        for (; count > 0; count--, separator = ",") {
            g_string_append(self->line, separator);
            if (is_map && !print_counted(self, TRUE))
                return FALSE;
            g_string_append(self->line, is_map ? ":" : "");
            if (!print_value(self, type, space, depth + 1))
                return FALSE;
        }
    }
    return FALSE;
}

static gboolean print_record(DrvAvroText *self, const json_t *type, guint depth)
{
    const json_t *fields = json_object_get(type, "fields");
    g_autofree char *space = space_of(g_hash_table_lookup(self->names, type) ?: "");

    g_string_append_c(self->line, '{');
    for (gsize i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        g_string_append(self->line, i > 0 ? "," : "");
        if (!print_name(self, drv_json_get_text(field, "name")))
            return FALSE;
        g_string_append_c(self->line, ':');
        if (!print_value(self, json_object_get(field, "type"), space, depth + 1))
            return FALSE;
    }
    g_string_append_c(self->line, '}');
    return TRUE;
}

/* But for null, the value stands in an object, under the name of its branch. */
static gboolean print_union(DrvAvroText *self, const json_t *branches, const char *space, guint depth)
{
    gint64 index = 0;
    const json_t *chosen = drv_avro_read_long(&self->bytes, &index) ? json_array_get(branches, index) : NULL;

    if (!chosen)
        return FALSE;
    const json_t *branch = resolve(self, chosen, space);
    if (g_str_equal(kind_of(branch), "null"))
        return print_value(self, branch, space, depth + 1);
    g_string_append_c(self->line, '{');
    print_name(self, g_hash_table_lookup(self->names, branch) ?: kind_of(branch));
    g_string_append_c(self->line, ':');
    gboolean ok = print_value(self, branch, space, depth + 1);
    g_string_append_c(self->line, '}');
    return ok;
}

static gboolean print_value(DrvAvroText *self, const json_t *type, const char *space, guint depth)
{
    const char *kind = kind_of(type);
    gint64 number = 0;

    if (depth > MAX_DEPTH || self->line->len > MAX_LINE)
        return FALSE;
    if (json_is_array(type))
        return print_union(self, type, space, depth);
    if (g_str_equal(kind, "string") || g_str_equal(kind, "bytes"))
        return print_counted(self, *kind == 's');
    if (g_str_equal(kind, "int") || g_str_equal(kind, "long")) {
        gboolean is_read = drv_avro_read_long(&self->bytes, &number);
        g_string_append_printf(self->line, "%" G_GINT64_FORMAT, number);
        return is_read;
    }
    if (g_str_equal(kind, "null")) {
        g_string_append(self->line, "null");
        return TRUE;
    }
    if (g_str_equal(kind, "boolean")) {
        g_string_append(self->line, self->bytes.length > 0 && *self->bytes.bytes == 1 ? "true" : "false");
        return drv_avro_skip(&self->bytes, 1);
    }
    if (g_str_equal(kind, "float") || g_str_equal(kind, "double"))
        return print_real(self, *kind == 'f');
    if (g_str_equal(kind, "enum"))
        return drv_avro_read_long(&self->bytes, &number) &&
               print_name(self, json_string_value(json_array_get(json_object_get(type, "symbols"), number)));
    if (g_str_equal(kind, "fixed"))
        return print_fixed(self, drv_json_get_number(type, "size"), FALSE);
    if (g_str_equal(kind, "record") || g_str_equal(kind, "error"))
        return print_record(self, type, depth);
    if (g_str_equal(kind, "array") || g_str_equal(kind, "map"))
        return print_items(self, json_object_get(type, *kind == 'm' ? "values" : "items"), *kind == 'm', space, depth);
    const json_t *named = resolve(self, type, space);
    return named != type && print_value(self, named, space, depth + 1);
}

static gboolean print_block(DrvAvroText *self, gint64 count, DrvInput packed, GError **error)
{
    g_autoptr(GByteArray) plain = g_byte_array_sized_new(1);

    if (!drv_avro_expand(self->codec, packed, plain, error))
        return FALSE;
    if (count < 0 || count / RECORDS_PER_BYTE > plain->len)
        return drv_fail_damaged(error);
    self->bytes = (DrvInput){plain->data, plain->len};
    for (; count > 0; count--) {
        g_string_truncate(self->line, 0);
        if (!print_value(self, self->schema, "", 0))
            return drv_fail_damaged(error);
        g_string_append_c(self->line, '\n');
        if (!self->emit((const guint8 *)self->line->str, self->line->len, self->data, error))
            return FALSE;
    }
    return self->bytes.length == 0 || drv_fail_damaged(error);
}

/* Both of these advance `rest`. FALSE without an error: it is too short. */
static gboolean take_header(DrvAvroText *self, DrvInput *rest, GError **error)
{
    g_autoptr(GHashTable) properties = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    guint64 end = 0;

    if (rest->length < 4 || !drv_avro_read_header(*rest, properties, &end) || end > rest->length)
        return rest->length > MAX_HEADER && drv_fail_damaged(error);
    self->schema =
        json_loads(g_hash_table_lookup(properties, "avro.schema") ?: "", JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (!self->schema)
        return drv_fail_damaged(error);
    self->codec = g_strdup(g_hash_table_lookup(properties, "avro.codec") ?: "null");
    memcpy(self->sync, rest->bytes + end - sizeof self->sync, sizeof self->sync);
    index_types(self, self->schema, "");
    drv_input_skip(rest, end);
    return TRUE;
}

static gboolean take_block(DrvAvroText *self, DrvInput *rest, GError **error)
{
    DrvInput block = *rest;
    gint64 count = 0, size = 0;

    if (!drv_avro_read_long(&block, &count) || !drv_avro_read_long(&block, &size))
        return rest->length >= MAX_COUNTS && drv_fail_damaged(error);
    if (size < 0 || (guint64)size > DRV_MAX_DATA_BLOCK)
        return drv_fail_damaged(error);
    if (block.length < size + sizeof self->sync)
        return FALSE;
    if (memcmp(block.bytes + size, self->sync, sizeof self->sync) != 0)
        return drv_fail_damaged(error);
    *rest = block;
    drv_input_skip(rest, size + sizeof self->sync);
    return print_block(self, count, (DrvInput){block.bytes, size}, error);
}

gboolean drv_avro_text_feed(DrvAvroText *self, const guint8 *bytes, gsize length, GError **error)
{
    g_byte_array_append(self->pending, bytes, length);
    DrvInput rest = {self->pending->data, self->pending->len};

    while ((self->schema ? take_block : take_header)(self, &rest, error))
        continue;
    if (rest.length < self->pending->len)
        g_byte_array_remove_range(self->pending, 0, self->pending->len - rest.length);
    return !*error;
}

gboolean drv_avro_text_finish(const DrvAvroText *self, GError **error)
{
    return (self->schema && self->pending->len == 0) || drv_fail(error, DRV_ERROR_MALFORMED, "it is cut off");
}
