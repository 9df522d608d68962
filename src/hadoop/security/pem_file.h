/* hadoop/security/pem_file.h: Java's trust stores and key stores as the PEM files that OpenSSL and libcurl read. */
#pragma once
#include <glib.h>

/* It exists only in memory, does not change, and may be shared between threads. */
typedef struct DrvPemFile DrvPemFile;

/* Converts a JKS, PKCS #12 or PEM file. `password` may be NULL. */
DrvPemFile *drv_pem_file_load(const char *path, const char *password, GError **error);

/* These three take NULL. */
const char *drv_pem_file_path(const DrvPemFile *self);
DrvPemFile *drv_pem_file_ref(DrvPemFile *self);
void drv_pem_file_unref(DrvPemFile *self);

/* Appends the certificates of a JKS file to `pem`, and its private keys too. The password may be NULL if it has none.
 */
gboolean drv_jks_to_pem(const guint8 *bytes, gsize length, const char *password, GString *pem, GError **error);
