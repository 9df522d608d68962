/* base/http.h: blocking HTTP requests over kept-alive connections. */
#pragma once
#include <glib.h>

typedef struct DrvHttp DrvHttp; /* may be shared between threads */

typedef struct {
    gint64 connect_timeout;
    gint64 timeout;      /* the longest a request may go without progress */
    const char *ca_file; /* NULL: the system's authorities */
    const char *proxy;   /* NULL: as the environment says; "": none */
    const char *proxy_user, *proxy_password;
} DrvHttpSettings;

typedef struct {
    long status;
    GPtrArray *headers; /* lower-case name, value, name, value, … */
    GString *body;
} DrvHttpReply;

/* Takes a successful reply's body chunk by chunk, in place of `body`. */
typedef gboolean (*DrvHttpReceive)(const DrvHttpReply *reply, const guint8 *bytes, gsize length, gpointer data,
                                   GError **error);

/* Fills in the next bytes of a body, and returns how many: 0 at its end, or -1. */
typedef gssize (*DrvHttpProduce)(guint8 *bytes, gsize room, gpointer producer, GError **error);

typedef struct {
    const void *data; /* NULL: the bytes are at the start of `fd` */
    int fd;
    guint64 length;
    const char *head, *tail; /* text to send before and after those bytes; may be NULL */
    DrvHttpProduce produce;  /* in place of all that, for a body of unknown length, which is sent only once */
    gpointer producer;
} DrvHttpBody;

typedef struct {
    const char *method, *url;
    const GPtrArray *headers; /* name, value, name, value, …; may be NULL */
    DrvHttpBody body;         /* sent with PUT and POST */
    DrvHttpReceive receive;
    gpointer data;
    gint64 timeout;   /* in place of the client's, if shorter; 0: none */
    guint64 expected; /* about how many bytes `receive` will get */
    guint *sends;     /* counts how often it went out: libcurl repeats it on a kept connection that dies; may be NULL */
} DrvHttpRequest;

/* What libcurl allocates beside a large request. */
#define DRV_HTTP_OVERHEAD ((gsize)256 * 1024)

DrvHttp *drv_http_new(const DrvHttpSettings *settings);
void drv_http_free(DrvHttp *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHttp, drv_http_free)

/* One attempt, with no redirects. Any status is a reply. A network failure is DRV_ERROR_TRANSIENT, and an error of
 * `receive` is passed on. Messages name no URL or header, since those may hold secrets. */
DrvHttpReply *drv_http_send(DrvHttp *self, const DrvHttpRequest *request, GError **error);

/* `name` is in lower case. NULL if absent. */
const char *drv_http_header(const DrvHttpReply *reply, const char *name);

/* A date header in seconds since 1970, or -1. */
gint64 drv_http_date(const DrvHttpReply *reply, const char *name);

/* The same of a text in that form, which may be NULL. */
gint64 drv_http_parse_date(const char *text);
void drv_http_reply_free(DrvHttpReply *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHttpReply, drv_http_reply_free)

/* A list of names and values, for headers or a query. Adding a NULL value adds nothing. */
GPtrArray *drv_pairs_new(void);
void drv_pairs_add(GPtrArray *pairs, const char *name, const char *value);
void drv_pairs_add_all(GPtrArray *pairs, const GPtrArray *more);
