/* storage/object/private.h: what the files of the S3 and OSS back end share. */
#pragma once
#include "storage/object/client.h"
#include "storage/object/s3.h"

typedef struct {
    DrvStorage base;
    DrvS3Client client;

    /* What we have learnt about the store. */
    atomic_bool ignores_crcs; /* uploads need a Content-MD5 */
    atomic_bool rejects_crcs;
    atomic_bool tested_md5, ignores_md5; /* where its ETags do not show what it has received */
    atomic_bool has_uneven_parts;        /* other tools' objects may not be taken for parts of one size */
    atomic_bool tested_create_only;
} DrvS3;

#define DRV_S3_CRC_HEADER "x-amz-checksum-crc32c"
#define DRV_S3_MTIME_HEADER "x-amz-meta-mtime" /* seconds with a fraction, as rclone keeps it */
#define DRV_OSS_MTIME_HEADER "x-oss-meta-mtime"
#define DRV_OSS_CRC_HEADER "x-oss-meta-drover-crc32c" /* in hexadecimal, where it was known before the object began */

static inline const char *drv_s3_key(const char *path)
{
    return path + 1;
}

/* The key of a directory's marker, and the prefix of what it holds. */
char *drv_s3_prefix(const char *path);

/* A HEAD with checksums, pinned to the entry's ETag if it has one. `part` is 0, or a part's number. */
DrvHttpReply *drv_s3_head(DrvS3 *self, const DrvEntry *entry, guint part, GError **error);

/* Pins a call to an ETag. The second turns a refusal of such a call into DRV_ERROR_CHANGED, where that is its meaning.
 */
void drv_s3_pin(DrvS3Call *call, const char *header, const DrvEntry *entry);
gboolean drv_s3_fail_pinned(const DrvS3Call *call, GError **local, GError **error);

/* The headers that start an object: encryption, its class and its mtime. */
void drv_s3_describe(const DrvS3 *self, DrvS3Call *call, const DrvWriteSpec *spec);

/* Makes `xml` the body, with its MD5. */
void drv_s3_set_xml(DrvS3Call *call, const char *xml);

/* Removes an object that has its final name already and may not keep it, even in a cancelled job. */
gboolean drv_s3_withdraw(DrvS3 *self, const char *path, GError **error);

/* The error for an archived object. Where the settings allow, the store is first asked to restore it. */
gboolean drv_s3_fail_frozen(DrvS3 *self, const char *path, GError **error);

/* Makes `call` a copy from `source`, which is in the bucket of `self`. */
void drv_s3_copy_from(const DrvS3 *self, DrvS3Call *call, const DrvEntry *source);

extern const DrvDiagnostics drv_s3_diagnostics;
gboolean drv_s3_list(DrvStorage *storage, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                     GError **error);
DrvEntry *drv_s3_stat(DrvStorage *storage, const char *path, GError **error);
gboolean drv_s3_is_stale_prefix(DrvStorage *storage, const char *path);
DrvReader *drv_s3_open(DrvStorage *storage, const DrvEntry *entry, GError **error);
DrvWriter *drv_s3_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error);
DrvWriter *drv_s3_join(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
DrvWriter *drv_s3_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
gboolean drv_s3_discard(DrvStorage *storage, const char *path, const DrvHandle *handle, gint64 started, GError **error);
gboolean drv_s3_abort_idle(DrvStorage *storage, const char *directory, gint64 idle, DrvPendingCount *count,
                           GError **error);
DrvLockFile *drv_s3_claim(DrvStorage *storage, const char *path, const char *holder, GError **error);
gboolean drv_s3_probe(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error);
