/* backup/files/point.h: the record of one restore point. Saving it is what commits a backup. */
#pragma once
#include "base/report.h"
#include "state/document.h"

typedef struct {
    guint64 files, directories, bytes;  /* of the whole tree; the root is one of the directories */
    guint64 files_stored, bytes_stored; /* that the point before did not have */
    guint64 files_lost;                 /* that it had, and that are here under no name */
    guint64 files_open;
    guint64 changed_rows; /* in all the manifests but the first */
} DrvPointCounts;

typedef struct {
    char *id;
    char *source, *identity;  /* its URL, and a name from drv_storage_identify() */
    char *snapshot;           /* of the source, that it was read from; or NULL */
    gint64 snapshot_stamp;    /* see drv_snapshot_dir_stamp() */
    gint64 started, finished; /* milliseconds since 1970 */
    DrvPointCounts counts;
    json_t *manifests; /* an array of {id, sha256}: one of a whole tree, and then those of changes */
} DrvFilePoint;

void drv_file_point_free(DrvFilePoint *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvFilePoint, drv_file_point_free)

char *drv_file_point_print(const DrvFilePoint *self);

/* Fails as drv_document_parse_checked() does. */
DrvFilePoint *drv_file_point_parse(const char *id, GBytes *text, GError **error);

/* As a result called `name`. */
void drv_file_point_report(const DrvFilePoint *self, const char *name, gboolean is_held, DrvReport *report);
