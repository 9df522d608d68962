#include "copy/transfer.h"

#include "base/failpoint.h"
#include "base/retry.h"
#include "copy/append.h"
#include "copy/commit.h"
#include "copy/preserve.h"
#include "copy/pump.h"
#include "copy/record.h"
#include "storage/whole.h"

typedef struct {
    DrvRun *run;
    const char *path;
    const DrvEntry *source, *destination;
    const DrvEntry *twin; /* a file of the destination with the same bytes, or NULL */
    const DrvAttributes *wanted;
    gboolean distrusts_store; /* the bytes must pass through us */
    gboolean in_one;          /* the store would not join the parts */
    gboolean is_doubtful;
    guint64 counted, resumed;
} Transfer;

/* An open file gets no mtime, so that the next run copies it again. */
static DrvWriteSpec write_spec(const Transfer *self, const DrvReader *reader, const char *destination)
{
    const DrvCopySpec *spec = self->run->spec;
    DrvAttributes attributes = drv_preserve_early(self->wanted);

    if (!attributes.has_mtime || attributes.mtime == self->source->mtime)
        attributes.mtime = self->twin ? self->source->mtime : reader->entry->mtime;
    attributes.has_mtime = spec->records_mtime ? !reader->being_written : attributes.has_mtime;
    return (DrvWriteSpec){
        .path = destination,
        .size = reader->entry->size,
        .attributes = attributes,
        .part_size = spec->part_size,
        .alignment = reader->alignment,
        .buffer_limit = self->run->buffer_memory / 2,
        .in_one = self->in_one,
        .durable = spec->durable,
        .resumable = self->run->transaction != NULL,
        .storage_class = spec->storage_class,
    };
}

/* Some stores learn a large file's CRC32C only if they are told before its first part. */
static void announce_crc(const Transfer *self, const DrvReader *reader, DrvWriteSpec *spec)
{
    DrvStorage *to = self->run->to;

    if ((drv_storage_caps(to, spec->path) & DRV_CAP_NOTES_CRC) && !reader->being_written &&
        (spec->resumable || spec->size > (spec->part_size ?: to->ops->part_size)))
        spec->has_crc = drv_storage_checksum(reader->entry->storage, reader->entry, &spec->crc, NULL);
}

/* The store may copy by itself only what has a CRC32C to check the copy against. */
static gboolean may_copy_in_store(const Transfer *self, const DrvEntry *source, guint32 *crc)
{
    return drv_storage_copies_from(self->run->to, source->storage) && !self->distrusts_store &&
           drv_storage_checksum(source->storage, source, crc, NULL);
}

static gboolean stream(Transfer *self, DrvReader *reader, const DrvWriteSpec *spec, gboolean store_copies,
                       GError **error)
{
    g_autofree char *source = drv_transfer_source(reader->entry->storage, reader->entry);
    const DrvDraftOrigin origin = {self->path, source, reader->order == DRV_READ_FREE && !reader->being_written};
    g_autoptr(DrvDraft) draft = drv_draft_start(self->run->recovery, &origin, spec, error);

    if (!draft)
        return FALSE;
    DrvPump pump = {.run = self->run, .reader = reader, .writer = drv_draft_writer(draft)};
    pump.store_copies = store_copies && pump.writer->part_count > 1;
    gboolean moved = drv_pump_run(&pump, error);
    self->counted = pump.counted;
    self->resumed = pump.resumed;
    if (!moved || !drv_failpoint("written", error) || !drv_reader_finish(reader, pump.crc, error))
        return FALSE;
    if (drv_writer_prepare(pump.writer, pump.crc, error))
        return drv_failpoint("prepared", error) &&
               drv_deliver(self->run, self->run->transaction, self->path, draft, error);
    if (drv_error_is(*error, DRV_ERROR_UNSUPPORTED) && !self->in_one) {
        self->in_one = TRUE;
        drv_error_recode(error, DRV_ERROR_TRANSIENT);
    }
    return FALSE;
}

