/* The exams of Hive and HBase. They change nothing. */
#include "doctor/exam.h"

#include "hbase/client/admin.h"
#include "hbase/client/registry.h"
#include "hive/access.h"
#include "hive/wire/metastore.h"

#define HIVE_CONF_CURE "mend the URL, or the hive-site.xml in HIVE_CONF_DIR"
#define HBASE_CONF_CURE "mend the hbase-site.xml in HBASE_CONF_DIR, or write hbase://ZOOKEEPER:PORT"

static DrvIdentity *prepare_hive(DrvExam *exam, GError **error)
{
    return drv_hive_load_conf(exam->conf, NULL, error) ? drv_identity_new(exam->conf, error) : NULL;
}

void drv_examine_metastore(DrvExam *exam, const char *url)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvIdentity) identity = prepare_hive(exam, &error);
    g_autoptr(DrvMetastore) metastore = identity ? drv_metastore_new(url, &error) : NULL;

    if (!metastore || !drv_metastore_configure(metastore, exam->conf, identity, &error)) {
        drv_exam_fail(exam, "configuration", error, HIVE_CONF_CURE);
        return;
    }
    drv_exam_pass_conf(exam, NULL);
    g_autofree char *warehouse = drv_metastore_setting(metastore, "hive.metastore.warehouse.dir", &error);
    if (warehouse)
        drv_exam_pass(exam, "login", "the metastore answers; its warehouse is %s", warehouse);
    else
        drv_exam_fail(exam, "login", error, "check the host, the port (often 9083), and hive.metastore.sasl.enabled");
}

void drv_examine_hive_server(DrvExam *exam, const char *url)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvIdentity) identity = prepare_hive(exam, &error);
    g_autoptr(DrvHiveServer) server = identity ? drv_hive_open_server(url, exam->password_file, &error) : NULL;

    if (!server) {
        drv_exam_fail(exam, "configuration", error, HIVE_CONF_CURE);
        return;
    }
    drv_hive_server_configure(server, exam->conf, identity);
    drv_exam_pass_conf(exam, NULL);
    gint64 asked = g_get_real_time(), time = 0;
    g_auto(GStrv) row = drv_hive_server_row(server, "SELECT current_user(), unix_timestamp()", NULL, &error);
    if (row && (g_strv_length(row) != 2 || !g_ascii_string_to_signed(row[1], 10, 0, G_MAXUINT32, &time, NULL)))
        drv_error_set(&error, DRV_ERROR_MALFORMED, "it gave an odd answer to a query");
    if (!row || error) {
        drv_exam_fail(exam, "login", error, "check the host, the port (often 10000), and the URL's options");
        return;
    }
    drv_exam_pass(exam, "login", "ran a query as %s", row[0]);
    drv_exam_judge_clock(exam, asked, time * DRV_SECOND);
}

static DrvHbase *open_hbase(DrvExam *exam, const char *url, GError **error)
{
    const char *start = strchr(url, ':') + 1;
    g_autofree char *quorum = g_strdup(start + strspn(start, "/"));
    char *znode = strchr(quorum, '/');

    if (strchr(quorum, '@')) {
        drv_error_set(error, DRV_ERROR_USAGE, "a URL may not hold a user name or password");
        return NULL;
    }
    if (znode && znode[1])
        drv_conf_set(exam->conf, "zookeeper.znode.parent", znode, DRV_CONF_DEFINED);
    if (znode)
        *znode = 0;
    if (*quorum)
        drv_conf_set(exam->conf, "hbase.client.zookeeper.quorum", quorum, DRV_CONF_DEFINED);
    drv_conf_set(exam->conf, "hbase.client.retries.number", "3", DRV_CONF_FINAL);
    return drv_hbase_load_conf(exam->conf, error) ? drv_hbase_new(exam->conf, error) : NULL;
}

void drv_examine_hbase(DrvExam *exam, const char *url)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvHbase) hbase = open_hbase(exam, url, &error);

    if (!(hbase ? drv_exam_pass_conf(exam, NULL) : drv_exam_fail(exam, "configuration", error, HBASE_CONF_CURE)))
        return;
    g_autofree char *id = drv_hbase_cluster_id(hbase, &error);
    g_autofree char *master = id ? drv_hbase_find_master(hbase, &error) : NULL;
    g_autofree char *meta = master ? drv_hbase_find_meta(hbase, &error) : NULL;
    if (!meta) {
        drv_exam_fail(exam, "registry", error, "check the quorum, zookeeper.znode.parent, and that HBase is running");
        return;
    }
    drv_exam_pass(exam, "registry", "cluster %s", id);
    char *servers[] = {master, g_str_equal(master, meta) ? NULL : meta, NULL};
    if (!drv_exam_resolve(exam, servers, "HBase names its servers by host; add them to DNS or /etc/hosts") ||
        !drv_exam_reach(exam, "connection", servers, "servers", "open the master's and the region servers' RPC ports"))
        return;
    g_autoptr(GPtrArray) tables = drv_admin_list_tables(hbase, &error);
    if (tables)
        drv_exam_pass(exam, "login", "the master shows this user %u table%s", tables->len, tables->len == 1 ? "" : "s");
    else
        drv_exam_fail(exam, "login", error, "check hbase.security.authentication, and run kinit if it is kerberos");
}
