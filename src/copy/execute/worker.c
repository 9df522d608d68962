#include "copy/execute/worker.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "copy/attributes/modes.h"
#include "copy/attributes/preserve.h"
#include "copy/commit/committer.h"
#include "copy/commit/flush.h"
#include "copy/execute/append.h"
#include "copy/execute/delete.h"
#include "copy/execute/directories.h"
#include "copy/execute/move.h"
#include "copy/execute/success.h"
#include "copy/execute/transfer.h"
#include "copy/findings.h"
#include "copy/plan/plan.h"
#include "copy/plan/probe.h"
#include "copy/remote/remote.h"
#include "copy/report_rows.h"

typedef struct {
    DrvRun *run;
    GBytes *item;
    DrvAction action;
    const DrvCopyResult *task_result; /* on a file's second turn, or NULL */
    gboolean has_second_turn;         /* it is left to a task, or is a _SUCCESS file that waits */
    gboolean stays_here;              /* it is not for a task */
} Work;

static gboolean check_source(G_GNUC_UNUSED const char *path, const DrvEntry *source, gpointer data, GError **error)
{
    const Work *self = data;
    gboolean is_converted = self->action.origin.conversion != DRV_AS_IS;

    if (!drv_run_check_plaintext(self->run, source, self->action.path, error))
        return FALSE;
    return !drv_run_moves(self->run) || drv_move_check_source(self->run, source, is_converted, error);
}

static gboolean check_sources(Work *self, GError **error)
{
    return self->task_result || drv_action_each_source(&self->action, check_source, self, error);
}

/* Copying a file again does no harm, but joining it again would. So each joined file of a move has a commit. */
static gboolean has_own_commit(const Work *self)
{
    return drv_run_moves(self->run) && self->action.origin.conversion == DRV_JOINED &&
           !drv_committer_transaction(self->run);
}

/* TRUE: a task on YARN will compare the file or copy it. One that compares goes on to copy. */
static gboolean submit(Work *self, gboolean compares)
{
    DrvRun *run = self->run;
    gboolean refuses = compares && run->spec->existing.policy == DRV_EXISTING_REFUSE;
    const DrvCopyRequest request = {&self->action, compares, .copies = !drv_run_compares(run) && !refuses,
                                    .is_deferred = drv_committer_transaction(run) || has_own_commit(self)};

    if (!run->remote || self->task_result || self->stays_here)
        return FALSE;
    if (compares && !drv_compare_needs_crcs(run, &self->action))
        return FALSE;
    if (compares && !drv_run_moves(run) && !check_sources(self, NULL))
        return FALSE; /* it fails only if it turns out to need a copy */
    self->has_second_turn = drv_remote_submit(run->remote, &request, self->item);
    return self->has_second_turn;
}

static gboolean compare(const Work *self, DrvComparison *found, GError **error)
{
    return self->task_result ? drv_copy_result_compare(self->task_result, found, error)
                             : drv_compare(self->run, &self->action, found, error);
}

static void fail_file(const Work *self, const char *verb, DrvStorage *storage, const char *where, GError **error)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;

    if (action->has_destination && drv_flush_is_in_doubt(run, &action->destination))
        drv_committer_note_gap(run); /* so that the dead run's journal stays, and with it the doubt */
    if (drv_proceed(NULL)) {
        run->report->files_failed += drv_action_count(action);
        run->report->bytes_failed += drv_action_bytes(action);
        drv_rows_note_problem(run, action, DRV_ROW_FAILED);
        drv_run_notify_all(run, action, (DrvOutcome){DRV_FAILED, .error = *error});
    }
    drv_run_fail(run, action->path, verb, storage, where, error);
}

/* As in "cannot copy SOURCE and 2 more to DESTINATION". */
static void fail_pair(const Work *self, const char *verb, const char *preposition, GError **error)
{
    const DrvEntry *source = &self->action.source;
    guint64 others = drv_action_count(&self->action) - 1;
    g_autofree char *more = others ? g_strdup_printf(" and %" G_GUINT64_FORMAT " more", others) : g_strdup("");
    g_autofree char *phrase = g_strconcat(verb, " ", source->storage->url, source->path, more, " ", preposition, NULL);
    g_autofree char *destination = drv_run_destination(self->run, self->action.path);

    fail_file(self, phrase, self->run->to, destination, error);
}

static void fail_comparison(const Work *self, const DrvComparison *found, GError **error)
{
    const DrvEntry *entry = found->destination_failed ? &self->action.destination : &self->action.source;

    if (self->action.origin.conversion == DRV_AS_IS)
        fail_file(self, "read", entry->storage, entry->path, error);
    else
        fail_pair(self, "compare", "with", error);
}

static void note_open(DrvRun *run, const DrvEntry *source)
{
    run->report->files_open++;
    drv_warn("%s%s is open for writing", source->storage->url, source->path);
}

static char *describe_difference(const DrvComparison *found)
{
    if (found->difference == DRV_OTHER_SIZE)
        return g_strdup_printf("%" G_GUINT64_FORMAT " bytes in the source, %" G_GUINT64_FORMAT " in the destination",
                               found->sizes[0], found->sizes[1]);
    return g_strdup_printf("CRC32C %08x in the source, %08x in the destination", found->crcs[0], found->crcs[1]);
}

