/* hbase/repository/repository.h: the backups of one table, in ROOT/NAMESPACE/TABLE/ID/.
 *
 * The file ID.unfinished stands beside a backup while it is being written or removed. A backup without a manifest is
 * rubbish if it has that mark, and damaged if it has not. */
#pragma once
#include "hbase/repository/manifest.h"
#include "storage/location/location.h"

typedef struct {
    DrvFolder folder;
    char *table;
    GPtrArray *ids;        /* oldest first; the damaged too, but not the unfinished */
    GHashTable *manifests; /* those that were loaded */
    GHashTable *markers;   /* the names of those files */
    char *unfinished;      /* with the lock: the id of a killed backup that has a plan to go on with, or NULL */
} DrvRepository;

/* An empty file beside a backup, which goes with it. */
typedef enum {
    DRV_BACKUP_HELD,     /* ID.held: the table shrank after it, so prune keeps it */
    DRV_BACKUP_ACCEPTED, /* ID.accepted: that shrink fails no more backups */
    DRV_BACKUP_DROPPED,  /* ID.dropped: the table was dropped after it, on purpose */
    DRV_BACKUP_MARKERS,
} DrvBackupMarker;

/* The names of the tables that have a folder under `root`, sorted. */
GPtrArray *drv_repository_list_tables(const DrvLocation *root, GError **error);

/* With `locks`, it becomes the repository's one writer (DRV_ERROR_LOCKED), and clears away what dead runs left. */
DrvRepository *drv_repository_open(const DrvLocation *root, const char *table, gboolean locks, GError **error);

/* The same with the lock, for a new backup. It creates the folder and keeps others out of it, but for `group`, or else
 * the group that it was shared with before. */
DrvRepository *drv_repository_open_for_backup(const DrvLocation *root, const char *table, const char *group,
                                              GError **error);
void drv_repository_free(DrvRepository *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvRepository, drv_repository_free)

/* The result belongs to the repository. Errors do not name the file; see drv_is_damage(). */
const DrvBackupManifest *drv_repository_load(DrvRepository *self, const char *id, GError **error);

/* Loads the manifests of `ids` from `first` up to `end` side by side. One that fails is left to drv_repository_load().
 */
void drv_repository_preload(DrvRepository *self, guint first, guint end);

/* Whether `ids` has it, and where. `place` may be NULL. */
gboolean drv_repository_find(const DrvRepository *self, const char *id, guint *place);

/* The manifests from a full backup up to `id`, whose files are all there with their sizes. */
GPtrArray *drv_repository_chain(DrvRepository *self, const char *id, GError **error);

/* The folder of a new backup, with an id after all others. Then it is either committed or removed. */
DrvBackupManifest *drv_repository_begin(DrvRepository *self, GError **error);
/* The same for `unfinished`. */
DrvBackupManifest *drv_repository_resume(DrvRepository *self);
gboolean drv_repository_discard_unfinished(DrvRepository *self, GError **error);

gboolean drv_repository_commit(DrvRepository *self, const DrvBackupManifest *manifest, GError **error);
gboolean drv_repository_remove(DrvRepository *self, const char *id, GError **error);

gboolean drv_repository_has_marker(const DrvRepository *self, const char *id, DrvBackupMarker marker);
gboolean drv_repository_add_marker(DrvRepository *self, const char *id, DrvBackupMarker marker, GError **error);

/* The marker ID.gone-TIME says that a backup which ran at that time found the table gone. -1 if there is none. */
gint64 drv_repository_gone_since(const DrvRepository *self, const char *id);
gboolean drv_repository_mark_gone(DrvRepository *self, const char *id, GError **error);

/* Gives up the lock, and removes the table's folder if nothing is left in it. */
void drv_repository_remove_if_empty(DrvRepository *self);

/* The manifests of those backups in that folder, for a task on YARN. They belong to the result. */
json_t *drv_chain_to_json(const GPtrArray *chain);
GPtrArray *drv_chain_load(const DrvFolder *table_folder, const json_t *ids, GError **error);
