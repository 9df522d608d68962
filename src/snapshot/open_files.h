/* snapshot/open_files.h: the files that writers hold open under a live directory.
 *
 * A snapshot has such a file only as long as the NameNode knew it to be, which may be far less than was flushed. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

typedef struct DrvOpenFiles DrvOpenFiles; /* may be shared between threads */

/* Those under the spec's source that its filter takes. It lists the whole tree if the NameNode will not tell. */
DrvOpenFiles *drv_open_files_find(const DrvCopySpec *spec, GError **error);
void drv_open_files_free(DrvOpenFiles *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvOpenFiles, drv_open_files_free)

/* Counts and names each: as an error, and then it fails if there is any; or as a warning. */
gboolean drv_open_files_report(DrvOpenFiles *self, gboolean are_errors, DrvReport *report, GError **error);

/* The run has counted this path as copied. */
void drv_open_files_note_copied(DrvOpenFiles *self, const char *path);

/* Copies what can be read of each by now, over what `snapshot` gave, and counts and names them. A file that is renamed
 * or removed meanwhile stays as the snapshot has it. */
gboolean drv_open_files_copy(DrvOpenFiles *self, const DrvCopySpec *spec, const char *snapshot, DrvReport *report,
                             GError **error);

/* Each item is a relative path. */
gboolean drv_open_files_each(DrvOpenFiles *self, DrvSpoolVisit visit, gpointer data, GError **error);

/* Whether they were found by listing the tree, and not in one call. */
gboolean drv_open_files_were_walked(const DrvOpenFiles *self);
