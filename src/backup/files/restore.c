#include "backup/files/restore.h"

#include "backup/calendar.h"
#include "backup/files/backup.h"
#include "backup/files/index_storage.h"
#include "backup/files/manifest.h"
#include "backup/files/new_paths.h"
#include "backup/files/readers.h"
#include "backup/files/shrink.h"
#include "base/context.h"
#include "base/failpoint.h"
#include "base/path.h"
#include "copy/engine.h"

typedef struct {
    DrvCopySpec spec;
    const DrvFileRestoreOptions *options;
    DrvCopyHooks filter; /* the user's */
    DrvFileBackups *backups;
    const DrvFilePoint *point;
    DrvPointLock *point_lock;
    DrvManifestReader reader;
    DrvLocation tree;
    char *destination;
    DrvStateFolder *folder;
    DrvNewPaths *new_paths; /* NULL with --overwrite */
    _Atomic guint64 conflicts;
} Restore;

static void restore_clear(Restore *self)
{
    g_clear_pointer(&self->new_paths, drv_new_paths_free);
    g_clear_pointer(&self->spec.lock, drv_writer_lock_release);
    g_clear_pointer(&self->folder, drv_state_folder_free);
    g_free(self->destination);
    drv_location_clear(&self->tree);
    drv_manifest_reader_clear(&self->reader);
    g_clear_pointer(&self->point_lock, drv_point_lock_release);
    g_clear_pointer(&self->backups, drv_file_backups_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Restore, restore_clear)

static gboolean open_backups(Restore *self, GError **error)
{
    const DrvLocation *root = &self->spec.source, *to = &self->spec.destination;

    self->reader.backups = self->backups = drv_file_backups_open(*root, FALSE, error);
    if (!self->backups)
        return FALSE;
    g_autofree char *inner = drv_storage_nesting(root->storage, root->path, to->storage, to->path);
    if (inner)
        return drv_fail(error, DRV_ERROR_USAGE, "the destination must not lie in the backups");
    return drv_file_backups_list(self->backups, error);
}

/* A backup may have been made since a restore of the newest was killed. The same command must not mix the two. */
static char *find_unfinished(const Restore *self)
{
    const DrvLocation *to = &self->spec.destination;
    g_autoptr(DrvStateFolder) folder = drv_state_folder_new(to->storage, to->path, DRV_ENTRY_DIRECTORY);
    g_autofree char *id = self->options->overwrites ? NULL : drv_new_paths_find_point(folder, self->backups->tag);

    if (!id || !drv_file_backups_has(self->backups, id, DRV_BACKUPS_RECORD))
        return NULL;
    if (g_strcmp0(id, drv_file_backups_newest(self->backups)) != 0)
        drv_warn("going on with the unfinished restore of backup %s, though there is a newer one", id);
    return g_steal_pointer(&id);
}

static gboolean choose_point(Restore *self, GError **error)
{
    const DrvFileRestoreOptions *options = self->options;
    gboolean is_chosen = options->id || options->at != DRV_LAST_TIME;
    g_autofree char *unfinished = is_chosen ? NULL : find_unfinished(self);

    self->point = drv_file_backups_choose(self->backups, options->id ?: unfinished, options->at, error);
    if (!self->point)
        return FALSE;
    if (!is_chosen && !unfinished && !drv_file_shrink_expect_none(self->backups, self->point, error))
        return FALSE;
    if (self->spec.dry_run)
        return TRUE;
    self->point_lock = drv_point_lock_for_reading(self->backups, self->point->id, error);
    return self->point_lock && drv_file_backups_choose(self->backups, self->point->id, 0, error);
}

/* As in a copy, one file goes into a directory. Its name is settled here, since the state lies beside it. */
static gboolean open_tree(Restore *self, GError **error)
{
    const DrvLocation *to = &self->spec.destination;

    if (!drv_manifest_reader_load(&self->reader, self->point, error))
        return FALSE;
    self->tree = drv_index_storage_open(self->backups, self->reader.index, self->options->path);
    g_autoptr(DrvEntry) root = drv_storage_find(self->tree.storage, self->tree.path, error);
    if (!root && !*error) {
        drv_error_set(error, DRV_ERROR_NOT_FOUND, "backup %s has no %s", self->point->id, self->options->path);
        drv_error_set_hint(error, "write the path below the source; drover list BACKUPS PATH shows which have it");
    }
    if (!root)
        return FALSE;
    g_autoptr(DrvEntry) found = root->type == DRV_ENTRY_FILE ? drv_storage_find(to->storage, to->path, error) : NULL;
    if (*error)
        return FALSE;
    gboolean is_directory =
        found ? found->type == DRV_ENTRY_DIRECTORY : self->spec.layout.single_file == DRV_FILE_INTO_DIRECTORY;
    self->destination = drv_path_join(to->path, root->type == DRV_ENTRY_FILE && is_directory ? root->name : "");
    self->folder = drv_state_folder_new(to->storage, self->destination, root->type);
    self->folder->mode = drv_state_mode_for(root);
    self->spec.layout.single_file = DRV_FILE_AS_FOUND;
    self->spec.source = self->tree;
    self->spec.destination.path = self->destination;
    return TRUE;
}

static gboolean prepare_destination(Restore *self, GError **error)
{
    const DrvLocation *to = &self->spec.destination;

    if (!self->spec.dry_run && !(self->spec.lock = drv_writer_lock_acquire(self->folder, error)))
        return drv_prefix(error, "cannot lock %s%s: ", to->storage->url, to->path);
    if (self->options->overwrites)
        return TRUE;
    self->new_paths = drv_new_paths_find(&self->spec, self->folder, self->backups->tag, self->point->id, error);
    return self->new_paths != NULL;
}

static DrvVerdict filter(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data, GError **error)
{
    const DrvCopyHooks *own = &((const Restore *)data)->filter;

    return own->filter ? own->filter(path, entry, is_source, own->data, error) : DRV_TAKE;
}

static gboolean was_there_before(const char *path, gpointer data)
{
    return !drv_new_paths_cover(((const Restore *)data)->new_paths, path);
}

static void count_conflict(const DrvOutcome *outcome, gpointer data)
{
    Restore *self = data;

    self->conflicts += outcome->status == DRV_FAILED && drv_error_is(outcome->error, DRV_ERROR_EXISTS);
}

static gboolean copy(Restore *self, DrvReport *report, GError **error)
{
    DrvCopySpec *spec = &self->spec;

    spec->hooks = (DrvCopyHooks){.filter = filter, .on_file = count_conflict, .data = self};
    spec->hooks.keeps_attributes = self->new_paths ? was_there_before : NULL;
    spec->existing =
        (DrvExistingRules){DRV_EQUAL_BY_CHECKSUM, self->new_paths ? DRV_EXISTING_REFUSE : DRV_EXISTING_REPLACE};
    spec->expects_files = self->filter.filter != NULL;
    spec->write.records_mtime = TRUE;
    if (!drv_failpoint("restoring", error) || !drv_copy_run(spec, report, error) || !drv_proceed(error))
        return FALSE;
    gboolean is_finished = spec->lock && report->errors == self->conflicts;
    if (is_finished && !(drv_failpoint("restored", error) && drv_new_paths_remove(spec->lock, error)))
        return FALSE;
    if (self->conflicts == 0)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "files that exist with other contents were not replaced");
    return drv_hint(error, "restore to a new directory, or add --overwrite");
}

gboolean drv_file_restore(const DrvCopySpec *spec, const DrvFileRestoreOptions *options, DrvReport *report,
                          GError **error)
{
    g_auto(Restore) self = {.spec = *spec, .options = options, .filter = spec->hooks};

    self.spec.limits.memory -= DRV_FILE_BACKUP_MEMORY;
    json_object_set_new(report->results, "backup", json_null());
    if (!open_backups(&self, error) || !choose_point(&self, error) || !open_tree(&self, error))
        return FALSE;
    json_object_set_new(report->results, "backup", json_string(self.point->id));
    drv_report_set_places(report, g_strdup(self.backups->url),
                          drv_storage_url(spec->destination.storage, spec->destination.path));
    return prepare_destination(&self, error) && copy(&self, report, error);
}
