#include "storage/location/credential_store.h"

#include "base/lines.h"
#include "hadoop/security/keystore.h"
#include "storage/location/location.h"
#include "storage/whole_file.h"

#define LOADED "drover.secrets.loaded"
#define MAX_FILE (1 << 20)

static void set_secret(const char *alias, const char *secret, gpointer conf)
{
    drv_conf_set(conf, alias, secret, DRV_CONF_DEFINED);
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
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "only jceks:// on local disk or HDFS is supported");
    return NULL;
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
                                       set_secret, conf, error)) ||
           drv_prefix(error, "cannot read the credential store %s: ", provider);
}

/* The first store that has an alias decides, so they are read from the last. */
gboolean drv_credential_stores_load(DrvConf *conf, GError **error)
{
    g_autofree char *list = g_strjoin(",", drv_conf_get(conf, "fs.s3a.security.credential.provider.path") ?: "",
                                      drv_conf_get(conf, "hadoop.security.credential.provider.path") ?: "", NULL);
    g_auto(GStrv) providers = g_strsplit(list, ",", -1);
    g_autoptr(GString) password = g_string_new(NULL);

    for (guint i = drv_conf_get(conf, LOADED) ? 0 : g_strv_length(providers); i-- > 0;) {
        if (*g_strstrip(providers[i]) &&
            !(find_password(conf, password, error) && load(conf, providers[i], password->str, error)))
            return FALSE;
    }
    drv_conf_set(conf, LOADED, "true", DRV_CONF_DEFINED);
    return TRUE;
}
