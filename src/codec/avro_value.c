#include "codec/avro_value.h"

#include "base/error.h"

#define MAX_DEPTH 64

typedef enum { NOTHING, FIXED, NUMBER, TEXT, RECORD, ARRAY, MAP, UNION } Kind;

struct DrvAvroType {
    Kind kind;
    gint64 size;        /* of a FIXED */
    GPtrArray *members; /* of DrvAvroType: fields, branches, or the one type of the items */
    GPtrArray *names;   /* of a record's fields */
    guint depth;
    gboolean is_empty; /* its values take no bytes */
};

struct DrvAvroSchema {
    json_t *json; /* holds the names */
    GPtrArray *types;
    GHashTable *named;
    const DrvAvroType *root;
};

static void free_type(gpointer data)
{
    DrvAvroType *type = data;

    g_ptr_array_unref(type->members);
    g_ptr_array_unref(type->names);
    g_free(type);
}

static DrvAvroType *add_type(DrvAvroSchema *self, Kind kind, gint64 size)
{
    DrvAvroType *type = DRV_NEW(DrvAvroType, kind, size, .members = g_ptr_array_new(), .names = g_ptr_array_new());

    type->is_empty = kind == NOTHING || kind == RECORD || (kind == FIXED && size == 0);
    g_ptr_array_add(self->types, type);
    return type;
}

static const char *without_namespace(const char *name)
{
    return strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
}

static const DrvAvroType *compile(DrvAvroSchema *self, const json_t *json, guint level);

static gboolean add_member(DrvAvroSchema *self, DrvAvroType *type, const json_t *json, guint level)
{
    const DrvAvroType *member = compile(self, json, level + 1);

    if (!member || member->depth >= MAX_DEPTH)
        return FALSE;
    g_ptr_array_add(type->members, (gpointer)member);
    type->depth = MAX(type->depth, member->depth + 1);
    type->is_empty &= member->is_empty;
    return TRUE;
}

static const DrvAvroType *compile_record(DrvAvroSchema *self, const json_t *fields, guint level)
{
    DrvAvroType *type = add_type(self, RECORD, 0);

    for (gsize i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const char *name = drv_json_get_text(field, "name");
        if (!name || !add_member(self, type, json_object_get(field, "type"), level))
            return NULL;
        g_ptr_array_add(type->names, (gpointer)name);
    }
    return json_is_array(fields) ? type : NULL;
}

static const DrvAvroType *compile_object(DrvAvroSchema *self, const json_t *json, guint level)
{
    const char *kind = drv_json_get_text(json, "type") ?: "";
    gboolean is_array = g_str_equal(kind, "array");
    gint64 size = drv_json_get_number(json, "size");

    if (g_str_equal(kind, "record"))
        return compile_record(self, json_object_get(json, "fields"), level);
    if (g_str_equal(kind, "enum"))
        return add_type(self, NUMBER, 0);
    if (g_str_equal(kind, "fixed"))
        return size < 0 ? NULL : add_type(self, FIXED, size);
    if (!is_array && !g_str_equal(kind, "map"))
        return compile(self, json_object_get(json, "type"), level + 1);
    DrvAvroType *type = add_type(self, is_array ? ARRAY : MAP, 0);
    return add_member(self, type, json_object_get(json, is_array ? "items" : "values"), level) ? type : NULL;
}

/* A name is known only once its type is whole, so no type can hold itself. */
static const DrvAvroType *compile(DrvAvroSchema *self, const json_t *json, guint level)
{
    if (!json || level > MAX_DEPTH)
        return NULL;
    if (json_is_string(json))
        return g_hash_table_lookup(self->named, without_namespace(json_string_value(json)));
    if (json_is_array(json)) {
        DrvAvroType *type = add_type(self, UNION, 0);
        for (gsize i = 0; i < json_array_size(json); i++) {
            if (!add_member(self, type, json_array_get(json, i), level))
                return NULL;
        }
        return type;
    }
    const DrvAvroType *type = compile_object(self, json, level);
    const char *name = drv_json_get_text(json, "name");
    if (type && name)
        g_hash_table_insert(self->named, (gpointer)without_namespace(name), (gpointer)type);
    return type;
}

