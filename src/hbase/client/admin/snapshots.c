#include "hbase/client/admin/snapshots.h"

#include "hbase/client/admin/admin.h"
#include "hbase/client/admin/master.h"
#include "hbase/client/admin/snapshot.pb-c.h"

#define TYPE_FLUSH 1

static Hbase__SnapshotRequest request_for(Hbase__SnapshotDescription *description)
{
    return (Hbase__SnapshotRequest){
        DRV_MESSAGE(hbase__snapshot_request), description, TRUE, drv_master_nonce(), TRUE, drv_master_nonce()};
}

/* For a master that takes snapshots without a procedure. It fails the call once its own time limit has passed. */
static gboolean await_done(DrvHbase *hbase, Hbase__SnapshotDescription *description, GError **error)
{
    const Hbase__SnapshotRequest request = {DRV_MESSAGE(hbase__snapshot_request), .snapshot = description};
    DrvRetry pace = {.pause = 10 * DRV_MS, .max_pause = 200 * DRV_MS};

    do {
        DRV_AUTO_MESSAGE Hbase__IsSnapshotDoneResponse *reply =
            drv_master_call(hbase, "IsSnapshotDone", &request, &hbase__is_snapshot_done_response__descriptor, error);
        if (!reply || reply->done)
            return reply != NULL;
    } while (drv_retry_pause(&pace, error));
    return FALSE;
}

gboolean drv_admin_take_snapshot(DrvHbaseTable *table, const char *name, gint64 ttl, GError **error)
{
    Hbase__SnapshotDescription description = {DRV_MESSAGE(hbase__snapshot_description),
                                              .name = (char *)name,
                                              .table = table->name,
                                              .has_type = TRUE,
                                              .type = TYPE_FLUSH,
                                              .has_ttl = TRUE,
                                              .ttl = ttl};
    const Hbase__SnapshotRequest request = request_for(&description);
    DRV_AUTO_MESSAGE Hbase__SnapshotResponse *reply =
        drv_master_call(table->hbase, "Snapshot", &request, &hbase__snapshot_response__descriptor, error);

    if (!reply)
        return FALSE;
    return reply->has_proc_id ? drv_master_await(table->hbase, reply->proc_id, error)
                              : await_done(table->hbase, &description, error);
}

gboolean drv_admin_delete_snapshot(DrvHbase *hbase, const char *name, GError **error)
{
    Hbase__SnapshotDescription description = {DRV_MESSAGE(hbase__snapshot_description), .name = (char *)name};
    const Hbase__SnapshotRequest request = {DRV_MESSAGE(hbase__snapshot_request), .snapshot = &description};
    g_autoptr(GError) local = NULL;
    DRV_AUTO_MESSAGE Hbase__EmptyMsg *reply =
        drv_master_call(hbase, "DeleteSnapshot", &request, &hbase__empty_msg__descriptor, &local);

    if (reply || drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return TRUE;
    g_prefix_error(&local, "cannot delete the snapshot %s: ", name);
    return drv_propagate(error, &local);
}

gboolean drv_admin_delete_snapshots(DrvHbase *hbase, const char *prefix, GError **error)
{
    const Hbase__EmptyMsg request = HBASE__EMPTY_MSG__INIT;
    DRV_AUTO_MESSAGE Hbase__GetCompletedSnapshotsResponse *reply = drv_master_call(
        hbase, "GetCompletedSnapshots", &request, &hbase__get_completed_snapshots_response__descriptor, error);

    for (gsize i = 0; reply && i < reply->n_snapshots; i++) {
        const char *name = reply->snapshots[i]->name;
        if (g_str_has_prefix(name, prefix) && !drv_admin_delete_snapshot(hbase, name, error))
            return FALSE;
    }
    return reply != NULL;
}

/* A table that is created between the look and the call is enabled, and HBase rolls back only disabled ones. */
gboolean drv_admin_clone_snapshot(DrvHbaseTable *table, const char *name, GError **error)
{
    Hbase__SnapshotDescription description = {DRV_MESSAGE(hbase__snapshot_description), .name = (char *)name,
                                              .table = table->name};
    const Hbase__SnapshotRequest request = request_for(&description);
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) schema = drv_admin_describe(table, &local);

    if (schema)
        return drv_fail(error, DRV_ERROR_EXISTS, "the table %s has been created meanwhile", table->name);
    if (!drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return drv_propagate(error, &local);
    return drv_master_run(table->hbase, "RestoreSnapshot", &request, error);
}
