/* hive/client/metastore.h: a Hive metastore, over its default transport: binary Thrift, bare or with Kerberos.
 * Errors name the metastore and the call. */
#pragma once
#include "hadoop/security/identity.h"
#include "hive/client/thrift.h"

typedef struct DrvMetastore DrvMetastore; /* one thread at a time */

/* `uris` is "thrift://host[:port]", or several joined by commas, of which the first that answers is used; or the
 * address of Glue, which then stands in for a metastore (see hive/client/glue/glue.h). Nothing is contacted yet. */
DrvMetastore *drv_metastore_new(const char *uris, GError **error);

/* Reads its catalog and whether it needs Kerberos, before the first call. `identity` must outlive `self` and its
 * copies. */
gboolean drv_metastore_configure(DrvMetastore *self, DrvConf *conf, const DrvIdentity *identity, GError **error);

/* The same metastore, for another thread. */
DrvMetastore *drv_metastore_dup(const DrvMetastore *self);
void drv_metastore_free(DrvMetastore *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvMetastore, drv_metastore_free)

const char *drv_metastore_uri(const DrvMetastore *self);
gboolean drv_metastore_is_glue(const DrvMetastore *self);

#define DRV_CATALOG_KEY "metastore.catalog.default"
#define DRV_HIVE_CATALOG "hive"

/* The catalog that calls go to: the configuration's, or else the server's default. `is_default` may be NULL. */
const char *drv_metastore_catalog(DrvMetastore *self, gboolean *is_default, GError **error);

/* Both take `arguments`, and make an error of any exception. A method that the server lacks gives
 * DRV_ERROR_UNSUPPORTED. A call is never repeated, but a connection that died while idle is replaced. */
DrvThrift *drv_metastore_call(DrvMetastore *self, const char *method, DrvThrift *arguments, GError **error);
gboolean drv_metastore_call_void(DrvMetastore *self, const char *method, DrvThrift *arguments, GError **error);

/* The first, for a method that throws NoSuchObjectException in field `missing`. That gives DRV_ERROR_NOT_FOUND. */
DrvThrift *drv_metastore_get(DrvMetastore *self, const char *method, DrvThrift *arguments, int missing, GError **error);

/* The metastore's own value of a configuration key; "" if it is unset. It is asked for once. */
char *drv_metastore_setting(DrvMetastore *self, const char *key, GError **error);
