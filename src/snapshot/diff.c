#include "snapshot/diff.h"

#include "base/context.h"
#include "base/failpoint.h"
#include "snapshot/grown_files.h"
#include "snapshot/rewritten_files.h"
#include "snapshot/snapshot_dir.h"
#include "snapshot/replay.h"

#define COMMAND "distcp"

/* The head of the latest finished journal, with a witness: one path that it renamed, and that file's id. */
static const DrvFormat marker_format = {"drover-diff", 1};

typedef struct {
    DrvDiffReplay replay;
    DrvSnapshotDir source, target;
    const char *from, *to;
    gboolean undoes;
    gint64 from_stamp, to_stamp;
    char *ids; /* of the two directories; a marker of other ones is stale */
} Diff;

static void diff_clear(Diff *self)
{
    drv_replay_clear(&self->replay);
    drv_snapshot_dir_clear(&self->source);
    drv_snapshot_dir_clear(&self->target);
    g_free(self->ids);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Diff, diff_clear)

static gboolean find_snapshots(DrvSnapshotDir *snapshots, DrvLocation directory, GError **error)
{
    if (!drv_snapshot_dir_find(snapshots, directory, error) || snapshots->root)
        return !*error;
    drv_error_set(error, DRV_ERROR_FAILED, "%s%s has no snapshots", directory.storage->url, directory.path);
    return drv_hint(error, "drover sync takes them by itself, and also writes to stores without any");
}

static gboolean identify(Diff *self, const DrvCopySpec *spec, GError **error)
{
    g_autoptr(DrvEntry) source = drv_storage_stat(spec->source.storage, spec->source.path, error);
    g_autoptr(DrvEntry) target =
        source ? drv_storage_stat(spec->destination.storage, spec->destination.path, error) : NULL;

    self->ids = target ? g_strconcat(source->version, " ", target->version, NULL) : NULL;
    return target || drv_prefix(error, "cannot read the %s: ", source ? "target" : "source");
}

static gboolean check_snapshots(Diff *self, DrvReport *report, GError **error)
{
    const DrvSnapshotDir *reporter = self->undoes ? &self->target : &self->source;
    gint64 later = 0;

    if (!drv_snapshot_dir_stamp(reporter, self->from, &self->from_stamp, error) ||
        !drv_snapshot_dir_stamp(reporter, self->to, &later, error) ||
        !drv_snapshot_dir_stamp(&self->source, self->to, &self->to_stamp, error)) {
        g_autoptr(GError) first = NULL; /* DistCp looks at the target's before it looks at these */
        if (drv_error_is(*error, DRV_ERROR_NOT_FOUND) &&
            drv_snapshot_dir_stamp(&self->target, self->from, &later, &first))
            report->stopped_by = "no-source";
        return FALSE;
    }
    return (self->undoes ? later <= self->from_stamp : self->from_stamp <= later) ||
           drv_fail(error, DRV_ERROR_FAILED, "the snapshot %s must be older than %s",
                    self->undoes ? self->to : self->from, self->undoes ? self->from : self->to);
}

static gboolean has_name(const json_t *object, const char *key, const char *name)
{
    g_autofree char *found = drv_json_get_name(object, key);

    return g_strcmp0(found, name) == 0;
}

static gboolean is_this_diff(const Diff *self, const json_t *head)
{
    return has_name(head, "from", self->from) && has_name(head, "to", self->to) &&
           drv_json_get_number(head, "stamp") == (*self->to ? self->to_stamp : self->from_stamp);
}

static gboolean note_witness(const DrvReplayStep *task, gpointer marker, G_GNUC_UNUSED GError **error)
{
    if (task->step.kind == DRV_STEP_PLACE && *task->id && !g_str_equal(task->step.before, task->step.after))
        json_object_update_new(
            marker, json_pack("{s:o, s:s}", "witness", drv_json_name(task->step.after), "witness_id", task->id));
    return TRUE;
}

static gboolean finish(const Diff *self, DrvReplayJournal *journal, GError **error)
{
    const DrvDiffReplay *replay = &self->replay;
    g_autofree char *to = drv_json_get_name(journal->head, "to");
    g_autofree char *path = drv_snapshot_dir_path(&self->source, to ?: "");
    g_autoptr(json_t) marker = json_copy(journal->head);

    json_object_del(marker, "format");
    json_object_del(marker, "version");
    if (!drv_replay_run(replay, journal, (DrvLocation){self->source.storage, path}, NULL, error))
        return FALSE;
    if (replay->spec.dry_run || !drv_replay_journal_each(journal, note_witness, marker, error))
        return !*error;
    /* The journal goes last: until then, the next run finishes this diff first. */
    return drv_marker_save_private(replay->spec.lock, &marker_format, marker, error) &&
           drv_failpoint("recorded", error) && drv_replay_journal_remove(replay->spec.lock, error);
}

