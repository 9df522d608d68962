/* Whether a file at the destination holds what its sources hold, once both sides are decompressed. */
#include "copy/execute/compare.h"

#include "base/retry.h"
#include "checksum/crc.h"
#include "copy/execute/content.h"
#include "storage/metadata.h"

typedef struct {
    DrvRun *run;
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
    DrvRun *run = self->run;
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

    if (!codec && self->run->equality != DRV_EQUAL_BY_READING &&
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

static gboolean add_source(G_GNUC_UNUSED const char *path, const DrvEntry *source, gpointer sum, GError **error)
{
    return add_file(sum, source, drv_codec_by_suffix(source->path, NULL), error) ||
           drv_prefix(error, "at %s%s: ", source->storage->url, source->path);
}

/* A file's own mtime also shows a change to the copy. An object's would cost another request, and show none. */
static gboolean is_made_from_source(const DrvRun *run, const DrvAction *action)
{
    gboolean has_own_mtime = drv_storage_can(run->to, action->destination.path, DRV_CAP_ATTRIBUTES);

    if (has_own_mtime && !drv_has_mtime_of(run, &action->source, &action->destination))
        return FALSE;
    return drv_has_source_stamp(&action->destination, &action->source);
}

gboolean drv_compare_contents(DrvRun *run, const DrvAction *action, DrvDifference *difference, GError **error)
{
    Sum sources = {.run = run}, copy = {.run = run};
    g_autoptr(GError) local = NULL;

    if (run->equality == DRV_EQUAL_BY_MTIME) {
        *difference = is_made_from_source(run, action) ? DRV_SAME : DRV_OTHER_MTIME;
        return TRUE;
    }
    if (!drv_action_each_source(action, add_source, &sources, error))
        return FALSE;
    *difference = DRV_OTHER_CHECKSUM;
    if (!add_file(&copy, &action->destination, drv_codec_by_suffix(action->destination.path, NULL), &local))
        return copy.is_damaged || drv_error_is(local, DRV_ERROR_CHECKSUM) || drv_propagate(error, &local);
    if (sources.length != copy.length)
        *difference = DRV_OTHER_SIZE;
    else if (sources.crc == copy.crc)
        *difference = DRV_SAME;
    return TRUE;
}
