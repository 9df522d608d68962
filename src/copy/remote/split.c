/* Files that are too large for one task. The driver starts such a file, tasks write its parts, and the driver checks
 * the whole against the source and publishes it. */
#include "copy/remote/private.h"

#include "copy/findings.h"
#include "copy/remote/wire.h"

#define SPLIT_SHARE 2 /* more than half of a task's share; so the split files in memory are at most twice the tasks */
#define RANGE_SHARE 8

gboolean drv_remote_may_split(const DrvRemote *self, const DrvEntry *source)
{
    const DrvRun *run = self->run;

    return drv_yarn_tasks(self->yarn) > 1 && source->size > (run->spec->write.part_size ?: run->to->ops->part_size) &&
           drv_run_destination_can(run, DRV_CAP_SHARED_PARTS) && !drv_storage_copies_from(run->to, source->storage);
}

void drv_remote_split_free(gpointer split)
{
    DrvRemoteSplit *self = split;

    drv_split_file_free(self->split_file);
    json_decref(self->request);
    g_free(self);
}

static void add_ranges(DrvRemote *self, const DrvRemoteSplit *split, json_t *source, guint64 share)
{
    const DrvWriter *writer = drv_pending_file_writer(split->split_file->pending);
    const DrvHandle *handle = &writer->handle;
    guint64 most = MAX(share / RANGE_SHARE / handle->part_size, 1);

    for (guint first = 0, count = 0; first < writer->part_count; first += MAX(count, 1)) {
        guint64 bytes = 0;
        for (count = 0; count < most && first + count < writer->part_count && !writer->parts[first + count].finished;)
            bytes += drv_writer_part_length(writer, first + count++);
        g_autoptr(json_t) request =
            json_pack("{s:I, s:O, s:O, s:o, s:{s:i, s:i, s:s, s:o, s:I, s:I}}", "number", (json_int_t)split->number,
                      "path", json_object_get(split->request, "path"), "source", source, "attributes",
                      drv_attributes_to_json(&writer->spec.attributes), "parts", "first", first, "count", count,
                      "temp_name", handle->temp_name, "token", drv_json_name(handle->token), "size",
                      (json_int_t)handle->part_size, "overhead", (json_int_t)writer->overhead);
        if (count > 0)
            drv_remote_add(self, request, bytes, 1);
    }
}

void drv_remote_split(GBytes *item, gpointer remote)
{
    DrvRemote *self = remote;
    g_autoptr(json_t) request = drv_json_parse(item);
    const DrvAttributes wanted = drv_wire_attributes(request);
    guint64 share = self->bytes / drv_yarn_tasks(self->yarn);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) packed = drv_remote_find_action(self, drv_json_get_number(request, "number"), &error);

    if (!packed) {
        drv_run_stop(self->run, &error);
        return;
    }
    const DrvAction action = drv_action_unpack(packed);
    const DrvTransferOrder order = {&action, .wanted = &wanted};
    DrvSplitFile *split_file = action.source.size > share / SPLIT_SHARE
                                   ? drv_split_file_new(self->run, &order, drv_json_get_flag(request, "defer"))
                                   : NULL;
    g_autoptr(json_t) version = split_file ? drv_remote_entry(self, split_file->source, NULL) : NULL;
    if (!version) {
        g_clear_pointer(&split_file, drv_split_file_free);
        drv_remote_add(self, request, action.source.size, 1);
        return;
    }
    DrvRemoteSplit *split =
        DRV_NEW(DrvRemoteSplit, drv_json_get_number(request, "number"), json_incref(request), split_file);
    add_ranges(self, split, version, share);
    DRV_GUARD(&self->mutex);
    g_hash_table_insert(self->splits, &split->number, split);
}

void drv_remote_adopt(DrvRemoteSplit *split, const json_t *request, const json_t *answer)
{
    DrvSplitFile *split_file = split->split_file;
    DrvWriter *writer = drv_pending_file_writer(split_file->pending);
    const json_t *range = json_object_get(request, "parts"), *parts = json_object_get(answer, "parts");

    split_file->unverified |= drv_json_get_flag(answer, "unverified");
    for (guint i = 0; i < MIN(json_array_size(parts), (gsize)drv_json_get_number(range, "count")); i++) {
        const json_t *part = json_array_get(parts, i);
        guint index = drv_json_get_number(range, "first") + i;
        g_autofree char *token = drv_json_get_name(part, "token");
        if (token && drv_writer_add_shared_part(writer, index, drv_json_get_number(part, "crc32c"), token))
            split_file->adopted += drv_writer_part_length(writer, index);
    }
}
