#include "base/path.h"

char *drv_path_join(const char *directory, const char *name)
{
    gboolean bare = !*name || !*directory || g_str_equal(directory, "/");

    return g_strconcat(directory, bare ? "" : "/", name, NULL);
}

char *drv_path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash && slash > path ? g_strndup(path, slash - path) : g_strdup("/");
}

char *drv_path_sibling(const char *path, const char *name)
{
    g_autofree char *parent = drv_path_parent(path);

    return drv_path_join(parent, name);
}

const char *drv_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *drv_path_below(const char *directory, const char *path)
{
    gsize length = g_str_equal(directory, "/") ? 0 : strlen(directory);

    if (strncmp(directory, path, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

char *drv_path_normalize(const char *path)
{
    g_autofree char *rooted = g_strconcat("/./", path, NULL); /* POSIX would keep two leading slashes */

    return g_canonicalize_filename(rooted, "/");
}

gboolean drv_path_is_name(const char *name)
{
    return *name && !strchr(name, '/') && !g_str_equal(name, ".") && !g_str_equal(name, "..");
}

gboolean drv_path_is_relative(const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);

    for (char **name = names; *name; name++) {
        if (!drv_path_is_name(*name))
            return FALSE;
    }
    return TRUE;
}

guint32 drv_path_depth(const char *path)
{
    guint32 depth = *path != 0;

    for (; *path; path++)
        depth += *path == '/';
    return depth;
}
