#include "backup/files/list.h"

#include "backup/calendar.h"
#include "backup/files/manifest.h"
#include "backup/files/row.h"
#include "backup/files/shrink.h"
#include "base/context.h"

#define RECENT 10

typedef struct {
    DrvFileBackups *backups;
    DrvReport *report;
    DrvManifestReader reader;
} Listing;

static char *format_mtime(const DrvFileRow *row)
{
    return drv_time_format(MAX(row->attributes.mtime, 0) / DRV_NS_PER_MS);
}

static json_t *fields_of(const Listing *self, const char *path, const DrvFileRow *row)
{
    g_autofree char *mtime = format_mtime(row), *crc = g_strdup_printf("%08x", row->crc);
    g_autofree char *url = g_strconcat(self->backups->url, "/" DRV_BACKUPS_DATA "/", row->data, NULL);
    json_t *fields =
        json_pack("{s:o, s:s, s:I, s:s?}", "path", drv_json_text(path), "kind", row->data ? "file" : "directory",
                  "size", (json_int_t)row->size, "mtime", row->attributes.has_mtime ? mtime : NULL);

    if (row->data)
        json_object_update_new(
            fields, json_pack("{s:s, s:o, s:b}", "crc32c", crc, "stored", drv_json_text(url), "open", row->was_open));
    return fields;
}

static gboolean show_entry(const char *path, const char *members, gpointer data, GError **error)
{
    const Listing *self = data;
    g_auto(DrvFileRow) row = {0};

    if (!drv_file_row_parse(&row, members, error))
        return drv_prefix(error, "%s: ", path);
    g_autofree char *mtime = format_mtime(&row);
    if (*path)
        drv_report_result(self->report, "entry", fields_of(self, path, &row), "%14" G_GUINT64_FORMAT "  %-24s  %s%s",
                          row.size, row.attributes.has_mtime ? mtime : "", path, row.data ? "" : "/");
    drv_report_add(self->report, "files", row.data != NULL);
    return TRUE;
}

static gboolean show_tree(Listing *self, const DrvFilePoint *point, const char *path, GError **error)
{
    if (!drv_manifest_reader_load(&self->reader, point, error))
        return FALSE;
    g_autofree char *members = drv_file_index_get(self->reader.index, path, error);
    if (!members)
        return !*error && drv_fail(error, DRV_ERROR_NOT_FOUND, "backup %s has no %s", point->id, path);
    json_object_set_new(self->report->results, "backup", json_string(point->id));
    return drv_file_index_each(self->reader.index, path, show_entry, self, error);
}

/* The same bytes, or a directory, in the points from one id to another. */
typedef struct {
    DrvFileRow row;
    const char *first, *last; /* NULL while there is none */
} Version;

static void end_version(const Listing *self, const char *path, Version *version)
{
    const DrvFileRow *row = &version->row;

    if (!version->first)
        return;
    g_autofree char *mtime = format_mtime(row);
    g_autofree char *what = row->data ? g_strdup_printf("%" G_GUINT64_FORMAT " bytes  changed %s  CRC32C %08x%s",
                                                        row->size, mtime, row->crc, row->was_open ? "  open" : "")
                                      : g_strdup("directory");
    json_t *fields = fields_of(self, path, row);
    json_object_update_new(fields,
                           json_pack("{s:s, s:s}", "first_backup", version->first, "last_backup", version->last));
    drv_report_result(self->report, "version", fields, "%s to %s  %s", version->first, version->last, what);
    drv_report_add(self->report, "versions", 1);
    drv_file_row_clear(&version->row);
    version->first = NULL;
}

static gboolean follow_version(Listing *self, const DrvFilePoint *point, const char *path, Version *version,
                               GError **error)
{
    g_autofree char *members = drv_manifest_reader_load(&self->reader, point, error)
                                   ? drv_file_index_get(self->reader.index, path, error)
                                   : NULL;
    g_auto(DrvFileRow) row = {0};

    if (members)
        drv_file_row_parse(&row, members, error);
    if (!members || *error || g_strcmp0(row.data, version->row.data) != 0)
        end_version(self, path, version);
    if (!members || *error)
        return !*error;
    if (!version->first) {
        *version = (Version){.row = row, .first = point->id};
        row = (DrvFileRow){0};
    }
    version->last = point->id;
    return TRUE;
}

