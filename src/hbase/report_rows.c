#include "hbase/report_rows.h"

#include "base/path.h"
#include "hbase/repository/hfiles.h"
#include "hbase/snapshot/archive.h"

char *drv_backup_relative_path(const char *backup_path)
{
    g_autofree char *table = drv_path_parent(backup_path), *space = drv_path_parent(table);

    return g_build_path("/", drv_path_name(space), drv_path_name(table), drv_path_name(backup_path), NULL);
}

static DrvReportRow row_of(DrvFileRole role, DrvRowKind kind, const char *path, DrvRowSide in_files,
                           DrvRowSide in_table)
{
    return (DrvReportRow){role == DRV_FILES_VERIFIED ? DRV_ROW_EQUAL : DRV_ROW_COPIED, kind, path,
                          .source = role == DRV_FILES_WRITTEN ? in_table : in_files,
                          .destination = role == DRV_FILES_READ ? in_table : in_files};
}

void drv_hbase_report_file(DrvReport *report, DrvFileRole role, const char *folder, const DrvFile *file)
{
    g_autofree char *path = drv_path_join(folder, file->name);
    g_autofree char *digest = file->sha256 ? g_strconcat("sha256:", file->sha256, NULL) : NULL;
    const DrvRowSide side = {.has_size = true, .size = file->size, .digest = digest};
    const DrvReportRow row = row_of(role, DRV_ROW_FILE, path, side, (DrvRowSide){0});

    drv_report_row(report, &row);
}

void drv_hbase_report_store_file(DrvReport *report, DrvFileRole role, const DrvFolder *backup, const DrvStoreFile *file)
{
    g_autofree char *root = drv_hfiles_root(backup).path, *folder = drv_backup_relative_path(root);
    g_autofree char *path = g_build_path("/", folder, DRV_HBASE_ARCHIVE, file->path, NULL);
    const DrvReportRow row = row_of(role, DRV_ROW_FILE, path, DRV_ROW_CHECKED(file->size, file->crc), (DrvRowSide){0});

    drv_report_row(report, &row);
}

static void report_files(DrvReport *report, DrvFileRole role, const char *folder, const GPtrArray *files)
{
    for (guint i = 0; drv_report_wants_rows(report) && i < files->len; i++)
        drv_hbase_report_file(report, role, folder, files->pdata[i]);
}

static DrvReportRow table_row(DrvFileRole role, const char *name, guint64 rows, guint64 bytes)
{
    return row_of(role, DRV_ROW_TABLE, name,
                  (DrvRowSide){.has_size = true, .has_rows = true, .size = bytes, .rows = rows},
                  (DrvRowSide){.has_rows = true, .rows = rows});
}

void drv_hbase_report_transfer(DrvHbaseJob *job, DrvFileRole role, const char *table, const GPtrArray *files)
{
    const DrvReportRow row = table_row(role, table, job->rows, drv_files_size(files));

    report_files(job->report, role, "", files);
    drv_report_row(job->report, &row);
}

void drv_hbase_report_backup(DrvReport *report, DrvFileRole role, const char *name, const DrvBackupManifest *manifest)
{
    g_autofree char *folder = drv_backup_relative_path(manifest->folder.path);
    g_autofree char *note = g_strdup_printf("%s backup %s%s", drv_backup_manifest_kind(manifest), manifest->id,
                                            manifest->is_exact ? "" : ", inexact");
    DrvReportRow row = table_row(role, name, manifest->rows, drv_backup_manifest_size(manifest));

    row.source.has_rows = row.destination.has_rows = !manifest->hfiles;
    row.note = note;
    row.source_path = g_str_equal(name, manifest->table) ? NULL : manifest->table;
    drv_report_row(report, &row);
    report_files(report, role, folder, manifest->data);
    report_files(report, role, folder, manifest->index);
    for (guint i = 0; drv_report_wants_rows(report) && manifest->hfiles && i < manifest->hfiles->len; i++)
        drv_hbase_report_store_file(report, role, &manifest->folder, manifest->hfiles->pdata[i]);
}
