#include "schedule/run.h"

#include "base/context.h"
#include "base/failpoint.h"
#include "base/units.h"
#include "schedule/alerts.h"
#include "schedule/dispatch.h"
#include "schedule/flag_files.h"
#include "schedule/job_queue.h"
#include "schedule/status.h"
#include "storage/local/local.h"

#define WATCH_INTERVAL DRV_SECOND
#define MAX_METRICS_WRITES 100 /* at the starts of one run's jobs */

typedef struct {
    const DrvJobsFile *file;
    const DrvScheduleOptions *options;
    DrvReport *report;
    DrvStorage *local;
    GPtrArray *chosen;    /* of DrvScheduledJob */
    GHashTable *outcomes; /* for each job that has had its turn: one of the names below */
    GError *metrics_error;
    guint unwritten_starts; /* of jobs, since the metrics were written */

    guint executing;          /* so many jobs */
    GHashTable *overdue;      /* the jobs for which this run has alerted that */
    gint64 began, next_watch; /* by the monotonic clock */
    DrvMutex mutex;           /* guards all this, and is free only while a job's command runs or waits for its retry */
} Run;

typedef struct {
    Run *run;
    const DrvScheduledJob *job;
} Execution;

static const char done[] = "done", failed[] = "failed", planned[] = "planned", not_due[] = "not-due",
                  running[] = "running", waiting[] = "waiting";

/* Tells what became of a job, and yields `outcome`. */
G_GNUC_PRINTF(4, 5)
static const char *report_outcome(Run *self, const DrvScheduledJob *job, const char *outcome, const char *format, ...)
{
    DRV_PRINTED(text, format);
    drv_report_result(self->report, outcome, json_pack("{s:s}", "job", job->name), "%s: %s", job->name, text);
    return outcome;
}

static const char *fail(Run *self, const DrvScheduledJob *job, GError **error)
{
    g_prefix_error(error, "%s: ", job->name);
    if (drv_proceed(NULL))
        drv_report_error(self->report, NULL, *error);
    return failed;
}

static void write_metrics(Run *self)
{
    DRV_GRACE_SCOPE();
    self->unwritten_starts = 0;
    g_clear_error(&self->metrics_error);
    if (!self->options->dry_run)
        drv_schedule_write_metrics(self->file, &self->metrics_error);
}

/* A job in `after` that is not in order, or NULL. */
static const DrvScheduledJob *find_blocker(const Run *self, const DrvScheduledJob *job)
{
    for (guint i = 0; i < job->after->len; i++) {
        const DrvScheduledJob *upstream = job->after->pdata[i];
        const char *outcome = g_hash_table_lookup(self->outcomes, upstream);
        g_auto(DrvJobState) state = {0};
        if (outcome && outcome != done && outcome != planned && outcome != not_due)
            return upstream;
        if (outcome || self->options->force)
            continue;
        if (!drv_job_state_read(&state, self->file, upstream, FALSE, NULL) || state.is_due || state.is_running)
            return upstream;
    }
    return NULL;
}

static gboolean follows_a_planned_job(const Run *self, const DrvScheduledJob *job)
{
    for (guint i = 0; !job->recurrence.period && i < job->after->len; i++) {
        if (g_hash_table_lookup(self->outcomes, job->after->pdata[i]) == planned)
            return TRUE;
    }
    return FALSE;
}

/* The outcome of a job that is not to start now; NULL if it is. */
static const char *outcome_if_skipped(Run *self, const DrvJobState *state)
{
    const DrvScheduledJob *job = state->job, *blocker = find_blocker(self, job);

    if (!state->is_due && !self->options->force && !follows_a_planned_job(self, job)) {
        g_autofree char *next = state->next ? drv_recurrence_format(&job->recurrence, state->next) : NULL;
        if (self->options->dry_run || self->options->names)
            report_outcome(self, job, not_due, "not due%s%s", next ? " until " : "", next ?: "");
        return blocker && !job->recurrence.period ? waiting : not_due;
    }
    return blocker ? report_outcome(self, job, waiting, "waits for a success of %s", blocker->name) : NULL;
}

/* Why a job that is kept from starting is overdue, or NULL if it is not. `blocker` may be NULL. One that has never
 * succeeded has no time by which it is late. */
static char *describe_overdue(const DrvJobState *state, const DrvScheduledJob *blocker)
{
    g_autoptr(GError) error = NULL;

    if ((!state->is_running && !state->next) || drv_job_state_expect_on_time(state, &error))
        return NULL;
    gboolean waits = blocker && !state->is_running;
    return g_strconcat(error->message, waits ? ", and waits for " : NULL, waits ? blocker->name : NULL, NULL);
}

