/* storage/object/upload.h: the requests of a multipart upload. */
#pragma once
#include "storage/object/payload.h"

/* What the store agreed to check. The letter starts the upload's token. */
typedef enum {
    DRV_UPLOAD_WHOLE_CRC = 'W', /* each part's CRC32C, and the whole object's */
    DRV_UPLOAD_PART_CRCS = 'P',
    DRV_UPLOAD_MD5 = 'M',
    DRV_UPLOAD_CRC64 = 'O',    /* on OSS */
    DRV_UPLOAD_PREPARED = 'R', /* the same, with the whole's CRC32C and CRC-64 in hexadecimal before the id */
} DrvUploadKind;

typedef struct {
    DrvS3 *s3;
    const char *path;
    const char *token; /* the kind's letter, then the upload's id */
} DrvUpload;

typedef struct {
    guint number;
    guint64 size;
    char *etag;
    gint64 time; /* 0 or less if unknown */
    gboolean has_crc, has_crc64;
    guint32 crc;
    guint64 crc64;
} DrvUploadedPart;

const char *drv_upload_id(const char *token);

/* The new upload's token. */
char *drv_upload_start(DrvS3 *s3, const DrvWriteSpec *spec, GError **error);

/* Each gives the part's ETag. `index` counts from 0. */
char *drv_upload_put(const DrvUpload *self, guint index, const DrvPayload *payload, GError **error);
char *drv_upload_copy(const DrvUpload *self, guint index, const DrvS3 *from, const DrvEntry *source, guint64 offset,
                      guint64 length, guint32 *crc, GError **error);

/* An array of DrvUploadedPart. */
GArray *drv_upload_list_parts(const DrvUpload *self, GError **error);

/* Publishes the object from the writer's parts, which the store checks against the writer's CRC. */
gboolean drv_upload_complete(const DrvUpload *self, const DrvWriter *writer, char *const *etags, GError **error);

/* Just the request for that. */
DrvHttpReply *drv_upload_send_completion(const DrvUpload *self, const DrvWriter *writer, char *const *etags,
                                         GError **error);
gboolean drv_upload_abort(const DrvUpload *self, GError **error);

/* Aborts an upload whose id was never learnt: the first one of exactly this path that began within a minute of
 * `started`, on the store's clock, and has no parts. `spared` is a token to pass over, or NULL. */
gboolean drv_upload_abort_unnamed(DrvS3 *s3, const char *path, gint64 started, const char *spared, GError **error);
