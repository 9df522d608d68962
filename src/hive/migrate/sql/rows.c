#include "hive/migrate/sql/rows.h"

#include "hive/model/partition.h"
#include "hive/model/sql.h"

#define FEW_ROWS 5000 /* that are fetched to find an example */
#define PREFIX_STEP 3 /* digits of a row's hash by which each query narrows that search */
#define MAX_PREFIX 15
#define MAX_SETTINGS 9 /* four keys with their values, and a NULL */
#define MAX_CELL 200   /* characters of a value in an example */
#define EXACT "hive.compute.query.using.stats", "false", "hive.query.results.cache.enabled", "false"

/* Hive 3's vectorized cast prints an old date by the wrong calendar, and so would hide just the shift that matters. */
static void add_date_setting(const DrvHiveSide *side, const DrvThrift *table, const char **settings)
{
    g_autoptr(GPtrArray) columns = drv_sql_all_columns(table, FALSE);

    while (*settings)
        settings++;
    for (guint i = 0; !side->is_hive_4 && i < columns->len; i++) {
        if (g_str_equal(drv_column_type(columns->pdata[i]) ?: "", "date")) {
            settings[0] = "hive.vectorized.execution.enabled";
            settings[1] = "false";
        }
    }
}

/* The hash of a row that the server can work out. NULL if a column is nested, since no cast makes text of those. */
static char *hash_expression(const DrvThrift *table)
{
    g_autoptr(GPtrArray) columns = drv_sql_all_columns(table, FALSE);
    g_autoptr(GString) cells = g_string_new(NULL);

    for (guint i = 0; i < columns->len; i++) {
        g_autofree char *name = drv_sql_name(drv_column_name(columns->pdata[i]) ?: "");
        const char *type = drv_column_type(columns->pdata[i]) ?: "";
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
    return g_strdup_printf("md5(concat_ws(','%s))", cells->str);
}

static char *sum_expression(const char *hash)
{
    return g_strdup_printf("sum(cast(conv(substr(%s, 1, 15), 16, 10) AS decimal(38, 0)))", hash);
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
                         const char *const *more, Rows *rows, GError **error)
{
    const char *settings[MAX_SETTINGS] = {EXACT, more ? more[0] : NULL, more ? more[1] : NULL};
    g_autofree char *sum = hash ? sum_expression(hash) : NULL;
    g_autofree char *what = hash ? g_strconcat("count(*), ", sum, NULL) : drv_sql_columns(table, FALSE);
    g_autofree char *from = drv_sql_table(side->database, name), *where = drv_sql_where(job->selections);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s%s", what, from, where);

    add_date_setting(side, table, settings);
    if (!drv_sql_announce(job, side, sql))
        return TRUE;
    return drv_hive_server_run(side->server, sql, settings, hash ? take_sums : add_row, rows, error) &&
           (!hash || rows->hash || drv_fail(error, DRV_ERROR_MALFORMED, "HiveServer2 gives no count of the rows"));
}

gboolean drv_sql_compare_rows(DrvHiveJob *job, const DrvThrift *table, const char *target_name, DrvRowComparison *rows,
                              GError **error)
{
    const char *name = drv_table_name(table);
    Rows source = {0}, target = {0};

    if (!drv_sql_expect_safe(table, job->target.database, target_name, error) ||
        !drv_hive_side_probe(&job->source, error))
        return FALSE;
    g_autofree char *hash = job->source.has_write_ids ? hash_expression(table) : NULL; /* Hive 1 has no md5() */
    if (!sum_rows(job, &job->source, table, name, hash, NULL, &source, error) ||
        !sum_rows(job, &job->target, table, target_name, hash, rows->target_setting, &target, error))
        return FALSE;
    *rows = (DrvRowComparison){.source = source.count, .target = target.count};
    g_snprintf(rows->digests[0], sizeof rows->digests[0], "rows:%016" G_GINT64_MODIFIER "x", source.hash);
    g_snprintf(rows->digests[1], sizeof rows->digests[1], "rows:%016" G_GINT64_MODIFIER "x", target.hash);
    if (source.count != target.count)
        g_snprintf(rows->difference, sizeof rows->difference,
                   "%" G_GUINT64_FORMAT " rows on the source, %" G_GUINT64_FORMAT " on the target", source.count,
                   target.count);
    else if (source.hash != target.hash)
        g_snprintf(rows->difference, sizeof rows->difference,
                   "%" G_GUINT64_FORMAT " rows on each side, but not the same", source.count);
    return TRUE;
}

void drv_sql_describe_rows(const DrvRowComparison *rows, DrvReportRow *row)
{
    row->source = (DrvRowSide){.has_rows = true, .rows = rows->source, .digest = rows->digests[0]};
    row->destination = (DrvRowSide){.has_rows = true, .rows = rows->target, .digest = rows->digests[1]};
}

void drv_sql_report_rows(DrvHiveJob *job, const DrvThrift *table, const DrvRowComparison *rows)
{
    g_autofree char *label = g_strconcat(job->source.database, ".", drv_table_name(table), NULL);
    DrvReportRow row = {DRV_ROW_UNCHANGED, DRV_ROW_TABLE, .path = label};

    drv_sql_describe_rows(rows, &row);
    if (!job->dry_run)
        drv_report_row(job->report, &row);
}

gboolean drv_sql_expect_same_rows(DrvHiveJob *job, const DrvThrift *table, const char *target_name,
                                  DrvRowComparison *rows, GError **error)
{
    DrvRowComparison counted = {0};

    rows = rows ?: &counted;
    if (!drv_sql_compare_rows(job, table, target_name, rows, error))
        return FALSE;
    drv_sql_report_rows(job, table, rows);
    if (*rows->difference)
        return drv_hive_fail(error, "if the source was written meanwhile, stop that or use --method files",
                             "the copy differs: %s", rows->difference);
    drv_report_add(job->report, "rows_equal", (gint64)counted.source);
    return TRUE;
}

/* The rows whose hash starts with `prefix`: in groups by some more digits of it, or one by one. */
typedef struct {
    const GPtrArray *columns;
    gboolean is_on_server, wants_rows;
    char prefix[MAX_PREFIX + 1];
    int side;
    GHashTable *groups; /* of Group, by those digits */
} Search;

typedef struct {
    Rows rows[2];
    char *text;
} Group;

static void free_group(gpointer group)
{
    g_free(((Group *)group)->text);
    g_free(group);
}

static char *describe_row(const GPtrArray *columns, const char *const *cells)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < columns->len; i++) {
        g_autofree char *valid = g_utf8_make_valid(cells[i] ?: "NULL", -1);
        gboolean is_long = g_utf8_strlen(valid, -1) > MAX_CELL;
        const char *quote = cells[i] ? "'" : "";
        if (is_long)
            *g_utf8_offset_to_pointer(valid, MAX_CELL) = '\0';
        g_string_append_printf(text, "%s%s=%s%s%s%s", i ? ", " : "", drv_column_name(columns->pdata[i]) ?: "", quote,
                               valid, is_long ? "…" : "", quote);
    }
    return g_string_free(text, FALSE);
}

