#include "base/lines.h"

#include "base/context.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_LINE (4 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static gboolean fail_line(const DrvLines *self, GError **error)
{
    return drv_prefix(error, "line %" G_GUINT64_FORMAT ": ", self->number + 1);
}

static gboolean end_line(DrvLines *self, GError **error)
{
    char *text = self->line->str;

    text = g_strstrip(text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    if (*text && !self->visit(text, self->data, error))
        return fail_line(self, error);
    g_string_truncate(self->line, 0);
    self->number++;
    return TRUE;
}

gboolean drv_lines_feed(DrvLines *self, const void *bytes, gsize length, GError **error)
{
    self->line = self->line ?: g_string_new(NULL);
    for (const char *c = bytes; length > 0; c++, length--) {
        gboolean is_end = *c == '\r' || *c == '\n', repeats_end = *c == '\n' && self->after_return;
        self->after_return = *c == '\r';
        if (!*c || self->line->len > MAX_LINE) {
            drv_error_set(error, DRV_ERROR_USAGE,
                          *c ? "it is longer than 4 MiB"
                             : "it holds a zero byte, as UTF-16 does; save the file as UTF-8");
            return fail_line(self, error);
        }
        if (!is_end)
            g_string_append_c(self->line, *c);
        else if (!repeats_end && !end_line(self, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_lines_finish(DrvLines *self, GError **error)
{
    return !self->line || end_line(self, error);
}

void drv_lines_clear(DrvLines *self)
{
    if (self->line)
        g_string_free(self->line, TRUE);
}

gboolean drv_lines_read_file(const char *path, DrvLineVisit visit, gpointer data, GError **error)
{
    g_auto(DrvLines) lines = {.visit = visit, .data = data};
    g_auto(DrvFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    char bytes[16384];
    gssize count = -1;

    while (fd >= 0 && (count = read(fd, bytes, sizeof bytes)) > 0) {
        if (!drv_proceed(error) || !drv_lines_feed(&lines, bytes, count, error))
            return drv_prefix(error, "%s: ", path);
    }
    if (count < 0)
        return drv_fail(error, DRV_ERROR_USAGE, "cannot read %s: %s", path, g_strerror(errno));
    return drv_lines_finish(&lines, error) || drv_prefix(error, "%s: ", path);
}
