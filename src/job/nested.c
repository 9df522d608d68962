#include "job/nested.h"

#include "base/context.h"
#include "base/units.h"
#include "job/arguments.h"
#include "job/launcher.h"

#define POLL_MS 50

static void refuse_command(char **words, GError **error)
{
    gboolean is_family = *words && words[1] && drv_launcher_is_family(*words);
    g_autofree char *typed = g_strjoin(" ", *words ?: "", is_family ? words[1] : NULL, NULL);

    typed[strcspn(typed, "=")] = 0;
    const char *nearest = drv_launcher_suggest(typed);
    drv_error_set(error, DRV_ERROR_USAGE, "drover has no command \"%s\"", typed);
    if (nearest)
        drv_error_set_hint(error, "did you mean %s?", nearest);
}

static drover_job *prepare(char **line, const DrvCommand **command, GError **error)
{
    g_auto(GStrv) copy = g_strdupv(line); /* the parser blanks secrets */
    char **words = copy;
    DrvDisplayOptions display = {0};

    *command = drv_launcher_find(&words);
    if (!*command || !(*command)->summary) { /* the latter is not for users */
        refuse_command(words, error);
        return NULL;
    }
    g_autoptr(drover_job) job = drover_job_new((*command)->name);
    if (!drv_arguments_parse(*command, words, job, &display, error))
        return NULL;
    if (!display.help && !g_str_equal((*command)->name, "run"))
        return g_steal_pointer(&job);
    return drv_fail_null(error, DRV_ERROR_USAGE, "%s cannot be a job", display.help ? "--help" : "drover run");
}

gboolean drv_nested_check(char **words, GError **error)
{
    const DrvCommand *command = NULL;
    g_autoptr(drover_job) job = prepare(words, &command, error);

    return job && drv_job_check(job, error);
}

static gboolean names_location(const DrvOption *option)
{
    static const char *const names[] = {"to", "from", "src", "dest", "copy-from", "copy-to", NULL};

    return !option->help || g_strv_contains(names, option->name);
}

static void add_values(GStrvBuilder *values, const DrvOption *option, gconstpointer settings)
{
    gconstpointer field = (const char *)settings + option->offset;
    const char *text = option->type == DRV_OPTION_TEXT ? *(char *const *)field : NULL;
    const GPtrArray *list = option->type == DRV_OPTION_LIST ? *(GPtrArray *const *)field : NULL;

    if (text && !g_str_equal(option->name, "jar"))
        g_strv_builder_add(values, text);
    for (guint i = 0; list && i < list->len; i++)
        g_strv_builder_add(values, list->pdata[i]);
}

/* The shell's verbs print bytes that must not mix, and where a Hive table lies is known only to its metastore. */
GStrv drv_nested_locations(char **words)
{
    const DrvCommand *command = NULL;
    g_autoptr(drover_job) job = prepare(words, &command, NULL);
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();

    if (!job || drv_command_dialect(command)->is_silent || g_str_has_prefix(command->name, "hive ")) {
        g_strv_builder_add(values, "/");
        return g_strv_builder_end(values);
    }
    for (DrvOptionTable row = command->options; *row; row++) {
        if (names_location(*row))
            add_values(values, *row, drv_job_settings(job));
    }
    return g_strv_builder_end(values);
}

typedef struct {
    const DrvScheduledJob *job;
    DrvReport *report;
    gboolean has_error;
} Relay;

/* Errors become warnings, since another attempt may succeed. The first is left to the scheduler to tell. */
static void relay_event(const drover_event *event, void *data)
{
    Relay *self = data;
    DrvEvent outer = {
        (DrvEventType)event->type, event->name, event->path, event->message, event->hint, event->size, event->fields};
    gboolean is_error = outer.type == DRV_EVENT_ERROR, is_first = is_error && !self->has_error;
    g_autofree char *named = NULL;

    self->has_error |= is_error;
    if (is_error || outer.type == DRV_EVENT_WARNING || outer.type == DRV_EVENT_DEBUG) {
        outer.message = named = g_strconcat(self->job->name, ": ", event->message, NULL);
        outer.type = is_error ? DRV_EVENT_WARNING : outer.type;
    }
    if (!is_first)
        self->report->event(&outer, self->report->data);
}

