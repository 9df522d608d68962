#include "hive/migrate/metadata/view.h"

#include "hive/model/definition.h"
#include "hive/model/sql.h"

#define DEFINITION_PARAMETER "drover.definition" /* a hash of what drover gave the view */

/* The length of the quoted name or string at the start of `text`; of anything else, 1. */
static gsize token_length(const char *text)
{
    gsize length = 1;

    if (!strchr("`'\"", *text))
        return 1;
    /* In a name, a doubled backtick is one. In a string, a backslash escapes what follows. */
    for (; text[length]; length++) {
        gboolean is_escape = *text == '`' ? g_str_has_prefix(text + length, "``") : text[length] == '\\';
        if (is_escape && text[length + 1])
            length++;
        else if (text[length] == *text)
            break;
    }
    return length + (text[length] != '\0');
}

static gboolean is_name(const char *text, const char *name)
{
    g_autofree char *quoted = drv_sql_name(name);

    return token_length(text) == strlen(quoted) && g_ascii_strncasecmp(text, quoted, strlen(quoted)) == 0;
}

static gboolean is_table(const char *text, const char *const *tables)
{
    while (*tables && !is_name(text, *tables))
        tables++;
    return *tables != NULL;
}

/* Whether `text` starts with a call of one of the database's functions that is not quoted name by name. */
static gboolean is_call(const char *text, const char *database, const char *const *names)
{
    gsize length = strlen(database);

    if (g_ascii_strncasecmp(text, database, length) != 0 || text[length] != '.')
        return FALSE;
    for (text += length + 1; *names; names++) {
        const char *after = g_ascii_strncasecmp(text, *names, strlen(*names)) == 0 ? text + strlen(*names) : "";
        after += *after == '`';
        if (after[strspn(after, " \t\r\n")] == '(')
            return TRUE;
    }
    return FALSE;
}

char *drv_view_rename_database(const char *text, const char *from, const char *to, const char *const *tables)
{
    GString *renamed = g_string_new(NULL);
    g_autofree char *quoted = drv_sql_name(to);

    for (const char *next = text; *next; next += token_length(next)) {
        gboolean starts_word = next == text || !(g_ascii_isalnum(next[-1]) || strchr("_.", next[-1]));
        if (starts_word && is_call(next + (*next == '`'), from, tables)) {
            gsize length = *next == '`' ? token_length(next) : strlen(from) + 1;
            const char *rest = next + (*next == '`') + strlen(from);
            g_string_append_printf(renamed, "%s%s%.*s", *next == '`' ? "`" : "", to, (int)(next + length - rest), rest);
            next += length;
            if (!*next)
                break;
        }
        const char *after = next + token_length(next);
        gboolean is_database = *next == '`' && (next == text || next[-1] != '.') && is_name(next, from);
        if (is_database && g_str_has_prefix(after, ".`") && is_table(after + 1, tables))
            g_string_append(renamed, quoted);
        else
            g_string_append_len(renamed, next, after - next);
    }
    return g_string_free(renamed, FALSE);
}

DrvThrift *drv_view_translate(DrvHiveJob *job, const DrvThrift *view, const char *name, GError **error)
{
    g_autoptr(DrvThrift) copy = drv_table_translate(view, job->target.database, name, NULL);
    const char *text = drv_table_view_text(view) ?: "";

    g_autofree char *label = g_strconcat(job->source.database, ".", drv_table_name(view), NULL);
    g_autofree char *origin = drv_table_origin(view, job->source_id);

    drv_table_put(copy, DRV_MIGRATION_PARAMETER, "view");
    drv_table_put(copy, DRV_SOURCE_PARAMETER, label);
    drv_table_put(copy, DRV_ORIGIN_PARAMETER, origin);
    if (g_str_equal(job->source.database, job->target.database))
        return g_steal_pointer(&copy);
    DrvHiveSide whole = {.metastore = job->source.metastore, .database = job->source.database};
    g_auto(GStrv) tables = drv_hive_side_tables(&whole, error);
    g_auto(GStrv) functions =
        tables ? drv_metastore_function_names(job->source.metastore, job->source.database, error) : NULL;
    if (!functions)
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)tables);
    g_strv_builder_addv(builder, (const char **)functions);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *renamed =
        drv_view_rename_database(text, job->source.database, job->target.database, (const char *const *)names);
    if (!g_str_equal(text, renamed))
        drv_table_set_view_text(copy, renamed);
    return g_steal_pointer(&copy);
}

