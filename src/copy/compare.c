#include "copy/compare.h"

#include "base/retry.h"
#include "copy/pairing.h"
#include "copy/pump.h"

static gboolean read_crc(DrvRun *run, const DrvEntry *entry, DrvSide side, DrvComparison *result, GError **error)
{
    g_autoptr(DrvReader) reader = drv_storage_open(entry->storage, entry, error);
    DrvPump pump = {.run = run, .reader = reader};

    if (!reader)
        return FALSE;
    gboolean ok = drv_pump_run(&pump, error) && drv_reader_finish(reader, pump.crc, error);
    run->report->bytes_done -= pump.counted; /* our caller counts the file, once */
    result->sizes[side] = reader->entry->size;
    result->crcs[side] = pump.crc;
    result->source_is_open |= side == DRV_SOURCE && reader->being_written;
    return ok;
}

static gboolean find_crc(DrvRun *run, const DrvEntry *entry, DrvSide side, DrvComparison *result, GError **error)
{
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = 3};

    result->destination_failed = side == DRV_DESTINATION;
    if (run->equality != DRV_EQUAL_BY_READING) {
        if (drv_storage_checksum(entry->storage, entry, &result->crcs[side], error) ||
            !drv_error_is(*error, DRV_ERROR_UNSUPPORTED))
            return !*error;
        g_clear_error(error);
    }
    while (!read_crc(run, entry, side, result, error)) {
        if (!drv_retry_again(&retry, error))
            return FALSE;
    }
    return TRUE;
}

static gint64 round_down(gint64 time, gint64 step)
{
    return step > 1 ? MAX(time, 0) / step * step : time;
}

/* A block size cannot be changed afterwards, so a file with another one is copied again. */
static gboolean has_other_layout(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    return (run->keep & DRV_KEEP_BLOCK_SIZE) && source->size > 0 && source->block_size && destination->block_size &&
           source->block_size != destination->block_size;
}

gboolean drv_is_plainly_same(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    if (destination->type != DRV_ENTRY_FILE)
        return FALSE;
    gboolean fits = source->size == destination->size && !has_other_layout(run, source, destination);
    gint64 mtime = round_down(source->mtime, run->to->ops->time_resolution);
    switch (run->equality) {
    case DRV_EQUAL_ALWAYS:
        return TRUE;
    case DRV_EQUAL_BY_SIZE:
        return fits;
    case DRV_EQUAL_BY_AGE:
        return fits && (source->size == 0 || mtime <= destination->mtime);
    case DRV_EQUAL_BY_MTIME:
        return fits && (drv_storage_caps(run->to, destination->path) & DRV_CAP_ATTRIBUTES) &&
               destination->mtime == mtime;
    default:
        return FALSE;
    }
}

gboolean drv_has_mtime_of(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    gint64 recorded = 0;

    return drv_storage_recorded_mtime(run->to, destination, &recorded, NULL) &&
           recorded == round_down(source->mtime, run->to->ops->time_resolution);
}

static gboolean compare_mtimes(DrvRun *run, const DrvEntry *source, const DrvEntry *destination, DrvComparison *result,
                               GError **error)
{
    gint64 recorded = 0;

    /* What the store copied by itself has no mtime of ours, and asking for both CRCs costs about as little. */
    if (drv_storage_copies_from(run->to, source->storage) &&
        drv_storage_checksum(source->storage, source, &result->crcs[0], NULL) &&
        drv_storage_checksum(run->to, destination, &result->crcs[1], NULL)) {
        result->likeness = result->crcs[0] == result->crcs[1] ? DRV_SAME : DRV_OTHER_CHECKSUM;
        return TRUE;
    }
    result->likeness = DRV_OTHER_MTIME;
    if (drv_storage_recorded_mtime(run->to, destination, &recorded, error)) {
        if (recorded == round_down(source->mtime, run->to->ops->time_resolution))
            result->likeness = DRV_SAME;
    } else if (drv_error_is(*error, DRV_ERROR_UNSUPPORTED) || drv_error_is(*error, DRV_ERROR_CHANGED)) {
        g_clear_error(error);
    }
    result->destination_failed = TRUE;
    return !*error;
}

/* A listing gives too short a length for a file that is open, which matters where we report the difference. */
static guint64 true_size(DrvRun *run, const DrvEntry *source)
{
    g_autoptr(DrvReader) reader = run->spec->compares_only ? drv_storage_open(source->storage, source, NULL) : NULL;

    return reader ? reader->entry->size : source->size;
}

gboolean drv_compare_needs_crcs(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    return (run->equality == DRV_EQUAL_BY_CHECKSUM || run->equality == DRV_EQUAL_BY_READING) &&
           destination->type == DRV_ENTRY_FILE && source->size == destination->size &&
           !has_other_layout(run, source, destination);
}

gboolean drv_compare(DrvRun *run, const DrvEntry *source, const DrvEntry *destination, DrvComparison *result,
                     GError **error)
{
    *result = (DrvComparison){.likeness = DRV_OTHER_SIZE, .sizes = {source->size, destination->size}};
    if (drv_is_plainly_same(run, source, destination))
        result->likeness = DRV_SAME;
    if (result->likeness == DRV_SAME || run->equality > DRV_EQUAL_BY_READING ||
        has_other_layout(run, source, destination) ||
        (source->size != destination->size && (result->sizes[0] = true_size(run, source)) != destination->size))
        return TRUE;
    if (run->equality == DRV_EQUAL_BY_MTIME)
        return compare_mtimes(run, source, destination, result, error);
    if (!find_crc(run, source, DRV_SOURCE, result, error) ||
        !find_crc(run, destination, DRV_DESTINATION, result, error))
        return FALSE;
    if (result->sizes[0] == result->sizes[1])
        result->likeness = result->crcs[0] == result->crcs[1] ? DRV_SAME : DRV_OTHER_CHECKSUM;
    return TRUE;
}
