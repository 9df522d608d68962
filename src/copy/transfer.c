#include "copy/transfer.h"

#include "base/failpoint.h"
#include "base/retry.h"
#include "copy/pump.h"
#include "copy/record.h"

typedef struct {
    DrvRun *run;
    const char *path;
    gboolean distrusts_store; /* the bytes must pass through us */
    gboolean in_one;          /* the store would not join the parts */
    guint64 counted, resumed;
} Transfer;

/* An open file gets no mtime, so that the next run copies it again. */
static DrvWriteSpec write_spec(const Transfer *self, const DrvReader *reader, const char *destination)
{
    const DrvCopySpec *spec = self->run->spec;

    return (DrvWriteSpec){
        .path = destination,
        .size = reader->entry->size,
        .attributes = {.has_mtime = spec->records_mtime && !reader->being_written, .mtime = reader->entry->mtime},
        .part_size = spec->part_size,
        .alignment = reader->alignment,
        .buffer_limit = self->run->buffer_memory / 2,
        .in_one = self->in_one,
        .durable = spec->durable,
    };
}

/* The store may copy by itself only what has a CRC32C to check the copy against. */
static gboolean may_copy_in_store(const Transfer *self, const DrvEntry *source, guint32 *crc)
{
    DrvRun *run = self->run;

    return run->store_copies && !self->distrusts_store && drv_storage_checksum(run->from, source, crc, NULL);
}

static gboolean stream(Transfer *self, DrvReader *reader, const DrvWriteSpec *spec, gboolean store_copies,
                       GError **error)
{
    g_autofree char *source = drv_transfer_source(self->run->from, reader->entry);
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
        return drv_failpoint("prepared", error) && drv_draft_publish(draft, error);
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

    if (!may_copy_in_store(self, reader->entry, &crc))
        return stream(self, reader, &spec, FALSE, error);
    if (drv_recovery_check(run->recovery, error) &&
        drv_storage_copy(run->to, run->from, reader->entry, crc, destination, error))
        return TRUE;
    if (!drv_error_is(*error, DRV_ERROR_UNSUPPORTED))
        return FALSE;
    drv_debug("%s: %s", reader->entry->path, (*error)->message);
    g_clear_error(error);
    self->distrusts_store = TRUE; /* should this attempt fail */
    return stream(self, reader, &spec, reader->order == DRV_READ_FREE, error);
}

static void count_success(const Transfer *self, const DrvReader *reader, const DrvEntry *listed)
{
    DrvReport *report = self->run->report;
    const char *url = self->run->from->url;
    guint64 size = reader->entry->size;

    report->files_copied++;
    report->bytes_copied += size;
    report->bytes_resumed += self->resumed;
    report->bytes_total += size - listed->size;
    report->bytes_done += size - self->counted;
    if (reader->being_written) {
        report->files_open++;
        drv_warn("%s%s is open for writing; its first %" G_GUINT64_FORMAT " bytes were copied", url, listed->path,
                 size);
    }
    if (reader->unverified) {
        report->files_unverified++;
        drv_warn("%s%s has no checksum to compare, so its copy is unverified", url, listed->path);
    }
    drv_run_note_action(self->run, "copy", self->path, DRV_ENTRY_FILE, size);
}

gboolean drv_transfer(DrvRun *run, const char *path, const DrvEntry *source, GError **error)
{
    Transfer self = {.run = run, .path = path};
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = 3};

    do {
        g_autoptr(DrvReader) reader = drv_storage_open(run->from, source, error);
        if (reader && drv_failpoint("opened", error) && write_copy(&self, reader, error)) {
            count_success(&self, reader, source);
            return TRUE;
        }
        run->report->bytes_done -= self.counted;
        self.counted = self.resumed = 0;
    } while (drv_retry_again(&retry, error));
    return FALSE;
}