DrvAvroSchema *drv_avro_schema_parse(const char *text, GError **error)
{
    static const struct {
        const char *name;
        Kind kind;
        gint64 size;
    } primitives[] = {{"null", NOTHING, 0}, {"boolean", FIXED, 1}, {"int", NUMBER, 0}, {"long", NUMBER, 0},
                      {"float", FIXED, 4},  {"double", FIXED, 8},  {"bytes", TEXT, 0}, {"string", TEXT, 0}};
    DrvAvroSchema *self =
        DRV_NEW(DrvAvroSchema, json_loads(text, JSON_DECODE_ANY, NULL), g_ptr_array_new_with_free_func(free_type),
                .named = g_hash_table_new(g_str_hash, g_str_equal));

    for (gsize i = 0; i < G_N_ELEMENTS(primitives); i++)
        g_hash_table_insert(self->named, (gpointer)primitives[i].name,
                            add_type(self, primitives[i].kind, primitives[i].size));
    self->root = compile(self, self->json, 0);
    if (self->root)
        return self;
    drv_avro_schema_free(self);
    return drv_fail_null(error, DRV_ERROR_MALFORMED, "its Avro schema is damaged, recursive or nested too deeply");
}

void drv_avro_schema_free(DrvAvroSchema *self)
{
    g_hash_table_unref(self->named);
    g_ptr_array_unref(self->types);
    json_decref(self->json);
    g_free(self);
}

static gboolean skip_value(const DrvAvroType *type, DrvInput *bytes);

static gboolean skip_items(const DrvAvroType *type, DrvInput *bytes)
{
    gint64 count = 0;

    do {
        if (!drv_avro_read_count(bytes, &count) || (guint64)count > bytes->length)
            return FALSE;
        for (gint64 i = 0; i < count; i++) {
            if (type->kind == MAP && !drv_avro_skip_text(bytes))
                return FALSE;
            if (!skip_value(type->members->pdata[0], bytes))
                return FALSE;
        }
    } while (count > 0);
    return TRUE;
}

static const DrvAvroType *read_branch(const DrvAvroType *type, DrvInput *bytes)
{
    gint64 index = 0;

    if (!drv_avro_read_long(bytes, &index) || index < 0 || index >= type->members->len)
        return NULL;
    return type->members->pdata[index];
}

static gboolean skip_value(const DrvAvroType *type, DrvInput *bytes)
{
    if (!type || type->is_empty)
        return type != NULL;
    switch (type->kind) {
    case NUMBER:
        return drv_avro_read_long(bytes, &(gint64){0});
    case TEXT:
        return drv_avro_skip_text(bytes);
    case UNION:
        return skip_value(read_branch(type, bytes), bytes);
    case ARRAY:
    case MAP:
        return skip_items(type, bytes);
    case RECORD:
        for (guint i = 0; i < type->members->len; i++) {
            if (!skip_value(type->members->pdata[i], bytes))
                return FALSE;
        }
        return TRUE;
    default:
        return drv_avro_skip(bytes, type->size);
    }
}

static gboolean take(const DrvAvroType *type, DrvInput *bytes, DrvAvroValue *value)
{
    *value = (DrvAvroValue){type, *bytes};
    gboolean is_whole = skip_value(type, bytes);

    value->bytes.length -= bytes->length;
    return is_whole;
}

gboolean drv_avro_take(const DrvAvroSchema *schema, DrvInput *bytes, DrvAvroValue *value)
{
    return take(schema->root, bytes, value);
}

/* Leaves the branch in place of a union. */
static gboolean unwrap(DrvAvroValue *value, Kind kind)
{
    if (value->type && value->type->kind == UNION)
        value->type = read_branch(value->type, &value->bytes);
    return value->type && value->type->kind == kind;
}

void drv_avro_get_fields(DrvAvroValue record, const char *const *names, DrvAvroValue *fields)
{
    guint count = unwrap(&record, RECORD) ? record.type->members->len : 0;

    for (guint j = 0; names[j]; j++)
        fields[j] = (DrvAvroValue){0};
    for (guint i = 0; i < count; i++) {
        DrvAvroValue field;
        take(record.type->members->pdata[i], &record.bytes, &field);
        for (guint j = 0; names[j]; j++) {
            if (g_str_equal(names[j], record.type->names->pdata[i]))
                fields[j] = field;
        }
    }
}

gboolean drv_avro_is_null(DrvAvroValue value)
{
    return !value.type || unwrap(&value, NOTHING);
}

