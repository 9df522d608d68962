/* Which files others hold open for writing. */
#include "base/path.h"
#include "storage/hdfs/private.h"

#define ALL_OPEN_FILES 1
#define BLOCKING_DECOMMISSION 2

/* In a snapshot every file looks closed. Its inode's id leads to the live one, under whatever name. */
gboolean drv_hdfs_is_open(const DrvEntry *entry, gboolean *is_open, GError **error)
{
    g_autofree char *inner = NULL, *by_id = g_strconcat("/.reserved/.inodes/", entry->version, NULL);
    DrvHdfs *self = drv_hdfs_resolve(entry->storage, entry->path, &inner, error);
    g_autoptr(GError) local = NULL;
    gboolean is_closed = TRUE;

    if (!self)
        return FALSE;
    gboolean is_in_snapshot = strstr(inner, "/.snapshot/") != NULL;
    Hdfs__PathRequest call = {DRV_MESSAGE(hdfs__path_request), .src = is_in_snapshot ? by_id : inner};
    if (drv_namenode_ask(self->namenode, "isFileClosed", &call, &is_closed, &local)) {
        *is_open = !is_closed;
        return TRUE;
    }
    gboolean is_out_of_reach =
        is_in_snapshot && (drv_error_is(local, DRV_ERROR_DENIED) || drv_error_is(local, DRV_ERROR_FAILED));
    return drv_error_is_absence(local) || is_out_of_reach || drv_propagate(error, &local);
}

gboolean drv_hdfs_list_leases(DrvStorage *storage, const char *prefix, gboolean blocking_only, DrvLeaseVisit visit,
                              gpointer data, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, prefix, &inner, error);
    guint32 kind = blocking_only ? BLOCKING_DECOMMISSION : ALL_OPEN_FILES;
    Hdfs__ListOpenFilesRequest call = {DRV_MESSAGE(hdfs__list_open_files_request), .types = &kind, .n_types = 1,
                                       .path = inner};

    while (self) {
        DRV_AUTO_MESSAGE Hdfs__ListOpenFilesResponse *reply = drv_namenode_call(
            self->namenode, "listOpenFiles", &call, &hdfs__list_open_files_response__descriptor, error);
        if (!reply)
            return FALSE;
        for (gsize i = 0; i < reply->n_entries; i++) {
            const Hdfs__OpenFilesBatchResponse *file = reply->entries[i];
            if (!visit(&(DrvLease){file->path, file->client_name ?: "", file->client_machine ?: ""}, data, error))
                return FALSE;
        }
        if (!reply->has_more || reply->n_entries == 0)
            return TRUE;
        if (reply->entries[reply->n_entries - 1]->id <= call.id)
            return drv_fail(error, DRV_ERROR_MALFORMED, "the list of open files does not advance");
        call.id = reply->entries[reply->n_entries - 1]->id;
    }
    return FALSE;
}

typedef struct {
    const char *directory, *inner;
    DrvOpenFileVisit visit;
    gpointer data;
} Search;

/* The NameNode takes the directory as a mere prefix of paths, and before 3.1 not at all. */
static gboolean visit_if_below(const DrvLease *lease, gpointer data, GError **error)
{
    const Search *self = data;
    const char *below = drv_path_below(self->inner, lease->path);
    g_autofree char *path = below && drv_path_is_relative(below) ? drv_path_join(self->directory, below) : NULL;

    return !path || self->visit(path, self->data, error);
}

gboolean drv_hdfs_list_open_files(DrvStorage *storage, const char *directory, DrvOpenFileVisit visit, gpointer data,
                                  GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, directory, &inner, error);

    return self && drv_hdfs_list_leases(&self->base, inner, FALSE, visit_if_below,
                                        &(Search){directory, inner, visit, data}, error);
}
