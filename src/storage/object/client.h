/* storage/object/client.h: signed requests to one bucket, repeated until they succeed or cannot.
 * OSS has most of S3's requests. Where a call to it has a header x-amz-NAME, x-oss-NAME is sent. */
#pragma once
#include "base/gate.h"
#include "storage/object/credentials.h"
#include "storage/object/settings.h"
#include "storage/sharing.h"

typedef struct {
    DrvS3Settings settings;
    DrvCredentials *credentials;
    DrvGate gate;
    _Atomic(const char *) region; /* interned; the store may correct it */
    _Atomic gint64 clock_offset;  /* the store's time less ours, in seconds */
    _Atomic gint64 answered_at;   /* 0 until the store has answered anything */
} DrvS3Client;                    /* may be shared between threads */

gboolean drv_s3_client_init(DrvS3Client *self, gboolean is_oss, const char *authority, DrvConf *conf, GError **error);
void drv_s3_client_clear(DrvS3Client *self);
gboolean drv_s3_client_share(DrvS3Client *self, DrvSharing *sharing, GError **error);

/* Where requests for the bucket go: a host, perhaps with a port. */
char *drv_s3_host(const DrvS3Settings *settings, const char *region);

typedef struct DrvS3Call DrvS3Call;

struct DrvS3Call {
    const char *method;
    const char *key; /* "" for the bucket */
    GPtrArray *query, *headers;
    DrvHttpBody body;
    gboolean is_urgent;          /* passes the gate: a heartbeat must not queue behind the transfers */
    gboolean expects_bad_digest; /* so that such a refusal is final */

    /* Optional: reads a successful reply. DRV_ERROR_MALFORMED, TRANSIENT or CHECKSUM has the request sent again. */
    gboolean (*parse)(const DrvHttpReply *reply, gpointer data, GError **error);

    /* Optional: streams the body. Its errors are final, unless they are DRV_ERROR_MALFORMED. `resume` then adapts
     * the call to what has arrived, and says whether that is more than before. */
    DrvHttpReceive receive;
    gboolean (*resume)(DrvS3Call *call);
    guint64 expected;
    gpointer data;

    /* Results. */
    long status;
    char code[48];
    guint unanswered; /* attempts that the store may have carried out without our knowing */
};

/* A call with empty lists for its query and headers. */
DrvS3Call drv_s3_call(const char *method, const char *key);
void drv_s3_call_clear(DrvS3Call *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvS3Call, drv_s3_call_clear)

/* A reply with a status of 2xx. Errors are never transient: all has been tried by then. */
DrvHttpReply *drv_s3_send(DrvS3Client *self, DrvS3Call *call, GError **error);
gboolean drv_s3_do(DrvS3Client *self, DrvS3Call *call, GError **error);

/* For a reply in XML: the texts of its elements by name. A 200 without the root `root` is no success. */
GHashTable *drv_s3_send_for_fields(DrvS3Client *self, DrvS3Call *call, const char *root, GError **error);
