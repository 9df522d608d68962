/* storage/object/sigv4.h: the fourth signature versions of S3 and of OSS. Payloads are unsigned: their checksums are
 * among the signed headers. */
#pragma once
#include <glib.h>

typedef struct {
    char *id, *secret; /* both NULL for anonymous access */
    char *token;       /* NULL unless temporary */
    gint64 expires;    /* seconds since 1970; 0 if unknown */
} DrvKeys;

void drv_keys_clear(DrvKeys *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvKeys, drv_keys_clear)

typedef struct {
    const char *method, *host;
    const char *path, *query; /* as they are sent; see below */
    const char *region;
    gboolean is_oss; /* then `path` is /BUCKET/KEY, wherever the URL has the bucket */
    gint64 time;     /* seconds since 1970 */
} DrvSigned;

/* Percent-encodes all but unreserved characters and slashes. */
char *drv_sigv4_path(const char *path);

/* Encodes and sorts names and values (see drv_pairs_new()), which may be NULL. For OSS, a name with an empty value
 * stands alone. */
char *drv_sigv4_query(const GPtrArray *pairs, gboolean is_oss);

/* Adds the host, the date and the signature to `headers`, whose names are in lower case. */
void drv_sigv4_sign(const DrvSigned *request, const DrvKeys *keys, GPtrArray *headers);
