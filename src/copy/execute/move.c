#include "copy/execute/move.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "storage/metadata.h"

static gboolean holds_metadata(DrvStorage *storage, const char *path)
{
    return (drv_storage_caps(storage, path) & DRV_CAP_METADATA) != 0;
}

gboolean drv_move_check_source(const DrvRun *run, const DrvEntry *source, gboolean is_converted, GError **error)
{
    if (!holds_metadata(source->storage, source->path) ||
        (!is_converted && holds_metadata(run->to, run->destination_root)))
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
    if (!holds_metadata(source->storage, source->path) || !holds_metadata(copy->storage, copy->path))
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
    const char *path = moved->source->path;
    g_autoptr(GError) local = NULL;

    if (moved->is_doubtful) {
        drv_error_set(error, DRV_ERROR_FAILED, "it was open for writing, or has no checksum to compare");
        return drv_hint(error, "once it is closed and drover verify finds its copy equal, it can be removed");
    }
    if (!drv_failpoint("deleting", error) || !drv_run_check(run, error) || !expect_inside(run, moved->path, error))
        return FALSE;
    g_autoptr(DrvEntry) found = drv_storage_stat(run->from, path, &local);
    if (!found)
        return drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
    if (!expect_unchanged(found, moved->source, error))
        return FALSE;
    if ((found->flags & DRV_HAS_CLIENT_KEY) && moved->output && !expect_key_kept(run, found, moved->output, error))
        return FALSE;
    if (!drv_storage_remove(run->from, path, DRV_ENTRY_FILE, error))
        return FALSE;
    run->report->files_deleted++;
    return TRUE;
}

void drv_move_conclude(DrvRun *run, const DrvMoved *moved, const DrvEntry *existing)
{
    g_autoptr(GError) error = NULL;

    if (run->spec->bulk || !drv_run_moves(run) || !drv_run_writes(run))
        return;
    if ((existing && !drv_storage_flush(run->to, existing->path, &error)) ||
        !drv_move_delete_source(run, moved, &error))
        drv_run_fail(run, moved->path, "remove", run->from, moved->source->path, &error);
}
