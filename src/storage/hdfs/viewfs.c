#include "storage/hdfs/viewfs.h"

#include "base/path.h"
#include "storage/hdfs/private.h"
#include "storage/location/url.h"

typedef struct {
    char *at; /* "/" for the fallback */
    DrvStorage *storage;
    char *path;
} Mount;

typedef struct {
    DrvStorage base;
    GArray *mounts;       /* of Mount */
    GHashTable *clusters; /* authority -> DrvStorage */
} View;

/* A path on the cluster that holds it. */
typedef struct {
    DrvStorage *storage;
    char *path;
} Target;

static void target_clear(Target *self)
{
    g_free(self->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)

static gboolean resolve(DrvStorage *storage, const char *path, Target *target, GError **error)
{
    const View *self = (View *)storage;
    const Mount *best = NULL;

    for (guint i = 0; i < self->mounts->len; i++) {
        const Mount *mount = &g_array_index(self->mounts, Mount, i);
        if (drv_path_below(mount->at, path) && (!best || strlen(mount->at) > strlen(best->at)))
            best = mount;
    }
    if (!best) {
        drv_error_set(error, DRV_ERROR_DENIED, "it lies under no mount point of %s", storage->url);
        return drv_hint(error, "add a link for it to fs.viewfs.mounttable, or choose a path under one");
    }
    *target = (Target){best->storage, drv_path_join(best->path, drv_path_below(best->at, path))};
    return TRUE;
}

/* The names in `path` that are mount points or lead to one. */
static GHashTable *mounted_names(DrvStorage *storage, const char *path)
{
    const View *self = (View *)storage;
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < self->mounts->len; i++) {
        const char *below = drv_path_below(path, g_array_index(self->mounts, Mount, i).at);
        if (below && *below)
            g_hash_table_add(names, g_strndup(below, strcspn(below, "/")));
    }
    return names;
}

static gboolean is_above_mounts(DrvStorage *storage, const char *path)
{
    g_autoptr(GHashTable) names = mounted_names(storage, path);

    return g_hash_table_size(names) > 0;
}

static DrvEntry at_path(const DrvEntry *entry, const char *path)
{
    DrvEntry moved = *entry;

    moved.path = path;
    moved.name = drv_path_name(path);
    return moved;
}

static DrvEntry *view_stat(DrvStorage *storage, const char *path, GError **error)
{
    g_auto(Target) target = {0};
    g_autoptr(DrvEntry) found = NULL;

    if (is_above_mounts(storage, path))
        found = drv_entry_copy(&(DrvEntry){.path = "", .name = "", .type = DRV_ENTRY_DIRECTORY, .mode = 0555});
    else if (resolve(storage, path, &target, error))
        found = drv_storage_stat(target.storage, target.path, error);
    else
        drv_error_recode(error, DRV_ERROR_NOT_FOUND);
    if (!found)
        return NULL;
    DrvEntry entry = at_path(found, path);
    return drv_entry_copy(&entry);
}

typedef struct {
    const char *directory;
    GHashTable *hidden;
    DrvListVisit visit;
    gpointer data;
} Listing;

static gboolean visit_mounted(const DrvEntry *entry, gpointer data, GError **error)
{
    const Listing *listing = data;
    g_autofree char *path = drv_path_join(listing->directory, entry->name);
    DrvEntry moved = at_path(entry, path);

    moved.name = strchr(path, 0) - strlen(entry->name);
    return g_hash_table_contains(listing->hidden, entry->name) || listing->visit(&moved, listing->data, error);
}

static gboolean view_list(DrvStorage *storage, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                          GError **error)
{
    g_autoptr(GHashTable) names = mounted_names(storage, path);
    g_autoptr(GList) keys = g_hash_table_get_keys(names);
    g_auto(Target) target = {0};
    g_autoptr(GError) local = NULL;

    for (const GList *key = keys; key; key = key->next) {
        g_autofree char *child = drv_path_join(path, key->data);
        g_autoptr(DrvEntry) entry = view_stat(storage, child, &local);
        if (entry ? !visit(entry, data, &local) : !drv_error_is(local, DRV_ERROR_NOT_FOUND))
            return drv_propagate(error, &local);
        g_clear_error(&local); /* a link to nothing */
    }
    if (!resolve(storage, path, &target, NULL))
        return keys || drv_fail(error, DRV_ERROR_NOT_FOUND, "No such file or directory");
    return drv_storage_list(target.storage, target.path, mode, visit_mounted, &(Listing){path, names, visit, data},
                            &local) ||
           (keys && drv_error_is(local, DRV_ERROR_NOT_FOUND)) || drv_propagate(error, &local);
}

