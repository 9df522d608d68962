/* The phases of replay.h that rename and delete. What is parked lies in the destination itself, as .drover/parked/N,
 * since a rename may not be able to leave it. For the same reason, an encryption zone has such a folder of its own. */
#include "snapshot/replay.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/attributes/modes.h"
#include "copy/attributes/quotas.h"
#include "snapshot/zones.h"
#include "state/names.h"

#define PARKED DRV_STATE_INSIDE "/parked"

typedef struct {
    const DrvDiffReplay *replay;
    DrvReplayJournal *journal;
    DrvSpool *ids; /* by number, of what is to be placed */
    DrvZones *zones;
    guint64 deleted_files;
} Preparation;
static const DrvField id_fields[] = {DRV_FIELD(DrvReplayStep, id), {0}};

static DrvStorage *store(const DrvDiffReplay *self)
{
    return self->spec.destination.storage;
}

static char *locate(const DrvDiffReplay *self, const char *path)
{
    return drv_path_join(self->spec.destination.path, path);
}

/* A step's zone has its earlier name until all is parked, and its later one from when it is needed again. */
static char *parked_name(const DrvDiffReplay *self, const DrvReplayStep *task, gboolean is_later, const char *suffix)
{
    g_autofree char *zone = drv_zones_find(self->journal, task->step.before, is_later);
    g_autofree char *name = g_strdup_printf(PARKED "/%" G_GUINT64_FORMAT "%s", task->step.number, suffix);

    return drv_path_join(zone, name);
}

static gboolean is_excluded(const DrvDiffReplay *self, const char *path, const DrvEntry *entry, GError **error)
{
    const DrvCopyHooks *hooks = &self->spec.hooks;
    DrvVerdict verdict = hooks->filter ? hooks->filter(path, entry, FALSE, hooks->data, error) : DRV_TAKE;

    return verdict == DRV_LEAVE_OUT || (verdict == DRV_DESCEND && entry->type != DRV_ENTRY_DIRECTORY);
}

static gboolean count_entry(const DrvEntry *entry, gpointer data, G_GNUC_UNUSED GError **error)
{
    DrvReplayStep *task = data;

    ++*(entry->type == DRV_ENTRY_DIRECTORY ? &task->directories : &task->files);
    return TRUE;
}

static gboolean count_tree(const DrvEntry *entry, DrvReplayStep *task, GError **error)
{
    DrvUsage usage;

    if (entry->type != DRV_ENTRY_DIRECTORY || !drv_storage_can(entry->storage, entry->path, DRV_CAP_CLUSTER))
        return count_entry(entry, task, error) &&
               (entry->type != DRV_ENTRY_DIRECTORY ||
                drv_storage_walk(entry->storage, entry->path, count_entry, task, error));
    if (!drv_cluster_usage(entry->storage, entry->path, &usage, error))
        return drv_prefix(error, "cannot read %s%s: ", entry->storage->url, entry->path);
    task->files = usage.all.files - usage.in_snapshots.files;
    task->directories = usage.all.directories - usage.in_snapshots.directories;
    return TRUE;
}

/* What is excluded stays where it is. What is renamed to an excluded name or into another zone is removed. */
static gboolean prepare_parking(Preparation *self, DrvReplayStep task, GError **error)
{
    const DrvStep *step = &task.step;
    g_autoptr(DrvEntry) entry = drv_replay_find(self->replay, step->before, error);

    if (!entry || is_excluded(self->replay, step->before, entry, error) || *error)
        return !*error;
    task.id = entry->version;
    gboolean crosses = FALSE;
    if (!drv_zones_note(self->zones, step, &crosses, error))
        return FALSE;
    if (step->kind == DRV_STEP_PARK && (crosses || is_excluded(self->replay, step->after, entry, error)))
        task.step = (DrvStep){DRV_STEP_REMOVE, step->number, step->before, step->before};
    if (*error)
        return FALSE;
    if (!(step->kind == DRV_STEP_PARK
              ? drv_spool_put_record(self->ids, &step->number, sizeof step->number, id_fields, &task, error)
              : count_tree(entry, &task, error)))
        return FALSE;
    self->deleted_files += task.files;
    return drv_replay_journal_add(self->journal, &task, error);
}

static gboolean prepare_step(const DrvStep *step, gpointer data, GError **error)
{
    Preparation *self = data;
    DrvReplayStep task = {*step, .id = ""};
    g_autoptr(GBytes) id = NULL;

    if (step->kind <= DRV_STEP_REMOVE && drv_replay_renames(self->replay))
        return drv_json_get_flag(self->journal->head, DRV_REPLAY_NO_MOVES) || prepare_parking(self, task, error);
    if (step->kind == DRV_STEP_PLACE && !drv_spool_get(self->ids, &step->number, sizeof step->number, &id, error))
        return FALSE;
    if (id)
        drv_record_unpack(id_fields, id, &task);
    return drv_replay_journal_add(self->journal, &task, error);
}

