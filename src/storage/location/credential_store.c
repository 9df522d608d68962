#include "storage/location/credential_store.h"

#include "base/lines.h"
#include "hadoop/security/keystore.h"
#include "storage/location/location.h"
#include "storage/whole_file.h"

#define MAX_FILE (1 << 20)

typedef struct {
    DrvConf *conf;
    const char *provider;
} Store;

/* Under the alias "" stands that the store has been read. */
static char *key_of(const char *provider, const char *alias)
{
    return g_strconcat("drover.secret.", alias, "@", provider, NULL);
}

static void set_secret(const char *alias, const char *secret, gpointer data)
{
    const Store *store = data;
    g_autofree char *key = key_of(store->provider, alias);

    drv_conf_set(store->conf, key, secret, DRV_CONF_DEFINED);
}

static gboolean keep_line(const char *line, gpointer password, G_GNUC_UNUSED GError **error)
{
    g_string_assign(password, line);
    return TRUE;
}

/* Hadoop looks for the file on its class path, which holds the configuration's directory. */
static gboolean find_password(DrvConf *conf, GString *password, GError **error)
{
    const char *given = g_getenv("HADOOP_CREDSTORE_PASSWORD");
    const char *name = drv_conf_get(conf, "hadoop.security.credstore.java-keystore-provider.password-file");
    g_autofree char *folder = drv_conf_usual_directory() ?: g_strdup(".");
    g_autofree char *path = name ? g_build_filename(*name == '/' ? "/" : folder, name, NULL) : NULL;

    g_string_assign(password, given ?: "none");
    return given || !path || drv_lines_read_file(path, keep_line, password, error);
}

/* jceks://hdfs@HOST/PATH is hdfs://HOST/PATH. */
static char *url_of(const char *provider, GError **error)
{
    g_autoptr(GRegex) form =
        g_regex_new("^(?:local)?jceks://(file|hdfs|viewfs)@?([^/]*)/", G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);

    if (g_regex_match(form, provider, 0, NULL))
        return g_regex_replace(form, provider, -1, 0, "\\1://\\2/", 0, NULL);
    return drv_fail_null(error, DRV_ERROR_UNSUPPORTED, "only jceks:// on local disk or HDFS is supported");
}

static gboolean load(DrvConf *conf, const char *provider, const char *password, GError **error)
{
    g_autofree char *url = url_of(provider, error);
    g_auto(DrvLocation) place = {0};
    g_autoptr(DrvEntry) entry = url && drv_location_open(&place, url, DRV_BARE_IS_LOCAL, conf, error)
                                    ? drv_storage_stat(place.storage, place.path, error)
                                    : NULL;
    g_autoptr(GBytes) bytes = entry ? drv_storage_load(place.storage, entry, MAX_FILE, error) : NULL;

    return (bytes && drv_keystore_read((DrvInput){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)}, password,
                                       set_secret, &(Store){conf, provider}, error)) ||
           drv_prefix(error, "cannot read the credential store %s: ", provider);
}

gboolean drv_credential_stores_load(DrvConf *conf, char *const *providers, GError **error)
{
    g_autoptr(GString) password = g_string_new(NULL);

    for (; *providers; providers++) {
        g_autofree char *is_read = key_of(*providers, "");
        if (!**providers || drv_conf_get(conf, is_read))
            continue;
        if (!find_password(conf, password, error) || !load(conf, *providers, password->str, error))
            return FALSE;
        drv_conf_set(conf, is_read, "true", DRV_CONF_DEFINED);
    }
    return TRUE;
}

const char *drv_credential_stores_get(DrvConf *conf, char *const *providers, const char *alias)
{
    for (; providers && *providers; providers++) {
        g_autofree char *key = key_of(*providers, alias);
        if (drv_conf_get(conf, key))
            return drv_conf_get(conf, key);
    }
    return drv_conf_get(conf, alias);
}
