/* storage/webhdfs/client.h: WebHDFS's requests: the login, the redirect to the data, retries and failover. */
#pragma once
#include "base/gate.h"
#include "base/http.h"
#include "base/rate.h"
#include "base/text.h"
#include "hadoop/security/identity.h"
#include "hadoop/security/pem_file.h"
#include "storage/sharing.h"

/* It may be shared between threads. */
typedef struct {
    GStrv servers; /* each "host:port" */
    gboolean has_tls;
    char *prefix; /* of a gateway, as in "/gateway/default"; or "" */
    DrvHttp *http;
    DrvPemFile *authorities;
    char *ca_file;
    DrvIdentity *identity;
    char *user, *password;       /* for a gateway's Basic login; or NULL */
    const DrvToken *given_token; /* of the identity's; or NULL */
    guint retries;
    DrvRate rate;
    DrvGate gate;
    _Atomic guint current;
    _Atomic gint64 clock_offset; /* the server's time less ours, in seconds */

    DrvMutex token_mutex;
    char *token;
    gboolean owns_token;
} DrvWebClient;

typedef struct {
    const char *method, *op, *path;
    const char *const *query; /* name, value, …, NULL; a NULL value is left out. It may be NULL. */

    /* For the request that a redirect leads to, which is not repeated. */
    gboolean has_body;
    DrvHttpBody body;
    DrvHttpReceive receive;
    gpointer data;
    guint64 expected;

    gboolean is_login;     /* it is about tokens, and so cannot use one */
    gboolean was_repeated; /* a result: an attempt without an answer may have had its effect */
} DrvWebCall;

#define DRV_QUERY(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A number as a query's value, which lives until the end of the block. */
#define DRV_DIGITS(format, number) drv_web_digits((char[24]){0}, (format), (number))
static inline const char *drv_web_digits(char text[24], char format, gint64 number)
{
    g_snprintf(text, 24, format == 'o' ? "%" G_GINT64_MODIFIER "o" : "%" G_GINT64_MODIFIER "d", number);
    return text;
}

/* It contacts nothing. */
DrvWebClient *drv_web_client_new(const char *authority, gboolean has_tls, DrvConf *conf, GError **error);
void drv_web_client_free(DrvWebClient *self);

/* The reply's JSON, which is an empty object if it has no body. An operation that the server does not know gives
 * DRV_ERROR_UNSUPPORTED. */
json_t *drv_web_call(DrvWebClient *self, DrvWebCall *call, GError **error);
json_t *drv_web_get(DrvWebClient *self, const char *op, const char *path, const char *const *query, GError **error);
gboolean drv_web_do(DrvWebClient *self, const char *method, const char *op, const char *path, const char *const *query,
                    GError **error);

/* By the server's clock, in milliseconds. */
gint64 drv_web_now(const DrvWebClient *self);

/* From login.c. */
gboolean drv_web_login_configure(DrvWebClient *self, const char *authority, DrvConf *conf, GError **error);

/* Adds who we are to a request to that server. `*token` gets the delegation token, if one is used. */
gboolean drv_web_login_add(DrvWebClient *self, const DrvWebCall *call, const char *server, GPtrArray *query,
                           GPtrArray *headers, char **token, GError **error);

/* After the server has refused that token: whether another can be fetched. */
gboolean drv_web_login_forget(DrvWebClient *self, const char *token);
gboolean drv_web_login_share(DrvWebClient *self, DrvSharing *sharing, GError **error);
char *drv_web_login_describe(DrvWebClient *self);
void drv_web_login_end(DrvWebClient *self);
