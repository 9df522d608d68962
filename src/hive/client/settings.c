#include "hive/client/settings.h"

#include "base/error.h"
#include "base/lines.h"

gboolean drv_hive_load_conf(DrvConf *conf, const char *directory, GError **error)
{
    directory = directory ?: g_getenv("HIVE_CONF_DIR");
    g_autofree char *path = directory && *directory ? g_build_filename(directory, "hive-site.xml", NULL) : NULL;

    return !path || !g_file_test(path, G_FILE_TEST_EXISTS) || drv_conf_load_file(conf, path, error);
}

static gboolean keep_first_line(const char *line, gpointer data, G_GNUC_UNUSED GError **error)
{
    char **first = data;

    *first = *first ?: g_strdup(line);
    return TRUE;
}

DrvHiveServer *drv_hive_open_server(const char *url, const char *password_file, GError **error)
{
    g_autofree char *secret = NULL;

    if (password_file && !drv_lines_read_file(password_file, keep_first_line, &secret, error))
        return NULL;
    if (password_file && !secret)
        return drv_fail_null(error, DRV_ERROR_USAGE, "%s holds no password", password_file);
    return drv_hive_server_new(url, secret ?: g_getenv(DRV_HIVE_PASSWORD_VARIABLE), error);
}
