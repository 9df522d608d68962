#include "storage/hdfs/encryption_zone.h"

#include "base/path.h"
#include "storage/cluster.h"

#define SUITE_AES 2

struct DrvFileKey {
    Hdfs__FileEncryptionInfo *description;
    GBytes *key;
};

DrvKms *drv_hdfs_need_kms(DrvHdfs *self, GError **error)
{
    if (!drv_hdfs_need_defaults(self, error))
        return NULL;
    DRV_GUARD(&self->defaults_mutex);
    self->kms = self->kms ?: drv_kms_new(self->key_provider ?: "", self->identity, error);
    return self->kms;
}

DrvFileKey *drv_file_key_new(DrvHdfs *hdfs, ProtobufCBinaryData description, GError **error)
{
    g_autoptr(DrvFileKey) self = g_new0(DrvFileKey, 1);
    const Hdfs__FileEncryptionInfo *found = self->description =
        drv_message_unpack(&hdfs__file_encryption_info__descriptor, description.data, description.len, error);

    if (found && found->suite != SUITE_AES)
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "its encryption zone uses another cipher than AES");
    DrvKms *kms = found && found->suite == SUITE_AES ? drv_hdfs_need_kms(hdfs, error) : NULL;
    if (kms)
        self->key = drv_kms_decrypt(kms, found->key_name, found->ez_key_version_name, DRV_INPUT_OF(found->iv),
                                    DRV_INPUT_OF(found->key), error);
    return self->key ? g_steal_pointer(&self) : NULL;
}

void drv_file_key_free(DrvFileKey *self)
{
    drv_message_free(self->description);
    g_bytes_unref(self->key);
    g_free(self);
}

DrvCipher *drv_file_key_cipher(const DrvFileKey *self, guint64 offset, GError **error)
{
    return drv_cipher_new((DrvInput){g_bytes_get_data(self->key, NULL), g_bytes_get_size(self->key)},
                          DRV_INPUT_OF(self->description->iv), offset, error);
}

/* The NameNode names the zone by its own path, which under a mount table is not the caller's. */
gboolean drv_hdfs_find_zone(DrvStorage *storage, const char *path, char **root, GError **error)
{
    g_autofree char *inner = NULL;
    DRV_AUTO_MESSAGE Hdfs__GetEZForPathResponse *reply =
        drv_hdfs_resolve(storage, path, &inner, error)
            ? drv_hdfs_call_on(storage, path, "getEZForPath", &hdfs__get_ezfor_path_response__descriptor, error)
            : NULL;

    *root = NULL;
    if (!reply || !reply->zone)
        return reply != NULL;
    const char *below = drv_path_below(reply->zone->path, inner);
    g_autofree char *head =
        below && g_str_has_suffix(path, below) ? g_strndup(path, strlen(path) - strlen(below)) : NULL;
    *root = drv_path_normalize(head ?: "/");
    return TRUE;
}
