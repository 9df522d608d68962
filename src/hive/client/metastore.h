/* hive/client/metastore.h: a Hive metastore, over its default transport: binary Thrift, bare or with Kerberos.
 * Errors name the metastore and the call. */
#pragma once
#include "hadoop/security/identity.h"
#include "hive/client/thrift.h"

typedef struct DrvMetastore DrvMetastore; /* one thread at a time */

/* The ids of the fields that drover uses. */
enum {
    DRV_TABLE_NAME = 1,
    DRV_TABLE_DATABASE = 2,
    DRV_TABLE_OWNER = 3,
    DRV_TABLE_CREATED = 4,
    DRV_TABLE_STORAGE = 7,
    DRV_TABLE_KEYS = 8,
    DRV_TABLE_PARAMETERS = 9,
    DRV_TABLE_VIEW_TYPED = 10,
    DRV_TABLE_VIEW_EXPANDED = 11,
    DRV_TABLE_TYPE = 12,
    DRV_TABLE_CATALOG = 17,
    DRV_TABLE_OWNER_TYPE = 18,
    DRV_TABLE_ID = 25,
};
enum {
    DRV_PARTITION_VALUES = 1,
    DRV_PARTITION_DATABASE = 2,
    DRV_PARTITION_TABLE = 3,
    DRV_PARTITION_STORAGE = 6,
    DRV_PARTITION_PARAMETERS = 7,
};
enum {
    DRV_SD_COLUMNS = 1,
    DRV_SD_LOCATION = 2,
    DRV_SD_INPUT = 3,
    DRV_SD_OUTPUT = 4,
    DRV_SD_BUCKETS = 6,
    DRV_SD_SERDE = 7,
    DRV_SD_BUCKET_COLUMNS = 8,
    DRV_SD_SORT_COLUMNS = 9,
    DRV_SD_SKEW = 11,
};
enum { DRV_SERDE_LIBRARY = 2, DRV_SERDE_PARAMETERS = 3 };
enum { DRV_COLUMN_NAME = 1, DRV_COLUMN_TYPE = 2, DRV_COLUMN_COMMENT = 3 };
enum {
    DRV_DATABASE_NAME = 1,
    DRV_DATABASE_COMMENT = 2,
    DRV_DATABASE_LOCATION = 3,
    DRV_DATABASE_PARAMETERS = 4,
    DRV_DATABASE_MANAGED = 10
};

/* `uris` is "thrift://host[:port]", or several joined by commas, of which the first that answers is used. Nothing is
 * contacted yet. */
DrvMetastore *drv_metastore_new(const char *uris, GError **error);

/* Reads its catalog and whether it needs Kerberos, before the first call. `identity` must outlive `self` and its
 * copies. */
gboolean drv_metastore_configure(DrvMetastore *self, DrvConf *conf, const DrvIdentity *identity, GError **error);

/* The same metastore, for another thread. */
DrvMetastore *drv_metastore_dup(const DrvMetastore *self);
void drv_metastore_free(DrvMetastore *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvMetastore, drv_metastore_free)

const char *drv_metastore_uri(const DrvMetastore *self);

#define DRV_CATALOG_KEY "metastore.catalog.default"
#define DRV_HIVE_CATALOG "hive"

/* The catalog that calls go to: the configuration's, or else the server's default. `is_default` may be NULL. */
const char *drv_metastore_catalog(DrvMetastore *self, gboolean *is_default, GError **error);

/* Both take `arguments`, and make an error of any exception. A method that the server lacks gives
 * DRV_ERROR_UNSUPPORTED. A call is never repeated, but a connection that died while idle is replaced. */
DrvThrift *drv_metastore_call(DrvMetastore *self, const char *method, DrvThrift *arguments, GError **error);
gboolean drv_metastore_call_void(DrvMetastore *self, const char *method, DrvThrift *arguments, GError **error);

/* DRV_ERROR_NOT_FOUND if there is none. */
DrvThrift *drv_metastore_database(DrvMetastore *self, const char *name, GError **error);
DrvThrift *drv_metastore_table(DrvMetastore *self, const char *database, const char *name, GError **error);

/* The same, but a missing table gives TRUE and NULL. */
gboolean drv_metastore_find_table(DrvMetastore *self, const char *database, const char *name, DrvThrift **table,
                                  GError **error);

/* A list of the records of those tables that exist. */
DrvThrift *drv_metastore_tables(DrvMetastore *self, const char *database, const char *const *names, guint count,
                                GError **error);
gboolean drv_metastore_create_table(DrvMetastore *self, const DrvThrift *table, GError **error);

/* Gives the table `name` that record, and so perhaps another name. */
gboolean drv_metastore_alter_table(DrvMetastore *self, const char *name, const DrvThrift *table, GError **error);

/* With its files, unless it is external. */
gboolean drv_metastore_drop_table(DrvMetastore *self, const char *database, const char *name, GError **error);

/* The metastore's own value of a configuration key; "" if it is unset. */
char *drv_metastore_setting(DrvMetastore *self, const char *key, GError **error);
