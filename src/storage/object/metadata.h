/* storage/object/metadata.h: between the headers of S3 or OSS and the text of storage/metadata.h. */
#pragma once
#include "storage/object/private.h"

/* From a reply to HEAD or GET. It leaves out what drover notes about one object's bytes. */
char *drv_s3_metadata_of(const DrvHttpReply *reply);

/* Adds the headers for the spec's metadata and source stamp, but none that the call has already. */
void drv_s3_add_metadata(DrvS3Call *call, const DrvWriteSpec *spec);

/* For the table of operations. */
char *drv_s3_metadata(DrvStorage *storage, const DrvEntry *entry, GError **error);
char *drv_s3_source_stamp(DrvStorage *storage, const DrvEntry *entry);
