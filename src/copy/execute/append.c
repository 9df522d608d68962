#include "copy/execute/append.h"

#include "base/units.h"
#include "checksum/crc.h"
#include "copy/commit/committer.h"
#include "copy/execute/part_copy.h"
#include "storage/whole_file.h"

#define SHORT_TAIL (128 * DRV_MIB)

gboolean drv_may_append(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination)
{
    const DrvExistingRules *rules = &run->spec->existing;

    if (rules->policy != DRV_EXISTING_APPEND && rules->policy != DRV_EXISTING_APPEND_IF_ALIKE)
        return FALSE;
    if (!destination || destination->type != DRV_ENTRY_FILE || destination->size >= source->size)
        return FALSE;
    /* An append is one stream, and a whole copy is many. */
    gboolean saves_little =
        destination->size == 0 || source->size - destination->size > MAX(destination->size, SHORT_TAIL);
    if (rules->policy == DRV_EXISTING_APPEND_IF_ALIKE && saves_little)
        return FALSE;
    DrvCaps both = drv_storage_caps(source->storage, source->path) & drv_storage_caps(run->to, destination->path);
    return (both & DRV_CAP_APPEND) != 0;
}

DrvEntry *drv_append_close_abandoned(DrvRun *run, const DrvEntry *destination, GError **error)
{
    if (!drv_recovery_sweeps(drv_committer_recovery(run)))
        return drv_entry_copy(destination);
    return drv_storage_close_abandoned(run->to, destination->path, error)
               ? drv_storage_stat(run->to, destination->path, error)
               : NULL;
}

static gboolean is_unset_or(const char *wanted, const char *actual)
{
    return !wanted || g_str_equal(wanted, actual ?: "");
}

/* Whether the file already has what a new copy would be given, so that its new end is never too open. */
static gboolean is_alike(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination,
                         const DrvAttributes *wanted)
{
    DrvKeep kept = run->spec->attributes.keep;
    guint32 mode = wanted->has_mode ? wanted->mode : wanted->mode_limit ?: 0777;

    if (destination->mode & ~mode & 0077)
        return FALSE;
    if (!drv_storage_can(run->to, destination->path, DRV_CAP_CLUSTER))
        return is_unset_or(wanted->group, destination->group); /* the others are in a sidecar */
    if (!is_unset_or(wanted->group, destination->group) ||
        !is_unset_or(kept & DRV_KEEP_OWNER ? source->owner : NULL, destination->owner))
        return FALSE;
    if ((wanted->replication && wanted->replication != destination->replication) ||
        (wanted->block_size && wanted->block_size != destination->block_size))
        return FALSE;
    g_autoptr(DrvAttributes) actual = drv_storage_get_attributes(destination, kept, NULL);
    return actual && is_unset_or(wanted->acl, actual->acl) && g_str_equal(wanted->xattrs ?: "", actual->xattrs ?: "");
}

/* `*crc` is that of the start. */
static gboolean is_start(DrvReader *reader, const DrvEntry *destination, guint32 *crc, GError **error)
{
    const DrvEntry *source = reader->entry;
    guint32 source_crc = 0;

    if (destination->size >= source->size || !drv_storage_crc(destination->storage, destination, crc, NULL))
        return FALSE;
    gboolean has_crc = drv_storage_prefix_checksum(source->storage, source, destination->size, &source_crc, NULL) ||
                       drv_reader_stream(reader, 0, destination->size, NULL, NULL, &source_crc, error);
    return has_crc && source_crc == *crc;
}

/* A store without checksums has been read up to the new end, which it was given verified. */
static gboolean check_whole(const DrvRun *run, const char *path, guint64 size, guint32 crc, GError **error)
{
    g_autoptr(DrvEntry) whole = drv_storage_stat(run->to, path, error);
    g_autoptr(GError) local = NULL;
    guint32 stored = crc;

    if (!whole)
        return FALSE;
    if (!drv_storage_checksum(run->to, whole, &stored, &local) && !drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local);
    return (whole->size == size && (local || stored == crc)) ||
           drv_fail(error, DRV_ERROR_CHECKSUM, "with its new end it differs from the source");
}

static gboolean send_tail(DrvRun *run, DrvReader *reader, DrvWriter *writer, guint32 start_crc, GError **error)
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
    if (!drv_writer_prepare(writer, sink.crc, error) || !drv_writer_publish(writer, error))
        return FALSE;
    return check_whole(run, writer->spec.path, writer->start + length, drv_crc32c_combine(start_crc, sink.crc, length),
                       error);
}

gboolean drv_append(DrvRun *run, DrvReader *reader, const DrvEntry *destination, const DrvAttributes *attributes,
                    GError **error)
{
    gboolean must_be_alike = run->spec->existing.policy == DRV_EXISTING_APPEND_IF_ALIKE;
    const DrvWriteSpec spec = {.path = destination->path,
                               .size = reader->entry->size - destination->size,
                               .attributes = *attributes,
                               .durable = run->spec->write.durable,
                               .spares_links = must_be_alike};
    g_autoptr(GError) local = NULL;
    guint32 start_crc = 0;

    if (must_be_alike && !is_alike(run, reader->entry, destination, attributes))
        return FALSE;
    if (!is_start(reader, destination, &start_crc, error) || !drv_recovery_begin(drv_committer_recovery(run), error) ||
        !drv_committer_check(run, error))
        return FALSE;
    g_autoptr(DrvWriter) writer = drv_storage_append(run->to, &spec, &local);
    if (writer && writer->start != destination->size)
        drv_error_set(&local, DRV_ERROR_FAILED, "it has changed since it was compared");
    if (writer && !local && send_tail(run, reader, writer, start_crc, &local))
        return TRUE;
    if (writer)
        drv_writer_abort(writer, NULL);
    if (drv_error_is(local, DRV_ERROR_CANCELLED) || drv_error_is(local, DRV_ERROR_UNREACHABLE) ||
        drv_error_is(local, DRV_ERROR_CHANGED))
        return drv_propagate(error, &local);
    drv_debug("cannot append to %s, so it is copied whole: %s", destination->path, local->message);
    return FALSE;
}