gint64 drv_avro_get_long(DrvAvroValue value, gint64 otherwise)
{
    gint64 number = otherwise;

    if (unwrap(&value, NUMBER))
        drv_avro_read_long(&value.bytes, &number);
    return number;
}

char *drv_avro_get_text(DrvAvroValue value)
{
    if (!unwrap(&value, TEXT))
        return NULL;
    drv_avro_read_long(&value.bytes, &(gint64){0});
    if (memchr(value.bytes.bytes, 0, value.bytes.length))
        return NULL;
    return g_strndup((const char *)value.bytes.bytes, value.bytes.length);
}

GArray *drv_avro_get_items(DrvAvroValue array)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(DrvAvroValue));
    gint64 count = 0;

    if (!unwrap(&array, ARRAY) || ((const DrvAvroType *)array.type->members->pdata[0])->is_empty)
        return items;
    while (drv_avro_read_count(&array.bytes, &count) && count > 0) {
        for (DrvAvroValue item; count > 0; count--) {
            take(array.type->members->pdata[0], &array.bytes, &item);
            g_array_append_val(items, item);
        }
    }
    return items;
}

typedef struct {
    DrvInput old;
    guint start, end; /* of what replaces it, among the new bytes */
} Edit;

struct DrvAvroEdits {
    GArray *edits;
    GByteArray *bytes;
};

DrvAvroEdits *drv_avro_edits_new(void)
{
    return DRV_NEW(DrvAvroEdits, g_array_new(FALSE, FALSE, sizeof(Edit)), g_byte_array_new());
}

void drv_avro_edits_free(DrvAvroEdits *self)
{
    g_array_unref(self->edits);
    g_byte_array_unref(self->bytes);
    g_free(self);
}

/* The bytes that were added since the last edit replace `old`. */
static void add_edit(DrvAvroEdits *self, DrvInput old)
{
    guint start = self->edits->len ? g_array_index(self->edits, Edit, self->edits->len - 1).end : 0;
    const Edit edit = {old, start, self->bytes->len};

    g_array_append_val(self->edits, edit);
}

void drv_avro_set_long(DrvAvroEdits *self, DrvAvroValue value, gint64 number)
{
    if (!unwrap(&value, NUMBER))
        return;
    drv_avro_append_long(self->bytes, number);
    add_edit(self, value.bytes);
}

void drv_avro_set_text(DrvAvroEdits *self, DrvAvroValue value, const char *text)
{
    if (!unwrap(&value, TEXT))
        return;
    drv_avro_append_text(self->bytes, text);
    add_edit(self, value.bytes);
}

void drv_avro_set_items(DrvAvroEdits *self, DrvAvroValue array, guint count, const GByteArray *items)
{
    if (!unwrap(&array, ARRAY))
        return;
    if (count > 0) {
        drv_avro_append_long(self->bytes, count);
        g_byte_array_append(self->bytes, items->data, items->len);
    }
    drv_avro_append_long(self->bytes, 0);
    add_edit(self, array.bytes);
}

void drv_avro_set_null(DrvAvroEdits *self, DrvAvroValue value)
{
    guint branches = value.type && value.type->kind == UNION ? value.type->members->len : 0;

    for (guint i = 0; i < branches; i++) {
        if (((const DrvAvroType *)value.type->members->pdata[i])->kind != NOTHING)
            continue;
        drv_avro_append_long(self->bytes, i);
        add_edit(self, value.bytes);
        return;
    }
}

static int compare_edits(gconstpointer a, gconstpointer b)
{
    const guint8 *first = ((const Edit *)a)->old.bytes, *second = ((const Edit *)b)->old.bytes;

    return (first > second) - (first < second);
}

void drv_avro_edits_apply(DrvAvroEdits *self, DrvAvroValue record, GByteArray *out)
{
    const guint8 *next = record.bytes.bytes;

    g_array_sort(self->edits, compare_edits);
    for (guint i = 0; i < self->edits->len; i++) {
        const Edit *edit = &g_array_index(self->edits, Edit, i);
        g_byte_array_append(out, next, edit->old.bytes - next);
        g_byte_array_append(out, self->bytes->data + edit->start, edit->end - edit->start);
        next = edit->old.bytes + edit->old.length;
    }
    g_byte_array_append(out, next, record.bytes.bytes + record.bytes.length - next);
    g_array_set_size(self->edits, 0);
    g_byte_array_set_size(self->bytes, 0);
}
