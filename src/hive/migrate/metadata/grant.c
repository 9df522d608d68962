#include "hive/migrate/metadata/grant.h"

enum { GRANT_OBJECT = 1, GRANT_PRINCIPAL, GRANT_PRINCIPAL_TYPE, GRANT_INFO, GRANT_AUTHORIZER };
enum { OBJECT_TYPE = 1, OBJECT_DATABASE, OBJECT_TABLE, OBJECT_VALUES, OBJECT_COLUMN, OBJECT_CATALOG };
enum { INFO_PRIVILEGE = 1, INFO_OPTION = 5 };
enum { DATABASE = 2, TABLE, PARTITION, COLUMN };
enum { USER = 1, ROLE, GROUP };

/* Takes `object`. */
static DrvThrift *list(DrvHiveSide *side, DrvThrift *object, GError **error)
{
    return drv_metastore_call(side->metastore, "list_privileges", drv_thrift_pack("3o", object), error);
}

/* Those on columns and partitions can be listed only one column or partition at a time, or for the whole metastore. */
static gboolean load_fine_grants(DrvHiveSide *side, GError **error)
{
    if (side->fine_grants)
        return TRUE;
    side->fine_grants = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    for (int i = 0; i < 3; i++) {
        DrvThrift *values = i == 2 ? drv_thrift_list_of(drv_thrift_new_text("")) : NULL;
        g_autoptr(GError) local = NULL;
        g_autoptr(DrvThrift) all = list(side, drv_thrift_pack("1i 4o", i == 0 ? PARTITION : COLUMN, values), &local);
        if (drv_hive_ends_run(local))
            return drv_propagate(error, &local);
        if (local)
            drv_warn("grants on columns and partitions are left out: %s", local->message);
        for (guint j = 0; j < drv_thrift_count(all); j++) {
            const DrvThrift *object = drv_thrift_get(drv_thrift_at(all, j), GRANT_OBJECT);
            if (g_strcmp0(drv_thrift_get_text(object, OBJECT_DATABASE), side->database) == 0)
                drv_thrift_add(side->fine_grants, drv_thrift_copy(drv_thrift_at(all, j)));
        }
    }
    return TRUE;
}

/* As in "SELECT on column a to role analysts". */
static char *describe(const DrvThrift *grant)
{
    const DrvThrift *object = drv_thrift_get(grant, GRANT_OBJECT), *info = drv_thrift_get(grant, GRANT_INFO);
    const DrvThrift *values = drv_thrift_get(object, OBJECT_VALUES);
    gint64 type = drv_thrift_get_number(grant, GRANT_PRINCIPAL_TYPE);
    GString *text = g_string_new(drv_thrift_get_text(info, INFO_PRIVILEGE));

    g_string_ascii_up(text);
    if (drv_thrift_get_text(object, OBJECT_COLUMN))
        g_string_append_printf(text, " on column %s", drv_thrift_get_text(object, OBJECT_COLUMN));
    for (guint i = 0; i < drv_thrift_count(values); i++)
        g_string_append_printf(text, "%s%s", i ? "/" : " in partition ",
                               drv_thrift_text(drv_thrift_at(values, i)) ?: "");
    g_string_append_printf(text, " to %s %s",
                           type == ROLE    ? "role"
                           : type == GROUP ? "group"
                                           : "user",
                           drv_thrift_get_text(grant, GRANT_PRINCIPAL) ?: "");
    if (drv_thrift_get_number(info, INFO_OPTION))
        g_string_append(text, " with grant option");
    return g_string_free(text, FALSE);
}

/* Hive also keeps a picture of Ranger's policies and of HDFS's modes as grants, which decide nothing. */
static void keep(GHashTable *grants, const DrvThrift *grant)
{
    if (!g_str_has_suffix(drv_thrift_get_text(grant, GRANT_AUTHORIZER) ?: "", "PolicyProvider"))
        g_hash_table_replace(grants, describe(grant), drv_thrift_copy(grant));
}

/* From the description of each grant to its record. */
static GHashTable *load(DrvHiveSide *side, const char *table, GError **error)
{
    g_autoptr(DrvThrift) own =
        list(side, drv_thrift_pack("1i 2s 3s", table ? TABLE : DATABASE, side->database, table), error);

    if (!own || (table && !load_fine_grants(side, error)))
        return NULL;
    GHashTable *grants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)drv_thrift_free);
    for (guint i = 0; i < drv_thrift_count(own); i++)
        keep(grants, drv_thrift_at(own, i));
    for (guint i = 0; table && i < drv_thrift_count(side->fine_grants); i++) {
        const DrvThrift *grant = drv_thrift_at(side->fine_grants, i);
        if (g_strcmp0(drv_thrift_get_text(drv_thrift_get(grant, GRANT_OBJECT), OBJECT_TABLE), table) == 0)
            keep(grants, grant);
    }
    return grants;
}

static gboolean send_grant(DrvHiveJob *job, const char *method, const DrvThrift *grant, const char *table,
                           GError **error)
{
    const char *catalog = drv_metastore_catalog(job->target.metastore, NULL, error);

    if (!catalog)
        return FALSE;
    DrvThrift *copy = drv_thrift_copy(grant), *object = drv_thrift_get(copy, GRANT_OBJECT);
    if (object && object->type == DRV_THRIFT_STRUCT) {
        drv_thrift_set_text(object, OBJECT_DATABASE, job->target.database);
        drv_thrift_set_text(object, OBJECT_TABLE, table);
        drv_thrift_set_text(object, OBJECT_CATALOG, catalog);
    }
    g_autoptr(DrvThrift) is_done = drv_metastore_call(
        job->target.metastore, method, drv_thrift_pack("1o", drv_thrift_pack("1o", drv_thrift_list_of(copy))), error);
    return is_done && (drv_thrift_number(is_done) || drv_fail(error, DRV_ERROR_FAILED, "the metastore declines it"));
}

