#include "distcp/atomic.h"

#include "base/context.h"
#include "base/failpoint.h"
#include "base/path.h"
#include "copy/engine.h"
#include "state/names.h"

static gboolean expect_absent(DrvLocation target, DrvReport *report, GError **error)
{
    g_autoptr(DrvEntry) entry = drv_storage_find(target.storage, target.path, error);

    if (!entry)
        return !*error;
    report->stopped_by = "destination-exists";
    return drv_fail(error, DRV_ERROR_EXISTS, "-atomic needs a new target, and %s%s exists", target.storage->url,
                    target.path);
}

/* The name is the same on every run for one target. */
static char *staging_path(DrvLocation target, DrvStores *stores, const char *temp, GError **error)
{
    g_autofree char *directory = temp ? NULL : drv_path_parent(target.path);
    DrvStorage *storage =
        temp ? drv_stores_open(stores, temp, DRV_BARE_IS_DEFAULT_FS, &directory, error) : target.storage;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, target.path, -1);
    g_autofree char *name = g_strdup_printf("._WIP_%.16s", digest);

    if (storage && storage != target.storage)
        drv_error_set(error, DRV_ERROR_USAGE, "-tmp must be on the target's file system");
    return *error ? NULL : drv_path_join(directory, name);
}

/* What a killed run left there is ours to delete, whatever a filter says. */
static DrvVerdict judge(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data, GError **error)
{
    const DrvCopyHooks *hooks = data;

    return is_source && hooks->filter ? hooks->filter(path, entry, TRUE, hooks->data, error) : DRV_TAKE;
}

static void on_file(const DrvOutcome *outcome, gpointer data)
{
    const DrvCopyHooks *hooks = data;

    hooks->on_file(outcome, hooks->data);
}

/* Only work for the same sources and filters is worth keeping, and comparing sorts that out within a directory. */
static gboolean clear_unless_reusable(const DrvCopySpec *spec, GError **error)
{
    g_autoptr(DrvEntry) source =
        spec->sources ? NULL : drv_storage_stat(spec->source.storage, spec->source.path, error);
    g_autoptr(DrvEntry) left =
        *error ? NULL : drv_storage_find(spec->destination.storage, spec->destination.path, error);
    const DrvCopyHooks *hooks = spec->hooks.data;

    if (!left)
        return !*error;
    gboolean are_directories = left->type == DRV_ENTRY_DIRECTORY && (!source || source->type == left->type);
    if (are_directories && !hooks->filter)
        return TRUE;
    return drv_storage_remove_tree(left->storage, left->path, error);
}

static gboolean stage(const DrvCopySpec *spec, DrvWriterLock *lock, char *staging, DrvReport *report, GError **error)
{
    DrvCopySpec aside = *spec;

    aside.destination.path = staging;
    aside.lock = lock;
    aside.existing.equality = DRV_EQUAL_BY_CHECKSUM;
    aside.deletes.is_on = TRUE;
    aside.deletes.keeps_clashes = FALSE;
    aside.hooks = (DrvCopyHooks){judge, NULL, on_file, .data = (gpointer)&spec->hooks};
    return clear_unless_reusable(&aside, error) && drv_copy_run(&aside, report, error) && report->errors == 0;
}

/* MinIO may go on listing a prefix whose last objects were removed at the same moment. */
static gboolean has_journal(DrvLocation target, GError **error)
{
    g_autofree char *place = drv_path_join(target.path, DRV_STATE_INSIDE);
    g_autoptr(GPtrArray) entries = drv_storage_list_all(target.storage, place, error);

    for (guint i = 0; entries && i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        g_autoptr(GPtrArray) inside =
            g_str_has_prefix(entry->name, "run-") ? drv_storage_list_all(target.storage, entry->path, error) : NULL;
        if (*error || (inside && inside->len > 0))
            return !*error;
    }
    return FALSE;
}

/* An object store cannot rename, so there all is verified first and then published file by file. What a killed run left
 * does not count as an existing target. */
static gboolean run_transaction(const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    DrvCopySpec whole = *spec;

    whole.write.is_atomic = TRUE;
    whole.existing.equality = DRV_EQUAL_BY_CHECKSUM;
    return (has_journal(spec->destination, error) || (!*error && expect_absent(spec->destination, report, error))) &&
           drv_copy_run(&whole, report, error);
}

gboolean drv_atomic_run(const DrvCopySpec *spec, DrvStores *stores, const char *temp, DrvReport *report, GError **error)
{
    const DrvLocation target = spec->destination;

    if (!drv_storage_can(target.storage, target.path, DRV_CAP_RENAME))
        return run_transaction(spec, report, error);
    g_autofree char *staging = expect_absent(target, report, error) ? staging_path(target, stores, temp, error) : NULL;

    if (!staging || spec->dry_run)
        return staging && drv_copy_run(spec, report, error);
    g_autoptr(DrvStateFolder) folder = drv_state_folder_new(target.storage, target.path, DRV_ENTRY_FILE);
    g_autoptr(DrvWriterLock) lock = drv_writer_lock_acquire(folder, error);
    if (!lock)
        return drv_prefix(error, "cannot lock %s%s: ", target.storage->url, target.path);
    if (stage(spec, lock, staging, report, error) && drv_failpoint("staged", error) &&
        drv_writer_lock_check(lock, error)) {
        if (drv_storage_move(target.storage, staging, target.path, error))
            return TRUE;
        g_prefix_error(error, "cannot publish %s%s: ", target.storage->url, target.path);
    }
    /* After a cancel the staged files stay, for the rerun. After the loss of the lock they may be another run's. */
    g_autoptr(GError) second = NULL;
    if (drv_proceed(NULL) && drv_writer_lock_check(lock, &second) &&
        !drv_storage_remove_tree(target.storage, staging, &second))
        drv_warn("cannot remove %s%s: %s", target.storage->url, staging, second->message);
    return !*error;
}
