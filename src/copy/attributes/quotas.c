#include "copy/attributes/quotas.h"

#include "base/path.h"

static void lift(DrvStorage *storage, const char *directory, GPtrArray *lifted)
{
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, directory, NULL);
    g_autoptr(DrvAttributes) now = entry ? drv_storage_get_attributes(entry, DRV_KEEP_QUOTAS, NULL) : NULL;

    if (!now || !now->quotas || !*now->quotas ||
        !drv_storage_set_attributes(storage, directory, &(DrvAttributes){.quotas = ""}, NULL))
        return;
    g_ptr_array_add(lifted, g_strdup(directory));
    g_ptr_array_add(lifted, g_strdup(now->quotas));
}

GPtrArray *drv_quotas_lift(DrvLocation root, const char *path, gboolean includes_root)
{
    GPtrArray *lifted = g_ptr_array_new_with_free_func(g_free); /* each directory, and then its quotas */

    if (includes_root)
        lift(root.storage, root.path, lifted);
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *above = g_strndup(path, slash - path), *directory = drv_path_join(root.path, above);
        lift(root.storage, directory, lifted);
    }
    return lifted;
}

gboolean drv_quotas_restore(DrvStorage *storage, const GPtrArray *lifted, GError **error)
{
    for (guint i = 0; i < lifted->len; i += 2) {
        if (!drv_storage_set_attributes(storage, lifted->pdata[i], &(DrvAttributes){.quotas = lifted->pdata[i + 1]},
                                        error))
            return FALSE;
    }
    return TRUE;
}
