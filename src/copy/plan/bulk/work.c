/* The workers' part: one output, or one directory, at a time. */
#include "copy/plan/bulk/private.h"

#include "base/path.h"
#include "copy/attributes/modes.h"
#include "copy/attributes/recorded.h"
#include "copy/execute/directories.h"
#include "copy/execute/move.h"
#include "copy/execute/plaintext.h"
#include "copy/execute/success.h"
#include "copy/remote/remote.h"
#include "storage/metadata.h"

typedef struct {
    DrvBulk *bulk;
    DrvRun *run;
    const DrvBulkRow *output;
    DrvEntry *first; /* member */
    gboolean is_skipped;
    gboolean is_plain; /* the output is that one file, byte for byte */
    guint32 hidden;    /* see copy/attributes/modes.h */
    DrvPublication publication;

    GBytes *item;
    const DrvCopyResult *task_result; /* on an output's second turn, or NULL */
    gboolean is_posted;               /* it will have one */
} Work;

static gboolean take_first(const DrvBulkRow *member, gpointer data, G_GNUC_UNUSED GError **error)
{
    Work *self = data;

    self->first = drv_entry_copy(&member->entry);
    self->is_plain = !self->bulk->spec->joins && !self->output->codec && !drv_bulk_decoder(self->bulk, member->path);
    return TRUE;
}

static void fail(const Work *self, const char *verb, const char *preposition, GError **error)
{
    DrvRun *run = self->run;
    guint64 others = self->output->count - 1;
    gboolean is_checksum = drv_error_is(*error, DRV_ERROR_CHECKSUM) && !drv_run_compares(run);
    g_autofree char *more = others ? g_strdup_printf(" and %" G_GUINT64_FORMAT " more", others) : g_strdup("");
    g_autofree char *action = g_strconcat(verb, " ", run->from->url, self->first->path, more, " ", preposition, NULL);
    g_autofree char *destination = drv_run_destination(run, self->output->path);

    if (drv_proceed(NULL)) {
        drv_bulk_note_members(self->bulk, is_checksum ? DRV_OUTCOME_FAILED_CHECKSUM : DRV_OUTCOME_FAILED, self->output);
        run->report->files_failed += self->output->count;
        run->report->bytes_failed += self->output->bytes;
    }
    drv_run_fail(run, self->output->path, action, run->to, destination, error);
}

static gboolean compares_bytes(const Work *self)
{
    return self->is_plain && g_str_equal(self->output->entry.name, drv_path_name(self->output->path));
}

/* Copying a file again does no harm, but joining it again would. So each output of such a move has a commit. */
static gboolean has_own_commit(const Work *self)
{
    return drv_run_moves(self->bulk->run) && self->bulk->spec->joins && !self->run->commit.transaction &&
           drv_run_writes(self->run);
}

static gboolean comparison_reads(const Work *self)
{
    return self->output->has_entry &&
           (compares_bytes(self) ? drv_compare_needs_crcs(self->run, self->first, &self->output->entry)
                                 : self->run->equality != DRV_EQUAL_BY_MTIME);
}

static gboolean post(Work *self, gboolean compares)
{
    DrvRun *run = self->run;
    const DrvBulkRow *output = self->output;

    if (!run->remote || self->task_result || (compares && !comparison_reads(self)))
        return FALSE;
    gboolean compares_contents = compares && !compares_bytes(self);
    const DrvCopyRequest request = {output->path,
                                    self->first,
                                    output->has_entry ? &output->entry : NULL,
                                    .output = compares_contents || !self->is_plain ? output : NULL,
                                    .compares = compares,
                                    .compares_contents = compares_contents,
                                    .copies = !drv_run_compares(run),
                                    .converts = !self->is_plain,
                                    .hidden = self->hidden,
                                    .is_deferred = run->commit.transaction || has_own_commit(self)};
    self->is_posted = drv_remote_submit(run->remote, &request, self->item);
    return self->is_posted;
}

/* A file's own mtime also shows a change to the copy. An object's would cost another request, and show none. */
static gboolean is_made_from_source(const Work *self)
{
    const DrvEntry *existing = &self->output->entry;
    gboolean has_own_mtime = (drv_storage_caps(self->run->to, existing->path) & DRV_CAP_ATTRIBUTES) != 0;

    if (has_own_mtime && !drv_has_mtime_of(self->run, self->first, existing))
        return FALSE;
    return drv_has_source_stamp(existing, self->first);
}

static gboolean find_likeness(const Work *self, DrvComparison *found, GError **error)
{
    const DrvEntry *existing = &self->output->entry;

    if (self->task_result)
        return drv_copy_result_compare(self->task_result, found, error);
    if (compares_bytes(self))
        return drv_compare(self->run, self->first, existing, found, error);
    if (self->run->equality != DRV_EQUAL_BY_MTIME)
        return drv_bulk_compare(self->bulk, self->output, &found->difference, error);
    found->difference = is_made_from_source(self) ? DRV_SAME : DRV_OTHER_MTIME;
    return TRUE;
}

