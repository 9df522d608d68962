#include "copy/execute/move.h"

#include "base/failpoint.h"
#include "copy/commit/committer.h"
#include "copy/commit/flush.h"
#include "copy/findings.h"
#include "storage/metadata.h"

struct DrvMoves {
    DrvSpool *deferred; /* of DrvMoved; see drv_move_delete_deferred() */
};

DrvMoves *drv_moves_new(void)
{
    return DRV_NEW(DrvMoves, .deferred = drv_spool_new(DRV_RUN_SPOOL_MEMORY));
}

void drv_moves_free(DrvMoves *self)
{
    drv_spool_free(self->deferred);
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

static const DrvField moved_fields[] = {DRV_FIELD(DrvMoved, path),
                                        DRV_ENTRY_FIELD(DrvMoved, source),
                                        DRV_FIELD(DrvMoved, output),
                                        DRV_FIELD(DrvMoved, is_doubtful),
                                        {0}};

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
        drv_run_defer(run, run->moves->deferred, path, moved_fields, &moved);
    } else if (self->publication->commit && !moved.is_doubtful) {
        drv_commit_add_source(self->publication->commit, path, source, self->was_skipped ? NULL : self->output);
        drv_run_note_action(run, "delete-source", path, DRV_ENTRY_FILE, source->size);
    } else {
        delete_now(run, &moved);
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
    DrvMoved moved;

    drv_record_unpack(moved_fields, item, &moved);
    delete_now(run, &moved);
}

void drv_move_delete_deferred(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    if (drv_spool_count(run->moves->deferred) == 0)
        return;
    if (drv_run_has_errors(run) || !drv_flush(run)) {
        drv_warn("no source was deleted, because the copy did not fully succeed");
        return;
    }
    g_autoptr(DrvPool) pool = drv_pool_new("move", run->threads, delete_deferred, run);
    if (!drv_pool_push_all(pool, run->moves->deferred, &error) || !drv_pool_wait(pool, &error))
        drv_run_stop(run, &error);
}