static Group *group_of(Search *search, const char *digits, gsize length)
{
    g_autofree char *key = g_strndup(digits, length);

    if (!g_hash_table_contains(search->groups, key))
        g_hash_table_insert(search->groups, g_strdup(key), g_new0(Group, 1));
    return g_hash_table_lookup(search->groups, key);
}

/* A server that can hash gives a group's digits, count and sum, or a row's hash and then its cells. */
static void take_found(const char *const *cells, guint count, gpointer data)
{
    Search *search = data;
    Rows row = {0};

    if (search->is_on_server && !search->wants_rows) {
        if (count == 3 && cells[0])
            take_sums(cells + 1, 2, &group_of(search, cells[0], MAX_PREFIX)->rows[search->side]);
        return;
    }
    if (count != search->columns->len + search->is_on_server)
        return;
    add_row(cells, search->is_on_server ? 1 : count, &row);
    g_autofree char *digits = drv_hive_hex(row.hash);
    if (!search->is_on_server && !g_str_has_prefix(digits, search->prefix))
        return;
    Group *group = group_of(search, digits, search->wants_rows ? strlen(digits) : strlen(search->prefix) + PREFIX_STEP);
    group->rows[search->side].count++;
    group->rows[search->side].hash += row.hash;
    if (search->wants_rows && !group->text)
        group->text = describe_row(search->columns, cells + search->is_on_server);
}

static char *search_query(const DrvHiveJob *job, const Search *search, const DrvThrift *table, const char *from,
                          const char *hash)
{
    g_autofree char *columns = drv_sql_columns(table, FALSE), *where = drv_sql_where(job->selections);
    gsize length = strlen(search->prefix);

    if (!hash)
        return g_strdup_printf("SELECT %s FROM %s%s", columns, from, where);
    g_autofree char *filter = g_strdup_printf("WHERE (%s) AND %s LIKE '%s%%'",
                                              *where ? where + strlen(" WHERE ") : "1 = 1", hash, search->prefix);
    if (search->wants_rows)
        return g_strdup_printf("SELECT %s, %s FROM %s %s", hash, columns, from, filter);
    g_autofree char *sum = sum_expression("h");
    return g_strdup_printf(
        "SELECT substr(h, 1, %zu), count(*), %s FROM (SELECT %s AS h FROM %s %s) hashes GROUP BY substr(h, 1, %zu)",
        length + PREFIX_STEP, sum, hash, from, filter, length + PREFIX_STEP);
}

