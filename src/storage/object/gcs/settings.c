/* How to reach a Google bucket, from the keys of its Hadoop connector and from the environment. */
#include "storage/object/gcs/gcs.h"

#include "base/text.h"

#define KEY_LENGTH 32

const char *drv_gcs_setting(const DrvBucket *self, const char *name)
{
    g_autofree char *old_key = g_strconcat("google.cloud.", name, NULL);

    return drv_bucket_setting(self, name) ?: drv_bucket_value(self, old_key);
}

static gboolean find_payer(DrvBucket *self, GError **error)
{
    g_autofree char *mode = g_ascii_strup(drv_bucket_setting(self, "requester.pays.mode") ?: "DISABLED", -1);
    const char *project =
        drv_bucket_setting(self, "requester.pays.project.id") ?: drv_bucket_setting(self, "project.id");

    if (!drv_text_lists("DISABLED AUTO CUSTOM ENABLED", mode))
        return drv_fail(error, DRV_ERROR_USAGE, "fs.gs.requester.pays.mode is not DISABLED, AUTO, CUSTOM or ENABLED");
    if (g_str_equal(mode, "DISABLED"))
        return TRUE;
    if (g_str_equal(mode, "CUSTOM") && !drv_text_lists(drv_bucket_setting(self, "requester.pays.buckets"), self->name))
        return TRUE;
    if (!project) {
        drv_error_set(error, DRV_ERROR_USAGE, "fs.gs.requester.pays.mode is %s, but no project is named to pay", mode);
        return drv_hint(error, "set fs.gs.requester.pays.project.id");
    }
    drv_bucket_set_option(self, DRV_GCS_OPTION_PAYER, project);
    self->bills_requester = !g_str_equal(mode, "AUTO");
    return TRUE;
}

static gboolean find_encryption(DrvBucket *self, GError **error)
{
    const char *method = drv_bucket_strict_setting(self, "encryption.algorithm", NULL);
    const char *key = drv_bucket_strict_setting(self, "encryption.key", NULL);
    g_autoptr(GBytes) bytes = key ? drv_base64_decode(key) : NULL;

    if (!method && !key)
        return TRUE;
    if (g_ascii_strcasecmp(method ?: "AES256", "AES256") != 0)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "fs.gs.encryption.algorithm can only be AES256");
    if (!bytes || g_bytes_get_size(bytes) != KEY_LENGTH)
        return drv_fail(error, DRV_ERROR_USAGE, "fs.gs.encryption.key is not %d bytes in Base64", KEY_LENGTH);
    DrvDigestValue hash = drv_digest_of(DRV_DIGEST_SHA256, g_bytes_get_data(bytes, NULL), KEY_LENGTH);
    g_autofree char *encoded_hash = g_base64_encode(hash.bytes, hash.length);
    drv_pairs_add(self->key_headers, "x-goog-encryption-algorithm", "AES256");
    drv_pairs_add(self->key_headers, "x-goog-encryption-key", key);
    drv_pairs_add(self->key_headers, "x-goog-encryption-key-sha256", encoded_hash);
    drv_pairs_add_all(self->create_headers, self->key_headers);
    self->encrypts = TRUE;
    return drv_bucket_check_token_transport(self, error);
}

static void find_proxy(DrvBucket *self)
{
    const char *address = drv_bucket_setting(self, "proxy.address");
    g_autofree char *url =
        address && !strstr(address, "://") ? g_strconcat("http://", address, NULL) : g_strdup(address);

    drv_bucket_set_option(self, DRV_OPTION_PROXY, url);
}

gboolean drv_gcs_configure(DrvBucket *self, const char *authority, GError **error)
{
    if (!drv_bucket_set_name(self, authority, strlen(authority), error))
        return FALSE;
    const char *root = drv_bucket_setting(self, "storage.root.url");
    const char *emulator = root ? NULL : drv_variable("STORAGE_EMULATOR_HOST");
    self->secure = !emulator;
    if (!drv_bucket_set_endpoint(self, root ?: emulator ?: "storage.googleapis.com", error))
        return drv_prefix(error, "bad endpoint for Google Cloud Storage: ");
    self->retries = drv_conf_get_size(self->base.conf, drv_bucket_key(self, "http.max.retry"), 10);
    self->copy_limit = G_MAXINT64;
    self->rejects_upload_crcs = TRUE; /* in the form of S3's */
    find_proxy(self);
    if (!find_payer(self, error) || !find_encryption(self, error))
        return FALSE;
    return drv_gcs_choose_credentials(self, emulator != NULL, error);
}
