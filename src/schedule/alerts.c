#include "schedule/alerts.h"

#include "base/context.h"
#include "notify/cloud_monitor.h"
#include "notify/post.h"
#include "notify/program.h"
#include "schedule/flags.h"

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

static json_t *compose(const DrvJobsFile *file, const DrvStanding *standing, const char *error)
{
    const char *name = standing->job == file->itself ? file->path : standing->job->name, *host = g_get_host_name();
    g_autofree char *text = error ? g_strdup_printf("drover: %s failed on %s: %s", name, host, error)
                                  : g_strdup_printf("drover: %s works again on %s", name, host);
    json_t *alert = json_pack("{s:s, s:o, s:o, s:o}", "event", error ? "failure" : "recovery", "text",
                              drv_json_text(text), "host", drv_json_text(host), "file", drv_json_text(file->path));

    json_object_update_new(alert, drv_standing_json(standing));
    json_object_set_new(alert, "error", error ? drv_json_text(error) : json_null());
    return alert;
}

static gboolean send_to(const DrvJobsFile *file, DrvChannel channel, const json_t *alert, GError **error)
{
    const char *job = drv_json_get_text(alert, "job"), *event = drv_json_get_text(alert, "event");
    g_auto(DrvCloudMonitor) monitor = {0};

    if (channel == DRV_CHANNEL_WEBHOOK)
        return drv_post_json(&(DrvPost){.url = file->webhook}, alert, error);
    if (channel == DRV_CHANNEL_CLOUD_MONITOR) {
        g_autofree char *title = g_strdup_printf("drover: %s of %s", event, job);
        return open_cloud_monitor(&monitor, error) && drv_cloud_monitor_alert(&monitor, title, alert, error);
    }
    g_autofree char *text = drv_text_printable(drv_json_get_text(alert, "text"));
    const char *const variables[] = {"DROVER_JOB", job, "DROVER_EVENT", event, "DROVER_TEXT", text, NULL};
    return drv_program_alert(file->alert_command, variables, alert, error);
}

void drv_alerts_send(const DrvJobsFile *file, DrvStanding *standing, const char *failure, DrvReport *report)
{
    const gboolean is_used[DRV_CHANNELS] = {file->webhook != NULL, file->alerts_cloud_monitor,
                                            file->alert_command != NULL};
    DrvJobHistory *history = &standing->history;

    for (guint channel = 0; channel < DRV_CHANNELS && drv_proceed(NULL); channel++) {
        guint bit = 1U << channel;
        if (!is_used[channel])
            history->alerted &= ~bit;
        if (!is_used[channel] || !(history->alerted & bit) == !failure)
            continue;
        g_autoptr(json_t) alert = compose(file, standing, failure);
        g_autoptr(GError) error = NULL;
        if (send_to(file, channel, alert, &error)) {
            history->alerted ^= bit;
        } else if (drv_proceed(NULL)) {
            g_prefix_error(&error, "%s: alert-%s failed: ", standing->job->name, drv_channel_names[channel]);
            drv_error_set_hint(&error, "the next run sends it again");
            drv_report_error(report, NULL, error);
        }
    }
}

void drv_alerts_send_unrecorded(const DrvJobsFile *file, const DrvScheduledJob *job, const char *failure,
                                gboolean blocks, DrvReport *report)
{
    g_autofree char *directory = drv_job_history_directory(file, job);
    g_auto(DrvStanding) standing = {0};
    guint flagged = drv_job_flags_load(directory) & ~DRV_FLAG_BLOCKED;

    if (blocks)
        drv_job_flags_set(directory, DRV_FLAG_BLOCKED);
    drv_standing_read(&standing, file, job, FALSE, NULL);
    if (blocks && !standing.obstruction)
        standing.obstruction = g_utf8_make_valid(failure, -1);
    guint before = standing.history.alerted |= flagged;
    drv_alerts_send(file, &standing, failure, report);
    drv_job_flags_set(directory, standing.history.alerted & ~before);
    drv_job_flags_unset(directory, flagged & ~standing.history.alerted);
}

void drv_alerts_send_for_file(const DrvJobsFile *file, DrvReport *report)
{
    drv_alerts_send_unrecorded(file, file->itself, file->mistake, FALSE, report);
}
