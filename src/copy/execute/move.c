#include "copy/execute/move.h"

#include "base/failpoint.h"
#include "base/parallel.h"
#include "base/path.h"
#include "copy/commit/committer.h"
#include "copy/commit/flush.h"
#include "copy/findings.h"
#include "copy/listings.h"
#include "storage/metadata.h"

#define SINGLE_DELETES 16 /* at once, for what a batch has left */

/* A source that is to be deleted. */
typedef struct {
    DrvMoved moved;
    gboolean may_batch; /* it needs no check but that it is unchanged */
} Source;

static const DrvField source_fields[] = {DRV_FIELD(Source, moved.path),   DRV_ENTRY_FIELD(Source, moved.source),
                                         DRV_FIELD(Source, moved.output), DRV_FIELD(Source, moved.is_doubtful),
                                         DRV_FIELD(Source, may_batch),    {0}};

struct DrvMoves {
    DrvSpool *deferred; /* of Source; see drv_move_delete_deferred() */

    DrvMutex mutex;
    GPtrArray *markers; /* the paths of those of emptied directories, which go in batches too */
    GPtrArray *batch;   /* of Source; or NULL */
};

DrvMoves *drv_moves_new(void)
{
    return DRV_NEW(DrvMoves, .deferred = drv_spool_new(DRV_RUN_SPOOL_MEMORY),
                   .markers = g_ptr_array_new_with_free_func(g_free));
}

void drv_moves_free(DrvMoves *self)
{
    drv_spool_free(self->deferred);
    g_ptr_array_unref(self->markers);
    g_clear_pointer(&self->batch, g_ptr_array_unref);
    g_free(self);
}

gboolean drv_move_check_source(const DrvRun *run, const DrvEntry *source, gboolean is_converted, GError **error)
{
    if (!drv_storage_can(source->storage, source->path, DRV_CAP_METADATA) ||
        (!is_converted && drv_storage_can(run->to, run->destination_root, DRV_CAP_METADATA)))
        return TRUE;
    g_autofree char *metadata = drv_storage_metadata(source, error);
    if (!drv_metadata_has_client_key(metadata))
        return metadata != NULL;
    drv_error_set(error, DRV_ERROR_FAILED,
                  "it was encrypted by its client, and its copy cannot have the metadata that holds its key");
    return drv_hint(error, "move it to an object store as it is, or read it with the client that wrote it");
}

gboolean drv_move_has_metadata(const DrvEntry *source, const DrvEntry *copy)
{
    if (!drv_storage_can(source->storage, source->path, DRV_CAP_METADATA) ||
        !drv_storage_can(copy->storage, copy->path, DRV_CAP_METADATA))
        return TRUE;
    g_autofree char *wanted = drv_storage_metadata(source, NULL), *found = drv_storage_metadata(copy, NULL);
    return wanted && found && drv_metadata_is_kept(wanted, found);
}

/* A store may drop metadata without a word, and an earlier release sent none. */
static gboolean expect_key_kept(const DrvRun *run, const DrvEntry *source, const char *output, GError **error)
{
    g_autofree char *path = drv_run_destination(run, output);
    g_autoptr(DrvEntry) copy = drv_storage_stat(run->to, path, error);

    if (!copy)
        return FALSE;
    if ((copy->flags & DRV_HAS_CLIENT_KEY) && drv_move_has_metadata(source, copy))
        return TRUE;
    return drv_fail(error, DRV_ERROR_CHANGED,
                    "it was encrypted by its client, and its copy lacks the metadata for that");
}

static gboolean expect_unchanged(const DrvEntry *found, const DrvEntry *copied, GError **error)
{
    gboolean may_be_open =
        found->type == DRV_ENTRY_FILE && drv_storage_caps(found->storage, found->path) & DRV_CAP_APPEND;
    g_autoptr(DrvReader) reader = may_be_open ? drv_storage_open(found->storage, found, error) : NULL;

    if (may_be_open && !reader)
        return FALSE;
    if (reader && reader->being_written)
        return drv_fail(error, DRV_ERROR_CHANGED, "it is open for writing");
    if (found->type != DRV_ENTRY_FILE || !drv_entry_is_same(reader ? reader->entry : found, copied))
        return drv_fail(error, DRV_ERROR_CHANGED, "it has changed since it was listed");
    return TRUE;
}

/* If the last step is a link, just that is removed. */
static gboolean expect_inside(const DrvRun *run, const char *path, GError **error)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *directory = slash ? g_strndup(path, slash - path) : NULL;

    return !directory || drv_storage_expect_inside(run->from, run->source_root, directory, error);
}

