/* Hudi finds its files by listing, so a copy must lose what the source has lost. That needs proof that the destination
 * is a copy, which the timelines give only until the source has archived all that the two share. Hence the marker. */
#include "table/hudi/hudi.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "copy/execute/table_log.h"
#include "table/files.h"

static const DrvFormat marker_format = {"hudi-copy", 1};

typedef struct {
    DrvSpool *extras; /* of paths, with those of the timelines first */
    atomic_bool has_files;
} Destination;

static void free_destination(gpointer data)
{
    drv_spool_free(((Destination *)data)->extras);
    g_free(data);
}

/* Only what Hudi itself would have written is ever deleted. */
static gboolean note_extra(const char *path, const DrvEntry *entry, G_GNUC_UNUSED guint32 mode_limit,
                           gboolean *descends, gpointer data, GError **error)
{
    DrvTableCopy *copy = data;
    Destination *self = copy->own;
    gboolean is_in_folder = drv_path_below(DRV_HUDI_FOLDER, path) != NULL;
    g_autoptr(GBytes) record = NULL;
    DrvTableItem item;

    if (!is_in_folder && g_str_equal(entry->name, DRV_HUDI_FOLDER))
        return drv_table_fail_taken(error, "the destination holds another Hudi table, at %s", path);
    *descends = TRUE;
    if (entry->type != DRV_ENTRY_FILE || drv_hudi_is_transient(path))
        return TRUE;
    self->has_files = TRUE;
    if (!drv_table_state_get(copy->source, path, &item, &record, error))
        return FALSE;
    g_autofree char *time = drv_hudi_file_time(entry->name, &(gboolean){0}), *order = drv_table_log_order(path);
    if (item.path || (!is_in_folder && !time))
        return TRUE;
    /* Only a writer can have made those that no copy takes, as when the operands are swapped. */
    if (!drv_hudi_is_committed(copy->source->own, path))
        return TRUE;
    g_autofree char *key = order ? g_strconcat("0", entry->name, path, NULL) : g_strconcat("1", path, NULL);
    return drv_spool_put_text(self->extras, key, path, error);
}

/* `*last` is the last instant that a copy from this source has brought, or NULL if there was none. */
static gboolean load_marker(DrvTableCopy *copy, const char *source, char **last, GError **error)
{
    g_autoptr(json_t) marker = drv_marker_load(copy->source->job.folder ?: copy->folder, &marker_format, error);
    g_autofree char *copied = marker ? drv_json_get_name(marker, "source") : NULL;

    if (drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        g_clear_error(error);
    if (g_strcmp0(copied, source) == 0)
        *last = g_strdup(drv_json_get_text(marker, "instant"));
    return !*error;
}

static gboolean expect_copy(DrvTableCopy *copy, const DrvHudiTimeline *found, const char *copied, GError **error)
{
    const DrvHudiTimeline *source = &((DrvHudi *)copy->source->own)->timeline;
    gboolean is_known = copied != NULL;

    for (guint i = 0; i < found->instants->len; i++) {
        const DrvHudiInstant *instant = found->instants->pdata[i];
        if (!instant->is_completed)
            continue;
        gboolean is_shared = g_hash_table_contains(source->completed, instant->time);
        gboolean is_archived = strcmp(instant->time, source->first) < 0;
        gboolean was_copied = copied && strcmp(instant->time, copied) <= 0;
        gboolean precedes_shared = is_archived && g_hash_table_contains(source->completed, found->last);
        if (!is_shared && !was_copied && !precedes_shared)
            return drv_table_fail_taken(error, "the destination has an instant of its own, %s", instant->path);
        is_known |= is_shared;
    }
    if (is_known || !((Destination *)copy->own)->has_files)
        return TRUE;
    return drv_table_fail_taken(error, "the destination holds files, and is no copy of this table");
}

/* A pending instant that no copy has brought belongs to a writer of the destination. */
static gboolean expect_no_writer(DrvTableCopy *copy, const DrvHudiTimeline *found, const char *copied, GError **error)
{
    const DrvHudiTimeline *source = &((DrvHudi *)copy->source->own)->timeline;

    if (g_hash_table_contains(source->all, found->last_seen) || strcmp(found->last_seen, copied ?: "") <= 0)
        return TRUE;
    return drv_table_fail_taken(error, "the destination has a pending instant of its own, %s", found->last_seen);
}

gboolean drv_hudi_check(DrvTableCopy *copy, GError **error)
{
    const DrvTableState *source = copy->source;
    g_autofree char *url = drv_storage_url(source->directory.storage, source->directory.path), *copied = NULL;
    g_auto(DrvHudiTimeline) found = {0};

    copy->own = DRV_NEW(Destination, .extras = drv_spool_new(DRV_TABLE_SPOOL_MEMORY));
    copy->free_own = free_destination;
    if (!load_marker(copy, url, &copied, error) || !drv_hudi_timeline_list(&found, copy->destination, "", error))
        return FALSE;
    if (!drv_table_walk(copy->destination, drv_table_state_threads(source), note_extra, copy, error))
        return FALSE;
    if (!expect_copy(copy, &found, copied, error) || !expect_no_writer(copy, &found, copied, error))
        return FALSE;
    const char *last = ((DrvHudi *)source->own)->timeline.last_seen;
    if (!copy->lock || (copied && strcmp(last, copied) <= 0))
        return TRUE;
    g_autoptr(json_t) marker = json_pack("{s:o, s:s}", "source", drv_json_name(url), "instant", last);
    return drv_marker_save(copy->lock, &marker_format, marker, error);
}

static gboolean delete_extra(GBytes *item, gpointer data, GError **error)
{
    DrvTableCopy *copy = data;
    DrvReport *report = copy->source->job.report;
    const char *path = g_bytes_get_data(item, NULL);
    g_autofree char *whole = drv_path_join(copy->destination.path, path);

    if (copy->compares) {
        drv_table_copy_differ(copy, "extra", path, NULL);
        return TRUE;
    }
    if (copy->lock && (!drv_failpoint("deleting", error) || !drv_writer_lock_check(copy->lock, error)))
        return FALSE;
    if (copy->lock && !drv_storage_remove(copy->destination.storage, whole, DRV_ENTRY_FILE, error))
        return drv_prefix(error, "cannot delete %s%s: ", copy->destination.storage->url, whole);
    report->files_deleted++;
    drv_report_row(report, &(DrvReportRow){DRV_ROW_DELETED, DRV_ROW_FILE, .path = path});
    drv_table_copy_note_action(copy, "delete", path, 0);
    return TRUE;
}

/* The oldest instants go first, as when Hudi archives them. */
gboolean drv_hudi_finish(DrvTableCopy *copy, GError **error)
{
    DrvSpool *extras = ((Destination *)copy->own)->extras;

    return drv_spool_each_in_parallel(extras, "0", 1, delete_extra, copy, error) &&
           drv_spool_each_in_parallel(extras, "1", drv_table_state_threads(copy->source), delete_extra, copy, error);
}
