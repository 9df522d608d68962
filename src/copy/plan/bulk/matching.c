/* Meets each output and directory with whatever else has its name. Names that differ only in a codec's suffix come
 * together, so that a comparison finds a copy that was compressed. */
#include "copy/plan/bulk/private.h"

#include "base/path.h"
#include "copy/attributes/modes.h"
#include "copy/findings.h"

typedef struct {
    DrvBulk *bulk;
    char *stem;
    GPtrArray *items; /* the rows of that stem */
} Matching;

static DrvBulkRow row_at(const Matching *self, guint index)
{
    return drv_bulk_row_unpack(self->items->pdata[index]);
}

static char *describe(const DrvBulkRow *row)
{
    return row->kind == DRV_BULK_DIRECTORY ? g_strdup("a directory")
                                           : drv_storage_url(row->entry.storage, row->entry.path);
}

static void refuse_collision(DrvBulk *self, const DrvBulkRow *first, const DrvBulkRow *second)
{
    g_autofree char *one = describe(first), *other = describe(second);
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

static gboolean has_output(const Matching *self)
{
    for (guint i = 0; i < self->items->len; i++) {
        if (row_at(self, i).kind == DRV_BULK_OUTPUT)
            return TRUE;
    }
    return FALSE;
}

static void find_in_other_codec(const Matching *self, DrvAction *action)
{
    for (guint i = 0; i < self->items->len && !action->has_destination; i++) {
        const DrvBulkRow other = row_at(self, i);
        if (other.kind == DRV_BULK_EXISTING && other.entry.type == DRV_ENTRY_FILE && !is_wanted(self, other.path)) {
            action->has_destination = TRUE;
            action->destination = other.entry;
            action->origin.conversion = MAX(action->origin.conversion, DRV_RECODED);
        }
    }
}

static void find_existing(const Matching *self, guint index, const DrvBulkRow *wanted, DrvAction *action)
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
            action->has_destination = TRUE;
            action->destination = other.entry;
        } else if (!drv_entry_is_stale_prefix(&other.entry)) {
            unlike = other;
        }
    }
    if (unlike.has_entry && !action->has_destination && !drv_run_compares(bulk->run))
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
    if (bulk->spec->counts_outputs)
        drv_spool_get(bulk->stems, stem, strlen(stem) + 1, &group, NULL);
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

static void queue(DrvBulk *self, DrvSpool *spool, const DrvAction *action, guint64 rank)
{
    g_autofree char *key = g_strdup_printf("%016" G_GINT64_MODIFIER "x%s", rank, action->path);

    drv_run_defer(self->run, spool, key, drv_action_fields, action);
}

/* One that exists needs a worker only for its attributes, or for a marker once the deletes have emptied it. */
static void queue_directory(DrvBulk *self, const DrvAction *action)
{
    const DrvRun *run = self->run;
    gboolean is_needed = action->has_destination ? run->keep || (action->is_empty && run->spec->deletes.is_on)
                                                 : !drv_run_compares(run) || self->spec->lists_extras;

    if (is_needed)
        queue(self, self->directories, action, 0);
}

static void schedule(const Matching *self, guint index)
{
    DrvBulk *bulk = self->bulk;
    DrvRun *run = bulk->run;
    DrvBulkRow row = row_at(self, index);

    if (row.kind == DRV_BULK_EXISTING) {
        refuse_if_superseded(self, &row);
        if (drv_bulk_lists_extras(bulk) && !is_wanted(self, row.path))
            drv_bulk_plan_extra(bulk, &row, has_output(self));
        return;
    }
    if (run->roots.source_in_destination && drv_path_below(run->roots.source_in_destination, row.path) &&
        !drv_run_compares(run))
        drv_bulk_refuse(bulk, row.path, "choose a destination that does not hold the source",
                        "the copy of %s would overwrite the source", row.path);
    gboolean is_directory = row.kind == DRV_BULK_DIRECTORY;
    DrvAction action = drv_action_new(is_directory ? DRV_ACTION_DIRECTORY : DRV_ACTION_FILE, row.path,
                                      is_directory ? NULL : &row.entry, NULL);
    action.origin = row.origin;
    action.is_empty = is_directory && row.count == 0;
    action.may_lack_parent = drv_modes_are_limited(run); /* only then does a file depend on its directory's mode */
    find_existing(self, index, &row, &action);
    if (is_directory) {
        queue_directory(bulk, &action);
        return;
    }
    if (drv_run_compares(run) && !bulk->spec->recodes)
        find_in_other_codec(self, &action);
    run->report->files_total += drv_action_count(&action);
    run->report->bytes_total += drv_action_bytes(&action);
    queue(bulk, bulk->queue, &action, bulk->spec->largest_first ? ~drv_action_bytes(&action) : 0);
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
    g_autofree char *stem = drv_bulk_stem(drv_bulk_row_unpack(item).path);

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
