#include "storage/hdfs/open_file.h"

#include "base/retry.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "storage/hdfs/datanode/block_writer.h"
#include "storage/hdfs/encryption_zone.h"

enum { FLAG_CREATE = 1, FLAG_OVERWRITE = 2, FLAG_APPEND = 4, FLAG_NEW_BLOCK = 32, FLAG_REPLICATE = 128 };
#define ZONES_VERSION 2
#define MAX_CHUNK (8 * DRV_MIB)
#define CLOSE_TIMEOUT (120 * DRV_SECOND)
#define TURN_PATIENCE (5 * DRV_SECOND)
#define MAX_REPORT_DELAY (500 * DRV_MS) /* DataNodes may be set to report in batches */

struct DrvOpenFile {
    DrvHdfs *hdfs;
    char *path;
    DrvOpenFileStatus status;
    guint64 block_size;
    ProtobufCBinaryData encryption; /* as the NameNode describes it; empty outside a zone */
    DrvCipher *cipher;              /* from the first write on, so that a lock needs no key */
    DrvPipelineSetup setup;
    gboolean fills_last;      /* the last block was short, and is the next to be written */
    Hdfs__LocatedBlock *last; /* the newest block, with its final length once it is written */
    DrvBlockWriter *sink;     /* while it is being written */
    guint64 room;             /* what it has yet to take */
    gboolean charged;         /* it counts among the storage's open blocks */
};

static gboolean adopt_inode(DrvOpenFile *self, const Hdfs__HdfsFileStatus *inode, GError **error)
{
    if (!inode || inode->blocksize == 0 || inode->blocksize > 1024 * DRV_GIB)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the NameNode did not describe the open file");
    self->encryption = (ProtobufCBinaryData){
        inode->file_encryption_info.len, g_memdup2(inode->file_encryption_info.data, inode->file_encryption_info.len)};
    if (!drv_erasure_init(&self->status.erasure, inode->ec_policy, error))
        return FALSE;
    self->status.inode = inode->file_id;
    self->block_size = inode->blocksize;
    self->status.length = inode->length;
    self->status.block_span = self->block_size * MAX(self->status.erasure.data_units, 1);
    self->status.is_encrypted = self->encryption.len > 0;
    self->status.has_acl = (drv_hdfs_entry(inode, "", "", (char[DRV_HDFS_VERSION_SIZE]){0}).flags & DRV_HAS_ACL) != 0;
    self->setup.sums_anew = self->setup.summing.type != DRV_SUM_CRC32C || self->setup.summing.chunk != DRV_CHUNK;
    guint unit = MAX(self->status.erasure.cell_size, self->setup.summing.chunk);
    return self->block_size % unit == 0 ||
           drv_fail(error, DRV_ERROR_UNSUPPORTED, "the block size (dfs.blocksize) must be a multiple of %u here", unit);
}

static gboolean create(DrvOpenFile *self, gboolean is_lock, const DrvWriteSpec *spec, GError **error)
{
    Hdfs__FsPermission masked = HDFS__FS_PERMISSION__INIT, unmasked = HDFS__FS_PERMISSION__INIT;

    unmasked.perm = drv_write_spec_mode(spec);
    masked.perm = unmasked.perm & ~(is_lock ? 0 : self->hdfs->umask); /* other users test a lock by appending to it */
    Hdfs__CreateRequest call = {DRV_MESSAGE(hdfs__create_request),
                                .src = self->path,
                                .masked = &masked,
                                .unmasked = &unmasked,
                                .client_name = (char *)drv_datanodes_client(self->hdfs->datanodes),
                                .create_flag = FLAG_CREATE | (is_lock ? FLAG_REPLICATE : FLAG_OVERWRITE),
                                .create_parent = is_lock,
                                .crypto_protocol_version = ZONES_VERSION,
                                .replication = spec->attributes.replication ?: self->hdfs->replication,
                                .block_size = spec->attributes.block_size ?: self->hdfs->block_size,
                                .ec_policy_name = (char *)spec->attributes.erasure_policy};
    DRV_AUTO_MESSAGE Hdfs__GetFileInfoResponse *reply =
        drv_namenode_call(self->hdfs->namenode, "create", &call, &hdfs__get_file_info_response__descriptor, error);
    return reply && adopt_inode(self, reply->fs, error);
}

