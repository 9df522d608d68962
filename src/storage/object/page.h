/* storage/object/page.h: one page of a ListObjectsV2 reply. */
#pragma once
#include "storage/entry.h"

typedef struct {
    GPtrArray *entries; /* of DrvEntry, whose path is "/" and the key; a common prefix is a directory, ending in "/" */
    char *next;         /* the token for the next page; NULL on the last */
} DrvPage;

/* DRV_ERROR_MALFORMED unless the page is whole, says whether more follows, and holds only keys under `prefix`. */
gboolean drv_page_parse(DrvPage *self, const char *xml, gsize length, const char *prefix, gboolean is_oss,
                        GError **error);
void drv_page_clear(DrvPage *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvPage, drv_page_clear)

/* Nanoseconds since 1970 from ISO 8601, or -1. */
gint64 drv_s3_parse_time(const char *text);

/* A key from a listing that is URL-encoded, or NULL. S3 writes a space as a plus, and OSS does not. */
char *drv_s3_decode_key(const char *text, gboolean is_oss);

/* An ETag without its quotes. */
char *drv_s3_bare_etag(const char *etag);