/* A damaged point is reported, and the others are still shown. */
static gboolean show_all(Listing *self, const char *path, GError **error)
{
    DrvFileBackups *backups = self->backups;
    Version version = {0};

    drv_file_backups_preload(backups);
    for (guint i = 0; i < backups->ids->len && drv_proceed(error); i++) {
        g_autoptr(GError) damage = NULL;
        const DrvFilePoint *point = drv_file_backups_load(backups, backups->ids->pdata[i], &damage);
        if (point && path)
            follow_version(self, point, path, &version, &damage);
        else if (point)
            drv_file_point_report(point, "backup", drv_file_backups_has(backups, point->id, DRV_BACKUPS_HELD),
                                  self->report);
        if (damage)
            drv_report_error(self->report, NULL, damage);
        else
            drv_report_add(self->report, "backups", 1);
    }
    end_version(self, path, &version);
    if (*error || !drv_file_backups_expect_points(backups, error))
        return FALSE;
    if (!path || version.last || self->report->errors > 0)
        return TRUE;
    drv_error_set(error, DRV_ERROR_NOT_FOUND, "no backup in %s has %s", backups->url, path);
    return drv_hint(error, "write the path below the source; drover list BACKUPS --at TIME shows all of one backup");
}

gboolean drv_file_backups_show(DrvLocation root, const char *id, gint64 at, const char *path, DrvReport *report,
                               GError **error)
{
    g_autoptr(DrvFileBackups) backups = drv_file_backups_open(root, FALSE, error);
    Listing self = {backups, report, {.backups = backups}};

    if (!backups || !drv_file_backups_list(backups, error))
        return FALSE;
    if (id || at != DRV_LAST_TIME) {
        const DrvFilePoint *point = drv_file_backups_choose(backups, id, at, error);
        if (point)
            show_tree(&self, point, path ?: "", error);
    } else {
        show_all(&self, path, error);
    }
    drv_manifest_reader_clear(&self.reader);
    return !*error;
}

static gboolean show_recent(DrvFileBackups *backups, DrvReport *report, GError **error)
{
    const DrvFilePoint *newest = drv_file_backups_load(backups, drv_file_backups_newest(backups), error);

    if (!newest)
        return FALSE;
    g_autofree char *started = drv_time_format(newest->started), *finished = drv_time_format(newest->finished);
    json_t *fields =
        json_pack("{s:s, s:o, s:s?, s:s, s:s, s:n}", "command", "backup", "source", drv_json_text(newest->source),
                  "snapshot", newest->snapshot, "as_of", started, "since", finished, "cut_over");
    drv_report_result(report, "target", fields, "It holds backups of %s, the newest as of %s.", newest->source,
                      started);
    for (guint age = 0; age < MIN(backups->ids->len, RECENT); age++) {
        const DrvFilePoint *point =
            drv_file_backups_load(backups, backups->ids->pdata[backups->ids->len - 1 - age], error);
        if (!point)
            return FALSE;
        drv_file_point_report(point, "backup", drv_file_backups_has(backups, point->id, DRV_BACKUPS_HELD), report);
    }
    return drv_file_shrink_expect_none(backups, newest, error);
}

static gboolean is_running(DrvLocation root, DrvReport *report)
{
    g_autoptr(DrvStateFolder) folder = drv_state_folder_new(root.storage, root.path, DRV_ENTRY_DIRECTORY);
    g_autoptr(GError) holder = NULL;

    if (drv_writer_lock_expect_free(folder, &holder) || !drv_error_is(holder, DRV_ERROR_LOCKED))
        return FALSE;
    drv_report_result(report, "running", NULL, "A run is under way: %s.", holder->message);
    return TRUE;
}

gboolean drv_file_backups_status(DrvLocation root, DrvReport *report, gboolean *is_known, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(DrvFileBackups) backups = drv_file_backups_open(root, FALSE, &refusal);

    *is_known = backups != NULL;
    if (!backups)
        return drv_error_is(refusal, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &refusal);
    if (!drv_file_backups_list(backups, error) || (backups->ids->len > 0 && !show_recent(backups, report, error)))
        return FALSE;
    if (is_running(root, report))
        return TRUE;
    if (backups->unfinished)
        return drv_fail(error, DRV_ERROR_FAILED, "the last backup did not finish") || drv_hint(error, "run it again");
    return drv_file_backups_expect_points(backups, error);
}