static void verify_contents(const Work *self)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;
    g_autoptr(GError) error = NULL;
    DrvComparison found;

    gboolean is_compared = compare(self, &found, &error);
    /* Jindo DistCp counts a damaged copy as one that differs, and lists it to be copied again. */
    if (run->bulk && found.destination_failed && drv_error_is(error, DRV_ERROR_CHECKSUM)) {
        found.difference = DRV_OTHER_CHECKSUM;
    } else if (!is_compared) {
        fail_comparison(self, &found, &error);
        return;
    }
    if (found.source_is_open && !(action->source.flags & DRV_IS_OPEN))
        note_open(run, &action->source);
    drv_rows_note_compared(run, action, &found);
    drv_run_notify_all(run, action, (DrvOutcome){DRV_COMPARED, .difference = found.difference});
    if (found.difference != DRV_SAME) {
        g_autofree char *detail = run->bulk ? NULL : describe_difference(&found);
        drv_run_note_difference(run, found.difference == DRV_OTHER_SIZE ? "size" : "checksum", action->path,
                                DRV_ENTRY_FILE, detail);
        return;
    }
    run->report->files_equal += drv_action_count(action);
    run->report->bytes_equal += found.sizes[0];
    drv_run_note_action(run, "compare", action->path, DRV_ENTRY_FILE, found.sizes[0]);
    if (!drv_preserve_existing(run, action, &error))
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
        drv_rows_note_problem(run, action, DRV_ROW_MISSING);
        drv_run_notify_all(run, action, (DrvOutcome){DRV_COMPARED, .difference = DRV_MISSING});
        drv_run_note_difference(run, "missing", action->path, DRV_ENTRY_FILE, NULL);
    } else if (action->destination.type != DRV_ENTRY_FILE) {
        drv_run_note_difference(run, "type", action->path, DRV_ENTRY_FILE,
                                "the destination has a link or a special file of that name");
    } else if (run->spec->dry_run) {
        drv_run_note_action(run, "compare", action->path, DRV_ENTRY_FILE, drv_action_bytes(action));
    } else if (submit(self, TRUE)) {
        return;
    } else {
        verify_contents(self);
    }
    run->report->bytes_done += self->task_result ? 0 : drv_action_bytes(action);
}

/* A link or a second name of the store can make the copy the source itself, and a move must not delete that. */
static gboolean may_be_equal(const Work *self)
{
    const DrvAction *action = &self->action;

    if (!action->has_destination || action->destination.type != DRV_ENTRY_FILE ||
        self->run->equality == DRV_EQUAL_NEVER)
        return FALSE;
    if (self->task_result)
        return self->task_result->has_comparison;
    if (!drv_run_moves(self->run))
        return TRUE;
    if (drv_entry_is_same(&action->source, &action->destination))
        return FALSE;
    return action->origin.conversion != DRV_AS_IS || drv_move_has_metadata(&action->source, &action->destination);
}

static void skip_file(const Work *self, gboolean was_open)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;
    const DrvPublication publication = {.commit = drv_committer_transaction(run), .is_doubtful = was_open};
    g_autoptr(GError) error = NULL;

    drv_run_skip(run, action, was_open);
    if (drv_run_keeps_attributes(run, action))
        return;
    drv_modes_narrow(run, action);
    if (!drv_preserve_existing(run, action, &error))
        drv_run_fail(run, action->path, "set the attributes of", run->to, action->destination.path, &error);
    else if (!drv_move_sources(run, action, &publication, TRUE, &error))
        drv_run_fail(run, action->path, "move the source of", run->to, action->destination.path, &error);
}

/* A copy that cannot be read for damage is one that needs replacing. */
static gboolean needs_copy(Work *self)
{
    DrvRun *run = self->run;
    g_autoptr(GError) error = NULL;
    DrvComparison found;

    if (!may_be_equal(self))
        return TRUE;
    if (submit(self, TRUE))
        return FALSE;
    if (compare(self, &found, &error)) {
        if (found.difference != DRV_SAME)
            return TRUE;
        if (!drv_run_keeps_attributes(run, &self->action) &&
            drv_preserve_needs_rewrite(run, &self->action.source, &self->action.destination))
            return TRUE;
        drv_rows_note_compared(run, &self->action, &found);
        skip_file(self, found.source_is_open);
        return FALSE;
    }
    gboolean is_damaged = drv_error_is(error, DRV_ERROR_CHECKSUM) || drv_error_is(error, DRV_ERROR_FAILED) ||
                          drv_error_is(error, DRV_ERROR_CHANGED);
    if (found.destination_failed && is_damaged && run->equality != DRV_EQUAL_BY_MTIME)
        return TRUE;
    fail_comparison(self, &found, &error);
    return FALSE;
}

