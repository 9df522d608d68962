#include "copy/execute/worker.h"

#include "base/failpoint.h"
#include "copy/attributes/modes.h"
#include "copy/attributes/preserve.h"
#include "copy/commit/flush.h"
#include "copy/execute/append.h"
#include "copy/execute/compare.h"
#include "copy/execute/move.h"
#include "copy/execute/plaintext.h"
#include "copy/execute/success.h"
#include "copy/execute/transfer.h"
#include "copy/plan/plan.h"
#include "copy/plan/probe.h"
#include "copy/remote/remote.h"

typedef struct {
    DrvRun *run;
    GBytes *item;
    DrvAction action;
    const DrvCopyResult *task_result; /* on a file's second turn, or NULL */
    gboolean is_posted;               /* it will have one */
    gboolean stays_here;              /* it is not for a task */
} Work;

static gboolean post(Work *self, gboolean compares)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;
    const DrvCopyRequest request = {action->path,
                                    &action->source,
                                    action->has_destination ? &action->destination : NULL,
                                    .hidden = action->hidden,
                                    .compares = compares,
                                    .copies = !drv_run_compares(run) &&
                                              !(compares && run->spec->existing.policy == DRV_EXISTING_REFUSE),
                                    .is_deferred = run->commit.transaction != NULL};

    /* A task that compares goes on to copy. */
    if (run->remote && compares && !drv_plaintext_check(run, request.source, action->path, NULL))
        return FALSE;
    self->is_posted = run->remote && !self->task_result && !self->stays_here &&
                      (!compares || drv_compare_needs_crcs(run, request.source, &action->destination)) &&
                      drv_remote_submit(run->remote, &request, self->item);
    return self->is_posted;
}

static gboolean compare(const Work *self, DrvComparison *found, GError **error)
{
    return self->task_result ? drv_copy_result_compare(self->task_result, found, error)
                             : drv_compare(self->run, &self->action.source, &self->action.destination, found, error);
}

static void note_unlike(DrvRun *run, const char *path, const DrvComparison *found)
{
    gboolean by_size = found->difference == DRV_OTHER_SIZE;
    g_autofree char *detail =
        by_size ? g_strdup_printf("%" G_GUINT64_FORMAT " bytes in the source, %" G_GUINT64_FORMAT " in the destination",
                                  found->sizes[0], found->sizes[1])
                : g_strdup_printf("CRC32C %08x in the source, %08x in the destination", found->crcs[0], found->crcs[1]);

    drv_run_note_difference(run, by_size ? "size" : "checksum", path, DRV_ENTRY_FILE, detail);
}

static void fail_file(DrvRun *run, const DrvAction *action, const char *verb, DrvStorage *storage, const char *where,
                      GError **error)
{
    if (action->has_destination && drv_flush_is_in_doubt(run, &action->destination))
        run->commit.has_gaps = TRUE; /* so that the dead run's journal stays, and with it the doubt */
    if (drv_proceed(NULL)) {
        run->report->files_failed++;
        run->report->bytes_failed += action->source.size;
        drv_run_notify(run, &(DrvOutcome){DRV_FAILED, action->path, &action->source, NULL, FALSE, *error});
    }
    drv_run_fail(run, action->path, verb, storage, where, error);
}

static void fail_comparison(DrvRun *run, const DrvAction *action, const DrvComparison *found, GError **error)
{
    const DrvEntry *entry = found->destination_failed ? &action->destination : &action->source;

    fail_file(run, action, "read", entry->storage, entry->path, error);
}

static void note_open(DrvRun *run, const DrvEntry *source)
{
    run->report->files_open++;
    drv_warn("%s%s is open for writing", source->storage->url, source->path);
}

static void verify_contents(const Work *self)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;
    g_autoptr(GError) error = NULL;
    DrvComparison found;

    if (!compare(self, &found, &error)) {
        fail_comparison(run, action, &found, &error);
        return;
    }
    if (found.source_is_open && !(action->source.flags & DRV_IS_OPEN))
        note_open(run, &action->source);
    if (found.difference != DRV_SAME) {
        note_unlike(run, action->path, &found);
        return;
    }
    run->report->files_equal++;
    run->report->bytes_equal += found.sizes[0];
    drv_run_note_action(run, "compare", action->path, DRV_ENTRY_FILE, found.sizes[0]);
    if (!drv_preserve_existing(run, action->path, &action->source, &action->destination, &error))
        drv_run_fail(run, action->path, "compare the attributes of", run->to, action->destination.path, &error);
}

static void verify_file(Work *self)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;

    if (run->spec->mode == DRV_MODE_FIND_NEWER &&
        (action->destination.type != DRV_ENTRY_FILE || !drv_is_newer(run, &action->source, &action->destination)))
        return;
    if ((action->source.flags & DRV_IS_OPEN) && !self->task_result)
        note_open(run, &action->source);
    if (!action->has_destination) {
        drv_run_note_difference(run, "missing", action->path, DRV_ENTRY_FILE, NULL);
    } else if (action->destination.type != DRV_ENTRY_FILE) {
        drv_run_note_difference(run, "type", action->path, DRV_ENTRY_FILE,
                                "the destination has a link or a special file of that name");
    } else if (run->spec->dry_run) {
        drv_run_note_action(run, "compare", action->path, DRV_ENTRY_FILE, action->source.size);
    } else if (post(self, TRUE)) {
        return;
    } else {
        verify_contents(self);
    }
    run->report->bytes_done += self->task_result ? 0 : action->source.size;
}

