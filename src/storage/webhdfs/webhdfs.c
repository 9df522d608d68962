#include "storage/webhdfs/webhdfs.h"

#include "base/path.h"
#include "base/units.h"
#include "storage/diagnostics.h"
#include "storage/hdfs/hdfs.h"
#include "storage/webhdfs/private.h"

static gboolean make_directories(DrvWebHdfs *self, const char *path, guint32 mode, GError **error)
{
    return drv_web_do(
        self->client, "PUT", "MKDIRS", path,
        DRV_QUERY("permission", DRV_DIGITS('o', mode & ~self->umask), "unmaskedpermission", DRV_DIGITS('o', mode)),
        error);
}

/* The NameNode would give new parents the same mode. */
static gboolean web_mkdir(DrvStorage *storage, const char *path, guint32 mode, GError **error)
{
    DrvWebHdfs *self = (DrvWebHdfs *)storage;
    g_autofree char *parent = drv_path_parent(path);

    if ((mode | self->umask) != 0777 && !make_directories(self, parent, 0777, error))
        return FALSE;
    return make_directories(self, path, mode, error);
}

/* The answer is "false" for a missing path, and for one that stays. */
static gboolean remove_path(DrvStorage *storage, const char *path, gboolean is_recursive, GError **error)
{
    DrvWebCall call = {"DELETE", "DELETE", path, .query = DRV_QUERY("recursive", is_recursive ? "true" : "false")};
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) reply = drv_web_call(drv_web_client_of(storage), &call, &local);
    g_autoptr(DrvEntry) left =
        reply && !drv_json_get_flag(reply, "boolean") ? drv_webhdfs_stat(storage, path, &local) : NULL;

    if (left)
        return drv_fail(error, DRV_ERROR_FAILED, "the server has declined to delete it");
    return !local || drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
}

static gboolean web_remove(DrvStorage *storage, const char *path, G_GNUC_UNUSED DrvEntryType type, GError **error)
{
    return remove_path(storage, path, FALSE, error);
}

static gboolean web_remove_tree(DrvStorage *storage, const char *path, GError **error)
{
    return remove_path(storage, path, TRUE, error);
}

static gboolean refuse_existing(gboolean replaces, GError **error)
{
    if (!replaces)
        return drv_fail(error, DRV_ERROR_EXISTS, "File exists");
    drv_error_set(error, DRV_ERROR_FAILED, "HttpFS cannot replace a file in one step");
    return drv_hint(error, "write through a NameNode's WebHDFS or hdfs://, or remove the old file first");
}

/* A large file's record is replaced before any of its bytes are sent, so a moment without it loses nothing. */
static gboolean is_journal_record(const char *path)
{
    return g_regex_match_simple("\\.drover/run-[0-9a-f]+/file-\\d+\\.json\\z", path, G_REGEX_RAW, 0);
}

/* HttpFS gives no reason. */
static gboolean explain_refusal(DrvStorage *storage, const char *from, const char *to, gboolean replaces,
                                GError **error)
{
    g_autoptr(DrvEntry) source = drv_webhdfs_stat(storage, from, error);
    g_autoptr(DrvEntry) occupant = source ? drv_webhdfs_stat(storage, to, error) : NULL;

    return occupant && refuse_existing(replaces, error);
}

static gboolean has_moved(DrvStorage *storage, const char *from, const char *to)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) source = drv_storage_find(storage, from, &error);
    g_autoptr(DrvEntry) target = source || error ? NULL : drv_storage_find(storage, to, NULL);

    return target != NULL;
}

/* Without its options, a rename onto a directory would move the path into that. */
static gboolean web_rename(DrvStorage *storage, const char *from, const char *to, gboolean replaces, GError **error)
{
    DrvWebHdfs *self = (DrvWebHdfs *)storage;
    DrvWebCall call = {"PUT", "RENAME", from,
                       .query = DRV_QUERY("destination", to, "renameoptions", replaces ? "OVERWRITE" : "NONE")};
    g_autoptr(GError) local = NULL;

    if (!g_utf8_validate(to, -1, NULL))
        return drv_fail(error, DRV_ERROR_FAILED, "HDFS takes only names in UTF-8");
    g_autoptr(DrvEntry) occupant = self->has_plain_rename ? drv_storage_find(storage, to, &local) : NULL;
    if (occupant && !(replaces && is_journal_record(to)))
        return refuse_existing(replaces, error);
    if (occupant && !remove_path(storage, to, FALSE, error))
        return FALSE;
    g_autoptr(json_t) reply = local ? NULL : drv_web_call(self->client, &call, &local);
    const json_t *answer = json_object_get(reply, "boolean");
    if (answer)
        self->has_plain_rename = TRUE;
    if ((reply && !json_is_false(answer)) || (call.was_repeated && has_moved(storage, from, to)))
        return TRUE;
    return local ? drv_propagate(error, &local) : explain_refusal(storage, from, to, replaces, error);
}