static void alert_if_overdue(Run *self, const DrvScheduledJob *job, const DrvScheduledJob *blocker)
{
    g_auto(DrvJobState) state = {0};

    if (g_hash_table_contains(self->overdue, job) || !drv_job_state_read(&state, self->file, job, FALSE, NULL))
        return;
    g_autofree char *failure = describe_overdue(&state, blocker);
    if (!failure)
        return;
    g_hash_table_add(self->overdue, (gpointer)job);
    drv_alerts_send_unrecorded(self->file, job, failure, FALSE, self->report);
}

/* systemd starts no other run that could notice a job that hangs, or those behind it. A job that was late before this
 * run began, as after a reboot, gets its grace anew. */
static void watch(Run *self, const DrvScheduledJob *current)
{
    gint64 now = g_get_monotonic_time();

    if (now < self->next_watch)
        return;
    if (self->unwritten_starts > 0)
        write_metrics(self);
    for (guint i = 0; i < self->chosen->len; i++) {
        const DrvScheduledJob *job = self->chosen->pdata[i];
        if ((now - self->began) / DRV_SECOND > job->grace)
            alert_if_overdue(self, job, current);
    }
    self->next_watch = g_get_monotonic_time() + WATCH_INTERVAL;
}

/* It does not wait for the mutex, or another job's slow alert would put off this job's timeout. */
static void tick(gpointer data)
{
    const Execution *execution = data;

    if (pthread_mutex_trylock(&execution->run->mutex) != 0)
        return;
    watch(execution->run, execution->job);
    pthread_mutex_unlock(&execution->run->mutex);
}

/* `attempt` is the last one. The mutex is free. */
static gboolean attempt_all(Run *self, const DrvScheduledJob *job, DrvRunRecord *record, DrvJobAttempt *attempt,
                            GError **error)
{
    Execution execution = {self, job};

    for (;;) {
        g_autoptr(GError) local = NULL;
        g_free(attempt->summary);
        *attempt = (DrvJobAttempt){.tick = tick, .data = &execution};
        gboolean ok = self->options->attempt(job, attempt, self->options->data, &local);
        record->bytes += attempt->bytes;
        gboolean is_last = record->attempts++ == job->retries || attempt->is_final;
        if (ok || is_last || !drv_proceed(NULL))
            return ok || drv_propagate(error, &local);
        drv_warn("%s: attempt %d failed, and the next is in %d s: %s", job->name, (int)record->attempts,
                 (int)job->retry_pause, local->message);
        if (!drv_sleep(job->retry_pause * DRV_SECOND, NULL))
            return drv_propagate(error, &local);
    }
}

/* For a failure that the history does not hold. */
static const char *fail_unrecorded(Run *self, const DrvScheduledJob *job, GError **error)
{
    g_autofree char *message = g_strdup((*error)->message);

    fail(self, job, error);
    if (drv_proceed(NULL))
        drv_alerts_send_unrecorded(self->file, job, message, TRUE, self->report);
    return failed;
}

/* The start is saved first, so that a run that dies is known to have failed. An error is the history's; the job's own
 * is in `*outcome`. */
static gboolean execute(Run *self, DrvJobState *state, const char *directory, const char **outcome, GError **error)
{
    const DrvScheduledJob *job = state->job;
    DrvJobHistory *history = &state->history;
    DrvRunRecord record = {.began = state->now};
    DrvJobAttempt attempt = {0};
    gint64 started = g_get_monotonic_time();
    g_autoptr(GError) failure = NULL;

    if (state->is_ahead)
        drv_warn("%s: its last success lies in the future, so the clock was wrong then or is now", job->name);
    history->running_since = record.began;
    if (!drv_job_history_save(history, self->local, directory, error))
        return FALSE;
    drv_job_flags_unset(directory, DRV_FLAG_BLOCKED);
    /* The metrics describe every job, so with very many, most starts are left to watch(), a second later. */
    if (++self->unwritten_starts * MAX_METRICS_WRITES >= self->file->jobs->len)
        write_metrics(self);
    report_outcome(self, job, "started", "started");
    if (self->executing++ == 0)
        self->next_watch = g_get_monotonic_time() + WATCH_INTERVAL;
    pthread_mutex_unlock(&self->mutex);
    gboolean ok = attempt_all(self, job, &record, &attempt, &failure) && drv_failpoint("job-ran", &failure);
    pthread_mutex_lock(&self->mutex);
    self->executing--;
    g_autofree char *summary = attempt.summary;

    record.seconds = (double)((g_get_monotonic_time() - started) / DRV_MS) / 1000; // NOLINT(bugprone-integer-division)
    drv_job_history_record(history, &record, ok ? NULL : failure->message);
    if (ok || attempt.is_complete)
        history->followed = state->upstream_successes;
    if (attempt.shrinks > history->shrinks) { /* news even to those who know that the job fails */
        history->alerted = 0;
        drv_job_flags_unset(directory, G_MAXUINT);
    }
    history->shrinks = attempt.shrinks;
    history->is_complete = attempt.is_complete;
    if (!ok)
        *outcome = fail(self, job, &failure);
    if (!drv_job_history_save(history, self->local, directory, error))
        return FALSE;
    g_autofree char *duration = drv_format_duration(record.seconds);
    if (ok)
        *outcome = report_outcome(self, job, done, "done in %s%s%s", duration, summary ? ": " : "", summary ?: "");
    return TRUE;
}

