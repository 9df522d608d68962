#include "snapshot/sync_guards.h"

#include "copy/plan/guards.h"
#include "storage/location/overlap.h"
#include "storage/location/plaintext.h"

gboolean drv_sync_check_ends(const DrvCopySpec *spec, GError **error)
{
    const DrvLocation *from = &spec->source, *to = &spec->destination;

    if (!drv_storage_can(from->storage, from->path, DRV_CAP_SNAPSHOTS))
        return drv_fail(error, DRV_ERROR_USAGE, "sync needs a source on HDFS") ||
               drv_hint(error, "for other sources, use drover copy --delete");
    if (spec->deletes.uses_trash && !drv_storage_can(to->storage, to->path, DRV_CAP_TRASH))
        return drv_fail(error, DRV_ERROR_USAGE, "--trash needs a destination on HDFS");
    g_auto(DrvOverlap) overlap = {0};
    if (!drv_overlap_find(&overlap, *from, *to, !spec->dry_run, error))
        return FALSE;
    if (overlap.destination_in_source && overlap.source_in_destination)
        return drv_overlap_fail_same(to->storage, error);
    if (overlap.destination_in_source || overlap.source_in_destination)
        return drv_fail(error, DRV_ERROR_USAGE, "the source and the target must not lie in one another");
    g_autoptr(DrvEntry) source = drv_storage_stat(from->storage, from->path, error);
    if (!source)
        return drv_prefix(error, "cannot read %s%s: ", from->storage->url, from->path);
    if (!drv_plaintext_check_at(source, *to, error))
        return drv_prefix(error, "cannot copy %s%s: ", from->storage->url, from->path);
    g_autoptr(DrvEntry) target = drv_storage_find(to->storage, to->path, error);
    if (*error)
        return drv_prefix(error, "cannot use the destination %s%s: ", to->storage->url, to->path);
    return (source->type == DRV_ENTRY_DIRECTORY && (!target || target->type == DRV_ENTRY_DIRECTORY)) ||
           drv_fail(error, DRV_ERROR_FAILED, "the source and the target must be directories");
}

gboolean drv_sync_expect_files(const DrvCopySpec *spec, const char *tree, DrvReport *report, GError **error)
{
    gboolean has_file = FALSE, would_lose = FALSE;

    if (spec->deletes.max != G_MAXUINT64)
        return TRUE;
    if (!drv_guard_has_file((DrvLocation){spec->source.storage, (char *)tree}, NULL, &has_file, error) || has_file)
        return has_file;
    if (!drv_guard_has_file(spec->destination, &spec->hooks, &would_lose, error))
        return FALSE;
    return !would_lose || drv_guard_fail_empty_source(spec, report, error);
}

gboolean drv_sync_expect_taken(const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    gboolean is_taken = FALSE, has_file = FALSE;

    if (!spec->hooks.filter)
        return TRUE;
    if (!drv_guard_has_file(spec->source, &spec->hooks, &is_taken, error) || is_taken)
        return is_taken;
    if (!drv_guard_has_file(spec->source, NULL, &has_file, error))
        return FALSE;
    return !has_file || drv_guard_fail_nothing_taken(spec, report, error);
}
