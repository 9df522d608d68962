#include "storage/hdfs/datanode/block_reader.h"

#define CAREFUL_READ 512 /* after a mismatch, to get every good chunk before the bad one */

typedef struct {
    gboolean failed;  /* since the last progress */
    guint mismatches; /* likewise */
    gboolean reported;
} Replica;

struct DrvBlockReader {
    DrvHdfs *hdfs;
    DrvReplicas replicas;
    guint64 offset, length; /* of what is left */
    atomic_bool *unsummed;
    Replica states[DRV_MAX_REPLICAS];
    gboolean troubled; /* some state is set */
    guint64 careful_until;
    guint current;
    DrvSocket *socket;
    DrvPacketReader *packets;
    DrvChecksumOpt summing;
    GError *failure; /* the most telling so far */
};

DrvBlockReader *drv_block_reader_new(DrvHdfs *hdfs, const DrvReplicas *replicas, guint64 offset, guint64 length,
                                     atomic_bool *unsummed)
{
    return DRV_NEW(DrvBlockReader, .hdfs = hdfs, .replicas = *replicas, .offset = offset, .length = length,
                   .unsummed = unsummed);
}

static void disconnect(DrvBlockReader *self)
{
    g_clear_pointer(&self->packets, drv_packet_reader_free);
    g_clear_pointer(&self->socket, drv_socket_free);
}

void drv_block_reader_free(DrvBlockReader *self)
{
    disconnect(self);
    g_clear_error(&self->failure);
    g_free(self);
}

/* The NameNode lists the nearest first. */
static gboolean choose_replica(DrvBlockReader *self)
{
    for (int take_excluded = 0; take_excluded <= 1; take_excluded++) {
        for (self->current = 0; self->current < self->replicas.count; self->current++) {
            const Hdfs__DatanodeInfo *node = drv_replicas_node(&self->replicas, self->current);
            if (!self->states[self->current].failed &&
                (take_excluded || !drv_datanodes_is_excluded(self->hdfs->datanodes, node)))
                return TRUE;
        }
    }
    return FALSE;
}

/* Without `reply`, it does not wait for one. */
static DrvSocket *request_range(const DrvBlockReader *self, Hdfs__BlockOpResponse **reply, GError **error)
{
    DrvDataNodes *datanodes = self->hdfs->datanodes;
    const Hdfs__DatanodeInfo *node = drv_replicas_node(&self->replicas, self->current);
    Hdfs__BaseHeader target = drv_replicas_target(&self->replicas, self->current);
    Hdfs__ClientOperationHeader access = {DRV_MESSAGE(hdfs__client_operation_header), .base_header = &target,
                                          .client_name = (char *)drv_datanodes_client(datanodes)};
    Hdfs__OpReadBlock op = {DRV_MESSAGE(hdfs__op_read_block), .header = &access, .offset = self->offset,
                            .len = self->length};

    return reply ? drv_datanodes_start(datanodes, node, DRV_OP_READ, &op, reply, error)
                 : drv_datanodes_request_read(datanodes, node, &op);
}

static gboolean expect_packets(DrvBlockReader *self, const Hdfs__ReadOpChecksumInfo *start, GError **error)
{
    self->packets = drv_packet_reader_new(self->socket, start, self->offset, self->length, error);
    if (!self->packets)
        return FALSE;
    self->summing = (DrvChecksumOpt){start->checksum->type, start->checksum->bytes_per_checksum};
    if (!drv_packet_reader_are_summed(self->packets))
        *self->unsummed = TRUE;
    return TRUE;
}

static gboolean connect_replica(DrvBlockReader *self, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__BlockOpResponse *reply = NULL;

    self->socket = request_range(self, &reply, error);
    return self->socket && expect_packets(self, reply->read_op_checksum_info, error);
}

DrvSocket *drv_block_request(DrvHdfs *hdfs, const Hdfs__LocatedBlock *placement)
{
    DrvBlockReader self = {
        .hdfs = hdfs, .replicas = drv_replicas_of_block(placement), .length = placement->b->num_bytes};

    return choose_replica(&self) ? request_range(&self, NULL, NULL) : NULL;
}

/* Takes `socket`. The request went by a listing and over a kept socket, so a failure says nothing about the replica. */
static void adopt_request(DrvBlockReader *self, DrvSocket *socket)
{
    self->socket = socket;
    while (self->current < self->replicas.count &&
           !drv_node_is_at(drv_replicas_node(&self->replicas, self->current), drv_socket_peer(socket)))
        self->current++;
    DRV_AUTO_MESSAGE Hdfs__BlockOpResponse *reply =
        self->current < self->replicas.count ? drv_message_read(&hdfs__block_op_response__descriptor, socket, NULL)
                                             : NULL;
    if (!reply || reply->status != DRV_STATUS_SUCCESS || !expect_packets(self, reply->read_op_checksum_info, NULL))
        disconnect(self);
}

