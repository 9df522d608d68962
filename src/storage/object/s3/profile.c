/* The configuration files of the AWS tools. */
#include "storage/object/s3/s3.h"

#include "base/ini.h"

/* The credentials file leaves out the word "profile". */
static gboolean is_section(const char *heading, const char *kind, const char *name)
{
    gsize length = strlen(kind);

    if (g_ascii_strncasecmp(heading, kind, length) == 0 && g_ascii_isspace(heading[length]))
        heading += length + strspn(heading + length, " \t");
    else if (!g_str_equal(kind, "profile"))
        return FALSE;
    return g_ascii_strcasecmp(heading, name) == 0;
}

/* Under [services], a key without a value names the service of the keys after it. */
static void add_keys(const DrvIniSection *section, gboolean has_services, GHashTable *values)
{
    const char *service = "";

    for (guint i = 0; i < section->keys->len; i++) {
        const DrvIniKey *key = section->keys->pdata[i];
        /* A command line has its own rules for quotes. */
        g_autofree char *value =
            g_str_equal(key->name, "credential-process") ? g_strdup(key->value) : drv_ini_plain(key->value);
        if (!*value)
            service = key->name;
        else
            g_hash_table_replace(values,
                                 has_services ? g_strconcat(service, ".", key->name, NULL) : g_strdup(key->name),
                                 g_steal_pointer(&value));
    }
}

/* The files are the AWS tools', so a line that we cannot read is not ours to refuse. */
gboolean drv_aws_profile_parse(const char *text, const char *kind, const char *name, GHashTable *values)
{
    g_autoptr(GPtrArray) sections = drv_ini_parse(text, strlen(text), TRUE, NULL);
    gboolean found = FALSE;

    for (guint i = 0; i < sections->len; i++) {
        const DrvIniSection *section = sections->pdata[i];
        if (is_section(section->name, kind, name)) {
            add_keys(section, g_str_equal(kind, "services"), values);
            found = TRUE;
        }
    }
    return found;
}

/* "" if there is no such file. */
static char *read_file(const char *given, const char *usual_name, GError **error)
{
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".aws", usual_name, NULL), *text = NULL;
    const char *path = given ?: usual;
    g_autoptr(GError) local = NULL;
    gsize length = 0;

    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_strdup("");
    if (g_file_get_contents(path, &text, &length, &local) && strlen(text) == length)
        return g_steal_pointer(&text);
    return drv_fail_null(error, DRV_ERROR_FAILED, "cannot read %s: %s", path,
                         local ? local->message : "it is not text in UTF-8");
}

static gboolean add_linked(const char *config, const char *kind, GHashTable *values, GError **error)
{
    g_autofree char *name = g_strdup(g_hash_table_lookup(values, kind));

    return !name || drv_aws_profile_parse(config, kind, name, values) ||
           drv_fail(error, DRV_ERROR_FAILED, "the AWS profile needs a section [%s %s], which does not exist", kind,
                    name);
}

GHashTable *drv_aws_profile_load(const DrvBucket *bucket, const char *name, GError **error)
{
    const char *keys_path =
        drv_bucket_option(bucket, "auth.profile.file") ?: drv_variable("AWS_SHARED_CREDENTIALS_FILE");
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *config = read_file(drv_variable("AWS_CONFIG_FILE"), "config", error);
    g_autofree char *keys = config ? read_file(keys_path, "credentials", error) : NULL;

    if (!keys)
        return NULL;
    name = name ?: drv_bucket_option(bucket, "auth.profile.name") ?: drv_variable("AWS_PROFILE");
    gboolean found = drv_aws_profile_parse(config, "profile", name ?: "default", values);
    found |= drv_aws_profile_parse(keys, "profile", name ?: "default", values);
    if (name && !found) {
        drv_error_set(error, DRV_ERROR_FAILED, "the AWS profile \"%s\" does not exist", name);
        return drv_hint_null(
            error, "add it to ~/.aws/credentials, or correct AWS_PROFILE, fs.s3a.auth.profile.name or source_profile");
    }
    if (!add_linked(config, "sso-session", values, error) || !add_linked(config, "services", values, error))
        return NULL;
    return g_steal_pointer(&values);
}

const char *drv_aws_endpoint(GHashTable *profile, const char *service)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(service, -1), "-", '_');
    g_autofree char *variable = g_strconcat("AWS_ENDPOINT_URL_", upper, NULL),
                    *key = g_strconcat(service, ".endpoint-url", NULL);

    return drv_variable(variable) ?: drv_variable("AWS_ENDPOINT_URL") ?: g_hash_table_lookup(profile, key) ?: g_hash_table_lookup(profile, "endpoint-url");
}
