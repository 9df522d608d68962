#include "yarn/task.h"

#include "base/failpoint.h"
#include "base/units.h"
#include "yarn/key_file.h"
#include "yarn/result.h"
#include "yarn/heartbeat.h"
#include "yarn/shared_path.h"

#define ANSWER_MEMORY DRV_MIB

struct DrvTask {
    DrvTaskFacts facts;
    DrvReport report;
    DrvTaskHeartbeat heartbeat;
    json_t *credentials, *job;
    char *staging_path;
    DrvTaskFile shard;
    guint64 items;
    gboolean is_final; /* no other attempt would fare better */

    DrvMutex stores_mutex;
    GHashTable *stores;

    DrvMutex mutex;
    DrvScratch *result; /* NULL once it takes no more events */
    DrvSpool *answers;
};

const DrvTaskFacts *drv_task_facts(const DrvTask *self)
{
    return &self->facts;
}

static guint number_of(DrvTask *self, const DrvStorage *storage)
{
    GHashTableIter each;
    gpointer number = NULL, found = NULL;

    DRV_GUARD(&self->stores_mutex);
    g_hash_table_iter_init(&each, self->stores);
    while (found != storage && g_hash_table_iter_next(&each, &number, &found))
        continue;
    return GPOINTER_TO_UINT(number);
}

static char *fetch_keys(const DrvStorage *storage, gpointer data, GError **error)
{
    DrvTask *self = data;

    return drv_key_file_read(&self->heartbeat.staging, self->credentials, number_of(self, storage), error);
}

DrvStorage *drv_task_storage(DrvTask *self, guint number, GError **error)
{
    DRV_GUARD(&self->stores_mutex);
    DrvStorage *storage = g_hash_table_lookup(self->stores, GUINT_TO_POINTER(number));

    if (!storage && (storage = drv_job_credentials_open_store(self->credentials, number, fetch_keys, self, error)))
        g_hash_table_insert(self->stores, GUINT_TO_POINTER(number), storage);
    return storage;
}

DrvConf *drv_task_conf(const DrvTask *self)
{
    return drv_job_credentials_unpack_conf(json_object_get(self->credentials, "settings"));
}

gboolean drv_task_confirm(DrvTask *self, GError **error)
{
    return drv_heartbeat_confirm(&self->heartbeat, error);
}

gboolean drv_task_each(DrvTask *self, DrvTaskVisit visit, gpointer data, GError **error)
{
    DrvTaskFile shard = self->shard;

    if (!drv_task_file_open(&shard, DRV_SHARD_FORMAT, error))
        return FALSE;
    for (guint64 number = 0;; number++) {
        g_autoptr(GBytes) item = NULL;
        if (!drv_proceed(error) || !drv_task_file_next_item(&shard, &item, error))
            return FALSE;
        if (!item)
            return TRUE;
        if (!visit(number, item, data, error))
            return FALSE;
    }
}

gboolean drv_task_answer(DrvTask *self, guint64 number, const GByteArray *result, GError **error)
{
    guint64 key = GUINT64_TO_BE(number);

    if (number >= self->items || result->len > DRV_MAX_RECORD)
        return drv_fail(error, DRV_ERROR_FAILED, "an answer is for no item, or is too large");
    DRV_GUARD(&self->mutex);
    return drv_spool_put(self->answers, &key, sizeof key, result, error);
}

static void on_event(const DrvEvent *event, gpointer data)
{
    DrvTask *self = data;

    DRV_GUARD(&self->mutex);
    if (self->result && event->type != DRV_EVENT_OUTPUT)
        drv_result_put_event(self->result, event);
}

static void on_log(DrvLogLevel level, const char *message, gpointer self)
{
    g_autofree char *line = drv_text_printable(message);

    if (level == DRV_LOG_WARNING) /* for the container's log, in case this attempt does not count */
        (void)fprintf(stderr, "drover: warning: %s\n", line);
    on_event(&(DrvEvent){.type = level == DRV_LOG_DEBUG ? DRV_EVENT_DEBUG : DRV_EVENT_WARNING, .message = message},
             self);
}

