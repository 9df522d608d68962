#include "hive/migrate/metadata/grant.h"

/* Any other failure costs only the grants. */
static gboolean is_outage(const GError *error)
{
    return drv_hive_ends_run(error) || drv_error_is(error, DRV_ERROR_TRANSIENT);
}

static GHashTable *load_fine_grants(DrvMetastore *metastore, GError **error)
{
    g_autoptr(GHashTable) grants =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)drv_thrift_free);

    for (DrvFineGrants kind = 0; kind < DRV_FINE_GRANT_KINDS; kind++) {
        g_autoptr(GError) local = NULL;
        g_autoptr(DrvThrift) all = drv_metastore_fine_grants(metastore, kind, &local);
        if (is_outage(local))
            return drv_propagate_null(error, &local);
        if (local)
            drv_warn("grants on columns and partitions are left out: %s", local->message);
        for (guint j = 0; j < drv_thrift_count(all); j++) {
            const DrvThrift *object = drv_grant_object(drv_thrift_at(all, j));
            g_autofree char *label =
                g_strconcat(drv_grant_object_database(object) ?: "", ".", drv_grant_object_table(object), NULL);
            if (!g_hash_table_contains(grants, label))
                g_hash_table_insert(grants, g_strdup(label), drv_thrift_new_list(DRV_THRIFT_STRUCT));
            drv_thrift_add(g_hash_table_lookup(grants, label), drv_thrift_copy(drv_thrift_at(all, j)));
        }
    }
    return g_steal_pointer(&grants);
}

/* They are read once for the whole metastore. */
static GHashTable *fine_grants_of(DrvHiveSide *side, GError **error)
{
    DrvHiveSide *original = drv_hive_side_original(side);

    DRV_GUARD(&original->grants_mutex);
    original->fine_grants = original->fine_grants ?: load_fine_grants(side->metastore, error);
    return original->fine_grants;
}

/* As in "SELECT on column a to role analysts". */
static char *describe(const DrvThrift *grant)
{
    const DrvThrift *object = drv_grant_object(grant), *info = drv_grant_info(grant);
    const DrvThrift *values = drv_grant_object_partition(object);
    gint64 type = drv_grant_principal_type(grant);
    GString *text = g_string_new(drv_grant_info_privilege(info));

    g_string_ascii_up(text);
    if (drv_grant_object_column(object))
        g_string_append_printf(text, " on column %s", drv_grant_object_column(object));
    for (guint i = 0; i < drv_thrift_count(values); i++)
        g_string_append_printf(text, "%s%s", i ? "/" : " in partition ", drv_thrift_text_at(values, i));
    const char *kind = type == DRV_PRINCIPAL_ROLE ? "role" : type == DRV_PRINCIPAL_GROUP ? "group" : "user";
    g_string_append_printf(text, " to %s %s", kind, drv_grant_principal(grant) ?: "");
    if (drv_grant_info_has_option(info))
        g_string_append(text, " with grant option");
    return g_string_free(text, FALSE);
}

/* Hive also keeps a picture of Ranger's policies and of HDFS's modes as grants, which decide nothing. */
static void keep(GHashTable *grants, const DrvThrift *grant)
{
    if (!g_str_has_suffix(drv_grant_authorizer(grant) ?: "", "PolicyProvider"))
        g_hash_table_replace(grants, describe(grant), drv_thrift_copy(grant));
}

/* From the description of each grant to its record. */
static GHashTable *load(DrvHiveSide *side, const char *table, GError **error)
{
    g_autoptr(DrvThrift) own = drv_metastore_grants(side->metastore, side->database, table, error);

    GHashTable *fine_grants = own && table ? fine_grants_of(side, error) : NULL;
    g_autofree char *label = g_strconcat(side->database, ".", table, NULL);

    if (!own || (table && !fine_grants))
        return NULL;
    GHashTable *grants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)drv_thrift_free);
    for (guint i = 0; i < drv_thrift_count(own); i++)
        keep(grants, drv_thrift_at(own, i));
    const DrvThrift *fine = table ? g_hash_table_lookup(fine_grants, label) : NULL;
    for (guint i = 0; i < drv_thrift_count(fine); i++)
        keep(grants, drv_thrift_at(fine, i));
    return grants;
}

/* Who is in a role is the target's to say, so none is made. */
static gboolean expect_principal(DrvHiveJob *job, const DrvThrift *grant, GError **error)
{
    const char *name = drv_grant_principal(grant) ?: "";

    if (drv_grant_principal_type(grant) != DRV_PRINCIPAL_ROLE)
        return TRUE;
    g_auto(GStrv) roles = drv_metastore_role_names(job->target.metastore, error);
    if (roles && g_strv_contains((const char *const *)roles, name))
        return TRUE;
    return roles &&
           drv_fail(error, DRV_ERROR_FAILED, "the target has no such role; create it, and run the command again");
}

