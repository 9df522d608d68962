#include "hive/model/filesystem.h"

#include "base/path.h"
#include "storage/location/schemes.h"
#include "storage/location/url.h"

char *drv_url_split(const char *url, char **path)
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
    g_autofree char *path = NULL, *filesystem = drv_url_split(url, &path);

    return filesystem ? g_strconcat(filesystem, *path ? path : "/", NULL) : g_strdup(url ?: "");
}

char *drv_url_path(const char *url)
{
    char *path = NULL;

    g_free(drv_url_split(url, &path));
    return path;
}

char *drv_url_parent(const char *url)
{
    g_autofree char *path = NULL, *filesystem = drv_url_split(url, &path),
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
    if (job->source.backup.locate) /* it has each file under the URL by which its table names it */
        return g_str_equal(first, second);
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
    char *filesystem = drv_url_split(url, NULL);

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
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvThrift) database = drv_metastore_database(job->source.metastore, name, &local);

    add(job, drv_database_location(database));
    add(job, drv_database_managed_location(database));
    return database || drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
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

typedef struct {
    char *from, *to;
} Mapping;

static void free_mapping(gpointer data)
{
    Mapping *mapping = data;

    g_free(mapping->from);
    g_free(mapping->to);
    g_free(mapping);
}

/* A partition's directory has an equals sign too, so the one that counts is the one before a URL. */
static gboolean split_mapping(const char *text, char **from, char **to)
{
    *from = drv_text_capture("^\\s*((?:/|[A-Za-z][\\w+.-]*:/).*?)\\s*=\\s*[A-Za-z][\\w+.-]*:/", text);
    *to = drv_text_capture("=\\s*([A-Za-z][\\w+.-]*:/.*?)\\s*$", text);
    return *from && *to;
}

gboolean drv_mapping_check(const char *text, GError **error)
{
    g_autofree char *from = NULL, *to = NULL;
    g_auto(DrvUrl) parts = {0};

    if (!split_mapping(text, &from, &to))
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--map takes OLD=NEW, as in hdfs://old/warehouse=s3a://bucket/warehouse; NEW is a whole URL");
    if (!drv_url_parse(&parts, to, error))
        return drv_prefix(error, "--map: ");
    g_autofree char *filesystem = drv_url_split(to, NULL);
    return (filesystem && drv_scheme_of(to)->name) ||
           drv_fail(error, DRV_ERROR_USAGE, "--map: %s names no file system or bucket that drover knows", to);
}

static gboolean load_mappings(DrvHiveJob *job, GError **error)
{
    for (guint i = 0; job->prefixes && i < job->prefixes->len; i++) {
        g_autofree char *from = NULL, *to = NULL;
        split_mapping(job->prefixes->pdata[i], &from, &to);
        g_autofree char *normal = drv_url_normalize(to);
        Mapping *mapping = DRV_NEW(Mapping, drv_source_url(job, from), drv_target_url(job, normal));
        g_ptr_array_add(job->mappings, mapping);
        for (guint j = 0; j < i; j++) {
            const Mapping *other = job->mappings->pdata[j];
            if (g_str_equal(other->from, mapping->from) && !g_str_equal(other->to, mapping->to))
                return drv_fail(error, DRV_ERROR_USAGE, "--map sends one place to both %s and %s", other->to,
                                mapping->to);
        }
    }
    return TRUE;
}

/* The first of `job->filesystems` is the target's, or "". The second is where bare paths of the source lie. */
gboolean drv_filesystems_load(DrvHiveJob *job, GError **error)
{
    gboolean has_warehouse = job->target.metastore && !drv_metastore_is_glue(job->target.metastore);
    g_autoptr(DrvThrift) sample =
        has_warehouse ? drv_metastore_database(job->target.metastore, "default", error) : NULL;
    char *target = drv_url_split(drv_database_location(sample), NULL);

    job->mappings = g_ptr_array_new_with_free_func(free_mapping);
    job->filesystems = g_ptr_array_new_with_free_func(g_free);
    job->spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_ptr_array_add(job->filesystems, target ?: g_strdup(""));
    if (has_warehouse && !sample)
        return FALSE;
    add_database(job, "default", NULL); /* which this user may have no right to see */
    if (!add_database(job, job->source.database, error) || !add_setting(job, "hive.metastore.warehouse.dir", error) ||
        !add_setting(job, "hive.metastore.warehouse.external.dir", error))
        return FALSE;
    add_name_services(job, target);
    add(job, "file:/");
    for (guint i = 0; job->more_filesystems && i < job->more_filesystems->len; i++)
        add(job, job->more_filesystems->pdata[i]);
    return load_mappings(job, error);
}

void drv_filesystems_clear(DrvHiveJob *job)
{
    g_clear_pointer(&job->filesystems, g_ptr_array_unref);
    g_clear_pointer(&job->mappings, g_ptr_array_unref);
    g_clear_pointer(&job->spellings, g_hash_table_unref);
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
    DRV_GUARD(&drv_hive_side_original(&job->source)->mutex);
    if (!g_hash_table_contains(job->spellings, filesystem))
        g_hash_table_insert(job->spellings, g_strdup(filesystem), g_strdup(find_spelling(job, filesystem)));
    return g_hash_table_lookup(job->spellings, filesystem);
}

gboolean drv_is_on_source(DrvHiveJob *job, const char *url)
{
    g_autofree char *filesystem = drv_url_split(url, NULL);

    if (spelling_of(job, filesystem))
        return TRUE;
    g_autofree char *mapped = drv_mapped_url(job, url);
    return mapped != NULL;
}

char *drv_source_url(DrvHiveJob *job, const char *url)
{
    g_autofree char *path = NULL, *filesystem = drv_url_split(url, &path);

    if (!filesystem && *path != '/')
        return g_strdup(url ?: "");
    return g_strconcat(spelling_of(job, filesystem) ?: filesystem, *path ? path : "/", NULL);
}

/* The same bucket may be written s3:// or s3a://. */
static const char *below_prefix(const char *prefix, const char *url)
{
    const DrvScheme *first = drv_scheme_of(prefix), *second = drv_scheme_of(url);

    if (first->provider && first->provider == second->provider && strchr(url, ':'))
        return drv_url_below(strchr(prefix, ':'), strchr(url, ':'));
    return drv_url_below(prefix, url);
}

char *drv_mapped_url(DrvHiveJob *job, const char *url)
{
    const Mapping *best = NULL;
    const char *rest = NULL;

    if (!job->mappings || job->mappings->len == 0 || !url)
        return NULL;
    g_autofree char *source = drv_source_url(job, url);
    for (guint i = 0; i < job->mappings->len; i++) {
        const Mapping *each = job->mappings->pdata[i];
        const char *below = below_prefix(each->from, source);
        if (below && (!best || strlen(below) < strlen(rest))) {
            best = each;
            rest = below;
        }
    }
    if (!best)
        return NULL;
    return g_strconcat(best->to, *rest && !g_str_has_suffix(best->to, "/") ? "/" : "", rest, NULL);
}

char *drv_target_url(const DrvHiveJob *job, const char *url)
{
    gboolean is_hadoops = g_str_has_prefix(url, "s3a://") || g_str_has_prefix(url, "s3n://");

    if (is_hadoops && drv_metastore_is_glue(job->target.metastore))
        return g_strconcat("s3", strchr(url, ':'), NULL);
    return g_strdup(url);
}

gboolean drv_url_is_bucket(const char *url)
{
    return url && drv_scheme_of(url)->kind == DRV_STORE_BUCKET;
}
