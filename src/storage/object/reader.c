#include "storage/object/request.h"

#include "base/units.h"
#include "storage/object/integrity.h"

/* Up to this size an object is fetched whole, and its checksum comes with it: one request, not two. */
#define SMALL (5 * DRV_MIB)

typedef struct {
    DrvReader base;
    DrvBucket *bucket;

    DrvMutex mutex;
    atomic_bool is_described;
    DrvIntegrity *integrity; /* from then on; NULL if the object has no checksum */
} Reader;

typedef struct {
    Reader *reader;
    DrvSink *sink;
    DrvIntegrityCursor cursor;
    guint64 offset, end; /* of what has yet to arrive */
    guint64 asked_from;
    gboolean is_whole, is_checked; /* of the current request and its reply */
} Download;

static gboolean part_length(Reader *self, guint number, guint64 *length, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvHttpReply) reply = drv_bucket_head(self->bucket, self->base.entry, number, &local);

    *length = reply ? drv_reply_length(reply) : 0;
    return reply || drv_error_is(local, DRV_ERROR_FAILED) || drv_error_is(local, DRV_ERROR_UNSUPPORTED) ||
           drv_propagate(error, &local);
}

/* Nearly every tool writes parts of one size, so one request tells all. If that proves wrong, each part is asked for.
 * A store that will not tell leaves the object unverified. */
static gboolean learn_parts(Reader *self, GError **error)
{
    guint count = drv_integrity_part_count(self->integrity);
    guint64 size = self->base.entry->size;
    g_autofree guint64 *lengths = g_new0(guint64, count);

    if (!part_length(self, 1, &lengths[0], error))
        return FALSE;
    gboolean are_even = !self->bucket->has_uneven_parts && lengths[0] > 0 && drv_divide_up(size, lengths[0]) == count;
    for (guint i = 1; i < count && lengths[i - 1] > 0; i++) {
        if (are_even)
            lengths[i] = MIN(lengths[0], size - i * lengths[0]);
        else if (!part_length(self, i + 1, &lengths[i], error))
            return FALSE;
    }
    if (!drv_integrity_set_parts(self->integrity, lengths))
        g_clear_pointer(&self->integrity, drv_integrity_free);
    return TRUE;
}

static void take_headers(Reader *self, const DrvHttpReply *reply)
{
    drv_bucket_keep_facts(self->bucket, self->base.entry, reply);
    g_free(self->base.metadata);
    self->base.metadata = drv_object_metadata_of(self->bucket, reply);
    g_clear_pointer(&self->integrity, drv_integrity_free);
    self->integrity =
        drv_integrity_new(self->bucket->provider, reply, self->base.entry->size, self->bucket->etag_is_md5);
}

static gboolean describe(Reader *self, GError **error)
{
    DRV_GUARD(&self->mutex);
    if (self->is_described)
        return TRUE;
    g_autoptr(DrvHttpReply) reply = drv_bucket_head(self->bucket, self->base.entry, 0, error);
    if (!reply)
        return FALSE;
    take_headers(self, reply);
    self->is_described = !self->integrity || drv_integrity_part_count(self->integrity) == 1 || learn_parts(self, error);
    return self->is_described;
}

static void describe_from_get(Reader *self, const DrvHttpReply *reply)
{
    DRV_GUARD(&self->mutex);
    if (self->is_described)
        return;
    take_headers(self, reply);
    if (self->integrity && drv_integrity_part_count(self->integrity) > 1)
        g_clear_pointer(&self->integrity, drv_integrity_free);
    self->is_described = TRUE;
}

/* A store may ignore the range or the If-Match. */
static gboolean check_reply(Download *self, const DrvHttpReply *reply, GError **error)
{
    const DrvEntry *entry = self->reader->base.entry;
    g_autofree char *etag = drv_bare_etag(drv_reply_version(self->reader->bucket, reply));

    if (*etag && *entry->version && !g_str_equal(etag, entry->version))
        return drv_reader_fail_changed(FALSE, error);
    if (reply->status == 200 && self->offset == 0 && self->end == entry->size) {
        if (self->is_whole)
            describe_from_get(self->reader, reply);
        return TRUE;
    }
    g_autofree char *range = g_strdup_printf("bytes %" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT,
                                             self->offset, self->end - 1, entry->size);
    return (reply->status == 206 && !self->is_whole &&
            g_strcmp0(drv_http_header(reply, "content-range"), range) == 0) ||
           drv_fail(error, DRV_ERROR_MALFORMED, "the store sent another range than was asked for");
}

static gboolean receive(const DrvHttpReply *reply, const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    Download *self = data;

    if (!self->is_checked && !check_reply(self, reply, error))
        return FALSE;
    self->is_checked = TRUE;
    if (length > self->end - self->offset)
        return drv_fail(error, DRV_ERROR_FAILED, "the store sent more bytes than the object has");
    if (self->reader->integrity)
        drv_integrity_feed(self->reader->integrity, &self->cursor, bytes, length);
    self->offset += length;
    if (drv_sink_write(self->sink, bytes, length, error))
        return TRUE;
    if (drv_error_is(*error, DRV_ERROR_MALFORMED)) /* the destination's trouble must not look like ours */
        drv_error_recode(error, DRV_ERROR_TRANSIENT);
    return FALSE;
}

