#include "hive/model/sql.h"

#include "hive/model/partition.h"

#define DEFAULT_PARTITION "__HIVE_DEFAULT_PARTITION__"

char *drv_sql_name(const char *name)
{
    GString *text = g_string_new(name);

    g_string_replace(text, "`", "``", 0);
    return g_string_free(g_string_append_c(g_string_prepend_c(text, '`'), '`'), FALSE);
}

char *drv_sql_table(const char *database, const char *table)
{
    g_autofree char *first = drv_sql_name(database), *second = drv_sql_name(table);

    return g_strconcat(first, ".", second, NULL);
}

/* Before it parses a statement, HiveServer2 expands ${…} and strips comments, even in some strings. */
char *drv_sql_string(const char *text)
{
    GString *literal = g_string_new("'");

    for (; *text; text++) {
        if (g_ascii_iscntrl(*text) || strchr("'\"\\$;`", *text) || g_str_has_prefix(text, "--"))
            g_string_append_printf(literal, "\\%03o", *text);
        else
            g_string_append_c(literal, *text);
    }
    return g_string_free(g_string_append_c(literal, '\''), FALSE);
}

char *drv_sql_raw_string(const char *text, GError **error)
{
    g_autofree char *literal = drv_sql_string(text);

    if (strlen(literal) == strlen(text) + 2)
        return g_steal_pointer(&literal);
    drv_error_set(error, DRV_ERROR_FAILED, "Hive reads no escapes where \"%s\" would have to go", text);
    return drv_hint_null(error, "use --method files or stage");
}

GPtrArray *drv_sql_all_columns(const DrvThrift *table, gboolean only_keys)
{
    const DrvThrift *lists[] = {drv_sd_columns(drv_table_sd(table)), drv_table_keys(table)};
    GPtrArray *columns = g_ptr_array_new();

    for (gsize i = only_keys; i < G_N_ELEMENTS(lists); i++) {
        for (guint j = 0; j < drv_thrift_count(lists[i]); j++)
            g_ptr_array_add(columns, drv_thrift_at(lists[i], j));
    }
    return columns;
}

gboolean drv_sql_expect_safe(const DrvThrift *table, const char *database, const char *name, GError **error)
{
    g_autofree char *columns = drv_sql_columns(table, FALSE), *target = drv_sql_table(database, name);
    g_autofree char *source = drv_sql_table(drv_table_database(table), drv_table_name(table));
    g_autofree char *all = g_strconcat(columns, source, target, NULL);

    return (!strstr(all, "${") && !strstr(all, "--")) ||
           drv_hive_refuse(error, "--method files and a verify without servers need no SQL",
                           "a name in it has \"${\" or \"--\", which HiveServer2 would not take as part of a name");
}

char *drv_sql_columns(const DrvThrift *table, gboolean only_keys)
{
    g_autoptr(GPtrArray) columns = drv_sql_all_columns(table, only_keys);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < columns->len; i++) {
        g_autofree char *name = drv_sql_name(drv_column_name(columns->pdata[i]) ?: "");
        g_string_append_printf(text, "%s%s", i ? ", " : "", name);
    }
    return g_string_free(text, FALSE);
}

char *drv_sql_where(const GPtrArray *selections)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; selections && i < selections->len; i++) {
        for (char **pair = selections->pdata[i]; *pair; pair += 2) {
            g_autofree char *key = drv_sql_name(pair[0]), *value = drv_sql_string(pair[1]);
            g_string_append(text, pair != selections->pdata[i] ? " AND " : i ? " OR " : " WHERE ");
            g_string_append_printf(text, g_str_equal(pair[1], DEFAULT_PARTITION) ? "%s IS NULL%.0s" : "%s = %s", key,
                                   value);
        }
    }
    return g_string_free(text, FALSE);
}

gboolean drv_sql_announce(DrvHiveJob *job, const DrvHiveSide *side, const char *sql)
{
    return drv_hive_step(job, "sql", "%s: %s", side == &job->source ? "source" : "target", sql);
}

void drv_sql_plan(DrvTablePlan *plan, guint op, int side, const char *format, ...)
{
    DRV_PRINTED(sql, format);
    drv_table_plan_add(plan, (DrvTableStep){op, .source = sql}, "%s: %s", side == DRV_SOURCE ? "source" : "target",
                       sql);
}

void drv_sql_report_impala(DrvHiveJob *job, const char *table)
{
    g_autofree char *name = drv_sql_table(job->target.database, table);
    g_autofree char *sql = g_strconcat("INVALIDATE METADATA ", name, NULL);

    if (job->dry_run)
        return;
    if (!json_object_get(job->report->results, "impala"))
        json_object_set_new(job->report->results, "impala", json_array());
    json_array_append_new(json_object_get(job->report->results, "impala"), drv_json_text(sql));
    drv_report_result(job->report, "impala", json_pack("{s:o}", "sql", drv_json_text(sql)),
                      "If you use Impala, run: %s;", sql);
}
