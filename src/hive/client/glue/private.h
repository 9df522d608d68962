/* hive/client/glue/private.h: what the parts of the Glue client share. */
#pragma once
#include "base/text.h"
#include "hive/client/glue/glue.h"
#include "hive/client/structs.h"

/* connection.c */

/* Takes `request`. It waits and repeats while Glue throttles or fails. */
json_t *drv_glue_call(DrvGlue *self, const char *action, json_t *request, GError **error);
gboolean drv_glue_call_void(DrvGlue *self, const char *action, json_t *request, GError **error);

/* Takes `request`, and visits the array `member` of each page. */
typedef void (*DrvGlueVisit)(const json_t *item, gpointer data);
gboolean drv_glue_each(DrvGlue *self, const char *action, json_t *request, const char *member, DrvGlueVisit visit,
                       gpointer data, GError **error);

/* The kind of one of Glue's error codes. DRV_ERROR_TRANSIENT is worth another attempt. */
DrvErrorCode drv_glue_error_kind(const char *code);

/* records.c */

json_t *drv_glue_database_input(const DrvThrift *database);
json_t *drv_glue_table_input(const DrvThrift *table);
json_t *drv_glue_partition_input(const DrvThrift *partition);
json_t *drv_glue_texts(const DrvThrift *list);
DrvThrift *drv_glue_read_database(const json_t *database);
DrvThrift *drv_glue_read_table(const json_t *table);
DrvThrift *drv_glue_read_partition(const json_t *partition);

/* Of a ColumnStatisticsObj. NULL for a kind that Glue lacks. */
json_t *drv_glue_column_statistics(const DrvThrift *record);

/* The name under which Glue has a table; and a request that names it in the member `key`. */
char *drv_glue_table_name(const char *name);
json_t *drv_glue_table_request(const char *database, const char *key, const char *name);

/* tables.c and partitions.c. Each answers the call of that name. `*result` stays NULL if the call has none. */

typedef gboolean DrvGlueMethod(DrvGlue *self, const DrvThrift *arguments, DrvThrift **result, GError **error);
DrvGlueMethod drv_glue_get_partition_names, drv_glue_get_partitions_by_names, drv_glue_add_partitions,
    drv_glue_alter_partitions, drv_glue_drop_partition, drv_glue_set_statistics;

/* `stored` may be NULL; it gets the table as Glue has it. */
DrvThrift *drv_glue_get_table(DrvGlue *self, const char *database, const char *name, json_t **stored, GError **error);
