/* storage/object/payload.h: the bytes of one PUT. S3 wants their CRC before them, and a retry wants them again, so
 * they are held: in the caller's buffer if they fit one, and otherwise in a temporary file. */
#pragma once
#include "storage/object/private.h"

typedef struct {
    DrvBuffer *buffer;
    int spill; /* -1 if unused */
    guint64 length;
    guint32 crc;
    guint64 crc64; /* after drv_payload_sum() */
} DrvPayload;

#define DRV_PAYLOAD_INIT ((DrvPayload){.spill = -1})

/* `is_all` says that nothing came before `buffer` and nothing will follow. */
gboolean drv_payload_add(DrvPayload *self, DrvBuffer *buffer, gboolean is_all, GError **error);
void drv_payload_clear(DrvPayload *self);

/* Finds the CRC-64 that OSS must answer with. */
gboolean drv_payload_sum(DrvPayload *self, GError **error);

/* Sends `call` with the payload. On success the store has checked it: against its CRC32C, if `with_crc` allows and the
 * store proves to do so by echoing it, and otherwise against its MD5, which its ETag or a test of the store proves.
 * A store that fails that test gets DRV_CAP_UNCHECKED_WRITES. OSS checks the MD5 unless `with_crc` says that its answer
 * with the CRC-64 comes soon enough. `is_damaged`, if not NULL, says after a failure that the store kept other bytes.
 */
DrvHttpReply *drv_payload_put(const DrvPayload *self, DrvS3 *s3, DrvS3Call *call, gboolean with_crc,
                              gboolean *is_damaged, GError **error);

/* Whether `error`, of a call with CRC headers, says that the store will not have them. It is then remembered. */
gboolean drv_s3_rejects_crcs(DrvS3 *s3, const DrvS3Call *call, const GError *error);
