#include "storage/location/tls_store.h"

#include "base/error.h"
#include "storage/location/credential_store.h"

gboolean drv_tls_store_load(DrvPemFile **store, DrvConf *conf, const char *path_key, const char *password_key,
                            GError **error)
{
    g_autofree char *path = g_strdup(drv_conf_get(conf, path_key));
    g_auto(GStrv) providers = g_strsplit(drv_conf_get(conf, "hadoop.security.credential.provider.path") ?: "", ",", -1);

    if (!path)
        return TRUE;
    for (char **each = providers; *each; each++)
        g_strstrip(*each);
    if (!drv_credential_stores_load(conf, providers, error))
        return FALSE;
    *store = drv_pem_file_load(path, drv_credential_stores_get(conf, providers, password_key), error);
    if (*store)
        return TRUE;
    drv_error_set_hint(error, "check %s and %s", path_key, password_key);
    return drv_prefix(error, "cannot read %s: ", path);
}