/* Without the hash, only the mark that some kinds of ALTER VIEW leave can tell. */
static gboolean is_as_left(const DrvThrift *view)
{
    const char *left = drv_table_parameter(view, DEFINITION_PARAMETER);
    g_autofree char *present = drv_hive_hex(drv_definition_hash(drv_table_describe(view)));

    return left ? g_str_equal(left, present) : !drv_table_parameter(view, "last_modified_time");
}

gboolean drv_view_migrate(DrvHiveJob *job, const DrvThrift *view, const char *name, gboolean *is_changed,
                          GError **error)
{
    const DrvHiveSide *side = &job->target;
    g_autoptr(DrvThrift) wanted = drv_view_translate(job, view, name, error), present = NULL;

    if (!wanted || !drv_metastore_find_table(side->metastore, side->database, name, &present, error))
        return FALSE;
    g_autofree char *difference = drv_definition_difference(drv_table_describe(wanted), drv_table_describe(present));
    g_autofree char *hash = drv_hive_hex(drv_definition_hash(drv_table_describe(wanted)));
    drv_table_put(wanted, DEFINITION_PARAMETER, hash);
    *is_changed = !present || difference;
    if (!present)
        return !drv_hive_step(job, "call", "create_table %s.%s, a view", side->database, name) ||
               drv_metastore_create_table(side->metastore, wanted, error);
    gboolean is_ours =
        drv_table_kind(present) == DRV_TABLE_VIEW && drv_table_parameter(present, DRV_MIGRATION_PARAMETER);
    gboolean is_recorded = g_strcmp0(drv_table_parameter(present, DEFINITION_PARAMETER), hash) == 0 &&
                           g_strcmp0(drv_table_parameter(present, DRV_ORIGIN_PARAMETER),
                                     drv_table_parameter(wanted, DRV_ORIGIN_PARAMETER)) == 0;
    if (!difference && (!is_ours || is_recorded))
        return TRUE;
    if (difference && !(is_ours && is_as_left(present)))
        return drv_hive_refuse(error, "drop it there, or use --as with another name",
                               "the target %s, and is left as it is: the definitions differ in %s",
                               is_ours ? "was altered" : "has its own", difference);
    drv_table_copy_owner(wanted, present);
    drv_table_set_catalog(wanted, drv_table_catalog(present));
    return !drv_hive_step(job, "call", "alter_table %s.%s, a view", side->database, name) ||
           drv_metastore_alter_table(side->metastore, name, wanted, error);
}

gboolean drv_view_drop(DrvHiveJob *job, const DrvThrift *view, GError **error)
{
    const DrvHiveSide *side = &job->target;

    if (!is_as_left(view))
        return drv_hive_refuse(error, "drop it on the target", "the target was altered, and is left as it is");
    return !drv_hive_step(job, "call", "drop_table %s.%s, a view", side->database, drv_table_name(view)) ||
           drv_metastore_unregister_table(side->metastore, side->database, drv_table_name(view), error);
}

static void append_unquoted(GString *label, const char *quoted)
{
    gsize length = token_length(quoted);

    for (gsize i = 1; i + 1 < length; i += quoted[i] == '`' ? 2 : 1)
        g_string_append_c(label, g_ascii_tolower(quoted[i]));
}

GStrv drv_view_references(const char *text)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) labels = g_strv_builder_new();

    for (const char *next = text; *next; next += token_length(next)) {
        const char *after = next + token_length(next);
        if (*next != '`' || !g_str_has_prefix(after, ".`"))
            continue;
        g_autoptr(GString) label = g_string_new(NULL);
        append_unquoted(label, next);
        append_unquoted(g_string_append_c(label, '.'), after + 1);
        if (g_hash_table_add(seen, g_strdup(label->str)))
            g_strv_builder_add(labels, label->str);
    }
    return g_strv_builder_end(labels);
}
