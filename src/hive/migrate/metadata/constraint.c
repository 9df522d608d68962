#include "hive/migrate/metadata/constraint.h"

/* The ids are those of a constraint's rows, of which it has one for each column. */
typedef struct {
    const char *words, *get, *add;
    const char *request; /* for the database, the table and the catalog */
    int database, table, name, catalog;
    int column; /* 0 where a constraint need have none */
} Kind;

enum { PARENT_DATABASE = 1, PARENT_TABLE = 2, PARENT_KEY = 11 };

static const Kind kinds[] = {
    {"primary key", "get_primary_keys", "add_primary_key", "1s 2s 3s", 1, 2, 5, 9, 3},
    {"unique", "get_unique_constraints", "add_unique_constraint", "2s 3s 1s", 2, 3, 6, 1, 4},
    {"not null", "get_not_null_constraints", "add_not_null_constraint", "2s 3s 1s", 2, 3, 5, 1, 4},
    {"default", "get_default_constraints", "add_default_constraint", "2s 3s 1s", 2, 3, 6, 1, 4},
    {"check", "get_check_constraints", "add_check_constraint", "2s 3s 1s", 2, 3, 6, 1, 0},
    {"foreign key", "get_foreign_keys", "add_foreign_key", "3s 4s 5s", 4, 5, 10, 15, 6},
};
static const Kind *const foreign = &kinds[G_N_ELEMENTS(kinds) - 1];

static char *describe(const Kind *kind, const DrvThrift *rows)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < drv_thrift_count(rows); i++) {
        const DrvThrift *row = drv_thrift_at(rows, i);
        GString *line = g_string_new(NULL);
        for (guint j = 0; j < drv_thrift_count(row); j++) {
            const DrvThrift *field = drv_thrift_at(row, j);
            if (field->id == kind->database || field->id == kind->table || field->id == kind->name ||
                field->id == kind->catalog || (kind == foreign && field->id == PARENT_KEY))
                continue;
            if (drv_thrift_text(field))
                g_string_append_printf(line, " %s", field->bytes);
            else
                g_string_append_printf(line, " %" G_GINT64_FORMAT, drv_thrift_number(field));
        }
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
    g_ptr_array_sort(lines, drv_hive_compare_texts);
    g_ptr_array_add(lines, NULL);
    g_autofree char *text = g_strjoinv(",", (char **)lines->pdata);
    return g_strconcat(kind->words, text, NULL);
}

static void translate(const DrvHiveJob *job, const DrvHiveNames *names, const Kind *kind, DrvThrift *row)
{
    drv_thrift_set_text(row, kind->database, job->target.database);
    drv_thrift_set_text(row, kind->table, names->target);
    if (kind != foreign || g_strcmp0(drv_thrift_get_text(row, PARENT_DATABASE), job->source.database) != 0)
        return;
    drv_thrift_set_text(row, PARENT_DATABASE, job->target.database);
    if (g_strcmp0(drv_thrift_get_text(row, PARENT_TABLE), names->source) == 0)
        drv_thrift_set_text(row, PARENT_TABLE, names->target);
}

static int compare_fields(gconstpointer a, gconstpointer b)
{
    return (*(DrvThrift *const *)a)->id - (*(DrvThrift *const *)b)->id;
}

/* From each constraint's description to the list of its rows, as they would be on the target. */
static GHashTable *load(DrvHiveJob *job, DrvHiveSide *side, const DrvHiveNames *names, const Kind *kind, GError **error)
{
    gboolean is_source = side == &job->source;
    const char *catalog = drv_metastore_catalog(side->metastore, NULL, error);
    const char *target_catalog = catalog ? drv_metastore_catalog(job->target.metastore, NULL, error) : NULL;

    if (!target_catalog)
        return NULL;
    DrvThrift *request =
        drv_thrift_pack(kind->request, side->database, is_source ? names->source : names->target, catalog);
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvThrift) reply = drv_metastore_call(side->metastore, kind->get, drv_thrift_pack("1o", request), &local);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

    if (!reply && !drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return g_propagate_error(error, g_steal_pointer(&local)), NULL;
    for (guint i = 0; i < drv_thrift_count(drv_thrift_get(reply, 1)); i++) {
        DrvThrift *row = drv_thrift_at(drv_thrift_get(reply, 1), i);
        char *name = (char *)drv_thrift_get_text(row, kind->name);
        if (!name)
            continue;
        if (is_source)
            translate(job, names, kind, row);
        drv_thrift_set_text(row, kind->catalog, target_catalog);
        g_ptr_array_sort(row->items, compare_fields);
        if (!g_hash_table_contains(by_name, name))
            g_hash_table_insert(by_name, name, drv_thrift_new_list(DRV_THRIFT_STRUCT));
        drv_thrift_add(g_hash_table_lookup(by_name, name), drv_thrift_copy(row));
    }
    GHashTable *all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)drv_thrift_free);
    g_autoptr(GList) lists = g_hash_table_get_values(by_name);
    for (GList *each = lists; each; each = each->next)
        g_hash_table_replace(all, describe(kind, each->data), each->data);
    return all;
}