gboolean drv_replay_prepare(const DrvDiffReplay *self, DrvReplayJournal *journal, DrvDiffPlan *plan, GError **error)
{
    g_autoptr(DrvSpool) ids = drv_spool_new(2 * DRV_MIB);
    g_autoptr(DrvZones) zones = drv_zones_new(self, plan, journal, error);
    Preparation preparation = {self, journal, ids, zones, 0};

    if (!zones)
        return FALSE;

    if (!plan || drv_diff_plan_is_void(plan))
        json_object_set_new(journal->head, DRV_REPLAY_WHOLE, json_true());
    if (plan && drv_diff_plan_is_void(plan))
        json_object_set_new(journal->head, DRV_REPLAY_DELETES, json_true());
    else if (plan && !drv_diff_plan_each(plan, prepare_step, &preparation, error))
        return FALSE;
    if (preparation.deleted_files > self->spec.deletes.max) {
        drv_error_set(error, DRV_ERROR_FAILED,
                      "nothing was changed: %" G_GUINT64_FORMAT
                      " files would be deleted, and --max-delete is %" G_GUINT64_FORMAT,
                      preparation.deleted_files, self->spec.deletes.max);
        return drv_hint(error, "see which with --dry-run and no limit; if that is right, raise the limit");
    }
    return self->spec.dry_run ||
           (drv_replay_journal_save(journal, self->spec.lock, error) && drv_failpoint("planned", error));
}

/* The mode for a directory that is made ahead of the copy. See copy/execute/directories.h. */
static guint32 mode_of_source(const DrvDiffReplay *self, const char *path)
{
    g_autofree char *where = drv_path_join(self->tree ?: self->spec.source.path, path);
    g_autoptr(DrvEntry) source = drv_storage_stat(self->spec.source.storage, where, NULL);
    guint32 mode = 0;

    if (!source || !drv_storage_plain_mode(source, &mode, NULL))
        return 0700;
    return (self->spec.attributes.keep & (DRV_KEEP_MODE | DRV_KEEP_ACL) ? drv_modes_for_any_group(mode) : mode) | 0700;
}

static gboolean make_like_source(const DrvDiffReplay *self, const char *path, GError **error)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *above = g_strndup(path, slash - path), *where = locate(self, above);
        if (!drv_storage_mkdir_mode(store(self), where, mode_of_source(self, above), error))
            return FALSE;
    }
    return TRUE;
}

/* What is parked has left the directories that guarded it. */
static gboolean make_parent(const DrvDiffReplay *self, const char *path, GError **error)
{
    g_autofree char *where = locate(self, path), *parent = drv_path_parent(where), *inside = drv_path_parent(parent);

    if (g_str_has_suffix(parent, "/" PARKED))
        return drv_storage_mkdir_mode(store(self), inside, drv_state_folder_mode(self->folder), error) &&
               drv_storage_mkdir_mode(store(self), parent, 0700, error);
    return self->spec.attributes.limits_modes ? make_like_source(self, path, error)
                                              : drv_storage_mkdir(store(self), parent, error);
}

static gboolean move_with_parent(const DrvDiffReplay *self, const char *from, const char *to, GError **error)
{
    g_autofree char *old = locate(self, from), *new = locate(self, to);

    return drv_storage_move(store(self), old, new, NULL) ||
           (make_parent(self, to, error) && drv_storage_move(store(self), old, new, error));
}

/* Quotas that the job keeps fit the tree as it will be, and not on the way there. */
static gboolean move_past_quotas(const DrvDiffReplay *self, const char *from, const char *to, GError **error)
{
    if (!drv_error_is(*error, DRV_ERROR_NO_SPACE) || !(self->spec.attributes.keep & DRV_KEEP_QUOTAS))
        return FALSE;
    g_clear_error(error);
    g_autoptr(GPtrArray) lifted = drv_quotas_lift(self->spec.destination, to, TRUE);
    gboolean is_moved = move_with_parent(self, from, to, error);
    DRV_GRACE_SCOPE();
    return drv_quotas_restore(store(self), lifted, is_moved ? error : NULL) && is_moved;
}

