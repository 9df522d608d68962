/* hive/client/thrift.h: Thrift's binary protocol, as a tree of values with no schema. Fields that drover does not know
 * are kept, so a record goes back to a server as it came.
 *
 * Whatever reads a value accepts NULL, or a value of another type, and then gives NULL or 0. */
#pragma once
#include "base/error.h"
#include "codec/gather.h"

typedef enum {
    DRV_THRIFT_BOOL = 2,
    DRV_THRIFT_BYTE = 3,
    DRV_THRIFT_DOUBLE = 4, /* `number` holds its bits */
    DRV_THRIFT_I16 = 6,
    DRV_THRIFT_I32 = 8,
    DRV_THRIFT_I64 = 10,
    DRV_THRIFT_STRING = 11,
    DRV_THRIFT_STRUCT = 12,
    DRV_THRIFT_MAP = 13,
    DRV_THRIFT_SET = 14,
    DRV_THRIFT_LIST = 15,
} DrvThriftType;

typedef struct {
    guint8 type, key_type, item_type;
    gint16 id;      /* as a field of a struct */
    guint32 length; /* of `bytes`, which are followed by a NUL */
    union {
        gint64 number;
        GPtrArray *items; /* fields, elements, or a map's keys and values in turn */
    };
    char bytes[];
} DrvThrift;

void drv_thrift_free(DrvThrift *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvThrift, drv_thrift_free)
DrvThrift *drv_thrift_copy(const DrvThrift *self);

DrvThrift *drv_thrift_new_number(DrvThriftType type, gint64 number);
DrvThrift *drv_thrift_new_text(const char *text); /* NULL gives NULL */
DrvThrift *drv_thrift_new_list(DrvThriftType item_type);
DrvThrift *drv_thrift_new_map(DrvThriftType key_type, DrvThriftType item_type);
DrvThrift *drv_thrift_new_texts(const char *const *texts, guint count);

/* A list of just `item`, which it takes. */
DrvThrift *drv_thrift_list_of(DrvThrift *item);

/* A struct. `format` has a field id and a letter for each argument, as in "1s 2i": b, h and i take an int, l a
 * gint64, s a string, o a value that it takes, and O one that it copies. A NULL leaves its field out. */
DrvThrift *drv_thrift_pack(const char *format, ...);

/* The fields of a struct. Setting takes `value`; NULL removes the field. */
DrvThrift *drv_thrift_get(const DrvThrift *self, int id);
const char *drv_thrift_get_text(const DrvThrift *self, int id);
gint64 drv_thrift_get_number(const DrvThrift *self, int id);
DrvThrift *drv_thrift_take(DrvThrift *self, int id);
void drv_thrift_set(DrvThrift *self, int id, DrvThrift *value);
void drv_thrift_set_text(DrvThrift *self, int id, const char *text);

const char *drv_thrift_text(const DrvThrift *self);
gint64 drv_thrift_number(const DrvThrift *self);

/* The items of a container. Adding takes `item`. */
guint drv_thrift_count(const DrvThrift *self);
DrvThrift *drv_thrift_at(const DrvThrift *self, guint index);
void drv_thrift_add(DrvThrift *self, DrvThrift *item);

/* Whether bit `index` of a binary value is set, counting from the lowest bit of its first byte. */
gboolean drv_thrift_bit(const DrvThrift *self, guint index);

/* The string at `index` of a list or a map, or "". */
const char *drv_thrift_text_at(const DrvThrift *self, guint index);

/* A map of strings. A NULL value removes the key. The last is for field `id` of a struct, and creates the map. */
const char *drv_thrift_lookup(const DrvThrift *map, const char *key);
void drv_thrift_map_put(DrvThrift *map, const char *key, const char *value);
void drv_thrift_put(DrvThrift *self, int id, const char *key, const char *value);

void drv_thrift_encode(const DrvThrift *self, GByteArray *out);

typedef struct {
    gboolean (*read)(gpointer data, void *bytes, gsize length, GError **error); /* all of them, or fails */
    gpointer data;
    gsize allowance; /* the memory that decoded values may still take */
} DrvThriftInput;

#define DRV_THRIFT_ALLOWANCE ((gsize)128 << 20)

/* DRV_ERROR_MALFORMED for bad input, and for values that nest too deep or exceed the allowance. */
DrvThrift *drv_thrift_decode(DrvThriftInput *input, DrvThriftType type, GError **error);

/* A `read` for bytes in memory. Its data is a DrvInput, which it advances. */
gboolean drv_thrift_read_bytes(gpointer data, void *bytes, gsize length, GError **error);

/* A struct in the compact protocol, as Parquet has it. It advances `bytes`. */
DrvThrift *drv_thrift_decode_compact(DrvInput *bytes, GError **error);

/* A value of any type as a text of this process's own, and back. NULL gives NULL. */
char *drv_thrift_to_base64(const DrvThrift *self);
DrvThrift *drv_thrift_from_base64(const char *text);