static gboolean finish_earlier(const Diff *self, DrvReplayJournal *journal, GError **error)
{
    if (g_strcmp0(drv_json_get_text(journal->head, "command"), COMMAND) != 0 ||
        g_strcmp0(drv_json_get_text(journal->head, "ids"), self->ids) != 0) {
        drv_error_set(error, DRV_ERROR_FAILED, "the target holds the unfinished work of another command or source");
        return drv_hint(error, "run that command again, or drover sync --reconcile");
    }
    drv_warn("an earlier run did not finish, so its work comes first");
    return finish(self, journal, error) ||
           (drv_error_is(*error, DRV_ERROR_FAILED) &&
            drv_hint(error, "if it can never finish, drover sync --reconcile --finish mends the target in full"));
}

/* NULL without an error if there is none, or it speaks of other directories. */
static json_t *load_marker(const Diff *self, GError **error)
{
    g_autoptr(json_t) marker = drv_marker_load(self->replay.folder, &marker_format, error);

    if (drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        g_clear_error(error);
    return g_strcmp0(drv_json_get_text(marker, "ids"), self->ids) == 0 ? g_steal_pointer(&marker) : NULL;
}

/* A diff that is repeated must not swap two names back. */
static gboolean has_moved(const Diff *self, const json_t *marker, json_t *head, GError **error)
{
    g_autofree char *path = is_this_diff(self, marker) ? drv_json_get_name(marker, "witness") : NULL;
    g_autoptr(DrvEntry) witness = path ? drv_replay_find(&self->replay, path, error) : NULL;

    if (!witness || g_strcmp0(witness->version, drv_json_get_text(marker, "witness_id")) != 0)
        return FALSE;
    json_object_update_new(head,
                           json_pack("{s:o, s:s}", "witness", drv_json_name(path), "witness_id", witness->version));
    return TRUE;
}

static gboolean check_chain(const Diff *self, const json_t *marker, json_t *head, GError **error)
{
    g_autofree char *held = drv_json_get_name(marker, "to");
    gint64 stamp = drv_json_get_number(marker, "stamp");

    if (!held || self->undoes || (g_str_equal(held, self->from) && stamp == self->from_stamp))
        return TRUE;
    if (self->to_stamp < stamp) {
        drv_error_set(error, DRV_ERROR_FAILED,
                      "the target holds the later snapshot %s already, so this would go backwards", held);
        return drv_hint(error, "go back with -rdiff; if the target was reset by hand, remove %s/%s.json",
                        self->replay.folder->places[0], marker_format.name);
    }
    drv_warn("the target was last brought to %s, not to %s, so every path in the diff is compared",
             *held ? held : "the live tree", self->from);
    json_object_set_new(head, DRV_REPLAY_DOUBTS, json_true());
    json_object_set_new(head, DRV_REPLAY_NO_MOVES, json_boolean(has_moved(self, marker, head, error)));
    return !*error;
}

static gboolean start(const Diff *self, gboolean was_unfinished, GError **error)
{
    g_autoptr(json_t) marker = load_marker(self, error);
    g_autoptr(DrvReplayJournal) journal = drv_replay_journal_new(
        json_pack("{s:s, s:s, s:o, s:o, s:I}", "command", COMMAND, "ids", self->ids, "from", drv_json_name(self->from),
                  "to", drv_json_name(self->to), "stamp", (json_int_t)(*self->to ? self->to_stamp : self->from_stamp)));

    if (*error)
        return FALSE;
    gboolean checks_target = !was_unfinished && *self->from;
    if (checks_target && !drv_snapshot_dir_expect_unchanged(&self->target, self->from, self->replay.report, error))
        return marker && is_this_diff(self, marker) &&
               drv_hint(error, "this diff is applied already: take the target's snapshot %s, and go on from there",
                        self->to);
    if (!check_chain(self, marker, journal->head, error))
        return FALSE;
    const DrvSnapshotDir *reporter = self->undoes ? &self->target : &self->source;
    const char *earlier = self->undoes ? self->to : self->from, *later = self->undoes ? self->from : self->to;
    g_autoptr(DrvDiffPlan) plan = drv_snapshot_dir_plan(reporter, earlier, later, self->undoes, error);
    if (!plan || !drv_rewritten_files_add(plan, reporter, earlier, later, &self->replay.spec, error))
        return FALSE;
    gboolean may_have_grown = !self->undoes && *self->from && !drv_json_get_flag(journal->head, DRV_REPLAY_NO_MOVES);
    if (may_have_grown &&
        !drv_grown_files_add(plan, &self->source, self->from, self->to, self->replay.spec.destination, error))
        return FALSE;
    return drv_replay_prepare(&self->replay, journal, plan, error) && finish(self, journal, error);
}

gboolean drv_diff_run(const DrvCopySpec *spec, const char *from, const char *to, gboolean undoes, DrvReport *report,
                      GError **error)
{
    g_auto(Diff) self = {.from = from, .to = to, .undoes = undoes};

    if (!find_snapshots(&self.source, spec->source, error) || !find_snapshots(&self.target, spec->destination, error))
        return FALSE;
    if (!identify(&self, spec, error) || !check_snapshots(&self, report, error) ||
        !drv_replay_open(&self.replay, spec, report, error))
        return FALSE;
    g_autoptr(DrvReplayJournal) earlier = drv_replay_journal_load(self.replay.folder, error);
    if (*error || (earlier && !finish_earlier(&self, earlier, error)))
        return FALSE;
    return (earlier && is_this_diff(&self, earlier->head)) || start(&self, earlier && !undoes, error);
}
