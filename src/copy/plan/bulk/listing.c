/* The listers' work: the source's files, and then what the destination has where they will go. */
#include "copy/plan/bulk/private.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "copy/attributes/recorded.h"
#include "copy/commit/committer.h"
#include "copy/findings.h"
#include "copy/limits.h"
#include "copy/listings.h"
#include "state/names.h"

typedef struct {
    DrvBulk *bulk;
    const char *path;
    guint64 count;
} Directory;

static void queue(DrvBulk *self, const DrvBulkRow *row)
{

    g_autofree char *key = g_strdup_printf("%d%d%s", row->kind, row->has_entry, row->path);

    drv_pool_push_record(self->run->listers, key, drv_bulk_row_fields, row);
}

void drv_bulk_take(DrvBulk *self, const char *path)
{
    queue(self, &(DrvBulkRow){.kind = DRV_BULK_SOURCE, .path = path});
}

void drv_bulk_skip(DrvBulk *self, const DrvBulkFile *file)
{
    const DrvBulkRow row = {.kind = DRV_BULK_SKIPPED, .path = file->path, .label = file->output, .count = file->size};

    drv_bulk_put(self, self->sources, &row, file->path, "0", NULL);
}

static void offer(DrvBulk *self, const char *path, const DrvEntry *entry)
{
    const DrvBulkSpec *spec = self->spec;
    g_autoptr(GError) error = NULL;
    g_autofree char *group = NULL;
    gboolean is_taken = TRUE;

    if (spec->select && spec->select(entry, &is_taken, &group, spec->data, &error) && !is_taken)
        return;
    if (!error && entry->type == DRV_ENTRY_OTHER)
        drv_error_set(&error, DRV_ERROR_FAILED, "%s", entry->problem);
    if (error) {
        drv_run_fail(self->run, path, drv_run_compares(self->run) ? "compare" : "copy", self->run->from, entry->path,
                     &error);
        drv_run_notify(self->run, (DrvOutcome){DRV_FAILED, .source_path = path});
        return;
    }
    const DrvBulkRow row = {.kind = DRV_BULK_SOURCE, .path = path, .label = group, .has_entry = TRUE, .entry = *entry};
    drv_bulk_put(self, self->sources, &row, path, entry->type == DRV_ENTRY_FILE ? "1" : "2", NULL);
}

static void meet(DrvBulk *self, const char *path, const DrvEntry *entry)
{
    if (self->run->roots.destination_in_source && drv_path_below(self->run->roots.destination_in_source, path))
        return;
    DrvVerdict verdict = drv_run_filter(self->run, path, entry, TRUE);
    if (entry->type == DRV_ENTRY_DIRECTORY && verdict != DRV_LEAVE_OUT)
        queue(self, &(DrvBulkRow){.kind = DRV_BULK_SOURCE,
                                  .path = path,
                                  .has_entry = TRUE,
                                  .entry = *entry,
                                  .count = verdict == DRV_DESCEND});
    else if (verdict == DRV_TAKE)
        offer(self, path, entry);
}

static gboolean on_source(const DrvEntry *entry, gpointer data, GError **error)
{
    Directory *self = data;
    g_autofree char *path = g_strconcat(self->path, *self->path ? "/" : "", entry->name, NULL);

    if (drv_is_reserved(entry))
        return drv_recorded_meet(self->bulk->run, DRV_SOURCE, entry, self->path, error);
    self->count++;
    meet(self->bulk, path, entry);
    return TRUE;
}

/* A move follows no links: it would delete what lies outside its source. */
static DrvListMode source_list_mode(const DrvRun *run, const DrvEntry *directory)
{
    gboolean must_see_open_files =
        run->spec->ages.newest && drv_storage_can(run->from, directory->path, DRV_CAP_CLUSTER);

    return drv_run_moves(run) && !must_see_open_files ? DRV_LIST_LINKS : drv_run_source_list_mode(run, directory);
}

static void list_source(DrvBulk *self, const DrvBulkRow *row)
{
    DrvRun *run = self->run;
    Directory directory = {self, row->path,
                           row->count}; /* one that is only descended into is not copied for being empty */
    g_autoptr(GError) error = NULL;

    if (!drv_run_list(run, DRV_SOURCE, run->from, row->entry.path, source_list_mode(run, &row->entry), on_source,
                      &directory, &error) ||
        !drv_failpoint("listed", &error)) {
        if (!drv_storage_forgive_stale_prefix(run->from, row->entry.path, &error))
            drv_run_fail(run, row->path, "list", run->from, row->entry.path, &error);
        return;
    }
    gboolean takes_empty = !self->spec->joins && (!drv_run_compares(run) || self->spec->lists_extras);
    if (directory.count == 0 && *row->path && takes_empty)
        offer(self, row->path, &row->entry);
}

