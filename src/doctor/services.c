/* The checks of Hive and HBase. They change nothing. */
#include "doctor/doctor.h"

#include "hbase/client/admin/admin.h"
#include "hbase/client/rpc/registry.h"
#include "hive/client/settings.h"
#include "hive/client/calls.h"

#define HIVE_CONF_CURE "mend the URL, or the hive-site.xml in HIVE_CONF_DIR"
#define HBASE_CONF_CURE "mend the hbase-site.xml in HBASE_CONF_DIR, or write hbase://ZOOKEEPER:PORT"

static DrvIdentity *prepare_hive(DrvDoctor *doctor, GError **error)
{
    return drv_hive_load_conf(doctor->conf, NULL, error) ? drv_identity_new(doctor->conf, error) : NULL;
}

void drv_doctor_check_metastore(DrvDoctor *doctor, const char *url)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvIdentity) identity = prepare_hive(doctor, &error);
    g_autoptr(DrvMetastore) metastore = identity ? drv_metastore_new(url, &error) : NULL;

    if (!metastore || !drv_metastore_configure(metastore, doctor->conf, identity, &error)) {
        drv_doctor_fail(doctor, "configuration", error, HIVE_CONF_CURE);
        return;
    }
    drv_doctor_pass_conf(doctor, NULL);
    g_autofree char *warehouse = drv_metastore_setting(metastore, "hive.metastore.warehouse.dir", &error);
    if (warehouse)
        drv_doctor_pass(doctor, "login", "the metastore answers; its warehouse is %s", warehouse);
    else
        drv_doctor_fail(doctor, "login", error,
                        "check the host, the port (often 9083), and hive.metastore.sasl.enabled");
}

void drv_doctor_check_hive_server(DrvDoctor *doctor, const char *url)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvIdentity) identity = prepare_hive(doctor, &error);
    g_autoptr(DrvHiveServer) server = identity ? drv_hive_open_server(url, doctor->password_file, &error) : NULL;

    if (!server) {
        drv_doctor_fail(doctor, "configuration", error, HIVE_CONF_CURE);
        return;
    }
    drv_hive_server_configure(server, doctor->conf, identity);
    drv_doctor_pass_conf(doctor, NULL);
    gint64 asked = g_get_real_time(), time = 0;
    g_auto(GStrv) row = drv_hive_server_row(server, "SELECT current_user(), unix_timestamp()", NULL, &error);
    if (row && (g_strv_length(row) != 2 || !g_ascii_string_to_signed(row[1], 10, 0, G_MAXUINT32, &time, NULL)))
        drv_error_set(&error, DRV_ERROR_MALFORMED, "it gave an odd answer to a query");
    if (!row || error) {
        drv_doctor_fail(doctor, "login", error, "check the host, the port (often 10000), and the URL's options");
        return;
    }
    drv_doctor_pass(doctor, "login", "ran a query as %s", row[0]);
    drv_doctor_judge_clock(doctor, asked, time * DRV_SECOND);
}

static DrvHbase *open_hbase(DrvDoctor *doctor, const char *url, GError **error)
{
    const char *start = strchr(url, ':') + 1;
    g_autofree char *quorum = g_strdup(start + strspn(start, "/"));
    char *znode = strchr(quorum, '/');

    if (strchr(quorum, '@'))
        return drv_fail_null(error, DRV_ERROR_USAGE, "a URL may not hold a user name or password");
    if (znode && znode[1])
        drv_conf_set(doctor->conf, "zookeeper.znode.parent", znode, DRV_CONF_DEFINED);
    if (znode)
        *znode = 0;
    if (*quorum)
        drv_conf_set(doctor->conf, "hbase.client.zookeeper.quorum", quorum, DRV_CONF_DEFINED);
    drv_conf_set(doctor->conf, "hbase.client.retries.number", "3", DRV_CONF_FINAL);
    return drv_hbase_load_conf(doctor->conf, NULL, error) ? drv_hbase_new(doctor->conf, error) : NULL;
}

void drv_doctor_check_hbase(DrvDoctor *doctor, const char *url)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvHbase) hbase = open_hbase(doctor, url, &error);

    if (!(hbase ? drv_doctor_pass_conf(doctor, NULL)
                : drv_doctor_fail(doctor, "configuration", error, HBASE_CONF_CURE)))
        return;
    g_autofree char *id = drv_hbase_cluster_id(hbase, &error);
    g_autofree char *master = id ? drv_hbase_find_master(hbase, &error) : NULL;
    g_autofree char *meta = master ? drv_hbase_find_meta(hbase, &error) : NULL;
    if (!meta) {
        drv_doctor_fail(doctor, "registry", error,
                        "check the quorum, zookeeper.znode.parent, and that HBase is running");
        return;
    }
    drv_doctor_pass(doctor, "registry", "cluster %s", id);
    char *servers[] = {master, g_str_equal(master, meta) ? NULL : meta, NULL};
    if (!drv_doctor_resolve(doctor, servers, "HBase names its servers by host; add them to DNS or /etc/hosts") ||
        !drv_doctor_reach(doctor, "connection", servers, "servers",
                          "open the master's and the region servers' RPC ports"))
        return;
    guint tables = 0;
    if (drv_admin_count_tables(hbase, &tables, &error))
        drv_doctor_pass(doctor, "login", "the master shows this user %u table%s", tables, tables == 1 ? "" : "s");
    else
        drv_doctor_fail(doctor, "login", error, "check hbase.security.authentication, and run kinit if it is kerberos");
}
