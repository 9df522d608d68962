/* The public API of include/drover.h. */
#include "job/job.h"

#include "base/thread.h"
#include "job/command.h"
#include "job/request.h"
#include "job/time_limit.h"
#include "report/recorder.h"
#include "report/report_file.h"
#include "storage/location/url.h"

#define SAME_EVENT(name) G_STATIC_ASSERT((int)DROVER_EVENT_##name == DRV_EVENT_##name)
SAME_EVENT(ACTION);
SAME_EVENT(DIFFERENCE);
SAME_EVENT(ERROR);
SAME_EVENT(WARNING);
SAME_EVENT(DEBUG);
SAME_EVENT(RESULT);
SAME_EVENT(OUTPUT);

struct drover_job {
    const DrvCommand *command;
    DrvSettings *settings;
    DrvContext context;
    DrvReport report;
    DrvThread *thread;
    GError *usage_error; /* of the latest set or submit */
    json_t *options;     /* as they were given, for --report */

    DrvMutex event_mutex;
    drover_event_handler handler;
    void *handler_data;
    char *first_error, *first_hint;
    DrvRecorder *recorder;

    DrvMutex mutex;
    DrvCond ended;
    int status;
    char *summary;
};

const char *drover_version(void)
{
    return DROVER_VERSION;
}

static void on_event(const DrvEvent *event, gpointer data)
{
    drover_job *job = data;
    const drover_event outer = {(drover_event_type)event->type,
                                event->name,
                                event->path,
                                event->message,
                                event->hint,
                                event->size,
                                event->fields};

    DRV_GUARD(&job->event_mutex);
    if (event->type == DRV_EVENT_ERROR && !job->first_error) {
        job->first_error = g_strdup(event->message);
        job->first_hint = g_strdup(event->hint);
    }
    if (job->recorder)
        drv_recorder_note_event(job->recorder, event);
    if (job->handler)
        job->handler(&outer, job->handler_data);
}

static void on_log(DrvLogLevel level, const char *message, gpointer job)
{
    on_event(&(DrvEvent){.type = level == DRV_LOG_DEBUG ? DRV_EVENT_DEBUG : DRV_EVENT_WARNING, .message = message},
             job);
}

drover_job *drover_job_new(const char *command)
{
    const DrvCommand *found = command ? drv_command_find(command) : NULL;

    if (!found)
        return NULL;
    drover_job *job = DRV_NEW(drover_job, .command = found, .status = DROVER_RUNNING);
    job->context.log = on_log;
    job->context.requests = &job->report.requests;
    job->report.event = on_event;
    job->context.data = job->report.data = job;
    job->report.results = json_object();
    job->options = json_object();
    job->settings = g_malloc0(found->settings_size);
    drv_options_init(found->options, job->settings);
    return job;
}

static int refuse(drover_job *job, const GError *error)
{
    g_clear_error(&job->usage_error);
    job->usage_error = error ? g_error_copy(error) : NULL;
    return !error ? 0 : drv_error_is(error, DRV_ERROR_USAGE) ? DROVER_USAGE : DROVER_FAILED;
}

int drover_job_set(drover_job *job, const char *name, const char *value)
{
    const DrvOption *option = drv_options_find(job->command->options, name);
    g_autoptr(GError) error = NULL;

    if (job->thread)
        drv_error_set(&error, DRV_ERROR_USAGE, "the job has been submitted already");
    else if (!option)
        drv_error_set(&error, DRV_ERROR_USAGE, "%s has no option --%s", job->command->name, name);
    else if (!drv_url_expect_no_sas(value ?: "", &error) || !drv_option_set(option, job->settings, value, &error))
        g_prefix_error(&error, "bad %s%s: ", option->help ? "--" : "", name);
    else
        drv_request_note(job->options, option, value);
    return refuse(job, error);
}

