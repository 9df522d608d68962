/* base/lines.h: the lines of a list, however an editor saved it. A byte-order mark, any kind of line end, blank lines
 * and spaces around a line make no difference. */
#pragma once
#include <glib.h>

typedef gboolean (*DrvLineVisit)(const char *line, gpointer data, GError **error);

/* Set the first two, and leave the rest zero. An error of `visit` gets the line's number before it. */
typedef struct {
    DrvLineVisit visit;
    gpointer data;

    GString *line;
    guint64 number; /* of lines that have ended */
    gboolean after_return;
} DrvLines;

gboolean drv_lines_feed(DrvLines *self, const void *bytes, gsize length, GError **error);
gboolean drv_lines_finish(DrvLines *self, GError **error);
void drv_lines_clear(DrvLines *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvLines, drv_lines_clear)

/* A local file, which may be a pipe. Errors name it. */
gboolean drv_lines_read_file(const char *path, DrvLineVisit visit, gpointer data, GError **error);