/* The shard's number, offset and length. */
static gboolean read_input(guint64 numbers[3], GError **error)
{
    char line[128] = "";
    g_auto(GStrv) words = g_strsplit(g_strstrip(fgets(line, sizeof line, stdin) ?: line), " ", -1);
    gboolean ok = g_strv_length(words) == 3;

    for (guint i = 0; ok && i < 3; i++)
        ok = g_ascii_string_to_unsigned(words[i], 10, 0, i == 0 ? G_MAXUINT16 : G_MAXINT64, &numbers[i], NULL);
    return ok || drv_fail(error, DRV_ERROR_MALFORMED, "the input names no shard");
}

static gboolean join_application(DrvTask *self, guint shard, GError **error)
{
    g_autofree char *user = drv_json_get_name(self->credentials, "user");
    g_autoptr(GError) local = NULL;
    DrvTaskHeartbeat *heartbeat = &self->heartbeat;

    g_setenv("HADOOP_USER_NAME", user ?: "", TRUE); /* a container may run as YARN's own user */
    g_unsetenv("HADOOP_PROXY_USER");
    g_setenv("HOME", ".", TRUE); /* nothing is taken from a profile on the node */
    g_unsetenv("AWS_PROFILE");
    self->staging_path = drv_json_get_name(self->credentials, "stage") ?: g_strdup("/");
    heartbeat->staging = (DrvStagingDir){drv_task_storage(self, 0, error), self->staging_path};
    if (!heartbeat->staging.storage)
        return FALSE;
    self->job = drv_staging_load(&heartbeat->staging, "job", &drv_yarn_job_format, &local);
    heartbeat->is_unwanted = drv_error_is_absence(local);
    if (!self->job)
        return drv_propagate(error, &local);
    drv_context_current()->verbose = drv_json_get_flag(self->job, "verbose");
    heartbeat->attempt.shard = shard;
    heartbeat->report = &self->report;
    heartbeat->interval = drv_json_get_number(self->job, "pulse");
    heartbeat->lease = drv_json_get_number(self->job, "lease");
    return drv_heartbeat_start(heartbeat, error);
}

static gboolean check_paths(DrvTask *self, GError **error)
{
    json_t *paths = json_object_get(self->job, "visible");

    for (void *each = json_object_iter(paths); each && !self->is_final; each = json_object_iter_next(paths, each))
        self->is_final = !drv_shared_path_check(json_object_iter_value(each), error);
    return !self->is_final;
}

static gboolean count_item(guint64 number, G_GNUC_UNUSED GBytes *item, gpointer self, G_GNUC_UNUSED GError **error)
{
    ((DrvTask *)self)->items = number + 1;
    return TRUE;
}

static gboolean work(DrvTask *self, const DrvTaskKind *kind, const guint64 input[3], GError **error)
{
    const DrvTaskAttempt *attempt = &self->heartbeat.attempt;

    while (kind->name && g_strcmp0(kind->name, drv_json_get_text(self->job, "kind")) != 0)
        kind++;
    if (!kind->name)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED,
                        "the drover that was shipped is of another release than the driver");
    self->facts = (DrvTaskFacts){.description = json_object_get(self->job, "description"),
                                 .report = &self->report,
                                 .memory = drv_json_get_number(self->job, "memory"),
                                 .at_once = drv_json_get_number(self->job, "at_once"),
                                 .serial = (guint)drv_json_get_number(self->job, "serial") +
                                           attempt->shard * DRV_MAX_TRIES + attempt->number,
                                 .is_retry = attempt->number > 0};
    if (!check_paths(self, error) ||
        !drv_staging_fetch(&self->heartbeat.staging, "plan", input[1], input[2], &self->shard, error))
        return FALSE;
    if (!drv_task_each(self, count_item, self, error) || !drv_failpoint("task-started", error))
        return FALSE;
    if (!kind->main(self, error) || !drv_failpoint("task-finished", error) || !drv_task_confirm(self, error))
        return FALSE;
    return drv_spool_count(self->answers) == self->items ||
           drv_fail(error, DRV_ERROR_FAILED, "some of its work has no result");
}

