#include "hive/migrate/sql/staging.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/copy.h"
#include "hive/model/partition.h"
#include "hive/model/warehouse.h"

#define FILES "files" /* one level down, so that the copy engine's state beside it is removed too */

static gboolean is_encrypted(DrvStorage *storage, const char *path)
{
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, NULL);
    g_autofree char *parent = drv_path_parent(path);

    if (entry || g_str_equal(parent, path))
        return entry && (entry->flags & DRV_IS_ENCRYPTED);
    return is_encrypted(storage, parent);
}

/* The rows of a table in an encryption zone pass through the top of that, unless --staging is in a zone too. */
static char *find_place(const DrvHiveJob *job, DrvStorage *storage, const char *model, const char *name)
{
    g_autofree char *root = drv_path_normalize(job->staging);

    if (!is_encrypted(storage, model) || is_encrypted(storage, root))
        return g_strdup_printf("%s/%s/" FILES, g_str_equal(root, "/") ? "" : root, name);
    g_autofree char *zone = g_strdup(model), *parent = drv_path_parent(model);
    while (!g_str_equal(zone, parent) && is_encrypted(storage, parent)) {
        g_free(zone);
        zone = g_steal_pointer(&parent);
        parent = drv_path_parent(zone);
    }
    return g_strdup_printf("%s/.%s/" FILES, g_str_equal(zone, "/") ? "" : zone, name);
}

/* Besides the owner of the table's directory: who runs Hive, and who it reads and writes as. */
static gboolean allow_hive(DrvOwnership *owner, DrvHiveSide *side, const char *model, GError **error)
{
    g_autofree char *impersonates = drv_hive_server_setting(side->server, "hive.server2.enable.doAs", error);

    if (!impersonates || !drv_warehouse_find_user(side, model, error))
        return FALSE;
    drv_ownership_exempt(owner, side->service_user, TRUE);
    if (g_ascii_strcasecmp(impersonates, "true") != 0)
        return TRUE;
    g_auto(GStrv) user = drv_hive_server_row(side->server, "SELECT current_user()", NULL, error);
    if (user)
        drv_ownership_exempt(owner, user[0], TRUE);
    return user != NULL;
}

gboolean drv_staging_open(DrvStaging *self, DrvHiveJob *job, const char *model, const DrvTargetDir *dir, GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storages[] = {drv_hive_side_locate(&job->source, model, &path, error), dir->storage};

    self->job = job;
    for (int index = DRV_SOURCE; storages[DRV_SOURCE] && index <= (self->is_source_only ? DRV_SOURCE : DRV_TARGET);
         index++) {
        gboolean is_source = index == DRV_SOURCE;
        DrvHiveSide *side = is_source ? &job->source : &job->target;
        const char *directory = is_source ? path : dir->path;
        g_autofree char *name = g_strconcat("drover-", dir->tag, is_source ? "-out" : "-in", NULL);
        self->places[index] = (DrvLocation){storages[index], find_place(job, storages[index], directory, name)};
        self->owners[index] =
            drv_ownership_new(storages[index], side->identity, directory, is_source ? NULL : job->owner, error);
        if (!self->owners[index] || !allow_hive(self->owners[index], side, is_source ? model : dir->location, error))
            return FALSE;
    }
    return storages[DRV_SOURCE] != NULL;
}

void drv_staging_clear(DrvStaging *self)
{
    for (int side = DRV_SOURCE; side <= DRV_TARGET; side++) {
        g_clear_pointer(&self->places[side].path, g_free);
        g_clear_pointer(&self->owners[side], drv_ownership_free);
    }
}

char *drv_staging_url(const DrvStaging *self, int side)
{
    return drv_storage_qualify(self->places[side].storage, self->places[side].path);
}

gboolean drv_staging_make(DrvStaging *self, int side, const char *relative, GError **error)
{
    g_autofree char *top = drv_path_parent(self->places[side].path), *steps = drv_path_join(FILES, relative);
    g_autoptr(DrvAccessLimit) nobody = drv_limit_parse("");

    return drv_ownership_make(self->owners[side], top, nobody, error) &&
           drv_ownership_mkdir(self->owners[side], top, steps, NULL, error);
}

void drv_staging_plan_copy(const DrvStaging *self, DrvTablePlan *plan, guint op)
{
    g_autofree char *from = drv_staging_url(self, DRV_SOURCE), *to = drv_staging_url(self, DRV_TARGET);

    drv_table_plan_add(plan, (DrvTableStep){.op = op}, "%s to %s", from, to);
}

gboolean drv_staging_copy(DrvStaging *self, GError **error)
{
    if (!drv_failpoint("hive-planned", error) || !drv_staging_make(self, DRV_TARGET, "", error) ||
        !drv_hive_copy(self->job, self->places[DRV_SOURCE], self->places[DRV_TARGET], NULL, error))
        return FALSE;
    return drv_ownership_apply_below(self->owners[DRV_TARGET], self->places[DRV_TARGET].path, error) &&
           drv_failpoint("hive-staged", error);
}

gboolean drv_staging_remove(DrvStaging *self, int side, GError **error)
{
    DrvStorage *storage = self->places[side].storage;
    g_autofree char *path = drv_path_parent(self->places[side].path);

    return drv_storage_remove_tree(storage, path, error) ||
           drv_prefix(error, "cannot remove %s%s: ", storage->url, path);
}
