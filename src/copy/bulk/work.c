/* The workers' part: one output, or one directory, at a time. */
#include "copy/bulk/private.h"

#include "base/path.h"
#include "copy/compare.h"

typedef struct {
    DrvBulk *bulk;
    DrvRun *run;
    const DrvBulkRow *output;
    DrvEntry *first; /* member */
    gboolean is_skipped;
    gboolean is_plain; /* the output is that one file, byte for byte */
    DrvDelivery delivery;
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
    gboolean is_checksum = drv_error_is(*error, DRV_ERROR_CHECKSUM) && !run->spec->compares_only;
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

static gboolean compare_bytes(const Work *self, DrvBulkOutcome *outcome, GError **error)
{
    DrvComparison found;

    if (!drv_compare(self->run, self->first, &self->output->entry, &found, error)) {
        if (!found.destination_failed || !drv_error_is(*error, DRV_ERROR_CHECKSUM))
            return FALSE;
        g_clear_error(error);
        found.likeness = DRV_OTHER_CHECKSUM;
    }
    *outcome = found.likeness == DRV_SAME         ? DRV_OUTCOME_SAME
               : found.likeness == DRV_OTHER_SIZE ? DRV_OUTCOME_OTHER_SIZE
                                                  : DRV_OUTCOME_OTHER_CHECKSUM;
    return TRUE;
}

static gboolean compare(const Work *self, DrvBulkOutcome *outcome, GError **error)
{
    const DrvBulkRow *output = self->output;

    *outcome = DRV_OUTCOME_MISSING;
    if (!output->has_entry)
        return TRUE;
    if (self->is_plain && g_str_equal(output->entry.name, drv_path_name(output->path)))
        return compare_bytes(self, outcome, error);
    if (self->run->equality != DRV_EQUAL_BY_MTIME)
        return drv_bulk_compare(self->bulk, output, outcome, error);
    if (drv_has_mtime_of(self->run, self->first, &output->entry))
        *outcome = DRV_OUTCOME_SAME;
    return TRUE;
}

static void verify(const Work *self)
{
    static const char *const names[] = {[DRV_OUTCOME_MISSING] = "missing",
                                        [DRV_OUTCOME_OTHER_SIZE] = "size",
                                        [DRV_OUTCOME_OTHER_CHECKSUM] = "checksum"};
    const DrvBulkRow *output = self->output;
    DrvReport *report = self->run->report;
    g_autoptr(GError) error = NULL;
    DrvBulkOutcome outcome;

    report->bytes_done += output->bytes;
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
    g_autoptr(GError) failure = NULL;

    if (!drv_run_writes(self->run))
        self->run->report->files_deleted++;
    else if (self->delivery.is_doubtful)
        drv_error_set(&failure, DRV_ERROR_FAILED, "it was open for writing, or has no checksum to compare");
    else if (self->delivery.commit)
        drv_commit_add_source(self->delivery.commit, member->path, &member->entry,
                              self->is_skipped ? NULL : self->output->path);
    else
        drv_delete_source(self->run, &member->entry, &failure);
    if (failure)
        drv_run_fail(self->run, member->path, "delete", self->run->from, member->entry.path, &failure);
    else
        drv_run_note_action(self->run, "delete-source", member->path, DRV_ENTRY_FILE, member->entry.size);
    return TRUE;
}

static gboolean release_sources(Work *self, GError **error)
{
    return !self->bulk->spec->moves || drv_roster_each(self->bulk, self->output, release, self, error);
}

static gboolean transfer(Work *self, GError **error)
{
    const DrvBulkRow *output = self->output;

    if (drv_run_writes(self->run))
        return self->is_plain
                   ? drv_transfer(self->run, output->path, self->first, NULL, &self->delivery.is_doubtful, error)
                   : drv_bulk_convert(self->bulk, output, &self->delivery, error);
    self->run->report->files_copied += output->count;
    self->run->report->bytes_copied += output->bytes;
    drv_run_note_action(self->run, "copy", output->path, DRV_ENTRY_FILE, output->bytes);
    return TRUE;
}

/* Copying a file again does no harm, but joining it again would. So each output of such a move has a commit. */
static gboolean copy(Work *self, GError **error)
{
    const DrvBulkSpec *spec = self->bulk->spec;
    gboolean commits = spec->moves && spec->joins && !self->run->transaction && drv_run_writes(self->run);
    g_autoptr(DrvCommit) own = commits ? drv_commit_new(self->run, error) : NULL;

    if (commits && !own)
        return FALSE;
    self->delivery.commit = own ?: self->delivery.commit;
    if (!transfer(self, error) || !release_sources(self, error) || (own && !drv_commit_carry_out(own, error)))
        return FALSE;
    drv_bulk_note_members(self->bulk, DRV_OUTCOME_COPIED, self->output);
    return TRUE;
}

static gboolean skip(Work *self, GError **error)
{
    DrvReport *report = self->run->report;

    if (self->bulk->spec->moves && drv_run_writes(self->run) &&
        !drv_storage_flush(self->run->to, self->output->entry.path, error))
        return FALSE;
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

    return self->run->equality != DRV_EQUAL_NEVER &&
           !(self->bulk->spec->moves && output->has_entry && drv_entry_is_same(self->first, &output->entry));
}

static void update(Work *self)
{
    g_autoptr(GError) error = NULL;
    DrvBulkOutcome outcome = DRV_OUTCOME_MISSING;

    if (self->run->transaction && drv_run_has_trouble(self->run))
        return; /* it would only be discarded */
    if (may_skip(self) && !compare(self, &outcome, &error))
        fail(self, "compare", "with", &error);
    else if (!(outcome == DRV_OUTCOME_SAME ? skip : copy)(self, &error))
        fail(self, "copy", "to", &error);
}

/* An object store gets a marker only where nothing else will show the directory. */
static void make_directory(DrvRun *run, const DrvBulkRow *row)
{
    g_autofree char *path = drv_run_destination(run, row->path);
    gboolean is_needed = row->count == 0 || drv_storage_caps(run->to, path) & DRV_CAP_DIRECTORIES;
    g_autoptr(GError) error = NULL;

    if (drv_run_writes(run) && is_needed && !drv_storage_mkdir(run->to, path, &error)) {
        drv_run_fail(run, row->path, "create", run->to, path, &error);
        return;
    }
    run->report->directories_created++;
    drv_run_note_action(run, "mkdir", row->path, DRV_ENTRY_DIRECTORY, 0);
}

void drv_bulk_work(GBytes *item, gpointer data)
{
    DrvRun *run = data;
    const DrvBulkRow row = drv_bulk_row_unpack(item);
    Work self = {run->bulk, run, &row, .delivery = {.commit = run->transaction}};
    DrvBulkRow head = row;
    g_autoptr(GError) error = NULL;

    head.count = 1;
    if (row.kind == DRV_BULK_DIRECTORY) {
        make_directory(run, &row);
    } else if (!drv_roster_each(run->bulk, &head, take_first, &self, &error)) {
        drv_run_stop(run, &error);
    } else {
        run->spec->compares_only ? verify(&self) : update(&self);
        run->report->files_done += row.count;
        g_free(self.first);
    }
}
