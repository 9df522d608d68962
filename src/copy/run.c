#include "copy/run.h"

#include "base/path.h"
#include "copy/attributes/preserve.h"
#include "copy/attributes/recorded.h"
#include "copy/commit/committer.h"
#include "copy/execute/copy_record.h"
#include "copy/execute/delete.h"
#include "copy/execute/directories.h"
#include "copy/execute/move.h"
#include "copy/execute/success.h"
#include "copy/findings.h"
#include "copy/limits.h"
#include "copy/listings.h"
#include "copy/report_rows.h"
#include "storage/location/plaintext.h"

void drv_run_init(DrvRun *self, DrvPoolWork list, gsize (*weigh_listing)(GBytes *item), DrvPoolWork work)
{
    const DrvLimits limits = drv_limits_of(self->spec);

    self->equality = self->spec->existing.equality;
    self->threads = limits.workers;
    self->listers = drv_pool_new("list", limits.workers, list, self);
    drv_pool_limit_memory(self->listers, limits.listings, weigh_listing);
    self->workers = drv_pool_new("copy", limits.workers, work, self);
    drv_pool_grow_gradually(self->workers);
    self->io = (DrvCopyIo){self->workers, limits.buffers, drv_budget_new(limits.buffers), &self->report->bytes_done,
                           .rate.limit = self->spec->limits.bandwidth};
    self->roots.merged = g_ptr_array_new_with_free_func(g_free);
    self->findings = drv_findings_new();
    self->committer = drv_committer_new();
    self->preserve = drv_preserve_new();
    self->directories = drv_directories_new();
    self->deletes = drv_deletes_new();
    self->success = drv_success_files_new();
    self->moves = drv_moves_new();
    self->listings = drv_listings_new();
    self->copy_record = drv_copy_record_new();
}

/* The pools go first, since their threads use all the rest. */
void drv_run_clear(DrvRun *self)
{
    drv_pool_free(self->listers);
    drv_pool_free(self->workers);
    drv_copy_record_free(self->copy_record);
    drv_listings_free(self->listings);
    drv_moves_free(self->moves);
    drv_success_files_free(self->success);
    drv_deletes_free(self->deletes);
    drv_directories_free(self->directories);
    drv_preserve_free(self->preserve);
    drv_committer_free(self->committer);
    drv_findings_free(self->findings);
    drv_budget_free(self->io.budget);
    g_ptr_array_unref(self->roots.merged);
    g_free(self->roots.destination_in_source);
    g_free(self->roots.source_in_destination);
    g_free(self->roots.destination_id);
    g_free(self->source_root);
    g_free(self->destination_root);
}

char *drv_run_destination(const DrvRun *self, const char *path)
{
    return drv_path_join(self->destination_root, path);
}

gboolean drv_run_destination_can(const DrvRun *self, DrvCaps capability)
{
    return drv_storage_can(self->to, self->destination_root, capability);
}

gboolean drv_run_check_plaintext(const DrvRun *self, const DrvEntry *source, const char *path, GError **error)
{
    if (!(source->flags & DRV_IS_ENCRYPTED) || drv_run_compares(self))
        return TRUE;
    g_autofree char *destination = drv_run_destination(self, path);
    return drv_plaintext_check_at(source, (DrvLocation){self->to, destination}, error);
}

gboolean drv_run_keeps_attributes(const DrvRun *self, const DrvAction *action)
{
    const DrvCopyHooks *hooks = &self->spec->hooks;

    return action->has_destination && hooks->keeps_attributes && hooks->keeps_attributes(action->path, hooks->data);
}

DrvStateFolder *drv_run_state_folder(const DrvRun *self)
{
    DrvStateFolder *folder =
        drv_state_folder_new(self->to, self->destination_root, self->bulk ? DRV_ENTRY_DIRECTORY : self->roots.type);

    folder->mode = self->roots.state_mode;
    return folder;
}

/* The NameNode's length and mtime of an open file lag behind its bytes, so it would look unchanged. */
DrvListMode drv_run_source_list_mode(const DrvRun *self, const DrvEntry *directory)
{
    gboolean compares = self->equality != DRV_EQUAL_ALWAYS && self->equality != DRV_EQUAL_NEVER;

    return compares && !drv_storage_is_in_snapshot(directory->storage, directory->path) ? DRV_LIST_OPEN_FILES
                                                                                        : DRV_LIST_FOLLOW;
}

gboolean drv_run_check_open(const DrvRun *self, DrvEntry *source, GError **error)
{
    gboolean is_open = FALSE;

    if (source->type != DRV_ENTRY_FILE || drv_run_source_list_mode(self, source) != DRV_LIST_OPEN_FILES)
        return TRUE;
    if (!drv_storage_is_open(source, &is_open, error))
        return FALSE;
    source->flags |= is_open ? DRV_IS_OPEN : 0;
    return TRUE;
}

