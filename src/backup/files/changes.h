/* backup/files/changes.h: how the source differs from the point before. It is told of every entry of the source, from
 * any thread, and says which files need storing. */
#pragma once
#include "backup/files/manifest.h"

typedef struct DrvChanges DrvChanges;

/* `index` is the tree of the point before, and `touched` is as from drv_backup_source_diff(); both are borrowed.
 * With `checks`, each stored file is compared with its row before it is used again. New rows get the `keep` kinds of
 * attributes. */
DrvChanges *drv_changes_new(const DrvFileBackups *backups, DrvFileIndex *index, DrvSpool *touched, gboolean checks,
                            DrvKeep keep, DrvReport *report, GError **error);
void drv_changes_free(DrvChanges *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvChanges, drv_changes_free)

/* Reads the attributes that `copy --preserve` has recorded for the source's root, whose `path` is NULL here; or those
 * in a state folder in the directory `path`. */
gboolean drv_changes_load_recorded(DrvChanges *self, const DrvEntry *entry, const char *path, GError **error);

/* One that `is_implied` counts only once something in it does. */
gboolean drv_changes_add_directory(DrvChanges *self, const char *path, const DrvEntry *entry, gboolean is_implied,
                                   GError **error);

/* Adds the file if its bytes are stored already. FALSE without an error: they are not. */
gboolean drv_changes_add_if_stored(DrvChanges *self, const char *path, const DrvEntry *entry, GError **error);

/* Adds a file whose bytes this backup has stored as `data`. */
gboolean drv_changes_add_stored(DrvChanges *self, const char *path, const DrvEntry *entry, const char *data,
                                guint32 crc, GError **error);

/* Whether the file was added before its directory was. FALSE without an error: it was not. */
gboolean drv_changes_has_file(DrvChanges *self, const char *path, GError **error);

/* Both of those take an entry without a store, which is of drover's own making. Its version must tell its contents. */

/* The second takes back all that was added since the first. Neither may run beside another call. */
void drv_changes_mark(DrvChanges *self);
gboolean drv_changes_undo(DrvChanges *self, GError **error);

/* Adds all that the point before has at and below `path`, as it is. FALSE without an error: it has nothing there. */
gboolean drv_changes_keep_tree(DrvChanges *self, const char *path, GError **error);

/* Once all are added: makes the changes in the index, and writes them to the manifest, which may be NULL. */
gboolean drv_changes_apply(DrvChanges *self, DrvManifestWriter *manifest, GError **error);

/* Sets the counts of files, directories and bytes. The point before had `files_before`. */
void drv_changes_count(const DrvChanges *self, guint64 files_before, DrvPointCounts *counts);