/* Other jobs may be adding to the totals, so this one adds its change since `shown`. */
static void relay_progress(const drover_progress *now, drover_progress *shown, DrvReport *report)
{
    report->files_total += now->files_total - shown->files_total;
    report->files_done += now->files_done - shown->files_done;
    report->bytes_total += now->bytes_total - shown->bytes_total;
    report->bytes_done += now->bytes_done - shown->bytes_done;
    report->is_listed = now->totals_known;
    *shown = *now;
}

/* Whether the time ran out. */
static gboolean await(drover_job *inner, gint64 timeout, const DrvJobAttempt *attempt, DrvReport *report)
{
    gint64 end = timeout ? g_get_monotonic_time() + timeout * DRV_SECOND : G_MAXINT64;
    gboolean is_late = FALSE;
    drover_progress now = {0}, shown = {0};

    while (!drover_job_wait(inner, POLL_MS)) {
        is_late = g_get_monotonic_time() > end;
        if (is_late || !drv_proceed(NULL))
            drover_job_cancel(inner);
        drover_job_progress(inner, &now, sizeof now);
        relay_progress(&now, &shown, report);
        attempt->tick(attempt->data);
    }
    relay_progress(&(drover_progress){0}, &shown, report);
    return is_late;
}

static gboolean explain(drover_job *inner, int status, const json_t *summary, GError **error)
{
    guint64 count = drv_json_get_number(summary, status == DROVER_DIFFERENT ? "differences" : "errors");

    if (status == DROVER_DIFFERENT)
        return drv_fail(error, DRV_ERROR_FAILED, "it found %" G_GUINT64_FORMAT " difference%s", count,
                        count == 1 ? "" : "s");
    if (status == DROVER_STOPPED)
        return drv_fail(error, DRV_ERROR_FAILED, "it stopped at its time limit, and its next run will go on");
    drv_job_fail(inner, DRV_ERROR_FAILED, error);
    guint64 shrinks = drv_json_get_number(summary, "shrinks");
    if (count > 1 && shrinks > 0)
        return drv_prefix(error,
                          "%" G_GUINT64_FORMAT " errors, %" G_GUINT64_FORMAT
                          " of them for data that has shrunk or is gone; the first: ",
                          count, shrinks);
    return count > 1 && drv_prefix(error, "%" G_GUINT64_FORMAT " errors, of which the first: ", count);
}

gboolean drv_nested_attempt(const DrvScheduledJob *job, DrvJobAttempt *attempt, gpointer report, GError **error)
{
    const DrvCommand *command = NULL;
    Relay relay = {job, report, FALSE};
    g_autoptr(drover_job) inner = prepare(job->words, &command, error);
    g_autoptr(GString) text = g_string_new(NULL);
    const char *line = NULL;

    if (!inner)
        return FALSE;
    if (drv_context_current()->verbose && drv_options_find(command->options, "verbose"))
        drover_job_set(inner, "verbose", NULL);
    drover_job_on_event(inner, relay_event, &relay);
    if (drover_job_submit(inner) != 0)
        return drv_job_fail(inner, DRV_ERROR_FAILED, error);
    gboolean is_late = await(inner, job->timeout, attempt, report);
    int status = drover_job_result(inner, &line);
    g_autoptr(json_t) summary = json_loads(line, 0, NULL);
    attempt->bytes = drv_json_get_number(summary, "bytes_copied") ?: drv_json_get_number(summary, "bytes");
    attempt->shrinks = drv_json_get_number(summary, "shrinks");
    attempt->is_complete = attempt->shrinks > 0 && attempt->shrinks == (guint64)drv_json_get_number(summary, "errors");
    /* Another attempt might not find the shrink again, and no one would hear of it. */
    attempt->is_final = status == DROVER_USAGE || status == DROVER_DIFFERENT || attempt->shrinks > 0;
    attempt->is_final |= g_strcmp0(drv_json_get_text(summary, "stopped_by"), "time-limit") == 0;
    if (command->describe && command->describe(text, summary))
        attempt->summary = g_strdup(text->str);
    if (status == DROVER_DONE || !drv_proceed(error))
        return status == DROVER_DONE;
    if (!is_late)
        return explain(inner, status, summary, error);
    g_autofree char *limit = drv_format_duration((double)job->timeout);
    return drv_fail(error, DRV_ERROR_FAILED, "it was stopped at its timeout of %s", limit);
}