static gboolean reopen(DrvOpenFile *self, gboolean new_block, GError **error)
{
    Hdfs__AppendRequest call = {DRV_MESSAGE(hdfs__append_request), .src = self->path,
                                .client_name = (char *)drv_datanodes_client(self->hdfs->datanodes),
                                .flag = FLAG_APPEND | (new_block ? FLAG_NEW_BLOCK : 0)};
    DRV_AUTO_MESSAGE Hdfs__AppendResponse *reply =
        drv_namenode_call(self->hdfs->namenode, "append", &call, &hdfs__append_response__descriptor, error);
    if (!reply)
        return FALSE;
    self->last = g_steal_pointer(&reply->block);
    /* Hadoop 2.6 does not describe the file, and cannot start a new block while the last has room. */
    DRV_AUTO_MESSAGE Hdfs__GetFileInfoResponse *old =
        reply->stat ? NULL
                    : drv_hdfs_call_on(&self->hdfs->base, self->path, "getFileInfo",
                                       &hdfs__get_file_info_response__descriptor, error);
    if ((!reply->stat && !old) || !adopt_inode(self, old ? old->fs : reply->stat, error))
        return FALSE;
    self->fills_last = (!new_block || old) && self->last && self->last->b->num_bytes < self->block_size;
    self->setup.sums_anew |= self->fills_last && self->last->b->num_bytes % DRV_CHUNK != 0;
    return TRUE;
}

DrvOpenFile *drv_open_file_new(DrvHdfs *hdfs, const char *path, DrvOpenMode mode, const DrvWriteSpec *spec,
                               GError **error)
{
    static const DrvWriteSpec plain;

    spec = spec ?: &plain;
    if (spec->attributes.summing.type > DRV_SUM_CRC32C || spec->attributes.summing.chunk > MAX_CHUNK)
        return drv_fail_null(error, DRV_ERROR_UNSUPPORTED, "its kind of checksum is not supported");
    if (!drv_hdfs_check_path(path, error) || !drv_hdfs_need_defaults(hdfs, error) ||
        !drv_lease_renewer_add_file(hdfs->renewer, error))
        return NULL;
    g_autoptr(DrvOpenFile) self = DRV_NEW(DrvOpenFile, .hdfs = hdfs, .path = g_strdup(path));
    self->setup.summing =
        spec->attributes.summing.chunk ? spec->attributes.summing : (DrvChecksumOpt){DRV_SUM_CRC32C, DRV_CHUNK};
    gboolean ok = mode == DRV_OPEN_APPEND || mode == DRV_OPEN_NEW_BLOCK
                      ? reopen(self, mode == DRV_OPEN_NEW_BLOCK, error)
                      : create(self, mode == DRV_OPEN_LOCK, spec, error);
    return ok ? g_steal_pointer(&self) : NULL;
}

/* A thread may hold several files, so it waits for its turn only while others close theirs. The mutex is held. */
static void await_turn(DrvHdfs *hdfs)
{
    guint64 closed = hdfs->closed_blocks;
    gint64 since = g_get_monotonic_time();

    while (hdfs->open_limit > 0 && hdfs->open_blocks >= hdfs->open_limit &&
           g_get_monotonic_time() - since < TURN_PATIENCE &&
           drv_cond_wait(&hdfs->block_closed, &hdfs->quota_mutex, NULL)) {
        since = hdfs->closed_blocks == closed ? since : g_get_monotonic_time();
        closed = hdfs->closed_blocks;
    }
}

static void set_charged(DrvOpenFile *self, gboolean charged, gboolean was_allocated)
{
    DrvHdfs *hdfs = self->hdfs;

    if (self->charged == charged)
        return;
    self->charged = charged;
    DRV_GUARD(&hdfs->quota_mutex);
    if (charged)
        await_turn(hdfs);
    hdfs->open_blocks += charged ? 1 : -1;
    hdfs->closed_blocks += was_allocated;
    if (was_allocated && hdfs->open_limit > 0 && hdfs->closed_blocks % (2 * (guint64)hdfs->open_limit) == 0)
        hdfs->open_limit++;
    if (!charged)
        pthread_cond_signal(&hdfs->block_closed);
}

void drv_open_file_free(DrvOpenFile *self)
{
    g_clear_pointer(&self->sink, drv_block_writer_free);
    set_charged(self, FALSE, TRUE);
    drv_lease_renewer_remove_file(self->hdfs->renewer);
    drv_message_free(self->last);
    g_clear_pointer(&self->cipher, drv_cipher_free);
    g_free(self->encryption.data);
    g_free(self->path);
    g_free(self);
}

const DrvOpenFileStatus *drv_open_file_status(const DrvOpenFile *self)
{
    return &self->status;
}

static guint64 closed_blocks(DrvHdfs *hdfs)
{
    DRV_GUARD(&hdfs->quota_mutex);
    return hdfs->closed_blocks;
}

/* A NameNode counts every open block at its full size, against a quota and against a DataNode's free space. So our own
 * small files can be why it refuses another. TRUE once one of our blocks has closed, FALSE if none does. */