static gboolean compare(const Work *self, DrvBulkOutcome *outcome, GError **error)
{
    DrvComparison found = {0};

    *outcome = DRV_OUTCOME_MISSING;
    if (!self->output->has_entry || (self->task_result && !self->task_result->has_comparison))
        return TRUE;
    if (!find_likeness(self, &found, error)) {
        if (!found.destination_failed || !drv_error_is(*error, DRV_ERROR_CHECKSUM))
            return FALSE;
        g_clear_error(error);
        found.difference = DRV_OTHER_CHECKSUM;
    }
    *outcome = found.difference == DRV_SAME         ? DRV_OUTCOME_SAME
               : found.difference == DRV_OTHER_SIZE ? DRV_OUTCOME_OTHER_SIZE
                                                    : DRV_OUTCOME_OTHER_CHECKSUM;
    return TRUE;
}

static void verify(Work *self)
{
    static const char *const names[] = {[DRV_OUTCOME_MISSING] = "missing",
                                        [DRV_OUTCOME_OTHER_SIZE] = "size",
                                        [DRV_OUTCOME_OTHER_CHECKSUM] = "checksum"};
    const DrvBulkRow *output = self->output;
    DrvReport *report = self->run->report;
    g_autoptr(GError) error = NULL;
    DrvBulkOutcome outcome;

    if (post(self, TRUE))
        return;
    report->bytes_done += self->task_result ? 0 : output->bytes;
    if (self->run->spec->dry_run && output->has_entry) {
        drv_run_note_action(self->run, "compare", output->path, DRV_ENTRY_FILE, output->bytes);
        return;
    }
    if (!compare(self, &outcome, &error)) {
        fail(self, "compare", "with", &error);
        return;
    }
    drv_bulk_note_members(self->bulk, outcome, output);
    if (outcome != DRV_OUTCOME_SAME) {
        drv_run_note_difference(self->run, names[outcome], output->path, DRV_ENTRY_FILE, NULL);
        return;
    }
    report->files_equal += output->count;
    report->bytes_equal += output->bytes;
}

static gboolean release(const DrvBulkRow *member, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Work *self = data;
    const DrvMoved moved = {member->path, &member->entry, self->output->path, self->publication.is_doubtful};
    g_autoptr(GError) failure = NULL;

    if (!drv_run_writes(self->run))
        self->run->report->files_deleted++;
    else if (self->publication.commit && !moved.is_doubtful)
        drv_commit_add_source(self->publication.commit, member->path, &member->entry,
                              self->is_skipped ? NULL : self->output->path);
    else
        drv_move_delete_source(self->run, &moved, &failure);
    if (failure)
        drv_run_fail(self->run, member->path, "delete", self->run->from, member->entry.path, &failure);
    else
        drv_run_note_action(self->run, "delete-source", member->path, DRV_ENTRY_FILE, member->entry.size);
    return TRUE;
}

static gboolean release_sources(Work *self, GError **error)
{
    return !drv_run_moves(self->bulk->run) || drv_roster_each(self->bulk, self->output, release, self, error);
}

static gboolean convert(Work *self, GError **error)
{
    const char *path = self->output->path;
    guint32 limit = 0;

    if (self->task_result && self->task_result->has_copy) {
        if (!drv_copy_result_deliver(self->task_result, path, &self->publication, error))
            return FALSE;
    } else if (!drv_modes_limit(self->run, self->first, self->hidden, &limit, error) ||
               !drv_bulk_convert(self->bulk, self->output, limit, &self->publication, error)) {
        return FALSE;
    }
    drv_modes_finish_file(self->run, path, self->first, self->publication.commit != NULL);
    return TRUE;
}

static gboolean transfer(Work *self, GError **error)
{
    const DrvBulkRow *output = self->output;

    if (drv_run_writes(self->run) && self->is_plain)
        return drv_transfer(self->run,
                            (DrvTransferOrder){.path = output->path, .source = self->first, .hidden = self->hidden},
                            self->task_result, &self->publication, error);
    if (drv_run_writes(self->run))
        return convert(self, error);
    self->run->report->files_copied += output->count;
    self->run->report->bytes_copied += output->bytes;
    drv_run_note_action(self->run, "copy", output->path, DRV_ENTRY_FILE, output->bytes);
    return TRUE;
}

static gboolean copy(Work *self, GError **error)
{
    if (!drv_success_check(self->run, self->output->path, error))
        return FALSE;
    if (post(self, FALSE))
        return TRUE;
    gboolean commits = has_own_commit(self);
    g_autoptr(DrvCommit) own = commits ? drv_commit_new(self->run, error) : NULL;

    if (commits && !own)
        return FALSE;
    self->publication.commit = own ?: self->publication.commit;
    if (!transfer(self, error) || !release_sources(self, error) || (own && !drv_commit_execute(own, error)))
        return FALSE;
    drv_bulk_note_members(self->bulk, DRV_OUTCOME_COPIED, self->output);
    return TRUE;
}

