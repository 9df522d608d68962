/* The calls of cluster.h that are neither attributes, checksums nor diffs. */
#include "base/path.h"
#include "storage/hdfs/private.h"

static gboolean hdfs_check_access(DrvStorage *storage, const char *path, guint rights, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, path, &inner, error);
    Hdfs__PathNumberRequest call = {DRV_MESSAGE(hdfs__path_number_request), .src = inner, .number = rights};

    return self && drv_namenode_do(self->namenode, "checkAccess", &call, error);
}

static gboolean hdfs_truncate(DrvStorage *storage, const char *path, guint64 size, gboolean *is_done, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, path, &inner, error);
    Hdfs__PathNumberRequest call = {DRV_MESSAGE(hdfs__path_number_request), .src = inner, .number = size,
                                    .client_name = self ? (char *)drv_datanodes_client(self->datanodes) : NULL};

    return self && drv_namenode_ask(self->namenode, "truncate", &call, is_done, error);
}

static gboolean hdfs_count_replicas(DrvStorage *storage, const DrvEntry *entry, guint *fewest, guint *most,
                                    GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, entry->path, &inner, error);

    *fewest = G_MAXUINT;
    *most = 0;
    for (guint64 offset = 0, before = 1; self && offset < entry->size && offset != before;) {
        DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *located =
            drv_hdfs_locate(self, inner, before = offset, error);
        if (!located)
            return FALSE;
        for (gsize i = 0; i < located->locations->n_blocks; i++) {
            const Hdfs__LocatedBlock *placement = located->locations->blocks[i];
            *fewest = MIN(*fewest, placement->n_locs);
            *most = MAX(*most, placement->n_locs);
            offset = MAX(offset, placement->offset + placement->b->num_bytes);
        }
    }
    return self != NULL;
}

static gboolean hdfs_usage(DrvStorage *storage, const char *path, DrvUsage *usage, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetContentSummaryResponse *reply =
        drv_hdfs_call_on(storage, path, "getContentSummary", &hdfs__get_content_summary_response__descriptor, error);
    const Hdfs__ContentSummary *found = reply ? reply->summary : NULL;

    if (!found)
        return FALSE;
    *usage = (DrvUsage){
        .all = {found->length, found->file_count, found->directory_count, found->space_consumed},
        .in_snapshots = {found->snapshot_length, found->snapshot_file_count, found->snapshot_directory_count,
                         found->snapshot_space_consumed},
        .name_quota = found->quota,
        .space_quota = found->space_quota,
        .has_types = TRUE,
    };
    for (int kind = DRV_QUOTA_DISK; kind < DRV_QUOTA_KINDS; kind++)
        usage->by_type[kind].quota = DRV_NO_QUOTA;
    for (gsize i = 0; found->type_quota_infos && i < found->type_quota_infos->n_type_quota_info; i++) {
        const Hdfs__StorageTypeQuotaInfo *info = found->type_quota_infos->type_quota_info[i];
        if (info->type < 1 || info->type >= DRV_QUOTA_KINDS - DRV_QUOTA_SPACE)
            continue;
        usage->by_type[DRV_QUOTA_SPACE + info->type].quota = info->quota;
        usage->by_type[DRV_QUOTA_SPACE + info->type].used = info->consumed;
    }
    g_strlcpy(usage->erasure_policy, found->erasure_coding_policy ?: "", sizeof usage->erasure_policy);
    return TRUE;
}

static gboolean hdfs_capacity(DrvStorage *storage, const char *path, DrvCapacity *capacity, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetFsStatsResponse *reply =
        drv_hdfs_call_on(storage, path, "getFsStats", &hdfs__get_fs_stats_response__descriptor, error);

    if (reply)
        *capacity = (DrvCapacity){reply->capacity, reply->used, reply->remaining};
    return reply != NULL;
}

/* Nothing can be moved out of an encryption zone, so each has a trash of its own. */
char *drv_hdfs_trash_root(DrvStorage *storage, const DrvEntry *entry, gboolean *is_on, GError **error)
{
    g_autofree char *inner = NULL, *parent = drv_path_parent(entry->path);
    DrvHdfs *self = drv_hdfs_resolve(storage, entry->path, &inner, error);

    if (!self || !drv_hdfs_need_defaults(self, error))
        return NULL;
    *is_on = self->has_trash;
    DRV_AUTO_MESSAGE Hdfs__GetEZForPathResponse *reply =
        entry->flags & DRV_IS_ENCRYPTED
            ? drv_hdfs_call_on(storage, parent, "getEZForPath", &hdfs__get_ezfor_path_response__descriptor, NULL)
            : NULL;
    if (reply && reply->zone)
        return g_build_path("/", reply->zone->path, ".Trash", drv_path_name(self->home), NULL);
    return drv_path_join(self->home, ".Trash");
}

static gboolean hdfs_rename_snapshot(DrvStorage *storage, const char *path, const char *from, const char *to,
                                     GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, path, &inner, error);
    Hdfs__RenameSnapshotRequest call = {DRV_MESSAGE(hdfs__rename_snapshot_request), .snapshot_root = inner,
                                        .snapshot_old_name = (char *)from, .snapshot_new_name = (char *)to};

    return self && drv_namenode_do(self->namenode, "renameSnapshot", &call, error);
}

static gboolean hdfs_list_snapshottable(DrvStorage *storage, DrvSnapshottableVisit visit, gpointer data, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetSnapshottableDirListingResponse *reply = drv_hdfs_call_on(
        storage, "/", "getSnapshottableDirListing", &hdfs__get_snapshottable_dir_listing_response__descriptor, error);

    for (gsize i = 0;
         reply && reply->snapshottable_dir_list && i < reply->snapshottable_dir_list->n_snapshottable_dir_listing;
         i++) {
        const Hdfs__SnapshottableDirectoryStatus *found = reply->snapshottable_dir_list->snapshottable_dir_listing[i];
        g_autofree char *parent = drv_hdfs_text(found->parent_fullpath), *name = drv_hdfs_text(found->dir_status->path);
        g_autofree char *path = drv_path_join(*parent ? parent : "/", name);
        char version[DRV_HDFS_VERSION_SIZE];
        DrvEntry entry = drv_hdfs_entry(found->dir_status, path, drv_path_name(path), version);
        if (!visit(&entry, found->snapshot_number, found->snapshot_quota, data, error))
            return FALSE;
    }
    return reply != NULL;
}

const DrvClusterOps drv_hdfs_cluster_ops = {
    .edit_acl = drv_hdfs_edit_acl,
    .remove_xattr = drv_hdfs_remove_xattr,
    .list_open_files = drv_hdfs_list_open_files,
    .check_access = hdfs_check_access,
    .truncate = hdfs_truncate,
    .count_replicas = hdfs_count_replicas,
    .usage = hdfs_usage,
    .capacity = hdfs_capacity,
    .find_zone = drv_hdfs_find_zone,
    .trash_root = drv_hdfs_trash_root,
    .trash_as = drv_hdfs_trash_as,
    .checksum_text = drv_hdfs_checksum_text,
    .rename_snapshot = hdfs_rename_snapshot,
    .list_snapshottable = hdfs_list_snapshottable,
    .fetch_tokens = drv_hdfs_fetch_tokens,
    .renew_token = drv_hdfs_renew_token,
    .diff = drv_hdfs_diff,
    .set_quota = drv_hdfs_set_quota,
    .safe_mode = drv_hdfs_safe_mode,
    .health = drv_hdfs_health,
    .list_datanodes = drv_hdfs_list_datanodes,
    .list_leases = drv_hdfs_list_leases,
};
