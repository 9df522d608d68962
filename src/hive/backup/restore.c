#include "hive/backup/restore.h"

#include "backup/calendar.h"
#include "backup/files/row.h"
#include "backup/files/shrink.h"
#include "base/units.h"
#include "hive/backup/format.h"

/* From the oldest on, each manifest is read once. */
static const DrvFilePoint *find_last_with(DrvHivePoint *self, const char *directory, GError **error)
{
    const DrvFilePoint *found = NULL;

    drv_file_backups_preload(self->backups);
    for (guint i = 0; i < self->backups->ids->len; i++) {
        const DrvFilePoint *point = drv_file_backups_load(self->backups, self->backups->ids->pdata[i], error);
        if (!point || !drv_manifest_reader_load(&self->reader, point, error))
            return NULL;
        g_autofree char *row = drv_file_index_get(self->reader.index, directory, error);
        if (*error)
            return NULL;
        found = row ? point : found;
    }
    return found;
}

/* A table that was dropped is what a restore is most often for, and the backups since then lack it. */
static const DrvFilePoint *choose_newest(DrvHivePoint *self, const DrvTablePattern *name, GError **error)
{
    const DrvFilePoint *newest = drv_file_backups_choose(self->backups, NULL, DRV_LAST_TIME, error);
    g_autofree char *directory = name ? drv_hive_backup_directory(name->database, name->table) : g_strdup("");

    if (!newest || !drv_hive_point_load(self, newest, error))
        return NULL;
    g_autofree char *row = drv_file_index_get(self->reader.index, directory, error);
    if (row || !name)
        return !*error && drv_file_shrink_expect_none(self->backups, newest, error) ? newest : NULL;
    const DrvFilePoint *last = *error ? NULL : find_last_with(self, directory, error);
    if (last)
        drv_warn("backup %s lacks %s, so this is from %s, the newest backup that has it", newest->id, name->text,
                 last->id);
    return *error ? NULL : last ?: newest;
}

static gboolean has_other_name(const DrvHiveJob *job)
{
    return g_strcmp0(job->source.database, job->target.database) != 0 ||
           g_strcmp0(job->source.table, job->target.table) != 0;
}

/* Back in its own metastore, a table goes where it was, since that is where its writers go on. */
static void keep_locations(DrvHivePoint *self, DrvHiveJob *job)
{
    job->prefixes = self->prefixes = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < self->filesystems->len; i++)
        g_ptr_array_add(self->prefixes,
                        g_strconcat(self->filesystems->pdata[i], "=", self->filesystems->pdata[i], NULL));
}

gboolean drv_hive_restore_open(DrvHivePoint *self, DrvHiveJob *job, DrvLocation root, const char *id, gint64 at,
                               GError **error)
{
    json_object_set_new(job->report->results, "backup", json_null());
    if (!drv_hive_point_open(self, root, error))
        return FALSE;
    const DrvFilePoint *point = id || at != DRV_LAST_TIME
                                    ? drv_file_backups_choose(self->backups, id, at, error)
                                    : choose_newest(self, drv_table_selection_one(job->tables), error);
    if (!point)
        return FALSE;
    if (!job->dry_run) {
        self->lock = drv_point_lock_for_reading(self->backups, point->id, error);
        if (!self->lock || !drv_file_backups_choose(self->backups, point->id, 0, error))
            return FALSE;
    }
    if (!drv_hive_point_load(self, point, error) || !drv_hive_point_serve(self, job, job->tables, error))
        return FALSE;
    json_object_set_new(job->report->results, "backup", json_string(point->id));
    if (drv_metastore_is_glue(job->target.metastore))
        return TRUE;
    g_autofree char *target = drv_metastore_identify(job->target.metastore, error);
    if (g_strcmp0(target, point->identity) != 0)
        return target != NULL;
    job->has_one_time_zone = TRUE;
    if (!job->prefixes && !has_other_name(job))
        keep_locations(self, job);
    return TRUE;
}

static gboolean count_file(G_GNUC_UNUSED const char *path, const char *members, gpointer data, GError **error)
{
    DrvPointCounts *counts = data;
    g_auto(DrvFileRow) row = {0};

    if (!drv_file_row_parse(&row, members, error))
        return FALSE;
    counts->files += row.data != NULL;
    counts->bytes += row.size;
    return TRUE;
}

typedef struct {
    DrvHivePoint *point;
    DrvReport *report;
} Listing;

static gboolean show_table(const char *database, const char *table, const char *directory, gpointer data,
                           GError **error)
{
    const Listing *self = data;
    g_autofree char *files = g_strconcat(directory, "/" DRV_HIVE_FILES, NULL);
    DrvPointCounts counts = {0};

    if (!table || !drv_file_index_each(self->point->reader.index, files, count_file, &counts, error))
        return !table;
    g_autofree char *label = g_strconcat(database, ".", table, NULL), *size = drv_format_size(counts.bytes);
    const char *older = drv_hive_point_older_id(self->point, directory);
    drv_report_add(self->report, "tables", 1);
    drv_report_result(self->report, "table",
                      json_pack("{s:o, s:I, s:I, s:s*}", "table", drv_json_text(label), "files",
                                (json_int_t)counts.files, "bytes", (json_int_t)counts.bytes, "from_backup", older),
                      "%s  %" G_GUINT64_FORMAT " files, %s%s%s", label, counts.files, size,
                      older ? "  as in backup " : "", older ?: "");
    return TRUE;
}

gboolean drv_hive_backup_show(DrvLocation root, const char *id, gint64 at, DrvReport *report, GError **error)
{
    g_auto(DrvHivePoint) self = {0};
    const DrvFilePoint *point =
        drv_hive_point_open(&self, root, error) ? drv_file_backups_choose(self.backups, id, at, error) : NULL;

    if (!point || !drv_hive_point_load(&self, point, error))
        return FALSE;
    json_object_set_new(report->results, "backup", json_string(point->id));
    return drv_hive_point_each(&self, show_table, &(Listing){&self, report}, error);
}