static gboolean copy_file(Work *self, GError **error)
{
    DrvRun *run = self->run;
    const DrvAction *action = &self->action;
    DrvPublication publication = {.commit = drv_committer_transaction(run)};
    g_autoptr(DrvCommit) own = NULL;

    if (!drv_run_moves(run) && !check_sources(self, error))
        return FALSE;
    if (action->has_destination && run->spec->existing.policy == DRV_EXISTING_REFUSE)
        return drv_fail(error, DRV_ERROR_EXISTS, "File exists");
    if (run->spec->dry_run) {
        run->report->files_copied += drv_action_count(action);
        run->report->bytes_copied += drv_action_bytes(action);
        drv_rows_note_copied(run, action, NULL);
        drv_run_note_action(run, "copy", action->path, DRV_ENTRY_FILE, drv_action_bytes(action));
        return drv_move_sources(run, action, &publication, FALSE, error);
    }
    if (!drv_success_check(run, action->path, error))
        return FALSE;
    if (submit(self, FALSE))
        return TRUE;
    if (has_own_commit(self) && !(publication.commit = own = drv_commit_new(run, error)))
        return FALSE;
    if (!drv_transfer(run, action, self->task_result, &publication, error))
        return FALSE;
    return drv_move_sources(run, action, &publication, FALSE, error) && (!own || drv_commit_execute(own, error));
}

/* A move checks its sources before any comparison, since it deletes those that are equal too. */
static gboolean prepare(Work *self, GError **error)
{
    DrvAction *action = &self->action;
    guint32 hidden = action->hidden;

    if (drv_run_moves(self->run) && !check_sources(self, error))
        return FALSE;
    if (action->may_lack_parent &&
        !drv_directory_provide_parents(self->run, action->path, action->source.path, &hidden))
        return drv_fail(error, DRV_ERROR_FAILED, "its directory is not there");
    action->hidden = hidden;
    return TRUE;
}

/* TRUE if bytes were written. */
static gboolean update_file(Work *self)
{
    DrvRun *run = self->run;
    DrvAction *action = &self->action;
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) closed = NULL;

    gboolean is_in_vain = run->bulk && drv_committer_transaction(run) && drv_run_has_errors(run);
    if (is_in_vain && !self->task_result)
        return FALSE; /* it would only be discarded */
    self->has_second_turn = drv_success_defer(run, action);
    if (self->has_second_turn)
        return FALSE;
    gboolean appends = drv_may_append(run, &action->source, drv_action_destination(action));
    gboolean is_in_doubt =
        action->has_destination && drv_equality_for(run, &action->source, &action->destination) != run->equality;
    /* What is written in place must have one writer, and a task knows of no doubts. */
    self->stays_here = appends || is_in_doubt;
    if (appends) {
        closed = drv_append_close_abandoned(run, &action->destination, &error);
        if (!closed) {
            fail_file(self, "close", run->to, action->destination.path, &error);
            return FALSE;
        }
        action->destination = *closed;
    }
    gboolean is_copied = prepare(self, &error) && needs_copy(self) && copy_file(self, &error);
    if (error)
        fail_pair(self, "copy", "to", &error);
    return is_copied && !run->spec->dry_run;
}

/* A task has counted the progress of a file that it had whole. */
void drv_worker_run_file(DrvRun *run, GBytes *item, const DrvCopyResult *task_result)
{
    Work self = {run, item, drv_action_unpack(item), .task_result = task_result};

    if (drv_run_compares(run))
        verify_file(&self);
    else if (!update_file(&self) && !self.has_second_turn)
        run->report->bytes_total -= drv_action_bytes(&self.action);
    if (task_result ? task_result->split_file != NULL : !self.has_second_turn)
        run->report->files_done += drv_action_count(&self.action);
}

static void make_directory(DrvRun *run, const DrvAction *action)
{
    g_autofree char *source = drv_path_join(run->source_root, action->path);

    if (!drv_directory_provide_path(run, action->path, source, &(guint32){0}))
        return;
    if (action->is_empty)
        drv_directory_make_marker(run, action->path);
    if (!action->has_destination)
        drv_directory_note_missing(run, action->path);
}

static void sweep(DrvRun *run, const DrvAction *action)
{
    g_autoptr(GError) error = NULL;

    if (drv_failpoint("sweeping", &error) &&
        drv_storage_remove(run->to, action->destination.path, DRV_ENTRY_FILE, &error))
        return;
    drv_committer_note_gap(run);
    drv_warn("cannot remove the temporary file %s%s: %s", run->to->url, action->destination.path, error->message);
}

void drv_worker_run(GBytes *item, gpointer data)
{
    DrvRun *run = data;
    DrvAction action = drv_action_unpack(item);

    switch (action.kind) {
    case DRV_ACTION_FILE:
        drv_worker_run_file(run, item, NULL);
        break;
    case DRV_ACTION_DIRECTORY:
        make_directory(run, &action);
        break;
    case DRV_ACTION_PROBE:
        drv_probe(run, &action);
        break;
    case DRV_ACTION_EXTRA:
        if (drv_plan_confirm_extra(run, action.path, DRV_ENTRY_FILE, &action.source))
            drv_delete_later(run, action.path, DRV_ENTRY_FILE);
        break;
    case DRV_ACTION_SWEEP:
        sweep(run, &action);
        break;
    }
}
