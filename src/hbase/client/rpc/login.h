/* hbase/client/rpc/login.h: the start of a connection, up to its connection header: simple, Kerberos or a token. */
#pragma once
#include "hadoop/security/identity.h"
#include "hadoop/security/sasl.h"

/* How a delegation token reaches the tasks on YARN, whose settings travel as a secret. */
#define DRV_HBASE_TOKEN_KEY "drover.hbase.token"

typedef enum { DRV_HBASE_MASTER, DRV_HBASE_REGION_SERVER, DRV_HBASE_ROLES } DrvHbaseRole;

/* It does not change, and so may be shared between threads. */
typedef struct {
    DrvIdentity *identity; /* for Kerberos, or NULL */
    DrvToken *token;       /* in its place, or NULL */
    char *user;            /* the short name of whom we act as */
    char *principals[DRV_HBASE_ROLES];
    DrvQop levels;
    gboolean allows_simple;
} DrvHbaseLogin;

/* It contacts nothing. `self` starts zeroed, and is to be cleared even after a failure. */
gboolean drv_hbase_login_init(DrvHbaseLogin *self, DrvConf *conf, GError **error);
void drv_hbase_login_clear(DrvHbaseLogin *self);

/* `*user` is whom the connection header is to name; NULL if Kerberos has said it all. `error` must not be NULL. */
gboolean drv_hbase_log_in(const DrvHbaseLogin *self, DrvSocket *socket, const char *host, DrvHbaseRole role,
                          const char **user, GError **error);

/* The server's answer to a token. It is NULL without an error if the server has no security. */
GByteArray *drv_hbase_read_challenge(DrvSocket *socket, GError **error);