/* A copy that cannot be read for damage is one that needs replacing. */
static gboolean needs_copy(Work *self)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;
    g_autoptr(GError) error = NULL;
    DrvComparison found;

    if (!action->has_destination || action->destination.type != DRV_ENTRY_FILE ||
        (self->task_result && !self->task_result->has_comparison))
        return TRUE;
    if (post(self, TRUE))
        return FALSE;
    if (compare(self, &found, &error)) {
        if (found.difference != DRV_SAME || drv_preserve_needs_rewrite(run, &action->source, &action->destination))
            return TRUE;
        drv_run_skip(run, action->path, &action->source, &action->destination, found.source_is_open);
        drv_modes_narrow(run, action);
        if (!drv_preserve_existing(run, action->path, &action->source, &action->destination, &error))
            drv_run_fail(run, action->path, "set the attributes of", run->to, action->destination.path, &error);
        else
            drv_move_conclude(run, &(DrvMoved){action->path, &action->source, action->path, found.source_is_open},
                              &action->destination);
        return FALSE;
    }
    gboolean is_damaged = drv_error_is(error, DRV_ERROR_CHECKSUM) || drv_error_is(error, DRV_ERROR_FAILED) ||
                          drv_error_is(error, DRV_ERROR_CHANGED);
    if (found.destination_failed && is_damaged && run->equality != DRV_EQUAL_BY_MTIME)
        return TRUE;
    fail_comparison(run, action, &found, &error);
    return FALSE;
}

static gboolean copy_file(Work *self)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;
    const DrvTransferOrder order = {action->path, &action->source,
                                    .destination = action->has_destination ? &action->destination : NULL,
                                    .hidden = action->hidden};
    DrvPublication publication = {.commit = run->commit.transaction};
    g_autoptr(GError) error = NULL;
    gboolean is_allowed = self->task_result || drv_plaintext_check(run, &action->source, action->path, &error);

    if (is_allowed && run->spec->dry_run) {
        run->report->files_copied++;
        run->report->bytes_copied += action->source.size;
        drv_run_note_action(run, "copy", action->path, DRV_ENTRY_FILE, action->source.size);
        return FALSE;
    }
    if (is_allowed && action->has_destination && run->spec->existing.policy == DRV_EXISTING_REFUSE)
        drv_error_set(&error, DRV_ERROR_EXISTS, "File exists");
    if (!error)
        drv_success_check(run, action->path, &error);
    if (!error && post(self, FALSE))
        return TRUE;
    if (!error && drv_transfer(run, order, self->task_result, &publication, &error)) {
        drv_move_conclude(run, &(DrvMoved){action->path, &action->source, action->path, publication.is_doubtful}, NULL);
        return TRUE;
    }
    g_autofree char *verb = g_strdup_printf("copy %s%s to", action->source.storage->url, action->source.path);
    g_autofree char *destination = drv_run_destination(run, action->path);
    fail_file(run, action, verb, run->to, destination, &error);
    return FALSE;
}

/* TRUE if bytes were written. */
static gboolean update_file(Work *self)
{
    DrvRun *run = self->run;
    DrvAction *action = &self->action;
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) settled = NULL;

    if (drv_success_defer(run, action->path, self->item)) {
        self->is_posted = TRUE;
        return FALSE;
    }
    gboolean appends = action->has_destination && drv_may_append(run, &action->source, &action->destination);
    gboolean is_in_doubt =
        action->has_destination && drv_equality_for(run, &action->source, &action->destination) != run->equality;
    /* What is written in place must have one writer, and a task knows of no doubts. */
    self->stays_here = appends || is_in_doubt;
    if (appends) {
        settled = drv_append_settle(run, &action->destination, &error);
        if (!settled) {
            fail_file(run, action, "close", run->to, action->destination.path, &error);
            return FALSE;
        }
        action->destination = *settled;
    }
    return needs_copy(self) && copy_file(self);
}

/* A task has counted the progress of a file that it had whole. */
void drv_settle_file(DrvRun *run, GBytes *item, const DrvCopyResult *task_result)
{
    Work self = {run, item, drv_action_unpack(item), .task_result = task_result};

    if (drv_run_compares(run))
        verify_file(&self);
    else if (!update_file(&self) && !self.is_posted)
        run->report->bytes_total -= self.action.source.size;
    run->report->files_done += task_result ? task_result->split_file != NULL : !self.is_posted;
}

static void sweep(DrvRun *run, const DrvAction *action)
{
    g_autoptr(GError) error = NULL;

    if (drv_failpoint("sweeping", &error) &&
        drv_storage_remove(run->to, action->destination.path, DRV_ENTRY_FILE, &error))
        return;
    run->commit.has_gaps = TRUE;
    drv_warn("cannot remove the temporary file %s%s: %s", run->to->url, action->destination.path, error->message);
}

void drv_work_on_file(GBytes *item, gpointer data)
{
    DrvRun *run = data;
    DrvAction action = drv_action_unpack(item);

    if (action.kind == DRV_ACTION_SWEEP) {
        sweep(run, &action);
    } else if (action.kind == DRV_ACTION_PROBE) {
        drv_probe(run, &action);
    } else if (action.kind == DRV_ACTION_EXTRA) {
        if (drv_plan_confirm_extra(run, action.path, DRV_ENTRY_FILE, &action.source))
            drv_run_delete_later(run, action.path, DRV_ENTRY_FILE);
    } else {
        drv_settle_file(run, item, NULL);
    }
}
