#include "storage/location/plaintext.h"

#include "storage/cluster.h"

gboolean drv_plaintext_check_at(const DrvEntry *source, DrvLocation destination, GError **error)
{
    if (!(source->flags & DRV_IS_ENCRYPTED) || source->storage->allows_plaintext ||
        drv_storage_is_raw(source->storage, source->path))
        return TRUE;
    DrvCaps caps = drv_storage_caps(destination.storage, destination.path);
    g_autofree char *zone = NULL;

    if ((caps & DRV_CAP_CLUSTER) && !drv_cluster_find_zone(destination.storage, destination.path, &zone, error))
        return FALSE;
    if (zone || (caps & DRV_CAP_ENCRYPTS))
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "it is in an encryption zone, and its copy would be in plain text");
    return drv_hint(error, "%s, or allow that with -D " DRV_ALLOW_PLAINTEXT_KEY "=true",
                    caps & DRV_CAP_CLUSTER    ? "make the destination an encryption zone"
                    : caps & DRV_CAP_METADATA ? "set the store's encryption algorithm in the configuration"
                                              : "copy it to another zone");
}