gboolean drv_move_delete_source(DrvRun *run, const DrvMoved *moved, GError **error)
{
    const char *path = moved->source.path;
    g_autoptr(GError) local = NULL;

    if (moved->is_doubtful) {
        drv_error_set(error, DRV_ERROR_FAILED, "it was open for writing, or has no checksum to compare");
        return drv_hint(error, "once it is closed and drover verify finds its copy equal, it can be removed");
    }
    if (!drv_failpoint("deleting", error) || !drv_committer_check(run, error) ||
        !expect_inside(run, moved->path, error))
        return FALSE;
    g_autoptr(DrvEntry) found = drv_storage_stat(run->from, path, &local);
    if (!found)
        return drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
    if (!expect_unchanged(found, &moved->source, error))
        return FALSE;
    if ((found->flags & DRV_HAS_CLIENT_KEY) && moved->output && !expect_key_kept(run, found, moved->output, error))
        return FALSE;
    if (!drv_storage_remove(run->from, path, DRV_ENTRY_FILE, error))
        return FALSE;
    run->report->files_deleted++;
    return TRUE;
}

static void delete_now(DrvRun *run, const DrvMoved *moved)
{
    g_autoptr(GError) error = NULL;

    if (!drv_run_writes(run))
        run->report->files_deleted++;
    else if (!drv_move_delete_source(run, moved, &error)) {
        drv_run_fail(run, moved->path, run->bulk ? "delete" : "remove", run->from, moved->source.path, &error);
        return;
    }
    drv_run_note_action(run, "delete-source", moved->path, DRV_ENTRY_FILE, moved->source.size);
}

static int compare_sources(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Source *const *)a)->moved.source.path, (*(Source *const *)b)->moved.source.path);
}

static gboolean delete_singly(gpointer source, gpointer run, G_GNUC_UNUSED GError **error)
{
    if (!drv_run_is_stopped(run))
        delete_now(run, &((Source *)source)->moved);
    return TRUE;
}

/* Whatever the store does not confirm takes the way of a single source, which finds out why. */
static void delete_batch(DrvRun *run, GPtrArray *batch)
{
    g_autofree DrvEntry *files = g_new(DrvEntry, batch->len);
    g_autofree gboolean *is_removed = g_new0(gboolean, batch->len);
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    g_autoptr(GError) ignored = NULL;

    g_ptr_array_sort(batch, compare_sources);
    for (guint i = 0; i < batch->len; i++)
        files[i] = ((Source *)batch->pdata[i])->moved.source;
    for (guint done = 0; done < batch->len && !drv_run_is_stopped(run);) {
        if (!drv_failpoint("deleting", &ignored) || !drv_committer_check(run, &ignored))
            break;
        done += run->from->ops->remove_unchanged(run->from, files + done, batch->len - done, is_removed + done);
    }
    for (guint i = 0; i < batch->len; i++) {
        Source *source = batch->pdata[i];
        if (!is_removed[i]) {
            g_ptr_array_add(left, source);
            continue;
        }
        if (i > 0) /* each source passes it once, as when they go singly */
            drv_failpoint("deleting", NULL);
        run->report->files_deleted++;
        drv_run_note_action(run, "delete-source", source->moved.path, DRV_ENTRY_FILE, files[i].size);
    }
    drv_parallel_each(SINGLE_DELETES, left, delete_singly, run, NULL);
}

/* Returns the batch, if that is full now. */
static GPtrArray *add_to_batch(DrvRun *run, const Source *source)
{
    DrvMoves *self = run->moves;

    DRV_GUARD(&self->mutex);
    self->batch = self->batch ?: g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(self->batch, drv_record_copy(source_fields, source, sizeof *source));
    return self->batch->len >= run->from->ops->remove_batch ? g_steal_pointer(&self->batch) : NULL;
}

static void delete_soon(DrvRun *run, const Source *source)
{
    g_autoptr(GPtrArray) full = source->may_batch ? add_to_batch(run, source) : NULL;

    if (full)
        delete_batch(run, full);
    else if (!source->may_batch)
        delete_now(run, &source->moved);
}

void drv_move_delete_waiting(DrvRun *run)
{
    g_autoptr(GPtrArray) batch = g_steal_pointer(&run->moves->batch);

    if (batch)
        delete_batch(run, batch);
}

/* The store remembers the metadata from the copy, so asking for it now costs no request. */
static gboolean may_batch(const DrvRun *run, const DrvMoved *moved)
{
    if (!run->from->ops->remove_unchanged || !drv_run_writes(run) || moved->is_doubtful)
        return FALSE;
    g_autofree char *metadata = drv_storage_metadata(&moved->source, NULL);
    return metadata && !drv_metadata_has_client_key(metadata);
}

