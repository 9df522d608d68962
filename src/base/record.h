/* base/record.h: a struct as an item of a spool or a pool. Its fields are listed once, for packing and unpacking:
 *
 *     static const DrvField move_fields[] = {DRV_FIELD(Move, number), DRV_FIELD(Move, path), {0}};
 *
 * The form is this build's own, so it is never stored. */
#pragma once
#include "base/pool.h"

typedef enum { DRV_FIELD_BYTES, DRV_FIELD_TEXT, DRV_FIELD_TEXT_OR_EMPTY, DRV_FIELD_STRUCT } DrvFieldKind;

typedef struct DrvField DrvField;
struct DrvField {
    gsize offset, size; /* a size of 0 ends a list */
    DrvFieldKind kind;
    const DrvField *members; /* of a struct. Its first must be a pointer; if that is NULL, it comes back as zeros. */
};

/* clang-format off */
#define DRV_FIELD_AS(Type, member, kind, members) \
    {offsetof(Type, member), sizeof(__typeof__(((Type *)0)->member)), kind, members}

/* A string, which may be NULL, goes with its text. Anything else goes as its bytes. */
#define DRV_FIELD(Type, member) DRV_FIELD_AS(Type, member, \
    _Generic(((Type *)0)->member, const char *: DRV_FIELD_TEXT, char *: DRV_FIELD_TEXT, default: DRV_FIELD_BYTES), NULL)
/* clang-format on */

GByteArray *drv_record_pack(const DrvField *fields, const void *record);

/* Sets the listed fields. Their strings point into `item`. */
void drv_record_unpack(const DrvField *fields, GBytes *item, void *record);

/* A copy of the record and its strings in one allocation, for g_free(). */
gpointer drv_record_copy(const DrvField *fields, const void *record, gsize size);

/* drv_spool_put() and drv_pool_push() of a record. */
gboolean drv_spool_put_record(DrvSpool *spool, const void *key, gsize key_length, const DrvField *fields,
                              const void *record, GError **error);
void drv_pool_push_record(DrvPool *pool, const char *key, const DrvField *fields, const void *record);

/* An item that is just one string needs no fields: g_bytes_get_data() gives the string. */
gboolean drv_spool_put_text(DrvSpool *spool, const char *key, const char *text, GError **error);
void drv_pool_push_text(DrvPool *pool, const char *key, const char *text);

/* Queues an item of a spool as it is. */
void drv_pool_push_item(DrvPool *pool, const char *key, GBytes *item);

/* The same for each item in turn. It does not wait for them. */
gboolean drv_pool_push_all(DrvPool *pool, DrvSpool *spool, GError **error);
