#include "backup/files/stored_files.h"

#include "backup/files/backup.h"
#include "backup/files/index_storage.h"
#include "backup/files/readers.h"
#include "backup/files/row.h"
#include "base/context.h"
#include "copy/engine.h"

#define DIRECTORY "\"type\":\"directory\",\"version\":\"\""

gboolean drv_stored_files_init(DrvStoredFiles *self, const DrvFileBackups *backups, GError **error)
{
    *self = (DrvStoredFiles){.reader = {.backups = backups, .notes_changes = TRUE},
                             .index = drv_file_index_new(DRV_FILE_BACKUP_MEMORY / 4)};
    return drv_file_index_put(self->index, "", DIRECTORY, error);
}

void drv_stored_files_clear(DrvStoredFiles *self)
{
    drv_manifest_reader_clear(&self->reader);
    g_clear_pointer(&self->index, drv_file_index_free);
}

static gboolean add_parents(DrvStoredFiles *self, char *path, GError **error)
{
    for (char *slash = NULL; (slash = strrchr(path, '/'));) {
        *slash = 0;
        g_autofree char *known = drv_file_index_get(self->index, path, error);
        if (known || *error || !drv_file_index_put(self->index, path, DIRECTORY, error))
            break;
    }
    return !*error;
}

static gboolean add_row(const char *path, const char *members, gpointer data, GError **error)
{
    DrvStoredFiles *self = data;
    g_auto(DrvFileRow) row = {0};
    guint64 count = drv_file_index_count(self->index);

    if (!drv_file_row_parse(&row, members, error))
        return drv_prefix(error, "%s: ", path);
    if (row.type != DRV_ENTRY_FILE)
        return TRUE;
    if (!drv_file_index_put(self->index, row.data, members, error))
        return FALSE;
    self->files += drv_file_index_count(self->index) - count;
    return add_parents(self, row.data, error);
}

static gboolean add_changed(const char *path, G_GNUC_UNUSED const char *members, gpointer data, GError **error)
{
    const DrvStoredFiles *self = data;
    g_autofree char *now = drv_file_index_get(self->reader.index, path, error);

    return now ? add_row(path, now, data, error) : !*error;
}

gboolean drv_stored_files_add(DrvStoredFiles *self, const DrvFilePoint *point, GError **error)
{
    if (!drv_manifest_reader_load(&self->reader, point, error))
        return FALSE;
    gboolean ok = self->reader.changed ? drv_file_index_each(self->reader.changed, "", add_changed, self, error)
                                       : drv_file_index_each(self->reader.index, "", add_row, self, error);
    return ok || drv_prefix(error, "cannot read backup %s: ", point->id);
}

gboolean drv_stored_files_run(DrvStoredFiles *self, DrvCopySpec spec, DrvReport *report, GError **error)
{
    const DrvFileBackups *backups = self->reader.backups;
    g_auto(DrvLocation) source = drv_index_storage_open(backups, self->index, "");
    g_autofree char *data = drv_file_backups_path(backups, DRV_BACKUPS_DATA, "", "");

    spec.source = source;
    spec.destination = (DrvLocation){backups->root.storage, data};
    spec.attributes = (DrvAttributeRules){0};
    spec.limits.memory -= DRV_FILE_BACKUP_MEMORY;
    return drv_copy_run(&spec, report, error);
}

static DrvVerdict ignore_extras(G_GNUC_UNUSED const char *path, G_GNUC_UNUSED const DrvEntry *entry, gboolean is_source,
                                G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    return is_source ? DRV_TAKE : DRV_LEAVE_OUT;
}

gboolean drv_stored_files_compare(DrvStoredFiles *self, DrvCopySpec spec, DrvReport *report, GError **error)
{
    spec.mode = DRV_MODE_COMPARE;
    spec.hooks = (DrvCopyHooks){.filter = ignore_extras};
    return self->files == 0 || drv_stored_files_run(self, spec, report, error);
}

/* A damaged point does not keep the others from being checked. */
static gboolean add_all(DrvStoredFiles *files, DrvFileBackups *backups, DrvReport *report, GError **error)
{
    drv_file_backups_preload(backups);
    for (guint i = 0; i < backups->ids->len; i++) {
        g_autoptr(GError) damage = NULL;
        const DrvFilePoint *point = drv_file_backups_load(backups, backups->ids->pdata[i], &damage);
        if (point && drv_stored_files_add(files, point, &damage))
            drv_report_add(report, "backups", 1);
        else if (drv_proceed(error))
            drv_report_error(report, NULL, damage);
        else
            return FALSE;
    }
    return TRUE;
}

gboolean drv_file_backups_verify(const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    g_autoptr(DrvFileBackups) backups = drv_file_backups_open(spec->source, FALSE, error);
    g_autoptr(DrvPointLock) lock = backups ? drv_point_lock_for_reading(backups, DRV_EVERY_POINT, error) : NULL;
    g_auto(DrvStoredFiles) files = {0};

    if (!lock || !drv_stored_files_init(&files, backups, error) || !add_all(&files, backups, report, error))
        return FALSE;
    drv_report_set_places(report, g_strconcat(backups->url, "/" DRV_BACKUPS_MANIFESTS, NULL),
                          g_strconcat(backups->url, "/" DRV_BACKUPS_DATA, NULL));
    if (!drv_stored_files_compare(&files, *spec, report, error))
        return FALSE;
    report->lists_all = FALSE; /* the data directory may hold files that wait for a prune */
    if (report->differences > 0)
        drv_warn("the backups that need those files cannot be restored whole; drover backup --check stores again what "
                 "the source still has");
    return drv_file_backups_expect_points(backups, error);
}
