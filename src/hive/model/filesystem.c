#include "hive/model/filesystem.h"

#include "base/path.h"
#include "storage/location/schemes.h"

/* "scheme://authority", or NULL if the URL leaves either to the default file system. `path` may be NULL. */
static char *split(const char *url, char **path)
{
    const char *text = url ?: "";
    gsize length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-.");
    gboolean has_scheme = length > 0 && g_str_has_prefix(text + length, ":/");
    const char *authority = !has_scheme ? text : text + length + (text[length + 2] == '/' ? 3 : 1);
    const char *rest = has_scheme ? authority + strcspn(authority, "/") : text;
    g_autofree char *scheme = g_ascii_strdown(text, (gssize)length);

    if (path)
        *path = *rest == '/' ? drv_path_normalize(rest) : g_strdup(rest);
    if (!has_scheme || (rest == authority && drv_scheme_of(scheme)->kind == DRV_STORE_HDFS))
        return NULL;
    return g_strdup_printf("%s:%s%.*s", scheme,
                           rest == authority && drv_scheme_of(scheme)->kind == DRV_STORE_LOCAL ? "" : "//",
                           (int)(rest - authority), authority);
}

char *drv_url_without_secret(const char *url)
{
    g_autoptr(GRegex) secret = g_regex_new("(?<=://)[^/@:]+:[^@]*@", G_REGEX_RAW, 0, NULL);

    return g_regex_replace_literal(secret, url ?: "", -1, 0, "", 0, NULL);
}

char *drv_url_normalize(const char *url)
{
    g_autofree char *path = NULL, *filesystem = split(url, &path);

    return filesystem ? g_strconcat(filesystem, *path ? path : "/", NULL) : g_strdup(url ?: "");
}

char *drv_url_parent(const char *url)
{
    g_autofree char *path = NULL, *filesystem = split(url, &path),
                    *parent = *path == '/' ? drv_path_parent(path) : NULL;

    return filesystem && parent && !g_str_equal(parent, path) ? g_strconcat(filesystem, parent, NULL) : NULL;
}

const char *drv_url_below(const char *directory, const char *url)
{
    gsize length = strlen(directory) - g_str_has_suffix(directory, "/");

    if (length == 0 || strncmp(directory, url, length) != 0)
        return NULL;
    return url[length] == '/' ? url + length + 1 : url[length] ? NULL : "";
}

static gboolean is_hdfs(const char *filesystem)
{
    return drv_scheme_of(filesystem)->kind == DRV_STORE_HDFS;
}

/* A NameNode has several names. No other store is opened, since drover may not know its kind. */
static gboolean is_same(DrvHiveJob *job, const char *first, const char *second)
{
    if (drv_scheme_of(first)->provider &&
        drv_scheme_of(first)->provider == drv_scheme_of(second)->provider) /* as s3 and s3a */
        return g_str_equal(strchr(first, ':'), strchr(second, ':'));
    if (g_ascii_strcasecmp(first, second) == 0)
        return TRUE;
    if (!is_hdfs(first) || !is_hdfs(second))
        return FALSE;
    DrvConf *conf = drv_stores_conf(job->source.stores);
    g_auto(DrvLocation) one = {0};
    g_auto(DrvLocation) other = {0};
    if (!drv_location_open(&one, first, DRV_BARE_IS_LOCAL, conf, NULL) ||
        !drv_location_open(&other, second, DRV_BARE_IS_LOCAL, conf, NULL))
        return FALSE;
    g_autofree char *nesting = drv_storage_nesting(one.storage, "/", other.storage, "/");
    return nesting != NULL;
}

static void add(DrvHiveJob *job, const char *url)
{
    char *filesystem = split(url, NULL);

    if (filesystem)
        g_ptr_array_add(job->filesystems, filesystem);
}

static gboolean add_setting(DrvHiveJob *job, const char *key, GError **error)
{
    g_autofree char *value = drv_metastore_setting(job->source.metastore, key, error);

    add(job, value);
    return value != NULL;
}

static gboolean add_database(DrvHiveJob *job, const char *name, GError **error)
{
    g_autoptr(DrvThrift) database = drv_metastore_database(job->source.metastore, name, error);

    add(job, drv_database_location(database));
    add(job, drv_database_managed_location(database));
    return database != NULL;
}

static void add_name_services(DrvHiveJob *job, const char *target)
{
    DrvConf *conf = drv_stores_conf(job->source.stores);
    const char *list = drv_conf_get(conf, "dfs.internal.nameservices") ?: drv_conf_get(conf, "dfs.nameservices");
    g_auto(GStrv) names = g_strsplit(list ?: "", ",", 0);

    for (char **name = names; *name; name++) {
        g_autofree char *filesystem = g_strconcat("hdfs://", g_strstrip(*name), NULL);
        if (!target || !is_same(job, filesystem, target))
            add(job, filesystem);
    }
}

/* The first of `job->filesystems` is the target's, or "". The second is where bare paths of the source lie. */
gboolean drv_filesystems_load(DrvHiveJob *job, GError **error)
{
    g_autoptr(DrvThrift) sample = drv_metastore_database(job->target.metastore, "default", error);
    char *target = split(drv_database_location(sample), NULL);

    job->filesystems = g_ptr_array_new_with_free_func(g_free);
    job->spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_ptr_array_add(job->filesystems, target ?: g_strdup(""));
    if (!sample)
        return FALSE;
    add_database(job, "default", NULL); /* which this user may have no right to see */
    if (!add_database(job, job->source.database, error) || !add_setting(job, "hive.metastore.warehouse.dir", error) ||
        !add_setting(job, "hive.metastore.warehouse.external.dir", error))
        return FALSE;
    add_name_services(job, target);
    add(job, "file:/");
    for (guint i = 0; job->more_filesystems && i < job->more_filesystems->len; i++)
        add(job, job->more_filesystems->pdata[i]);
    return TRUE;
}

static const char *find_spelling(DrvHiveJob *job, const char *filesystem)
{
    gboolean has_mount_table = FALSE;

    for (guint i = 1; i < job->filesystems->len; i++) {
        const char *known = job->filesystems->pdata[i];
        if (is_same(job, known, filesystem))
            return known;
        has_mount_table |= drv_scheme_of(known)->kind == DRV_STORE_MOUNT_TABLE;
    }
    /* Any cluster may be behind a mount table. */
    gboolean may_be_mounted = has_mount_table && is_hdfs(filesystem);
    return may_be_mounted && !is_same(job, job->filesystems->pdata[0], filesystem) ? filesystem : NULL;
}

/* The source's own spelling of a file system, or NULL if it is not the source's. */
static const char *spelling_of(DrvHiveJob *job, const char *filesystem)
{
    if (!filesystem)
        return job->filesystems->pdata[1];
    if (!g_hash_table_contains(job->spellings, filesystem))
        g_hash_table_insert(job->spellings, g_strdup(filesystem), g_strdup(find_spelling(job, filesystem)));
    return g_hash_table_lookup(job->spellings, filesystem);
}

gboolean drv_is_on_source(DrvHiveJob *job, const char *url)
{
    g_autofree char *filesystem = split(url, NULL);

    return spelling_of(job, filesystem) != NULL;
}

char *drv_source_url(DrvHiveJob *job, const char *url)
{
    g_autofree char *path = NULL, *filesystem = split(url, &path);

    if (!filesystem && *path != '/')
        return g_strdup(url ?: "");
    return g_strconcat(spelling_of(job, filesystem) ?: filesystem, *path ? path : "/", NULL);
}
