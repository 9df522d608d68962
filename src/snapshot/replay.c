#include "snapshot/replay.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "base/thread.h"
#include "base/units.h"
#include "copy/engine.h"
#include "copy/execute/success.h"
#include "snapshot/zones.h"

typedef struct {
    const DrvDiffReplay *replay;
    const DrvReplayJournal *journal;
    DrvLocation source;
    const char *earlier;
    DrvSelection *selection;
    gboolean compares_renamed;
    gboolean is_before_rescan;

    DrvMutex mutex;
    DrvSpool *origins; /* the renames, backwards */
} Copy;

gboolean drv_replay_open(DrvDiffReplay *self, const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    const DrvLocation *to = &spec->destination;
    g_autoptr(DrvEntry) source = drv_storage_stat(spec->source.storage, spec->source.path, NULL);

    *self = (DrvDiffReplay){*spec, report, .folder = drv_state_folder_new(to->storage, to->path, DRV_ENTRY_DIRECTORY)};
    self->folder->mode = source ? drv_state_mode_for(source) : 0;
    if (!spec->dry_run)
        self->spec.lock = drv_writer_lock_acquire(self->folder, error);
    return !*error || drv_prefix(error, "cannot lock %s%s: ", to->storage->url, to->path);
}

void drv_replay_clear(DrvDiffReplay *self)
{
    g_clear_pointer(&self->spec.lock, drv_writer_lock_release);
    g_clear_pointer(&self->folder, drv_state_folder_free);
}

DrvEntry *drv_replay_find(const DrvDiffReplay *self, const char *path, GError **error)
{
    const DrvLocation *to = &self->spec.destination;
    g_autofree char *where = drv_path_join(to->path, path);
    DrvEntry *entry = drv_storage_expect_inside(to->storage, to->path, path, error)
                          ? drv_storage_find(to->storage, where, error)
                          : NULL;

    g_prefix_error(error, "cannot read %s%s: ", to->storage->url, where);
    return entry;
}

/* A directory that arrived whole needs no walk. */
static gboolean select_placed(Copy *self, const DrvReplayStep *task, GError **error)
{
    const DrvDiffReplay *replay = self->replay;
    const DrvStep *step = &task->step;
    gboolean trusts = *task->id && !self->compares_renamed;
    g_autoptr(DrvEntry) placed = trusts && !replay->spec.dry_run ? drv_replay_find(replay, step->after, error) : NULL;

    trusts &= replay->spec.dry_run || (placed && g_str_equal(placed->version, task->id));
    if (*error ||
        !drv_selection_add(self->selection, step->after, trusts ? DRV_REACH_ALONE : DRV_REACH_TREE, NULL, error))
        return FALSE;
    gboolean was_missing = drv_replay_renames(replay) && !*task->id;
    return was_missing || drv_spool_put_text(self->origins, step->after, step->before, error);
}

static gboolean select_task(const DrvReplayStep *task, gpointer data, GError **error)
{
    Copy *self = data;
    const DrvStep *step = &task->step;

    if (step->kind == DRV_STEP_PLACE)
        return select_placed(self, task, error);
    if (step->kind <= DRV_STEP_REMOVE)
        return drv_replay_renames(self->replay) ||
               drv_selection_add(self->selection, step->before, DRV_REACH_TREE, NULL, error);
    if (self->journal->is_resumed && !strstr(self->source.path, "/.snapshot/")) { /* the live tree has moved on */
        g_autofree char *path = drv_path_join(self->source.path, step->after);
        g_autoptr(DrvEntry) still = drv_storage_find(self->source.storage, path, error);
        if (!still)
            return !*error;
    }
    return drv_selection_add(self->selection, step->after,
                             step->kind == DRV_STEP_CREATE ? DRV_REACH_TREE : DRV_REACH_ITSELF, NULL, error);
}

/* Parking has changed the mtime of each zone that it used. */
static gboolean select_steps(Copy *self, GError **error)
{
    g_autoptr(GPtrArray) zones = drv_zones_list(self->journal);

    for (guint i = 0; self->replay->spec.attributes.keep && i < zones->len; i++) {
        g_autofree char *path = drv_path_join(self->source.path, zones->pdata[i]);
        g_autoptr(DrvEntry) kept = drv_storage_find(self->source.storage, path, error);
        if (*error || (kept && !drv_selection_add(self->selection, zones->pdata[i], DRV_REACH_ITSELF, NULL, error)))
            return FALSE;
    }
    return drv_replay_journal_each(self->journal, select_task, self, error);
}

static char *find_old_name(const char *path, gpointer data)
{
    Copy *self = data;

    DRV_GUARD(&self->mutex);
    g_autofree char *origin = drv_renames_apply(self->origins, path, NULL);
    return g_strcmp0(origin, path) != 0 ? g_steal_pointer(&origin) : NULL;
}

