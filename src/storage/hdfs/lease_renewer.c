#include "storage/hdfs/lease_renewer.h"

#include "base/thread.h"

#define RENEWAL_PERIOD (15 * DRV_SECOND) /* another client may take over after 60 s */

struct DrvLeaseRenewer {
    DrvNameNode *namenode;
    DrvDataNodes *datanodes;
    atomic_uint open_files;

    DrvMutex mutex;
    DrvTicker *renewer, *heartbeats; /* apart, so that a failover does not starve the pipelines */
    GHashTable *pipelines;
};

DrvLeaseRenewer *drv_lease_renewer_new(DrvNameNode *namenode, DrvDataNodes *datanodes)
{
    return DRV_NEW(DrvLeaseRenewer, .namenode = namenode, .datanodes = datanodes,
                   .pipelines = g_hash_table_new(NULL, NULL));
}

void drv_lease_renewer_free(DrvLeaseRenewer *self)
{
    g_clear_pointer(&self->renewer, drv_ticker_free);
    g_clear_pointer(&self->heartbeats, drv_ticker_free);
    drv_namenode_free(self->namenode);
    g_hash_table_unref(self->pipelines);
    g_free(self);
}

static gboolean renew(DrvLeaseRenewer *self, GError **error)
{
    Hdfs__RenewLeaseRequest call = {DRV_MESSAGE(hdfs__renew_lease_request),
                                    .client_name = (char *)drv_datanodes_client(self->datanodes)};
    return drv_namenode_do(self->namenode, "renewLease", &call, error);
}

static void on_renewal_due(gpointer data)
{
    DrvLeaseRenewer *self = data;
    g_autoptr(GError) error = NULL;

    if (self->open_files > 0 && !renew(self, &error))
        drv_debug("cannot renew the lease: %s", error->message);
}

static void send_heartbeat(gpointer pipeline, G_GNUC_UNUSED gpointer value, G_GNUC_UNUSED gpointer data)
{
    drv_pipeline_heartbeat(pipeline);
}

static void on_heartbeat_due(gpointer data)
{
    DrvLeaseRenewer *self = data;

    DRV_GUARD(&self->mutex);
    g_hash_table_foreach(self->pipelines, send_heartbeat, NULL);
}

gboolean drv_lease_renewer_add_file(DrvLeaseRenewer *self, GError **error)
{
    gint64 heartbeat_period = MIN(drv_datanodes_timeout(self->datanodes), 60 * DRV_SECOND) / 4;

    DRV_GUARD(&self->mutex);
    self->renewer = self->renewer ?: drv_ticker_new("lease", RENEWAL_PERIOD, on_renewal_due, self, error);
    if (self->renewer && !self->heartbeats)
        self->heartbeats = drv_ticker_new("heartbeat", heartbeat_period, on_heartbeat_due, self, error);
    self->open_files += self->heartbeats != NULL;
    return self->heartbeats != NULL;
}

void drv_lease_renewer_remove_file(DrvLeaseRenewer *self)
{
    self->open_files--;
}

void drv_lease_renewer_add_pipeline(DrvLeaseRenewer *self, DrvPipeline *pipeline)
{
    DRV_GUARD(&self->mutex);
    g_hash_table_add(self->pipelines, pipeline);
}

void drv_lease_renewer_remove_pipeline(DrvLeaseRenewer *self, DrvPipeline *pipeline)
{
    DRV_GUARD(&self->mutex);
    g_hash_table_remove(self->pipelines, pipeline);
}

gboolean drv_lease_renewer_confirm(DrvLeaseRenewer *self, const char *path, guint64 inode, GError **error)
{
    Hdfs__FsyncRequest call = {DRV_MESSAGE(hdfs__fsync_request), .src = (char *)path,
                               .client = (char *)drv_datanodes_client(self->datanodes), .file_id = inode};
    return renew(self, error) && drv_namenode_do(self->namenode, "fsync", &call, error);
}