typedef struct {
    DrvRun *run;
    const char *output;
    const DrvPublication *publication;
    gboolean was_skipped;
} Move;

static gboolean move_source(const char *path, const DrvEntry *source, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Move *self = data;
    DrvRun *run = self->run;
    const DrvMoved moved = {path, *source, self->output, self->publication->is_doubtful};

    if (run->keep && run->spec->attributes.uses_sidecar) {
        drv_run_defer(run, run->moves->deferred, path, source_fields, &(Source){moved, may_batch(run, &moved)});
    } else if (self->publication->commit && !moved.is_doubtful) {
        drv_commit_add_source(self->publication->commit, path, source, self->was_skipped ? NULL : self->output);
        drv_run_note_action(run, "delete-source", path, DRV_ENTRY_FILE, source->size);
    } else {
        delete_soon(run, &(Source){moved, may_batch(run, &moved)});
    }
    return TRUE;
}

gboolean drv_move_sources(DrvRun *run, const DrvAction *action, const DrvPublication *publication, gboolean was_skipped,
                          GError **error)
{
    if (!drv_run_moves(run))
        return TRUE;
    /* An equal copy that another run wrote may still be in memory alone. */
    if (was_skipped && drv_run_writes(run) && !drv_storage_flush(run->to, action->destination.path, error))
        return FALSE;
    return drv_action_each_source(action, move_source, &(Move){run, action->path, publication, was_skipped}, error);
}

static void delete_deferred(GBytes *item, gpointer run)
{
    Source source;

    drv_record_unpack(source_fields, item, &source);
    delete_soon(run, &source);
}

void drv_move_delete_deferred(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    drv_move_delete_waiting(run);
    if (drv_spool_count(run->moves->deferred) == 0)
        return;
    if (drv_run_has_errors(run) || !drv_flush(run)) {
        drv_warn("no source was deleted, because the copy did not fully succeed");
        return;
    }
    g_autoptr(DrvPool) pool = drv_pool_new("move", run->threads, delete_deferred, run);
    if (!drv_pool_push_all(pool, run->moves->deferred, &error) || !drv_pool_wait(pool, &error))
        drv_run_stop(run, &error);
    else
        drv_move_delete_waiting(run);
}

static void remove_markers(DrvRun *run, const GPtrArray *markers)
{
    g_autofree GError **errors = g_new0(GError *, markers->len);

    drv_storage_remove_files(run->from, (const char *const *)markers->pdata, markers->len, errors);
    for (guint i = 0; i < markers->len; i++) {
        const char *marker = markers->pdata[i];
        if (errors[i])
            drv_run_fail(run, drv_path_below(run->source_root, marker) ?: "", "delete", run->from, marker, &errors[i]);
    }
}

/* Takes `more`, and returns all that have gathered if they fill a batch. */
static GPtrArray *add_markers(DrvRun *run, GPtrArray *more)
{
    DrvMoves *self = run->moves;

    DRV_GUARD(&self->mutex);
    g_ptr_array_extend_and_steal(self->markers, more);
    if (self->markers->len < MAX(run->from->ops->remove_batch, 1))
        return NULL;
    GPtrArray *full = self->markers;
    self->markers = g_ptr_array_new_with_free_func(g_free);
    return full;
}

void drv_move_remove_directory(DrvRun *run, const char *directory)
{
    g_autofree char *path = drv_path_join(run->source_root, directory);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) markers = g_ptr_array_new_with_free_func(g_free);
    gboolean are_all = drv_run_find_markers(run, DRV_SOURCE, path, markers);
    g_autoptr(GPtrArray) full = markers->len > 0 ? add_markers(run, g_steal_pointer(&markers)) : NULL;

    if (full)
        remove_markers(run, full);
    if (are_all || drv_storage_remove(run->from, path, DRV_ENTRY_DIRECTORY, &error))
        run->report->directories_deleted++;
    else if (!drv_error_is(error, DRV_ERROR_EXISTS))
        drv_run_fail(run, directory, "delete", run->from, path, &error);
}

/* The root stays, and so it gives only its record. */
void drv_move_end_directories(DrvRun *run)
{
    if (run->report->files_deleted > 0 && !drv_run_has_errors(run))
        drv_run_find_markers(run, DRV_SOURCE, run->source_root, run->moves->markers);
    remove_markers(run, run->moves->markers);
}
