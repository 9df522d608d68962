/* hive/client/jdbc.h: the address of a HiveServer2: jdbc:hive2://HOST:PORT[,…][/DB][;KEY=VALUE…][?KEY=VALUE;…] */
#pragma once
#include "hadoop/security/sasl.h"

typedef struct {
    char *hosts;     /* "host[:port],…": of servers, or of ZooKeeper if there is a `namespace` */
    char *namespace; /* NULL without discovery */
    char *user;      /* or NULL */
    char *http_path;
    char *principal,
        *announced_principal; /* the server's, from the URL and from ZooKeeper; both NULL without Kerberos */
    char *authorities;        /* a PEM file, or NULL */
    DrvQop accepted;          /* all, without saslQop */
    gboolean is_http, skips_sasl, has_tls;
    GPtrArray *settings; /* for the session: key, value, key, value, … */
} DrvJdbcUrl;

/* DRV_ERROR_USAGE names what is wrong or not supported, and never repeats a value. */
gboolean drv_jdbc_parse(DrvJdbcUrl *self, const char *text, GError **error);

/* Sets `hosts` and the transport from what one server has put in its ZooKeeper node. It never takes away a protection
 * that the URL asks for. */
gboolean drv_jdbc_apply_node(DrvJdbcUrl *self, const char *node, GError **error);
void drv_jdbc_clear(DrvJdbcUrl *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvJdbcUrl, drv_jdbc_clear)
