/* hadoop/security/identity.h: who we are to a cluster, and what proves it. */
#pragma once
#include "hadoop/conf.h"
#include "hadoop/security/token.h"

#define DRV_TOKENS_KEY "drover.delegation.tokens" /* as text, with commas; a driver sets it for its tasks */
#define DRV_KEYTAB_KEY "drover.kerberos.keytab"
#define DRV_PRINCIPAL_KEY "drover.kerberos.principal"

typedef struct DrvTokenFiles DrvTokenFiles;

/* Its fields do not change, so it may be shared between threads. */
typedef struct {
    gboolean uses_kerberos, allows_simple;
    char *keytab, *principal; /* NULL: the ticket cache, and its principal or the keytab's first */
    char *proxy_user;         /* HADOOP_PROXY_USER, or NULL */
    GPtrArray *tokens;        /* of DRV_TOKENS_KEY, and then of HADOOP_TOKEN_FILE_LOCATION, at the start */
    DrvTokenFiles *files;
} DrvIdentity;

/* It contacts nothing. */
DrvIdentity *drv_identity_new(DrvConf *conf, GError **error);
void drv_identity_free(DrvIdentity *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvIdentity, drv_identity_free)

/* A copy of one of `tokens` as it is now. Oozie or a sidecar may replace a token file during a run, so this reads the
 * files again, and takes their token of the same kind, service and owner. While they cannot be read, the last stands.
 */
DrvToken *drv_identity_current_token(const DrvIdentity *self, const DrvToken *token);

/* The short name, as in a home directory. That of a principal is its first part. */
char *drv_identity_user(const DrvIdentity *self);
