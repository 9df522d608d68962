#include "storage/object/profile.h"

#include "base/error.h"

const char *drv_aws_variable(const char *name)
{
    g_autofree char *value = g_strstrip(g_strdup(g_getenv(name) ?: ""));

    return *value ? g_intern_string(value) : NULL;
}

static gboolean starts_profile(char *line, const char *profile)
{
    char *name = g_strstrip(g_strdelimit(line + 1, "]", 0));

    if (g_ascii_strncasecmp(name, "profile", 7) == 0 && g_ascii_isspace(name[7]))
        name = g_strchug(name + 7);
    return g_ascii_strcasecmp(name, profile) == 0;
}

/* No key, region or address holds a quote, or a comment sign after a space. */
static char *parse_value(char *text)
{
    for (char *c = text + 1; *c; c++) {
        if ((*c == '#' || *c == ';') && g_ascii_isspace(c[-1])) {
            *c = 0;
            break;
        }
    }
    gsize length = strlen(g_strchomp(text));
    gboolean is_quoted = length >= 2 && (*text == '"' || *text == '\'') && text[length - 1] == *text;
    return is_quoted ? g_strndup(text + 1, length - 2) : g_strdup(text);
}

/* GKeyFile refuses these files' semicolon comments and byte-order marks. */
gboolean drv_aws_profile_parse(const char *text, const char *profile, GHashTable *values)
{
    g_auto(GStrv) lines = g_strsplit_set(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0), "\r\n", -1);
    gboolean inside = FALSE, found = FALSE;

    for (char **each = lines; *each; each++) {
        char *line = g_strstrip(*each), *equals = strpbrk(line, "=:");
        if (*line == '[') {
            inside = starts_profile(line, profile);
            found |= inside;
        } else if (inside && equals && *line != '#' && *line != ';' && *g_strchug(equals + 1)) {
            g_hash_table_replace(values, g_strchomp(g_ascii_strdown(line, equals - line)), parse_value(equals + 1));
        }
    }
    return found;
}

GHashTable *drv_aws_profile_load(GError **error)
{
    static const char *const files[][2] = {{"AWS_CONFIG_FILE", "config"},
                                           {"AWS_SHARED_CREDENTIALS_FILE", "credentials"}};
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const char *profile = drv_aws_variable("AWS_PROFILE");
    gboolean found = FALSE;

    for (gsize i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *usual = g_build_filename(g_get_home_dir(), ".aws", files[i][1], NULL);
        const char *path = drv_aws_variable(files[i][0]) ?: usual;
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