static void report(DrvBlockReader *self)
{
    Hdfs__DatanodeInfo *node = drv_replicas_node(&self->replicas, self->current);
    Hdfs__LocatedBlock damaged = HDFS__LOCATED_BLOCK__INIT, *list = &damaged;
    Hdfs__ReportBadBlocksRequest call = HDFS__REPORT_BAD_BLOCKS_REQUEST__INIT;

    damaged.b = &self->replicas.block;
    damaged.block_token = self->replicas.placement->block_token;
    damaged.n_locs = call.n_blocks = 1;
    damaged.locs = &node;
    call.blocks = &list;
    gboolean told = drv_namenode_do(self->hdfs->namenode, "reportBadBlocks", &call, NULL);
    drv_warn("the replica of blk_%" G_GINT64_FORMAT " on %s:%u is damaged%s", (gint64)self->replicas.block.block_id,
             node->id->ip_addr, node->id->xfer_port, told ? ", and was reported to the NameNode" : "");
}

/* Takes `failure`. One mismatch may be the network's doing, so the replica gets a second chance. */
static void note_failure(DrvBlockReader *self, GError *failure, gsize room)
{
    Replica *state = &self->states[self->current];
    gboolean mismatch = drv_error_is(failure, DRV_ERROR_CHECKSUM);

    drv_debug("blk_%" G_GINT64_FORMAT ": %s", (gint64)self->replicas.block.block_id, failure->message);
    if (self->packets && !mismatch)
        drv_datanodes_exclude(self->hdfs->datanodes, drv_replicas_node(&self->replicas, self->current));
    if (mismatch && self->offset >= self->careful_until)
        self->careful_until = self->offset + room;
    state->failed = !mismatch || ++state->mismatches > 1;
    if (mismatch && state->failed && !state->reported) {
        state->reported = TRUE;
        report(self);
    }
    if (state->failed && (!self->failure || !mismatch)) {
        g_clear_error(&self->failure);
        self->failure = g_steal_pointer(&failure);
    }
    g_clear_error(&failure);
    self->troubled = TRUE;
    disconnect(self);
}

static void note_progress(DrvBlockReader *self, gsize count)
{
    for (guint i = 0; self->troubled && i < self->replicas.count; i++)
        self->states[i] = (Replica){.reported = self->states[i].reported};
    self->troubled = FALSE;
    g_clear_error(&self->failure);
    self->offset += count;
    self->length = count == 0 ? 0 : self->length - (self->length == DRV_TO_THE_END ? 0 : count);
    if (self->length == 0 && drv_packet_reader_finish(self->packets))
        drv_datanodes_keep(self->hdfs->datanodes, g_steal_pointer(&self->socket));
}

static void fail_exhausted(DrvBlockReader *self, GError **error)
{
    if (!self->failure)
        drv_error_set(&self->failure, DRV_ERROR_TRANSIENT, "no live DataNode has it");
    if (!drv_error_is(self->failure, DRV_ERROR_CHECKSUM))
        drv_error_recode(&self->failure, DRV_ERROR_TRANSIENT);
    if (!drv_error_hint(self->failure))
        drv_error_set_hint(&self->failure, "hdfs fsck shows the state of the file's blocks");
    g_propagate_prefixed_error(
        error, g_steal_pointer(&self->failure),
        "no replica of blk_%" G_GINT64_FORMAT " can be read: ", (gint64)self->replicas.block.block_id);
}

gssize drv_block_reader_read(DrvBlockReader *self, guint8 *data, gsize room, const guint8 **sums, GError **error)
{
    while (self->length > 0) {
        GError *local = NULL;
        if (!drv_proceed(error))
            return -1;
        if (!self->packets && !choose_replica(self)) {
            fail_exhausted(self, error);
            return -1;
        }
        gsize step = self->offset < self->careful_until ? MIN(room, CAREFUL_READ) : room;
        gssize count = self->packets || connect_replica(self, &local)
                           ? drv_packet_reader_read(self->packets, data, step, sums, &local)
                           : -1;
        if (count >= 0) {
            note_progress(self, count);
            return count;
        }
        note_failure(self, local, room);
    }
    return 0;
}

DrvChecksumOpt drv_block_reader_summing(const DrvBlockReader *self)
{
    return self->summing;
}

gboolean drv_block_read(DrvBlockRead *self, GError **error)
{
    DrvReplicas replicas = drv_replicas_of_block(self->placement);
    g_autoptr(DrvBlockReader) source =
        drv_block_reader_new(self->hdfs, &replicas, self->offset, self->length, self->unsummed);

    if (self->requested)
        adopt_request(source, g_steal_pointer(&self->requested));
    while (source->length > 0) {
        gsize room = 0;
        const guint8 *sums = NULL;
        guint8 *space = drv_sink_space(self->sink, &room, error);
        self->sink_failed = !space;
        gssize count = space ? drv_block_reader_read(source, space, room, &sums, error) : -1;
        if (count < 0)
            return FALSE;
        drv_sink_commit(self->sink, count, sums);
    }
    return TRUE;
}
