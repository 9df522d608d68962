#include "copy/execute/append.h"

#include "copy/commit/committer.h"
#include "copy/execute/part_copy.h"
#include "storage/whole_file.h"

gboolean drv_may_append(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    if (run->spec->existing.policy != DRV_EXISTING_APPEND || !destination || destination->type != DRV_ENTRY_FILE)
        return FALSE;
    DrvCaps both = drv_storage_caps(source->storage, source->path) & drv_storage_caps(run->to, destination->path);
    return destination->size < source->size && (both & DRV_CAP_APPEND);
}

DrvEntry *drv_append_close_abandoned(DrvRun *run, const DrvEntry *destination, GError **error)
{
    if (!drv_recovery_sweeps(drv_committer_recovery(run)))
        return drv_entry_copy(destination);
    return drv_storage_close_abandoned(run->to, destination->path, error)
               ? drv_storage_stat(run->to, destination->path, error)
               : NULL;
}

static gboolean is_start(DrvReader *reader, const DrvEntry *destination, GError **error)
{
    const DrvEntry *source = reader->entry;
    guint32 crcs[2] = {0};

    if (destination->size >= source->size || !drv_storage_crc(destination->storage, destination, &crcs[1], NULL))
        return FALSE;
    gboolean has_crc = drv_storage_prefix_checksum(source->storage, source, destination->size, &crcs[0], NULL) ||
                       drv_reader_stream(reader, 0, destination->size, NULL, NULL, &crcs[0], error);
    return has_crc && crcs[0] == crcs[1];
}

static gboolean send_tail(DrvRun *run, DrvReader *reader, DrvWriter *writer, GError **error)
{
    guint64 length = writer->spec.size;
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(run->io.budget, MIN(length, writer->buffer_size),
                                                     reader->overhead + writer->overhead, error);
    g_autoptr(DrvPart) part = buffer ? drv_writer_open_part(writer, 0, error) : NULL;
    DrvSink sink = {.buffer = buffer,
                    .wants_sums = writer->wants_sums,
                    .drain = drv_part_outlet_drain,
                    .data = &(DrvPartOutlet){&run->io.rate, part}};

    if (!part || !drv_reader_read(reader, writer->start, length, &sink, error) || !drv_sink_flush(&sink, error))
        return FALSE;
    if (!drv_part_close(part, sink.crc, error) || !drv_reader_finish(reader, 0, error))
        return FALSE;
    return drv_writer_prepare(writer, sink.crc, error) && drv_writer_publish(writer, error);
}

gboolean drv_append(DrvRun *run, DrvReader *reader, const DrvEntry *destination, const DrvAttributes *attributes,
                    GError **error)
{
    const DrvWriteSpec spec = {.path = destination->path,
                               .size = reader->entry->size - destination->size,
                               .attributes = *attributes,
                               .durable = run->spec->write.durable};
    g_autoptr(GError) local = NULL;

    if (!is_start(reader, destination, error) || !drv_recovery_begin(drv_committer_recovery(run), error) ||
        !drv_committer_check(run, error))
        return FALSE;
    g_autoptr(DrvWriter) writer = drv_storage_append(run->to, &spec, &local);
    if (writer && writer->start != destination->size)
        drv_error_set(&local, DRV_ERROR_FAILED, "it has changed since it was compared");
    if (writer && !local && send_tail(run, reader, writer, &local))
        return TRUE;
    if (writer)
        drv_writer_abort(writer, NULL);
    if (drv_error_is(local, DRV_ERROR_CANCELLED) || drv_error_is(local, DRV_ERROR_UNREACHABLE) ||
        drv_error_is(local, DRV_ERROR_CHANGED))
        return drv_propagate(error, &local);
    drv_debug("cannot append to %s, so it is copied whole: %s", destination->path, local->message);
    return FALSE;
}
