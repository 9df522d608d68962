/* The files that name others. Each is rewritten in every run, and published only if the destination's says something
 * else. So no run trusts what an earlier one, or a plain copy, has left there. */
#include "table/copy.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "state/names.h"
#include "table/files.h"

#define HELPER_MEMORY (64 * DRV_MIB)

static const DrvField size_fields[] = {{.size = sizeof(gint64)}, {0}};

gboolean drv_table_copy_get_size(DrvTableCopy *self, const char *path, gint64 *size, GError **error)
{
    g_autoptr(GBytes) record = NULL;

    if (!drv_spool_get(self->sizes, path, strlen(path), &record, error))
        return FALSE;
    if (record) {
        drv_record_unpack(size_fields, record, size);
        return TRUE;
    }
    g_autofree char *whole = drv_path_join(self->destination.path, path);
    g_autoptr(DrvEntry) entry = drv_storage_find_file(self->destination.storage, whole, error);
    if (entry)
        *size = (gint64)entry->size;
    return !*error;
}

static gboolean add_to_crc(const guint8 *bytes, gsize length, gpointer data, G_GNUC_UNUSED GError **error)
{
    guint32 *crc = data;

    *crc = drv_crc32c(*crc, bytes, length);
    return TRUE;
}

/* For one that was written here. */
static gboolean measure(DrvTableInput *output, GError **error)
{
    if (!drv_scratch_flush(output->file, error))
        return FALSE;
    output->size = ftello(output->file);
    return drv_table_input_read(output, add_to_crc, &output->crc, error);
}

static gboolean rewrite(DrvTableState *source, DrvTableCopy *copy, const DrvTableItem *item, const DrvTableInput *input,
                        DrvTableInput *output, GError **error)
{
    output->file = drv_scratch_new(error);
    return output->file && source->ops->rewrite(source, copy, item, input, output->file, error) &&
           measure(output, error);
}

static gboolean is_equal(const DrvTableInput *a, const DrvTableInput *b)
{
    return a->file && b->file && a->size == b->size && a->crc == b->crc;
}

/* Another release of a compressor gives other bytes for the same contents. What cannot be read is not the same. */
static gboolean says_the_same(DrvTableCopy *self, const DrvTableItem *item, const DrvTableInput *wanted,
                              const DrvTableInput *present)
{
    g_auto(DrvTableInput) normalized = {0};
    g_autoptr(GError) damage = NULL;

    if (!present->file || is_equal(wanted, present))
        return present->file != NULL;
    return rewrite(self->source, NULL, item, present, &normalized, &damage) && is_equal(wanted, &normalized);
}

/* The journal tells the next run's engine to sweep these names. */
static char *new_temp_name(DrvTableCopy *self, GError **error)
{
    DRV_GUARD(&self->mutex);
    self->journal = self->journal ?: drv_journal_begin(self->folder, error);
    return self->journal ? drv_temp_name(DRV_TEMP_PLAIN, drv_journal_run_id(self->journal), self->temp_names++) : NULL;
}

/* Hadoop's local file system would check the new file against the checksums of the one that it replaces. */
static gboolean remove_local_crc(DrvTableCopy *self, const char *path, GError **error)
{
    g_autofree char *name = g_strconcat(".", drv_path_name(path), ".crc", NULL), *crc = drv_path_sibling(path, name);

    return drv_storage_remove(self->destination.storage, crc, DRV_ENTRY_FILE, error);
}

static gboolean save(DrvTableCopy *self, const DrvTableItem *item, DrvScratch *contents, gboolean replaces,
                     GError **error)
{
    DrvStorage *storage = self->destination.storage;
    g_autofree char *path = drv_path_join(self->destination.path, item->path);
    g_autofree char *temp_name = new_temp_name(self, error);
    const DrvWriteSpec spec = {.path = path, .temp_name = temp_name, .attributes.mode_limit = item->mode | 0600};

    if (!temp_name || !drv_writer_lock_check(self->lock, error))
        return FALSE;
    if (!drv_storage_expect_inside(storage, self->destination.path, item->path, error))
        return FALSE;
    if (replaces && !remove_local_crc(self, path, error))
        return FALSE;
    return drv_storage_save_scratch(storage, &spec, contents, error) && drv_failpoint("table-rewritten", error);
}

