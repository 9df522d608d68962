#include "yarn/credentials.h"

#include "base/file.h"
#include "hadoop/security/identity.h"
#include "storage/sharing.h"
#include "yarn/job_archive.h"
#include "yarn/streaming_options.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define ALIAS "drover.pass"

static const DrvFormat format = {"drover-pass", 1};

void drv_job_credentials_init(DrvJobCredentials *self, const char *user, const char *staging)
{
    *self = (DrvJobCredentials){
        .tokens = drv_tokens_new(),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .renewed = g_ptr_array_new(),
        .body = json_pack("{s:o, s:o, s:[]}", "user", drv_json_name(user), "stage", drv_json_name(staging), "stores")};
}

void drv_job_credentials_clear(DrvJobCredentials *self)
{
    g_clear_pointer(&self->tokens, g_ptr_array_unref);
    g_clear_pointer(&self->files, g_hash_table_unref);
    g_clear_pointer(&self->renewed, g_ptr_array_unref);
    json_decref(self->body);
}

json_t *drv_job_credentials_pack_conf(DrvConf *conf)
{
    g_auto(GStrv) keys = drv_conf_keys(conf, "");
    json_t *packed = json_array();

    for (char **key = keys; *key; key++) {
        if (drv_streaming_owns_key(*key) || g_str_equal(*key, DRV_KEYTAB_KEY) || g_str_equal(*key, DRV_PRINCIPAL_KEY))
            continue;
        json_array_append_new(packed,
                              json_pack("{s:o, s:o, s:b}", "k", drv_json_name(*key), "v",
                                        drv_json_name(drv_conf_get(conf, *key)), "d", drv_conf_is_defined(conf, *key)));
    }
    return packed;
}

DrvConf *drv_job_credentials_unpack_conf(const json_t *packed)
{
    DrvConf *conf = drv_conf_new();

    for (gsize i = 0; i < json_array_size(packed); i++) {
        const json_t *each = json_array_get(packed, i);
        g_autofree char *key = drv_json_get_name(each, "k"), *value = drv_json_get_name(each, "v");
        drv_conf_set(conf, key ?: "", value ?: "", drv_json_get_flag(each, "d") ? DRV_CONF_DEFINED : DRV_CONF_FILE);
    }
    return conf;
}

gboolean drv_job_credentials_add_store(DrvJobCredentials *self, DrvStorage *storage, GError **error)
{
    json_t *stores = json_object_get(self->body, "stores");
    g_autoptr(DrvConf) conf = storage->conf ? drv_conf_copy(storage->conf) : drv_conf_new();
    DrvSharing sharing = {.conf = conf,
                          .tokens = self->tokens,
                          .renewer = self->renewer,
                          .unrenewed = self->unrenewed,
                          .job_cluster = self->job_cluster};

    if (storage->ops->share && !storage->ops->share(storage, &sharing, error))
        return drv_prefix(error, "cannot give the tasks access to %s: ", storage->url);
    self->job_cluster = sharing.job_cluster;
    self->has_borrowed |= sharing.has_borrowed;
    if (sharing.ca_file) {
        char *name = g_strdup_printf("store-%u.pem", (guint)json_array_size(stores));
        g_autofree char *shipped = g_strconcat(DRV_JOB_ARCHIVE_DIR "/", name, NULL);
        g_hash_table_insert(self->files, name, g_strdup(sharing.ca_file));
        drv_conf_set(conf, DRV_CA_FILE_KEY, shipped, DRV_CONF_DEFINED);
    }
    gboolean is_renewed = sharing.has_temporary_keys && storage->ops->export_keys;
    g_ptr_array_add(self->renewed, is_renewed ? storage : NULL);
    json_array_append_new(stores, json_pack("{s:o, s:o, s:b}", "url", drv_json_name(storage->url), "conf",
                                            drv_job_credentials_pack_conf(conf), "is_renewed", is_renewed));
    return TRUE;
}

int drv_job_credentials_write(const DrvJobCredentials *self, GError **error)
{
    g_autofree char *text = drv_document_print(&format, self->body);
    g_autoptr(GByteArray) bytes = drv_tokens_pack(self->tokens, ALIAS, text);
    int fd = memfd_create("credentials", MFD_CLOEXEC);

    if (fd >= 0 && fchmod(fd, 0600) == 0 && drv_fd_write_at(fd, bytes->data, bytes->len, 0))
        return fd;
    drv_error_set_errno(error, errno, "cannot hold the job's credentials");
    drv_fd_close(fd);
    return -1;
}

json_t *drv_job_credentials_load(GError **error)
{
    const char *path = g_getenv("HADOOP_TOKEN_FILE_LOCATION");
    g_autofree char *bytes = NULL;
    gsize length = 0;

    if (path)
        g_file_get_contents(path, &bytes, &length, NULL);
    g_autoptr(GBytes) secret = bytes ? drv_tokens_find_secret((DrvInput){(const guint8 *)bytes, length}, ALIAS) : NULL;
    if (secret)
        return drv_document_parse(&format, g_bytes_get_data(secret, NULL), g_bytes_get_size(secret), error);
    return drv_fail_null(error, DRV_ERROR_FAILED,
                         "this is not a container of a job of drover's: it has no such credentials");
}

DrvStorage *drv_job_credentials_open_store(const json_t *body, guint number, DrvKeyFetch fetch, gpointer data,
                                           GError **error)
{
    const json_t *store = json_array_get(json_object_get(body, "stores"), number);
    g_autofree char *url = drv_json_get_name(store, "url"), *root = g_strconcat(url, "/", NULL);
    g_autoptr(DrvConf) conf = drv_job_credentials_unpack_conf(json_object_get(store, "conf"));
    g_auto(DrvLocation) place = {0};

    if (!url)
        drv_error_set(error, DRV_ERROR_MALFORMED, "the driver has shared no store %u", number);
    if (!url || !drv_location_open(&place, root, DRV_BARE_IS_LOCAL, conf, error))
        return NULL;
    if (drv_json_get_flag(store, "is_renewed") && place.storage->ops->import_keys)
        place.storage->ops->import_keys(place.storage, fetch, data);
    return g_steal_pointer(&place.storage);
}
