#include "storage/hdfs/datanode/pipeline.h"

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/thread.h"
#include "base/units.h"
#include "checksum/crc.h"

#define MAX_PACKET_DATA DRV_MIB
#define STAGE_APPEND 0
#define STAGE_CREATE 6
#define NUMBER_HEARTBEAT (-1)
#define ACKS_UNREAD 16 /* the socket holds many more, and looking costs a system call */

struct DrvPipeline {
    DrvDataNodes *datanodes;
    DrvReplicas replicas;
    DrvPipelineSetup setup;
    DrvSocket *socket;    /* NULL while packets are held */
    GByteArray *held;     /* the packets of a small block, until its end; otherwise NULL */
    GByteArray *unsummed; /* with sums anew: what does not fill a chunk yet; otherwise NULL */

    DrvMutex mutex;
    gint64 sent, acknowledged; /* packets */
    guint64 offset;
    gboolean ended;
};

static DrvSocket *request_write(const DrvPipeline *self, Hdfs__BlockOpResponse **reply, GError **error)
{
    const DrvReplicas *replicas = &self->replicas;
    const DrvPipelineSetup *setup = &self->setup;
    const Hdfs__LocatedBlock *placement = replicas->placement;
    Hdfs__BaseHeader target = drv_replicas_target(replicas, 0);
    guint first = replicas->slots[0], downstream = replicas->count - 1; /* a chain's slots are consecutive */
    Hdfs__ClientOperationHeader access = {DRV_MESSAGE(hdfs__client_operation_header), .base_header = &target,
                                          .client_name = (char *)drv_datanodes_client(self->datanodes)};
    Hdfs__Checksum summing = {DRV_MESSAGE(hdfs__checksum), .type = setup->summing.type,
                              .bytes_per_checksum = setup->summing.chunk};
    Hdfs__OpWriteBlock op = {DRV_MESSAGE(hdfs__op_write_block), .header = &access, .requested_checksum = &summing,
                             .stage = setup->new_stamp ? STAGE_APPEND : STAGE_CREATE,
                             .latest_generation_stamp = setup->new_stamp};

    op.min_bytes_rcvd = op.max_bytes_rcvd = setup->new_stamp ? replicas->block.num_bytes : 0;
    op.pipeline_size = replicas->count;
    op.n_targets = downstream;
    op.targets = placement->locs + first + 1;
    if (placement->n_storage_types == placement->n_locs) {
        op.has_storage_type = TRUE;
        op.storage_type = placement->storage_types[first];
        op.n_target_storage_types = downstream;
        op.target_storage_types = placement->storage_types + first + 1;
    }
    if (placement->n_storage_ids == placement->n_locs) {
        op.storage_id = placement->storage_ids[first];
        op.n_target_storage_ids = downstream;
        op.target_storage_ids = placement->storage_ids + first + 1;
    }
    return drv_datanodes_start_write(self->datanodes, drv_replicas_node(replicas, 0), &op, self->held, reply, error);
}

static gboolean start(DrvPipeline *self, GError **error)
{
    const DrvReplicas *replicas = &self->replicas;
    DRV_AUTO_MESSAGE Hdfs__BlockOpResponse *reply = NULL;

    self->socket = request_write(self, &reply, error);
    if (!self->socket && reply && reply->status != DRV_STATUS_BAD_TOKEN) {
        guint bad = replicas->count - 1;
        while (bad > 0 && !drv_node_is_at(drv_replicas_node(replicas, bad), reply->first_bad_link ?: ""))
            bad--;
        drv_datanodes_exclude(self->datanodes, drv_replicas_node(replicas, bad));
    }
    return self->socket != NULL;
}

DrvPipeline *drv_pipeline_new(DrvDataNodes *datanodes, const DrvReplicas *replicas, const DrvPipelineSetup *setup,
                              GError **error)
{
    if (replicas->count == 0 || replicas->slots[replicas->count - 1] != replicas->slots[0] + replicas->count - 1)
        return drv_fail_null(error, DRV_ERROR_TRANSIENT, "the NameNode chose no usable DataNodes");
    DrvPipeline *self = DRV_NEW(DrvPipeline, .datanodes = datanodes, .replicas = *replicas, .setup = *setup);
    self->offset = setup->new_stamp ? replicas->block.num_bytes : 0;
    self->unsummed = setup->sums_anew ? g_byte_array_new() : NULL;
    self->held = setup->is_small ? g_byte_array_new() : NULL;
    if (!self->held && !start(self, error))
        g_clear_pointer(&self, drv_pipeline_free);
    return self;
}

