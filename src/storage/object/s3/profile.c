#include "storage/object/s3/s3.h"

#include "base/ini.h"

static gboolean is_profile(const char *heading, const char *profile)
{
    if (g_ascii_strncasecmp(heading, "profile", 7) == 0 && g_ascii_isspace(heading[7]))
        heading += 7 + strspn(heading + 7, " \t");
    return g_ascii_strcasecmp(heading, profile) == 0;
}

/* The files are the AWS tools', so a line that we cannot read is not ours to refuse. */
gboolean drv_aws_profile_parse(const char *text, const char *profile, GHashTable *values)
{
    g_autoptr(GPtrArray) sections = drv_ini_parse(text, strlen(text), TRUE, NULL);
    gboolean found = FALSE;

    for (guint i = 0; i < sections->len; i++) {
        const DrvIniSection *section = sections->pdata[i];
        if (!is_profile(section->name, profile))
            continue;
        found = TRUE;
        for (guint j = 0; j < section->keys->len; j++) {
            const DrvIniKey *key = section->keys->pdata[j];
            if (*key->value)
                g_hash_table_replace(values, g_strdup(key->name), drv_ini_plain(key->value));
        }
    }
    return found;
}

GHashTable *drv_aws_profile_load(GError **error)
{
    static const char *const files[][2] = {{"AWS_CONFIG_FILE", "config"},
                                           {"AWS_SHARED_CREDENTIALS_FILE", "credentials"}};
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const char *profile = drv_variable("AWS_PROFILE");
    gboolean found = FALSE;

    for (gsize i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *usual = g_build_filename(g_get_home_dir(), ".aws", files[i][1], NULL);
        const char *path = drv_variable(files[i][0]) ?: usual;
        g_autofree char *text = NULL;
        g_autoptr(GError) local = NULL;
        gsize length = 0;
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            continue;
        if (!g_file_get_contents(path, &text, &length, &local) || strlen(text) != length) {
            drv_error_set(error, DRV_ERROR_FAILED, "cannot read %s: %s", path,
                          local ? local->message : "it is not text in UTF-8");
            return NULL;
        }
        found |= drv_aws_profile_parse(text, profile ?: "default", values);
    }
    if (profile && !found) {
        drv_error_set(error, DRV_ERROR_FAILED, "the AWS profile \"%s\" does not exist", profile);
        drv_error_set_hint(error, "add it to ~/.aws/credentials, or unset AWS_PROFILE");
        return NULL;
    }
    return g_steal_pointer(&values);
}
