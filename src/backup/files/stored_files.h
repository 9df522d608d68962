/* backup/files/stored_files.h: the files under the data directory that some restore points need. */
#pragma once
#include "backup/files/manifest.h"
#include "copy/spec.h"

typedef struct {
    DrvManifestReader reader;
    DrvFileIndex *index; /* by their paths there, with their directories */
    guint64 files;
} DrvStoredFiles;

gboolean drv_stored_files_init(DrvStoredFiles *self, const DrvFileBackups *backups, GError **error);
void drv_stored_files_clear(DrvStoredFiles *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvStoredFiles, drv_stored_files_clear)

/* Points are best added oldest first. */
gboolean drv_stored_files_add(DrvStoredFiles *self, const DrvFilePoint *point, GError **error);

/* Runs the engine from those files, as the manifests describe them, to the data directory. */
gboolean drv_stored_files_run(DrvStoredFiles *self, DrvCopySpec spec, DrvReport *report, GError **error);

/* Such a run that reports each file that is missing or not equal as a difference. */
gboolean drv_stored_files_compare(DrvStoredFiles *self, DrvCopySpec spec, DrvReport *report, GError **error);

/* The whole of `verify`: all points of the backups that are the spec's source. */
gboolean drv_file_backups_verify(const DrvCopySpec *spec, DrvReport *report, GError **error);