void drv_pipeline_free(DrvPipeline *self)
{
    g_clear_pointer(&self->socket, drv_socket_free);
    g_clear_pointer(&self->held, g_byte_array_unref);
    g_clear_pointer(&self->unsummed, g_byte_array_unref);
    g_free(self);
}

static gboolean fail_node(DrvPipeline *self, guint index, GError **error)
{
    drv_datanodes_exclude(self->datanodes, drv_replicas_node(&self->replicas, index));
    if (error && drv_error_is(*error, DRV_ERROR_MALFORMED))
        drv_error_recode(error, DRV_ERROR_TRANSIENT);
    return drv_prefix(error, "DataNode: ");
}

/* A node that fails makes the ones before it fail too, so the cause is the last bad status. */
static gboolean check_ack(DrvPipeline *self, const Hdfs__PipelineAck *ack, GError **error)
{
    for (guint i = MIN(ack->n_reply, self->replicas.count); i-- > 0;) {
        const Hdfs__DatanodeID *address = drv_replicas_node(&self->replicas, i)->id;
        if (ack->reply[i] == DRV_STATUS_BAD_CHECKSUM)
            return drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch in what the DataNode %s:%u received",
                            address->ip_addr, address->xfer_port);
        if (ack->reply[i] != DRV_STATUS_SUCCESS) {
            drv_error_set(error, DRV_ERROR_TRANSIENT, "%s:%u failed with status %u", address->ip_addr,
                          address->xfer_port, ack->reply[i]);
            return fail_node(self, i, error);
        }
    }
    if (ack->seqno == NUMBER_HEARTBEAT)
        return TRUE;
    if (ack->seqno != self->acknowledged || ack->n_reply != self->replicas.count) {
        drv_error_set(error, DRV_ERROR_TRANSIENT, "%s acknowledged out of turn", drv_socket_peer(self->socket));
        return fail_node(self, 0, error);
    }
    self->acknowledged++;
    return TRUE;
}

static gboolean read_ack(DrvPipeline *self, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__PipelineAck *ack = drv_message_read(&hdfs__pipeline_ack__descriptor, self->socket, error);

    return ack ? check_ack(self, ack, error) : fail_node(self, 0, error);
}

static gboolean read_waiting_acks(DrvPipeline *self, GError **error)
{
    while (drv_socket_is_readable(self->socket)) {
        if (!read_ack(self, error))
            return FALSE;
    }
    return TRUE;
}

#define MAX_PREFIX 64

static gsize pack_prefix(const Hdfs__PacketHeader *header, gsize sums_length, guint8 prefix[MAX_PREFIX])
{
    drv_store_be32(prefix, 4 + sums_length + header->data_len);
    prefix[4] = 0;
    prefix[5] = hdfs__packet_header__pack(header, prefix + 6);
    return 6 + prefix[5];
}

static gboolean send_packet(DrvPipeline *self, Hdfs__PacketHeader *header, const guint8 *data, const guint8 *sums,
                            GError **error)
{
    gsize length = header->data_len, sums_length = self->setup.summing.type == DRV_SUM_NONE
                                                       ? 0
                                                       : 4 * drv_divide_up(length, self->setup.summing.chunk);
    guint8 prefix[MAX_PREFIX];
    g_autoptr(GError) local = NULL;

    header->offset_in_block = (gint64)self->offset;
    header->seqno = self->sent++;
    self->offset += length;
    struct iovec parts[] = {
        {prefix, pack_prefix(header, sums_length, prefix)}, {(void *)sums, sums_length}, {(void *)data, length}};
    for (gsize i = 0; self->held && i < G_N_ELEMENTS(parts); i++) {
        if (parts[i].iov_len > 0)
            g_byte_array_append(self->held, parts[i].iov_base, parts[i].iov_len);
    }
    if (self->held || drv_socket_writev(self->socket, parts, G_N_ELEMENTS(parts), &local))
        return TRUE;
    if (!read_waiting_acks(self, error)) /* they may name the true cause */
        return FALSE;
    g_propagate_error(error, g_steal_pointer(&local));
    return fail_node(self, 0, error);
}

