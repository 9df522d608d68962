/* What dfsadmin asks of a whole cluster: safe mode, and the state of its blocks and DataNodes. */
#include "storage/hdfs/private.h"

#define UNKNOWN (-1)

static DrvHdfs *cluster_of(DrvStorage *storage, GError **error)
{
    g_autofree char *inner = NULL;

    return drv_hdfs_resolve(storage, "/", &inner, error);
}

static gboolean set_safe_mode(DrvNameNode *namenode, DrvSafeModeAction action, gboolean *is_on, GError **error)
{
    Hdfs__SetSafeModeRequest call = {DRV_MESSAGE(hdfs__set_safe_mode_request), .action = action};

    return drv_namenode_ask(namenode, "setSafeMode", &call, is_on, error);
}

/* As Java prints it, which looks up a name for a host that is given as a number. */
static char *describe_address(const char *configured, const char *numeric)
{
    g_autofree char *host = g_strndup(configured, strrchr(configured, ':') - configured);
    g_autofree char *name = g_str_equal(configured, numeric) ? drv_socket_canonical_name(host) : NULL;

    return g_strconcat(name ?: host, "/", numeric, NULL);
}

/* Each NameNode of a name service has a safe mode of its own, and a standby answers this call too. */
gboolean drv_hdfs_safe_mode(DrvStorage *storage, DrvSafeModeAction action, DrvSafeModeVisit visit, gpointer data,
                            GError **error)
{
    DrvHdfs *self = cluster_of(storage, error);
    g_auto(GStrv) names = self ? drv_namenode_names(self->namenode, NULL) : NULL;
    gboolean is_on = FALSE;

    if (!self)
        return FALSE;
    if (!names[1])
        return set_safe_mode(self->namenode, action, &is_on, error) && visit(NULL, is_on, data, error);
    g_auto(GStrv) addresses = drv_namenode_addresses(self->namenode);
    for (guint i = 0; names[i]; i++) {
        DrvNameNode *one = drv_namenode_new(names[i], self->identity, storage->conf, error);
        gboolean is_answered = one && set_safe_mode(one, action, &is_on, error);
        g_clear_pointer(&one, drv_namenode_free);
        if (!is_answered)
            return drv_prefix(error, "%s: ", names[i]);
        g_autofree char *shown = describe_address(names[i], addresses[i]);
        if (!visit(shown, is_on, data, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean add_block_counts(DrvStorage *storage, DrvClusterHealth *health, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetFsReplicatedBlockStatsResponse *plain = drv_hdfs_call_on(
        storage, "/", "getFsReplicatedBlockStats", &hdfs__get_fs_replicated_block_stats_response__descriptor, error);
    DRV_AUTO_MESSAGE Hdfs__GetFsECBlockGroupStatsResponse *striped =
        plain ? drv_hdfs_call_on(storage, "/", "getFsECBlockGroupStats",
                                 &hdfs__get_fs_ecblock_group_stats_response__descriptor, error)
              : NULL;

    if (!striped)
        return FALSE;
    health->has_striped = TRUE;
    health->replicated = (DrvBlockCounts){plain->low_redundancy, plain->corrupt, plain->missing,
                                          plain->missing_single, plain->urgent,  plain->pending_deletion};
    health->striped = (DrvBlockCounts){striped->low_redundancy, striped->corrupt,         striped->missing, UNKNOWN,
                                       striped->urgent,         striped->pending_deletion};
    return TRUE;
}

gboolean drv_hdfs_health(DrvStorage *storage, DrvClusterHealth *health, GError **error)
{
    DrvHdfs *self = cluster_of(storage, error);
    DRV_AUTO_MESSAGE Hdfs__GetFsStatsResponse *all =
        self ? drv_hdfs_call_on(storage, "/", "getFsStats", &hdfs__get_fs_stats_response__descriptor, error) : NULL;
    g_autoptr(GError) local = NULL;

    if (!all)
        return FALSE;
    *health = (DrvClusterHealth){
        .capacity = {all->capacity, all->used, all->remaining},
        .replicated = {all->low_redundancy, all->corrupt, all->missing, all->missing_single, UNKNOWN,
                       all->pending_deletion},
        .striped = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN},
    };
    /* Hadoop 2 has only those totals. */
    if (!add_block_counts(storage, health, &local) && !drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local);
    return set_safe_mode(self->namenode, DRV_SAFE_MODE_GET, &health->is_in_safe_mode, error);
}

gboolean drv_hdfs_list_datanodes(DrvStorage *storage, DrvDataNodeGroup group, DrvDataNodeVisit visit, gpointer data,
                                 GError **error)
{
    DrvHdfs *self = cluster_of(storage, error);
    Hdfs__GetDatanodeReportRequest call = {DRV_MESSAGE(hdfs__get_datanode_report_request), .type = group};
    DRV_AUTO_MESSAGE Hdfs__GetDatanodeReportResponse *reply =
        self ? drv_namenode_call(self->namenode, "getDatanodeReport", &call,
                                 &hdfs__get_datanode_report_response__descriptor, error)
             : NULL;

    for (gsize i = 0; reply && i < reply->n_datanodes; i++) {
        const Hdfs__DatanodeReport *node = reply->datanodes[i];
        const DrvDataNodeReport report = {
            .ip = node->id->ip_addr,
            .host = node->id->host_name,
            .port = node->id->xfer_port,
            .rack = node->location,
            .upgrade_domain = node->upgrade_domain,
            .admin_state = node->admin_state,
            .capacity = {node->capacity, node->dfs_used, node->remaining},
            .used_by_others = node->non_dfs_used,
            .cache_size = node->cache_capacity,
            .cache_used = node->cache_used,
            .xceivers = node->xceiver_count,
            .blocks = node->num_blocks,
            .last_contact = node->last_update,
            .last_block_report = node->last_block_report_time,
        };
        visit(&report, reply->n_datanodes, data);
    }
    return reply != NULL;
}
