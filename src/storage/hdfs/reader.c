#include "storage/hdfs/private.h"

#include "base/retry.h"
#include "base/units.h"
#include "storage/hdfs/datanode/striped_reader.h"
#include "storage/hdfs/encryption_zone.h"

#define CIPHERTEXT (128 * DRV_KIB)
#define RETRIES 7              /* about 13 s: enough for a DataNode to restart */
#define RETRIES_AT_THE_START 2 /* while no DataNode has ever answered */

typedef struct {
    DrvReader base;
    DrvHdfs *hdfs;
    DrvErasure erasure;
    DrvFileKey *key;           /* in an encryption zone */
    guint64 open_block_length; /* what is visible of a last block that is still being written */
    guint64 closed_length;     /* where that block starts */

    Hdfs__GetBlockLocationsResponse *located; /* at the start */
    gboolean is_as_listed;                    /* that came from the listing, and the NameNode was not asked */
    gboolean needs_no_second_look;            /* see DRV_IS_COMPARED */
    DrvSocket *_Atomic requested;             /* on which the whole of a small file is on its way; or NULL */

    DrvMutex mutex;
    Hdfs__GetBlockLocationsResponse *latest; /* of a long file, or after a failure; else NULL */
} Reader;

static const Hdfs__LocatedBlock *find(const Reader *self, const Hdfs__LocatedBlocks *layout, guint64 offset)
{
    if (offset >= self->closed_length && layout->last_block && layout->last_block->offset == self->closed_length)
        return layout->last_block;
    for (gsize i = 0; i < layout->n_blocks; i++) {
        const Hdfs__LocatedBlock *placement = layout->blocks[i];
        if (offset >= placement->offset && offset - placement->offset < placement->b->num_bytes)
            return placement;
    }
    return NULL;
}

/* A copy of the placement of the block that holds `offset`. */
static Hdfs__LocatedBlock *locate_block(Reader *self, guint64 offset, gboolean afresh, GError **error)
{
    DRV_GUARD(&self->mutex);
    const Hdfs__LocatedBlock *found = afresh || !self->latest ? NULL : find(self, self->latest->locations, offset);

    if (!found) {
        /* Blocks are found by path, so make sure that it still names our file. */
        DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *located =
            drv_hdfs_locate(self->hdfs, self->base.entry->path, offset, error);
        if (!located || !drv_hdfs_check_unchanged(self->hdfs, self->base.entry, self->base.being_written, error))
            return NULL;
        drv_message_free(self->latest);
        self->latest = g_steal_pointer(&located);
        found = find(self, self->latest->locations, offset);
    }
    if (!found)
        drv_reader_fail_changed(FALSE, error);
    return found ? drv_message_copy(found) : NULL;
}

/* Reads from `offset` to `end` or to the end of its block. */
static gboolean read_block(Reader *self, guint64 offset, guint64 end, gboolean afresh, DrvBlockRead *read,
                           GError **error)
{
    const Hdfs__LocatedBlock *known = afresh ? NULL : find(self, self->located->locations, offset);
    DRV_AUTO_MESSAGE Hdfs__LocatedBlock *found = known ? NULL : locate_block(self, offset, afresh, error);
    const Hdfs__LocatedBlock *placement = known ?: found;

    if (!placement)
        return FALSE;
    guint64 block_length = offset >= self->closed_length ? self->open_block_length : placement->b->num_bytes;
    read->placement = placement;
    read->offset = offset - placement->offset;
    read->length = MIN(end - offset, block_length - read->offset);
    if (known && read->length == self->base.entry->size)
        read->requested = atomic_exchange(&self->requested, NULL);
    gboolean ok =
        self->erasure.data_units ? drv_striped_read(read, &self->erasure, error) : drv_block_read(read, error);
    read->placement = NULL;
    return ok;
}

static DrvRetry fresh_retry(const Reader *self)
{
    guint retries = drv_datanodes_ever_answered(self->hdfs->datanodes) ? RETRIES : RETRIES_AT_THE_START;

    return (DrvRetry){.pause = 100 * DRV_MS, .max_pause = 10 * DRV_SECOND, .retries = retries};
}