char *drv_sql_find_example(DrvHiveJob *job, const DrvThrift *table, const char *target_name,
                           const DrvRowComparison *rows, GError **error)
{

    g_autoptr(GPtrArray) columns = drv_sql_all_columns(table, FALSE);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_group);
    g_autofree char *hash = job->source.has_write_ids ? hash_expression(table) : NULL;
    Search search = {.columns = columns, .is_on_server = hash != NULL, .groups = groups};

    for (guint64 most = MAX(rows->source, rows->target);; g_hash_table_remove_all(groups)) {
        search.wants_rows = most <= FEW_ROWS || strlen(search.prefix) == MAX_PREFIX;
        for (search.side = DRV_SOURCE; search.side <= DRV_TARGET; search.side++) {
            DrvHiveSide *side = search.side == DRV_SOURCE ? &job->source : &job->target;
            g_autofree char *from =
                drv_sql_table(side->database, search.side == DRV_SOURCE ? drv_table_name(table) : target_name);
            g_autofree char *sql = search_query(job, &search, table, from, hash);
            const char *settings[MAX_SETTINGS] = {EXACT};
            add_date_setting(side, table, settings);
            if (drv_sql_announce(job, side, sql) &&
                !drv_hive_server_run(side->server, sql, settings, take_found, &search, error))
                return NULL;
        }
        g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(groups), (GCompareFunc)strcmp);
        const GList *key = keys;
        const Group *group = NULL;
        for (; key; key = key->next) {
            group = g_hash_table_lookup(groups, key->data);
            if (memcmp(&group->rows[DRV_SOURCE], &group->rows[DRV_TARGET], sizeof(Rows)) != 0)
                break;
        }
        if (!key)
            return g_strdup("");
        guint64 source = group->rows[DRV_SOURCE].count, target = group->rows[DRV_TARGET].count;
        if (search.wants_rows && (source == 0 || target == 0))
            return g_strdup_printf("only the %s has the row %s", source ? "source" : "target", group->text);
        if (search.wants_rows)
            return g_strdup_printf("the row %s is %" G_GUINT64_FORMAT " times on the source, and %" G_GUINT64_FORMAT
                                   " on the target",
                                   group->text, source, target);
        if (strlen(key->data) <= strlen(search.prefix) || strspn(key->data, "0123456789abcdef") != strlen(key->data))
            return g_strdup("");
        g_strlcpy(search.prefix, key->data, sizeof search.prefix);
        most = MAX(source, target);
    }
}

typedef struct {
    const char *expected;
    gboolean has_scan, is_rewritten;
} Plan;

static void read_plan_line(const char *const *cells, guint count, gpointer data)
{
    Plan *plan = data;
    g_autofree char *line = g_strstrip(g_strdup(count > 0 && cells[0] ? cells[0] : ""));
    g_autoptr(GRegex) types = g_regex_new(" \\(type: ([^()]|\\([^()]*\\))*\\)", G_REGEX_RAW, 0, NULL);

    plan->has_scan |= g_str_has_prefix(line, "TableScan");
    plan->is_rewritten |= g_str_has_prefix(line, "predicate:") || g_str_has_prefix(line, "filterExpr:") ||
                          g_str_has_prefix(line, "Reduce Operator") || g_str_equal(line, "limit: 0");
    if (g_str_has_prefix(line, "expressions: ")) {
        g_autofree char *bare = g_regex_replace_literal(types, line + strlen("expressions: "), -1, 0, "", 0, NULL);
        plan->is_rewritten |= g_strcmp0(bare, plan->expected) != 0;
    }
}

/* No call tells of a policy, but it shows in the plan of a query that only selects the columns. */
gboolean drv_sql_expect_unmasked(DrvHiveJob *job, const DrvThrift *table, GError **error)
{
    static const char *const settings[] = {"hive.explain.user",
                                           "false",
                                           "hive.fetch.task.conversion",
                                           "more",
                                           "hive.fetch.task.conversion.threshold",
                                           "-1",
                                           "hive.optimize.ppd",
                                           "false",
                                           "hive.cbo.enable",
                                           "false",
                                           NULL};
    g_autoptr(GPtrArray) columns = drv_sql_all_columns(table, FALSE);
    g_autoptr(GString) expected = g_string_new(NULL);
    g_autofree char *names = drv_sql_columns(table, FALSE);
    g_autofree char *from = drv_sql_table(job->source.database, drv_table_name(table));
    g_autofree char *sql = g_strdup_printf("EXPLAIN SELECT %s FROM %s", names, from);

    for (guint i = 0; i < columns->len; i++)
        g_string_append_printf(expected, "%s%s", i ? ", " : "", drv_column_name(columns->pdata[i]) ?: "");
    Plan plan = {.expected = expected->str};
    if (!drv_hive_server_run(job->source.server, sql, settings, read_plan_line, &plan, error))
        return FALSE;
    return (plan.has_scan && !plan.is_rewritten) ||
           drv_hive_refuse(error, "connect as a user whom no policy covers, or use --method files without the servers",
                           "the source's server masks its columns or filters its rows for this user");
}