static gboolean move(const DrvDiffReplay *self, const char *from, const char *to, GError **error)
{
    if (!drv_writer_lock_check(self->spec.lock, error))
        return FALSE;
    if (move_with_parent(self, from, to, error) || move_past_quotas(self, from, to, error))
        return TRUE;
    g_autofree char *old = locate(self, from), *new = locate(self, to);
    if (drv_error_is(*error, DRV_ERROR_UNSUPPORTED) && self->reconciles) {
        g_clear_error(error); /* the full comparison that follows copies it */
        return TRUE;
    }
    if (drv_error_is(*error, DRV_ERROR_UNSUPPORTED))
        drv_error_set_hint(error, "compare in full and mend the target with drover sync --reconcile");
    return drv_prefix(error, "cannot move %s%s to %s: ", store(self)->url, old, new);
}

static void note(const DrvDiffReplay *self, const char *name, const DrvReplayStep *task)
{
    g_autofree char *path = g_strconcat(task->step.before, task->directories ? "/" : "", NULL);
    g_autofree char *detail = task->step.kind == DRV_STEP_PLACE ? g_strconcat("to ", task->step.after, NULL) : NULL;

    if (self->spec.dry_run || self->spec.verbose)
        self->report->event(&(DrvEvent){.type = DRV_EVENT_ACTION, .name = name, .path = path, .message = detail},
                            self->report->data);
}

/* For --report. A removal counts from when its path is parked, since something else may then take the name. */
static gboolean report_row(const DrvReplayStep *task, gpointer data, GError **error)
{
    const DrvDiffReplay *self = data;
    const DrvStep *step = &task->step;
    DrvReportRow row = {DRV_ROW_DELETED, task->directories ? DRV_ROW_DIRECTORY : DRV_ROW_FILE, .path = step->before};

    if (*task->id && step->kind == DRV_STEP_REMOVE)
        drv_report_row(self->report, &row);
    if (!*task->id || step->kind != DRV_STEP_PLACE)
        return TRUE;
    g_autoptr(DrvEntry) entry = drv_replay_find(self, self->spec.dry_run ? step->before : step->after, error);
    DrvRowKind kind = entry && entry->type == DRV_ENTRY_DIRECTORY ? DRV_ROW_DIRECTORY : DRV_ROW_FILE;
    drv_report_row(self->report, &(DrvReportRow){DRV_ROW_RENAMED, kind, step->after, .source_path = step->before});
    self->report->lists_all = FALSE; /* what it holds has no rows under the new name */
    return !*error;
}

/* A name with another id is a newcomer's, if ours is parked already. If not, a disk may just have got a new number. */
static gboolean park(const DrvReplayStep *task, gpointer data, GError **error)
{
    const DrvDiffReplay *self = data;
    g_autofree char *aside = parked_name(self, task, FALSE, "");
    g_autoptr(DrvEntry) entry =
        task->step.kind <= DRV_STEP_REMOVE ? drv_replay_find(self, task->step.before, error) : NULL;

    g_autoptr(DrvEntry) parked =
        entry && !g_str_equal(entry->version, task->id) ? drv_replay_find(self, aside, error) : NULL;

    if (!entry || parked || *error)
        return !*error;
    return move(self, task->step.before, aside, error) && drv_failpoint("parked", error);
}

/* Something that the diff knows nothing of may have the name, and is replaced. */
static gboolean place(const DrvReplayStep *task, gpointer data, GError **error)
{
    const DrvDiffReplay *self = data;
    g_autofree char *aside = parked_name(self, task, TRUE, ""), *replaced = parked_name(self, task, TRUE, ".replaced");

    if (task->step.kind != DRV_STEP_PLACE || !*task->id)
        return TRUE;
    g_autoptr(DrvEntry) parked = self->spec.dry_run ? NULL : drv_replay_find(self, aside, error);
    g_autoptr(DrvEntry) occupant = parked ? drv_replay_find(self, task->step.after, error) : NULL;
    if (*error || (occupant && !move(self, task->step.after, replaced, error)))
        return FALSE;
    if (parked && !move(self, aside, task->step.after, error))
        return FALSE;
    drv_report_add(self->report, "renamed", 1);
    note(self, "rename", task);
    return drv_failpoint("placed", error);
}

static gboolean find_parking(const DrvReplayStep *task, gpointer found, G_GNUC_UNUSED GError **error)
{
    *(gboolean *)found |= *task->id != 0;
    return TRUE;
}

