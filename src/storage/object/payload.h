/* storage/object/payload.h: the bytes of one PUT. A store wants their checksum before them, and a retry wants them
 * again, so they are held: in the caller's buffer if they fit one, and otherwise in a temporary file. */
#pragma once
#include "storage/object/request.h"

typedef struct {
    DrvBuffer *buffer;
    int spill; /* -1 if unused */
    guint64 length;
    guint32 crc;
    guint64 store_crc; /* of the provider's kind; after drv_payload_sum() */
} DrvPayload;

#define DRV_PAYLOAD_INIT ((DrvPayload){.spill = -1})

/* `is_all` says that nothing came before `buffer` and nothing will follow. */
gboolean drv_payload_add(DrvPayload *self, DrvBuffer *buffer, gboolean is_all, GError **error);
void drv_payload_clear(DrvPayload *self);

gboolean drv_payload_sum(DrvPayload *self, DrvCrcKind kind, GError **error);

/* Whether that is its MD5. */
gboolean drv_payload_has_etag(const DrvPayload *self, const char *etag);

/* Sends `call` with the payload. On success the store has checked it: by its CRC, if `with_crc` allows and the store
 * answers with that, and otherwise by its MD5, which its ETag or a test of the store proves. A store that fails that
 * test gets DRV_CAP_UNCHECKED_WRITES. `is_damaged`, if not NULL, after a failure says the store kept other bytes. */
DrvHttpReply *drv_payload_put(const DrvPayload *self, DrvBucket *bucket, DrvObjectCall *call, gboolean with_crc,
                              gboolean *is_damaged, GError **error);
