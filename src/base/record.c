#include "base/record.h"

#include "base/context.h"

#include <string.h>

/* A string or a struct follows one byte that says whether it is there. */
static void pack(const DrvField *fields, const guint8 *record, GByteArray *out)
{
    for (const DrvField *field = fields; field->size; field++) {
        const guint8 *value = record + field->offset;

        if (field->kind == DRV_FIELD_BYTES) {
            g_byte_array_append(out, value, field->size);
            continue;
        }
        const char *pointer = *(const char *const *)(const void *)value;
        if (!pointer && field->kind == DRV_FIELD_TEXT_OR_EMPTY)
            pointer = "";
        g_byte_array_append(out, &(guint8){pointer != NULL}, 1);
        if (pointer && field->members)
            pack(field->members, value, out);
        else if (pointer)
            g_byte_array_append(out, (const guint8 *)pointer, strlen(pointer) + 1);
    }
}

static const char *unpack(const DrvField *fields, const char *next, guint8 *record)
{
    for (const DrvField *field = fields; field->size; field++) {
        guint8 *value = record + field->offset;

        if (field->kind == DRV_FIELD_BYTES) {
            memcpy(value, next, field->size);
            next += field->size;
        } else if (!*next++) {
            memset(value, 0, field->size);
        } else if (field->members) {
            next = unpack(field->members, next, value);
        } else {
            *(const char **)(void *)value = next;
            next += strlen(next) + 1;
        }
    }
    return next;
}

GByteArray *drv_record_pack(const DrvField *fields, const void *record)
{
    GByteArray *item = g_byte_array_sized_new(256);

    pack(fields, record, item);
    return item;
}

void drv_record_unpack(const DrvField *fields, GBytes *item, void *record)
{
    unpack(fields, g_bytes_get_data(item, NULL), record);
}

gpointer drv_record_copy(const DrvField *fields, const void *record, gsize size)
{
    GByteArray *block = g_byte_array_append(g_byte_array_sized_new(size + 256), record, size);

    pack(fields, record, block);
    guint8 *copy = g_byte_array_free(block, FALSE);
    unpack(fields, (const char *)copy + size, copy);
    return copy;
}

gboolean drv_spool_put_record(DrvSpool *spool, const void *key, gsize key_length, const DrvField *fields,
                              const void *record, GError **error)
{
    g_autoptr(GByteArray) item = drv_record_pack(fields, record);

    return drv_spool_put(spool, key, key_length, item, error);
}

void drv_pool_push_record(DrvPool *pool, const char *key, const DrvField *fields, const void *record)
{
    g_autoptr(GByteArray) item = drv_record_pack(fields, record);

    drv_pool_push(pool, key, item);
}

gboolean drv_spool_put_text(DrvSpool *spool, const char *key, const char *text, GError **error)
{
    return drv_spool_put(spool, key, strlen(key), &(GByteArray){(guint8 *)text, strlen(text) + 1}, error);
}

void drv_pool_push_text(DrvPool *pool, const char *key, const char *text)
{
    drv_pool_push(pool, key, &(GByteArray){(guint8 *)text, strlen(text) + 1});
}

void drv_pool_push_item(DrvPool *pool, const char *key, GBytes *item)
{
    drv_pool_push(pool, key, &(GByteArray){(guint8 *)g_bytes_get_data(item, NULL), g_bytes_get_size(item)});
}

static gboolean push_next(GBytes *item, gpointer pool, GError **error)
{
    drv_pool_push_item(pool, NULL, item);
    return drv_proceed(error);
}

gboolean drv_pool_push_all(DrvPool *pool, DrvSpool *spool, GError **error)
{
    return drv_spool_each(spool, push_next, pool, error);
}