static gboolean is_rename_target(Copy *self, const char *path, GError **error)
{
    g_autoptr(GBytes) origin = NULL;

    DRV_GUARD(&self->mutex);
    return drv_spool_get(self->origins, path, strlen(path), &origin, error) && origin;
}

/* Of an object store, only what the earlier snapshot had is deleted. A dry run has renamed nothing, so it must not
 * take a new name for one that needs copying. */
static DrvVerdict filter_entry(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data,
                               GError **error)
{
    Copy *self = data;
    const DrvCopyHooks *hooks = &self->replay->spec.hooks;
    DrvVerdict verdict = hooks->filter ? hooks->filter(path, entry, is_source, hooks->data, error) : DRV_TAKE;

    if (verdict == DRV_LEAVE_OUT || !self->selection)
        return verdict;
    if (is_source && self->is_before_rescan && drv_is_published_last(path)) {
        g_autoptr(DrvEntry) published = drv_replay_find(self->replay, path, error);
        return published ? verdict : DRV_LEAVE_OUT; /* the rescan brings it, after the files that have grown */
    }
    if (is_source)
        return self->replay->spec.dry_run && drv_replay_renames(self->replay) && is_rename_target(self, path, error)
                   ? DRV_LEAVE_OUT
                   : verdict;
    g_autofree char *old = drv_path_join(self->earlier, path);
    g_autoptr(DrvEntry) was = drv_storage_find(self->source.storage, old, error);
    return was ? verdict : DRV_LEAVE_OUT;
}

static void on_file(const DrvOutcome *outcome, gpointer data)
{
    const DrvDiffReplay *replay = ((Copy *)data)->replay;
    const DrvCopyHooks *hooks = &replay->spec.hooks;

    if (replay->on_file)
        replay->on_file(outcome, replay->on_file_data);
    if (hooks->on_file)
        hooks->on_file(outcome, hooks->data);
}

/* After a rename, a filter may take what it left out before, and a sidecar must learn the new names. */
static gboolean copy_changes(const DrvDiffReplay *self, const DrvReplayJournal *journal, DrvLocation source,
                             const char *earlier, GError **error)
{
    DrvCopySpec spec = self->spec;
    gboolean is_whole = drv_json_get_flag(journal->head, DRV_REPLAY_WHOLE), renames = drv_replay_renames(self);
    gboolean has_sidecar = spec.attributes.keep && spec.attributes.uses_sidecar &&
                           !drv_storage_can(spec.destination.storage, spec.destination.path, DRV_CAP_CLUSTER);
    g_autoptr(DrvSelection) selection = is_whole ? NULL : drv_selection_new();
    g_autoptr(DrvSpool) origins = drv_spool_new(2 * DRV_MIB);
    Copy copy = {self, journal, source, earlier, selection, .origins = origins};

    copy.compares_renamed = drv_json_get_flag(journal->head, DRV_REPLAY_DOUBTS) || spec.hooks.filter || has_sidecar;
    copy.is_before_rescan = !is_whole && drv_json_get_flag(journal->head, DRV_REPLAY_RESCANS) && !spec.dry_run;
    spec.source = source;
    spec.selection = selection;
    spec.deletes.is_on = is_whole ? drv_json_get_flag(journal->head, DRV_REPLAY_DELETES) : !renames;
    spec.hooks = (DrvCopyHooks){filter_entry, renames ? NULL : find_old_name, on_file, .data = &copy};
    if ((selection && !select_steps(&copy, error)) || !drv_copy_run(&spec, self->report, error))
        return FALSE;
    if (!copy.is_before_rescan || self->report->errors > 0)
        return TRUE;
    spec.selection = copy.selection = NULL;
    spec.deletes.is_on = FALSE;
    /* A run that died in its rescan may have left a file on disk with its size and without its bytes. */
    gboolean is_write_back = drv_storage_can(spec.destination.storage, spec.destination.path, DRV_CAP_WRITE_BACK);
    spec.existing.equality = journal->is_resumed && is_write_back ? DRV_EQUAL_BY_CHECKSUM : DRV_EQUAL_BY_SIZE;
    return drv_copy_run(&spec, self->report, error);
}

/* What was deleted is only parked until the copy has succeeded, so a failed run has lost nothing. */
gboolean drv_replay_run(const DrvDiffReplay *self, DrvReplayJournal *journal, DrvLocation source, const char *earlier,
                        GError **error)
{
    DrvDiffReplay with_tree = *self;

    with_tree.tree = source.path;
    with_tree.journal = journal;
    if (!drv_replay_move(&with_tree, error) || !copy_changes(self, journal, source, earlier, error))
        return FALSE;
    if (self->report->errors > 0) {
        drv_error_set(error, DRV_ERROR_FAILED, "%s%s is not up to date yet, and nothing was deleted for good",
                      self->spec.destination.storage->url, self->spec.destination.path);
        return drv_hint(error, "mend the cause, and run the same command again");
    }
    return drv_failpoint("copied", error) && drv_replay_purge(&with_tree, error) && drv_failpoint("purged", error);
}
