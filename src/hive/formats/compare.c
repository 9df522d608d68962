#include "hive/formats/private.h"

#include "hive/model/filesystem.h"
#include "state/names.h"

typedef struct {
    DrvHiveJob *job;
    const DrvTargetDir *dir;
    const DrvAccessLimit *limit;
} Rights;

static gboolean compare_rights(const DrvEntry *entry, gpointer data, GError **error)
{
    const Rights *self = data;
    gboolean exceeds = FALSE;

    if (drv_path_is_reserved(entry->path))
        return TRUE;
    if (!drv_ownership_exceeds(self->dir->owner, entry, self->limit, &exceeds, error))
        return FALSE;
    if (exceeds)
        drv_hive_differ(self->job, "rights", entry->path, "it is more open than the source's table");
    return TRUE;
}

static gboolean compare_files(DrvHiveJob *job, const DrvThrift *source, const DrvThrift *target, GError **error)
{
    g_auto(DrvTargetDir) dir = {0};
    g_autoptr(DrvAccessLimit) limit = NULL;
    g_autoptr(DrvEntry) root = NULL;

    if (!drv_target_dir_open_read_only(&dir, job, drv_table_location(target), TRUE, error))
        return FALSE;
    if (!drv_format_transfer(job, source, target, &dir, TRUE, NULL, error))
        return FALSE;
    if (!drv_storage_can(dir.storage, dir.path, DRV_CAP_ATTRIBUTES))
        return TRUE;
    if (!drv_format_read_limit(job, source, &limit, error) ||
        !drv_hive_find_directory(&job->target, dir.location, &root, error))
        return FALSE;
    Rights rights = {job, &dir, limit};
    return !root || (compare_rights(root, &rights, error) &&
                     drv_storage_walk(dir.storage, dir.path, compare_rights, &rights, error));
}

gboolean drv_format_compare(DrvHiveJob *job, const DrvThrift *const tables[2], const char *label, GError **error)
{
    const DrvThrift *source = tables[DRV_SOURCE], *target = tables[DRV_TARGET];
    g_autofree char *from = drv_source_url(job, drv_table_location(source));
    g_autofree char *to = drv_source_url(job, drv_table_location(target));
    g_autofree char *stays = drv_target_url(job, from);
    const char *theirs = drv_table_parameter(source, DRV_METADATA_LOCATION);
    const char *ours = drv_table_parameter(target, DRV_METADATA_LOCATION);

    if (!drv_format_compare_partitions(job, tables, label, error))
        return FALSE;
    if (!g_str_equal(from, to) && !g_str_equal(stays, to)) {
        g_autofree char *metadata = ours ? drv_url_normalize(ours) : NULL;
        g_autofree char *directory = drv_url_normalize(drv_table_location(target));
        if (!theirs || (ours && drv_url_below(directory, metadata)))
            return compare_files(job, source, target, error);
        drv_hive_differ(job, "location", label, "its " DRV_METADATA_LOCATION " is %s, outside its directory",
                        ours ?: "missing");
    } else if (drv_is_on_source(job, from)) {
        drv_hive_differ(job, "location", label, "the target's table reads the source's directory");
    } else if (g_strcmp0(theirs, ours) != 0) {
        drv_hive_differ(job, "version", label,
                        "its files are shared, but each side has its own " DRV_METADATA_LOCATION);
    }
    return TRUE;
}