static gboolean view_mkdir(DrvStorage *storage, const char *path, guint32 mode, GError **error)
{
    g_auto(Target) target = {0};

    return is_above_mounts(storage, path) ||
           (resolve(storage, path, &target, error) && drv_storage_mkdir_mode(target.storage, target.path, mode, error));
}

static gboolean view_remove(DrvStorage *storage, const char *path, DrvEntryType type, GError **error)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, error) && drv_storage_remove(target.storage, target.path, type, error);
}

static DrvReader *view_open(DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    g_auto(Target) target = {0};

    if (!resolve(storage, entry->path, &target, error))
        return NULL;
    DrvEntry moved = at_path(entry, target.path);
    return drv_storage_open(target.storage, &moved, error);
}

static gboolean view_checksum(DrvStorage *storage, const DrvEntry *entry, guint32 *crc, GError **error)
{
    g_auto(Target) target = {0};

    if (!resolve(storage, entry->path, &target, error))
        return FALSE;
    DrvEntry moved = at_path(entry, target.path);
    return drv_storage_checksum(target.storage, &moved, crc, error);
}

static DrvWriter *view_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error)
{
    g_auto(Target) target = {0};
    DrvWriteSpec moved = *spec;

    if (!resolve(storage, spec->path, &target, error))
        return NULL;
    moved.path = target.path;
    return handle ? drv_storage_resume(target.storage, &moved, handle, error)
                  : drv_storage_create(target.storage, &moved, error);
}

static DrvWriter *view_join(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error)
{
    g_auto(Target) target = {0};
    DrvWriteSpec moved = *spec;

    if (!resolve(storage, spec->path, &target, error))
        return NULL;
    moved.path = target.path;
    return drv_storage_join(target.storage, &moved, handle, error);
}

static DrvWriter *view_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error)
{
    return view_resume(storage, spec, NULL, error);
}

static gboolean view_discard(DrvStorage *storage, const char *path, const DrvHandle *handle, gint64 started,
                             GError **error)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, error) &&
           drv_storage_discard(target.storage, target.path, handle, started, error);
}

static DrvLockFile *view_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, error)
               ? drv_storage_create_lock_file(target.storage, target.path, holder, error)
               : NULL;
}

static gboolean view_read_lock_file(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, error) &&
           drv_storage_read_lock_file(target.storage, target.path, state, error);
}

static gboolean view_set_attributes(DrvStorage *storage, const char *path, const DrvAttributes *attributes,
                                    GError **error)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, error) &&
           drv_storage_set_attributes(target.storage, target.path, attributes, error);
}

static gboolean view_trash(DrvStorage *storage, const char *path, GError **error)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, error) && drv_storage_trash(target.storage, target.path, error);
}

static DrvStorage *view_resolve(DrvStorage *storage, const char *path, char **inner, GError **error)
{
    Target target = {0};

    resolve(storage, path, &target, error);
    *inner = target.path;
    return target.storage;
}

static gboolean view_rename(DrvStorage *storage, const char *from, const char *to, gboolean replaces, GError **error)
{
    g_auto(Target) source = {0};
    g_auto(Target) target = {0};

    if (!resolve(storage, from, &source, error) || !resolve(storage, to, &target, error))
        return FALSE;
    if (source.storage != target.storage)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the two paths are on different clusters");
    return (replaces ? drv_storage_rename : drv_storage_move)(source.storage, source.path, target.path, error);
}

static DrvWriter *view_append(DrvStorage *storage, const DrvWriteSpec *spec, GError **error)
{
    g_auto(Target) target = {0};
    DrvWriteSpec moved = *spec;

    if (!resolve(storage, spec->path, &target, error))
        return NULL;
    moved.path = target.path;
    return drv_storage_append(target.storage, &moved, error);
}

static gboolean view_remove_tree(DrvStorage *storage, const char *path, GError **error)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, error) && drv_storage_remove_tree(target.storage, target.path, error);
}

static gboolean view_snapshot(DrvStorage *storage, DrvSnapshotAction action, const char *path, const char *name,
                              GError **error)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, error) &&
           drv_storage_snapshot(target.storage, action, target.path, name, error);
}

static GStrv view_identify(DrvStorage *storage, const char *path)
{
    g_auto(Target) target = {0};

    return resolve(storage, path, &target, NULL) ? drv_storage_identify(target.storage, target.path)
                                                 : drv_storage_one_name(drv_path_join(storage->url, path + 1));
}

static void view_free(DrvStorage *storage)
{
    g_array_unref(((View *)storage)->mounts);
    g_hash_table_unref(((View *)storage)->clusters);
}

