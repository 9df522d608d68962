#include "report/status.h"

#include "base/context.h"
#include "base/path.h"
#include "base/units.h"
#include "report/formats/format.h"
#include "report/runs.h"
#include "snapshot/sync_marker.h"
#include "state/journal.h"

typedef struct {
    DrvLocation target;
    DrvReport *report;
    DrvStateFolder *folder;
    json_t *marker, *runs; /* either may be NULL */
    char *holder;          /* of a live lock, as in "it is locked by …"; or NULL */
    gboolean is_unfinished;
} Status;

static void status_clear(Status *self)
{
    drv_state_folder_free(self->folder);
    json_decref(self->marker);
    json_decref(self->runs);
    g_free(self->holder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Status, status_clear)

static gboolean check_lock(Status *self, const char *directory, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (self->holder || drv_lock_expect_free(self->folder->storage, directory, &local))
        return TRUE;
    if (drv_error_is(local, DRV_ERROR_LOCKED))
        self->holder = g_strdup(local->message);
    return self->holder || drv_error_is(local, DRV_ERROR_DENIED) || drv_propagate(error, &local);
}

static gboolean find_work(Status *self, GError **error)
{
    g_autoptr(GPtrArray) journals = drv_journal_list(self->folder, error);
    g_autoptr(DrvEntry) steps = journals ? drv_state_folder_find(self->folder, "replay.jsonl", error) : NULL;

    if (!journals || *error)
        return FALSE;
    self->is_unfinished = journals->len > 0 || steps;
    for (char **place = self->folder->places; *place; place++)
        g_ptr_array_add(journals, drv_path_join(*place, "writer"));
    for (guint i = 0; i < journals->len; i++) {
        if (!check_lock(self, journals->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean load(Status *self, GError **error)
{
    self->marker = drv_marker_load(self->folder, &drv_sync_marker_format, error);
    if (drv_error_is_absence(*error))
        g_clear_error(error);
    self->runs = *error ? NULL : drv_runs_load(self->folder, error);
    return !*error && find_work(self, error);
}

static const char *text_of(const json_t *object, const char *key)
{
    return drv_json_get_text(object, key) ?: "?";
}

static const char *filter_note(const json_t *run)
{
    return drv_json_get_flag(run, "filtered") ? ", as far as its filters take it" : "";
}

/* FALSE if the marker is of a first run that has not succeeded. */
static gboolean tell_sync(Status *self, GError **error)
{
    const json_t *success = json_object_get(self->runs, "success");
    const char *snapshot = drv_json_get_text(self->marker, "to"),
               *cut_over = drv_json_get_text(self->marker, "finished");
    g_autofree char *origin = drv_json_get_name(self->marker, "origin") ?: drv_json_get_name(self->marker, "source");
    g_autofree char *taken =
        drv_report_time(CLAMP(drv_json_get_number(self->marker, "stamp"), 0, G_MAXINT64 / DRV_MS) * DRV_MS);
    gint64 saved = 0;

    if ((!snapshot && !cut_over) || !drv_sync_marker_time(self->folder, &saved, error))
        return FALSE;
    g_autofree char *since = drv_report_time(saved / 1000);
    json_t *fields =
        json_pack("{s:s, s:o, s:s?, s:s, s:s, s:s?}", "command", "sync", "source", drv_json_text(origin ?: "?"),
                  "snapshot", snapshot, "as_of", cut_over ?: taken, "since", cut_over ?: since, "cut_over", cut_over);
    if (cut_over)
        drv_report_result(self->report, "target", fields, "It was verified to equal %s%s, at the cut-over of %s.",
                          origin ?: "?", filter_note(success), cut_over);
    else
        drv_report_result(self->report, "target", fields, "It was made equal to %s as of %s (snapshot %s)%s, at %s.",
                          origin ?: "?", taken, snapshot, filter_note(success), since);
    return TRUE;
}

static void tell_copy(const Status *self, const json_t *run)
{
    json_t *fields = json_pack("{s:s, s:s, s:n, s:s, s:s, s:n}", "command", text_of(run, "command"), "source",
                               text_of(run, "source"), "snapshot", "as_of", text_of(run, "started"), "since",
                               text_of(run, "finished"), "cut_over");

    drv_report_result(self->report, "target", fields, "It was given a copy of %s as of %s%s, at %s.",
                      text_of(run, "source"), text_of(run, "started"), filter_note(run), text_of(run, "finished"));
}

static void tell_runs(const Status *self)
{
    const json_t *runs = json_object_get(self->runs, "runs");

    if (json_array_size(runs) > 0)
        drv_report_result(self->report, "heading", NULL, "%-20s  %-7s  %-9s  %9s  %10s  %7s  %6s  %s", "STARTED",
                          "COMMAND", "OUTCOME", "COPIED", "SIZE", "DELETED", "ERRORS", "BY");
    for (gsize i = 0; i < json_array_size(runs); i++) {
        json_t *run = json_array_get(runs, i);
        g_autofree char *size = drv_format_size(drv_json_get_number(run, "bytes_copied"));
        drv_report_result(self->report, "run", json_is_object(run) ? json_copy(run) : NULL,
                          "%-20s  %-7s  %-9s  %9" G_GINT64_FORMAT "  %10s  %7" G_GINT64_FORMAT "  %6" G_GINT64_FORMAT
                          "  %s@%s",
                          text_of(run, "started"), text_of(run, "command"), text_of(run, "outcome"),
                          drv_json_get_number(run, "files_copied"), size, drv_json_get_number(run, "files_deleted"),
                          drv_json_get_number(run, "errors"), text_of(run, "user"), text_of(run, "host"));
    }
}

/* A target on HDFS has a snapshot of its own, which shows any later change without a listing. */
static gboolean check_unchanged(const Status *self, GError **error)
{
    const char *name = drv_json_get_text(self->marker, "to");
    g_auto(DrvSnapshotDir) snapshots = {0};
    g_autoptr(GError) local = NULL;

    if (!name || !drv_snapshot_dir_find(&snapshots, self->target, error) || !snapshots.root)
        return !*error;
    g_autofree char *beside_source = g_strconcat("copy-", name, NULL);
    if (drv_snapshot_dir_stamp(&snapshots, beside_source, &(gint64){0}, &local))
        name = beside_source;
    g_clear_error(&local);
    if (drv_snapshot_dir_expect_unchanged(&snapshots, name, self->report, &local))
        drv_report_result(self->report, "unchanged", NULL, "Nothing has changed it since.");
    else if (self->report->differences == 0)
        drv_warn("cannot tell whether it has changed since: %s", local->message);
    return drv_proceed(error);
}

static gboolean judge(const Status *self, gboolean has_success, GError **error)
{
    const json_t *last = json_array_get(json_object_get(self->runs, "runs"), 0);

    if (self->holder) {
        drv_report_result(self->report, "running", NULL, "A run is under way: %s.", self->holder);
        return TRUE;
    }
    if (self->is_unfinished || !has_success)
        drv_error_set(error, DRV_ERROR_FAILED, "the last run did not finish");
    else if (last && !g_str_equal(text_of(last, "outcome"), "done"))
        drv_error_set(error, DRV_ERROR_FAILED, "the last run did not succeed");
    return *error ? drv_hint(error, "run its command again") : check_unchanged(self, error);
}

gboolean drv_status_of_target(DrvLocation target, DrvReport *report, gboolean *is_known, GError **error)
{
    g_auto(Status) self = {target, report,
                           .folder = drv_state_folder_new(target.storage, target.path, DRV_ENTRY_DIRECTORY)};

    if (!load(&self, error))
        return FALSE;
    *is_known = self.marker || self.runs || self.holder || self.is_unfinished;
    if (!*is_known)
        return TRUE;
    g_autoptr(DrvEntry) data = drv_storage_find(target.storage, target.path, error);
    if (*error)
        return FALSE;
    if (!data && !self.holder && !self.is_unfinished)
        return drv_fail(error, DRV_ERROR_FAILED, "it is gone, and only its state is left");
    const json_t *success = json_object_get(self.runs, "success");
    gboolean is_copy = json_is_object(success) && !g_str_equal(text_of(success, "command"), "sync");
    if (is_copy)
        tell_copy(&self, success);
    gboolean has_success = is_copy || tell_sync(&self, error);
    if (*error)
        return FALSE;
    if (is_copy)
        g_clear_pointer(&self.marker, json_decref); /* the copy came after any sync */
    tell_runs(&self);
    return judge(&self, has_success, error);
}
