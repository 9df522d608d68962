/* storage/object/oss_writer.h: an object being written, and the steps in which OSS differs from S3. */
#pragma once
#include "storage/object/upload.h"

typedef struct {
    DrvWriter base;
    DrvUpload upload; /* without a token for a single PUT */
    char **etags;     /* by part */
    guint most_parts;
    DrvPayload single;

    /* For OSS. */
    guint64 *crc64s;       /* by part */
    gboolean is_published; /* by the dead run that prepared it */
} DrvObjectWriter;

gboolean drv_oss_put_part(DrvObjectWriter *self, guint index, DrvPayload *payload, GError **error);

/* Puts the CRCs of the whole into the token, so that another process can publish the upload. */
gboolean drv_oss_prepare(DrvObjectWriter *self, GError **error);
gboolean drv_oss_complete(DrvObjectWriter *self, GError **error);

/* Parts of an upload that was not prepared stay unfinished: they are read again, but not sent again. */
gboolean drv_oss_resume(DrvObjectWriter *self, GError **error);
