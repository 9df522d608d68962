#include "copy/execute/directories.h"

#include "base/path.h"
#include "copy/attributes/modes.h"
#include "copy/attributes/preserve.h"
#include "copy/attributes/recorded.h"
#include "copy/attributes/shared_root.h"
#include "copy/findings.h"
#include "copy/listings.h"
#include "copy/plan/bulk/bulk.h"

#define MAX_KNOWN 10000 /* one that is forgotten is only looked at again */
#define LOCKS 64

struct DrvDirectories {
    DrvMutex turns[LOCKS]; /* by a path's hash, so that many files wait for one look at their directory */
    DrvMutex root_turn;

    DrvMutex mutex;
    GHashTable *known; /* the `hidden` of each path that was provided */
};

DrvDirectories *drv_directories_new(void)
{
    return DRV_NEW(DrvDirectories, .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
}

void drv_directories_free(DrvDirectories *self)
{
    g_hash_table_unref(self->known);
    g_free(self);
}

static gboolean make(DrvRun *run, const char *path, guint32 mode)
{
    g_autofree char *where = drv_run_destination(run, path);
    g_autoptr(GError) error = NULL;

    if (!drv_run_destination_can(run, DRV_CAP_DIRECTORIES) || drv_storage_mkdir_mode(run->to, where, mode, &error))
        return TRUE;
    if (drv_preserve_make_room(run, path, &error) && drv_storage_mkdir_mode(run->to, where, mode, &error))
        return TRUE;
    drv_run_fail(run, path, "create", run->to, where, &error);
    return FALSE;
}

/* A directory gets its exact mode at the end. Until then it is no more open than that, and its owner can write to it.
 * An error here comes again then. */
static void prepare_for_exact_mode(DrvRun *run, const DrvEntry *existing, guint32 mode)
{
    guint32 narrowed = existing->mode & (mode | ~077U);
    const DrvAttributes interim = {.has_mode = TRUE, .mode = narrowed | (mode & 0200 ? 0 : 0700)};

    if (interim.mode != existing->mode)
        drv_storage_set_attributes(run->to, existing->path, &interim, NULL);
}

/* Below the root of a mirror, which `--delete` and sync make, nothing is anyone else's. */
static gboolean is_ours_alone(const DrvRun *run, const DrvAction *action)
{
    return *action->path && (run->spec->deletes.is_on || run->spec->lock);
}

/* The owner keeps all rights on a directory whose mode is not kept, so that a later run can update it. */
static gboolean provide_limited(DrvRun *run, const DrvAction *action, guint32 *hidden, GError **error)
{
    const DrvEntry *existing = action->has_destination ? &action->destination : NULL;
    guint32 mode = 0;
    gboolean is_exact = drv_preserve_get_mode(run, action->path, &action->source, &mode, error);

    if (*error || (!is_exact && !drv_storage_plain_mode(&action->source, &mode, error)))
        return FALSE;
    mode &= ~*hidden;
    *hidden = 0;
    if (!existing)
        return make(run, action->path, ((is_exact ? drv_modes_for_any_group(mode) : mode) & 01777) | 0700);
    if (!is_exact)
        *hidden =
            drv_modes_hidden_in(mode, is_ours_alone(run, action) ? drv_modes_narrow(run, action) : existing->mode);
    else if (*action->path || !drv_shared_root_keeps_mode(run, mode, existing->mode))
        prepare_for_exact_mode(run, existing,
                               existing->flags & action->source.flags & DRV_HAS_ACL ? action->source.mode : mode);
    return TRUE;
}

/* It may be more open than its source. See copy/attributes/shared_root.h for the root. */
static gboolean provide_kept(DrvRun *run, const DrvAction *action, guint32 *hidden)
{
    *hidden =
        drv_modes_are_limited(run) ? drv_modes_hidden_in(action->source.mode & ~*hidden, action->destination.mode) : 0;
    if (!*action->path)
        drv_shared_root_assume(run, *hidden);
    return TRUE;
}

static gboolean provide(DrvRun *run, const DrvAction *action, guint32 *hidden)
{
    const DrvEntry *source = &action->source;
    g_autoptr(GError) error = NULL;
    if (drv_run_keeps_attributes(run, action))
        return provide_kept(run, action, hidden);
    gboolean ok = *action->path || drv_shared_root_check(run, action, &error);

    if (ok && drv_run_writes(run) && source->storage && drv_modes_are_limited(run))
        ok = provide_limited(run, action, hidden, &error);
    else if (ok && drv_run_writes(run) && !action->has_destination)
        ok = make(run, action->path, 0777);
    if (error)
        drv_run_fail(run, action->path, "read", source->storage, source->path, &error);
    else if (ok && source->storage && !drv_preserve_directory(run, action, &error))
        drv_run_fail(run, action->path, "set the attributes of the copy of", source->storage, source->path, &error);
    return ok;
}

/* What the root turns out to be decides how all below it is made. */
gboolean drv_directory_provide(DrvRun *run, const DrvAction *action, guint32 *hidden)
{
    if (*action->path)
        return provide(run, action, hidden);
    DRV_GUARD(&run->directories->root_turn);
    return provide(run, action, hidden);
}

static gboolean recall(DrvDirectories *self, const char *path, guint32 *hidden)
{
    gpointer value = NULL;

    DRV_GUARD(&self->mutex);
    if (!g_hash_table_lookup_extended(self->known, path, NULL, &value))
        return FALSE;
    *hidden = GPOINTER_TO_UINT(value);
    return TRUE;
}

static void remember(DrvDirectories *self, const char *path, guint32 hidden)
{
    DRV_GUARD(&self->mutex);
    if (g_hash_table_size(self->known) >= MAX_KNOWN)
        g_hash_table_remove_all(self->known);
    g_hash_table_insert(self->known, g_strdup(path), GUINT_TO_POINTER(hidden));
}

static DrvEntry *look_at_source(DrvRun *run, const char *path, const char *source_path, GError **error)
{
    g_autoptr(DrvEntry) source = drv_storage_stat(run->from, source_path, error);

    return source && drv_recorded_enter(run, source, path, error) ? g_steal_pointer(&source) : NULL;
}

static gboolean look_and_provide(DrvRun *run, const char *path, const char *source_path, guint32 *hidden)
{
    g_autofree char *where = drv_run_destination(run, path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) source =
        drv_run_find_listed_source(run, source_path) ?: look_at_source(run, path, source_path, &error);

    if (!source) {
        drv_run_fail(run, path, "read", run->from, source_path, &error);
        return FALSE;
    }
    g_autoptr(DrvEntry) found = drv_run_destination_can(run, DRV_CAP_DIRECTORIES) || !*path || drv_run_compares(run)
                                    ? drv_storage_find(run->to, where, &error)
                                    : NULL;
    if (error) {
        drv_run_fail(run, path, "use", run->to, where, &error);
        return FALSE;
    }
    gboolean exists = found && found->type == DRV_ENTRY_DIRECTORY;
    const DrvAction action = drv_action_new(DRV_ACTION_DIRECTORY, path, source, exists ? found : NULL);
    return drv_directory_provide(run, &action, hidden);
}

/* The directories of joined files may have no source. */
gboolean drv_directory_follows_sources(const DrvRun *run)
{
    const DrvBulkSpec *bulk = run->spec->bulk;

    if (!run->from || run->roots.type != DRV_ENTRY_DIRECTORY || (bulk && bulk->joins))
        return FALSE;
    if (drv_run_compares(run))
        return run->keep != 0;
    return drv_modes_are_limited(run) || drv_recorded_saves(run) || drv_recorded_may_have_rows(run);
}

gboolean drv_directory_provide_path(DrvRun *run, const char *path, const char *source, guint32 *hidden)
{
    DrvDirectories *self = run->directories;

    *hidden = 0;
    if (run->spec->dry_run || recall(self, path, hidden))
        return TRUE;
    if (!drv_directory_follows_sources(run))
        return drv_run_compares(run) || make(run, path, 0777);
    if (!drv_directory_provide_parents(run, path, source, hidden))
        return FALSE;
    DRV_GUARD(&self->turns[g_str_hash(path) % LOCKS]);
    if (recall(self, path, hidden))
        return TRUE;
    if (!look_and_provide(run, path, *path ? source : run->source_root, hidden))
        return FALSE;
    remember(self, path, *hidden);
    return TRUE;
}

gboolean drv_directory_provide_parents(DrvRun *run, const char *path, const char *source, guint32 *hidden)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *parent = g_strndup(path, slash ? slash - path : 0), *source_parent = drv_path_parent(source);

    *hidden = 0;
    return !*path || drv_directory_provide_path(run, parent, source_parent, hidden);
}

/* An object store gets a marker only where nothing else will show the directory. */
void drv_directory_make_marker(DrvRun *run, const char *path)
{
    g_autofree char *where = drv_run_destination(run, path);
    g_autoptr(GError) error = NULL;

    if (drv_run_writes(run) && !drv_run_destination_can(run, DRV_CAP_DIRECTORIES) &&
        !drv_storage_mkdir(run->to, where, &error))
        drv_run_fail(run, path, "create", run->to, where, &error);
}

void drv_directory_note_missing(DrvRun *run, const char *path)
{
    if (drv_run_compares(run)) {
        drv_run_note_difference(run, "missing", path, DRV_ENTRY_DIRECTORY, NULL);
    } else {
        run->report->directories_created++;
        drv_run_note_action(run, "mkdir", path, DRV_ENTRY_DIRECTORY, 0);
    }
}