static void look_up(DrvBulk *self, const char *path)
{
    DrvRun *run = self->run;
    g_autofree char *source = drv_path_join(run->source_root, path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_stat(run->from, source, &error);

    if (entry && !drv_run_check_open(run, entry, &error))
        g_clear_pointer(&entry, g_free);
    if (entry && !drv_is_reserved(entry)) {
        meet(self, path, entry);
        return;
    }
    if (entry)
        drv_error_set(&error, DRV_ERROR_FAILED, "drover keeps that name for itself");
    drv_run_fail(run, path, "read", run->from, source, &error);
    drv_run_notify(self->run, (DrvOutcome){DRV_FAILED, .source_path = path});
}

void drv_bulk_list_source(DrvBulk *self, const DrvEntry *root)
{
    if (root->type != DRV_ENTRY_DIRECTORY)
        meet(self, drv_path_name(root->path), root);
    else if (!self->spec->takes_named_only && !self->run->spec->selection)
        meet(self, "", root);
}

static gboolean on_existing(const DrvEntry *entry, gpointer data, GError **error)
{
    const Directory *self = data;
    DrvBulk *bulk = self->bulk;
    DrvRun *run = bulk->run;
    g_autofree char *path = g_strconcat(self->path, *self->path ? "/" : "", entry->name, NULL);

    if (drv_is_reserved(entry)) {
        if (drv_recovery_sweeps(drv_committer_recovery(run)) && entry->type == DRV_ENTRY_FILE &&
            drv_recovery_is_leftover(drv_committer_recovery(run), entry->name))
            return drv_failpoint("sweeping", error) && drv_storage_remove(run->to, entry->path, DRV_ENTRY_FILE, error);
        return drv_recorded_meet(run, DRV_DESTINATION, entry, self->path, error);
    }
    drv_bulk_put_name(bulk, &(DrvBulkRow){.kind = DRV_BULK_EXISTING, .path = path, .has_entry = TRUE, .entry = *entry});
    if (bulk->spec->joins)
        drv_bulk_note_numbers(bulk, entry->name);
    if (entry->type != DRV_ENTRY_DIRECTORY ||
        !(drv_recovery_sweeps(drv_committer_recovery(run)) || drv_bulk_lists_extras(bulk)))
        return TRUE;
    if (drv_recovery_sweeps(drv_committer_recovery(run)) || drv_run_filter(run, path, entry, FALSE) != DRV_LEAVE_OUT)
        queue(bulk, &(DrvBulkRow){.kind = DRV_BULK_EXISTING, .path = path});
    return TRUE;
}

static void list_destination(DrvBulk *self, const char *path)
{
    DrvRun *run = self->run;
    g_autofree char *destination = drv_run_destination(run, path);
    g_autoptr(GError) error = NULL;

    if (drv_run_list(run, DRV_DESTINATION, run->to, destination, DRV_LIST_LINKS, on_existing,
                     &(Directory){self, path, 0}, &error) ||
        drv_error_is(error, DRV_ERROR_NOT_FOUND))
        return;
    g_autoptr(DrvEntry) entry = drv_storage_stat(run->to, destination, NULL);
    if (entry && entry->type != DRV_ENTRY_DIRECTORY)
        return; /* its parent's listing shows the clash */
    drv_committer_note_gap(run);
    self->is_refused = TRUE;
    drv_run_fail(run, path, "list", run->to, destination, &error);
}

static gboolean queue_folder(GBytes *item, gpointer self, GError **error)
{
    queue(self, &(DrvBulkRow){.kind = DRV_BULK_EXISTING, .path = drv_bulk_row_unpack(item).path});
    return drv_proceed(error);
}

/* A dead run may have left files anywhere, and then the whole destination is listed. */
gboolean drv_bulk_list_destination(DrvBulk *self, GError **error)
{
    queue(self, &(DrvBulkRow){.kind = DRV_BULK_EXISTING, .path = ""});
    return drv_recovery_sweeps(drv_committer_recovery(self->run)) || drv_bulk_lists_extras(self) ||
           drv_spool_each(self->folders, queue_folder, self, error);
}

void drv_bulk_list(GBytes *item, gpointer run)
{
    DrvBulk *self = ((DrvRun *)run)->bulk;
    const DrvBulkRow row = drv_bulk_row_unpack(item);

    if (row.kind == DRV_BULK_EXTRA)
        drv_bulk_confirm_extra(self, &row);
    else if (row.kind == DRV_BULK_EXISTING)
        list_destination(self, row.path);
    else if (row.has_entry)
        list_source(self, &row);
    else
        look_up(self, row.path);
}

gsize drv_bulk_listing_memory(GBytes *item)
{
    const DrvBulkRow row = drv_bulk_row_unpack(item);
    gboolean lists = row.kind == DRV_BULK_EXISTING || (row.kind == DRV_BULK_SOURCE && row.has_entry);

    return drv_limits_listing_memory(lists ? &row.entry : &(DrvEntry){.children = 1});
}
