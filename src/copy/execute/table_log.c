#include "copy/execute/table_log.h"

#include "base/path.h"

#include <string.h>

#define DELTA_DIGITS 20

/* What follows the first directory of that name, which has its slash. `*root` is the length of what precedes it. */
static const char *after_directory(const char *path, const char *name, gsize *root)
{
    for (const char *at = strstr(path, name); at; at = strstr(at + 1, name)) {
        *root = at - path;
        if (at == path || at[-1] == '/')
            return at + strlen(name);
    }
    return NULL;
}

/* A commit precedes the checkpoint, the checksum and the compacted commits that end with it. */
static char *order_in_delta(const char *name)
{
    if (g_str_equal(name, "_last_checkpoint"))
        return g_strdup("z");
    if (strspn(name, G_CSET_DIGITS) != DELTA_DIGITS || name[DELTA_DIGITS] != '.' || strchr(name, '/'))
        return NULL;
    const char *rest = name + DELTA_DIGITS + 1;
    const char *version = strspn(rest, G_CSET_DIGITS) == DELTA_DIGITS ? rest : name;
    return g_strdup_printf("%.*s%d%s", DELTA_DIGITS, version, !g_str_equal(rest, "json"), name);
}

/* The metadata table's timeline precedes the table's. In each, instants complete in their order once all are pending,
 * and the properties come last, without which a new copy is no table yet. */
static char *order_in_hudi(const char *name)
{
    static const char inner[] = "metadata/.hoodie/", timeline[] = "timeline/";
    gboolean is_inner = g_str_has_prefix(name, inner);

    name += is_inner ? strlen(inner) : 0;
    if (g_str_equal(name, "hoodie.properties"))
        return g_strdup_printf("%dz", !is_inner);
    const char *instant = name + (g_str_has_prefix(name, timeline) ? strlen(timeline) : 0);
    const char *end = instant + strspn(instant, G_CSET_DIGITS);
    if (end == instant || (*end != '.' && *end != '_') || strchr(instant, '/'))
        return NULL;
    int state = g_str_has_suffix(name, ".requested") ? 0 : g_str_has_suffix(name, ".inflight") ? 1 : 2;
    return g_strdup_printf("%d%d%s %s", !is_inner, state, *end == '_' ? end + 1 : instant, name);
}

static char *order_in_stream(const char *name)
{
    gsize digits = strspn(name, G_CSET_DIGITS);

    if (digits == 0 || (name[digits] && !g_str_equal(name + digits, ".compact")))
        return NULL;
    return g_strdup_printf("%03zu%s", digits, name);
}

static char *order_in_table(const char *path, gsize *root)
{
    const char *name = after_directory(path, "_delta_log/", root);

    if (name)
        return order_in_delta(name);
    name = after_directory(path, ".hoodie/", root);
    if (name)
        return order_in_hudi(name);
    name = after_directory(path, "_spark_metadata/", root);
    return name ? order_in_stream(name) : NULL;
}

char *drv_table_log_order(const char *path)
{
    gsize root = 0;
    g_autofree char *order = order_in_table(path, &root);

    /* One directory may hold two logs, which the first letters of their names tell apart. */
    return order ? g_strdup_printf("%.*s\x01%.2s%s", (int)root, path, path + root, order) : NULL;
}

char *drv_table_log_root(const char *path)
{
    gsize root = 0;
    g_autofree char *order = order_in_table(path, &root);

    return order ? g_strndup(path, root) : NULL;
}

char *drv_table_with_urls(const char *path, const char **kind)
{
    if (!strstr(path, "metadata/"))
        return NULL;
    g_autofree char *folder = drv_path_parent(path);
    gboolean is_iceberg = g_str_has_suffix(path, ".metadata.json") || g_str_has_suffix(path, ".metadata.json.gz");

    *kind = is_iceberg ? "an Iceberg table" : "Spark's streaming output";
    return g_str_equal(drv_path_name(folder), is_iceberg ? "metadata" : "_spark_metadata") ? drv_path_parent(folder)
                                                                                           : NULL;
}
