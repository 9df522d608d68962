#include "hive/sql.h"

#include "hive/definition.h"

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
    drv_error_set_hint(error, "use --method files or stage");
    return NULL;
}

/* The columns and then the keys, as an array of their records. */
static GPtrArray *all_columns(const DrvThrift *table, gboolean only_keys)
{
    const DrvThrift *lists[] = {drv_thrift_get(drv_thrift_get(table, DRV_TABLE_STORAGE), DRV_SD_COLUMNS),
                                drv_thrift_get(table, DRV_TABLE_KEYS)};
    GPtrArray *columns = g_ptr_array_new();

    for (gsize i = only_keys; i < G_N_ELEMENTS(lists); i++) {
        for (guint j = 0; j < drv_thrift_count(lists[i]); j++)
            g_ptr_array_add(columns, drv_thrift_at(lists[i], j));
    }
    return columns;
}

static const char *field(const GPtrArray *columns, guint index, int id)
{
    return drv_thrift_get_text(columns->pdata[index], id) ?: "";
}

gboolean drv_sql_expect_safe(const DrvThrift *table, const char *database, const char *name, GError **error)
{
    g_autofree char *columns = drv_sql_columns(table), *target = drv_sql_table(database, name);
    g_autofree char *source =
        drv_sql_table(drv_thrift_get_text(table, DRV_TABLE_DATABASE), drv_thrift_get_text(table, DRV_TABLE_NAME));
    g_autofree char *all = g_strconcat(columns, source, target, NULL);

    return (!strstr(all, "${") && !strstr(all, "--")) ||
           drv_hive_refuse(error, "--method files and a verify without servers need no SQL",
                           "a name in it has \"${\" or \"--\", which HiveServer2 would not take as part of a name");
}

static char *join_names(const DrvThrift *table, gboolean only_keys)
{
    g_autoptr(GPtrArray) columns = all_columns(table, only_keys);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < columns->len; i++) {
        g_autofree char *name = drv_sql_name(field(columns, i, DRV_COLUMN_NAME));
        g_string_append_printf(text, "%s%s", i ? ", " : "", name);
    }
    return g_string_free(text, FALSE);
}

char *drv_sql_columns(const DrvThrift *table)
{
    return join_names(table, FALSE);
}

char *drv_sql_keys(const DrvThrift *table)
{
    return join_names(table, TRUE);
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

static gboolean tell(DrvHiveJob *job, const DrvHiveSide *side, const char *sql)
{
    return drv_hive_step(job, "sql", "%s: %s", side == &job->source ? "source" : "target", sql);
}

gboolean drv_sql_run(DrvHiveJob *job, DrvHiveSide *side, const char *const *settings, GError **error,
                     const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return !tell(job, side, sql) || drv_hive_server_run(side->server, sql, settings, NULL, NULL, error);
}

/* A sum of row hashes that the server can work out. NULL if a column is nested, since no cast makes text of those. */
static char *hash_expression(const DrvThrift *table)
{
    g_autoptr(GPtrArray) columns = all_columns(table, FALSE);
    g_autoptr(GString) cells = g_string_new(NULL);

    for (guint i = 0; i < columns->len; i++) {
        g_autofree char *name = drv_sql_name(field(columns, i, DRV_COLUMN_NAME));
        const char *type = field(columns, i, DRV_COLUMN_TYPE);
        if (strchr(type, '<'))
            return NULL;
        g_string_append(cells, ", coalesce(md5(");
        if (g_str_has_prefix(type, "decimal")) /* servers differ in the zeros that they pad with */
            g_string_append_printf(cells, "regexp_replace(cast(%s AS string), '([.][0-9]*[1-9])0+$|[.]0+$', '$1')",
                                   name);
        else
            g_string_append_printf(cells, g_str_equal(type, "binary") ? "%s" : "cast(%s AS string)", name);
        g_string_append(cells, "), 'null')");
    }
    return g_strdup_printf("sum(cast(conv(substr(md5(concat_ws(','%s)), 1, 15), 16, 10) AS decimal(38, 0)))",
                           cells->str);
}

typedef struct {
    guint64 count, hash;
} Rows;

static void add_row(const char *const *cells, guint count, gpointer data)
{
    Rows *rows = data;
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < count; i++)
        g_string_append_printf(text, "%zd:%s", cells[i] ? (gssize)strlen(cells[i]) : -1, cells[i] ?: "");
    rows->count++;
    rows->hash += drv_hive_hash("%s", text->str);
}

static void take_sums(const char *const *cells, guint count, gpointer data)
{
    if (count == 2 && cells[0])
        *(Rows *)data = (Rows){g_ascii_strtoull(cells[0], NULL, 10), drv_hive_hash("%s", cells[1] ?: "")};
}

static gboolean sum_rows(DrvHiveJob *job, DrvHiveSide *side, const DrvThrift *table, const char *name, const char *hash,
                         Rows *rows, GError **error)
{
    static const char *const settings[] = {"hive.compute.query.using.stats", "false", NULL};
    g_autofree char *what = hash ? g_strconcat("count(*), ", hash, NULL) : drv_sql_columns(table);
    g_autofree char *from = drv_sql_table(side->database, name), *where = drv_sql_where(job->selections);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s%s", what, from, where);

    if (!tell(job, side, sql))
        return TRUE;
    return drv_hive_server_run(side->server, sql, settings, hash ? take_sums : add_row, rows, error) &&
           (!hash || rows->hash || drv_fail(error, DRV_ERROR_MALFORMED, "HiveServer2 gives no count of the rows"));
}

gboolean drv_sql_compare_rows(DrvHiveJob *job, const DrvThrift *table, const char *target_name, DrvRowComparison *rows,
                              GError **error)
{
    const char *name = drv_thrift_get_text(table, DRV_TABLE_NAME);
    Rows source = {0}, target = {0};

    if (!drv_sql_expect_safe(table, job->target.database, target_name, error) ||
        !drv_hive_side_probe(&job->source, error))
        return FALSE;
    g_autofree char *hash = job->source.has_write_ids ? hash_expression(table) : NULL; /* Hive 1 has no md5() */
    if (!sum_rows(job, &job->source, table, name, hash, &source, error) ||
        !sum_rows(job, &job->target, table, target_name, hash, &target, error))
        return FALSE;
    *rows = (DrvRowComparison){.source = source.count, .target = target.count};
    if (source.count != target.count)
        g_snprintf(rows->difference, sizeof rows->difference,
                   "%" G_GUINT64_FORMAT " rows on the source, %" G_GUINT64_FORMAT " on the target", source.count,
                   target.count);
    else if (source.hash != target.hash)
        g_snprintf(rows->difference, sizeof rows->difference,
                   "%" G_GUINT64_FORMAT " rows on each side, but not the same", source.count);
    return TRUE;
}

gboolean drv_sql_expect_same_rows(DrvHiveJob *job, const DrvThrift *table, const char *target_name,
                                  DrvRowComparison *rows, GError **error)
{
    DrvRowComparison counted = {0};

    rows = rows ?: &counted;
    if (!drv_sql_compare_rows(job, table, target_name, rows, error))
        return FALSE;
    if (*rows->difference)
        return drv_hive_refuse(error, "if the source was written meanwhile, stop that or use --method files",
                               "the copy differs: %s", rows->difference);
    drv_report_add(job->report, "rows_equal", (gint64)counted.source);
    return TRUE;
}

void drv_sql_tell_impala(DrvHiveJob *job, const char *table)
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
