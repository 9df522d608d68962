#include "hbase/import/import_files.h"

#include "backup/calendar.h"
#include "base/failpoint.h"
#include "hbase/bulk/bulk_writer.h"
#include "hbase/import/presence.h"
#include "hbase/import/read_back.h"

#define SORTED_BYTES (8 * DRV_MIB)
#define SERVER_CHOOSES_TIME G_MAXINT64

void drv_import_clear(DrvImport *self)
{
    g_clear_pointer(&self->table, drv_hbase_table_free);
    g_clear_pointer(&self->families, g_array_unref);
    drv_import_settings_clear(&self->settings);
    json_decref(self->schema);
}

json_t *drv_import_file_to_json(const DrvFile *file)
{
    return json_pack("{s:o, s:I, s:s?}", "name", drv_json_name(file->name), "size", (json_int_t)file->size, "sha256",
                     file->sha256);
}

static gboolean expect_family(const DrvImport *self, DrvSlice family, GError **error)
{
    if (drv_families_find(self->families, family))
        return TRUE;
    g_autofree char *name = drv_key_describe(family);
    drv_error_set(error, DRV_ERROR_FAILED, "the table has no family %s", name);
    return drv_hint(error, "add the family, or give it another name with -D " DRV_IMPORT_RENAMES "=OLD:NEW");
}

typedef struct Reading Reading;
struct Reading {
    const DrvImport *import;
    gboolean (*take)(Reading *self, const DrvCell *cell, gboolean starts_row, GError **error);
    GByteArray *row;
    guint64 rows, cells;

    /* Each pass has some of these. */
    DrvPresence *presence;
    DrvMutator *mutator;
    DrvReadBack *read_back;
    DrvBulkWriter *hfiles;
    GByteArray *unsorted; /* a block of cells for those */
};

static gboolean take_cell(const DrvCell *found, gpointer data, GError **error)
{
    Reading *self = data;
    DrvCell cell = *found;
    gboolean starts_row = drv_key_update(self->row, cell.row);

    cell.family = drv_import_settings_rename(&self->import->settings, cell.family);
    self->rows += starts_row;
    self->cells++;
    return expect_family(self->import, cell.family, error) && self->take(self, &cell, starts_row, error);
}

static gboolean read_file(Reading *self, const json_t *input, DrvCellOrder order, GError **error)
{
    const DrvImport *import = self->import;
    g_autofree char *name = drv_json_get_name(input, "name");
    const DrvFile file = {
        .name = name, .size = drv_json_count(input, "size"), .sha256 = (char *)drv_json_get_text(input, "sha256")};
    const DrvReadBuffers buffers = {DRV_HBASE_READ_BUFFER, import->job->spare.for_files};
    g_autoptr(GByteArray) row = g_byte_array_new();
    g_autoptr(DrvPartReader) reader =
        drv_part_reader_open(import->folder, &file, buffers, order, take_cell, self, error);
    gsize consumed = 1;
    gboolean ok = reader != NULL;

    self->row = row;
    while (ok && consumed > 0) {
        ok = drv_part_reader_step(reader, &consumed, error);
        import->job->report->bytes_done += consumed;
    }
    return ok || drv_folder_prefix_error(import->folder, name, error);
}

static gboolean look_for_cell(Reading *self, const DrvCell *cell, G_GNUC_UNUSED gboolean starts_row, GError **error)
{
    return !self->presence || drv_presence_add(self->presence, cell, error);
}

static gboolean check_file(const DrvWorkItem *item, gpointer data, GError **error)
{
    const DrvImport *import = data;
    gboolean writes_table = !import->job->dry_run && !import->settings.bulk_output;
    g_autoptr(DrvPresence) presence =
        writes_table ? drv_presence_new(import->job, import->table, import->schema) : NULL;
    Reading self = {import, look_for_cell, .presence = presence};

    if (!read_file(&self, item->input, DRV_CELLS_AS_STORED, error))
        return FALSE;
    json_object_update_new(item->answer,
                           json_pack("{s:I, s:I, s:b}", "rows", (json_int_t)self.rows, "cells", (json_int_t)self.cells,
                                     "is_present", presence && drv_presence_has_all(presence)));
    return TRUE;
}

static gboolean flush_and_read_back(const Reading *self, GError **error)
{
    return (!self->mutator || drv_mutator_flush(self->mutator, error)) && drv_read_back_check(self->read_back, error);
}

static gboolean write_cell(Reading *self, const DrvCell *cell, gboolean starts_row, GError **error)
{
    if (starts_row && drv_read_back_is_full(self->read_back) && !flush_and_read_back(self, error))
        return FALSE;
    drv_read_back_add(self->read_back, cell);
    return !self->mutator || drv_mutator_add(self->mutator, cell, error);
}

