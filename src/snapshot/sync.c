#include "snapshot/sync.h"

#include "base/context.h"
#include "base/failpoint.h"
#include "copy/attributes/modes.h"
#include "copy/engine.h"
#include "copy/plan/guards.h"
#include "snapshot/rewritten_files.h"
#include "snapshot/snapshot_dir.h"
#include "snapshot/open_files.h"
#include "snapshot/replay.h"
#include "snapshot/snapshot_growth.h"
#include "snapshot/sync_guards.h"
#include "snapshot/sync_marker.h"
#include "snapshot/target_check.h"
#include "snapshot/zones.h"

#define COMMAND "sync"
#define MEND "compare in full and mend the target with --reconcile"

typedef struct {
    const DrvSyncOptions *options;
    DrvDiffReplay replay;
    DrvSnapshotDir source, target; /* the target's has no root on a store without snapshots */
    json_t *marker, *saved;        /* the marker as it is to be, and as the target has it */
    gint64 synced_at;              /* when the target last equalled a snapshot, if it has none of its own */
    DrvOpenFiles *open_files;      /* at the new snapshot; or NULL */
} Sync;

static void sync_clear(Sync *self)
{
    drv_replay_clear(&self->replay);
    drv_snapshot_dir_clear(&self->source);
    drv_snapshot_dir_clear(&self->target);
    json_decref(self->marker);
    json_decref(self->saved);
    g_clear_pointer(&self->open_files, drv_open_files_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sync, sync_clear)

static char *name_prefix(const Sync *self)
{
    return g_strdup_printf("drover-%s-", drv_json_get_text(self->marker, "tag"));
}

/* Under one snapshottable directory, the two sides cannot share a name. */
static char *target_name(const Sync *self, const char *name)
{
    g_autofree char *inner =
        drv_storage_nesting(self->source.storage, self->source.root, self->target.storage, self->target.root);

    return g_strconcat(inner && !*inner ? "copy-" : "", name, NULL);
}

/* The target's snapshots need it before the engine would make it. See copy/execute/directories.h for its mode. */
static gboolean make_target(const DrvCopySpec *spec, GError **error)
{
    const DrvLocation *from = &spec->source, *to = &spec->destination;
    g_autoptr(DrvEntry) source = drv_storage_stat(from->storage, from->path, error);
    guint32 mode = 0;

    if (!source || !drv_storage_plain_mode(source, &mode, error))
        return drv_prefix(error, "cannot read %s%s: ", from->storage->url, from->path);
    if (spec->attributes.keep & (DRV_KEEP_MODE | DRV_KEEP_ACL))
        mode = drv_modes_for_any_group(mode);
    return drv_storage_mkdir_mode(to->storage, to->path, mode | 0700, error) ||
           drv_prefix(error, "cannot create %s%s: ", to->storage->url, to->path);
}

static gboolean find_snapshots(Sync *self, gboolean starts, GError **error)
{
    const DrvCopySpec *spec = &self->replay.spec;
    const DrvLocation *to = &spec->destination;

    if (!starts)
        return drv_snapshot_dir_find(&self->source, spec->source, error) &&
               drv_snapshot_dir_find(&self->target, *to, error);
    if (!drv_snapshot_dir_start(&self->source, spec->source, error))
        return FALSE;
    if (!drv_storage_can(to->storage, to->path, DRV_CAP_SNAPSHOTS))
        return TRUE;
    return make_target(spec, error) && drv_snapshot_dir_start(&self->target, *to, error);
}

static void note_permissions(Sync *self)
{
    if (self->source.was_allowed_now)
        json_object_set_new(self->marker, "allowed_source", drv_json_name(self->source.root));
    if (self->target.was_allowed_now)
        json_object_set_new(self->marker, "allowed_target", drv_json_name(self->target.root));
}

/* HDFS refuses while the directory has any snapshot, and then someone else needs the permission. */
static void take_back_permission(Sync *self, const DrvSnapshotDir *side, const char *field)
{
    g_autofree char *allowed = drv_json_get_name(self->marker, field);
    g_autoptr(GError) error = NULL;

    json_object_del(self->marker, field);
    if (allowed && g_strcmp0(allowed, side->root) == 0 &&
        !drv_storage_snapshot(side->storage, DRV_SNAPSHOT_DISALLOW, allowed, NULL, &error))
        drv_warn("snapshots of %s%s stay allowed: %s", side->storage->url, allowed, error->message);
}

static gboolean save_marker(Sync *self, GError **error)
{
    if (self->replay.spec.dry_run || json_equal(self->marker, self->saved))
        return TRUE;
    if (!drv_marker_save(self->replay.spec.lock, &drv_sync_marker_format, self->marker, error))
        return FALSE;
    json_decref(self->saved);
    self->saved = json_copy(self->marker);
    return TRUE;
}

/* That the snapshot of a marker or a journal is still the source's. */
static gboolean expect_snapshot(const Sync *self, const json_t *record, GError **error)
{
    g_autofree char *source = drv_json_get_name(record, "source");
    const char *name = drv_json_get_text(record, "to") ?: "?";
    gint64 stamp = 0;

    if (g_strcmp0(source, self->replay.spec.source.path) != 0 || !self->source.root)
        drv_error_set(error, DRV_ERROR_FAILED, "the target was synced from another source, %s", source ?: "?");
    else if (drv_snapshot_dir_stamp(&self->source, name, &stamp, error) &&
             stamp != drv_json_get_number(record, "stamp"))
        drv_error_set(error, DRV_ERROR_FAILED, "the source's snapshot %s was replaced", name);
    return !*error || drv_hint(error, MEND);
}

/* The target's snapshot, then the marker that names it, and only then do the saved steps go. After a kill between any
 * two, the next run finds the steps and repeats them, which changes nothing. */
static gboolean record(Sync *self, const DrvReplayJournal *journal, GError **error)
{
    static const char *const kept[] = {"source",     "to",         "stamp",   "length",
                                       "open_files", "was_walked", "choices", "filters"};
    const char *name = drv_json_get_text(journal->head, "to");
    g_autofree char *target_snapshot = self->target.root ? target_name(self, name) : NULL;
    DrvWriterLock *lock = self->replay.spec.lock;

    for (gsize i = 0; i < G_N_ELEMENTS(kept); i++)
        json_object_set(self->marker, kept[i], json_object_get(journal->head, kept[i]) ?: json_null());
    json_object_del(self->marker, "finished");
    drv_sync_marker_set_origin(self->marker, self->replay.spec.source);
    json_object_set_new(self->replay.report->results, "snapshot", json_string(name));
    if (target_snapshot &&
        (!drv_writer_lock_check(lock, error) || !drv_snapshot_dir_take(&self->target, target_snapshot, error)))
        return FALSE;
    g_clear_pointer(&self->saved, json_decref); /* its time counts too */
    if (!drv_failpoint("recording", error) || !save_marker(self, error))
        return FALSE;
    return drv_failpoint("recorded", error) && drv_replay_journal_remove(lock, error);
}

static gboolean add_open_files(const Sync *self, const char *snapshot, GError **error)
{
    const DrvDiffReplay *replay = &self->replay;

    if (!self->open_files)
        return TRUE;
    return replay->spec.dry_run ? drv_open_files_report(self->open_files, FALSE, replay->report, error)
                                : drv_open_files_copy(self->open_files, &replay->spec, snapshot, replay->report, error);
}

static gboolean finish(Sync *self, DrvReplayJournal *journal, GError **error)
{
    const char *from = drv_json_get_text(journal->head, "from"), *to = drv_json_get_text(journal->head, "to");
    g_autofree char *later = *to ? drv_snapshot_dir_path(&self->source, to) : g_strdup(self->replay.spec.source.path);
    g_autofree char *earlier = self->source.root ? drv_snapshot_dir_path(&self->source, from ?: "") : NULL;

    if (drv_replay_run(&self->replay, journal, (DrvLocation){self->source.storage, later}, earlier, error))
        return add_open_files(self, later, error) && (self->replay.spec.dry_run || record(self, journal, error));
    if (journal->is_resumed && drv_error_is(*error, DRV_ERROR_FAILED))
        drv_error_set_hint(error, "if the fault lies in the snapshot itself, start from a new one with --reconcile");
    return FALSE;
}

static gboolean finish_earlier(Sync *self, DrvReplayJournal *journal, GError **error)
{
    if (g_strcmp0(drv_json_get_text(journal->head, "command"), COMMAND) != 0)
        return drv_fail(error, DRV_ERROR_FAILED, "the target holds the unfinished work of distcp") ||
               drv_hint(error, "run that command again, or " MEND);
    drv_warn("an earlier run did not finish, so its work comes first");
    return expect_snapshot(self, journal->head, error) && finish(self, journal, error);
}

/* A diff is right only for a target that still equals its first snapshot. */
static gboolean expect_base(Sync *self, const char *base, GError **error)
{
    const DrvLocation *to = &self->replay.spec.destination;

    if (!expect_snapshot(self, self->marker, error))
        return FALSE;
    g_autofree char *target_snapshot = self->target.root ? target_name(self, base) : NULL;
    if (target_snapshot)
        return drv_snapshot_dir_expect_unchanged(&self->target, target_snapshot, self->replay.report, error) ||
               drv_hint(error, MEND);
    g_autoptr(DrvEntry) target = drv_replay_find(&self->replay, "", error);
    if (!*error && !target && drv_storage_can(to->storage, to->path, DRV_CAP_DIRECTORIES))
        return drv_fail(error, DRV_ERROR_FAILED, "%s%s is gone", to->storage->url, to->path) || drv_hint(error, MEND);
    return !*error && drv_sync_marker_time(self->replay.folder, &self->synced_at, error);
}

static gboolean take_snapshot(const Sync *self, json_t *head, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *prefix = name_prefix(self), *time = g_date_time_format(now, "%Y%m%d-%H%M%S.%f");
    g_autofree char *name = g_strconcat(prefix, time, NULL);
    gint64 stamp = 0;

    if (!drv_snapshot_dir_take(&self->source, name, error) || !drv_failpoint("snapshotted", error) ||
        !drv_snapshot_dir_stamp(&self->source, name, &stamp, error))
        return FALSE;
    return json_object_update_new(head, json_pack("{s:s, s:I}", "to", name, "stamp", (json_int_t)stamp)) == 0;
}

static gboolean needs_rescan(const Sync *self, const char *base, const json_t *head, DrvDiffPlan *plan)
{
    if (!json_equal(json_object_get(head, "choices"), json_object_get(self->marker, "choices")))
        return TRUE;
    if (self->options->finishes && self->replay.spec.attributes.keep)
        return TRUE; /* nor does a diff show a new mtime */
    return drv_snapshot_has_grown(&self->source, base, self->marker, drv_replay_renames(&self->replay) ? plan : NULL);
}

/* A target with snapshots has been compared with its own already, and --finish goes on to compare all. */
static gboolean expect_no_other_writer(const Sync *self, const json_t *head, DrvDiffPlan *plan, GError **error)
{
    if (!plan || drv_diff_plan_is_void(plan) || self->target.root)
        return TRUE;
    g_autofree char *base = drv_snapshot_dir_path(&self->source, drv_json_get_text(head, "from"));
    g_autofree char *next = drv_snapshot_dir_path(&self->source, drv_json_get_text(head, "to"));
    DrvTargetCheck check = {&self->replay.spec, self->replay.report, base, next, self->synced_at};
    gboolean is_spot_checked = !self->options->finishes && drv_sync_marker_has_filters(self->marker, self->options);

    if (drv_target_expect_safe(&check, plan, error) && (!is_spot_checked || drv_target_spot_check(&check, error)))
        return TRUE;
    return drv_error_is(*error, DRV_ERROR_CHANGED) && drv_hint(error, MEND);
}

static DrvReplayJournal *journal_new(const Sync *self, const char *base)
{
    const DrvCopySpec *spec = &self->replay.spec;
    g_autofree char *choices = drv_sync_marker_choices(self->options, spec->attributes.keep);
    json_t *head =
        json_pack("{s:s, s:o, s:s?, s:s, s:s, s:b}", "command", COMMAND, "source", drv_json_name(spec->source.path),
                  "from", base, "to", "", "choices", choices, DRV_REPLAY_DELETES, self->options->reconciles);

    drv_sync_marker_set_filters(head, self->options);
    return drv_replay_journal_new(head);
}

/* The marker has the tag before a snapshot carries it. The source may have been emptied since it was looked at. */
static gboolean start_snapshot(Sync *self, json_t *head, GError **error)
{
    const DrvCopySpec *spec = &self->replay.spec;

    if (spec->dry_run)
        return TRUE;
    if (!drv_json_get_text(self->marker, "origin"))
        drv_sync_marker_set_origin(self->marker, spec->source);
    if (!save_marker(self, error) || !take_snapshot(self, head, error))
        return FALSE;
    g_autofree char *tree = drv_snapshot_dir_path(&self->source, drv_json_get_text(head, "to"));
    return drv_sync_expect_files(spec, tree, self->replay.report, error);
}

static void note_copied(const DrvOutcome *outcome, gpointer open_files)
{
    if (outcome->status == DRV_COPIED)
        drv_open_files_note_copied(open_files, outcome->path);
}

/* --finish has found them before the snapshot, in which others may be open. */
static gboolean find_open_files(Sync *self, json_t *head, GError **error)
{
    DrvOpenFiles *at_snapshot = self->open_files ? NULL : drv_open_files_find(&self->replay.spec, error);

    self->open_files = self->open_files ?: at_snapshot;
    return self->open_files &&
           (self->replay.spec.dry_run || drv_snapshot_note_sizes(&self->source, at_snapshot, head, error));
}

static gboolean advance(Sync *self, const DrvReplayJournal *given_up, GError **error)
{
    g_autofree char *base = self->options->reconciles ? NULL : g_strdup(drv_json_get_text(self->marker, "to"));
    g_autoptr(DrvReplayJournal) journal = journal_new(self, base);

    if ((base && !expect_base(self, base, error)) || !start_snapshot(self, journal->head, error))
        return FALSE;
    if (!find_open_files(self, journal->head, error))
        return FALSE;
    const char *next = drv_json_get_text(journal->head, "to");
    g_autoptr(DrvDiffPlan) plan = base ? drv_snapshot_dir_plan(&self->source, base, next, FALSE, error) : NULL;
    if (plan)
        drv_rewritten_files_add(plan, &self->source, base, next, &self->replay.spec, error);
    if (*error || !expect_no_other_writer(self, journal->head, plan, error))
        return FALSE;
    drv_zones_inherit(journal, given_up);
    self->replay.on_file = note_copied;
    self->replay.on_file_data = self->open_files;
    json_object_set_new(journal->head, DRV_REPLAY_RESCANS,
                        json_boolean(plan && needs_rescan(self, base, journal->head, plan)));
    return drv_replay_prepare(&self->replay, journal, plan, error) && finish(self, journal, error);
}

/* The earlier run's renames are completed, so that nothing is copied again. What it parked for good goes at the end. */
static gboolean reconcile(Sync *self, DrvReplayJournal *earlier, GError **error)
{
    DrvDiffReplay replay = self->replay;

    replay.journal = earlier;
    replay.reconciles = TRUE;
    return (!earlier || replay.spec.dry_run || drv_replay_move(&replay, error)) && advance(self, earlier, error);
}

static gboolean prune(const Sync *self, guint64 keep, GError **error)
{
    const char *current = drv_json_get_text(self->marker, "to");
    g_autofree char *prefix = name_prefix(self);
    g_autofree char *target_prefix = self->target.root ? target_name(self, prefix) : NULL;
    g_autofree char *target_snapshot = target_prefix && current ? target_name(self, current) : NULL;

    if (!drv_failpoint("pruning", error) || !drv_writer_lock_check(self->replay.spec.lock, error))
        return FALSE;
    return (!self->source.root || drv_snapshot_dir_prune(&self->source, prefix, current, keep, error)) &&
           (!target_prefix || drv_snapshot_dir_prune(&self->target, target_prefix, target_snapshot, keep, error));
}

/* A marker of version 1 has no "keep". With one snapshot that was the default, and with more it is not known. */
static gboolean recall_keep(Sync *self, GError **error)
{
    g_autofree char *prefix = name_prefix(self);
    guint64 count = 0;

    if (json_object_get(self->marker, "keep"))
        return TRUE;
    if (self->source.root &&
        !drv_snapshot_dir_count(&self->source, prefix, drv_json_get_text(self->marker, "to"), &count, error))
        return FALSE;
    if (count <= 1)
        json_object_set_new(self->marker, "keep", json_integer(1));
    else if (!self->options->finishes)
        drv_warn("all of this target's snapshots are kept, until --keep says how many");
    return TRUE;
}

static guint64 kept_snapshots(const Sync *self)
{
    json_int_t keep = drv_json_get_number(self->marker, "keep");

    return keep > 0 ? (guint64)keep : G_MAXUINT64;
}

static gboolean remove_snapshots(Sync *self, GError **error)
{
    if (!prune(self, 0, error))
        return FALSE;
    take_back_permission(self, &self->source, "allowed_source");
    take_back_permission(self, &self->target, "allowed_target");
    return save_marker(self, error);
}

/* The marker goes first: without it, the next run would be a first one. */
static gboolean record_cut_over(Sync *self, GError **error)
{
    static const char *const obsolete[] = {"to", "stamp", "length", "choices", "filters"};
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y-%m-%dT%H:%M:%SZ");

    for (gsize i = 0; i < G_N_ELEMENTS(obsolete); i++)
        json_object_del(self->marker, obsolete[i]);
    json_object_set_new(self->marker, "finished", json_string(time));
    return save_marker(self, error) && remove_snapshots(self, error);
}

static gboolean fail_for_open_files(GError **error)
{
    g_prefix_error(error, "cannot finish: ");
    return drv_hint(error, "stop their writers; if one has died, run hdfs debug recoverLease -path FILE");
}

/* The comparison is with the live source, which also shows what is still being written there. */
static gboolean cut_over(Sync *self, GError **error)
{
    DrvReport *report = self->replay.report;
    DrvCopySpec spec = self->replay.spec;

    spec.mode = DRV_MODE_COMPARE;
    spec.expects_files = TRUE;
    spec.deletes.uses_trash = FALSE;
    if (!drv_copy_run(&spec, report, error))
        return FALSE;
    if (report->files_open > 0) {
        drv_error_set(error, DRV_ERROR_FAILED, "the source has files that are open for writing");
        return fail_for_open_files(error);
    }
    if (report->errors + report->differences > 0) {
        drv_warn("the snapshots and the state are kept; stop the source's writers, or add --reconcile");
        return TRUE;
    }
    return record_cut_over(self, error);
}

/* A --finish that was killed may have left snapshots. */
static gboolean handle_finished(Sync *self, GError **error)
{
    const DrvCopySpec *spec = &self->replay.spec;
    const char *time = drv_json_get_text(self->marker, "finished");
    g_autofree char *origin = drv_json_get_name(self->marker, "origin");

    if (!self->options->finishes || !drv_sync_marker_names(self->marker, spec->source)) {
        self->replay.report->stopped_by = "finished";
        drv_error_set(error, DRV_ERROR_FAILED,
                      "nothing was changed: the sync from %s to %s%s was finished at %s, and the target may be in use",
                      origin ?: "?", spec->destination.storage->url, spec->destination.path, time);
        return drv_hint(error, "remove this job; or to give up all that was written there since, add --reconcile");
    }
    json_object_set_new(self->replay.report->results, "finished_before", json_string(time));
    return spec->dry_run || (find_snapshots(self, FALSE, error) && remove_snapshots(self, error));
}

/* All that can be refused before anything is changed. */
static gboolean check_intent(Sync *self, gboolean is_resumed, GError **error)
{
    const DrvSyncOptions *options = self->options;
    DrvCopySpec *spec = &self->replay.spec;
    DrvReport *report = self->replay.report;
    gboolean is_first = !drv_json_get_text(self->marker, "to") && !is_resumed;

    if (!drv_sync_marker_check_direction(self->marker, spec, options->reconciles, error) ||
        !drv_sync_marker_remember(self->marker, options, &spec->attributes.keep, error))
        return FALSE;
    if ((options->reconciles && !drv_guard_root(spec, error)) ||
        !drv_sync_expect_files(spec, spec->source.path, report, error))
        return FALSE;
    gboolean has_new_filters = !drv_sync_marker_has_filters(self->marker, options);
    if ((has_new_filters || options->finishes || options->reconciles) && !drv_sync_expect_taken(spec, report, error))
        return FALSE;
    if (is_first && !options->reconciles && !drv_target_expect_none_newer(spec, report, error))
        return drv_error_is(*error, DRV_ERROR_CHANGED) &&
               drv_hint(error, "to make the target equal to the source all the same, add --reconcile");
    if (!options->finishes)
        return TRUE;
    self->open_files = drv_open_files_find(spec, error);
    return self->open_files &&
           (drv_open_files_report(self->open_files, TRUE, report, error) || fail_for_open_files(error));
}

static gboolean catch_up(Sync *self, DrvReplayJournal *earlier, GError **error)
{
    if (self->options->reconciles)
        return reconcile(self, earlier, error);
    if (earlier && !finish_earlier(self, earlier, error))
        return FALSE;
    return (earlier && self->replay.spec.dry_run) || advance(self, NULL, error);
}

gboolean drv_sync_run(const DrvCopySpec *spec, const DrvSyncOptions *options, DrvReport *report, GError **error)
{
    g_auto(Sync) self = {.options = options};

    json_object_update_new(report->results, json_pack("{s:n, s:i}", "snapshot", "renamed", 0));
    if (!drv_sync_check_ends(spec, error) || !drv_replay_open(&self.replay, spec, report, error))
        return FALSE;
    self.replay.spec.ignores_open_files = TRUE;
    if (!spec->yarn) /* only the driver could append, and it would then copy each replaced file that is longer, too */
        self.replay.spec.existing.policy = DRV_EXISTING_APPEND_IF_ALIKE;
    self.marker = drv_sync_marker_load(self.replay.folder, spec, error);
    g_autoptr(DrvReplayJournal) earlier = self.marker ? drv_replay_journal_load(self.replay.folder, error) : NULL;
    if (*error)
        return FALSE;
    self.saved = json_object_get(self.marker, "serial") ? json_copy(self.marker) : NULL;
    if (drv_json_get_text(self.marker, "finished") && !options->reconciles &&
        !earlier) /* that would be of a --reconcile */
        return handle_finished(&self, error);
    if (!check_intent(&self, earlier != NULL, error) || !find_snapshots(&self, !spec->dry_run, error))
        return FALSE;
    note_permissions(&self);
    if (!recall_keep(&self, error) || !catch_up(&self, earlier, error))
        return FALSE;
    if (spec->dry_run)
        return TRUE;
    return prune(&self, kept_snapshots(&self), error) && (!options->finishes || cut_over(&self, error));
}
