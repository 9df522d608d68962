#include "base/report.h"

#include "base/error.h"

void drv_report_result(DrvReport *self, const char *name, json_t *fields, const char *format, ...)
{
    g_autoptr(json_t) owned = fields;
    g_autofree char *text = fields ? json_dumps(owned, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
    DRV_PRINTED(line, format);
    self->event(&(DrvEvent){.type = DRV_EVENT_RESULT, .name = name, .message = line, .fields = text}, self->data);
}

void drv_report_add(DrvReport *self, const char *name, gint64 more)
{
    self->results = self->results ?: json_object();
    json_int_t before = drv_json_get_number(self->results, name);
    json_object_set_new(self->results, name, json_integer(before + more));
}

void drv_report_output(DrvReport *self, const void *bytes, gsize length)
{
    self->event(&(DrvEvent){.type = DRV_EVENT_OUTPUT, .message = bytes, .size = length}, self->data);
}

void drv_report_error(DrvReport *self, const char *path, const GError *error)
{
    self->errors++;
    self->event(&(DrvEvent){.type = DRV_EVENT_ERROR,
                            .name = self->verb,
                            .path = path,
                            .message = (self->verb ? drv_error_stock_text(error) : NULL) ?: error->message,
                            .hint = drv_error_hint(error)},
                self->data);
}

void drv_report_set_fact(DrvReport *self, const char *name, const char *text)
{
    if (!text)
        return;
    self->facts = self->facts ?: json_object();
    json_object_set_new(self->facts, name, drv_json_text(text));
}

void drv_report_set_places(DrvReport *self, char *source_url, char *destination_url)
{
    drv_report_set_fact(self, "source", source_url);
    drv_report_set_fact(self, "destination", destination_url);
    g_free(source_url);
    g_free(destination_url);
}

void drv_report_difference(DrvReport *self, const char *name, const char *path, const char *detail)
{
    self->differences++;
    self->event(&(DrvEvent){.type = DRV_EVENT_DIFFERENCE, .name = name, .path = path, .message = detail}, self->data);
}
