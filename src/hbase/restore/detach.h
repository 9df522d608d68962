/* hbase/restore/detach.h: the settings by which a write to a table reaches beyond it: coprocessors and replication. */
#pragma once
#include "hbase/client/schema.h"

/* Each returns what it took out of the schema, for people; NULL if there was nothing. With `saves` it moves that to
 * attributes of other names, which HBase ignores. The table itself so keeps them for a killed restore. */
char *drv_schema_remove_coprocessors(json_t *schema, gboolean saves);
char *drv_schema_remove_replication(json_t *schema, gboolean saves);

/* For the schema of a table under another name: takes them out for good, but for those that are to stay, and says so.
 */
void drv_schema_detach_copy(json_t *schema, const char *original, const char *copy, gboolean keeps_coprocessors,
                            gboolean keeps_replication);

/* Moves them back. FALSE if there were none. */
gboolean drv_schema_attach(json_t *schema);