/* The descriptions in `some` that `others` lacks. */
static GList *only_in(GHashTable *some, GHashTable *others)
{
    GList *found = NULL;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, some);
    for (gpointer key = NULL; g_hash_table_iter_next(&iterator, &key, NULL);) {
        if (!g_hash_table_contains(others, key))
            found = g_list_prepend(found, key);
    }
    return g_list_sort(found, (GCompareFunc)strcmp);
}

static gboolean send_rows(DrvHiveJob *job, const Kind *kind, const DrvThrift *rows, GError **error)
{
    return drv_metastore_call_void(job->target.metastore, kind->add, drv_thrift_pack("1o", drv_thrift_pack("1O", rows)),
                                   error);
}

/* Hive 3 wants a name to be unique in the whole metastore. Without one, it makes one up. */
static gboolean add(DrvHiveJob *job, const Kind *kind, DrvThrift *rows, GError **error)
{
    if (send_rows(job, kind, rows, NULL))
        return TRUE;
    for (guint i = 0; i < drv_thrift_count(rows); i++)
        drv_thrift_set(drv_thrift_at(rows, i), kind->name, NULL);
    return send_rows(job, kind, rows, error);
}

static gboolean add_foreign(DrvHiveJob *job, DrvThrift *rows, GError **error)
{
    const char *database = drv_thrift_get_text(drv_thrift_at(rows, 0), PARENT_DATABASE) ?: "";
    const char *table = drv_thrift_get_text(drv_thrift_at(rows, 0), PARENT_TABLE) ?: "";
    g_autoptr(DrvThrift) parent = NULL;

    if (!drv_metastore_find_table(job->target.metastore, database, table, &parent, error))
        return FALSE;
    if (!parent)
        drv_warn("a foreign key is left out until the target has %s.%s and the command is run again", database, table);
    return !parent || add(job, foreign, rows, error);
}

static const char *name_of(const Kind *kind, const DrvThrift *rows)
{
    return drv_thrift_get_text(drv_thrift_at(rows, 0), kind->name);
}

static gboolean bring(DrvHiveJob *job, const Kind *kind, DrvThrift *rows, GError **error)
{
    return !drv_hive_step(job, "call", "%s %s", kind->add, name_of(kind, rows)) ||
           (kind == foreign ? add_foreign(job, rows, error) : add(job, kind, rows, error));
}

static gboolean drop(DrvHiveJob *job, const char *table, const char *name, GError **error)
{
    return !drv_hive_step(job, "call", "drop_constraint %s", name) ||
           drv_metastore_call_void(
               job->target.metastore, "drop_constraint",
               drv_thrift_pack("1o", drv_thrift_pack("1s 2s 3s", job->target.database, table, name)), error);
}

/* Hive 3 forgets a constraint's column when the table's columns are altered. */
static gboolean has_lost_column(G_GNUC_UNUSED gpointer description, gpointer rows, gpointer data)
{
    const Kind *kind = data;

    return kind->column && !drv_thrift_get(drv_thrift_at(rows, 0), kind->column);
}