static gboolean await_room(DrvHdfs *hdfs, guint64 closed_before, const GError *refusal)
{
    gboolean lacks_nodes = drv_error_is(refusal, DRV_ERROR_TRANSIENT);
    gint64 deadline = lacks_nodes ? g_get_monotonic_time() + TURN_PATIENCE : G_MAXINT64;

    if (!lacks_nodes && !drv_error_is(refusal, DRV_ERROR_NO_SPACE))
        return FALSE;
    DRV_GUARD(&hdfs->quota_mutex);
    if (lacks_nodes && hdfs->open_blocks > 0)
        hdfs->open_limit = hdfs->open_blocks;
    while (hdfs->closed_blocks == closed_before && hdfs->open_blocks > 0 && g_get_monotonic_time() < deadline &&
           drv_cond_wait(&hdfs->block_closed, &hdfs->quota_mutex, NULL))
        ;
    return hdfs->closed_blocks != closed_before;
}

static Hdfs__AddBlockResponse *ask_for_block(DrvOpenFile *self, GError **error)
{
    g_autoptr(GPtrArray) excluded = drv_datanodes_excluded(self->hdfs->datanodes);
    Hdfs__AddBlockRequest call = {DRV_MESSAGE(hdfs__add_block_request),
                                  .src = self->path,
                                  .client_name = (char *)drv_datanodes_client(self->hdfs->datanodes),
                                  .previous = self->last ? self->last->b : NULL,
                                  .n_exclude_nodes = excluded->len,
                                  .exclude_nodes = (Hdfs__DatanodeInfo **)excluded->pdata,
                                  .file_id = self->status.inode};

    Hdfs__AddBlockResponse *reply =
        drv_namenode_call(self->hdfs->namenode, "addBlock", &call, &hdfs__add_block_response__descriptor, error);
    if (!reply && excluded->len > 0 && drv_error_is(*error, DRV_ERROR_TRANSIENT))
        drv_datanodes_clear_excluded(self->hdfs->datanodes); /* too few are left, so all get another chance */
    return reply;
}

static gboolean start_block(DrvOpenFile *self, guint64 remaining, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__AddBlockResponse *reply = NULL;

    while (!reply) {
        g_autoptr(GError) local = NULL;
        set_charged(self, TRUE, FALSE);
        guint64 closed_before = closed_blocks(self->hdfs);
        reply = ask_for_block(self, &local);
        if (!reply)
            set_charged(self, FALSE, FALSE);
        if (!reply && !await_room(self->hdfs, closed_before, local))
            return drv_propagate(error, &local);
    }
    drv_message_free(self->last);
    self->last = g_steal_pointer(&reply->block);
    self->room = MIN(remaining, self->status.block_span);
    self->sink = drv_block_writer_new(self->hdfs, self->last, &self->status.erasure, &self->setup, self->room, error);
    self->last->b->has_num_bytes = TRUE;
    self->last->b->num_bytes = self->room;
    return self->sink != NULL;
}

/* The replicas take a new stamp, which the NameNode is then told, so that any that was left out counts as stale. */
static gboolean reopen_block(DrvOpenFile *self, guint64 remaining, GError **error)
{
    Hdfs__UpdateBlockForPipelineRequest restamp = HDFS__UPDATE_BLOCK_FOR_PIPELINE_REQUEST__INIT;
    Hdfs__UpdatePipelineRequest update = HDFS__UPDATE_PIPELINE_REQUEST__INIT;
    Hdfs__ExtendedBlock before = *self->last->b;
    DrvPipelineSetup setup = self->setup;

    self->fills_last = FALSE;
    restamp.block = update.old_block = &before;
    restamp.client_name = update.client_name = (char *)drv_datanodes_client(self->hdfs->datanodes);
    DRV_AUTO_MESSAGE Hdfs__AddBlockResponse *reply = drv_namenode_call(
        self->hdfs->namenode, "updateBlockForPipeline", &restamp, &hdfs__add_block_response__descriptor, error);
    if (!reply)
        return FALSE;
    ProtobufCBinaryData old_token = self->last->block_token;
    self->last->block_token = reply->block->block_token;
    reply->block->block_token = old_token;
    setup.new_stamp = reply->block->b->generation_stamp;
    self->room = MIN(remaining, self->block_size - before.num_bytes);
    self->sink = drv_block_writer_new(self->hdfs, self->last, &self->status.erasure, &setup, self->room, error);

    g_autofree Hdfs__DatanodeID **nodes = g_new(Hdfs__DatanodeID *, self->last->n_locs);
    for (; update.n_new_nodes < self->last->n_locs; update.n_new_nodes++)
        nodes[update.n_new_nodes] = self->last->locs[update.n_new_nodes]->id;
    update.new_nodes = nodes;
    update.storage_ids = self->last->storage_ids;
    update.n_storage_ids = self->last->n_storage_ids;
    update.new_block = self->last->b;
    update.new_block->generation_stamp = setup.new_stamp;
    if (!self->sink || !drv_namenode_do(self->hdfs->namenode, "updatePipeline", &update, error))
        return FALSE;
    self->last->b->num_bytes += self->room;
    return TRUE;
}

