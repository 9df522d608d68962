#include "snapshot/sync.h"

#include "base/context.h"
#include "base/failpoint.h"
#include "base/path.h"
#include "copy/engine.h"
#include "snapshot/history.h"
#include "snapshot/replay.h"
#include "storage/overlap.h"
#include "storage/plaintext.h"

#define COMMAND "sync"
#define MEND "compare in full and mend the target with --reconcile"

/* "tag" is in the names of this target's snapshots. Once it equals one, the rest is as in that run's agenda:
 * "source", "to" (the snapshot), "stamp", "length" and "choices". */
static const DrvFormat marker_format = {"drover-sync", 1};

typedef struct {
    const DrvSyncOptions *options;
    DrvReplay replay;
    DrvHistory source, target; /* the target's has no root on a store without snapshots */
    json_t *marker;
} Sync;

static void sync_clear(Sync *self)
{
    drv_replay_clear(&self->replay);
    drv_history_clear(&self->source);
    drv_history_clear(&self->target);
    json_decref(self->marker);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sync, sync_clear)

static char *short_digest(const char *text)
{
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    digest[12] = 0;
    return digest;
}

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

static gboolean check_ends(const DrvCopySpec *spec, GError **error)
{
    const DrvLocation *from = &spec->source, *to = &spec->destination;

    if (!(drv_storage_caps(from->storage, from->path) & DRV_CAP_SNAPSHOTS))
        return drv_fail(error, DRV_ERROR_USAGE, "sync needs a source on HDFS") ||
               drv_hint(error, "for other sources, use drover copy --delete");
    if (spec->uses_trash && !(drv_storage_caps(to->storage, to->path) & DRV_CAP_TRASH))
        return drv_fail(error, DRV_ERROR_USAGE, "--trash needs a destination on HDFS");
    g_auto(DrvOverlap) overlap = {0};
    if (!drv_overlap_find(&overlap, *from, *to, !spec->dry_run, error))
        return FALSE;
    if (overlap.destination_in_source && overlap.source_in_destination)
        return drv_overlap_fail_same(to->storage, error);
    if (overlap.destination_in_source || overlap.source_in_destination)
        return drv_fail(error, DRV_ERROR_USAGE, "the source and the target must not lie in one another");
    g_autoptr(DrvEntry) source = drv_storage_stat(from->storage, from->path, error);
    if (!source)
        return drv_prefix(error, "cannot read %s%s: ", from->storage->url, from->path);
    if (!drv_plaintext_check_at(source, *to, error))
        return drv_prefix(error, "cannot copy %s%s: ", from->storage->url, from->path);
    g_autoptr(DrvEntry) target = drv_storage_find(to->storage, to->path, error);
    if (*error)
        return drv_prefix(error, "cannot use the destination %s%s: ", to->storage->url, to->path);
    return (source->type == DRV_ENTRY_DIRECTORY && (!target || target->type == DRV_ENTRY_DIRECTORY)) ||
           drv_fail(error, DRV_ERROR_FAILED, "the source and the target must be directories");
}

static gboolean find_histories(Sync *self, GError **error)
{
    const DrvCopySpec *spec = &self->replay.spec;
    const DrvLocation *to = &spec->destination;

    if (spec->dry_run)
        return drv_history_find(&self->source, spec->source, error) && drv_history_find(&self->target, *to, error);
    if (!drv_history_start(&self->source, spec->source, error))
        return FALSE;
    if (!(drv_storage_caps(to->storage, to->path) & DRV_CAP_SNAPSHOTS))
        return TRUE;
    return (drv_storage_mkdir(to->storage, to->path, error) ||
            drv_prefix(error, "cannot create %s%s: ", to->storage->url, to->path)) &&
           drv_history_start(&self->target, *to, error);
}

/* Leaves just the tag in the marker, which must be there before a snapshot carries it. */
static gboolean reset_marker(Sync *self, const char *tag, GError **error)
{
    json_t *marker = json_pack("{s:s}", "tag", tag);

    json_decref(self->marker);
    self->marker = marker;
    return self->replay.spec.dry_run || drv_marker_save(self->replay.spec.lock, &marker_format, marker, error);
}

