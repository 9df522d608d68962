#include "yarn/application.h"

#include "base/failpoint.h"
#include "yarn/result.h"

typedef struct {
    DrvYarnApplication *application;
    GArray *attempts;
    guint finished;       /* shards */
    guint64 bytes, files; /* that the report has got */
    char *id;
    GHashTable *seen; /* the names of failures that were read */
    GError *failure;  /* the latest of a shard that has no result */
    guint failed_shard;
    gboolean is_final;
} Monitor;

static const DrvTaskAttempt *attempt_at(const Monitor *self, guint index)
{
    return &g_array_index(self->attempts, DrvTaskAttempt, index);
}

/* The attempt that stands for the shard whose attempts start at `*index`, which then moves past them. */
static const DrvTaskAttempt *next_shard(const Monitor *self, guint *index)
{
    const DrvTaskAttempt *best = attempt_at(self, *index);

    for (; *index < self->attempts->len && attempt_at(self, *index)->shard == best->shard; ++*index)
        best = best->state == DRV_ATTEMPT_DONE ? best : attempt_at(self, *index);
    return best;
}

static void read_failure(Monitor *self, const DrvTaskAttempt *attempt)
{
    char *name = drv_attempt_end_name(attempt);

    if (!g_hash_table_add(self->seen, name) || self->is_final)
        return;
    g_autoptr(json_t) body = drv_staging_load(&self->application->staging, name, &drv_failure_format, NULL);
    g_autofree char *message = drv_json_get_name(body, "message"), *hint = drv_json_get_name(body, "hint");
    g_autofree char *host = drv_json_get_name(body, "host");
    if (!message)
        return;
    g_clear_error(&self->failure);
    self->failed_shard = attempt->shard;
    self->is_final = drv_json_get_flag(body, "is_final");
    drv_error_set(&self->failure, drv_json_get_flag(body, "is_damage") ? DRV_ERROR_MALFORMED : DRV_ERROR_FAILED,
                  "a task failed on %s: %s", host ?: "a node", message);
    if (hint)
        drv_error_set_hint(&self->failure, "%s", hint);
    drv_debug("attempt %u at shard %u failed: %s", attempt->number + 1, attempt->shard, message);
}

/* Takes `attempts`. */
static gboolean update_attempts(Monitor *self, GArray *attempts)
{
    DrvReport *report = self->application->report;
    guint64 bytes = 0, files = 0;

    if (!attempts)
        return FALSE;
    g_array_unref(self->attempts);
    self->attempts = attempts;
    self->finished = 0;
    while (attempts->len > 0 && attempt_at(self, attempts->len - 1)->shard >= self->application->shards->len)
        g_array_set_size(attempts, attempts->len - 1);
    for (guint i = 0; i < attempts->len;) {
        const DrvTaskAttempt *best = next_shard(self, &i);
        self->finished += best->state == DRV_ATTEMPT_DONE;
        bytes += best->bytes;
        files += best->files;
        if (best->state == DRV_ATTEMPT_FAILED)
            read_failure(self, best);
        else if (best->state == DRV_ATTEMPT_DONE && best->shard == self->failed_shard && !self->is_final)
            g_clear_error(&self->failure);
    }
    report->bytes_done += bytes - self->bytes;
    report->files_done += files - self->files;
    self->bytes = bytes;
    self->files = files;
    return TRUE;
}

static void announce(Monitor *self, gboolean waits_for_url)
{
    DrvYarnSession *session = self->application->session;
    const char *id = drv_submitter_application(session->submitter),
               *url = drv_submitter_tracking_url(session->submitter);
    guint shards = self->application->shards->len;

    if (self->id || !id || (waits_for_url && !url))
        return;
    self->id = g_strdup(id);
    drv_yarn_session_note_application(session, id);
    drv_report_result(self->application->report, "application",
                      json_pack("{s:s, s:o, s:i}", "id", id, "tracking_url", url ? drv_json_text(url) : json_null(),
                                "shards", (int)shards),
                      "Submitted %s with %u task%s%s%s", id, shards, shards == 1 ? "" : "s", url ? ": " : "",
                      url ?: "");
}