gboolean drv_replay_move(const DrvDiffReplay *self, GError **error)
{
    DrvReplayJournal *journal = self->journal;
    gboolean has_moves = FALSE;

    if (!drv_replay_journal_each(journal, find_parking, &has_moves, error) || !has_moves)
        return !*error;
    /* Once something is placed, an old name may belong to another file, so parking must not be repeated. */
    gboolean parks = !self->spec.dry_run && !journal->is_parked;
    if (parks && !(drv_replay_journal_each(journal, park, (gpointer)self, error) &&
                   drv_replay_journal_set_parked(journal, self->spec.lock, error)))
        return FALSE;
    if (!drv_replay_journal_each(journal, place, (gpointer)self, error))
        return FALSE;
    return !drv_report_wants_rows(self->report) || drv_replay_journal_each(journal, report_row, (gpointer)self, error);
}

typedef struct {
    const DrvDiffReplay *replay;
    const DrvStep *step;
    const char *root; /* of the parked tree */
} Restore;

/* Puts back what is excluded, since a delete must spare that. */
static gboolean restore_excluded(const DrvEntry *entry, gpointer data, GError **error)
{
    const Restore *self = data;
    const char *rest = drv_path_below(self->root, entry->path);
    g_autofree char *before = drv_path_join(self->step->before, rest), *after = drv_path_join(self->step->after, rest);

    if (is_excluded(self->replay, before, entry, error) && !*error)
        return move(self->replay, drv_path_below(self->replay->spec.destination.path, entry->path), after, error);
    if (entry->type != DRV_ENTRY_DIRECTORY || *error)
        return !*error;
    return drv_storage_list_in_order(entry->storage, entry->path, restore_excluded, data, error);
}

static gboolean purge(const DrvReplayStep *task, gpointer data, GError **error)
{
    const DrvDiffReplay *self = data;
    gboolean is_removal = task->step.kind == DRV_STEP_REMOVE;
    g_autofree char *aside = parked_name(self, task, TRUE, is_removal ? "" : ".replaced");
    g_autofree char *name = locate(self, is_removal ? task->step.before : task->step.after);

    if (!*task->id || task->step.kind == DRV_STEP_PARK)
        return TRUE;
    if (is_removal) {
        self->report->files_deleted += task->files;
        self->report->directories_deleted += task->directories;
        note(self, "delete", task);
    }
    if (self->spec.dry_run || (!self->spec.hooks.filter && !self->spec.deletes.uses_trash))
        return TRUE;
    g_autoptr(DrvEntry) entry = drv_replay_find(self, aside, error);
    return entry ? (!is_removal || !self->spec.hooks.filter ||
                    restore_excluded(entry, &(Restore){self, &task->step, entry->path}, error)) &&
                       (!self->spec.deletes.uses_trash || drv_cluster_trash_as(store(self), entry->path, name, error))
                 : !*error;
}

/* `zone` is "" for the root. What a run parked that was then given up goes to the trash as a whole. */
static gboolean remove_parked(const DrvDiffReplay *self, const char *zone, GError **error)
{
    gboolean to_trash = self->spec.deletes.uses_trash && drv_json_get_flag(self->journal->head, DRV_REPLAY_WHOLE);
    g_autofree char *folder = drv_path_join(zone, PARKED);
    g_autoptr(DrvEntry) parked = drv_replay_find(self, folder, error);
    g_autoptr(DrvEntry) root = parked ? drv_replay_find(self, zone, error) : NULL;

    if (!root)
        return !*error;
    if (!drv_writer_lock_check(self->spec.lock, error) ||
        !(to_trash ? drv_storage_trash : drv_storage_remove_tree)(store(self), parked->path, error))
        return drv_prefix(error, "cannot delete %s%s: ", store(self)->url, parked->path);
    g_autofree char *inside = drv_path_parent(parked->path);
    drv_storage_remove(store(self), inside, DRV_ENTRY_DIRECTORY, NULL); /* unless the state folder is there */
    if (!(self->spec.attributes.keep & DRV_KEEP_TIMES) || (!*zone && !self->spec.attributes.keeps_root))
        return TRUE;
    if (!drv_storage_can(store(self), root->path, DRV_CAP_ATTRIBUTES))
        return TRUE;
    return drv_storage_set_attributes(store(self), root->path,
                                      &(DrvAttributes){.has_mtime = TRUE, .mtime = root->mtime}, error);
}

gboolean drv_replay_purge(const DrvDiffReplay *self, GError **error)
{
    g_autoptr(GPtrArray) zones = drv_zones_list(self->journal);

    if (!drv_replay_journal_each(self->journal, purge, (gpointer)self, error) || self->spec.dry_run ||
        !drv_replay_renames(self))
        return !*error;
    for (guint i = 0; i < zones->len; i++) {
        if (!remove_parked(self, zones->pdata[i], error))
            return FALSE;
    }
    return remove_parked(self, "", error);
}
