#include "hive/migrate/metadata/database.h"

#include "hive/migrate/metadata/function.h"
#include "hive/migrate/metadata/grant.h"

#define COMMENT "comment"
#define PROPERTY "property "

/* From "comment" and "property KEY" to each value, which is borrowed. */
static GHashTable *describe(const DrvThrift *database)
{
    GHashTable *items = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const DrvThrift *map = drv_database_parameters(database);
    const char *comment = drv_database_comment(database);

    if (comment && *comment && g_strcmp0(drv_database_name(database), "default") != 0)
        g_hash_table_insert(items, g_strdup(COMMENT), (gpointer)comment);
    for (guint i = 0; i < drv_thrift_count(map); i += 2) {
        const char *key = drv_thrift_text_at(map, i);
        if (drv_database_parameter_travels(key))
            g_hash_table_insert(items, g_strconcat(PROPERTY, key, NULL), (gpointer)(drv_thrift_text_at(map, i + 1)));
    }
    return items;
}

static void report_altered(DrvHiveJob *job, const char *key, const char *source, const char *target)
{
    g_autoptr(GError) local = NULL;

    drv_error_set(&local, DRV_ERROR_FAILED,
                  "the target's database %s has its own %s, which is left as it is: %s on the source, %s on the target",
                  job->target.database, key, source, target);
    drv_error_set_hint(&local, "give both sides the same value");
    drv_report_error(job->report, job->source.database, local);
}

static gboolean mirror_properties(DrvHiveJob *job, const DrvWarehouse *warehouse, DrvBaseline *baseline, GError **error)
{
    g_autoptr(DrvThrift) model = drv_metastore_database(job->source.metastore, job->source.database, error);
    g_autoptr(DrvThrift) wanted = drv_thrift_copy(warehouse->database);
    g_autoptr(GHashTable) source = describe(model), target = describe(warehouse->database);
    g_autoptr(GList) keys = drv_keys_of_both(source, target), brought = NULL;

    if (!model)
        return FALSE;
    for (GList *each = keys; each; each = each->next) {
        const char *key = each->data, *value = g_hash_table_lookup(source, key),
                   *present = g_hash_table_lookup(target, key);
        DrvItemState state = drv_baseline_classify(baseline, key, value, present);
        gboolean is_comment = g_str_equal(key, COMMENT);
        if (state == DRV_ITEM_ALTERED)
            report_altered(job, key, value, present);
        /* A metastore ignores the removal of a comment. */
        if ((state != DRV_ITEM_BEHIND && state != DRV_ITEM_DROPPED) || (is_comment && !value))
            continue;
        if (is_comment)
            drv_database_set_comment(wanted, value);
        else
            drv_database_put(wanted, key + strlen(PROPERTY), value);
        brought = g_list_prepend(brought, (gpointer)key);
    }
    if (brought && drv_hive_step(job, "call", "alter_database %s", job->target.database) &&
        !drv_metastore_alter_database(job->target.metastore, wanted, error))
        return FALSE;
    for (GList *each = brought; each; each = each->next)
        drv_baseline_note(baseline, each->data, g_hash_table_lookup(source, each->data));
    return TRUE;
}

static gboolean mirror(DrvHiveJob *job, const DrvWarehouse *warehouse, DrvBaseline *baseline, GError **error)
{
    gboolean is_hives_work = job->method == DRV_HIVE_REPL;

    /* A backup may have grants that have been revoked since, so a database that was there gets only its functions. */
    if (job->source.backup.locate && warehouse->database && !warehouse->is_new)
        return drv_functions_mirror(job, warehouse, baseline, NULL, error);

    if (!is_hives_work && warehouse->database && !mirror_properties(job, warehouse, baseline, error))
        return FALSE;
    if (warehouse->database ? !drv_grants_mirror(job, NULL, baseline, error)
                            : job->dry_run && !drv_grants_announce(job, NULL, error))
        return FALSE;
    return is_hives_work || job->source.table || drv_functions_mirror(job, warehouse, baseline, NULL, error);
}

gboolean drv_database_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, GError **error)
{
    g_auto(DrvBaseline) baseline = {0};
    g_autoptr(GError) local = NULL;

    if (job->source.table && !warehouse->is_new)
        return TRUE;
    if (drv_baseline_load(&baseline, job, warehouse, NULL, &local)) {
        gboolean is_done = mirror(job, warehouse, &baseline, &local);
        drv_baseline_save(&baseline, is_done ? &local : NULL);
    }
    g_prefix_error(&local, "cannot migrate the database %s: ", job->source.database);
    if (drv_hive_ends_run(local) || drv_error_is(local, DRV_ERROR_LOCKED))
        return drv_propagate(error, &local);
    if (local)
        drv_report_error(job->report, job->source.database, local);
    return TRUE;
}

gboolean drv_database_compare(DrvHiveJob *job, const DrvWarehouse *warehouse, GError **error)
{
    g_auto(DrvBaseline) baseline = {0};
    g_autoptr(DrvThrift) model = drv_metastore_database(job->source.metastore, job->source.database, error);
    g_autoptr(GHashTable) source = describe(model), target = describe(warehouse->database);
    g_autoptr(GList) keys = drv_keys_of_both(source, target);

    if (!model || !drv_baseline_load(&baseline, job, warehouse, NULL, error))
        return FALSE;
    for (GList *each = keys; each; each = each->next) {
        const char *key = each->data, *value = g_hash_table_lookup(source, key),
                   *present = g_hash_table_lookup(target, key);
        DrvItemState state = drv_baseline_classify(&baseline, key, value, present);
        if (state != DRV_ITEM_EQUAL && state != DRV_ITEM_OWN && (value || !g_str_equal(key, COMMENT)))
            drv_hive_differ(job, "definition", job->target.database, "%s: %s on the source, %s on the target", key,
                            value ?: "none", present ?: "none");
    }
    return drv_grants_compare(job, NULL, &baseline, job->target.database, error) &&
           drv_functions_compare(job, &baseline, NULL, error);
}
