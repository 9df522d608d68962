#include "copy/findings.h"

#include "base/path.h"
#include "base/text.h"
#include "copy/execute/success.h"

#include <errno.h>
#include <stdio.h>

struct DrvFindings {
    DrvSpool *events; /* to be given in order, at the end */
    DrvMutex mutex;   /* guards the rest */
    GError *fatal;
    FILE *failed_list;
    int failed_list_errno;
};

DrvFindings *drv_findings_new(void)
{
    return DRV_NEW(DrvFindings, .events = drv_spool_new(DRV_RUN_SPOOL_MEMORY));
}

void drv_findings_free(DrvFindings *self)
{
    drv_spool_free(self->events);
    g_clear_error(&self->fatal);
    g_free(self);
}

gboolean drv_findings_begin(DrvRun *run, GError **error)
{
    const char *path = run->spec->failed_list;

    run->findings->failed_list = path ? fopen(path, "we") : NULL;
    if (path && !run->findings->failed_list)
        return drv_fail(error, DRV_ERROR_FAILED, "cannot write %s: %s", path, g_strerror(errno));
    return TRUE;
}

gboolean drv_findings_end(DrvRun *run, GError **error)
{
    DrvFindings *self = run->findings;

    if (self->fatal)
        drv_run_list_failure(run, ""); /* what was not reached is not known */
    if (self->failed_list && fclose(self->failed_list) != 0)
        self->failed_list_errno = errno;
    if (self->failed_list_errno && !self->fatal)
        drv_error_set_errno(&self->fatal, self->failed_list_errno, "cannot write %s", run->spec->failed_list);
    if (drv_error_is(self->fatal, DRV_ERROR_CLASH))
        run->report->stopped_by = "same-name";
    return !self->fatal || drv_propagate(error, &self->fatal);
}

void drv_run_stop(DrvRun *self, GError **error)
{
    drv_pool_stop(self->listers);
    drv_pool_stop(self->workers);
    DRV_GUARD(&self->findings->mutex);
    if (!self->findings->fatal)
        self->findings->fatal = g_steal_pointer(error);
    g_clear_error(error);
}

gboolean drv_run_is_stopped(DrvRun *self)
{
    DRV_GUARD(&self->findings->mutex);
    return self->findings->fatal != NULL;
}

gboolean drv_run_has_errors(DrvRun *self)
{
    DRV_GUARD(&self->findings->mutex);
    return self->findings->fatal || self->report->errors > 0 || !drv_proceed(NULL);
}

gboolean drv_run_note_doubts(DrvRun *self, const DrvEntry *source, gboolean is_open, gboolean is_unverified)
{
    const char *url = source->storage->url;

    if (is_open) {
        self->report->files_open++;
        drv_warn("%s%s is open for writing; its first %" G_GUINT64_FORMAT " bytes were copied", url, source->path,
                 source->size);
    }
    if (is_unverified) {
        self->report->files_unverified++;
        drv_warn("%s%s has no checksum to compare, so its copy is unverified", url, source->path);
    }
    return is_open || is_unverified;
}

/* The root of a job that is one file goes by that file's name. */
static char *shown(const DrvRun *self, const char *path, DrvEntryType type)
{
    if (!*path)
        return g_strdup(type == DRV_ENTRY_DIRECTORY ? "./" : drv_path_name(self->destination_root));
    return g_strconcat(path, type == DRV_ENTRY_DIRECTORY ? "/" : "", NULL);
}

void drv_run_list_failure(DrvRun *self, const char *path)
{
    g_autofree char *line = drv_text_line(*path ? path : ".");

    drv_success_note_failure(self, path);
    DRV_GUARD(&self->findings->mutex);
    if (self->findings->failed_list &&
        (fprintf(self->findings->failed_list, "%s\n", line) < 0 || fflush(self->findings->failed_list) != 0))
        self->findings->failed_list_errno = errno;
}

/* A store that is out of reach would fail every remaining path, each after its own wait. So that stops the run. */
void drv_run_fail(DrvRun *self, const char *path, const char *verb, DrvStorage *storage, const char *where,
                  GError **error)
{
    g_autoptr(GError) failure = g_steal_pointer(error);

    if (drv_error_is(failure, DRV_ERROR_CANCELLED) && !drv_proceed(NULL))
        return; /* the job as a whole reports that */
    g_prefix_error(&failure, "cannot %s %s%s: ", verb, storage->url, where);
    if (drv_error_is(failure, DRV_ERROR_UNREACHABLE)) {
        drv_run_stop(self, &failure);
        return;
    }
    drv_run_list_failure(self, path);
    drv_report_error(self->report, *path ? path : ".", failure);
}

static const DrvField event_fields[] = {DRV_FIELD(DrvEvent, type),    DRV_FIELD(DrvEvent, size),
                                        DRV_FIELD(DrvEvent, name),    DRV_FIELD(DrvEvent, path),
                                        DRV_FIELD(DrvEvent, message), {0}};

/* Workers finish in any order. The key sorts the events by path, with the root first. */
static void defer_event(DrvRun *self, const DrvEvent *event)
{
    g_autofree char *key = g_strconcat(g_str_equal(event->path, "./") ? "" : event->path, "\x01", event->name, NULL);

    drv_run_defer(self, self->findings->events, key, event_fields, event);
}

static gboolean emit_event(GBytes *item, gpointer data, GError **error)
{
    const DrvRun *self = data;
    DrvEvent event = {0};

    drv_record_unpack(event_fields, item, &event);
    self->report->event(&event, self->report->data);
    return drv_proceed(error);
}

gboolean drv_run_emit_findings(DrvRun *self, GError **error)
{
    DRV_GRACE_SCOPE();
    return drv_spool_each(self->findings->events, emit_event, self, error);
}

void drv_run_note_action(DrvRun *self, const char *name, const char *path, DrvEntryType type, guint64 size)
{
    if (!self->spec->dry_run && !self->spec->verbose)
        return;
    g_autofree char *text = shown(self, path, type);
    const DrvEvent event = {.type = DRV_EVENT_ACTION, .name = name, .path = text, .size = size};

    if (self->spec->dry_run)
        defer_event(self, &event);
    else
        self->report->event(&event, self->report->data);
}

void drv_run_note_difference(DrvRun *self, const char *name, const char *path, DrvEntryType type, const char *detail)
{
    g_autofree char *text = shown(self, path, type);

    self->report->differences++;
    defer_event(self, &(DrvEvent){.type = DRV_EVENT_DIFFERENCE, .name = name, .path = text, .message = detail});
}
