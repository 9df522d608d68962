/* Files that are too large for one task. The driver starts such a file, tasks write its parts, and the driver checks
 * the whole against the source and publishes it. */
#include "copy/remote/private.h"

#include "copy/remote/wire.h"

#define SPLIT_SHARE 2 /* more than half of a task's share; so the loans in memory are at most twice the tasks */
#define RANGE_SHARE 8

gboolean drv_remote_may_split(const DrvRemote *self, const DrvEntry *source)
{
    const DrvRun *run = self->run;

    return drv_yarn_tasks(self->farm) > 1 && source->size > (run->spec->part_size ?: run->to->ops->part_size) &&
           (drv_storage_caps(run->to, run->destination_root) & DRV_CAP_SHARED_PARTS) &&
           !drv_storage_copies_from(run->to, source->storage);
}

void drv_remote_loan_free(gpointer lent)
{
    DrvRemoteLoan *self = lent;

    drv_loan_free(self->loan);
    json_decref(self->errand);
    g_free(self);
}

static void add_ranges(DrvRemote *self, const DrvRemoteLoan *lent, json_t *source, guint64 share)
{
    const DrvWriter *writer = drv_draft_writer(lent->loan->draft);
    const DrvHandle *handle = &writer->handle;
    guint64 most = MAX(share / RANGE_SHARE / handle->part_size, 1);

    for (guint first = 0, count = 0; first < writer->part_count; first += MAX(count, 1)) {
        guint64 bytes = 0;
        for (count = 0; count < most && first + count < writer->part_count && !writer->parts[first + count].finished;)
            bytes += drv_writer_part_length(writer, first + count++);
        g_autoptr(json_t) errand =
            json_pack("{s:I, s:O, s:O, s:o, s:{s:i, s:i, s:s, s:o, s:I, s:I}}", "number", (json_int_t)lent->number,
                      "path", json_object_get(lent->errand, "path"), "source", source, "attributes",
                      drv_attributes_to_json(&writer->spec.attributes), "parts", "first", first, "count", count,
                      "temp_name", handle->temp_name, "token", drv_json_name(handle->token), "size",
                      (json_int_t)handle->part_size, "overhead", (json_int_t)writer->overhead);
        if (count > 0)
            drv_remote_add(self, errand, bytes, 1);
    }
}

void drv_remote_split(GBytes *item, gpointer remote)
{
    DrvRemote *self = remote;
    const char *text = g_bytes_get_data(item, NULL);
    g_autoptr(json_t) errand = json_loads(text, 0, NULL);
    g_autofree char *path = drv_json_get_name(errand, "path");
    const DrvAttributes wanted = drv_wire_attributes(errand);
    guint64 share = self->bytes / drv_yarn_tasks(self->farm);
    DrvEntry source;

    drv_entry_unpack(&source, (const guint8 *)strchr(text, 0) + 1);
    const DrvTransferOrder order = {path, &source, .wanted = &wanted};
    DrvLoan *loan =
        source.size > share / SPLIT_SHARE ? drv_loan_new(self->run, &order, drv_wire_flag(errand, "defer")) : NULL;
    g_autoptr(json_t) version = loan ? drv_remote_entry(self, loan->source, NULL) : NULL;
    if (!version) {
        g_clear_pointer(&loan, drv_loan_free);
        drv_remote_add(self, errand, source.size, 1);
        return;
    }
    DrvRemoteLoan *lent = g_new(DrvRemoteLoan, 1);
    *lent = (DrvRemoteLoan){drv_wire_number(errand, "number"), json_incref(errand), loan};
    add_ranges(self, lent, version, share);
    DRV_GUARD(&self->mutex);
    g_hash_table_insert(self->loans, &lent->number, lent);
}

void drv_remote_adopt(DrvRemoteLoan *lent, const json_t *errand, const json_t *answer)
{
    DrvLoan *loan = lent->loan;
    DrvWriter *writer = drv_draft_writer(loan->draft);
    const json_t *range = json_object_get(errand, "parts"), *parts = json_object_get(answer, "parts");

    loan->unverified |= drv_wire_flag(answer, "unverified");
    for (guint i = 0; i < MIN(json_array_size(parts), drv_wire_number(range, "count")); i++) {
        const json_t *part = json_array_get(parts, i);
        guint index = drv_wire_number(range, "first") + i;
        g_autofree char *token = drv_json_get_name(part, "token");
        if (token && drv_writer_add_shared_part(writer, index, drv_wire_number(part, "crc32c"), token))
            loan->adopted += drv_writer_part_length(writer, index);
    }
}
