/* hadoop/security/keystore.h: JCEKS files, as `hadoop credential create` writes them. */
#pragma once
#include "codec/gather.h"

typedef void (*DrvSecretVisit)(const char *alias, const char *secret, gpointer data);

/* Checks the whole file against `password` (DRV_ERROR_DENIED), then visits each secret. */
gboolean drv_keystore_read(DrvInput file, const char *password, DrvSecretVisit visit, gpointer data, GError **error);

/* For the fuzzer, which could not pass that check, nor wait for many rounds of deriving a key. */
gboolean drv_keystore_read_entries(DrvInput file, const char *password, guint32 max_rounds, DrvSecretVisit visit,
                                   gpointer data, GError **error);