static DrvVerdict ask_filter(DrvRun *self, const char *path, const DrvEntry *entry, gboolean is_source)
{
    const DrvCopyHooks *hooks = &self->spec->hooks;
    g_autoptr(GError) error = NULL;

    if (!hooks->filter || (!*path && entry->type == DRV_ENTRY_DIRECTORY))
        return DRV_TAKE;
    DrvVerdict verdict = hooks->filter(*path ? path : entry->name, entry, is_source, hooks->data, &error);
    if (!error)
        return verdict == DRV_DESCEND && entry->type != DRV_ENTRY_DIRECTORY ? DRV_LEAVE_OUT : verdict;
    drv_run_fail(self, path, "filter", entry->storage, entry->path, &error);
    return DRV_LEAVE_OUT;
}

static gboolean has_right_age(DrvRun *self, const char *path, const DrvEntry *file)
{
    const DrvAgeRules *ages = &self->spec->ages;

    if (ages->newest && (file->mtime > ages->newest || (file->flags & DRV_IS_OPEN))) {
        self->report->files_too_new++;
        drv_rows_note_left_out(self, path, file,
                               file->flags & DRV_IS_OPEN ? "it is open for writing" : "it is newer than --min-age");
        drv_success_note_too_new(self, path);
        return FALSE;
    }
    gboolean is_too_old = ages->oldest && file->mtime < ages->oldest;
    self->report->files_too_old += is_too_old;
    if (is_too_old)
        drv_rows_note_left_out(self, path, file, "it is older than --max-age");
    return !is_too_old;
}

DrvVerdict drv_run_filter(DrvRun *self, const char *path, const DrvEntry *entry, gboolean is_source)
{
    DrvVerdict verdict = ask_filter(self, path, entry, is_source);

    if (is_source && verdict == DRV_LEAVE_OUT)
        drv_rows_note_left_out(self, path, entry, "by --include or --exclude");
    if (!is_source || verdict != DRV_TAKE || entry->type != DRV_ENTRY_FILE)
        return verdict;
    if (!self->has_taken_file) /* a source with no file of the right age is neither empty nor wrongly filtered */
        self->has_taken_file = TRUE;
    return has_right_age(self, path, entry) ? DRV_TAKE : DRV_LEAVE_OUT;
}

void drv_run_notify(DrvRun *self, DrvOutcome outcome)
{
    g_autoptr(GError) error = NULL;

    outcome.stop = &error;
    if (self->spec->hooks.on_file)
        self->spec->hooks.on_file(&outcome, self->spec->hooks.data);
    if (error)
        drv_run_stop(self, &error);
}

typedef struct {
    DrvRun *run;
    DrvOutcome outcome;
} Notice;

static gboolean notify_source(const char *path, const DrvEntry *source, gpointer data, G_GNUC_UNUSED GError **error)
{
    Notice *self = data;

    self->outcome.source_path = path;
    self->outcome.source = source;
    drv_run_notify(self->run, self->outcome);
    return TRUE;
}

void drv_run_notify_all(DrvRun *self, const DrvAction *action, DrvOutcome outcome)
{
    g_autoptr(GError) error = NULL;

    if ((outcome.status == DRV_COPIED || outcome.status == DRV_SKIPPED) && action->origin.conversion == DRV_AS_IS)
        drv_recorded_copy_row(self, action);
    outcome.path = action->path;
    outcome.destination = drv_action_destination(action);
    if (self->spec->hooks.on_file && !drv_action_each_source(action, notify_source, &(Notice){self, outcome}, &error))
        drv_run_stop(self, &error);
}

void drv_run_skip(DrvRun *self, const DrvAction *action, gboolean was_open)
{
    self->report->files_skipped += drv_action_count(action);
    self->report->bytes_skipped += drv_action_bytes(action);
    drv_run_notify_all(self, action, (DrvOutcome){DRV_SKIPPED, .was_open = was_open});
}

void drv_run_defer(DrvRun *self, DrvSpool *spool, const char *key, const DrvField *fields, const void *record)
{
    g_autoptr(GError) error = NULL;

    if (!drv_spool_put_record(spool, key, strlen(key), fields, record, &error))
        drv_run_stop(self, &error);
}

/* The key puts the deepest first. */
void drv_run_defer_by_depth(DrvRun *self, DrvSpool *spool, const DrvAction *action)
{
    g_autofree char *key = g_strdup_printf("%08x%s", G_MAXUINT32 - drv_path_depth(action->path), action->path);

    drv_run_defer(self, spool, key, drv_action_fields, action);
}

typedef struct {
    DrvPool *pool;
    guint32 depth;
} Levels;

static gboolean push_by_depth(GBytes *item, gpointer data, GError **error)
{
    Levels *self = data;
    guint32 depth = drv_path_depth(drv_action_unpack(item).path);

    if (depth != self->depth && !drv_pool_wait(self->pool, error))
        return FALSE;
    self->depth = depth;
    drv_pool_push_item(self->pool, NULL, item);
    return TRUE;
}

gboolean drv_run_by_depth(DrvSpool *spool, DrvPool *pool, GError **error)
{
    return drv_spool_count(spool) == 0 ||
           (drv_spool_each(spool, push_by_depth, &(Levels){.pool = pool}, error) && drv_pool_wait(pool, error));
}
