/* Whether a file at the destination holds what an output's members hold, once both sides are decompressed. */
#include "copy/plan/bulk/private.h"

#include "base/retry.h"
#include "checksum/crc.h"
#include "copy/execute/content.h"

typedef struct {
    DrvBulk *bulk;
    guint64 length;
    guint32 crc;
    gboolean is_damaged;
} Sum;

static gboolean add_bytes(const guint8 *bytes, gsize length, gpointer data, G_GNUC_UNUSED GError **error)
{
    Sum *self = data;

    self->crc = drv_crc32c(self->crc, bytes, length);
    self->length += length;
    return TRUE;
}

static gboolean read_once(Sum *self, const DrvEntry *entry, const DrvCodec *codec, GError **error)
{
    DrvRun *run = self->bulk->run;
    g_autoptr(DrvBuffer) reservation =
        drv_buffer_acquire(run->io.budget, 0, drv_content_memory(codec, entry->size), error);
    Sum sum = *self;
    DrvContent content = {entry, codec, .emit = add_bytes, .data = &sum, .rate = &run->io.rate};
    gboolean ok = reservation && drv_content_read(&content, error);

    *self = ok ? sum : *self;
    self->is_damaged = content.is_damaged;
    return ok;
}

static gboolean add_file(Sum *self, const DrvEntry *entry, const DrvCodec *codec, GError **error)
{
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = 3};
    guint32 crc = 0;

    if (!codec && self->bulk->run->equality != DRV_EQUAL_BY_READING &&
        drv_storage_checksum(entry->storage, entry, &crc, NULL)) {
        self->crc = drv_crc32c_combine(self->crc, crc, entry->size);
        self->length += entry->size;
        return TRUE;
    }
    while (!read_once(self, entry, codec, error)) {
        if (!drv_retry_again(&retry, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean add_member(const DrvBulkRow *member, gpointer data, GError **error)
{
    Sum *self = data;
    DrvStorage *from = self->bulk->run->from;

    return add_file(self, &member->entry, drv_codec_by_suffix(member->path, NULL), error) ||
           drv_prefix(error, "at %s%s: ", from->url, member->entry.path);
}

gboolean drv_bulk_compare(DrvBulk *self, const DrvBulkRow *output, DrvDifference *difference, GError **error)
{
    Sum sources = {.bulk = self}, copy = {.bulk = self};
    g_autoptr(GError) local = NULL;

    if (!drv_roster_each(self, output, add_member, &sources, error))
        return FALSE;
    *difference = DRV_OTHER_CHECKSUM;
    if (!add_file(&copy, &output->entry, drv_codec_by_suffix(output->entry.path, NULL), &local))
        return copy.is_damaged || drv_error_is(local, DRV_ERROR_CHECKSUM) || drv_propagate(error, &local);
    if (sources.length != copy.length)
        *difference = DRV_OTHER_SIZE;
    else if (sources.crc == copy.crc)
        *difference = DRV_SAME;
    return TRUE;
}
