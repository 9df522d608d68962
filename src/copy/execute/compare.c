#include "copy/execute/compare.h"

#include "base/retry.h"
#include "copy/commit/flush.h"
#include "copy/execute/copy_record.h"
#include "copy/execute/part_copy.h"
#include "copy/plan/pairing.h"

static gboolean read_crc(DrvRun *run, const DrvEntry *entry, DrvSide side, DrvComparison *result, GError **error)
{
    g_autoptr(DrvReader) reader = drv_storage_open(entry->storage, entry, error);
    DrvPartCopy part_copy = {.io = &run->io, .reader = reader};

    if (!reader)
        return FALSE;
    gboolean ok = drv_part_copy_run(&part_copy, error) && drv_reader_finish(reader, part_copy.crc, error);
    run->report->bytes_done -= part_copy.counted; /* our caller counts the file, once */
    result->sizes[side] = reader->entry->size;
    result->crcs[side] = part_copy.crc;
    result->source_is_open |= side == DRV_SOURCE && reader->being_written;
    return ok;
}

static gboolean ask_for_crc(DrvRun *run, const DrvEntry *entry, DrvSide side, DrvComparison *result, GError **error)
{
    DrvRetry retry = {
        .pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = entry->flags & DRV_TRUSTS_LISTING ? 0 : 3};

    result->destination_failed = side == DRV_DESTINATION;
    if (entry->flags & DRV_HAS_KNOWN_CRC) {
        result->crcs[side] = entry->crc;
        return TRUE;
    }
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

/* A copy skips a file on the listings' word where it goes by mtimes, and so it may where it goes by checksums. */
static gboolean trusts_listed_locations(const DrvRun *run)
{
    return run->spec->mode == DRV_MODE_COPY && run->equality == DRV_EQUAL_BY_CHECKSUM;
}

DrvListMode drv_compare_list_mode(const DrvRun *run, const DrvEntry *directory, gboolean is_paired, DrvListMode usual)
{
    if (!directory->storage || !drv_storage_can(directory->storage, directory->path, DRV_CAP_CLUSTER))
        return usual;
    if (is_paired)
        return trusts_listed_locations(run) ? DRV_LIST_LOCATIONS : usual;
    return usual == DRV_LIST_FOLLOW && !drv_run_compares(run) && !run->spec->dry_run ? DRV_LIST_TO_READ : usual;
}

static gboolean find_crc(DrvRun *run, const DrvEntry *listed, DrvSide side, DrvComparison *result, GError **error)
{
    DrvEntry entry = *listed;

    if (!drv_run_moves(run))
        entry.flags |= DRV_IS_COMPARED;
    if (trusts_listed_locations(run) && entry.locations && *entry.locations) {
        g_autoptr(GError) outdated = NULL;
        DrvEntry trusted = entry;
        trusted.flags |= DRV_TRUSTS_LISTING;
        if (ask_for_crc(run, &trusted, side, result, &outdated))
            return TRUE;
        drv_debug("%s: asking where its blocks are now: %s", entry.path, outdated->message);
    }
    return ask_for_crc(run, &entry, side, result, error);
}

static gint64 round_down(gint64 time, gint64 step)
{
    return step > 1 ? MAX(time, 0) / step * step : time;
}

/* A block size cannot be changed afterwards, so a file with another one is copied again. */
static gboolean has_other_layout(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    if (!(run->keep & DRV_KEEP_BLOCK_SIZE) || drv_run_compares(run) || source->size == 0)
        return FALSE;
    return source->block_size && destination->block_size && source->block_size != destination->block_size;
}

/* Whether another mtime of the source could have been recorded as this one is. HDFS holds none before 1970, and no
 * fraction of a millisecond. Such a fraction matters only if the file was touched after its copy was made. */
static gboolean is_mtime_ambiguous(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    gint64 step = run->to->ops->time_resolution;

    if (source->mtime >= DRV_LATEST_TIME || source->mtime <= -DRV_LATEST_TIME)
        return TRUE;
    if (step <= 1)
        return FALSE;
    return source->mtime < step || (source->mtime % step != 0 && source->ctime > destination->atime + step);
}

DrvEquality drv_equality_for(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    gboolean trusts_listings = run->equality != DRV_EQUAL_BY_READING && run->equality != DRV_EQUAL_NEVER;

    if (trusts_listings && drv_flush_is_in_doubt(run, destination))
        return DRV_EQUAL_BY_CHECKSUM;
    if (run->equality == DRV_EQUAL_BY_MTIME && is_mtime_ambiguous(run, source, destination))
        return DRV_EQUAL_BY_CHECKSUM;
    return run->equality;
}

/* An open file's length and mtime are those of some time ago, so it is copied again. */
static gboolean needs_copy_anyway(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    return has_other_layout(run, source, destination) || ((source->flags & DRV_IS_OPEN) && !drv_run_compares(run));
}

gboolean drv_is_plainly_same(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    if (destination->type != DRV_ENTRY_FILE)
        return FALSE;
    gboolean fits = source->size == destination->size && !needs_copy_anyway(run, source, destination);
    gint64 mtime = round_down(source->mtime, run->to->ops->time_resolution);
    switch (drv_equality_for(run, source, destination)) {
    case DRV_EQUAL_ALWAYS:
        return TRUE;
    case DRV_EQUAL_BY_SIZE:
        return fits;
    case DRV_EQUAL_BY_AGE:
        return fits && (source->size == 0 || mtime <= destination->mtime);
    case DRV_EQUAL_BY_MTIME:
        return fits && drv_storage_can(run->to, destination->path, DRV_CAP_ATTRIBUTES) && destination->mtime == mtime;
    default:
        return FALSE;
    }
}

gboolean drv_has_mtime_of(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    gint64 recorded = 0;

    if ((source->flags & DRV_IS_OPEN) || drv_flush_is_in_doubt(run, destination))
        return FALSE;
    return drv_storage_recorded_mtime(run->to, destination, &recorded, NULL) &&
           recorded == round_down(source->mtime, run->to->ops->time_resolution);
}

/* An object's own mtime is that of its upload, and so never before a recorded one. */
gboolean drv_is_newer(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    gint64 recorded = 0;

    if (destination->mtime <= source->mtime)
        return FALSE;
    return !drv_storage_recorded_mtime(run->to, destination, &recorded, NULL) || recorded > source->mtime;
}

static gboolean compare_mtimes(DrvRun *run, const DrvEntry *source, const DrvEntry *destination, DrvComparison *result,
                               GError **error)
{
    gint64 recorded = 0;

    /* What the store copied by itself has no mtime of ours, and asking for both CRCs costs about as little. */
    if (drv_storage_copies_from(run->to, source->storage) &&
        drv_storage_checksum(source->storage, source, &result->crcs[0], NULL) &&
        drv_storage_checksum(run->to, destination, &result->crcs[1], NULL)) {
        result->difference = result->crcs[0] == result->crcs[1] ? DRV_SAME : DRV_OTHER_CHECKSUM;
        return TRUE;
    }
    result->difference = DRV_OTHER_MTIME;
    if (drv_storage_recorded_mtime(run->to, destination, &recorded, error)) {
        if (recorded == round_down(source->mtime, run->to->ops->time_resolution))
            result->difference = DRV_SAME;
    } else if (drv_error_is(*error, DRV_ERROR_UNSUPPORTED) || drv_error_is(*error, DRV_ERROR_CHANGED)) {
        g_clear_error(error);
    }
    result->destination_failed = TRUE;
    return !*error;
}

/* A listing gives too short a length for a file that is open, which matters where we report the difference. */
static void find_true_size(DrvRun *run, const DrvEntry *source, DrvComparison *result)
{
    gboolean matters = drv_run_compares(run) && !(source->flags & DRV_HAS_KNOWN_CRC);
    g_autoptr(DrvReader) reader = matters ? drv_storage_open(source->storage, source, NULL) : NULL;

    result->sizes[DRV_SOURCE] = reader ? reader->entry->size : source->size;
    result->source_is_open |= reader && reader->being_written;
}

gboolean drv_compare_needs_crcs(const DrvRun *run, const DrvAction *action)
{
    const DrvEntry *source = &action->source, *destination = &action->destination;

    if (run->equality != DRV_EQUAL_BY_CHECKSUM && run->equality != DRV_EQUAL_BY_READING)
        return FALSE;
    if (action->origin.conversion != DRV_AS_IS)
        return TRUE;
    return destination->type == DRV_ENTRY_FILE && source->size == destination->size &&
           !needs_copy_anyway(run, source, destination);
}

/* Either way of asking costs an object store a request, which the record of earlier copies can save. */
static gboolean compare_by_mtime(DrvRun *run, const DrvAction *action, DrvComparison *result, GError **error)
{
    gboolean has_row = action->origin.conversion != DRV_JOINED && !(action->source.flags & DRV_IS_OPEN);

    if (has_row && drv_copy_record_shows_equal(run, action)) {
        result->difference = DRV_SAME;
        return TRUE;
    }
    if (action->origin.conversion == DRV_AS_IS
            ? !compare_mtimes(run, &action->source, &action->destination, result, error)
            : !drv_compare_contents(run, action, &result->difference, error))
        return FALSE;
    if (has_row && result->difference == DRV_SAME)
        drv_copy_record_add_equal(run, action);
    return TRUE;
}

gboolean drv_compare(DrvRun *run, const DrvAction *action, DrvComparison *result, GError **error)
{
    const DrvEntry *source = &action->source, *destination = &action->destination;
    DrvEquality equality = drv_equality_for(run, source, destination);

    *result = (DrvComparison){.difference = DRV_OTHER_SIZE, .sizes = {drv_action_bytes(action), destination->size}};
    if (action->origin.conversion != DRV_AS_IS && equality == DRV_EQUAL_BY_MTIME)
        return compare_by_mtime(run, action, result, error);
    if (action->origin.conversion != DRV_AS_IS)
        return equality == DRV_EQUAL_NEVER || drv_compare_contents(run, action, &result->difference, error);
    if (drv_is_plainly_same(run, source, destination))
        result->difference = DRV_SAME;
    if (result->difference == DRV_SAME || equality > DRV_EQUAL_BY_READING ||
        needs_copy_anyway(run, source, destination))
        return TRUE;
    if (source->size != destination->size || (source->flags & DRV_IS_OPEN))
        find_true_size(run, source, result);
    if (result->sizes[DRV_SOURCE] != destination->size)
        return TRUE;
    if (equality == DRV_EQUAL_BY_MTIME)
        return compare_by_mtime(run, action, result, error);
    if (!find_crc(run, source, DRV_SOURCE, result, error) ||
        !find_crc(run, destination, DRV_DESTINATION, result, error))
        return FALSE;
    if (result->sizes[0] == result->sizes[1])
        result->difference = result->crcs[0] == result->crcs[1] ? DRV_SAME : DRV_OTHER_CHECKSUM;
    return TRUE;
}