static gboolean read_stored(DrvReader *base, guint64 offset, guint64 length, DrvSink *sink, GError **error)
{
    Reader *self = (Reader *)base;
    DrvBlockRead read = {.hdfs = self->hdfs, .sink = sink, .unsummed = &base->unverified};
    DrvRetry retry = fresh_retry(self);
    gboolean failed = FALSE;

    for (guint64 end = offset + length; offset < end;) {
        g_autoptr(GError) local = NULL;
        guint64 before = sink->total;
        failed = !read_block(self, offset, end, failed, &read, &local);
        offset += sink->total - before;
        if (sink->total > before)
            retry = fresh_retry(self);
        if (!failed)
            continue;
        if (read.sink_failed)
            return drv_propagate(error, &local);
        if (self->is_as_listed) {
            drv_error_recode(&local, DRV_ERROR_FAILED); /* so that no level retries what the listing had wrong */
            return drv_propagate(error, &local);
        }
        if (drv_error_is(local, DRV_ERROR_CHECKSUM) || !drv_retry_again(&retry, &local)) {
            if (drv_error_is(local, DRV_ERROR_CHECKSUM) || drv_error_is(local, DRV_ERROR_TRANSIENT))
                drv_error_recode(&local, DRV_ERROR_FAILED); /* all has been tried */
            return drv_propagate(error, &local);
        }
    }
    return TRUE;
}

typedef struct {
    DrvCipher *cipher;
    DrvSink *sink;
} Decryption;

static gboolean decrypt(DrvBuffer *buffer, gpointer data, GError **error)
{
    const Decryption *self = data;

    drv_cipher_apply(self->cipher, buffer->data, buffer->data, buffer->length);
    return drv_sink_write(self->sink, buffer->data, buffer->length, error);
}

static gboolean reader_read(DrvReader *base, guint64 offset, guint64 length, DrvSink *sink, GError **error)
{
    const DrvFileKey *key = ((Reader *)base)->key;

    if (!key)
        return read_stored(base, offset, length, sink, error);
    g_autoptr(DrvCipher) cipher = drv_file_key_cipher(key, offset, error);
    g_autoptr(DrvBuffer) buffer = cipher ? drv_buffer_acquire(NULL, MIN(length, CIPHERTEXT), 0, error) : NULL;
    DrvSink stored = {.buffer = buffer, .drain = decrypt, .data = &(Decryption){cipher, sink}};
    return buffer && read_stored(base, offset, length, &stored, error) && drv_sink_flush(&stored, error);
}

/* Every chunk was checked against its stored CRC on the way, and `crc` is made of those. */
static gboolean reader_finish(DrvReader *base, G_GNUC_UNUSED guint32 crc, GError **error)
{
    const Reader *self = (Reader *)base;

    return self->needs_no_second_look || base->has_known_crc ||
           drv_hdfs_check_unchanged(self->hdfs, base->entry, base->being_written, error);
}

static void reader_free(DrvReader *base)
{
    if (((Reader *)base)->requested)
        drv_socket_free(((Reader *)base)->requested);
    drv_message_free(((Reader *)base)->located);
    drv_message_free(((Reader *)base)->latest);
    g_clear_pointer(&((Reader *)base)->key, drv_file_key_free);
    g_free(base);
}

static const DrvReaderOps reader_ops = {reader_read, reader_finish, reader_free};

/* The NameNode does not know how long an open block is. A DataNode that is asked for "all" of it sends what is
 * visible, and unlike its RPC port, needs no SASL for that where blocks have tokens. */
static gboolean measure_open_block(Reader *self, const Hdfs__LocatedBlock *last, GError **error)
{
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, 32 * DRV_KIB, 0, error);
    g_autoptr(GError) failure = NULL;
    guint absent = 0;

    for (guint i = 0; i < MIN(last->n_locs, DRV_MAX_REPLICAS); i++) {
        DrvReplicas one = drv_replicas_of_block(last);
        one.count = 1;
        one.slots[0] = i;
        g_autoptr(DrvBlockReader) source =
            drv_block_reader_new(self->hdfs, &one, 0, DRV_TO_THE_END, &self->base.unverified);
        const guint8 *sums = NULL;
        gssize count = 0;
        g_clear_error(&failure);
        self->open_block_length = 0;
        while ((count = drv_block_reader_read(source, buffer->data, buffer->capacity, &sums, &failure)) > 0)
            self->open_block_length += count;
        if (count == 0)
            return TRUE;
        absent += strstr(failure->message, "ReplicaNotFound") != NULL;
    }
    self->open_block_length = 0;
    return absent == last->n_locs || drv_propagate(error, &failure); /* nothing has been written to it yet */
}

static const Hdfs__LocatedBlock *only_block(const Hdfs__GetBlockLocationsResponse *located)
{
    return located && located->locations->n_blocks == 1 ? located->locations->blocks[0] : NULL;
}

