#include "shell/format.h"

#include "base/units.h"
#include "storage/acl.h"

#include <time.h>

#define MAX_COLUMNS 12

DrvShortText drv_show_size(gint64 size, gboolean is_human)
{
    guint64 amount = size < 0 ? -(guint64)size : (guint64)size;
    guint step = is_human ? (g_bit_storage(amount) - 1) / 10 : 0;
    guint64 whole = amount >> (10 * step), rest = amount - (whole << (10 * step));
    guint64 tenths = whole * 10 + (guint64)((double)rest * 10 / (double)((guint64)1 << (10 * step)) + 0.5);
    DrvShortText shown;

    if (step > 0 && tenths == 10240) {
        tenths = 10;
        step++;
    }
    if (step == 0)
        g_snprintf(shown.text, sizeof shown.text, "%" G_GINT64_FORMAT, size);
    else if (rest == 0)
        g_snprintf(shown.text, sizeof shown.text, "%s%u %c", size < 0 ? "-" : "", (guint)whole, " KMGTPE"[step]);
    else
        g_snprintf(shown.text, sizeof shown.text, "%s%u.%u %c", size < 0 ? "-" : "", (guint)(tenths / 10),
                   (guint)(tenths % 10), " KMGTPE"[step]);
    return shown;
}

DrvShortText drv_show_mode(guint32 mode)
{
    DrvShortText shown;

    g_snprintf(shown.text, sizeof shown.text, "%s%s%s", drv_rights_text(mode >> 6 & 7), drv_rights_text(mode >> 3 & 7),
               drv_rights_text(mode & 7));
    if (mode & 01000)
        shown.text[8] = mode & 1 ? 't' : 'T';
    return shown;
}

DrvShortText drv_show_time(gint64 nanoseconds, gboolean is_utc)
{
    DrvShortText shown = {0};
    struct tm parts;

    (is_utc ? gmtime_r : localtime_r)(&(time_t){nanoseconds / DRV_NS_PER_SECOND}, &parts);
    (void)strftime(shown.text, sizeof shown.text, is_utc ? "%F %T" : "%F %R", &parts);
    return shown;
}

gboolean drv_parse_storage_type(const char *text, DrvQuotaKind *kind, GError **error)
{
    for (*kind = DRV_QUOTA_DISK; *kind < DRV_QUOTA_KINDS; ++*kind) {
        if (*kind != DRV_QUOTA_RAM_DISK && g_ascii_strcasecmp(text, drv_quota_name(*kind)) == 0)
            return TRUE;
    }
    return drv_fail(
        error, DRV_ERROR_USAGE,
        "Storage type %s is not available. Available storage types are [SSD, DISK, ARCHIVE, PROVIDED, NVDIMM]", text);
}

int drv_text_width(const char *text)
{
    int width = 0;

    for (const guint8 *at = (const guint8 *)text; *at; at++)
        width += ((*at & 0xc0) != 0x80) + (*at >= 0xf0);
    return width;
}

int drv_text_padding(const char *text, int width)
{
    return width + (int)strlen(text) - drv_text_width(text);
}

struct DrvColumns {
    const char *layout, *gap;
    int widths[MAX_COLUMNS];
    DrvSpool *rows;
    const DrvShell *shell;
};

DrvColumns *drv_columns_new(const char *layout, const char *gap)
{
    return DRV_NEW(DrvColumns, .layout = layout, .gap = gap, .rows = drv_spool_new(DRV_MIB));
}

void drv_columns_free(DrvColumns *self)
{
    drv_spool_free(self->rows);
    g_free(self);
}

gboolean drv_columns_add(DrvColumns *self, const char *const *cells, GError **error)
{
    g_autoptr(GByteArray) row = g_byte_array_new();
    guint64 key = GUINT64_TO_BE(drv_spool_count(self->rows));

    for (guint i = 0; self->layout[i]; i++) {
        self->widths[i] = MAX(self->widths[i], drv_text_width(cells[i]));
        drv_bytes_append_text(row, cells[i]);
    }
    return drv_spool_put(self->rows, &key, sizeof key, row, error);
}

guint64 drv_columns_rows(const DrvColumns *self)
{
    return drv_spool_count(self->rows);
}

static gboolean print_row(GBytes *row, gpointer data, G_GNUC_UNUSED GError **error)
{
    const DrvColumns *self = data;
    g_autoptr(GString) line = g_string_new(NULL);
    const char *cell = g_bytes_get_data(row, NULL);

    for (guint i = 0; self->layout[i]; i++, cell = strchr(cell, 0) + 1) {
        int width = drv_text_padding(cell, self->widths[i]);
        g_string_append_printf(line, "%s%*s", i ? self->gap : "",
                               self->layout[i] == 'r' ? width
                               : self->layout[i + 1]  ? -width
                                                      : 0,
                               cell);
    }
    drv_shell_print(self->shell, "%s\n", line->str);
    return TRUE;
}

gboolean drv_columns_print(DrvColumns *self, const DrvShell *shell, GError **error)
{
    self->shell = shell;
    return drv_spool_each(self->rows, print_row, self, error);
}
