/* What drover doctor asks a cluster. */
#include "storage/diagnostics.h"

#include "hadoop/security/kerberos.h"
#include "storage/hdfs/private.h"

#define REPORT_LIVE 2

static GStrv namenodes(DrvStorage *storage, G_GNUC_UNUSED char **description)
{
    return drv_namenode_names(((DrvHdfs *)storage)->namenode, NULL);
}

static char *describe_login(DrvStorage *storage)
{
    const DrvHdfs *self = (DrvHdfs *)storage;
    guint current = 0;
    g_auto(GStrv) names = drv_namenode_names(self->namenode, &current);
    g_auto(GStrv) services = drv_namenode_services(self->namenode);
    g_autofree char *user = drv_identity_user(self->identity);

    if (!drv_namenode_is_secure(self->namenode))
        return g_strdup_printf("%s at %s, without authentication", user, names[current]);
    const DrvToken *token = drv_tokens_find(self->identity->tokens, DRV_HDFS_TOKEN, (const char *const *)services);
    g_autofree char *name = token ? drv_token_owner(token) : drv_kerberos_client(self->identity);
    const char *proxy = token ? NULL : self->identity->proxy_user;
    return g_strdup_printf("%s%s%s at %s, by %s", name ?: user, proxy ? " for " : "", proxy ?: "", names[current],
                           token                    ? "a delegation token"
                           : self->identity->keytab ? "Kerberos, from a keytab"
                                                    : "Kerberos, from the ticket cache");
}

/* Anyone who is let in may look at the root. */
static char *log_in(DrvStorage *storage, G_GNUC_UNUSED const char *path, GError **error)
{
    g_autoptr(DrvEntry) root = drv_storage_stat(storage, "/", error);

    return root ? describe_login(storage) : NULL;
}

static void add_nodes(const DrvHdfs *self, GHashTable *addresses, Hdfs__DatanodeInfo *const *nodes, gsize count)
{
    for (gsize i = 0; i < count; i++) {
        const char *host = drv_datanodes_host(self->datanodes, nodes[i]);
        g_hash_table_add(addresses, drv_socket_address(host, nodes[i]->id->xfer_port));
    }
}

static GStrv list_of(GHashTable *addresses)
{
    g_autofree gpointer *keys = g_hash_table_get_keys_as_array(addresses, NULL);

    return g_strdupv((char **)keys);
}

/* Some releases tell that to the superuser alone. */
static GStrv live_datanodes(DrvStorage *storage, GError **error)
{
    const DrvHdfs *self = (DrvHdfs *)storage;
    g_autoptr(GHashTable) addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Hdfs__GetDatanodeReportRequest call = {DRV_MESSAGE(hdfs__get_datanode_report_request), .type = REPORT_LIVE};

    DRV_AUTO_MESSAGE Hdfs__DatanodeInfos *reply =
        drv_namenode_call(self->namenode, "getDatanodeReport", &call, &hdfs__datanode_infos__descriptor, error);
    if (!reply)
        return NULL;
    add_nodes(self, addresses, reply->datanodes, reply->n_datanodes);
    return list_of(addresses);
}

static GStrv datanodes(DrvStorage *storage, const char *path, GError **error)
{
    if (!path)
        return live_datanodes(storage, error);
    DrvHdfs *self = (DrvHdfs *)storage;
    g_autoptr(GHashTable) addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *reply = drv_hdfs_locate(self, path, 0, error);

    for (gsize i = 0; reply && i < reply->locations->n_blocks; i++)
        add_nodes(self, addresses, reply->locations->blocks[i]->locs, reply->locations->blocks[i]->n_locs);
    return reply ? list_of(addresses) : NULL;
}

const DrvDiagnostics drv_hdfs_diagnostics = {
    .servers = namenodes,
    .servers_name = "NameNodes",
    .resolve_cure = "add it to DNS or /etc/hosts; if it is a name service, set HADOOP_CONF_DIR",
    .connect_cure = "check that the NameNode runs, its RPC port (often 8020), and any firewall",
    .log_in = log_in,
    .datanodes = datanodes,
    .start_checksum = drv_hdfs_ask_checksum,
};