/* Who is in a role is the target's to say, so none is made. */
static gboolean expect_principal(DrvHiveJob *job, const DrvThrift *grant, GError **error)
{
    const char *name = drv_thrift_get_text(grant, GRANT_PRINCIPAL) ?: "";

    if (drv_thrift_get_number(grant, GRANT_PRINCIPAL_TYPE) != ROLE)
        return TRUE;
    g_autoptr(DrvThrift) roles =
        drv_metastore_call(job->target.metastore, "get_role_names", drv_thrift_pack(""), error);
    for (guint i = 0; i < drv_thrift_count(roles); i++) {
        if (g_strcmp0(drv_thrift_text(drv_thrift_at(roles, i)), name) == 0)
            return TRUE;
    }
    return roles &&
           drv_fail(error, DRV_ERROR_FAILED, "the target has no such role; create it, and run the command again");
}

typedef struct {
    DrvHiveJob *job;
    DrvBaseline *baseline;
    const char *table, *label;
} Mirror;

static gboolean give(const Mirror *self, const char *words, const DrvThrift *grant, gboolean was_revoked,
                     GError **error)
{
    g_autoptr(GError) local = NULL;

    if (was_revoked)
        drv_error_set(&local, DRV_ERROR_FAILED, "it was revoked on the target");
    else if (expect_principal(self->job, grant, &local) &&
             drv_hive_step(self->job, "call", "grant_privileges %s: %s", self->label, words))
        send_grant(self->job, "grant_privileges", grant, self->table, &local);
    if (drv_hive_ends_run(local))
        return drv_propagate(error, &local);
    if (local) {
        drv_warn("%s: the grant of %s is not copied: %s", self->label, words, local->message);
        drv_report_add(self->job->report, "grants_not_copied", 1);
    } else {
        drv_baseline_note(self->baseline, words, "");
    }
    return TRUE;
}

static gboolean revoke_one(const Mirror *self, const char *words, const DrvThrift *grant, GError **error)
{
    if (drv_hive_step(self->job, "call", "revoke_privileges %s: %s", self->label, words) &&
        !send_grant(self->job, "revoke_privileges", grant, self->table, error))
        return drv_prefix(error, "cannot revoke %s, as the source has: ", words);
    drv_baseline_note(self->baseline, words, NULL);
    return TRUE;
}

static DrvItemState judge(DrvBaseline *baseline, const char *words, GHashTable *source, GHashTable *target)
{
    return drv_baseline_classify(baseline, words, g_hash_table_contains(source, words) ? "" : NULL,
                                 g_hash_table_contains(target, words) ? "" : NULL);
}

/* A metastore may keep its grants from a user who may move its tables. `*target` then stays NULL. */
static gboolean load_both(DrvHiveJob *job, const DrvHiveNames *names, const char *label, GHashTable **source,
                          GHashTable **target, GError **error)
{
    g_autoptr(GError) local = NULL;

    *source = load(&job->source, names ? names->source : NULL, &local);
    *target = *source ? load(&job->target, names ? names->target : NULL, &local) : NULL;
    if (drv_hive_ends_run(local))
        return drv_propagate(error, &local);
    if (local)
        drv_warn("%s: its grants are left out: %s", label, local->message);
    return TRUE;
}

gboolean drv_grants_mirror(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline, GError **error)
{
    g_autofree char *label = g_strconcat(job->source.database, names ? "." : NULL, names ? names->source : NULL, NULL);
    const Mirror self = {job, baseline, names ? names->target : NULL, label};
    g_autoptr(GHashTable) source = NULL, target = NULL;

    if (!load_both(job, names, label, &source, &target, error))
        return FALSE;
    g_autoptr(GList) keys = target ? drv_keys_of_both(source, target) : NULL;
    /* To revoke comes first, since a grant that gains or loses its option is both. */
    for (GList *each = keys; each; each = each->next) {
        const DrvThrift *grant = g_hash_table_lookup(target, each->data);
        if (grant && judge(baseline, each->data, source, target) == DRV_ITEM_BEHIND &&
            !revoke_one(&self, each->data, grant, error))
            return FALSE;
    }
    for (GList *each = keys; each; each = each->next) {
        if (!g_hash_table_contains(target, each->data) &&
            !give(&self, each->data, g_hash_table_lookup(source, each->data),
                  judge(baseline, each->data, source, target) == DRV_ITEM_DROPPED, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_grants_compare(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline, const char *label,
                            GError **error)
{
    g_autoptr(GHashTable) source = NULL, target = NULL;

    if (!load_both(job, names, label, &source, &target, error))
        return FALSE;
    g_autoptr(GList) keys = target ? drv_keys_of_both(source, target) : NULL;
    for (GList *each = keys; each; each = each->next) {
        DrvItemState state = judge(baseline, each->data, source, target);
        if (state != DRV_ITEM_EQUAL && state != DRV_ITEM_OWN)
            drv_hive_differ(job, "grant", label, "only the %s grants %s",
                            g_hash_table_contains(source, each->data) ? "source" : "target", (char *)each->data);
    }
    return TRUE;
}