static gboolean is_same_block(const Hdfs__ExtendedBlock *a, const Hdfs__ExtendedBlock *b)
{
    return a->block_id == b->block_id && a->generation_stamp == b->generation_stamp && a->num_bytes == b->num_bytes &&
           g_str_equal(a->pool_id, b->pool_id);
}

/* A small file's block is requested where the listing saw it, while the NameNode is asked, so that the two round
 * trips overlap. Its bytes are used only if the NameNode then names the same block. */
static Hdfs__GetBlockLocationsResponse *locate_listed_file(Reader *self, const DrvEntry *entry, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *listed = drv_hdfs_listed_locations(entry);

    self->is_as_listed = listed && (entry->flags & DRV_TRUSTS_LISTING);
    if (self->is_as_listed)
        return g_steal_pointer(&listed);
    const Hdfs__LocatedBlock *expected = entry->size <= DRV_HDFS_SMALL_FILE ? only_block(listed) : NULL;
    g_autoptr(DrvSocket) requested = expected ? drv_block_request(self->hdfs, expected) : NULL;
    Hdfs__GetBlockLocationsResponse *located = drv_hdfs_locate(self->hdfs, entry->path, 0, error);
    const Hdfs__LocatedBlock *found = only_block(located);

    if (requested && found && !located->locations->under_construction && is_same_block(found->b, expected->b))
        self->requested = g_steal_pointer(&requested);
    return located;
}

static gboolean locate_first_blocks(Reader *self, const DrvEntry *listed, GError **error)
{
    DrvReader *base = &self->base;

    self->located = drv_hdfs_need_defaults(self->hdfs, error) ? locate_listed_file(self, listed, error) : NULL;
    if (!self->located || !drv_erasure_init(&self->erasure, self->located->locations->ec_policy, error))
        return FALSE;
    const Hdfs__LocatedBlocks *layout = self->located->locations;
    base->being_written = layout->under_construction;
    self->closed_length = layout->file_length;
    if (!layout->under_construction && layout->file_length == listed->size) {
        /* Block ids and stamps pin the bytes to the moment of the NameNode's answer, and a small read follows at once.
         */
        self->needs_no_second_look =
            self->is_as_listed || ((listed->flags & DRV_IS_COMPARED) && listed->size <= DRV_HDFS_SMALL_FILE);
        base->entry = drv_entry_copy(listed);
        return TRUE;
    }

    /* The listing is out of date. The version is fixed first, so that the final check covers the new locations. */
    DrvSocket *outdated = atomic_exchange(&self->requested, NULL);
    g_clear_pointer(&outdated, drv_socket_free);
    base->entry = drv_storage_stat(&self->hdfs->base, listed->path, error);
    drv_message_free(self->located);
    self->located = base->entry ? drv_hdfs_locate(self->hdfs, listed->path, 0, error) : NULL;
    if (!self->located || !drv_erasure_init(&self->erasure, self->located->locations->ec_policy, error))
        return FALSE;
    layout = self->located->locations;
    base->being_written = layout->under_construction;
    gboolean has_open_block = layout->under_construction && layout->last_block && !layout->is_last_block_complete;
    self->closed_length = has_open_block ? layout->last_block->offset : layout->file_length;
    if (has_open_block && !self->erasure.data_units && !measure_open_block(self, layout->last_block, error))
        return FALSE;
    base->entry->size = self->closed_length + self->open_block_length;
    return base->entry->size <= G_MAXINT64 / 2 || drv_fail(error, DRV_ERROR_MALFORMED, "its length is impossible");
}

DrvReader *drv_hdfs_open(DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    Reader *self = g_new0(Reader, 1);
    g_autoptr(DrvReader) base = &self->base;

    base->ops = &reader_ops;
    self->hdfs = (DrvHdfs *)storage;
    if (!locate_first_blocks(self, entry, error))
        return NULL;
    const Hdfs__LocatedBlocks *layout = self->located->locations;
    if (layout->has_file_encryption_info && base->entry->size > 0) {
        self->key = drv_file_key_new(self->hdfs, layout->file_encryption_info, error);
        if (!self->key)
            return NULL;
    }
    base->alignment = drv_erasure_stripe_size(&self->erasure);
    base->overhead =
        (self->erasure.data_units + self->erasure.parity_units) * MIN(self->erasure.cell_size, base->entry->size) +
        (self->key ? MIN(base->entry->size, CIPHERTEXT) : 0);
    return g_steal_pointer(&base);
}
