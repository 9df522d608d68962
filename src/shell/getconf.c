/* The verbs of hdfs getconf. */
#include "shell/shell.h"
#include "storage/location/url.h"

#define NAMENODE_PORT 8020

/* Hadoop has its defaults in its jars. These are the ones that scripts ask for. */
static const char *default_of(const char *key)
{
    static const char *const defaults[][2] = {
        {"fs.defaultFS", "file:///"},
        {"fs.trash.interval", "0"},
        {"fs.permissions.umask-mode", "022"},
        {"hadoop.security.authentication", "simple"},
        {"hadoop.rpc.protection", "authentication"},
        {"dfs.blocksize", "134217728"},
        {"dfs.replication", "3"},
        {"dfs.bytes-per-checksum", "512"},
        {"dfs.checksum.type", "CRC32C"},
        {"dfs.permissions.enabled", "true"},
        {"dfs.permissions.superusergroup", "supergroup"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(defaults); i++) {
        if (g_str_equal(key, defaults[i][0]))
            return defaults[i][1];
    }
    return NULL;
}

static gboolean run_key(DrvShell *shell, GError **error)
{
    const char *key = *shell->operands ?: *shell->verb->name == 'i' ? "dfs.hosts" : "dfs.hosts.exclude";
    const char *value = drv_conf_get(drv_stores_conf(shell->stores), key) ?: default_of(key);

    if (!value)
        return drv_fail(error, DRV_ERROR_FAILED, "Configuration %s is missing.", key) ||
               drv_hint(error, "drover knows the site's files and -D, and only the commonest of Hadoop's defaults");
    drv_shell_print(shell, "%s\n", value);
    return TRUE;
}

/* As in the stock tool, the address for services comes before the one for clients. */
static void add_address(DrvConf *conf, const char *suffix, GPtrArray *addresses)
{
    const char *address = drv_conf_getf(conf, "dfs.namenode.servicerpc-address%s", suffix)
                              ?: drv_conf_getf(conf, "dfs.namenode.rpc-address%s", suffix);

    if (address)
        g_ptr_array_add(addresses, g_strdup(address));
}

static void add_name_service(DrvConf *conf, const char *service, GPtrArray *addresses)
{
    const char *ids = drv_conf_getf(conf, "dfs.ha.namenodes.%s", service);
    g_auto(GStrv) names = g_strsplit(ids ?: " ", ",", -1);

    for (char **name = names; *name; name++) {
        g_autofree char *suffix = g_strconcat(".", service, ids ? "." : "", g_strstrip(*name), NULL);
        add_address(conf, suffix, addresses);
    }
}

static GPtrArray *find_namenodes(DrvConf *conf)
{
    GPtrArray *addresses = g_ptr_array_new_with_free_func(g_free);
    const char *listed = drv_conf_get(conf, "dfs.internal.nameservices") ?: drv_conf_get(conf, "dfs.nameservices");
    g_auto(GStrv) services = g_strsplit(listed ?: "", ",", -1);
    g_auto(DrvUrl) default_fs = {0};

    for (char **service = services; *service; service++)
        add_name_service(conf, g_strstrip(*service), addresses);
    if (addresses->len == 0)
        add_address(conf, "", addresses);
    gboolean is_url = drv_url_parse(&default_fs, drv_conf_get(conf, "fs.defaultFS") ?: "/", NULL);
    if (addresses->len == 0 && is_url && g_strcmp0(default_fs.scheme, "hdfs") == 0)
        g_ptr_array_add(addresses, g_strdup(default_fs.authority));
    return addresses;
}

static gboolean run_namenodes(DrvShell *shell, GError **error)
{
    g_autoptr(GPtrArray) addresses = find_namenodes(drv_stores_conf(shell->stores));

    if (addresses->len == 0)
        return drv_fail(error, DRV_ERROR_FAILED, "the configuration names no NameNode") ||
               drv_hint(error, "point HADOOP_CONF_DIR at the cluster's configuration");
    for (guint i = 0; i < addresses->len; i++) {
        guint16 port = NAMENODE_PORT;
        g_autofree char *host = drv_url_split_host(addresses->pdata[i], &port, error);
        if (!host)
            return FALSE;
        if (g_str_equal(shell->verb->name, "namenodes"))
            drv_shell_print(shell, "%s%c", host, i + 1 < addresses->len ? ' ' : '\n');
        else
            drv_shell_print(shell, "%s:%u\n", host, port);
    }
    return TRUE;
}

const DrvVerb drv_getconf_verbs[] = {
    {"confKey", "KEY", 1, 1, run_key, NULL, "Print the value of a key"},
    {"namenodes", "", 0, DRV_NO_OPERANDS, run_namenodes, NULL, "Print the hosts of the NameNodes"},
    {"nnRpcAddresses", "", 0, DRV_NO_OPERANDS, run_namenodes, NULL, "Print the RPC addresses of the NameNodes"},
    {"includeFile", "", 0, DRV_NO_OPERANDS, run_key, NULL, "Print the path of the list of admitted DataNodes"},
    {"excludeFile", "", 0, DRV_NO_OPERANDS, run_key, NULL, "Print the path of the list of excluded DataNodes"},
    {0},
};
