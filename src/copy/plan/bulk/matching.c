/* Meets each output and directory with whatever else has its name. Names that differ only in a codec's suffix come
 * together, so that a comparison finds a copy that was compressed. */
#include "copy/plan/bulk/private.h"

#include "base/path.h"

typedef struct {
    DrvBulk *bulk;
    char *stem;
    GPtrArray *items; /* the rows of that stem */
} Matching;

static DrvBulkRow row_at(const Matching *self, guint index)
{
    return drv_bulk_row_unpack(self->items->pdata[index]);
}

static char *describe(const DrvBulk *self, const DrvBulkRow *row)
{
    return row->kind == DRV_BULK_DIRECTORY ? g_strdup("a directory") : drv_roster_first_url(self, row);
}

static void refuse_collision(DrvBulk *self, const DrvBulkRow *first, const DrvBulkRow *second)
{
    g_autofree char *one = describe(self, first), *other = describe(self, second);
    g_autofree char *path = drv_run_destination(self->run, first->path);

    drv_bulk_refuse(self, first->path, "rename one of them, or leave it out", "%s and %s would both become %s%s", one,
                    other, self->run->to->url, path);
}

static gboolean is_wanted(const Matching *self, const char *path)
{
    for (guint i = 0; i < self->items->len; i++) {
        if (row_at(self, i).kind != DRV_BULK_EXISTING && g_str_equal(row_at(self, i).path, path))
            return TRUE;
    }
    return FALSE;
}

static void find_in_other_codec(const Matching *self, DrvBulkRow *output)
{
    for (guint i = 0; i < self->items->len && !output->has_entry; i++) {
        const DrvBulkRow other = row_at(self, i);
        if (other.kind == DRV_BULK_EXISTING && other.entry.type == DRV_ENTRY_FILE && !is_wanted(self, other.path)) {
            output->has_entry = TRUE;
            output->entry = other.entry;
        }
    }
}

static void find_existing(const Matching *self, guint index, DrvBulkRow *wanted)
{
    DrvBulk *bulk = self->bulk;
    DrvEntryType type = wanted->kind == DRV_BULK_DIRECTORY ? DRV_ENTRY_DIRECTORY : DRV_ENTRY_FILE;
    DrvBulkRow unlike = {0};

    for (guint i = index; i-- > 0 && g_str_equal(row_at(self, i).path, wanted->path);) {
        const DrvBulkRow other = row_at(self, i);
        if (other.kind != DRV_BULK_EXISTING) {
            refuse_collision(bulk, &other, wanted);
            return;
        }
        if (other.entry.type == type) {
            wanted->has_entry = TRUE;
            wanted->entry = other.entry;
        } else if (!drv_entry_is_stale_prefix(&other.entry)) {
            unlike = other;
        }
    }
    if (unlike.has_entry && !wanted->has_entry && !drv_run_compares(bulk->run))
        drv_bulk_refuse(bulk, wanted->path, "remove it, or choose another destination",
                        "cannot write %s%s: it exists, and is no %s", bulk->run->to->url, unlike.entry.path,
                        type == DRV_ENTRY_FILE ? "plain file" : "directory");
}

/* A group that has gained or lost members has other outputs than before, and the old ones repeat their records. */
static void refuse_if_superseded(const Matching *self, const DrvBulkRow *existing)
{
    DrvBulk *bulk = self->bulk;
    g_autofree char *stem = g_strdup(self->stem);
    g_autoptr(GBytes) group = NULL;

    if (!bulk->spec->joins || bulk->spec->adds || is_wanted(self, existing->path))
        return;
    for (gsize length = strlen(stem); !group && length > 0 && g_ascii_isdigit(stem[length - 1]); length--) {
        stem[length - 1] = 0;
        drv_spool_get(bulk->stems, stem, length, &group, NULL);
    }
    if (group && drv_run_compares(bulk->run))
        drv_run_note_difference(bulk->run, "extra", existing->path, existing->entry.type, NULL);
    else if (group)
        drv_bulk_refuse(bulk, existing->path, "remove it, or choose another destination",
                        "%s%s looks like an output of an earlier run, whose records this one would repeat",
                        bulk->run->to->url, existing->entry.path);
}

