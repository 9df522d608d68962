/* hive/wire/jdbc.h: the address of a HiveServer2: jdbc:hive2://HOST:PORT[,…][/DB][;KEY=VALUE…][?KEY=VALUE;…] */
#pragma once
#include "base/error.h"

typedef struct {
    char *hosts;     /* "host[:port],…": of servers, or of ZooKeeper if there is a `namespace` */
    char *namespace; /* NULL without discovery */
    char *user;      /* or NULL */
    char *http_path;
    gboolean is_http, skips_sasl;
    GPtrArray *settings; /* for the session: key, value, key, value, … */
} DrvJdbcUrl;

/* DRV_ERROR_USAGE names what is wrong or not supported, and never repeats a value. */
gboolean drv_jdbc_parse(DrvJdbcUrl *self, const char *text, GError **error);

/* Sets `hosts` and the transport from what one server has put in its ZooKeeper node. */
gboolean drv_jdbc_apply_node(DrvJdbcUrl *self, const char *node, GError **error);
void drv_jdbc_clear(DrvJdbcUrl *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvJdbcUrl, drv_jdbc_clear)
