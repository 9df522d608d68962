/* hadoop/security/kerberos.h: Kerberos, by MIT's GSSAPI. Each use finds the tickets anew: a keytab gives fresh ones
 * before the old run out, and so does a kinit beside a running job. Errors are DRV_ERROR_DENIED, with the cure. */
#pragma once
#include "hadoop/security/identity.h"
#include "hadoop/security/sasl.h"

/* The principal that we would be, with its realm, or NULL. It asks no KDC. */
char *drv_kerberos_client(const DrvIdentity *identity);

/* SERVICE/HOST in the realm that krb5.conf gives that host. */
char *drv_kerberos_principal(const char *service, const char *host);

/* A configured principal, with the canonical name of `host` for _HOST, and that host's realm if it names none. */
char *drv_kerberos_server(const char *pattern, const char *host);

/* The SASL mechanism GSSAPI. Its first step takes no challenge. */
DrvSasl *drv_sasl_new_kerberos(const DrvIdentity *identity, const char *server, DrvQop accepted, const char *setting,
                               GError **error);

/* The value of an Authorization header for that host. */
char *drv_kerberos_negotiate(const DrvIdentity *identity, const char *host, GError **error);

/* Adds the cure to an error whose text, ours or a server's, has a known cause. */
void drv_kerberos_explain(const DrvIdentity *identity, GError **error);
