/* codec/avro_value.h: Avro values that are read where they lie, and replaced without touching the rest of a record. */
#pragma once
#include "base/text.h"
#include "codec/avro.h"

typedef struct DrvAvroType DrvAvroType;
typedef struct DrvAvroSchema DrvAvroSchema;

/* Recursive types are refused, as is nesting beyond 64 levels. */
DrvAvroSchema *drv_avro_schema_parse(const char *text, GError **error);
void drv_avro_schema_free(DrvAvroSchema *self);

/* Bytes that are known to be one whole value of that type. Without a type, it is a field that its record lacks. */
typedef struct {
    const DrvAvroType *type;
    DrvInput bytes;
} DrvAvroValue;

/* Takes the next value of the schema from `bytes`. FALSE if they hold none. */
gboolean drv_avro_take(const DrvAvroSchema *schema, DrvInput *bytes, DrvAvroValue *value);

/* Each of the readers looks through a union. `names` is NULL-terminated, and each gets its place in `fields`. */
void drv_avro_get_fields(DrvAvroValue record, const char *const *names, DrvAvroValue *fields);
gboolean drv_avro_is_null(DrvAvroValue value); /* or missing */
gint64 drv_avro_get_long(DrvAvroValue value, gint64 otherwise);

/* Of a string or bytes. NULL for any other type, and for one with a zero byte. */
char *drv_avro_get_text(DrvAvroValue value);

/* An array of DrvAvroValue, which is empty unless the value is an array. */
GArray *drv_avro_get_items(DrvAvroValue array);

/* Replacements within one record. They must not overlap, nor lie inside an array or a map. */
typedef struct DrvAvroEdits DrvAvroEdits;

DrvAvroEdits *drv_avro_edits_new(void);
void drv_avro_edits_free(DrvAvroEdits *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvAvroEdits, drv_avro_edits_free)

/* Each changes only a value that is of its kind now. The last needs a union with null. */
void drv_avro_set_long(DrvAvroEdits *self, DrvAvroValue value, gint64 number);
void drv_avro_set_text(DrvAvroEdits *self, DrvAvroValue value, const char *text);
void drv_avro_set_items(DrvAvroEdits *self, DrvAvroValue array, guint count, const GByteArray *items);
void drv_avro_set_null(DrvAvroEdits *self, DrvAvroValue value);

/* Appends the record with the replacements, and forgets them. */
void drv_avro_edits_apply(DrvAvroEdits *self, DrvAvroValue record, GByteArray *out);
