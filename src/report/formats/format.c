#include "report/formats/format.h"

#include "base/context.h"

const char *const drv_row_status_names[] = {"copied",   "unchanged", "equal",   "renamed",     "deleted",
                                            "left-out", "different", "missing", "extra",       "failed",
                                            "warning",  "result",    "planned", "unpublished", NULL};
G_STATIC_ASSERT(G_N_ELEMENTS(drv_row_status_names) == DRV_ROW_STATUSES + 1);

const char *const drv_row_kind_names[] = {"file", "directory", "table", "job", NULL};

char *drv_row_side_checksum(const DrvRowSide *side)
{
    return side->has_crc ? g_strdup_printf("crc32c:%08x", side->crc) : g_strdup(side->digest);
}

static void visit_value(const char *name, json_t *value, guint depth, DrvFactVisit visit, gpointer data)
{
    if (json_is_object(value) && depth < 2) {
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            g_autofree char *inner = g_strconcat(name, *name ? "." : "", json_object_iter_key(at), NULL);
            visit_value(inner, json_object_iter_value(at), depth + 1, visit, data);
        }
    } else if (json_is_array(value)) {
        for (gsize i = 0; i < json_array_size(value); i++)
            visit_value(name, json_array_get(value, i), depth + 1, visit, data);
    } else if (!json_is_null(value)) {
        g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
        visit(name, json_string_value(value) ?: text, data);
    }
}

void drv_heading_each(json_t *heading, DrvFactVisit visit, gpointer data)
{
    visit_value("", heading, 0, visit, data);
}

char *drv_report_time(gint64 time)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(time / DRV_SECOND);

    return utc ? g_date_time_format(utc, "%Y-%m-%dT%H:%M:%SZ") : g_strdup("?");
}
