#include "copy/execute/transfer.h"

#include "base/failpoint.h"
#include "base/retry.h"
#include "copy/attributes/modes.h"
#include "copy/attributes/preserve.h"
#include "copy/commit/commit.h"
#include "copy/commit/record.h"
#include "copy/execute/append.h"
#include "copy/execute/pump.h"
#include "storage/metadata.h"
#include "storage/whole_file.h"

typedef struct {
    DrvRun *run;
    const char *path;
    const DrvEntry *source, *destination;
    const DrvEntry *twin; /* a file of the destination with the same bytes, or NULL */
    const DrvAttributes *wanted;
    DrvDelivery *delivery;
    DrvLoan *loan;
    gboolean may_be_done;
    gboolean distrusts_store; /* the bytes must pass through us */
    gboolean in_one;          /* the store would not join the parts */
    guint64 counted, resumed;
} Transfer;

/* An open file gets no mtime, so that the next run copies it again. */
static DrvWriteSpec write_spec(const Transfer *self, const DrvReader *reader, const char *destination)
{
    const DrvCopySpec *spec = self->run->spec;
    DrvAttributes attributes = drv_preserve_early(self->run, self->wanted);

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
        .resumable = drv_delivery_is_deferred(self->delivery),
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

/* An upload in parts needs the metadata at its start. A small object's comes with its bytes, in time for its one PUT.
 */
static gboolean announce_metadata(const Transfer *self, DrvReader *reader, DrvWriteSpec *spec, GError **error)
{
    DrvStorage *from = reader->entry->storage, *to = self->run->to;

    if (!(drv_storage_caps(to, spec->path) & drv_storage_caps(from, reader->entry->path) & DRV_CAP_METADATA) ||
        !(spec->resumable || spec->size > (spec->part_size ?: to->ops->part_size)))
        return TRUE;
    spec->metadata = reader->metadata = reader->metadata ?: drv_storage_metadata(reader->entry, error);
    return spec->metadata != NULL;
}

/* The store may copy by itself only what has a CRC32C to check the copy against. */
static gboolean may_copy_in_store(const Transfer *self, const DrvEntry *source, guint32 *crc)
{
    return drv_storage_copies_from(self->run->to, source->storage) && !self->distrusts_store &&
           drv_storage_checksum(source->storage, source, crc, NULL);
}

static gboolean may_leave_out_ranges(const DrvReader *reader)
{
    return reader->order == DRV_READ_FREE && !reader->being_written;
}

static DrvDraft *start_draft(const Transfer *self, const DrvReader *reader, const DrvWriteSpec *spec, GError **error)
{
    g_autofree char *source = drv_transfer_source(reader->entry->storage, reader->entry);
    const DrvDraftOrigin origin = {self->path, source, may_leave_out_ranges(reader)};

    return drv_draft_start(self->run->recovery, &origin, spec, error);
}

/* The lent draft serves once, and only while the source is as it was. */
static DrvDraft *recall(Transfer *self, DrvReader *reader, guint64 *adopted)
{
    DrvLoan *loan = g_steal_pointer(&self->loan);
    g_autoptr(DrvDraft) draft = loan ? g_steal_pointer(&loan->draft) : NULL;

    if (!loan)
        return NULL;
    self->run->report->bytes_done -= loan->adopted; /* the tasks have counted them, and so will the pump */
    if (!may_leave_out_ranges(reader) || !drv_entry_is_same(reader->entry, loan->source))
        return NULL;
    reader->unverified |= loan->unverified;
    *adopted = loan->adopted;
    return g_steal_pointer(&draft);
}

/* A store may refuse to join parts that it listed as whole after their sender was killed. The file then starts anew. */
static gboolean publish(const Transfer *self, DrvDraft *draft, GError **error)
{
    if (drv_deliver(self->run, self->delivery, self->path, draft, error))
        return TRUE;
    if (self->resumed > 0 && drv_error_is(*error, DRV_ERROR_FAILED))
        drv_error_recode(error, DRV_ERROR_TRANSIENT);
    return FALSE;
}

static gboolean stream(Transfer *self, DrvReader *reader, const DrvWriteSpec *spec, gboolean store_copies,
                       GError **error)
{
    guint64 adopted = 0;
    g_autoptr(DrvDraft) draft = recall(self, reader, &adopted) ?: start_draft(self, reader, spec, error);

    if (!draft)
        return FALSE;
    DrvPump pump = {.run = self->run, .reader = reader, .writer = drv_draft_writer(draft)};
    pump.store_copies = store_copies && pump.writer->part_count > 1;
    gboolean moved = drv_pump_run(&pump, error);
    self->counted = pump.counted;
    self->resumed = pump.resumed - adopted;
    if (!moved || !drv_failpoint("written", error) || !drv_reader_finish(reader, pump.crc, error))
        return FALSE;
    drv_writer_set_metadata(pump.writer, reader->metadata);
    if (drv_writer_prepare(pump.writer, pump.crc, error))
        return drv_failpoint("prepared", error) && publish(self, draft, error);
    if (drv_error_is(*error, DRV_ERROR_UNSUPPORTED) && !self->in_one) {
        self->in_one = TRUE;
        drv_error_recode(error, DRV_ERROR_TRANSIENT);
    }
    return FALSE;
}

static gboolean is_done_already(const Transfer *self, const DrvReader *reader, const char *path)
{
    g_autoptr(DrvEntry) found = self->may_be_done ? drv_storage_stat(self->run->to, path, NULL) : NULL;
    guint32 crcs[2] = {0};

    return found && found->type == DRV_ENTRY_FILE && found->size == reader->entry->size && !reader->being_written &&
           !(self->destination && drv_entry_is_same(found, self->destination)) &&
           drv_storage_checksum(self->run->to, found, &crcs[0], NULL) &&
           drv_storage_checksum(reader->entry->storage, reader->entry, &crcs[1], NULL) && crcs[0] == crcs[1];
}

static gboolean write_copy(Transfer *self, DrvReader *reader, GError **error)
{
    DrvRun *run = self->run;
    g_autofree char *destination = drv_run_destination(run, self->path);
    DrvWriteSpec spec = write_spec(self, reader, destination);
    guint32 crc = 0;

    if (is_done_already(self, reader, destination))
        return TRUE;
    if (drv_may_append(run, reader->entry, self->destination)) {
        gboolean appended = drv_append(run, reader, self->destination, &spec.attributes, error);
        self->resumed = appended ? self->destination->size : 0;
        if (appended || *error)
            return appended;
    }
    announce_crc(self, reader, &spec);
    if (!announce_metadata(self, reader, &spec, error))
        return FALSE;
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

static void conclude(const Transfer *self, const DrvReader *reader)
{
    DrvCaps caps = drv_storage_caps(self->run->to, self->run->destination_root);
    gboolean is_unverified = reader->unverified || (caps & DRV_CAP_UNCHECKED_WRITES);
    DrvEntry copied = *self->source;

    if (!(caps & DRV_CAP_METADATA) && drv_metadata_has_client_key(reader->metadata))
        drv_warn("%s%s was encrypted by its client; its copy lacks the key, and cannot be read", copied.storage->url,
                 copied.path);
    self->delivery->size = copied.size = reader->entry->size;
    self->delivery->is_open = reader->being_written;
    count_success(self, reader);
    self->delivery->is_doubtful = drv_run_note_doubts(self->run, &copied, reader->being_written, is_unverified);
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
static DrvEntry *find_twin(DrvRun *run, const char *other, const DrvEntry *source)
{
    g_autofree char *where = other ? drv_run_destination(run, other) : NULL;
    g_autoptr(DrvEntry) twin = where ? drv_storage_stat(run->to, where, NULL) : NULL;
    guint32 crcs[2] = {0};

    if (twin && twin->type == DRV_ENTRY_FILE && twin->size == source->size &&
        drv_storage_checksum(run->to, twin, &crcs[0], NULL) &&
        drv_storage_crc(source->storage, source, &crcs[1], NULL) && crcs[0] == crcs[1])
        return g_steal_pointer(&twin);
    return NULL;
}

static Transfer transfer_new(DrvRun *run, const DrvTransferOrder *order, DrvDelivery *delivery)
{
    static const DrvAttributes none = {0};

    return (Transfer){run,
                      order->path,
                      order->source,
                      order->destination,
                      .wanted = order->wanted ?: &none,
                      .delivery = delivery,
                      .may_be_done = order->may_be_done};
}

static gboolean move_bytes(DrvRun *run, const DrvTransferOrder *order, DrvLoan *loan, DrvDelivery *delivery,
                           GError **error)
{
    g_autoptr(DrvEntry) twin = find_twin(run, order->twin, order->source);
    Transfer self = transfer_new(run, order, delivery);
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = 3};

    self.twin = twin;
    self.loan = loan;
    gboolean is_done = twin && attempt(&self, error);
    g_clear_error(error);
    self.twin = NULL;
    while (!is_done && !attempt(&self, error)) {
        if (!drv_retry_again(&retry, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_transfer_bytes(DrvRun *run, const DrvTransferOrder *order, DrvDelivery *delivery, GError **error)
{
    return move_bytes(run, order, NULL, delivery, error);
}

/* A snapshot has only the length that the NameNode knew, of a file that was open. */
static gboolean note_if_open_in_snapshot(DrvRun *run, const DrvEntry *copied, GError **error)
{
    gboolean is_open = FALSE;

    if (run->spec->ignores_open_files || !drv_storage_is_in_snapshot(copied->storage, copied->path))
        return TRUE;
    if (!drv_storage_is_open(copied, &is_open, error))
        return FALSE;
    drv_run_note_doubts(run, copied, is_open, FALSE);
    return TRUE;
}

static void follow_up(DrvRun *run, const DrvTransferOrder *order, const DrvDelivery *delivery)
{
    g_autofree char *destination = drv_run_destination(run, order->path);
    g_autoptr(GError) error = NULL;
    DrvEntry copied = *order->source;

    copied.size = delivery->size;
    drv_run_tell(run, &(DrvOutcome){DRV_COPIED, order->path, &copied, order->destination, delivery->is_open, NULL});
    if (!note_if_open_in_snapshot(run, &copied, &error))
        drv_run_fail(run, order->path, "read", copied.storage, copied.path, &error);
    if (!drv_preserve_published(run, order->path, &copied, order->wanted, &error))
        drv_run_fail(run, order->path, "set the attributes of", run->to, destination, &error);
    drv_modes_finish_file(run, order->path, &copied, delivery->commit != NULL);
}

static gboolean deliver(DrvRun *run, const DrvTransferOrder *order, const DrvReceipt *receipt, DrvDelivery *delivery,
                        GError **error)
{
    if (receipt && receipt->has_copy)
        return drv_receipt_deliver(receipt, order->path, delivery, error);
    if (move_bytes(run, order, receipt ? receipt->loan : NULL, delivery, error))
        return TRUE;
    return drv_preserve_make_room(run, order->path, error) && move_bytes(run, order, NULL, delivery, error);
}

gboolean drv_transfer(DrvRun *run, DrvTransferOrder order, const DrvReceipt *receipt, DrvDelivery *delivery,
                      GError **error)
{
    const DrvCopyHooks *hooks = &run->spec->hooks;
    gboolean was_told = receipt && (receipt->has_copy || receipt->loan);
    g_autoptr(DrvAttributes) wanted =
        was_told ? NULL : drv_preserve_wanted(run, order.path, order.source, order.hidden, error);
    g_autofree char *twin = hooks->twin && !receipt ? hooks->twin(order.path, hooks->data) : NULL;

    order.wanted = was_told ? receipt->wanted : wanted;
    order.twin = twin;
    if (!order.wanted || !deliver(run, &order, receipt, delivery, error))
        return FALSE;
    follow_up(run, &order, delivery);
    return TRUE;
}

DrvLoan *drv_loan_new(DrvRun *run, const DrvTransferOrder *order, gboolean is_deferred)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvReader) reader = drv_storage_open(order->source->storage, order->source, &error);
    g_autofree char *destination = drv_run_destination(run, order->path);
    DrvDelivery delivery = {0};
    const Transfer self = transfer_new(run, order, &delivery);

    if (!reader || !may_leave_out_ranges(reader))
        return NULL;
    DrvWriteSpec spec = write_spec(&self, reader, destination);
    spec.resumable = is_deferred;
    announce_crc(&self, reader, &spec);
    if (!announce_metadata(&self, reader, &spec, &error))
        return NULL;
    g_autoptr(DrvDraft) draft = start_draft(&self, reader, &spec, &error);
    if (!draft || drv_draft_writer(draft)->part_count == 1 || !drv_writer_share(drv_draft_writer(draft), &error))
        return NULL;
    return g_memdup2(&(DrvLoan){.draft = g_steal_pointer(&draft), .source = drv_entry_copy(reader->entry)},
                     sizeof(DrvLoan));
}

void drv_loan_free(DrvLoan *self)
{
    g_clear_pointer(&self->draft, drv_draft_free);
    g_free(self->source);
    g_free(self);
}
