/* A jobs file with its command lines, and a job's history. */
#include "fuzz.h"

#include "schedule/history.h"
#include "base/ini.h"

/* A command's own check may read the files that its line names. */
static gboolean accept_any(G_GNUC_UNUSED char **words, G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

/* Searching the list of zones for each slip would take most of the time. */
__attribute__((constructor)) static void hide_zones(void)
{
    g_setenv("TZDIR", "/dev/null", TRUE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvJobsFile) file = drv_jobs_file_parse("/jobs.ini", data, size, accept_any, &error);
    g_auto(DrvJobHistory) history = {0};

    g_assert(file ? !error : drv_error_is(error, DRV_ERROR_USAGE));
    for (guint i = 0; file && i < file->jobs->len; i++) {
        const DrvScheduledJob *job = file->jobs->pdata[i];
        g_assert(job->words && !strchr(job->key, '/') && *job->key != '.');
        g_assert(job->recurrence.period ? drv_recurrence_next(&job->recurrence, 1768442400) > 1768442400
                                        : job->after->len > 0);
    }
    g_ptr_array_unref(drv_ini_parse(data, size, TRUE, NULL));
    drv_job_history_parse(&history, (const char *)data, size, NULL);
    return 0;
}