static void note_row(DrvTableCopy *self, DrvRowStatus status, const DrvTableItem *item, const DrvTableInput *file)
{
    drv_report_row(self->source->job.report,
                   &(DrvReportRow){status, DRV_ROW_FILE, item->path, .source = DRV_ROW_SIZE(item->size),
                                   .destination = DRV_ROW_CHECKED(file->size, file->crc),
                                   .note = "rewritten with the destination's paths"});
}

static void note_same(DrvTableCopy *self, const DrvTableItem *item, const DrvTableInput *present)
{
    DrvReport *report = self->source->job.report;

    *(self->compares ? &report->files_equal : &report->files_skipped) += 1;
    *(self->compares ? &report->bytes_equal : &report->bytes_skipped) += present->size;
    note_row(self, self->compares ? DRV_ROW_EQUAL : DRV_ROW_UNCHANGED, item, present);
}

static gboolean publish(DrvTableCopy *self, const DrvTableItem *item, const DrvTableInput *wanted, gboolean replaces,
                        GError **error)
{
    DrvReport *report = self->source->job.report;

    if (self->lock && !save(self, item, wanted->file, replaces, error))
        return drv_prefix(error, "cannot write %s%s/%s: ", self->destination.storage->url, self->destination.path,
                          item->path);
    report->files_copied++;
    report->bytes_copied += wanted->size;
    note_row(self, DRV_ROW_COPIED, item, wanted);
    drv_table_copy_note_action(self, "rewrite", item->path, wanted->size);
    return TRUE;
}

static gboolean update_file(const DrvTableItem *item, gpointer data, GError **error)
{
    DrvTableCopy *self = data;
    g_auto(DrvTableInput) original = {0}, wanted = {0}, present = {0};

    if (item->kind == DRV_ITEM_PLAIN)
        return TRUE;
    if (!drv_table_input_fetch(&original, self->source, item->path, error))
        return FALSE;
    if (!rewrite(self->source, self, item, &original, &wanted, error))
        return drv_table_fail_reading(self->source->directory, item->path, error);
    if (!drv_table_input_find(&present, self->destination, item->path, error))
        return FALSE;
    gboolean is_same = says_the_same(self, item, &wanted, &present);
    if (!drv_proceed(error))
        return FALSE;
    if (is_same)
        note_same(self, item, &present);
    else if (self->compares)
        drv_table_copy_differ(self, present.file ? "contents" : "missing", item->path, NULL);
    else if (!publish(self, item, &wanted, present.file != NULL, error))
        return FALSE;
    gint64 size = (gint64)(is_same ? present.size : wanted.size);
    return drv_spool_put_record(self->sizes, item->path, strlen(item->path), size_fields, &size, error);
}

gboolean drv_table_copy_rewritten(DrvTableCopy *self, DrvTableStage stage, GError **error)
{
    guint threads = stage == DRV_STAGE_LOG ? 1 : drv_table_state_threads(self->source);

    if (stage == DRV_STAGE_POSITION_DELETES) /* each thread has a helper process */
        threads = CLAMP(self->source->job.limits.memory / HELPER_MEMORY, 1, threads);
    return stage == DRV_STAGE_DATA ||
           drv_table_state_each_found(self->source, stage, threads, update_file, self, error);
}

gboolean drv_table_copy_hint(DrvTableCopy *self, const char *path, const char *text, guint32 mode, GError **error)
{
    g_auto(DrvTableInput) wanted = {drv_scratch_new(error), 0, 0}, present = {0};

    if (!wanted.file || !drv_scratch_write((const guint8 *)text, strlen(text), wanted.file, error))
        return FALSE;
    if (!measure(&wanted, error) || !drv_table_input_find(&present, self->destination, path, error))
        return FALSE;
    return self->compares || is_equal(&wanted, &present) ||
           publish(self, &(DrvTableItem){path, .size = wanted.size, .mode = mode}, &wanted, present.file != NULL,
                   error);
}