void drover_job_on_event(drover_job *job, drover_event_handler handler, void *data)
{
    DRV_GUARD(&job->event_mutex);
    job->handler = handler;
    job->handler_data = data;
}

static int status_of(const drover_job *job, const GError *error)
{
    if (drv_error_is(error, DRV_ERROR_USAGE))
        return DROVER_USAGE;
    if (drv_error_is(error, DRV_ERROR_LOCKED))
        return DROVER_LOCKED;
    if (job->report.errors > 0)
        return DROVER_FAILED;
    if (error)
        return DROVER_STOPPED;
    return job->report.differences > 0 ? DROVER_DIFFERENT : DROVER_DONE;
}

/* What kept the job as a whole from starting or going on, for dialects that have an exit code for each. */
static const char *reason_of(const drover_job *job, const GError *error)
{
    if (!error)
        return NULL;
    if (job->context.is_out_of_time)
        return "time-limit";
    return job->context.cancelled_at ? "interrupted" : job->report.stopped_by ?: "error";
}

static json_t *summarize(drover_job *job, int status, const GError *error, gint64 duration)
{
    static const char *const statuses[] = {"done", "failed", "usage", "different", "locked", "stopped"};
    json_t *summary = json_pack("{s:s, s:s, s:s, s:s?, s:b, s:f}", "type", "summary", "command", job->command->name,
                                "status", statuses[status], "stopped_by", reason_of(job, error), "dry_run",
                                job->settings->dry_run, "seconds", (double)duration / DRV_SECOND);

#define ADD_COUNTER(name) json_object_set_new(summary, #name, json_integer((json_int_t)job->report.name));
    if (job->command->counts_files) {
        DRV_COUNTERS(ADD_COUNTER)
    }
    ADD_COUNTER(requests)
    ADD_COUNTER(differences)
    ADD_COUNTER(errors)
#undef ADD_COUNTER
    json_object_update_missing(summary, job->report.results);
    json_object_set_new(summary, "error", job->first_error ? drv_json_text(job->first_error) : json_null());
    return summary;
}

static DrvRecorder *swap_recorder(drover_job *job, DrvRecorder *recorder)
{
    DRV_GUARD(&job->event_mutex);
    DrvRecorder *former = job->recorder;
    job->recorder = recorder;
    return former;
}

static gboolean start_recording(drover_job *job, GError **error)
{
    if (!job->settings->reports)
        return TRUE;
    g_autoptr(json_t) request = json_pack("{s:s, s:O}", "command", job->command->name, "options", job->options);
    DrvRecorder *recorder = drv_recorder_start(job->settings->reports, request, &job->report, error);
    swap_recorder(job, recorder);
    return recorder != NULL;
}

static void end_recording(drover_job *job, const GError *ending, gint64 duration)
{
    g_autoptr(DrvRecorder) recorder = swap_recorder(job, NULL);
    g_autoptr(GError) error = NULL;

    if (!recorder)
        return;
    g_autoptr(json_t) summary = summarize(job, status_of(job, ending), ending, duration);
    g_autoptr(GString) text = g_string_new(NULL);
    if (job->command->describe)
        job->command->describe(text, summary);
    drv_summary_append_if_any(text, job->report.differences, "difference", "differences");
    drv_summary_append_if_any(text, job->report.errors, "error", "errors");
    if (!drv_recorder_finish(recorder, summary, text->str, &error))
        drv_report_error(&job->report, NULL, error);
}

static gboolean run_command(drover_job *job, GError **error)
{
    DrvTimeLimit limit;

    if (!start_recording(job, error))
        return FALSE;
    gboolean ok = drv_time_limit_start(&limit, job->settings, &job->context, error) &&
                  job->command->run(job->settings, &job->report, error);
    drv_time_limit_end(&limit);
    return ok;
}