static gboolean skip(Work *self, GError **error)
{
    DrvReport *report = self->run->report;

    if (drv_run_moves(self->bulk->run) && drv_run_writes(self->run) &&
        !drv_storage_flush(self->run->to, self->output->entry.path, error))
        return FALSE;
    if (self->is_plain)
        drv_recorded_copy_row(self->run, self->output->path, self->first);
    DrvAction pair = drv_action_new(DRV_ACTION_FILE, self->output->path, self->first, &self->output->entry);
    pair.hidden = self->hidden;
    drv_modes_narrow(self->run, &pair);
    self->is_skipped = TRUE;
    report->files_skipped += self->output->count;
    report->bytes_skipped += self->output->bytes;
    report->bytes_total -= self->output->bytes;
    drv_bulk_note_members(self->bulk, DRV_OUTCOME_SKIPPED, self->output);
    return release_sources(self, error);
}

/* A link or a second name of the store can make the copy the source itself, and a move must not delete that. */
static gboolean may_skip(const Work *self)
{
    const DrvBulkRow *output = self->output;

    if (self->run->equality == DRV_EQUAL_NEVER)
        return FALSE;
    if (!drv_run_moves(self->bulk->run) || !output->has_entry)
        return TRUE;
    return !drv_entry_is_same(self->first, &output->entry) &&
           (!self->is_plain || drv_move_has_metadata(self->first, &output->entry));
}

static gboolean check_member(const DrvBulkRow *member, gpointer data, GError **error)
{
    const Work *self = data;

    if (!drv_plaintext_check(self->run, &member->entry, self->output->path, error))
        return FALSE;
    return !drv_run_moves(self->bulk->run) || drv_move_check_source(self->run, &member->entry, !self->is_plain, error);
}

static gboolean check_members(Work *self, GError **error)
{
    if (self->task_result)
        return TRUE;
    if (self->output->count == 1)
        return check_member(&(DrvBulkRow){.entry = *self->first}, self, error);
    return drv_roster_each(self->bulk, self->output, check_member, self, error);
}

static gboolean find_hidden(Work *self, GError **error)
{
    return !drv_modes_are_limited(self->run) ||
           drv_directory_provide_parents(self->run, self->output->path, self->first->path, &self->hidden) ||
           drv_fail(error, DRV_ERROR_FAILED, "its directory is not there");
}

static void update(Work *self)
{
    g_autoptr(GError) error = NULL;
    DrvBulkOutcome outcome = DRV_OUTCOME_MISSING;

    if (self->run->commit.transaction && !self->task_result && drv_run_has_errors(self->run))
        return; /* it would only be discarded */
    self->is_posted = drv_success_defer(self->run, self->output->path, self->item);
    if (self->is_posted)
        return;
    if (!check_members(self, &error) || !find_hidden(self, &error)) {
        fail(self, "copy", "to", &error);
        return;
    }
    gboolean compares = may_skip(self);
    if (compares && post(self, TRUE))
        return;
    if (compares && !compare(self, &outcome, &error))
        fail(self, "compare", "with", &error);
    else if (!(outcome == DRV_OUTCOME_SAME ? skip : copy)(self, &error))
        fail(self, "copy", "to", &error);
}

/* An object store gets a marker only where nothing else will show the directory. */
static void make_directory(DrvRun *run, const DrvBulkRow *row)
{
    g_autofree char *path = drv_run_destination(run, row->path), *source = drv_path_join(run->source_root, row->path);
    gboolean needs_marker = row->count == 0 && !(drv_storage_caps(run->to, path) & DRV_CAP_DIRECTORIES);
    g_autoptr(GError) error = NULL;

    if (!drv_directory_provide_path(run, row->path, source, &(guint32){0}))
        return;
    if (drv_run_writes(run) && needs_marker && !drv_storage_mkdir(run->to, path, &error)) {
        drv_run_fail(run, row->path, "create", run->to, path, &error);
        return;
    }
    run->report->directories_created++;
    drv_run_note_action(run, "mkdir", row->path, DRV_ENTRY_DIRECTORY, 0);
}

/* A task has counted the progress of an output that it had whole. */
void drv_bulk_settle(DrvRun *run, GBytes *item, const DrvCopyResult *task_result)
{
    const DrvBulkRow row = drv_bulk_row_unpack(item);
    Work self = {run->bulk,    run,
                 &row,         .publication = {.commit = run->commit.transaction},
                 .item = item, .task_result = task_result};
    DrvBulkRow head = row;
    g_autoptr(GError) error = NULL;

    head.count = 1;
    if (row.kind == DRV_BULK_DIRECTORY) {
        make_directory(run, &row);
    } else if (!drv_roster_each(run->bulk, &head, take_first, &self, &error)) {
        drv_run_stop(run, &error);
    } else {
        drv_run_compares(run) ? verify(&self) : update(&self);
        run->report->files_done += (task_result ? task_result->split_file != NULL : !self.is_posted) ? row.count : 0;
        g_free(self.first);
    }
}

void drv_bulk_work(GBytes *item, gpointer run)
{
    drv_bulk_settle(run, item, NULL);
}
