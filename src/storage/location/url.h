/* storage/location/url.h: locations as Hadoop reads them: nothing is percent-decoded, and ? and # are ordinary
 * characters. */
#pragma once
#include <glib.h>

typedef struct {
    char *scheme;    /* in lower case; NULL for a bare path */
    char *authority; /* "" if there is none */
    char *path;      /* as typed */
} DrvUrl;

/* The error for a user name where none may stand. It yields FALSE. */
gboolean drv_url_refuse_user(GError **error);

/* Refuses a URL of Azure with a shared access signature, which every message about it would show. */
gboolean drv_url_expect_no_sas(const char *text, GError **error);

/* DRV_ERROR_USAGE for what cannot be a location. The authority may be NAME@HOST, but not NAME:SECRET@HOST. */
gboolean drv_url_parse(DrvUrl *self, const char *text, GError **error);
void drv_url_clear(DrvUrl *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvUrl, drv_url_clear)

/* The URL that a bare path such as s3//bucket/x or namenode:8020/x was meant to be. NULL: it looks like a path. */
char *drv_url_correct(const char *path);

/* Splits "host", "host:port" or "[v6]:port". `*port` is left as it is if there is none. */
char *drv_url_split_host(const char *authority, guint16 *port, GError **error);

/* Whether an HTTP URL has TLS, or stays on this machine. */
gboolean drv_url_is_safe_for_secrets(const char *url);
