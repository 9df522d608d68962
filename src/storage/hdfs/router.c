#include "storage/hdfs/router.h"

#include "base/path.h"

/* No call asks what kind of server it is. But the trace of a failure names its classes, and a directory is no link. */
static gboolean find_out(DrvHdfs *self, const char *directory, GError **error)
{
    DRV_GUARD(&self->router_mutex);
    if (self->kind != DRV_SERVER_UNKNOWN)
        return TRUE;
    Hdfs__PathRequest call = {DRV_MESSAGE(hdfs__path_request), .src = (char *)directory};
    g_autofree char *trace = drv_namenode_trace(self->namenode, "getLinkTarget", &call, error);
    if (trace)
        self->kind = strstr(trace, ".federation.router.") ? DRV_SERVER_ROUTER : DRV_SERVER_NAMENODE;
    return trace != NULL;
}

/* Each subcluster has a block pool of its own. "" for an empty file, which does not show it. */
static char *block_pool_of(DrvHdfs *self, const char *path, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *reply = drv_hdfs_locate(self, path, 0, error);

    return reply ? g_strdup(reply->locations->n_blocks ? reply->locations->blocks[0]->b->pool_id : "") : NULL;
}

gboolean drv_router_prepare_replace(DrvHdfs *self, const char *from, const char *to, GError **error)
{
    g_autofree char *directory = self->kind == DRV_SERVER_NAMENODE ? NULL : drv_path_parent(to);

    if (directory && !find_out(self, directory, error))
        return FALSE;
    if (self->kind == DRV_SERVER_NAMENODE)
        return TRUE;
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) old = drv_storage_find(&self->base, to, &local);
    if (!old || old->type != DRV_ENTRY_FILE)
        return !local || drv_propagate(error, &local);
    g_autofree char *new_pool = block_pool_of(self, from, error);
    g_autofree char *old_pool = new_pool ? block_pool_of(self, to, NULL) : NULL;
    if (!new_pool)
        return FALSE;
    return (*new_pool && g_strcmp0(new_pool, old_pool) == 0) ||
           drv_storage_remove(&self->base, to, DRV_ENTRY_FILE, error);
}

/* The diff of snapshots that do not exist fails, and its trace shows whether several subclusters were asked at once. */
gboolean drv_router_check_diff(DrvHdfs *self, const char *root, GError **error)
{
    Hdfs__GetSnapshotDiffReportListingRequest call = {DRV_MESSAGE(hdfs__get_snapshot_diff_report_listing_request),
                                                      .snapshot_root = (char *)root, .from_snapshot = "/",
                                                      .to_snapshot = "//"};

    if (!find_out(self, root, error) || self->kind == DRV_SERVER_NAMENODE)
        return self->kind == DRV_SERVER_NAMENODE;
    g_autofree char *trace = drv_namenode_trace(self->namenode, "getSnapshotDiffReport", &call, error);
    if (!trace || !strstr(trace, "lambda$invokeConcurrent"))
        return trace != NULL;
    drv_error_set(error, DRV_ERROR_UNSUPPORTED,
                  "a Router spreads it over several subclusters, and gives the snapshot diff of only one");
    return drv_hint(error, "use drover copy, or sync each subcluster through its own NameNode");
}
