/* drover status: of a jobs file, or of a destination. */
#include "report/status.h"

#include "backup/files/list.h"
#include "job/copy.h"
#include "job/nested.h"
#include "schedule/status.h"

typedef struct {
    DrvSettings common;
    char *operand;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const DrvOption operand = DRV_OPERAND("file", TEXT, operand);

/* Each kind of destination, in the order in which they are tried. One that does not know the place reports nothing. */
static gboolean (*const kinds[])(DrvLocation place, DrvReport *report, gboolean *is_known, GError **error) = {
    drv_file_backups_status,
    drv_status_of_target,
};

static gboolean check(gconstpointer settings, GError **error)
{
    return ((const Settings *)settings)->operand ||
           drv_fail(error, DRV_ERROR_USAGE, "a jobs file or a destination is needed");
}

static gboolean status_of_destination(const Settings *self, DrvReport *report, GError **error)
{
    g_auto(DrvLocation) place = {0};
    gboolean is_known = FALSE;

    if (!drv_settings_locate(&self->common, self->operand, NULL, &place, error))
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(kinds) && !is_known; i++) {
        if (!kinds[i](place, report, &is_known, error))
            return drv_prefix(error, "%s%s: ", place.storage->url, place.path);
    }
    if (is_known)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "%s%s has no record of a run", place.storage->url, place.path);
    return drv_hint(error,
                    "sync leaves one, and so does copy with --report; drover verify compares it with its source");
}

static gboolean run(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;

    if (strstr(self->operand, ":/") && !g_file_test(self->operand, G_FILE_TEST_EXISTS))
        return status_of_destination(self, report, error);
    if (g_file_test(self->operand, G_FILE_TEST_IS_DIR))
        return status_of_destination(self, report, error);
    g_autoptr(DrvJobsFile) file = drv_jobs_file_load(self->operand, drv_nested_check, error);
    if (file)
        drv_schedule_status(file, report);
    return file != NULL;
}

const DrvCommand drv_status_command = {
    .name = "status",
    .operands = "JOBS_FILE|DST",
    .summary = "Show each job's last success and next run, or what a destination equals",
    .details =
        "It changes nothing. For a jobs file it contacts no cluster. DST is a URL or a local directory, and tells\n"
        "its source, since when it equals that, and its recent runs.",
    .dialect =
        &(const DrvDialect){.exit_codes =
                                "0 all is well, 1 a run has failed, is overdue or is not on record, 2 usage or a "
                                "mistake in the file, 3 DST has been changed"},
    .options = (const DrvOption *const[]){&operand, &drv_option_define, &drv_option_conf, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check,
    .run = run,
};
