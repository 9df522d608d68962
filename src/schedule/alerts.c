#include "schedule/alerts.h"

#include "base/context.h"
#include "notify/cloud_monitor.h"
#include "notify/webhook.h"
#include "notify/alert_command.h"
#include "schedule/flag_files.h"

static gboolean open_cloud_monitor(DrvCloudMonitor *monitor, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();

    return drv_cloud_monitor_init(monitor, environment, error);
}

gboolean drv_alerts_check(const DrvJobsFile *file, GError **error)
{
    g_auto(DrvCloudMonitor) monitor = {0};
    g_autofree char *program = file->alert_command ? g_find_program_in_path(*file->alert_command) : NULL;

    if (file->alert_command && !program)
        return drv_fail(error, DRV_ERROR_USAGE, "alert-command: there is no program %s", *file->alert_command);
    return !file->alerts_cloud_monitor || open_cloud_monitor(&monitor, error) ||
           drv_prefix(error, "alert-cloudmonitor: ");
}

static json_t *compose(const DrvJobsFile *file, const DrvJobState *state, const char *error)
{
    const char *name = state->job == file->itself ? file->path : state->job->name, *host = g_get_host_name();
    g_autofree char *text = error ? g_strdup_printf("drover: %s failed on %s: %s", name, host, error)
                                  : g_strdup_printf("drover: %s works again on %s", name, host);
    json_t *alert = json_pack("{s:s, s:o, s:o, s:o}", "event", error ? "failure" : "recovery", "text",
                              drv_json_text(text), "host", drv_json_text(host), "file", drv_json_text(file->path));

    json_object_update_new(alert, drv_job_state_json(state));
    json_object_set_new(alert, "error", error ? drv_json_text(error) : json_null());
    return alert;
}

static gboolean send_to(const DrvJobsFile *file, DrvAlertChannel channel, const json_t *alert, GError **error)
{
    const char *job = drv_json_get_text(alert, "job"), *event = drv_json_get_text(alert, "event");
    g_auto(DrvCloudMonitor) monitor = {0};

    if (channel == DRV_ALERT_WEBHOOK)
        return drv_webhook_post(&(DrvWebhook){.url = file->webhook}, alert, error);
    if (channel == DRV_ALERT_CLOUD_MONITOR) {
        g_autofree char *title = g_strdup_printf("drover: %s of %s", event, job);
        return open_cloud_monitor(&monitor, error) && drv_cloud_monitor_alert(&monitor, title, alert, error);
    }
    g_autofree char *text = drv_text_printable(drv_json_get_text(alert, "text"));
    const char *const variables[] = {"DROVER_JOB", job, "DROVER_EVENT", event, "DROVER_TEXT", text, NULL};
    return drv_alert_command_run(file->alert_command, variables, alert, error);
}

void drv_alerts_send(const DrvJobsFile *file, DrvJobState *state, const char *failure, DrvReport *report)
{
    const gboolean is_used[DRV_ALERT_CHANNELS] = {file->webhook != NULL, file->alerts_cloud_monitor,
                                                  file->alert_command != NULL};
    DrvJobHistory *history = &state->history;

    for (guint channel = 0; channel < DRV_ALERT_CHANNELS && drv_proceed(NULL); channel++) {
        guint bit = 1U << channel;
        if (!is_used[channel])
            history->alerted &= ~bit;
        if (!is_used[channel] || !(history->alerted & bit) == !failure)
            continue;
        g_autoptr(json_t) alert = compose(file, state, failure);
        g_autoptr(GError) error = NULL;
        if (send_to(file, channel, alert, &error)) {
            history->alerted ^= bit;
        } else if (drv_proceed(NULL)) {
            g_prefix_error(&error, "%s: alert-%s failed: ", state->job->name, drv_alert_channel_names[channel]);
            drv_error_set_hint(&error, "the next run sends it again");
            drv_report_error(report, NULL, error);
        }
    }
}

void drv_alerts_send_unrecorded(const DrvJobsFile *file, const DrvScheduledJob *job, const char *failure,
                                gboolean blocks, DrvReport *report)
{
    g_autofree char *directory = drv_job_history_directory(file, job);
    g_auto(DrvJobState) state = {0};
    guint flagged = drv_job_flags_load(directory) & ~DRV_FLAG_BLOCKED;

    if (blocks)
        drv_job_flags_set(directory, DRV_FLAG_BLOCKED);
    drv_job_state_read(&state, file, job, FALSE, NULL);
    if (blocks && !state.start_error)
        state.start_error = g_utf8_make_valid(failure, -1);
    guint before = state.history.alerted |= flagged;
    drv_alerts_send(file, &state, failure, report);
    drv_job_flags_set(directory, state.history.alerted & ~before);
    drv_job_flags_unset(directory, flagged & ~state.history.alerted);
}
