/* The plan's rows, and where they wait. */
#include "copy/plan/bulk/private.h"

#include "copy/findings.h"

#define FIELD(member) DRV_FIELD(DrvBulkRow, member)

const DrvField drv_bulk_row_fields[] = {FIELD(kind),
                                        FIELD(path),
                                        FIELD(label),
                                        FIELD(has_entry),
                                        FIELD(count),
                                        DRV_ENTRY_FIELD(DrvBulkRow, entry),
                                        DRV_FIELD_AS(DrvBulkRow, origin, DRV_FIELD_STRUCT, drv_file_origin_fields),
                                        {0}};

DrvBulkRow drv_bulk_row_unpack(GBytes *item)
{
    DrvBulkRow self;

    drv_record_unpack(drv_bulk_row_fields, item, &self);
    return self;
}

char *drv_bulk_stem(const char *path)
{
    gsize length = 0;

    drv_codec_by_suffix(path, &length);
    return g_strndup(path, length);
}

void drv_bulk_put(DrvBulk *self, DrvSpool *spool, const DrvBulkRow *row, ...)
{
    g_autoptr(GByteArray) key = g_byte_array_new(), item = drv_record_pack(drv_bulk_row_fields, row);
    g_autoptr(GError) error = NULL;
    va_list texts;

    va_start(texts, row);
    for (const char *text; (text = va_arg(texts, const char *));)
        g_byte_array_append(key, (const guint8 *)text, strlen(text) + 1);
    va_end(texts);
    if (!drv_spool_put(spool, key->data, key->len, item, &error))
        drv_run_stop(self->run, &error);
}

void drv_bulk_put_name(DrvBulk *self, const DrvBulkRow *row)
{
    g_autofree char *stem = drv_bulk_stem(row->path);
    g_autofree char *which = g_strdup_printf("%d %d %016" G_GINT64_MODIFIER "x", row->kind, row->entry.type,
                                             row->kind == DRV_BULK_OUTPUT ? row->count : 0);

    drv_bulk_put(self, self->names, row, stem, row->path, which, NULL);
}

void drv_bulk_refuse(DrvBulk *self, const char *path, const char *hint, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autoptr(GError) error = g_error_new_valist(DRV_ERROR, DRV_ERROR_FAILED, format, arguments);
    va_end(arguments);
    drv_error_set_hint(&error, "%s", hint);
    self->is_refused = TRUE;
    drv_run_list_failure(self->run, path);
    drv_report_error(self->run->report, path, error);
}
