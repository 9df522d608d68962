#include "cli/progress.h"

#include "base/units.h"

#define SMOOTHING 5.0    /* seconds */
#define FILE_COST 262144 /* a file takes about as long as this many bytes do */
#define MIN_BAR 10
#define MAX_BAR 40

void drv_meter_update(DrvMeter *self, const drover_progress *progress, double seconds)
{
    double step = seconds - self->seconds;

    if (step <= 0)
        return;
    double weight = MIN(step / MIN(seconds, SMOOTHING), 1);
    self->byte_rate +=
        weight * (((double)progress->bytes_done - (double)self->progress.bytes_done) / step - self->byte_rate);
    self->file_rate +=
        weight * (((double)progress->files_done - (double)self->progress.files_done) / step - self->file_rate);
    self->seconds = seconds;
    self->progress = *progress;
}

static double share(guint64 done, guint64 total)
{
    return total > 0 ? MIN((double)done / (double)total, 1) : 0;
}

/* As bytes. */
static double work(double bytes, double files)
{
    return bytes + files * FILE_COST;
}

static gboolean are_files_the_work(const drover_progress *now)
{
    return now->files_total > now->bytes_total / FILE_COST;
}

static char *time_left(const DrvMeter *self)
{
    const drover_progress *now = &self->progress;
    double files = (double)now->files_total - (double)now->files_done,
           bytes = (double)(now->bytes_total - now->bytes_done);

    if (!now->totals_known || (self->byte_rate < 1 && self->file_rate < 0.01))
        return g_strdup(now->totals_known ? "working" : "listing");
    double seconds = work(bytes, files) / work(MAX(self->byte_rate, 0), MAX(self->file_rate, 0));
    g_autofree char *duration =
        seconds < 10 ? g_strdup_printf("%.0f s", MAX(seconds, 1)) : drv_format_duration(seconds);
    return g_strconcat(duration, " left", NULL);
}

char *drv_meter_line(const DrvMeter *self, guint width)
{
    const drover_progress *now = &self->progress;
    gboolean by_files = are_files_the_work(now);
    double fraction = by_files ? share(now->files_done, now->files_total) : share(now->bytes_done, now->bytes_total);
    g_autofree char *done = drv_format_size(now->bytes_done), *total = drv_format_size(now->bytes_total);
    g_autofree char *rate = by_files && self->file_rate >= 1 ? g_strdup_printf("%.0f files", self->file_rate)
                                                             : drv_format_size((guint64)MAX(self->byte_rate, 0));
    g_autofree char *left = time_left(self);
    GString *line = g_string_new(NULL);

    g_string_printf(line, "%d%% %s/%s, %" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT " files, %s/s, %s",
                    (int)(100 * fraction), done, total, now->files_done, now->files_total, rate, left);
    if (now->errors > 0)
        g_string_append_printf(line, ", %" G_GUINT64_FORMAT " failed", now->errors);
    if (width >= line->len + MIN_BAR + 3) {
        gsize length = MIN(width - line->len - 3, MAX_BAR);
        g_autofree char *bar = g_strnfill(length, '-');
        memset(bar, '#', (gsize)(fraction * (double)length));
        g_string_prepend(g_string_prepend(g_string_prepend(line, "] "), bar), "[");
    }
    return g_string_free(width > 0 ? g_string_truncate(line, width) : line, FALSE);
}