static gboolean write_stored(DrvOpenFile *self, const DrvBuffer *buffer, guint64 remaining, gboolean durable,
                             GError **error)
{
    if (self->sink && remaining < self->room) { /* the file has turned out shorter than was announced */
        self->last->b->num_bytes -= self->room - remaining;
        self->room = remaining;
        drv_block_writer_shorten(self->sink, self->last->b->num_bytes);
    }
    for (gsize at = 0, step = 0; at < buffer->length; at += step) {
        if (!self->sink && !(self->fills_last ? reopen_block : start_block)(self, remaining - at, error))
            return FALSE;
        step = MIN(buffer->length - at, self->room);
        self->room -= step;
        if (!drv_block_writer_write(self->sink, buffer->data + at, step, buffer->sums + at / DRV_CHUNK * 4, error) ||
            (self->room == 0 && !drv_block_writer_close(self->sink, durable, error)))
            return FALSE;
        if (self->room == 0)
            g_clear_pointer(&self->sink, drv_block_writer_free);
    }
    return TRUE;
}

gboolean drv_open_file_write(DrvOpenFile *self, const DrvBuffer *buffer, guint64 remaining, gboolean durable,
                             GError **error)
{
    if (!self->status.is_encrypted || buffer->length == 0)
        return write_stored(self, buffer, remaining, durable, error);
    g_autoptr(DrvFileKey) key = self->cipher ? NULL : drv_file_key_new(self->hdfs, self->encryption, error);
    self->cipher = key ? drv_file_key_cipher(key, self->status.length, error) : self->cipher;
    g_autoptr(DrvBuffer) stored = self->cipher ? drv_buffer_acquire(NULL, buffer->length, 0, error) : NULL;
    if (!stored)
        return FALSE;
    stored->length = buffer->length;
    drv_cipher_apply(self->cipher, buffer->data, stored->data, stored->length);
    drv_crc_sum_chunks(DRV_CRC32C, stored->data, stored->length, DRV_CHUNK, stored->sums);
    return write_stored(self, stored, remaining, durable, error);
}

/* Each file that closes at the first call shortens the wait a little, and each that does not lengthens it 16 times as
 * much. So it settles where one file in 17 needs another call. */
static void adapt_report_delay(DrvHdfs *hdfs, gint64 waited, gboolean was_enough)
{
    gint64 delay = hdfs->report_delay, next = 0;

    do
        next = was_enough ? delay - delay / 256 : MIN(delay + MAX(waited, 4 * DRV_MS) / 16, MAX_REPORT_DELAY);
    while (!atomic_compare_exchange_weak(&hdfs->report_delay, &delay, next));
}

/* The NameNode says no until the DataNodes have reported the last block, which they do after they acknowledge it.
 * Asking at once would cost a busy NameNode two or three calls for each file, so the first call waits. */
gboolean drv_open_file_close(DrvOpenFile *self, GError **error)
{
    gint64 delay = self->last ? self->hdfs->report_delay : 0;
    DrvRetry retry = {.pause = MAX(2 * delay, 8 * DRV_MS), .max_pause = DRV_SECOND};
    gint64 deadline = g_get_monotonic_time() + CLOSE_TIMEOUT;
    Hdfs__CompleteRequest call = {DRV_MESSAGE(hdfs__complete_request), .src = self->path,
                                  .client_name = (char *)drv_datanodes_client(self->hdfs->datanodes),
                                  .last = self->last ? self->last->b : NULL, .file_id = self->status.inode};
    gboolean closed = FALSE;

    if (!drv_sleep(delay, error) || !drv_namenode_ask(self->hdfs->namenode, "complete", &call, &closed, error))
        return FALSE;
    if (self->last)
        adapt_report_delay(self->hdfs, delay, closed);
    while (!closed) {
        if (g_get_monotonic_time() > deadline)
            return drv_fail(error, DRV_ERROR_TRANSIENT,
                            "the DataNodes have not reported the last block to the NameNode");
        if (!drv_retry_pause(&retry, error) ||
            !drv_namenode_ask(self->hdfs->namenode, "complete", &call, &closed, error))
            return FALSE;
    }
    set_charged(self, FALSE, TRUE); /* a quota counts the whole block until now */
    return TRUE;
}