static void job_main(gpointer data)
{
    drover_job *job = data;
    gint64 started = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;

    drv_context_enter(&job->context);
    gboolean ok = run_command(job, &error);
    gboolean is_cancelled = drv_error_is(error, DRV_ERROR_CANCELLED);
    if (is_cancelled)
        drv_error_set_hint(&error, "the same command will finish the job");
    if (!ok && !(is_cancelled && job->context.is_out_of_time))
        drv_report_error(&job->report, NULL, error);
    end_recording(job, error, g_get_monotonic_time() - started);
    DRV_GUARD(&job->mutex);
    job->status = status_of(job, error);
    g_autoptr(json_t) summary = summarize(job, job->status, error, g_get_monotonic_time() - started);
    job->summary = json_dumps(summary, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    pthread_cond_broadcast(&job->ended);
}

int drover_job_submit(drover_job *job)
{
    g_autoptr(GError) error = NULL;

    if (job->thread) {
        drv_error_set(&error, DRV_ERROR_USAGE, "the job has been submitted already");
    } else if (drv_job_check(job, &error)) {
        job->context.verbose = job->settings->verbose;
        job->thread = drv_thread_new("job", job_main, job, &error);
    }
    return refuse(job, error);
}

int drover_job_wait(drover_job *job, int timeout_ms)
{
    gint64 end = g_get_monotonic_time() + timeout_ms * DRV_MS;

    DRV_GUARD(&job->mutex);
    while (job->thread && job->status == DROVER_RUNNING) {
        gint64 left = timeout_ms < 0 ? 3600 * DRV_SECOND : end - g_get_monotonic_time();
        if (left <= 0)
            return 0;
        drv_cond_wait_for(&job->ended, &job->mutex, left);
    }
    return 1;
}

void drover_job_cancel(drover_job *job)
{
    drv_context_cancel(&job->context);
}

void drover_job_progress(drover_job *job, drover_progress *progress, size_t size)
{
    const DrvReport *report = &job->report;
    drover_progress now = {report->files_done,  report->files_total, report->bytes_done,
                           report->bytes_total, report->errors,      report->is_listed};

    now.bytes_done = MIN(now.bytes_done, now.bytes_total); /* a comparison reads both sides */
    memset(progress, 0, size);
    memcpy(progress, &now, MIN(size, sizeof now));
}

int drover_job_result(drover_job *job, const char **summary)
{
    DRV_GUARD(&job->mutex);
    if (summary)
        *summary = job->summary;
    return job->status;
}

const char *drover_job_error(drover_job *job)
{
    if (job->usage_error)
        return job->usage_error->message;
    return drover_job_result(job, NULL) == DROVER_RUNNING ? NULL : job->first_error;
}

const char *drover_job_hint(drover_job *job)
{
    if (job->usage_error)
        return drv_error_hint(job->usage_error);
    return drover_job_result(job, NULL) == DROVER_RUNNING ? NULL : job->first_hint;
}

gboolean drv_job_fail(drover_job *job, DrvErrorCode code, GError **error)
{
    drv_error_set(error, code, "%s", drover_job_error(job));
    return drover_job_hint(job) && drv_hint(error, "%s", drover_job_hint(job));
}

gboolean drv_job_check(drover_job *job, GError **error)
{
    const GPtrArray *reports = job->settings->reports;

    for (guint i = 0; reports && i < reports->len; i++) {
        if (!drv_report_file_check_name(reports->pdata[i], error))
            return FALSE;
    }
    return job->command->check(job->settings, error);
}

gconstpointer drv_job_settings(const drover_job *job)
{
    return job->settings;
}

void drover_job_free(drover_job *job)
{
    if (!job)
        return;
    drover_job_cancel(job);
    g_clear_pointer(&job->thread, drv_thread_join);
    drv_options_clear(job->command->options, job->settings);
    g_free(job->settings);
    json_decref(job->report.results);
    json_decref(job->report.facts);
    json_decref(job->options);
    g_clear_error(&job->usage_error);
    g_free(job->first_error);
    g_free(job->first_hint);
    g_free(job->summary);
    g_free(job);
}