static gboolean write_file(const DrvWorkItem *item, gpointer data, GError **error)
{
    const DrvImport *import = data;
    DrvHbaseJob *job = import->job;
    gboolean writes = import->pass == DRV_IMPORT_WRITE && !drv_json_get_flag(item->input, "is_present");
    g_autoptr(DrvMutator) mutator =
        writes ? drv_mutator_new(import->table, import->settings.durability, &job->rate, job->spare.for_hbase) : NULL;
    g_autoptr(DrvReadBack) read_back = drv_read_back_new(job, import->table, import->families);
    Reading self = {import, write_cell, .mutator = mutator, .read_back = read_back};
    g_autofree char *name = drv_json_get_name(item->input, "name");

    if (!read_file(&self, item->input, DRV_CELLS_PUTS_FIRST, error))
        return FALSE;
    if (!flush_and_read_back(&self, error))
        return drv_folder_prefix_error(import->folder, name, error);
    return drv_failpoint("hbase-range", error);
}

/* An export is in order, but renamed families are not, and other programs write such files too. The sort is stable, and
 * of equal keys the last counts, as it would if they were written one by one. */
static gboolean write_sorted(Reading *self, GError **error)
{
    g_autoptr(GArray) cells = g_array_new(FALSE, FALSE, sizeof(DrvCell));
    DrvSlice rest = drv_slice_of_array(self->unsorted);

    for (DrvCell cell; drv_cell_take(&cell, &rest);)
        g_array_append_val(cells, cell);
    g_array_sort(cells, (GCompareFunc)drv_cell_compare);
    for (guint i = 0; i < cells->len; i++) {
        const DrvCell *cell = &g_array_index(cells, DrvCell, i);
        gboolean is_replaced = i + 1 < cells->len && drv_cell_compare(cell, cell + 1) == 0;
        if (!is_replaced && !drv_bulk_writer_add(self->hfiles, cell, error))
            return FALSE;
    }
    gboolean ok = drv_rate_take(&self->import->job->rate, self->unsorted->len, error);
    g_byte_array_set_size(self->unsorted, 0);
    return ok;
}

static gboolean gather_cell(Reading *self, const DrvCell *cell, gboolean starts_row, GError **error)
{
    DrvCell stamped = *cell;

    if (self->unsorted->len >= (starts_row ? SORTED_BYTES / 4 : SORTED_BYTES) && !write_sorted(self, error))
        return FALSE;
    if (cell->timestamp == SERVER_CHOOSES_TIME)
        stamped.timestamp = drv_now_ms();
    drv_cell_append(&stamped, 0, self->unsorted);
    return TRUE;
}

static gboolean write_hfiles(const DrvWorkItem *item, gpointer data, GError **error)
{
    const DrvImport *import = data;
    const json_t *files = json_object_get(item->input, "files");
    const DrvBulkOutput output = {import->job,      import->table, import->schema, item->folder,
                                  DRV_HFILE_PREFIX, item->index,   item->files};
    g_autoptr(DrvBulkWriter) hfiles = drv_bulk_writer_new(&output, error);
    g_autoptr(GByteArray) unsorted = g_byte_array_new();
    Reading self = {import, gather_cell, .hfiles = hfiles, .unsorted = unsorted};
    gboolean ok = hfiles != NULL;

    for (gsize i = 0; ok && i < json_array_size(files); i++)
        ok = read_file(&self, json_array_get(files, i), DRV_CELLS_AS_STORED, error);
    return ok && write_sorted(&self, error) && drv_bulk_writer_finish(hfiles, error);
}

static DrvWork work_of(DrvImport *self)
{
    if (self->pass == DRV_IMPORT_HFILES)
        return (DrvWork){.run = write_hfiles, .data = self, .extra_memory = SORTED_BYTES};
    return (DrvWork){.run = self->pass == DRV_IMPORT_CHECK ? check_file : write_file, .data = self};
}

DrvWork drv_import_work(DrvImport *self, json_t *inputs)
{
    DrvWork work = work_of(self);

    work.inputs = inputs;
    work.task = DRV_IMPORT_TASK;
    work.description =
        json_pack("{s:s, s:O, s:i}", "table", self->table->name, "schema", self->schema, "pass", self->pass);
    work.source = self->folder;
    return work;
}

gboolean drv_hbase_import_serve(DrvTask *task, GError **error)
{
    g_auto(DrvHbaseShard) shard = {0};

    if (!drv_hbase_shard_begin(&shard, task, error))
        return FALSE;
    json_t *schema = json_object_get(shard.description, "schema");
    g_auto(DrvImport) self = {.job = &shard.job,
                              .table =
                                  drv_hbase_table_new(shard.job.hbase, drv_json_get_text(shard.description, "table")),
                              .schema = json_incref(schema),
                              .families = drv_families_of(schema),
                              .folder = &shard.source,
                              .pass = drv_json_count(shard.description, "pass")};
    const DrvWork work = work_of(&self);
    return drv_import_settings_read(&self.settings, shard.job.conf, error) &&
           drv_hbase_shard_work(&shard, &work, error);
}
