/* Prometheus's text format, as the node exporter's textfile collector reads it. */
#include "schedule/status.h"

#include "base/context.h"
#include "base/file.h"
#include "schedule/job_state.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

static const struct {
    const char *name, *help;
} metrics[] = {
    {"last_success_timestamp_seconds", "When the last successful run began; 0 if there was none."},
    {"last_success_duration_seconds", "How long that run took."},
    {"last_success_bytes", "How much it copied or stored."},
    {"last_run_timestamp_seconds", "When the last finished run began; 0 if there was none."},
    {"failures", "Failed runs since the last success, and 1 more while the job cannot start."},
    {"running", "1 while the job runs."},
    {"deadline_timestamp_seconds", "From when the job is overdue."},
};

static double value_of(const DrvJobState *state, gsize metric)
{
    const DrvJobHistory *history = &state->history;
    const double values[] = {(double)history->success.began,
                             history->success.seconds,
                             (double)history->success.bytes,
                             (double)history->last.began,
                             (double)drv_job_state_failures(state),
                             state->is_running,
                             state->deadline == G_MAXINT64 ? INFINITY : (double)state->deadline};

    G_STATIC_ASSERT(G_N_ELEMENTS(values) == G_N_ELEMENTS(metrics));
    return values[metric];
}

static GString *label_of(const char *text)
{
    GString *label = g_string_new(NULL);
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    g_string_assign(label, valid);
    g_string_replace(label, "\\", "\\\\", 0);
    g_string_replace(label, "\"", "\\\"", 0);
    g_string_replace(label, "\n", "\\n", 0);
    return label;
}

/* The label is not "job", which Prometheus keeps for itself. */
static GString *format_metrics(const DrvJobsFile *file, const GArray *states)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GString) path = label_of(file->path);
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    for (gsize metric = 0; metric < G_N_ELEMENTS(metrics); metric++) {
        const char *name = metrics[metric].name;
        g_string_append_printf(text, "# HELP drover_job_%s %s\n# TYPE drover_job_%s gauge\n", name,
                               metrics[metric].help, name);
        for (guint i = 0; i < states->len; i++) {
            const DrvJobState *state = &g_array_index(states, DrvJobState, i);
            double value = value_of(state, metric);
            g_string_append_printf(text, "drover_job_%s{file=\"%s\",name=\"%s\"} %s\n", name, path->str,
                                   state->job->name,
                                   isinf(value) ? "+Inf" : g_ascii_formatd(number, sizeof number, "%.16g", value));
        }
    }
    return text;
}

/* A full disk has no room for a new file, but the old one has its blocks. */
static void overwrite(const char *path, const GString *text)
{
    g_auto(DrvFd) fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);

    if (fd >= 0 && drv_fd_write_at(fd, text->str, text->len, 0) && ftruncate(fd, (off_t)text->len) == 0)
        drv_warn("the metrics were written over the old ones, not replaced in one step");
}

gboolean drv_schedule_write_metrics(const DrvJobsFile *file, GError **error)
{
    g_autoptr(GArray) states = g_array_new(FALSE, TRUE, sizeof(DrvJobState));
    g_autoptr(GError) local = NULL;

    if (!file->metrics)
        return TRUE;
    g_array_set_clear_func(states, (GDestroyNotify)drv_job_state_clear);
    g_array_set_size(states, file->mistake ? 1 : file->jobs->len);
    for (guint i = 0; i < states->len; i++) {
        DrvJobState *state = &g_array_index(states, DrvJobState, i);
        drv_job_state_read(state, file, file->mistake ? file->itself : file->jobs->pdata[i], FALSE, NULL);
        drv_job_state_probe(state, file);
    }
    g_autoptr(GString) text = format_metrics(file, states);
    if (g_file_set_contents_full(file->metrics, text->str, (gssize)text->len, G_FILE_SET_CONTENTS_CONSISTENT, 0666,
                                 &local))
        return TRUE;
    overwrite(file->metrics, text);
    return drv_fail(error, DRV_ERROR_FAILED, "cannot write the metrics: %s", local->message);
}