static gboolean check_end(G_GNUC_UNUSED const DrvHttpReply *reply, gpointer data, GError **error)
{
    const Download *self = data;

    return self->offset == self->end || drv_fail(error, DRV_ERROR_TRANSIENT, "the download ended early");
}

static gboolean ask_for_rest(DrvObjectCall *call)
{
    Download *self = call->data;
    gboolean advanced = self->offset > self->asked_from;
    g_autofree char *range =
        g_strdup_printf("bytes=%" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT, self->offset, self->end - 1);

    self->asked_from = self->offset;
    self->is_whole = !self->reader->is_described;
    self->is_checked = FALSE;
    g_ptr_array_set_size(call->headers, 0);
    const DrvBucket *bucket = self->reader->bucket;
    const char *const *mode = self->is_whole ? bucket->provider->ask_for_checksum : bucket->provider->insist_on_range;
    drv_pairs_add(call->headers, mode[0], mode[1]);
    drv_pairs_add(call->headers, "range", self->is_whole ? NULL : range);
    drv_pairs_add_all(call->headers, bucket->key_headers);
    drv_object_call_pin(call, "if-match", self->reader->base.entry);
    call->expected = self->end - self->offset;
    return advanced;
}

/* Archived objects answer HEAD, but not GET. Restoring one costs money, so it is only asked for on request. */
static gboolean fail_archived(DrvBucket *bucket, const char *path, const DrvFault *fault, GError **error)
{
    if (bucket->restore_days == 0) {
        drv_error_set(error, DRV_ERROR_FAILED, "it is archived (%s)", fault->code);
        return drv_hint(error, "restore it first: `drover copy --thaw` asks for that, and so does -D drover.thaw=true");
    }
    if (!bucket->provider->api->restore(bucket, path, error))
        return drv_prefix(error, "it is archived, and the store will not restore it: ");
    drv_error_set(error, DRV_ERROR_FAILED, "it is archived, and is now being restored");
    return drv_hint(error, "run the same command again when that is done, which takes from a minute to two days");
}

static gboolean reader_read(DrvReader *base, guint64 offset, guint64 length, DrvSink *sink, GError **error)
{
    Reader *self = (Reader *)base;
    Download download = {self, sink, {offset, offset, 0}, offset, offset + length, offset, FALSE, FALSE};
    g_auto(DrvObjectCall) call = drv_object_call("GET", drv_object_key(base->entry->path));
    g_autoptr(GError) local = NULL;

    if (length < base->entry->size && !describe(self, error))
        return FALSE;
    call.receive = receive;
    call.parse = check_end;
    call.resume = ask_for_rest;
    call.data = &download;
    ask_for_rest(&call);
    if (!drv_bucket_do(self->bucket, &call, &local))
        return call.fault.kind == DRV_FAULT_ARCHIVED
                   ? fail_archived(self->bucket, base->entry->path, &call.fault, error)
                   : drv_object_call_fail_pinned(&call, &local, error);
    if (self->integrity)
        drv_integrity_end_range(self->integrity, &download.cursor);
    return TRUE;
}

/* Every range was pinned to the ETag. A small object is read in that one moment; a large one is asked for again. */
static gboolean reader_finish(DrvReader *base, guint32 crc, GError **error)
{
    Reader *self = (Reader *)base;
    g_autoptr(DrvHttpReply) unchanged =
        base->entry->size > SMALL ? drv_bucket_head(self->bucket, base->entry, 0, error) : NULL;

    if ((base->entry->size > SMALL && !unchanged) || !describe(self, error))
        return FALSE;
    base->unverified = !self->integrity && base->entry->size > 0;
    if (!self->integrity || drv_integrity_check(self->integrity, crc, error))
        return TRUE;
    const DrvObjectProvider *provider = self->bucket->provider;
    if (provider->is_foreign_checksum &&
        provider->is_foreign_checksum(self->bucket, base->entry->path, drv_integrity_stored(self->integrity))) {
        g_clear_error(error);
        base->unverified = base->entry->size > 0;
        return TRUE;
    }
    if (drv_integrity_part_count(self->integrity) > 2)
        self->bucket->has_uneven_parts = TRUE;
    return FALSE;
}

static void reader_free(DrvReader *base)
{
    g_clear_pointer(&((Reader *)base)->integrity, drv_integrity_free);
    g_free(base->metadata);
    g_free(base);
}

static const DrvReaderOps reader_ops = {reader_read, reader_finish, reader_free};

DrvReader *drv_bucket_open(DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    Reader *self = g_new0(Reader, 1);
    g_autoptr(DrvReader) base = &self->base;

    base->ops = &reader_ops;
    base->entry = drv_entry_copy(entry);
    base->overhead = MIN(entry->size, DRV_HTTP_OVERHEAD);
    self->bucket = (DrvBucket *)storage;
    if (entry->size <= SMALL && !strchr(entry->version, '-')) {
        base->order = DRV_READ_ALIGNED;
        base->alignment = entry->size;
    } else if (!describe(self, error)) {
        return NULL;
    } else if (self->integrity) {
        base->order = drv_integrity_order(self->integrity, &base->alignment);
    }
    return g_steal_pointer(&base);
}