/* A packet that starts in mid-chunk may only fill that chunk, and only the last may end in one. */
static gboolean send_unsummed(DrvPipeline *self, gboolean is_all, GError **error)
{
    GByteArray *bytes = self->unsummed;
    gsize chunk = self->setup.summing.chunk;
    Hdfs__PacketHeader header = HDFS__PACKET_HEADER__INIT;

    while (bytes->len > 0) {
        gsize to_boundary = chunk - self->offset % chunk;
        gsize length = to_boundary < chunk ? to_boundary : MAX(MIN(bytes->len, MAX_PACKET_DATA) / chunk, 1) * chunk;
        if (length > bytes->len && !is_all)
            break;
        header.data_len = (gint32)MIN(length, bytes->len);
        g_autofree guint8 *sums = g_malloc(4 * drv_divide_up(header.data_len, chunk));
        drv_crc_sum_chunks(self->setup.summing.type == DRV_SUM_CRC32 ? DRV_CRC32 : DRV_CRC32C, bytes->data,
                           header.data_len, chunk, sums);
        if (!send_packet(self, &header, bytes->data, sums, error))
            return FALSE;
        g_byte_array_remove_range(bytes, 0, header.data_len);
    }
    return TRUE;
}

gboolean drv_pipeline_send(DrvPipeline *self, const guint8 *data, gsize length, const guint8 *sums, GError **error)
{
    Hdfs__PacketHeader header = HDFS__PACKET_HEADER__INIT;

    DRV_GUARD(&self->mutex);
    if (self->unsummed) {
        g_byte_array_append(self->unsummed, data, length);
        if (!send_unsummed(self, FALSE, error))
            return FALSE;
    }
    for (gsize at = 0; at < length && !self->unsummed; at += header.data_len) {
        header.data_len = (gint32)MIN(length - at, MAX_PACKET_DATA);
        if (!send_packet(self, &header, data + at, sums + at / DRV_CHUNK * 4, error))
            return FALSE;
    }
    return self->held || self->sent - self->acknowledged < ACKS_UNREAD || read_waiting_acks(self, error);
}

/* A DataNode ignores data in the last packet, so that one is empty. */
gboolean drv_pipeline_end(DrvPipeline *self, gboolean durable, GError **error)
{
    Hdfs__PacketHeader header = {DRV_MESSAGE(hdfs__packet_header), .last_packet_in_block = TRUE};
    header.has_sync_block = header.sync_block = durable;
    DRV_GUARD(&self->mutex);
    self->ended = TRUE;
    if (self->unsummed && !send_unsummed(self, TRUE, error))
        return FALSE;
    return send_packet(self, &header, NULL, NULL, error) && (!self->held || start(self, error));
}

gboolean drv_pipeline_await(DrvPipeline *self, GError **error)
{
    DRV_GUARD(&self->mutex);
    while (self->acknowledged < self->sent) {
        if (!drv_proceed(error) || !read_ack(self, error))
            return FALSE;
    }
    return TRUE;
}

/* Half a heartbeat would spoil the stream, so a failed one ends the connection, for the writer to find. */
void drv_pipeline_heartbeat(DrvPipeline *self)
{
    guint8 prefix[MAX_PREFIX];

    if (pthread_mutex_trylock(&self->mutex) != 0)
        return;
    Hdfs__PacketHeader header = {DRV_MESSAGE(hdfs__packet_header), .seqno = NUMBER_HEARTBEAT};
    if (self->socket && !self->ended && drv_socket_is_writable(self->socket) &&
        !drv_socket_write_within(self->socket, prefix, pack_prefix(&header, 0, prefix), DRV_WAIT_SLICE, NULL))
        drv_socket_shutdown(self->socket);
    pthread_mutex_unlock(&self->mutex);
}