static gboolean explain(Monitor *self, GError **error)
{
    g_autofree char *reason = drv_submitter_failure(self->application->session->submitter);
    guint shards = self->application->shards->len;

    if (self->failure)
        return drv_propagate(error, &self->failure);
    if (!self->id)
        return drv_fail(error, DRV_ERROR_FAILED, "cannot submit to YARN: %s", reason ?: "the launcher ran no job");
    if (reason)
        drv_error_set(error, DRV_ERROR_FAILED, "%s failed: %s", self->id, reason);
    else
        drv_error_set(error, DRV_ERROR_FAILED, "%s ended with no result for %u of its %u tasks", self->id,
                      shards - self->finished, shards);
    return drv_hint(error, "see yarn logs -applicationId %s", self->id);
}

/* With every result in, the seconds that the application needs to wind itself up are not waited for. */
static gboolean follow(Monitor *self, GError **error)
{
    DrvYarnSession *session = self->application->session;

    for (gint64 next = 0;;) {
        gboolean runs = drv_submitter_listen(session->submitter, MIN(session->interval / 4, DRV_WAIT_SLICE)),
                 is_open = TRUE;
        announce(self, runs);
        if (!drv_proceed(error))
            return FALSE;
        gint64 start = g_get_monotonic_time();
        if (runs && start < next)
            continue;
        if (!update_attempts(self, drv_staging_list_attempts(&self->application->staging, &is_open, error)))
            return drv_prefix(error, "cannot follow the tasks: ");
        next = start + MAX(session->interval / 5, 10 * (g_get_monotonic_time() - start));
        if (self->finished == self->application->shards->len)
            return TRUE;
        if (!is_open)
            return drv_fail(error, DRV_ERROR_FAILED,
                            "the tasks were stopped, because this process had shown no sign of life");
        if (!runs || self->is_final)
            return explain(self, error);
    }
}

static gboolean stop(Monitor *self, gboolean kills, GError **error)
{
    DrvYarnSession *session = self->application->session;
    DrvContext *outer = drv_yarn_session_begin_cleanup(session);

    drv_submitter_stop(session->submitter);
    announce(self, FALSE);
    gboolean ok = drv_staging_close(&self->application->staging, error);
    if (kills)
        drv_yarn_session_kill(session, session->path, self->id);
    ok = ok && update_attempts(self, drv_staging_await_attempts(&self->application->staging, session->interval, error));
    drv_yarn_session_end_cleanup(outer);
    return ok || drv_prefix(error, "tasks may still be running: ");
}

static gboolean collect_all(Monitor *self, GError **error)
{
    const DrvYarnApplication *application = self->application;

    for (guint i = 0; i < self->attempts->len;) {
        const DrvTaskAttempt *best = next_shard(self, &i);
        if (best->state != DRV_ATTEMPT_DONE)
            continue;
        g_autofree char *name = drv_attempt_end_name(best);
        g_autoptr(DrvScratch) file = drv_scratch_new(error);
        DrvTaskFile result = {.file = file};
        if (!file || !drv_staging_fetch(&application->staging, name, 0, G_MAXUINT64, &result, error) ||
            !drv_result_read(result, g_array_index(application->shards, DrvTaskFile, best->shard), application->report,
                             application->collect, application->data, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_yarn_application_run(DrvYarnApplication *self, const GPtrArray *arguments, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GError) local = NULL;

    if (!drv_submitter_submit(self->session->submitter, arguments, error))
        return FALSE;
    Monitor monitor = {
        .application = self, .attempts = g_array_new(FALSE, FALSE, sizeof(DrvTaskAttempt)), .seen = seen};
    gboolean is_whole = follow(&monitor, &local);
    gboolean has_stopped = stop(&monitor, !is_whole, error);
    gboolean ok = has_stopped && (is_whole ? drv_failpoint("yarn-finished", error) : drv_proceed(NULL)) &&
                  collect_all(&monitor, is_whole ? error : NULL);

    if (is_whole && ok && monitor.finished < self->shards->len)
        ok = drv_fail(error, DRV_ERROR_FAILED, "a task's result has vanished");
    if (!is_whole && has_stopped)
        ok = drv_propagate(error, &local);
    self->has_lost = !ok || monitor.attempts->len > monitor.finished;
    g_array_unref(monitor.attempts);
    g_clear_error(&monitor.failure);
    g_free(monitor.id);
    return ok;
}
