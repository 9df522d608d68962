/* hadoop/security/rpc_login.h: the SASL exchange at the start of a Hadoop RPC connection. */
#pragma once
#include "hadoop/security/identity.h"
#include "hadoop/security/sasl.h"

typedef enum { DRV_LOGIN_SIMPLE, DRV_LOGIN_KERBEROS, DRV_LOGIN_TOKEN } DrvLoginMethod;

typedef struct {
    const DrvIdentity *identity;
    const DrvToken *token; /* for this server, or NULL */
    DrvQop levels;
    const char *principal_key; /* the setting that names the server's principal */
    char *principal, *pattern; /* its value and that of its .pattern; either may be NULL */
} DrvRpcLogin;

gboolean drv_rpc_login_init(DrvRpcLogin *self, const DrvIdentity *identity, const char *principal_key, DrvConf *conf,
                            GError **error);
void drv_rpc_login_clear(DrvRpcLogin *self);

/* Runs it after the connection's opening bytes, and leaves the socket protected. A refusal is DRV_ERROR_DENIED; a
 * server on standby is DRV_ERROR_TRANSIENT. `host` is the server's, as configured. */
gboolean drv_rpc_log_in(const DrvRpcLogin *self, DrvSocket *socket, const char *host, DrvLoginMethod *method,
                        GError **error);

/* Whether that was its error. A server on standby refuses a token at the login, and a ticket only at the first call. */
gboolean drv_rpc_login_met_standby(const GError *error);
