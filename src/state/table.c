#include "state/table.h"

typedef struct {
    const DrvFormat *format;
    DrvTableVisit visit;
    gpointer data;
    gboolean has_head;
} Load;

DrvScratch *drv_table_new(const DrvFormat *format, json_t *head, GError **error)
{
    DrvScratch *table = drv_scratch_new(error);
    g_autofree char *line = drv_document_print(format, head);

    if (table)
        (void)fprintf(table, "%s\n", line);
    return table;
}

void drv_table_add(DrvScratch *table, const json_t *row)
{
    g_autofree char *line = json_dumps(row, JSON_COMPACT | JSON_ENSURE_ASCII);

    (void)fprintf(table, "%s\n", line);
}

static gboolean on_line(const char *line, gpointer data, GError **error)
{
    Load *self = data;
    gboolean is_head = !self->has_head;
    g_autoptr(json_t) row =
        is_head ? drv_document_parse(self->format, line, strlen(line), error) : json_loads(line, 0, NULL);

    self->has_head = TRUE;
    if (!json_is_object(row))
        return !is_head && drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
    return self->visit(row, is_head, self->data, error);
}

gboolean drv_table_load(const DrvEntry *entry, const DrvFormat *format, DrvTableVisit visit, gpointer data,
                        GError **error)
{
    Load self = {format, visit, data, FALSE};

    if (!drv_storage_read_lines(entry, on_line, &self, error)) {
        if (error && drv_error_is(*error, DRV_ERROR_USAGE))
            drv_error_recode(error, DRV_ERROR_MALFORMED);
        return FALSE;
    }
    return self.has_head || drv_fail(error, DRV_ERROR_MALFORMED, "%s%s is empty", entry->storage->url, entry->path);
}
