#include "copy/run.h"

#include "base/path.h"
#include "base/text.h"

char *drv_run_destination(const DrvRun *self, const char *path)
{
    return drv_path_join(self->destination_root, path);
}

void drv_run_stop(DrvRun *self, GError **error)
{
    drv_pool_stop(self->listers);
    drv_pool_stop(self->workers);
    DRV_GUARD(&self->mutex);
    if (!self->fatal)
        self->fatal = g_steal_pointer(error);
    g_clear_error(error);
}

gboolean drv_run_has_trouble(DrvRun *self)
{
    DRV_GUARD(&self->mutex);
    return self->fatal || self->report->errors > 0 || !drv_proceed(NULL);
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

    DRV_GUARD(&self->mutex);
    if (self->failed_list && fprintf(self->failed_list, "%s\n", line) > 0)
        (void)fflush(self->failed_list); /* errors stay in the stream, for its close */
}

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

void drv_run_keep(DrvRun *self, DrvSpool *spool, const char *key, const GByteArray *item)
{
    g_autoptr(GError) error = NULL;

    pthread_mutex_lock(&self->mutex);
    gboolean kept = drv_spool_put(spool, key, strlen(key), item, &error);
    pthread_mutex_unlock(&self->mutex);
    if (!kept)
        drv_run_stop(self, &error);
}

static void append_text(GByteArray *item, const char *text)
{
    g_byte_array_append(item, (const guint8 *)text, strlen(text) + 1);
}

void drv_run_doom(DrvRun *self, const char *path, DrvEntryType type)
{
    g_autoptr(GByteArray) item = g_byte_array_new();

    append_text(item, path);
    drv_run_keep(self, type == DRV_ENTRY_DIRECTORY ? self->doomed_directories : self->doomed_files, path, item);
}

static void keep_finding(DrvRun *self, const DrvEvent *event)
{
    g_autoptr(GByteArray) item = g_byte_array_new();
    g_autofree char *key = g_strconcat(g_str_equal(event->path, "./") ? "" : event->path, "\x01", event->name, NULL);

    g_byte_array_append(item, &(guint8){event->type}, 1);
    g_byte_array_append(item, (const guint8 *)&event->size, sizeof event->size);
    append_text(item, event->name);
    append_text(item, event->path);
    append_text(item, event->message ?: "");
    drv_run_keep(self, self->findings, key, item);
}

static gboolean emit_finding(GBytes *item, gpointer data, GError **error)
{
    const DrvRun *self = data;
    const char *bytes = g_bytes_get_data(item, NULL);
    DrvEvent event = {.type = (DrvEventType)*bytes++};

    memcpy(&event.size, bytes, sizeof event.size);
    event.name = bytes + sizeof event.size;
    event.path = strchr(event.name, 0) + 1;
    event.message = strchr(event.path, 0) + 1;
    event.message = *event.message ? event.message : NULL;
    self->report->event(&event, self->report->data);
    return drv_proceed(error);
}

gboolean drv_run_emit_findings(DrvRun *self, GError **error)
{
    DRV_GRACE_SCOPE();
    return drv_spool_each(self->findings, emit_finding, self, error);
}

void drv_run_note_action(DrvRun *self, const char *name, const char *path, DrvEntryType type, guint64 size)
{
    if (!self->spec->dry_run && !self->spec->verbose)
        return;
    g_autofree char *text = shown(self, path, type);
    const DrvEvent event = {.type = DRV_EVENT_ACTION, .name = name, .path = text, .size = size};

    if (self->spec->dry_run)
        keep_finding(self, &event);
    else
        self->report->event(&event, self->report->data);
}

void drv_run_note_difference(DrvRun *self, const char *name, const char *path, DrvEntryType type, const char *detail)
{
    g_autofree char *text = shown(self, path, type);

    self->report->differences++;
    keep_finding(self, &(DrvEvent){.type = DRV_EVENT_DIFFERENCE, .name = name, .path = text, .message = detail});
}