/* A damaged history must not end the backups: at worst the job runs once more. */
static gboolean read_state(Run *self, DrvJobState *state, const DrvScheduledJob *job, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (drv_job_state_read(state, self->file, job, !self->options->dry_run, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_MALFORMED))
        return drv_propagate(error, &local);
    drv_warn("%s: its history starts anew: %s", job->name, local->message);
    return TRUE;
}

/* The flags are taken over first: only a history that can be saved again is a recovery. */
static gboolean send_alerts(Run *self, DrvJobState *state, const char *failure, const char *directory, GError **error)
{
    DrvJobHistory *history = &state->history;
    guint flags = drv_job_flags_load(directory);

    history->alerted |= flags & ~DRV_FLAG_BLOCKED;
    if (flags && !drv_job_history_save(history, self->local, directory, error))
        return FALSE;
    drv_job_flags_unset(directory, flags);

    guint before = history->alerted;
    drv_alerts_send(self->file, state, failure, self->report);
    if (history->alerted == before || drv_job_history_save(history, self->local, directory, error))
        return TRUE;
    drv_job_flags_set(directory, history->alerted);
    return FALSE;
}

/* The lock is held. An error is the history's. */
static gboolean run_if_due(Run *self, const DrvScheduledJob *job, const char *directory, const char **outcome,
                           GError **error)
{
    g_auto(DrvJobState) state = {0};

    if (!read_state(self, &state, job, error))
        return FALSE;
    /* Now, since it may die again. */
    if (state.has_died && !send_alerts(self, &state, state.history.error, directory, error))
        return FALSE;
    *outcome = outcome_if_skipped(self, &state);
    if (!*outcome && (!execute(self, &state, directory, outcome, error) ||
                      !drv_job_state_read(&state, self->file, job, TRUE, error)))
        return FALSE;

    gboolean is_held_up = *outcome == waiting && state.is_due;
    g_autofree char *overdue = is_held_up ? describe_overdue(&state, find_blocker(self, job)) : NULL;
    const char *failure = state.history.error ?: overdue;
    if (is_held_up && !failure) { /* which is no recovery either */
        drv_job_flags_unset(directory, DRV_FLAG_BLOCKED);
        return TRUE;
    }
    return send_alerts(self, &state, failure, directory, error);
}

static const char *run_job(Run *self, const DrvScheduledJob *job)
{
    g_autofree char *directory = drv_job_history_directory(self->file, job);
    g_autoptr(GError) error = NULL;
    gboolean has_place = drv_storage_mkdir_mode(self->local, directory, 0700, &error);
    g_autoptr(DrvLock) lock = has_place ? drv_lock_acquire(self->local, directory, &error) : NULL;
    const char *outcome = NULL;

    if (drv_error_is(error, DRV_ERROR_LOCKED)) {
        alert_if_overdue(self, job, NULL);
        return report_outcome(self, job, running, "still running: %s", error->message);
    }
    if (!lock) {
        g_prefix_error(&error, "cannot keep its history in %s: ", directory);
        drv_error_set_hint(&error,
                           "make room there, or under [settings], set state = a directory that this user may write to");
    }
    return lock && run_if_due(self, job, directory, &outcome, &error) ? outcome : fail_unrecorded(self, job, &error);
}

static const char *plan_job(Run *self, const DrvScheduledJob *job)
{
    g_auto(DrvJobState) state = {0};
    g_autoptr(GError) error = NULL;

    if (!read_state(self, &state, job, &error))
        return fail(self, job, &error);
    if (state.is_running)
        return report_outcome(self, job, running, "still running");
    return outcome_if_skipped(self, &state) ?: report_outcome(self, job, planned, "would run");
}

