/* hbase/client/schema.h: a table's schema as JSON, with every name and value in the notation of drv_key_escape():
 *
 *     {"attributes": {…}, "configuration": {…}, "families": {NAME: {"attributes": {…}, "configuration": {…}}}} */
#pragma once
#include "base/text.h"
#include "hbase/client/rpc/connection.h"

json_t *drv_schema_from_message(const Hbase__TableSchema *message);
json_t *drv_schema_settings_from_pairs(Hbase__BytesBytesPair *const *pairs, gsize count);

/* Each result is for drv_message_free(). */
Hbase__TableSchema *drv_schema_to_message(json_t *schema, const char *table);
Hbase__NamespaceDescriptor *drv_schema_namespace_to_message(json_t *configuration, const char *name);

/* Whether JSON from elsewhere has that shape. The functions here take no other. */
gboolean drv_schema_is_valid(json_t *schema);
gboolean drv_schema_settings_are_valid(json_t *settings);

/* The names, as an array of GBytes. */
GPtrArray *drv_schema_families(json_t *schema);

/* NULL if the table has no such family. */
json_t *drv_schema_family(json_t *schema, DrvSlice name);

/* Of a table or a family. A NULL value is an absent one. */
const char *drv_schema_get(json_t *owner, const char *attribute);
void drv_schema_set(json_t *owner, const char *attribute, const char *value);
