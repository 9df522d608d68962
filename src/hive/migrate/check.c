#include "hive/commands.h"

static gboolean is_true(const char *value)
{
    return g_ascii_strcasecmp(value, "true") == 0;
}

static gboolean is_db_manager(const char *value)
{
    return g_str_has_suffix(value, ".DbTxnManager");
}

static gboolean is_positive(const char *value)
{
    return g_ascii_strtoll(value, NULL, 10) > 0;
}

typedef struct {
    const char *key, *wanted, *consequence;
    gboolean (*is_right)(const char *value);
    enum { SERVER, METASTORE, EITHER } reader; /* whose value counts */
} Setting;

static const Setting settings[] = {
    {"hive.support.concurrency", "true", "Hive takes no locks, and refuses every query on a transactional table",
     is_true, SERVER},
    {"hive.txn.manager", "org.apache.hadoop.hive.ql.lockmgr.DbTxnManager",
     "Hive can neither read nor write a transactional table", is_db_manager, SERVER},
    {"hive.compactor.initiator.on", "true on one metastore",
     "no compaction starts by itself, so deltas pile up and queries slow down", is_true, METASTORE},
    {"hive.compactor.worker.threads", "above 0", "compactions wait for ever, so deltas pile up and queries slow down",
     is_positive, EITHER},
};

static char *read_setting(const DrvHiveSide *side, const Setting *setting, GError **error)
{
    if (!side->server || (side->metastore && setting->reader == METASTORE))
        return drv_metastore_setting(side->metastore, setting->key, error);
    g_autofree char *value = drv_hive_server_setting(side->server, setting->key, error);
    if (value && side->metastore && setting->reader == EITHER && !setting->is_right(value))
        return drv_metastore_setting(side->metastore, setting->key, error);
    return g_steal_pointer(&value);
}

static char *complain(const Setting *setting, const char *value)
{
    return g_strdup_printf("is %s, not %s: %s", *value ? value : "unset", setting->wanted, setting->consequence);
}

gboolean drv_hive_check(DrvHiveJob *job, GError **error)
{
    for (const Setting *setting = settings; setting < settings + G_N_ELEMENTS(settings); setting++) {
        g_autofree char *value = read_setting(&job->target, setting, error);
        if (!value)
            return FALSE;
        g_autofree char *complaint = setting->is_right(value) ? NULL : complain(setting, value);
        drv_report_add(job->report, "settings_right", !complaint);
        if (complaint)
            drv_hive_differ(job, "wrong", setting->key, "%s", complaint);
        else
            drv_report_result(job->report, "setting",
                              json_pack("{s:s, s:o}", "key", setting->key, "value", drv_json_text(value)),
                              "%-8s %s = %s", "right", setting->key, value);
    }
    return TRUE;
}

gboolean drv_hive_preflight(DrvHiveJob *job, GError **error)
{
    if (!job->target.has_write_ids)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "a target of Hive 1 or 2 is not supported");
    for (const Setting *setting = settings; setting < settings + G_N_ELEMENTS(settings); setting++) {
        g_autofree char *value = read_setting(&job->target, setting, error);
        if (!value)
            return FALSE;
        g_autofree char *complaint = setting->is_right(value) ? NULL : complain(setting, value);
        if (complaint && setting->reader == SERVER)
            return drv_hive_refuse(error,
                                   job->target.server ? "correct the setting; see drover hive check"
                                                      : "this is the metastore's value; if HiveServer2 has another, "
                                                        "give --to-server",
                                   "the target's %s %s", setting->key, complaint);
        if (complaint)
            drv_warn("the target's %s %s", setting->key, complaint);
    }
    return TRUE;
}