/* A directory whose files are all filtered out is not planned, and is no extra for that. */
static gboolean is_extra_directory(const DrvRun *run, const DrvBulkRow *existing)
{
    g_autofree char *path = drv_path_join(run->source_root, existing->path);
    g_autoptr(DrvEntry) source = drv_storage_stat(run->from, path, NULL);

    return !(source && source->type == DRV_ENTRY_DIRECTORY) && !drv_entry_is_stale_prefix(&existing->entry);
}

/* Filters are written for the sources, so a file goes by its name without the codec's suffix. */
static void note_if_extra(const Matching *self, const DrvBulkRow *existing)
{
    DrvRun *run = self->bulk->run;
    gboolean is_directory = existing->entry.type == DRV_ENTRY_DIRECTORY;

    if (!drv_bulk_lists_extras(self->bulk) || is_wanted(self, existing->path))
        return;
    if (drv_run_filter(run, is_directory ? existing->path : self->stem, &existing->entry, FALSE) != DRV_TAKE)
        return;
    if (!is_directory || is_extra_directory(run, existing))
        drv_run_note_difference(run, "extra", existing->path, existing->entry.type, NULL);
}

static void schedule(const Matching *self, guint index)
{
    DrvBulk *bulk = self->bulk;
    DrvRun *run = bulk->run;
    DrvBulkRow row = row_at(self, index);

    if (row.kind == DRV_BULK_EXISTING) {
        refuse_if_superseded(self, &row);
        note_if_extra(self, &row);
        return;
    }
    if (run->roots.source_in_destination && drv_path_below(run->roots.source_in_destination, row.path) &&
        !drv_run_compares(run))
        drv_bulk_refuse(bulk, row.path, "choose a destination that does not hold the source",
                        "the copy of %s would overwrite the source", row.path);
    find_existing(self, index, &row);
    if (row.kind == DRV_BULK_DIRECTORY) {
        if (!row.has_entry && !drv_run_compares(run))
            drv_bulk_put(bulk, bulk->directories, &row, row.path, NULL);
        else if (!row.has_entry && bulk->spec->lists_extras)
            drv_run_note_difference(run, "missing", row.path, DRV_ENTRY_DIRECTORY, NULL);
        return;
    }
    if (drv_run_compares(run) && !bulk->spec->recodes)
        find_in_other_codec(self, &row);
    g_autofree char *rank = g_strdup_printf("%016" G_GINT64_MODIFIER "x", bulk->spec->largest_first ? ~row.bytes : 0);
    run->report->files_total += row.count;
    run->report->bytes_total += row.bytes;
    drv_bulk_put(bulk, bulk->queue, &row, rank, row.path, NULL);
}

static void flush(Matching *self)
{
    for (guint i = 0; i < self->items->len; i++)
        schedule(self, i);
    g_ptr_array_set_size(self->items, 0);
}

static gboolean on_row(GBytes *item, gpointer data, GError **error)
{
    Matching *self = data;
    const char *path = drv_bulk_row_unpack(item).path;
    gsize length = 0;

    drv_codec_by_suffix(path, &length);
    g_autofree char *stem = g_strndup(path, length);
    if (g_strcmp0(stem, self->stem) != 0) {
        flush(self);
        g_free(self->stem);
        self->stem = g_steal_pointer(&stem);
    }
    g_ptr_array_add(self->items, g_bytes_new(g_bytes_get_data(item, NULL), g_bytes_get_size(item)));
    return drv_proceed(error);
}

gboolean drv_bulk_match_names(DrvBulk *self, GError **error)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    Matching matching = {.bulk = self, .items = items};
    gboolean ok = drv_spool_each(self->names, on_row, &matching, error);

    flush(&matching);
    g_free(matching.stem);
    return ok && drv_spool_clear(self->names, error);
}