/* A new tag follows from the two places, so that a target that starts afresh clears its old snapshots away. */
static gboolean load_marker(Sync *self, GError **error)
{
    const DrvCopySpec *spec = &self->replay.spec;
    const char *url = spec->destination.storage->url;

    self->marker = drv_marker_load(self->replay.folder, &marker_format, error);
    if (self->marker)
        return g_regex_match_simple("^[0-9a-f]{12}\\z", drv_json_get_text(self->marker, "tag") ?: "", 0, 0) ||
               drv_fail(error, DRV_ERROR_MALFORMED, "the target's %s marker is damaged", marker_format.name);
    if (!drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        return FALSE;
    g_clear_error(error);
    g_autofree char *places =
        g_strjoin("\n", spec->source.path, *url ? url : g_get_host_name(), spec->destination.path, NULL);
    g_autofree char *tag = short_digest(places);
    return reset_marker(self, tag, error);
}

/* That the snapshot of a marker or an agenda is still the source's. */
static gboolean expect_snapshot(const Sync *self, const json_t *record, GError **error)
{
    g_autofree char *source = drv_json_get_name(record, "source");
    const char *name = drv_json_get_text(record, "to") ?: "?";
    gint64 stamp = 0;

    if (g_strcmp0(source, self->replay.spec.source.path) != 0 || !self->source.root)
        drv_error_set(error, DRV_ERROR_FAILED, "the target was synced from another source, %s", source ?: "?");
    else if (drv_history_stamp(&self->source, name, &stamp, error) &&
             stamp != json_integer_value(json_object_get(record, "stamp")))
        drv_error_set(error, DRV_ERROR_FAILED, "the source's snapshot %s was replaced", name);
    return !*error || drv_hint(error, MEND);
}

static gboolean record(Sync *self, const DrvAgenda *agenda, GError **error)
{
    static const char *const kept[] = {"source", "to", "stamp", "length", "choices"};
    const char *name = drv_json_get_text(agenda->head, "to");
    g_autofree char *twin = self->target.root ? target_name(self, name) : NULL;
    DrvWriterLock *lock = self->replay.spec.lock;

    for (gsize i = 0; i < G_N_ELEMENTS(kept); i++)
        json_object_set(self->marker, kept[i], json_object_get(agenda->head, kept[i]));
    json_object_set_new(self->replay.report->results, "snapshot", json_string(name));
    return (!twin || (drv_writer_lock_check(lock, error) && drv_history_take(&self->target, twin, error))) &&
           drv_failpoint("recording", error) && drv_marker_save(lock, &marker_format, self->marker, error) &&
           drv_failpoint("recorded", error) && drv_agenda_remove(lock, error);
}

static gboolean finish(Sync *self, DrvAgenda *agenda, GError **error)
{
    const char *from = drv_json_get_text(agenda->head, "from"), *to = drv_json_get_text(agenda->head, "to");
    g_autofree char *later = *to ? drv_history_path(&self->source, to) : g_strdup(self->replay.spec.source.path);
    g_autofree char *earlier = self->source.root ? drv_history_path(&self->source, from ?: "") : NULL;

    if (drv_replay_run(&self->replay, agenda, (DrvLocation){self->source.storage, later}, earlier, error))
        return self->replay.spec.dry_run || record(self, agenda, error);
    if (agenda->is_resumed && drv_error_is(*error, DRV_ERROR_FAILED))
        drv_error_set_hint(error, "if the fault lies in the snapshot itself, start from a new one with --reconcile");
    return FALSE;
}

static gboolean finish_earlier(Sync *self, DrvAgenda *agenda, GError **error)
{
    if (g_strcmp0(drv_json_get_text(agenda->head, "command"), COMMAND) != 0)
        return drv_fail(error, DRV_ERROR_FAILED, "the target holds the unfinished work of distcp") ||
               drv_hint(error, "run that command again, or " MEND);
    drv_warn("an earlier run did not finish, so its work comes first");
    return expect_snapshot(self, agenda->head, error) && finish(self, agenda, error);
}

static gboolean expect_base(const Sync *self, const char *base, GError **error)
{
    const DrvLocation *to = &self->replay.spec.destination;

    if (!expect_snapshot(self, self->marker, error))
        return FALSE;
    g_autofree char *twin = self->target.root ? target_name(self, base) : NULL;
    if (twin)
        return drv_history_expect_unchanged(&self->target, twin, self->replay.report, error) || drv_hint(error, MEND);
    g_autoptr(DrvEntry) target = drv_replay_find(&self->replay, "", error);
    if (!*error && !target && (drv_storage_caps(to->storage, to->path) & DRV_CAP_DIRECTORIES))
        return drv_fail(error, DRV_ERROR_FAILED, "%s%s is gone", to->storage->url, to->path) || drv_hint(error, MEND);
    return !*error;
}

static gboolean take_snapshot(const Sync *self, json_t *head, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *prefix = name_prefix(self), *time = g_date_time_format(now, "%Y%m%d-%H%M%S.%f");
    g_autofree char *name = g_strconcat(prefix, time, NULL);
    gint64 stamp = 0, length = 0;

    if (!drv_history_take(&self->source, name, error) || !drv_failpoint("snapshotted", error) ||
        !drv_history_stamp(&self->source, name, &stamp, error) ||
        !drv_history_length(&self->source, name, &length, error))
        return FALSE;
    return json_object_update_new(head, json_pack("{s:s, s:I, s:I}", "to", name, "stamp", (json_int_t)stamp, "length",
                                                  (json_int_t)length)) == 0;
}

/* A file that was open at a snapshot goes on growing in it, and no diff shows that. The snapshot's length does. */
static gboolean needs_rescan(const Sync *self, const char *base, const json_t *head)
{
    g_autoptr(GError) ignored = NULL;
    gint64 length = 0;

    if (!json_equal(json_object_get(head, "choices"), json_object_get(self->marker, "choices")))
        return TRUE;
    return !drv_history_length(&self->source, base, &length, &ignored) ||
           length != json_integer_value(json_object_get(self->marker, "length"));
}

static gboolean advance(Sync *self, GError **error)
{
    const DrvCopySpec *spec = &self->replay.spec;
    g_autofree char *base = self->options->reconciles ? NULL : g_strdup(drv_json_get_text(self->marker, "to"));
    g_autofree char *choices = short_digest(self->options->choices);
    g_autoptr(DrvAgenda) agenda = drv_agenda_new(
        json_pack("{s:s, s:o, s:s?, s:s, s:s, s:b}", "command", COMMAND, "source", drv_json_name(spec->source.path),
                  "from", base, "to", "", "choices", choices, DRV_REPLAY_DELETES, self->options->reconciles));

    if ((base && !expect_base(self, base, error)) || (!spec->dry_run && !take_snapshot(self, agenda->head, error)))
        return FALSE;
    g_autoptr(DrvDiffPlan) plan =
        base ? drv_history_plan(&self->source, base, drv_json_get_text(agenda->head, "to"), FALSE, error) : NULL;
    json_object_set_new(agenda->head, DRV_REPLAY_RESCANS, json_boolean(plan && needs_rescan(self, base, agenda->head)));
    return !*error && drv_replay_survey(&self->replay, agenda, plan, error) && finish(self, agenda, error);
}

/* The earlier run's renames are completed, so that nothing is copied again. What it parked for good goes at the end. */
static gboolean reconcile(Sync *self, DrvAgenda *earlier, GError **error)
{
    return (!earlier || self->replay.spec.dry_run || drv_replay_move(&self->replay, earlier, error)) &&
           advance(self, error);
}

static gboolean prune(const Sync *self, guint64 keep, GError **error)
{
    const char *current = drv_json_get_text(self->marker, "to");
    g_autofree char *prefix = name_prefix(self);
    g_autofree char *twin_prefix = self->target.root ? target_name(self, prefix) : NULL;
    g_autofree char *twin = twin_prefix && current ? target_name(self, current) : NULL;

    return drv_failpoint("pruning", error) && drv_writer_lock_check(self->replay.spec.lock, error) &&
           drv_history_prune(&self->source, prefix, current, keep, error) &&
           (!twin_prefix || drv_history_prune(&self->target, twin_prefix, twin, keep, error));
}

/* The comparison is with the live source, which also shows what is still being written there. */
static gboolean cut_over(Sync *self, GError **error)
{
    DrvReport *report = self->replay.report;
    DrvCopySpec spec = self->replay.spec;
    g_autofree char *tag = g_strdup(drv_json_get_text(self->marker, "tag"));
    g_autofree char *file = g_strconcat(marker_format.name, ".json", NULL);

    spec.compares_only = TRUE;
    spec.uses_trash = FALSE;
    spec.keep = 0;
    if (!drv_copy_run(&spec, report, error))
        return FALSE;
    if (report->errors + report->differences > 0) {
        drv_warn("the snapshots and the state are kept; stop the source's writers, or add --reconcile");
        return TRUE;
    }
    return reset_marker(self, tag, error) && prune(self, 0, error) && drv_writer_lock_remove(spec.lock, file, error);
}

gboolean drv_sync_run(const DrvCopySpec *spec, const DrvSyncOptions *options, DrvReport *report, GError **error)
{
    g_auto(Sync) self = {.options = options};

    json_object_update_new(report->results, json_pack("{s:n, s:i}", "snapshot", "renamed", 0));
    if (!check_ends(spec, error) || !drv_replay_open(&self.replay, spec, report, error) ||
        !find_histories(&self, error) || !load_marker(&self, error))
        return FALSE;
    g_autoptr(DrvAgenda) earlier = drv_agenda_load(self.replay.folder, error);
    if (*error || (earlier && !options->reconciles && !finish_earlier(&self, earlier, error)))
        return FALSE;
    if (spec->dry_run && earlier && !options->reconciles)
        return TRUE;
    if (!(options->reconciles ? reconcile(&self, earlier, error) : advance(&self, error)))
        return FALSE;
    return spec->dry_run || (prune(&self, options->keep, error) && (!options->finishes || cut_over(&self, error)));
}