/* A job that took its process down last time goes after the others. */
static gboolean has_died(const DrvScheduledJob *job, gconstpointer file)
{
    g_auto(DrvJobState) state = {0};

    drv_job_state_read(&state, file, job, FALSE, NULL);
    return state.has_died;
}

static void take_turn(const DrvScheduledJob *job, gpointer data)
{
    Run *self = data;
    const char *outcome = self->options->dry_run ? plan_job(self, job) : run_job(self, job);

    g_hash_table_insert(self->outcomes, (gpointer)job, (gpointer)outcome);
}

static gboolean take_turns(Run *self, GError **error)
{
    g_autoptr(DrvJobQueue) queue = drv_job_queue_new(self->chosen, has_died, self->file);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    guint limit = self->options->dry_run ? 1 : (guint)self->file->parallel;

    for (const DrvScheduledJob *job; (job = drv_job_queue_next(queue));)
        g_ptr_array_add(order, (gpointer)job);
    return drv_dispatch_jobs(&(DrvDispatch){order, limit, self->options->locations, take_turn, self, &self->mutex},
                             error);
}

static gboolean choose_jobs(Run *self, GError **error)
{
    const GPtrArray *names = self->options->names;

    if (!names)
        g_ptr_array_extend(self->chosen, self->file->jobs, NULL, NULL);
    for (guint i = 0; names && i < names->len; i++) {
        DrvScheduledJob *job = drv_jobs_file_find(self->file, names->pdata[i], error);
        if (!job)
            return FALSE;
        g_ptr_array_add(self->chosen, job);
    }
    return TRUE;
}

static void count_outcomes(const Run *self)
{
    static const struct {
        const char *field, *outcome, *other;
    } counts[] = {{"jobs_done", done, planned},
                  {"jobs_failed", failed, NULL},
                  {"jobs_not_due", not_due, NULL},
                  {"jobs_waiting", waiting, NULL},
                  {"jobs_running", running, NULL}};

    for (gsize i = 0; i < G_N_ELEMENTS(counts); i++) {
        json_int_t count = 0;
        for (guint j = 0; j < self->file->jobs->len; j++) {
            const char *outcome = g_hash_table_lookup(self->outcomes, self->file->jobs->pdata[j]);
            count += outcome && (outcome == counts[i].outcome || outcome == counts[i].other);
        }
        json_object_set_new(self->report->results, counts[i].field, json_integer(count));
    }
}

/* Whoever forces a job means it to be done when the command returns. */
static gboolean expect_none_running(const Run *self, GError **error)
{
    for (guint i = 0; self->options->force && self->report->errors == 0 && i < self->chosen->len; i++) {
        const DrvScheduledJob *job = self->chosen->pdata[i];
        if (g_hash_table_lookup(self->outcomes, job) == running)
            return drv_fail(error, DRV_ERROR_LOCKED, "%s is running already, so it was not started", job->name);
    }
    return TRUE;
}

gboolean drv_schedule_run(const DrvJobsFile *file, const DrvScheduleOptions *options, DrvReport *report, GError **error)
{
    g_autoptr(DrvStorage) local = drv_local_new();
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    g_autoptr(GHashTable) outcomes = g_hash_table_new(NULL, NULL), overdue = g_hash_table_new(NULL, NULL);
    g_autoptr(GError) unusable = NULL;
    Run self = {file, options, report, local, chosen, outcomes, .overdue = overdue, .began = g_get_monotonic_time()};

    if (!choose_jobs(&self, error))
        return FALSE;
    if (!drv_alerts_check(file, &unusable)) /* which is no reason to make no backup */
        drv_report_error(report, NULL, unusable);
    if (!options->dry_run)
        drv_alerts_send_unrecorded(file, file->itself, NULL, FALSE, report); /* a mistake has been mended */
    gboolean ok = take_turns(&self, error);
    write_metrics(&self);
    if (self.metrics_error)
        drv_report_error(report, NULL, self.metrics_error);
    g_clear_error(&self.metrics_error);
    count_outcomes(&self);
    return ok && drv_proceed(error) && expect_none_running(&self, error);
}

void drv_schedule_report_mistake(const char *path, const char *mistake, DrvReport *report)
{
    g_autoptr(DrvJobsFile) file = drv_jobs_file_load_settings(path, mistake);
    g_autoptr(GError) error = NULL;

    if (!file)
        return;
    drv_alerts_send_unrecorded(file, file->itself, file->mistake, FALSE, report);
    if (!drv_schedule_write_metrics(file, &error))
        drv_report_error(report, NULL, error);
}
