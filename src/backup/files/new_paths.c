#include "backup/files/new_paths.h"

#include "base/path.h"
#include "base/units.h"
#include "copy/limits.h"
#include "copy/plan/pairing.h"
#include "state/names.h"
#include "state/table.h"

#define NAME "restore.jsonl"

static const DrvFormat format = {"restore", 1};

struct DrvNewPaths {
    DrvSpool *paths;

    /* While they are being found. */
    const DrvCopySpec *spec;
    DrvPool *listers;
};

void drv_new_paths_free(DrvNewPaths *self)
{
    drv_spool_free(self->paths);
    g_free(self);
}

static gboolean add(DrvNewPaths *self, const char *path, GError **error)
{
    return drv_spool_put_text(self->paths, path, path, error);
}

gboolean drv_new_paths_cover(DrvNewPaths *self, const char *path)
{
    for (gsize length = 0;; length += 1 + strcspn(path + length + 1, "/")) {
        g_autoptr(GBytes) found = NULL;
        drv_spool_get(self->paths, path, length, &found, NULL);
        if (found || !path[length])
            return found != NULL;
    }
}

typedef struct {
    const char *tag, *id; /* NULL: any */
    char *found;
    DrvNewPaths *paths; /* NULL: only the head is wanted */
} Load;

static gboolean on_row(json_t *row, gboolean is_head, gpointer data, GError **error)
{
    Load *self = data;

    if (is_head && g_strcmp0(drv_json_get_text(row, "tag"), self->tag) == 0)
        self->found = g_strdup(drv_json_get_text(row, "backup"));
    if (is_head || !self->paths || g_strcmp0(self->found, self->id) != 0)
        return TRUE;
    g_autofree char *path = drv_json_get_name(row, "path");
    return path ? add(self->paths, path, error) : drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
}

static char *load(DrvStateFolder *folder, Load wanted, GError **error)
{
    g_autoptr(DrvEntry) file = drv_state_folder_find(folder, NAME, error);

    if (file)
        drv_table_load(file, &format, on_row, &wanted, error);
    return wanted.found;
}

char *drv_new_paths_find_point(DrvStateFolder *folder, const char *tag)
{
    g_autoptr(GError) ignored = NULL; /* it comes again when the paths are loaded */

    return load(folder, (Load){.tag = tag}, &ignored);
}

typedef struct {
    DrvNewPaths *paths;
    const char *path;
    GError *error;
} Directory;

static void on_name(const char *name, const DrvNameEntries *source, const DrvNameEntries *destination, gpointer data)
{
    Directory *self = data;
    const DrvCopyHooks *hooks = &self->paths->spec->hooks;
    const DrvEntry *entry = source->directory ?: source->file;
    g_autofree char *path = drv_path_join(self->path, name);

    if (!entry || self->error)
        return;
    if (hooks->filter && hooks->filter(path, entry, TRUE, hooks->data, &self->error) == DRV_LEAVE_OUT)
        return;
    if (source->directory && destination->directory)
        drv_pool_push_text(self->paths->listers, path, path);
    else if (!destination->directory && !destination->file && !self->error)
        add(self->paths, path, &self->error);
}

static gboolean list_side(DrvPairing *pairing, DrvSide side, const DrvLocation *root, Directory *directory)
{
    g_autofree char *path = drv_path_join(root->path, directory->path);

    return drv_pairing_list(pairing, side, root->storage, path, &directory->error) ||
           drv_prefix(&directory->error, "cannot list %s%s: ", root->storage->url, path);
}

static void list_directory(GBytes *item, gpointer data)
{
    DrvNewPaths *self = data;
    g_autoptr(DrvPairing) pairing = drv_pairing_new();
    Directory directory = {self, g_bytes_get_data(item, NULL), NULL};
    g_autoptr(GError) error = NULL;

    if (drv_new_paths_cover(self, directory.path))
        return;
    if (list_side(pairing, DRV_SOURCE, &self->spec->source, &directory) &&
        list_side(pairing, DRV_DESTINATION, &self->spec->destination, &directory))
        drv_pairing_each(pairing, on_name, &directory, &error);
    drv_pool_fail(self->listers, &directory.error);
    drv_pool_fail(self->listers, &error);
}

static gsize listing_memory(G_GNUC_UNUSED GBytes *item)
{
    return drv_limits_listing_memory(NULL);
}

static gboolean stop_at_data(const DrvEntry *entry, G_GNUC_UNUSED gpointer data, GError **error)
{
    return drv_is_reserved(entry) || drv_fail(error, DRV_ERROR_EXISTS, "it holds something");
}

/* An empty directory counts as new, as in a copy. */
static gboolean compare_trees(DrvNewPaths *self, GError **error)
{
    const DrvLocation *from = &self->spec->source, *to = &self->spec->destination;
    g_autoptr(DrvEntry) source = drv_storage_stat(from->storage, from->path, error);
    g_autoptr(DrvEntry) root = source ? drv_storage_find(to->storage, to->path, error) : NULL;
    g_autoptr(GError) content = NULL;

    if (*error)
        return drv_prefix(error, "cannot use the destination %s%s: ", to->storage->url, to->path);
    if (root && (root->type != DRV_ENTRY_DIRECTORY || source->type != DRV_ENTRY_DIRECTORY))
        return TRUE;
    if (!root || drv_storage_list(to->storage, to->path, DRV_LIST_LINKS, stop_at_data, NULL, &content))
        return add(self, "", error);
    const DrvLimits limits = drv_limits_of(self->spec);
    g_autoptr(DrvPool) pool = self->listers = drv_pool_new("list", limits.workers, list_directory, self);
    drv_pool_limit_memory(pool, limits.listings + limits.buffers, listing_memory);
    drv_pool_push_text(pool, "", "");
    return drv_pool_wait(pool, error);
}

static gboolean write_row(GBytes *path, gpointer table, G_GNUC_UNUSED GError **error)
{
    g_autoptr(json_t) row = json_pack("{s:o}", "path", drv_json_name(g_bytes_get_data(path, NULL)));

    drv_table_add(table, row);
    return TRUE;
}

static gboolean save(DrvNewPaths *self, const char *tag, const char *id, GError **error)
{
    g_autoptr(json_t) head = json_pack("{s:s, s:s}", "tag", tag, "backup", id);
    g_autoptr(DrvScratch) table = drv_table_new(&format, head, error);

    return table && drv_spool_each(self->paths, write_row, table, error) &&
           drv_writer_lock_save(self->spec->lock, NAME, table, error);
}

DrvNewPaths *drv_new_paths_find(const DrvCopySpec *spec, DrvStateFolder *folder, const char *tag, const char *id,
                                GError **error)
{
    g_autoptr(DrvNewPaths) self = DRV_NEW(DrvNewPaths, .paths = drv_spool_new(DRV_MIB), .spec = spec);

    g_free(load(folder, (Load){tag, id, NULL, self}, error));
    if (*error || !compare_trees(self, error))
        return NULL;
    return !spec->lock || save(self, tag, id, error) ? g_steal_pointer(&self) : NULL;
}

gboolean drv_new_paths_remove(DrvWriterLock *lock, GError **error)
{
    return drv_writer_lock_remove(lock, NAME, error);
}
