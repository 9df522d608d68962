#include "job/hive_summary.h"

#include "base/units.h"

static void append_some(GString *text, const json_t *summary, const char *name, const char *one, const char *many)
{
    drv_summary_append_if_any(text, drv_json_get_number(summary, name), one, many);
}

gboolean drv_hive_describe_assess(GString *text, const json_t *summary)
{
    guint64 movable = drv_json_get_number(summary, "tables_movable");
    g_autofree char *size = drv_format_size(drv_json_get_number(summary, "bytes"));

    drv_summary_append_count(text, "", movable, "table can move", "tables can move");
    append_some(text, summary, "tables_refused", "cannot", "cannot");
    append_some(text, summary, "partitions", "partition", "partitions");
    drv_summary_append_count(text, ", ", drv_json_get_number(summary, "files"), "file", "files");
    g_string_append_printf(text, " (%s)", size);
    return movable + drv_json_get_number(summary, "tables_refused") > 0;
}

gboolean drv_hive_describe_migrate(GString *text, const json_t *summary)
{
    gboolean is_dry = drv_json_get_flag(summary, "dry_run");
    guint64 tables = drv_json_get_number(summary, "tables_migrated");
    g_autofree char *size = drv_format_size(drv_json_get_number(summary, "bytes_copied"));

    drv_summary_append_count(text, is_dry ? "would migrate " : "migrated ", tables, "table", "tables");
    append_some(text, summary, "views_migrated", "view", "views");
    append_some(text, summary, "tables_unchanged", "unchanged", "unchanged");
    append_some(text, summary, "tables_renamed", "renamed", "renamed");
    append_some(text, summary, "tables_replaced", "made anew", "made anew");
    append_some(text, summary, "tables_dropped", "dropped", "dropped");
    append_some(text, summary, "tables_kept", "kept", "kept");
    append_some(text, summary, "tables_finished_before", "finished already", "finished already");
    append_some(text, summary, "tables_refused", "refused", "refused");
    append_some(text, summary, "tables_failed", "failed", "failed");
    append_some(text, summary, "functions_migrated", "function", "functions");
    append_some(text, summary, "grants_not_copied", "grant not copied", "grants not copied");
    append_some(text, summary, "partitions_added", "new partition", "new partitions");
    append_some(text, summary, "partitions_dropped", "dropped partition", "dropped partitions");
    drv_summary_append_count(text, ", ", drv_json_get_number(summary, "files_copied"), "file", "files");
    g_string_append_printf(text, " (%s)", size);
    append_some(text, summary, "files_adopted", "file adopted", "files adopted");
    append_some(text, summary, "rows_equal", "row compared", "rows compared");
    append_some(text, summary, "tables_finished", "table verified and finished", "tables verified and finished");
    return tables > 0;
}

gboolean drv_hive_describe_verify(GString *text, const json_t *summary)
{
    drv_summary_append_count(text, "", drv_json_get_number(summary, "tables_equal"), "table equal", "tables equal");
    append_some(text, summary, "files_equal", "file equal", "files equal");
    append_some(text, summary, "rows_equal", "row equal", "rows equal");
    return drv_json_get_number(summary, "tables_equal") > 0;
}

gboolean drv_hive_describe_inspect(GString *text, const json_t *summary)
{
    guint64 read = drv_json_get_number(summary, "read"), all = read + drv_json_get_number(summary, "not_read");

    drv_summary_append_count(text, "Hive reads ", read, "of", "of");
    drv_summary_append_count(text, " ", all, "entry", "entries");
    return all > 0;
}

gboolean drv_hive_describe_repair(GString *text, const json_t *summary)
{
    guint64 planned = drv_json_get_number(summary, "steps_planned"),
            taken = drv_json_get_number(summary, "steps_taken");

    if (planned > 0)
        drv_summary_append_count(text, "changed nothing; --yes takes ", planned, "step", "steps");
    else if (taken > 0)
        drv_summary_append_count(text, "repaired in ", taken, "step", "steps");
    else
        g_string_append(text, "nothing to repair");
    return planned + taken > 0;
}

gboolean drv_hive_describe_check(GString *text, const json_t *summary)
{
    drv_summary_append_count(text, "", drv_json_get_number(summary, "settings_right"), "setting right",
                             "settings right");
    return FALSE;
}
