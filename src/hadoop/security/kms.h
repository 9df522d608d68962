/* hadoop/security/kms.h: Hadoop's key server, which decrypts the keys of files in encryption zones. */
#pragma once
#include "hadoop/security/identity.h"

typedef struct DrvKms DrvKms; /* may be shared between threads */

#define DRV_KMS_TOKEN "kms-dt"

/* `uri` is as in kms://https@HOST;HOST:PORT/kms. It contacts nothing. `identity` must outlive the result. */
DrvKms *drv_kms_new(const char *uri, const DrvIdentity *identity, GError **error);
void drv_kms_free(DrvKms *self);

GBytes *drv_kms_decrypt(DrvKms *self, const char *name, const char *version, DrvInput start, DrvInput encrypted,
                        GError **error);

/* The one of the identity's tokens that is for this server, or NULL. */
const DrvToken *drv_kms_token(const DrvKms *self);

DrvToken *drv_kms_fetch_token(DrvKms *self, const char *renewer, GError **error);

/* `*expiry` is in milliseconds since 1970. Without it, the token is cancelled. */
gboolean drv_kms_renew_token(DrvKms *self, const DrvToken *token, gint64 *expiry, GError **error);
