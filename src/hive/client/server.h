/* hive/client/server.h: a session on HiveServer2. */
#pragma once
#include "hadoop/security/identity.h"
#include "hive/client/thrift.h"

typedef struct DrvHiveServer DrvHiveServer; /* one thread at a time */

/* See hive/client/jdbc.h for `url`. `password` may be NULL. The first statement connects. */
DrvHiveServer *drv_hive_server_new(const char *url, const char *password, GError **error);

/* To be called before the first statement. `identity` must outlive `self`. */
void drv_hive_server_configure(DrvHiveServer *self, DrvConf *conf, const DrvIdentity *identity);
/* Another session on the same server, for another thread. */
DrvHiveServer *drv_hive_server_dup(const DrvHiveServer *self);
void drv_hive_server_free(DrvHiveServer *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHiveServer, drv_hive_server_free)

/* `cells` has a text for each column, or NULL for SQL's NULL. Binary values come in hexadecimal. */
typedef void (*DrvHiveRow)(const char *const *cells, guint count, gpointer data);

/* Runs one statement to its end, and stops it if the job is cancelled. `settings` holds keys and values for it alone,
 * and ends in NULL. It and `visit` may be NULL. */
gboolean drv_hive_server_run(DrvHiveServer *self, const char *sql, const char *const *settings, DrvHiveRow visit,
                             gpointer data, GError **error);

/* The cells of the first row, with "" for NULL. No row is an error. */
GStrv drv_hive_server_row(DrvHiveServer *self, const char *sql, const char *const *settings, GError **error);

/* The session's value of a configuration key; "" if it is unset. */
char *drv_hive_server_setting(DrvHiveServer *self, const char *key, GError **error);