static gboolean view_share(DrvStorage *storage, DrvSharing *sharing, GError **error)
{
    g_autoptr(GList) clusters = g_hash_table_get_values(((View *)storage)->clusters);

    for (const GList *each = clusters; each; each = each->next) {
        if (!drv_hdfs_share(each->data, sharing, error))
            return FALSE;
    }
    return TRUE;
}

static const DrvStorageOps view_ops = {
    .caps = DRV_CAP_DIRECTORIES | DRV_CAP_CHECKSUM | DRV_CAP_ATTRIBUTES | DRV_CAP_TRASH | DRV_CAP_RENAME |
            DRV_CAP_APPEND | DRV_CAP_SNAPSHOTS | DRV_CAP_CLUSTER | DRV_CAP_SHARED_PARTS,
    .part_size = DRV_HDFS_PART_SIZE,
    .time_resolution = DRV_NS_PER_MS,
    .stat = view_stat,
    .list = view_list,
    .mkdir = view_mkdir,
    .remove = view_remove,
    .open = view_open,
    .create = view_create,
    .resume = view_resume,
    .join = view_join,
    .discard = view_discard,
    .create_lock_file = view_create_lock_file,
    .read_lock_file = view_read_lock_file,
    .identify = view_identify,
    .free = view_free,
    .checksum = view_checksum,
    .set_attributes = view_set_attributes,
    .trash = view_trash,
    .rename = view_rename,
    .append = view_append,
    .snapshot = view_snapshot,
    .remove_tree = view_remove_tree,
    .close_abandoned = drv_hdfs_close_abandoned,
    .get_attributes = drv_hdfs_get_attributes,
    .get_acl = drv_hdfs_get_acl,
    .is_open = drv_hdfs_is_open,
    .resolve = view_resolve,
    .cluster = &drv_hdfs_cluster_ops,
    .share = view_share,
};

static void mount_clear(gpointer data)
{
    g_free(((Mount *)data)->at);
    g_free(((Mount *)data)->path);
}

/* `setting` is what follows the table's name in a key. */
static gboolean add_mount(View *self, const char *setting, const char *value, DrvConf *conf, GError **error)
{
    gboolean is_root = g_str_equal(setting, "linkFallback") || g_str_equal(setting, "linkMergeSlash");
    g_auto(DrvUrl) url = {0};

    if (!is_root && !g_str_has_prefix(setting, "link."))
        return !g_str_has_prefix(setting, "link") ||
               drv_fail(error, DRV_ERROR_UNSUPPORTED, "this kind of link is not supported");
    if (!drv_url_parse(&url, value, error))
        return FALSE;
    if (g_strcmp0(url.scheme, "hdfs") != 0)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "only links to hdfs:// are supported");
    DrvStorage *cluster = g_hash_table_lookup(self->clusters, url.authority);
    if (!cluster) {
        cluster = drv_hdfs_new(url.authority, conf, error);
        if (!cluster)
            return FALSE;
        g_hash_table_insert(self->clusters, g_strdup(url.authority), cluster);
    }
    Mount mount = {drv_path_normalize(is_root ? "/" : setting + strlen("link.")), cluster,
                   drv_path_normalize(url.path)};
    g_array_append_val(self->mounts, mount);
    return TRUE;
}

static gboolean read_table(View *self, const char *table, DrvConf *conf, GError **error)
{
    table = *table ? table : drv_conf_get(conf, "fs.viewfs.mounttable.default.name.key") ?: "default";
    g_autofree char *prefix = g_strdup_printf("fs.viewfs.mounttable.%s.", table);
    g_auto(GStrv) keys = drv_conf_keys(conf, prefix);

    for (char **key = keys; *key; key++) {
        const char *value = drv_conf_get(conf, *key);
        if (value && !add_mount(self, *key + strlen(prefix), value, conf, error))
            return drv_prefix(error, "%s: ", *key);
    }
    if (self->mounts->len > 0)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "the configuration has no %slink.* entries", prefix);
    return drv_hint(error, "set HADOOP_CONF_DIR to the directory that holds the mount table");
}

DrvStorage *drv_viewfs_new(const char *table, DrvConf *conf, GError **error)
{
    View *self = g_new(View, 1);
    g_autoptr(DrvStorage) storage = &self->base;

    self->base = (DrvStorage){.ops = &view_ops, .url = g_strconcat("viewfs://", table, NULL)};
    self->mounts = g_array_new(FALSE, FALSE, sizeof(Mount));
    g_array_set_clear_func(self->mounts, mount_clear);
    self->clusters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)drv_storage_free);
    return read_table(self, table, conf, error) ? g_steal_pointer(&storage) : NULL;
}