static gboolean write_copy(Transfer *self, DrvReader *reader, GError **error)
{
    DrvRun *run = self->run;
    g_autofree char *destination = drv_run_destination(run, self->path);
    DrvWriteSpec spec = write_spec(self, reader, destination);
    guint32 crc = 0;

    if (drv_may_append(run, reader->entry, self->destination)) {
        gboolean appended = drv_append(run, reader, self->destination, &spec.attributes, error);
        self->resumed = appended ? self->destination->size : 0;
        if (appended || *error)
            return appended;
    }
    announce_crc(self, reader, &spec);
    if (!may_copy_in_store(self, reader->entry, &crc))
        return stream(self, reader, &spec, FALSE, error);
    if (spec.resumable ||
        spec.storage_class != DRV_CLASS_DEFAULT) /* a copy in one call is published as the source is */
        return stream(self, reader, &spec, reader->order == DRV_READ_FREE, error);
    if (drv_run_check(run, error) &&
        drv_storage_copy(run->to, reader->entry->storage, reader->entry, crc, destination, error))
        return TRUE;
    if (!drv_error_is(*error, DRV_ERROR_UNSUPPORTED))
        return FALSE;
    drv_debug("%s: %s", reader->entry->path, (*error)->message);
    g_clear_error(error);
    self->distrusts_store = TRUE; /* should this attempt fail */
    return stream(self, reader, &spec, reader->order == DRV_READ_FREE, error);
}

static void count_success(const Transfer *self, const DrvReader *reader)
{
    DrvReport *report = self->run->report;
    const DrvEntry *listed = self->source;
    guint64 size = reader->entry->size;

    report->files_copied++;
    report->bytes_copied += size;
    report->bytes_resumed += self->resumed;
    report->bytes_total += size - listed->size;
    report->bytes_done += size - self->counted;
    drv_run_note_action(self->run, "copy", self->path, DRV_ENTRY_FILE, size);
}

static void conclude(Transfer *self, const DrvReader *reader)
{
    DrvRun *run = self->run;
    g_autofree char *destination = drv_run_destination(run, self->path);
    g_autoptr(GError) error = NULL;
    DrvEntry copied = *self->source;

    copied.size = reader->entry->size;
    count_success(self, reader);
    self->is_doubtful = drv_run_note_doubts(run, &copied, reader->being_written, reader->unverified);
    drv_run_tell(run, &(DrvOutcome){DRV_COPIED, self->path, &copied, self->destination, reader->being_written, NULL});
    if (!drv_preserve_published(run, self->path, &copied, self->wanted, &error))
        drv_run_fail(run, self->path, "set the attributes of", run->to, destination, &error);
}

static gboolean attempt(Transfer *self, GError **error)
{
    const DrvEntry *origin = self->twin ?: self->source;
    g_autoptr(DrvReader) reader = drv_storage_open(origin->storage, origin, error);

    if (reader && drv_failpoint("opened", error) && write_copy(self, reader, error)) {
        conclude(self, reader);
        return TRUE;
    }
    self->run->report->bytes_done -= self->counted;
    self->counted = self->resumed = 0;
    return FALSE;
}

/* Only its checksum says that it is a twin, so a stale or overwritten one does no harm. */
static DrvEntry *find_twin(DrvRun *run, const char *path, const DrvEntry *source)
{
    const DrvCopyHooks *hooks = &run->spec->hooks;
    g_autofree char *other = hooks->twin ? hooks->twin(path, hooks->data) : NULL;
    g_autofree char *where = other ? drv_run_destination(run, other) : NULL;
    g_autoptr(DrvEntry) twin = where ? drv_storage_stat(run->to, where, NULL) : NULL;
    guint32 crcs[2] = {0};

    if (twin && twin->type == DRV_ENTRY_FILE && twin->size == source->size &&
        drv_storage_checksum(run->to, twin, &crcs[0], NULL) &&
        drv_storage_crc(source->storage, source, &crcs[1], NULL) && crcs[0] == crcs[1])
        return g_steal_pointer(&twin);
    return NULL;
}

gboolean drv_transfer(DrvRun *run, const char *path, const DrvEntry *source, const DrvEntry *destination,
                      gboolean *is_doubtful, GError **error)
{
    g_autoptr(DrvAttributes) wanted = run->keep ? drv_preserve_wanted(run, path, source, error) : NULL;
    g_autoptr(DrvEntry) twin = *error ? NULL : find_twin(run, path, source);
    const DrvAttributes none = {0};
    Transfer self = {run, path, source, destination, .twin = twin, .wanted = wanted ?: &none};
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = 3};

    if (*error)
        return FALSE;
    gboolean is_done = twin && attempt(&self, error);
    g_clear_error(error);
    self.twin = NULL;
    while (!is_done && !attempt(&self, error)) {
        if (!drv_retry_again(&retry, error))
            return FALSE;
    }
    if (is_doubtful)
        *is_doubtful = self.is_doubtful;
    return TRUE;
}
