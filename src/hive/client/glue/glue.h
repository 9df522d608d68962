/* hive/client/glue/glue.h: the AWS Glue Data Catalog, behind the calls of a metastore.
 *
 * It answers the calls for databases, tables, partitions and column statistics, in the metastore's own structs. Any
 * other is DRV_ERROR_UNSUPPORTED. Glue renames nothing, so a table under drover's hidden name lies there under its
 * final name, in a form that no engine reads. */
#pragma once
#include "hadoop/conf.h"
#include "hive/client/thrift.h"

typedef struct DrvGlue DrvGlue; /* may be shared between threads, once it is configured */

gboolean drv_glue_is_address(const char *text);

/* `address` is glue://REGION[/CATALOG]. Nothing is contacted yet. */
DrvGlue *drv_glue_new(const char *address, GError **error);

/* Finds the endpoint, and the credentials as for S3. `conf` must outlive `self`. */
gboolean drv_glue_configure(DrvGlue *self, DrvConf *conf, GError **error);
DrvGlue *drv_glue_ref(DrvGlue *self);
void drv_glue_unref(DrvGlue *self);

/* A metastore's reply: a struct whose field 0 is the result, if there is one. */
DrvThrift *drv_glue_answer(DrvGlue *self, const char *method, const DrvThrift *arguments, GError **error);

/* Refuses a table that is beyond Glue's limits. */
gboolean drv_glue_expect_fits(const DrvThrift *table, GError **error);