static DrvScratch *take_result(DrvTask *self)
{
    DRV_GUARD(&self->mutex);
    return g_steal_pointer(&self->result);
}

static gboolean save_result(DrvTask *self, GError **error)
{
    DrvTaskHeartbeat *heartbeat = &self->heartbeat;
    DrvScratch *result = take_result(self);

    heartbeat->attempt.state = DRV_ATTEMPT_DONE;
    g_autofree char *name = drv_attempt_end_name(&heartbeat->attempt);
    return drv_result_end(result, &self->report, self->answers, error) &&
           drv_staging_save_scratch(&heartbeat->staging, name, result, error);
}

static void save_failure(DrvTask *self, const GError *error)
{
    DRV_GRACE_SCOPE();
    DrvTaskHeartbeat *heartbeat = &self->heartbeat;
    gboolean has_stopped = drv_error_is(error, DRV_ERROR_CANCELLED) || heartbeat->is_unwanted;
    g_autoptr(json_t) body = json_pack(
        "{s:o, s:o, s:o, s:b, s:b}", "host", drv_json_name(g_get_host_name()), "message", drv_json_name(error->message),
        "hint", drv_json_name(drv_error_hint(error)), "is_final", self->is_final, "is_damage",
        drv_error_is(error, DRV_ERROR_MALFORMED) || drv_error_is(error, DRV_ERROR_CHECKSUM));

    heartbeat->attempt.state = has_stopped ? DRV_ATTEMPT_STOPPED : DRV_ATTEMPT_FAILED;
    g_autofree char *name = drv_attempt_end_name(&heartbeat->attempt);
    if (has_stopped)
        drv_staging_mark(&heartbeat->staging, name, NULL);
    else
        drv_staging_save(&heartbeat->staging, name, &drv_failure_format, body, NULL);
}

static gboolean attempt_shard(DrvTask *self, const DrvTaskKind *kinds, GError **error)
{
    g_autoptr(GError) local = NULL;
    guint64 input[3] = {0};

    if (!(self->credentials = drv_job_credentials_load(error)) || !read_input(input, error))
        return FALSE;
    gboolean ok = join_application(self, input[0], &local) && work(self, kinds, input, &local);
    if (self->job)
        drv_heartbeat_stop(&self->heartbeat);
    if (ok && save_result(self, &local))
        return TRUE;
    if (self->heartbeat.beats > 0)
        save_failure(self, local);
    if (self->heartbeat.is_unwanted) /* a failure would only have YARN try again */
        return TRUE;
    return self->heartbeat.is_cut_off ? drv_fail(error, DRV_ERROR_FAILED, "lost touch with the driver")
                                      : drv_propagate(error, &local);
}

gboolean drv_task_serve(const DrvTaskKind *kinds, GError **error)
{
    g_autoptr(DrvScratch) shard = drv_scratch_new(error), result = shard ? drv_scratch_new(error) : NULL;
    DrvContext *context = drv_context_current();
    const DrvContext before = {.log = context->log, .data = context->data, .requests = context->requests};

    if (!result)
        return FALSE;
    DrvTask task = {.report = {.event = on_event, .data = &task, .results = json_object()},
                    .shard.file = shard,
                    .stores = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)drv_storage_free),
                    .result = result,
                    .answers = drv_spool_new(ANSWER_MEMORY)};
    drv_result_begin(result);
    context->log = on_log;
    context->data = &task;
    context->requests = &task.report.requests;
    gboolean ok = attempt_shard(&task, kinds, error);
    g_hash_table_unref(task.stores);
    context->log = before.log;
    context->data = before.data;
    context->requests = before.requests;
    drv_spool_free(task.answers);
    json_decref(task.report.results);
    json_decref(task.report.facts);
    json_decref(task.credentials);
    json_decref(task.job);
    g_free(task.staging_path);
    return ok;
}
