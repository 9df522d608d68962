/* storage/metadata.h: what an object holds beside its bytes, and what a converted file records of its source.
 *
 * Metadata is one text, in the form of extended attributes (see storage/attributes.h). The names are those of S3's
 * headers in lower case, on every store: content-type, x-amz-meta-NAME and so on. */
#pragma once
#include "storage/storage.h"

#define DRV_METADATA_USER_PREFIX "x-amz-meta-"
#define DRV_SOURCE_STAMP_XATTR "user.drover.source"

/* That of one version of a file; "" on a store without DRV_CAP_METADATA. */
char *drv_storage_metadata(const DrvEntry *entry, GError **error);

/* Whether it holds the key of an object that was encrypted by its client, without which the bytes are useless. */
gboolean drv_metadata_has_client_key(const char *metadata);

/* Whether `copy` has every entry of `source`, but for the recorded mtime. */
gboolean drv_metadata_is_kept(const char *source, const char *copy);

/* For a file of one part that is not resumable, at any time before it is published. Others need it in their spec. */
void drv_writer_set_metadata(DrvWriter *self, const char *metadata);

/* A converted file has another size than its source, so it records a stamp: the source's size and mtime. */
void drv_source_stamp_format(char stamp[DRV_SOURCE_STAMP_SIZE], const DrvEntry *source);

/* Whether `copy` was written with the stamp of `source`. On any doubt it was not. */
gboolean drv_has_source_stamp(const DrvEntry *copy, const DrvEntry *source);

/* For back ends: records the spec's stamp, if there is one, in an extended attribute. A store may not allow those. */
void drv_storage_set_source_stamp(DrvStorage *self, const char *path, const DrvWriteSpec *spec);
