/* A jobs file with its command lines, and a job's history. */
#include "fuzz.h"

#include "job/arguments.h"
#include "job/launcher.h"
#include "schedule/history.h"

/* Without the command's own check, which may read the files that the line names. */
static gboolean parse_only(char **line, GError **error)
{
    g_auto(GStrv) copy = g_strdupv(line);
    char **words = copy;
    const DrvCommand *command = drv_launcher_find(&words);
    g_autoptr(drover_job) job = command ? drover_job_new(command->name) : NULL;

    return !job || drv_arguments_parse(command, words, job, &(DrvDisplayOptions){0}, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvJobsFile) file = drv_jobs_file_parse("/jobs.ini", data, size, parse_only, &error);
    g_auto(DrvJobHistory) history = {0};

    g_assert(file ? !error : drv_error_is(error, DRV_ERROR_USAGE));
    for (guint i = 0; file && i < file->jobs->len; i++) {
        const DrvScheduledJob *job = file->jobs->pdata[i];
        g_assert(job->words && !strchr(job->key, '/') && *job->key != '.');
        g_assert(job->cadence.period ? drv_cadence_next(&job->cadence, 1768442400) > 1768442400 : job->after->len > 0);
    }
    drv_job_history_parse(&history, (const char *)data, size, NULL);
    return 0;
}