static gboolean web_snapshot(DrvStorage *storage, DrvSnapshotAction action, const char *path, const char *name,
                             GError **error)
{
    static const char *const ops[] = {[DRV_SNAPSHOT_ALLOW] = "ALLOWSNAPSHOT",
                                      [DRV_SNAPSHOT_DISALLOW] = "DISALLOWSNAPSHOT",
                                      [DRV_SNAPSHOT_CREATE] = "CREATESNAPSHOT",
                                      [DRV_SNAPSHOT_DELETE] = "DELETESNAPSHOT"};

    return drv_web_do(drv_web_client_of(storage), action == DRV_SNAPSHOT_DELETE ? "DELETE" : "PUT", ops[action], path,
                      DRV_QUERY("snapshotname", name), error);
}

static GStrv web_identify(DrvStorage *storage, const char *path)
{
    const DrvWebClient *client = drv_web_client_of(storage);
    GStrv names = g_strdupv(client->servers);

    for (char **name = names; *name; name++) {
        g_autofree char *server = *name, *root = g_strconcat("webhdfs://", server, client->prefix, NULL);
        *name = drv_path_join(root, path + 1);
    }
    return names;
}

static gboolean web_share(DrvStorage *storage, DrvSharing *sharing, GError **error)
{
    return drv_web_login_share(drv_web_client_of(storage), sharing, error);
}

static void web_free(DrvStorage *storage)
{
    g_clear_pointer(&((DrvWebHdfs *)storage)->client, drv_web_client_free);
}

static GStrv list_servers(DrvStorage *storage, G_GNUC_UNUSED char **description)
{
    return drv_conf_get(storage->conf, "drover.webhdfs.proxy") ? NULL : g_strdupv(drv_web_client_of(storage)->servers);
}

static char *log_in(DrvStorage *storage, G_GNUC_UNUSED const char *path, GError **error)
{
    g_autoptr(DrvEntry) root = drv_webhdfs_stat(storage, "/", error);

    return root ? drv_web_login_describe(drv_web_client_of(storage)) : NULL;
}

static const DrvDiagnostics diagnostics = {
    .servers = list_servers,
    .servers_name = "WebHDFS servers",
    .resolve_cure = "add it to DNS or /etc/hosts; if it is a name service, set HADOOP_CONF_DIR",
    .connect_cure = "check the HTTP port (often 9870, or 14000 for HttpFS), and any firewall",
    .log_in = log_in,
};

static const DrvStorageOps webhdfs_ops = {
    .caps = DRV_CAP_DIRECTORIES | DRV_CAP_RENAME | DRV_CAP_ATTRIBUTES | DRV_CAP_SNAPSHOTS | DRV_CAP_CLUSTER,
    .part_size = DRV_HDFS_PART_SIZE,
    .time_resolution = DRV_NS_PER_MS,
    .stat = drv_webhdfs_stat,
    .list = drv_webhdfs_list,
    .mkdir = web_mkdir,
    .remove = web_remove,
    .open = drv_webhdfs_open,
    .create = drv_webhdfs_create,
    .resume = drv_webhdfs_resume,
    .discard = drv_webhdfs_discard,
    .create_lock_file = drv_webhdfs_create_lock_file,
    .read_lock_file = drv_webhdfs_read_lock_file,
    .identify = web_identify,
    .free = web_free,
    .rename = web_rename,
    .set_attributes = drv_webhdfs_set_attributes,
    .snapshot = web_snapshot,
    .cluster = &drv_webhdfs_cluster_ops,
    .diagnostics = &diagnostics,
    .remove_tree = web_remove_tree,
    .is_open = drv_webhdfs_is_open,
    .get_acl = drv_webhdfs_get_acl,
    .share = web_share,
    .get_attributes = drv_webhdfs_get_attributes,
};

/* Hadoop keeps its trust store in a file of its own, beside core-site.xml. */
static gboolean load_ssl_conf(DrvConf *conf, GError **error)
{
    g_autofree char *first = g_strndup(drv_conf_files(conf), strcspn(drv_conf_files(conf), ","));
    g_autofree char *path =
        *first ? drv_path_sibling(first, drv_conf_get(conf, "hadoop.ssl.client.conf") ?: "ssl-client.xml") : NULL;

    return !path || !g_file_test(path, G_FILE_TEST_EXISTS) || drv_conf_load_file(conf, path, error);
}

static DrvStorage *store_new(const char *authority, gboolean has_tls, DrvConf *conf, GError **error)
{
    DrvWebHdfs *self =
        DRV_NEW(DrvWebHdfs,
                .base = {&webhdfs_ops, .url = g_strconcat(has_tls ? "swebhdfs://" : "webhdfs://", authority, NULL)});
    g_autoptr(DrvStorage) storage = &self->base;
    guint64 block_size = drv_conf_get_size(conf, "dfs.blocksize", 128 * DRV_MIB);

    self->block_size = CLAMP(block_size, 1, 1024 * DRV_GIB);
    self->replication = drv_conf_get_size(conf, "dfs.replication", 0);
    if (!drv_hdfs_read_umask(conf, &self->umask, error) || (has_tls && !load_ssl_conf(conf, error)))
        return NULL;
    self->client = drv_web_client_new(authority, has_tls, conf, error);
    return self->client ? g_steal_pointer(&storage) : NULL;
}

DrvStorage *drv_webhdfs_new(const char *authority, DrvConf *conf, GError **error)
{
    return store_new(authority, FALSE, conf, error);
}

DrvStorage *drv_swebhdfs_new(const char *authority, DrvConf *conf, GError **error)
{
    return store_new(authority, TRUE, conf, error);
}
