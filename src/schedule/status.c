#include "schedule/status.h"

#include "base/units.h"
#include "schedule/job_state.h"

#define ROW "%s%*s  %-7s  %-23s  %-11s  %-11s  %-10s  %s"

static int width_of(const char *name)
{
    int width = 0;

    for (; *name; name = g_utf8_next_char(name))
        width += 1 + g_unichar_iswide(g_utf8_get_char(name));
    return width;
}

static char *format_age(gint64 age)
{
    if (age < 2 * DRV_DAY)
        return age < 60 ? g_strdup_printf("%d s", (int)MAX(age, 0)) : drv_format_duration((double)age);
    return g_strdup_printf("%d d %d h", (int)(age / DRV_DAY), (int)(age % DRV_DAY / DRV_HOUR));
}

static char *format_next(const DrvJobState *state)
{
    const DrvScheduledJob *job = state->job;

    if (state->is_running)
        return g_strdup("running");
    if (!job->recurrence.period && !state->next && !state->history.error)
        return g_strconcat("after ", ((const DrvScheduledJob *)job->after->pdata[0])->name,
                           job->after->len > 1 ? " and others" : "", NULL);
    return state->is_due ? g_strdup("now") : drv_recurrence_format(&job->recurrence, state->next);
}

static void report_row(const DrvJobState *state, int width, DrvReport *report)
{
    const DrvScheduledJob *job = state->job;
    const DrvRunRecord *success = &state->history.success;
    g_autofree char *when = success->began ? drv_recurrence_format(&job->recurrence, success->began) : NULL;
    g_autofree char *age = when ? format_age(state->now - success->began) : NULL;
    g_autofree char *duration = when ? drv_format_duration(success->seconds) : NULL;
    g_autofree char *bytes = when ? drv_format_size(success->bytes) : NULL, *next = format_next(state);

    drv_report_result(report, "job", drv_job_state_json(state), ROW, job->name, width - width_of(job->name), "",
                      drv_job_state_name(state), when ?: "never", age ?: "-", duration ?: "-", bytes ?: "-", next);
}

static gboolean expect_healthy(const DrvJobState *state, GError **error)
{
    if (state->start_error)
        return drv_fail(error, DRV_ERROR_FAILED, "%s", state->start_error);
    if (state->history.error)
        return drv_fail(error, DRV_ERROR_FAILED, "it failed: %s", state->history.error);
    return drv_job_state_expect_on_time(state, error);
}

void drv_schedule_status(const DrvJobsFile *file, DrvReport *report)
{
    g_autoptr(GPtrArray) errors = g_ptr_array_new_with_free_func((GDestroyNotify)g_error_free);
    int width = width_of("JOB");

    for (guint i = 0; i < file->jobs->len; i++)
        width = MAX(width, width_of(((const DrvScheduledJob *)file->jobs->pdata[i])->name));
    drv_report_result(report, "heading", NULL, ROW, "JOB", width - width_of("JOB"), "", "STATE", "LAST SUCCESS", "AGE",
                      "DURATION", "BYTES", "NEXT RUN");
    for (guint i = 0; i < file->jobs->len; i++) {
        const DrvScheduledJob *job = file->jobs->pdata[i];
        g_auto(DrvJobState) state = {0};
        GError *error = NULL;
        gboolean is_read = drv_job_state_read(&state, file, job, FALSE, &error);
        drv_job_state_probe(&state, file);
        if (!is_read || !expect_healthy(&state, &error)) {
            g_prefix_error(&error, "%s: ", job->name);
            g_ptr_array_add(errors, error);
        }
        report_row(&state, width, report);
    }
    for (guint i = 0; i < errors->len; i++)
        drv_report_error(report, NULL, errors->pdata[i]);
    json_object_set_new(report->results, "jobs", json_integer(file->jobs->len));
}
