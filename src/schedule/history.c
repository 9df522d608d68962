#include "schedule/history.h"

#include "base/context.h"
#include "base/path.h"
#include "state/document.h"

#define FILE_NAME "history.json"
#define MAX_ERROR 2000            /* characters */
#define LATEST (100000 * DRV_DAY) /* for times and counts, so that sums of them cannot overflow */

static const DrvFormat format = {"drover-history", 1};

const char *const drv_alert_channel_names[DRV_ALERT_CHANNELS] = {"webhook", "cloudmonitor", "command"};

char *drv_job_history_directory(const DrvJobsFile *file, const DrvScheduledJob *job)
{
    return drv_path_join(file->state, job->key);
}

void drv_job_history_clear(DrvJobHistory *self)
{
    g_free(self->error);
    *self = (DrvJobHistory){0};
}

static gint64 get_number(const json_t *object, const char *key, gboolean *is_valid)
{
    const json_t *value = json_object_get(object, key);
    gint64 number = json_integer_value(value);

    *is_valid &= json_is_integer(value) && number >= 0 && (number <= LATEST || g_str_equal(key, "bytes"));
    return number;
}

static DrvRunRecord get_run(const json_t *document, const char *key, gboolean *is_valid)
{
    const json_t *run = json_object_get(document, key);
    double seconds = json_number_value(json_object_get(run, "seconds"));

    if (json_is_null(run))
        return (DrvRunRecord){0};
    *is_valid &= seconds >= 0 && seconds <= (double)LATEST;
    gint64 began = get_number(run, "began", is_valid), bytes = get_number(run, "bytes", is_valid);
    return (DrvRunRecord){began, seconds, bytes, get_number(run, "attempts", is_valid)};
}

gboolean drv_job_history_parse(DrvJobHistory *self, const char *text, gsize length, GError **error)
{
    g_autoptr(json_t) document = drv_document_parse(&format, text, length, error);
    const json_t *alerted = json_object_get(document, "alerted");
    gboolean is_valid = TRUE;

    if (!document)
        return FALSE;
    self->success = get_run(document, "success", &is_valid);
    self->last = get_run(document, "last", &is_valid);
    self->error = g_strdup(drv_json_get_text(document, "error"));
    self->running_since = get_number(document, "running_since", &is_valid);
    self->successes = get_number(document, "successes", &is_valid);
    self->failures = get_number(document, "failures", &is_valid);
    self->followed = get_number(document, "followed", &is_valid);
    self->shrinks = drv_json_get_number(document, "shrinks");
    self->is_complete = drv_json_get_flag(document, "complete");
    for (guint channel = 0; channel < DRV_ALERT_CHANNELS; channel++)
        self->alerted |= (guint)drv_json_get_flag(alerted, drv_alert_channel_names[channel]) << channel;
    if (!is_valid)
        drv_job_history_clear(self);
    return is_valid || drv_fail(error, DRV_ERROR_MALFORMED, "a number is missing or out of range");
}

gboolean drv_job_history_load(DrvJobHistory *self, const char *directory, GError **error)
{
    g_autofree char *path = drv_path_join(directory, FILE_NAME), *text = NULL;
    g_autoptr(GError) unread = NULL;
    gsize length = 0;

    drv_job_history_clear(self);
    if (g_file_get_contents(path, &text, &length, &unread))
        return drv_job_history_parse(self, text, length, error) || drv_prefix(error, "cannot read %s: ", path);
    return g_error_matches(unread, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
           drv_fail(error, DRV_ERROR_FAILED, "cannot read its history: %s", unread->message);
}

static json_t *json_of_run(const DrvRunRecord *run)
{
    return run->began ? json_pack("{s:I, s:f, s:I, s:I}", "began", (json_int_t)run->began, "seconds", run->seconds,
                                  "bytes", (json_int_t)run->bytes, "attempts", (json_int_t)run->attempts)
                      : json_null();
}

gboolean drv_job_history_save(const DrvJobHistory *self, DrvStorage *local, const char *directory, GError **error)
{
    g_autofree char *path = drv_path_join(directory, FILE_NAME);
    json_t *alerted = json_object();

    for (guint channel = 0; channel < DRV_ALERT_CHANNELS; channel++)
        json_object_set_new(alerted, drv_alert_channel_names[channel], json_boolean(self->alerted & 1U << channel));
    g_autoptr(json_t) body = json_pack(
        "{s:o, s:o, s:s?, s:I, s:I, s:I, s:I, s:o, s:I, s:b}", "success", json_of_run(&self->success), "last",
        json_of_run(&self->last), "error", self->error, "running_since", (json_int_t)self->running_since, "successes",
        (json_int_t)self->successes, "failures", (json_int_t)self->failures, "followed", (json_int_t)self->followed,
        "alerted", alerted, "shrinks", (json_int_t)self->shrinks, "complete", self->is_complete);
    DRV_GRACE_SCOPE();
    return drv_document_save(local, path, &format, body, TRUE, error) || drv_prefix(error, "cannot save %s: ", path);
}

void drv_job_history_record(DrvJobHistory *self, const DrvRunRecord *run, const char *error)
{
    g_autofree char *valid = error ? g_utf8_make_valid(error, -1) : NULL;

    g_free(self->error);
    self->error = valid ? g_utf8_substring(valid, 0, MIN(g_utf8_strlen(valid, -1), MAX_ERROR)) : NULL;
    self->last = *run;
    self->running_since = 0;
    self->is_complete = FALSE;
    self->failures = error ? self->failures + 1 : 0;
    if (!error) {
        self->success = *run;
        self->successes++;
    }
}

void drv_job_history_record_death(DrvJobHistory *self)
{
    drv_job_history_record(self, &(DrvRunRecord){.began = self->running_since, .attempts = 1},
                           "its process was killed, or the machine went down");
}
