#include "hive/staging.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/copier.h"
#include "hive/partition.h"

#define FILES "files" /* one level down, so that the copy engine's state beside it is removed too */

gboolean drv_staging_open(DrvStaging *self, DrvHiveJob *job, const char *model, const DrvSite *site, GError **error)
{
    g_autofree char *path = NULL, *root = drv_path_normalize(job->staging);
    DrvStorage *storages[] = {drv_hive_side_locate(&job->source, model, &path, error), site->storage};

    self->job = job;
    for (int side = DRV_SOURCE; storages[DRV_SOURCE] && side <= DRV_TARGET; side++) {
        g_autofree char *name = g_strconcat("drover-", site->tag, side == DRV_SOURCE ? "-out/" : "-in/", FILES, NULL);
        self->places[side] = (DrvLocation){storages[side], drv_path_join(root, name)};
        self->owners[side] = side == DRV_SOURCE
                                 ? drv_owner_new(storages[side], job->source.identity, path, NULL, error)
                                 : drv_owner_new(storages[side], job->target.identity, site->path, job->owner, error);
        if (!self->owners[side])
            return FALSE;
    }
    return storages[DRV_SOURCE] != NULL;
}

void drv_staging_clear(DrvStaging *self)
{
    for (int side = DRV_SOURCE; side <= DRV_TARGET; side++) {
        g_clear_pointer(&self->places[side].path, g_free);
        g_clear_pointer(&self->owners[side], drv_owner_free);
    }
}

char *drv_staging_url(const DrvStaging *self, int side)
{
    return drv_storage_qualify(self->places[side].storage, self->places[side].path);
}

gboolean drv_staging_make(DrvStaging *self, int side, const char *relative, GError **error)
{
    g_autofree char *root = drv_path_normalize(self->job->staging);
    g_autofree char *path = drv_path_join(self->places[side].path, relative);

    return self->job->dry_run || drv_owner_mkdir(self->owners[side], root, drv_path_below(root, path), error);
}

gboolean drv_staging_copy(DrvStaging *self, GError **error)
{
    g_autofree char *from = drv_staging_url(self, DRV_SOURCE), *to = drv_staging_url(self, DRV_TARGET);

    return !drv_hive_step(self->job, "copy", "%s to %s", from, to) ||
           (drv_failpoint("hive-planned", error) && drv_staging_make(self, DRV_TARGET, "", error) &&
            drv_copy_tree(self->job, self->places[DRV_SOURCE], self->places[DRV_TARGET], error) &&
            drv_owner_apply_below(self->owners[DRV_TARGET], self->places[DRV_TARGET].path, error) &&
            drv_failpoint("hive-staged", error));
}

gboolean drv_staging_remove(DrvStaging *self, int side, GError **error)
{
    DrvStorage *storage = self->places[side].storage;
    g_autofree char *path = drv_path_parent(self->places[side].path);

    return self->job->dry_run || drv_storage_remove_tree(storage, path, error) ||
           drv_prefix(error, "cannot remove %s%s: ", storage->url, path);
}
