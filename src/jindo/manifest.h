/* jindo/manifest.h: the lists of files that Jindo DistCp and S3DistCp keep: JSON lines, usually in gzip. */
#pragma once
#include "copy/plan/bulk/bulk.h"

/* `file.path` is the line's baseName, and `file.output` its path under `directory`, the URL in its srcDir. */
typedef struct {
    char *directory;
    DrvBulkFile file;
} DrvManifestLine;

/* Refuses a name that could lead out of a directory. */
gboolean drv_manifest_line_parse(DrvManifestLine *self, const char *text, GError **error);
void drv_manifest_line_clear(DrvManifestLine *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvManifestLine, drv_manifest_line_clear)

/* The codec follows from the name. An error of a line, or of `visit`, gets the line's number before it. */
typedef gboolean (*DrvManifestVisit)(const DrvManifestLine *line, gpointer data, GError **error);
gboolean drv_manifest_read(const DrvEntry *entry, DrvManifestVisit visit, gpointer data, GError **error);

/* One being made, of any length. Adding may be shared between threads. */
typedef struct DrvManifest DrvManifest;

/* `directory` is the URL that its files lie under. */
DrvManifest *drv_manifest_new(const char *directory);
gboolean drv_manifest_add(DrvManifest *self, const DrvBulkFile *file, GError **error);
guint64 drv_manifest_count(const DrvManifest *self);

/* Emits it in gzip, in the order of the names. */
gboolean drv_manifest_write(DrvManifest *self, DrvEmit emit, gpointer data, GError **error);
void drv_manifest_free(DrvManifest *self);
