/* storage/object/auth/credentials.h: the keys for one bucket, from the first source that has any, renewed as needed. */
#pragma once
#include "base/http.h"
#include "base/thread.h"
#include "storage/sharing.h"

#define DRV_MAX_KEY_SOURCES 16

typedef struct DrvBucket DrvBucket;

typedef struct {
    char *id, *secret; /* all three are NULL for anonymous access */
    char *token;       /* of temporary keys; or without those, a bearer token */
    gint64 expires;    /* seconds since 1970; 0 if unknown */
} DrvKeys;

/* What a request is signed with. */
typedef struct {
    DrvKeys keys;
    const char *region;
    gint64 time; /* the store's, in seconds since 1970 */
} DrvSigner;

void drv_keys_clear(DrvKeys *self);
void drv_signer_clear(DrvSigner *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvSigner, drv_signer_clear)

/* DRV_ERROR_NOT_FOUND passes the turn to the next. It runs in any thread, so it may not read the configuration. */
typedef gboolean (*DrvKeySource)(const DrvBucket *bucket, DrvKeys *keys, GError **error);

typedef struct {
    /* The provider sets these. Once a source has given keys, only it is left: a run does not change its identity. */
    DrvKeySource sources[DRV_MAX_KEY_SOURCES + 1];
    const char *chosen_by;                              /* the setting that names the sources, or NULL */
    DrvKeySource role_sources[DRV_MAX_KEY_SOURCES + 1]; /* of the keys with which a role is assumed */
    DrvKeys configured;
    DrvKeyFetch fetch; /* in a task on YARN whose driver renews the keys */
    gpointer fetch_data;

    DrvMutex mutex;
    DrvKeys keys;
    gint64 renew_at; /* 0 before the first keys */
} DrvCredentials;

void drv_credentials_clear(DrvCredentials *self);

/* The current keys, which are first renewed if they expire soon. */
gboolean drv_credentials_get(DrvBucket *bucket, DrvSigner *signer, GError **error);

/* The store has refused those keys as expired. TRUE if there are others now. */
gboolean drv_credentials_replace(DrvBucket *bucket, const DrvSigner *signer);

/* For providers. */

/* Reads `configured` from the three `names` after `prefix`, unless it has keys already. */
void drv_credentials_read_keys(DrvBucket *bucket, const char *prefix, const char *const names[3]);
#define DRV_JINDO_KEY_NAMES ((const char *const[]){"accessKeyId", "accessKeySecret", "securityToken"})

/* A Java class without its package; and the error for a credentials provider in `key` that is not known. */
const char *drv_class_name(const char *name);
gboolean drv_credentials_refuse_class(const char *name, const char *key, GError **error);

/* From the first of `*sources` that has any, where it leaves `*sources`. DRV_ERROR_NOT_FOUND if none has. */
gboolean drv_keys_from_first(const DrvBucket *bucket, const DrvKeySource **sources, DrvKeys *keys, GError **error);

/* DRV_ERROR_NOT_FOUND without either key. `where` is for the message if just one is there. */
gboolean drv_keys_set(DrvKeys *self, const char *id, const char *secret, const char *token, const char *where,
                      GError **error);
gboolean drv_keys_from_configuration(const DrvBucket *bucket, DrvKeys *keys, GError **error);

/* token_service.c: temporary keys over HTTP. */

/* A reply with status 200, or an error. A metadata service `is_near`, and so gets a short wait and no proxy. */
DrvHttpReply *drv_token_service_send(const DrvHttpRequest *request, gboolean is_near, guint retries, GError **error);

/* `expires` is in ISO 8601, or NULL. */
gboolean drv_keys_set_temporary(DrvKeys *self, const char *id, const char *secret, const char *token,
                                const char *expires, GError **error);
gboolean drv_keys_parse_json(const char *text, DrvKeys *keys, GError **error);
gboolean drv_keys_fetch_json(const char *url, const GPtrArray *headers, DrvKeys *keys, GError **error);

/* oauth.c: bearer tokens. They expire by the bucket's clock. */

/* Posts `form` (see drv_pairs_new()) to a token endpoint, which must have TLS or be on this machine. */
gboolean drv_oauth_exchange(const DrvBucket *bucket, const char *url, const GPtrArray *form, DrvKeys *keys,
                            GError **error);

/* Asks a metadata service, with the header that it demands. DRV_ERROR_NOT_FOUND if none answers. */
gboolean drv_oauth_from_instance(const DrvBucket *bucket, const char *url, const char *header, const char *value,
                                 DrvKeys *keys, GError **error);
gboolean drv_oauth_parse(const char *text, gint64 now, DrvKeys *keys, GError **error);

/* Adds nothing without a token. */
void drv_oauth_authorize(const DrvKeys *keys, GPtrArray *headers);

/* The clouds' services for an instance's role differ only in names. */
typedef struct {
    const char *endpoint, *endpoint_variable, *off_variable, *roles, *token_header;
} DrvMetadataService;

gboolean drv_keys_from_instance(const DrvMetadataService *service, DrvKeys *keys, GError **error);