/* Such a one of the source's cannot be copied. One of its name that the target has stands for it. */
static void replace_lost(const Kind *kind, GHashTable *wanted, GHashTable *present, gboolean warns)
{
    for (DrvThrift *rows = NULL; (rows = g_hash_table_find(wanted, has_lost_column, (gpointer)kind));) {
        g_autofree char *name = g_strdup(name_of(kind, rows)), *description = describe(kind, rows);
        gboolean is_there = FALSE;
        GHashTableIter iterator;
        g_hash_table_remove(wanted, description);
        g_hash_table_iter_init(&iterator, present);
        for (gpointer key = NULL, value = NULL; g_hash_table_iter_next(&iterator, &key, &value);) {
            if (g_strcmp0(name_of(kind, value), name) != 0 || has_lost_column(key, value, (gpointer)kind))
                continue;
            g_hash_table_replace(wanted, g_strdup(key), drv_thrift_copy(value));
            is_there = TRUE;
        }
        if (warns && !is_there)
            drv_warn("the constraint %s is left out, since the source's metastore has lost its column", name);
    }
}

/* A foreign key goes with the table that it refers to, so to lack one is not the target's doing. */
static gboolean expect_unaltered(DrvBaseline *baseline, const Kind *kind, GHashTable *wanted, GHashTable *present,
                                 GError **error)
{
    g_autoptr(GList) keys =
        g_hash_table_find(present, has_lost_column, (gpointer)kind) ? NULL : drv_keys_of_both(wanted, present);

    for (GList *each = keys; each; each = each->next) {
        DrvItemState state =
            drv_baseline_classify(baseline, each->data, g_hash_table_contains(wanted, each->data) ? "" : NULL,
                                  g_hash_table_contains(present, each->data) ? "" : NULL);
        if (state == DRV_ITEM_OWN || (state == DRV_ITEM_DROPPED && kind != foreign))
            return drv_hive_refuse(error, "undo that, or make the same change on the source",
                                   "the target was altered, and is left as it is: a %s constraint was %s there",
                                   kind->words, state == DRV_ITEM_OWN ? "added" : "dropped");
    }
    return TRUE;
}

static gboolean mirror(DrvHiveJob *job, const DrvHiveNames *names, const Kind *kind, DrvBaseline *baseline,
                       gboolean only_checks, GError **error)
{
    g_autoptr(GHashTable) wanted = load(job, &job->source, names, kind, error);
    g_autoptr(GHashTable) present = wanted ? load(job, &job->target, names, kind, error) : NULL;

    if (!present)
        return FALSE;
    replace_lost(kind, wanted, present, baseline && !only_checks);
    if (baseline && !expect_unaltered(baseline, kind, wanted, present, error))
        return FALSE;
    if (only_checks)
        return TRUE;
    g_autoptr(GList) extra = only_in(present, wanted), missing = only_in(wanted, present);
    for (GList *each = extra; each; each = each->next) {
        if (!drop(job, names->target, name_of(kind, g_hash_table_lookup(present, each->data)), error))
            return FALSE;
        if (baseline)
            drv_baseline_note(baseline, each->data, NULL);
    }
    for (GList *each = missing; each; each = each->next) {
        if (!bring(job, kind, g_hash_table_lookup(wanted, each->data), error))
            return FALSE;
        if (baseline)
            drv_baseline_note(baseline, each->data, "");
    }
    return TRUE;
}

gboolean drv_constraints_expect_unaltered(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline,
                                          GError **error)
{
    for (const Kind *kind = kinds; kind <= foreign; kind++) {
        if (!mirror(job, names, kind, baseline, TRUE, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_constraints_mirror(DrvHiveJob *job, const DrvHiveNames *names, DrvConstraintSet set, DrvBaseline *baseline,
                                GError **error)
{
    for (const Kind *kind = kinds; kind <= foreign; kind++) {
        if ((kind == foreign) == (set == DRV_CONSTRAINTS_FOREIGN) && !mirror(job, names, kind, baseline, FALSE, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_constraints_compare(DrvHiveJob *job, const DrvHiveNames *names, const char *label, GError **error)
{
    for (const Kind *kind = kinds; kind <= foreign; kind++) {
        g_autoptr(GHashTable) source = load(job, &job->source, names, kind, error);
        g_autoptr(GHashTable) target = source ? load(job, &job->target, names, kind, error) : NULL;
        if (!target)
            return FALSE;
        replace_lost(kind, source, target, FALSE);
        g_autoptr(GList) missing = only_in(source, target), extra = only_in(target, source);
        if (missing || extra)
            drv_hive_differ(job, "definition", label, "the %s has a %s constraint that the other lacks",
                            missing ? "source" : "target", kind->words);
    }
    return TRUE;
}
