/* shell/format.h: sizes, modes, times and tables, as Hadoop's shell prints them. */
#pragma once
#include "base/spool.h"
#include "shell/shell.h"
#include "storage/admin.h"

/* Short enough to return by value, and to use within the same statement. */
typedef struct {
    char text[40];
} DrvShortText;

/* "1536000", or for people "1.5 M". */
DrvShortText drv_show_size(gint64 size, gboolean is_human);

/* "rwxr-x--T" */
DrvShortText drv_show_mode(guint32 mode);

/* In the local time zone to the minute, or in UTC to the second. */
DrvShortText drv_show_time(gint64 nanoseconds, gboolean is_utc);

/* A type of storage that can have a quota, by its name in any letter case. */
gboolean drv_parse_storage_type(const char *text, DrvQuotaKind *kind, GError **error);

/* Java's length of a text, by which columns are padded. */
int drv_text_width(const char *text);

/* The printf() width that pads `text` to that many such units. */
int drv_text_padding(const char *text, int width);

typedef struct DrvColumns DrvColumns;

/* `layout` has an "l" or "r" for each column's alignment. The last is not padded on its right. */
DrvColumns *drv_columns_new(const char *layout, const char *gap);
void drv_columns_free(DrvColumns *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvColumns, drv_columns_free)

gboolean drv_columns_add(DrvColumns *self, const char *const *cells, GError **error);
guint64 drv_columns_rows(const DrvColumns *self);
gboolean drv_columns_print(DrvColumns *self, const DrvShell *shell, GError **error);
