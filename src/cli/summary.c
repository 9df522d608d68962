#include "cli/summary.h"

#include "base/units.h"

char *drv_summary_text(const DrvCommand *command, const json_t *summary)
{
    const char *stopped_by = drv_json_get_text(summary, "stopped_by");
    gboolean is_interrupted = g_strcmp0(stopped_by, "interrupted") == 0, is_dry = drv_json_get_flag(summary, "dry_run");
    gboolean is_stopped = g_strcmp0(stopped_by, "time-limit") == 0;
    guint64 errors = drv_json_get_number(summary, "errors") - is_interrupted;
    guint64 differences = drv_json_get_number(summary, "differences");
    guint64 moved = drv_json_get_number(summary, "bytes_copied") - drv_json_get_number(summary, "bytes_resumed");
    double seconds = json_number_value(json_object_get(summary, "seconds"));
    GString *text = g_string_new(NULL);

    if (drv_command_dialect(command)->append_counters && !is_dry)
        drv_command_dialect(command)->append_counters(text, summary);
    g_string_append(text, is_interrupted ? "Interrupted: "
                          : errors       ? "Failed: "
                          : is_stopped   ? "Stopped at the time limit: "
                          : differences  ? "Different: "
                          : is_dry       ? "Dry run: "
                                         : "Done: ");
    if (!command->describe || (!command->describe(text, summary) && stopped_by && !is_interrupted && !is_stopped))
        return g_string_free(g_string_truncate(text, 0), FALSE);
    drv_summary_append_if_any(text, differences, "difference", "differences");
    drv_summary_append_if_any(text, errors, "error", "errors");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "requests"), "request", "requests");
    g_autofree char *duration = drv_format_duration(seconds);
    g_autofree char *rate =
        moved > 0 && seconds > 0 && !is_dry ? drv_format_size((guint64)((double)moved / seconds)) : NULL;
    g_string_append_printf(text, rate ? ", in %s at %s/s\n" : ", in %s%.0s\n", duration, rate ?: "");
    return g_string_free(text, FALSE);
}
