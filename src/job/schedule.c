/* drover run. */
#include "base/error.h"
#include "job/command.h"
#include "job/nested.h"
#include "schedule/run.h"

typedef struct {
    DrvSettings common;
    char *file;
    GPtrArray *names;
    gboolean force;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const DrvOption jobs_file = DRV_OPERAND("file", TEXT, file);
static const DrvOption only = DRV_VALUE("job", LIST, names, "NAME", "Look at this job alone");
static const DrvOption force = DRV_FLAG("force", force, "Run it even if it is not due");

static gboolean check(gconstpointer settings, GError **error)
{
    const Settings *self = settings;

    if (!self->file)
        return drv_fail(error, DRV_ERROR_USAGE, "a jobs file is needed");
    return !self->force || self->names || drv_fail(error, DRV_ERROR_USAGE, "--force needs --job") ||
           drv_hint(error, "name each job that is to run now, as in --job NAME --force");
}

static gboolean run(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;
    const DrvScheduleOptions options = {self->names,        self->force, self->common.dry_run,
                                        drv_nested_attempt, report,      drv_nested_locations};
    g_autoptr(DrvJobsFile) file = drv_jobs_file_load(self->file, drv_nested_check, error);

    if (!file && !options.dry_run)
        drv_schedule_report_mistake(self->file, (*error)->message, report);
    return file && drv_schedule_run(file, &options, report, error);
}

static gboolean describe_run(GString *text, const json_t *summary)
{
    gboolean is_dry = drv_json_get_flag(summary, "dry_run");

    drv_summary_append_count(text, "", drv_json_get_number(summary, "jobs_done"), is_dry ? "job to run" : "job done",
                             is_dry ? "jobs to run" : "jobs done");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "jobs_failed"), "failed", "failed");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "jobs_waiting"), "waiting", "waiting");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "jobs_running"), "still running", "still running");
    drv_summary_append_if_any(text, drv_json_get_number(summary, "jobs_not_due"), "not due", "not due");
    return json_object_get(summary, "jobs_done") != NULL;
}

static const DrvCommand run_command = {
    .name = "run",
    .operands = "JOBS_FILE",
    .summary = "Run the jobs of a file that are due, and exit",
    .details = "Start it every few minutes, from cron or a systemd timer. JOBS_FILE is an INI file with a section for\n"
               "each job: command = WORDS, every = 1d, and perhaps at = 02:00, after = JOB, retries and timeout.",
    .dialect = &(const DrvDialect){.exit_codes = "0 nothing failed, 1 a job or an alert failed, 2 usage or a mistake "
                                                 "in the file, 4 a forced job is running already"},
    .options = (const DrvOption *const[]){&jobs_file, &only, &force, &drv_option_dry_run, &drv_option_verbose, NULL},
    .settings_size = sizeof(Settings),
    .check = check,
    .run = run,
    .describe = describe_run,
};

const DrvCommand *const drv_schedule_commands[] = {&run_command, &drv_status_command, NULL};
