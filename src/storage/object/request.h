/* storage/object/request.h: signed requests to one bucket, repeated until they succeed or cannot. */
#pragma once
#include "storage/object/bucket.h"

struct DrvObjectCall {
    const char *method;
    const char *key;      /* "" for the bucket */
    const char *resource; /* the encoded path, in a request to a store's second API; otherwise NULL */
    GPtrArray *query, *headers;
    DrvHttpBody body;
    gboolean is_urgent;          /* passes the gate: a heartbeat must not queue behind the transfers */
    gboolean trusts_keys;        /* a refusal without a code does not mean that they have expired */
    gboolean expects_bad_digest; /* so that such a fault is final */

    /* Optional: reads a successful reply. DRV_ERROR_MALFORMED, TRANSIENT or CHECKSUM has the request sent again. */
    gboolean (*parse)(const DrvHttpReply *reply, gpointer data, GError **error);

    /* Optional: streams the body. Its errors are final, unless they are DRV_ERROR_MALFORMED. `resume` then adapts
     * the call to what has arrived, and says whether that is more than before. */
    DrvHttpReceive receive;
    gboolean (*resume)(DrvObjectCall *call);
    guint64 expected;
    gpointer data;

    /* Results. */
    long status;
    DrvFault fault;
    gint64 time; /* the store's, in seconds; or -1 */
    gboolean has_renewed_keys;
    guint unanswered; /* attempts that the store may have carried out without our knowing */
};

/* A call with empty lists for its query and headers. */
DrvObjectCall drv_object_call(const char *method, const char *key);
void drv_object_call_clear(DrvObjectCall *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvObjectCall, drv_object_call_clear)

/* Makes `text` the body, with its MD5. */
void drv_object_call_set_text(DrvObjectCall *self, const char *text);

/* Pins a call to an ETag. The second turns the failure of such a call into DRV_ERROR_CHANGED, where it means that. */
void drv_object_call_pin(DrvObjectCall *self, const char *header, const DrvEntry *entry);
gboolean drv_object_call_fail_pinned(const DrvObjectCall *self, GError **local, GError **error);

/* Refuses a key, or a prefix, that the store cannot keep as it is. */
gboolean drv_bucket_check_key(const DrvBucket *self, const char *key, GError **error);

/* The same for the name of something that is about to be written. */
gboolean drv_bucket_check_new_path(const DrvBucket *self, const char *path, GError **error);

/* A reply with a status of 2xx. Errors are never transient: all has been tried by then. */
DrvHttpReply *drv_bucket_send(DrvBucket *self, DrvObjectCall *call, GError **error);
gboolean drv_bucket_do(DrvBucket *self, DrvObjectCall *call, GError **error);

/* An ETag without its quotes. */
char *drv_bare_etag(const char *etag);

/* The header that has the object's version, as it was sent; or NULL. */
const char *drv_reply_version(const DrvBucket *bucket, const DrvHttpReply *reply);
guint64 drv_reply_length(const DrvHttpReply *reply);

/* If the spec asks for one. `etag` may be NULL. */
void drv_object_note_published(const DrvWriteSpec *spec, const char *etag, gint64 time);
