/* storage/object/credentials.h: the keys for one bucket, from the first source that has any, renewed as needed. */
#pragma once
#include "storage/object/settings.h"
#include "storage/object/sigv4.h"

typedef struct DrvCredentials DrvCredentials; /* may be shared between threads */

/* Contacts nothing yet. */
DrvCredentials *drv_credentials_new(const DrvS3Settings *settings, DrvConf *conf, GError **error);
void drv_credentials_free(DrvCredentials *self);

/* A copy of the current keys, which are first renewed if they expire soon. `now` is the store's time in seconds. */
gboolean drv_credentials_get(DrvCredentials *self, gint64 now, DrvKeys *keys, GError **error);

/* The store has refused `keys` as expired. TRUE if there are others now. */
gboolean drv_credentials_replace(DrvCredentials *self, gint64 now, const DrvKeys *keys);
