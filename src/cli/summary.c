#include "cli/summary.h"

#include "base/units.h"

static guint64 counter(const json_t *summary, const char *name)
{
    return json_integer_value(json_object_get(summary, name));
}

static void append_count(GString *text, const char *before, guint64 count, const char *one, const char *many)
{
    g_string_append_printf(text, "%s%" G_GUINT64_FORMAT " %s", before, count, count == 1 ? one : many);
}

static void append_if_any(GString *text, guint64 count, const char *one, const char *many)
{
    if (count > 0)
        append_count(text, ", ", count, one, many);
}

static void append_files(GString *text, const char *verb, guint64 files, guint64 bytes)
{
    g_autofree char *size = drv_format_size(bytes);

    append_count(text, verb, files, "file", "files");
    g_string_append_printf(text, " (%s)", size);
}

static void describe_copy(GString *text, const json_t *summary, gboolean is_dry)
{
    guint64 unverified = counter(summary, "files_unverified");

    append_files(text,
                 is_dry       ? "would copy "
                 : unverified ? "copied "
                              : "copied and verified ",
                 counter(summary, "files_copied"), counter(summary, "bytes_copied"));
    if (counter(summary, "bytes_resumed") > 0) {
        g_autofree char *size = drv_format_size(counter(summary, "bytes_resumed"));
        g_string_append_printf(text, ", %s of it by an earlier run", size);
    }
    append_if_any(text, unverified, "unverified", "unverified");
    append_if_any(text, counter(summary, "files_open"), "still open for writing", "still open for writing");
    append_if_any(text, counter(summary, "files_skipped"), "unchanged", "unchanged");
    append_if_any(text, counter(summary, "files_deleted"), is_dry ? "file to delete" : "file deleted",
                  is_dry ? "files to delete" : "files deleted");
    append_if_any(text, counter(summary, "directories_deleted"), is_dry ? "directory to delete" : "directory deleted",
                  is_dry ? "directories to delete" : "directories deleted");
}

char *drv_summary_text(const json_t *summary)
{
    const char *stopped_by = drv_json_get_text(summary, "stopped_by");
    gboolean is_interrupted = g_strcmp0(stopped_by, "interrupted") == 0,
             is_dry = json_is_true(json_object_get(summary, "dry_run"));
    guint64 errors = counter(summary, "errors") - is_interrupted, differences = counter(summary, "differences");
    double seconds = json_number_value(json_object_get(summary, "seconds"));
    guint64 moved = counter(summary, "bytes_copied") - counter(summary, "bytes_resumed");

    if (stopped_by && !is_interrupted &&
        counter(summary, "files_copied") + counter(summary, "files_skipped") + counter(summary, "files_equal") == 0)
        return NULL;
    GString *text = g_string_new(is_interrupted ? "Interrupted: "
                                 : errors       ? "Failed: "
                                 : differences  ? "Different: "
                                 : is_dry       ? "Dry run: "
                                                : "Done: ");
    if (g_strcmp0(drv_json_get_text(summary, "command"), "verify") != 0) {
        describe_copy(text, summary, is_dry);
    } else if (is_dry) {
        g_string_append(text, "no contents were compared");
    } else {
        append_files(text, "", counter(summary, "files_equal"), counter(summary, "bytes_equal"));
        g_string_append(text, " equal");
    }
    append_if_any(text, differences, "difference", "differences");
    append_if_any(text, errors, "error", "errors");
    g_autofree char *duration = drv_format_duration(seconds);
    g_autofree char *rate =
        moved > 0 && seconds > 0 && !is_dry ? drv_format_size((guint64)((double)moved / seconds)) : NULL;
    g_string_append_printf(text, rate ? ", in %s at %s/s" : ", in %s%.0s", duration, rate ?: "");
    return g_string_free(text, FALSE);
}
