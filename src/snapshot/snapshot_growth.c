#include "snapshot/snapshot_growth.h"

#include "base/path.h"

#define MAX_OPEN_FILES 1000 /* each is a row of the marker, and a call in two runs */

typedef struct {
    DrvStorage *storage;
    const char *live, *snapshot;
    json_t *rows;
} Sizes;

/* Open files are found by their live names. One that the snapshot lacks there may have been renamed since. */
static gboolean add_size(GBytes *item, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Sizes *self = data;
    const char *path = g_bytes_get_data(item, NULL);
    g_autofree char *live_path = drv_path_join(self->live, path), *snapshot_path = drv_path_join(self->snapshot, path);
    g_autoptr(DrvEntry) then = drv_storage_stat(self->storage, snapshot_path, NULL);
    g_autoptr(DrvEntry) now = then ? drv_storage_stat(self->storage, live_path, NULL) : NULL;

    if (!now || !g_str_equal(now->version, then->version) || json_array_size(self->rows) == MAX_OPEN_FILES)
        return FALSE;
    return json_array_append_new(
               self->rows, json_pack("{s:o, s:I}", "path", drv_json_name(path), "size", (json_int_t)then->size)) == 0;
}

static json_t *list_sizes(const DrvSnapshotDir *source, const char *name, DrvOpenFiles *open_files)
{
    g_autofree char *live = drv_snapshot_dir_path(source, ""), *snapshot = drv_snapshot_dir_path(source, name);
    g_autoptr(json_t) rows = json_array();
    g_autoptr(GError) ignored = NULL;

    return drv_open_files_each(open_files, add_size, &(Sizes){source->storage, live, snapshot, rows}, &ignored)
               ? g_steal_pointer(&rows)
               : NULL;
}

gboolean drv_snapshot_note_sizes(const DrvSnapshotDir *source, DrvOpenFiles *open_files, json_t *head, GError **error)
{
    const char *name = drv_json_get_text(head, "to");
    json_t *rows = open_files ? list_sizes(source, name, open_files) : NULL;
    gint64 length = 0;

    if (rows)
        return json_object_update_new(head, json_pack("{s:o, s:b}", "open_files", rows, "was_walked",
                                                      drv_open_files_were_walked(open_files))) == 0;
    return drv_snapshot_dir_length(source, name, &length, error) &&
           json_object_set_new(head, "length", json_integer(length)) == 0;
}

static gboolean is_no_rename(const DrvStep *step, G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    return step->kind != DRV_STEP_PLACE;
}

gboolean drv_snapshot_has_grown(const DrvSnapshotDir *source, const char *name, const json_t *marker, DrvDiffPlan *plan)
{
    const json_t *rows = json_object_get(marker, "open_files");
    g_autofree char *tree = drv_snapshot_dir_path(source, name);
    g_autoptr(GError) ignored = NULL;
    gint64 length = 0;

    if (!json_is_array(rows))
        return !drv_snapshot_dir_length(source, name, &length, &ignored) ||
               length != drv_json_get_number(marker, "length");
    /* A walk misses the files of a directory that is renamed under it. */
    if (plan && drv_json_get_flag(marker, "was_walked") && !drv_diff_plan_each(plan, is_no_rename, NULL, &ignored))
        return TRUE;
    for (gsize i = 0; i < json_array_size(rows); i++) {
        g_autofree char *path = drv_json_get_name(json_array_get(rows, i), "path");
        g_autofree char *where = path && drv_path_is_relative(path) ? drv_path_join(tree, path) : NULL;
        g_autoptr(DrvEntry) file = where ? drv_storage_stat(source->storage, where, NULL) : NULL;
        if (!file || (gint64)file->size != drv_json_get_number(json_array_get(rows, i), "size"))
            return TRUE;
    }
    return FALSE;
}