typedef struct {
    DrvHiveJob *job;
    DrvBaseline *baseline;
    const char *table, *label;
} Mirror;

static gboolean grant_one(const Mirror *self, const char *words, const DrvThrift *grant, gboolean was_revoked,
                          GError **error)
{
    g_autoptr(GError) local = NULL;

    if (was_revoked)
        drv_error_set(&local, DRV_ERROR_FAILED, "it was revoked on the target");
    else if (expect_principal(self->job, grant, &local) &&
             drv_hive_step(self->job, "call", "grant_privileges %s: %s", self->label, words))
        drv_metastore_send_grant(self->job->target.metastore, "grant_privileges", grant, self->job->target.database,
                                 self->table, &local);
    if (is_outage(local))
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
        !drv_metastore_send_grant(self->job->target.metastore, "revoke_privileges", grant, self->job->target.database,
                                  self->table, error))
        return drv_prefix(error, "cannot revoke %s, as the source has: ", words);
    drv_baseline_note(self->baseline, words, NULL);
    return TRUE;
}

static DrvItemState classify(DrvBaseline *baseline, const char *words, GHashTable *source, GHashTable *target)
{
    return drv_baseline_classify(baseline, words, g_hash_table_contains(source, words) ? "" : NULL,
                                 g_hash_table_contains(target, words) ? "" : NULL);
}

/* A metastore may keep its grants from a user who may move its tables. `*target` then stays NULL. */
static gboolean load_both(DrvHiveJob *job, const DrvHiveNames *names, const char *label, gboolean is_new,
                          GHashTable **source, GHashTable **target, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (drv_metastore_is_glue(job->target.metastore)) /* where IAM and Lake Formation say who may do what */
        return TRUE;
    *source = load(&job->source, names ? names->source : NULL, &local);
    if (*source)
        *target = is_new ? g_hash_table_new(g_str_hash, g_str_equal)
                         : load(&job->target, names ? names->target : NULL, &local);
    if (is_outage(local))
        return drv_propagate(error, &local);
    if (local)
        drv_warn("%s: its grants are left out: %s", label, local->message);
    return TRUE;
}

static gboolean mirror(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline, gboolean is_new,
                       GError **error)
{
    g_autofree char *label = g_strconcat(job->source.database, names ? "." : NULL, names ? names->source : NULL, NULL);
    const Mirror self = {job, baseline, names ? names->target : NULL, label};
    g_autoptr(GHashTable) source = NULL, target = NULL;

    if (!load_both(job, names, label, is_new, &source, &target, error))
        return FALSE;
    g_autoptr(GList) keys = target ? drv_keys_of_both(source, target) : NULL;
    /* To revoke comes first, since a grant that gains or loses its option is both. */
    for (GList *each = keys; each; each = each->next) {
        const DrvThrift *grant = g_hash_table_lookup(target, each->data);
        if (grant && classify(baseline, each->data, source, target) == DRV_ITEM_BEHIND &&
            !revoke_one(&self, each->data, grant, error))
            return FALSE;
    }
    for (GList *each = keys; each; each = each->next) {
        if (!g_hash_table_contains(target, each->data) &&
            !grant_one(&self, each->data, g_hash_table_lookup(source, each->data),
                       classify(baseline, each->data, source, target) == DRV_ITEM_DROPPED, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_grants_mirror(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline, GError **error)
{
    return mirror(job, names, baseline, FALSE, error);
}

gboolean drv_grants_announce(DrvHiveJob *job, const DrvHiveNames *names, GError **error)
{
    g_auto(DrvBaseline) empty = {.job = job, .items = json_object()};

    return mirror(job, names, &empty, TRUE, error);
}

gboolean drv_grants_compare(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline, const char *label,
                            GError **error)
{
    g_autoptr(GHashTable) source = NULL, target = NULL;

    if (!load_both(job, names, label, FALSE, &source, &target, error))
        return FALSE;
    g_autoptr(GList) keys = target ? drv_keys_of_both(source, target) : NULL;
    for (GList *each = keys; each; each = each->next) {
        DrvItemState state = classify(baseline, each->data, source, target);
        if (state != DRV_ITEM_EQUAL && state != DRV_ITEM_OWN)
            drv_hive_differ(job, "grant", label, "only the %s grants %s",
                            g_hash_table_contains(source, each->data) ? "source" : "target", (char *)each->data);
    }
    return TRUE;
}
