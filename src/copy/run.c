#include "copy/run.h"

#include "base/path.h"
#include "base/text.h"
#include "copy/attributes/recorded.h"
#include "copy/execute/success.h"
#include "storage/location/plaintext.h"

#include <errno.h>

char *drv_run_destination(const DrvRun *self, const char *path)
{
    return drv_path_join(self->destination_root, path);
}

gboolean drv_run_destination_can(const DrvRun *self, DrvCaps capability)
{
    return drv_storage_can(self->to, self->destination_root, capability);
}

gboolean drv_run_check_plaintext(const DrvRun *self, const DrvEntry *source, const char *path, GError **error)
{
    if (!(source->flags & DRV_IS_ENCRYPTED) || drv_run_compares(self))
        return TRUE;
    g_autofree char *destination = drv_run_destination(self, path);
    return drv_plaintext_check_at(source, (DrvLocation){self->to, destination}, error);
}

DrvStateFolder *drv_run_state_folder(const DrvRun *self)
{
    DrvStateFolder *folder =
        drv_state_folder_new(self->to, self->destination_root, self->bulk ? DRV_ENTRY_DIRECTORY : self->roots.type);

    folder->mode = self->roots.state_mode;
    return folder;
}

DrvListMode drv_run_source_list_mode(const DrvRun *self, const DrvEntry *directory)
{
    gboolean compares = self->equality != DRV_EQUAL_ALWAYS && self->equality != DRV_EQUAL_NEVER;

    return compares && !drv_storage_is_in_snapshot(directory->storage, directory->path) ? DRV_LIST_OPEN_FILES
                                                                                        : DRV_LIST_FOLLOW;
}

gboolean drv_run_check_open(const DrvRun *self, DrvEntry *source, GError **error)
{
    gboolean is_open = FALSE;

    if (source->type != DRV_ENTRY_FILE || drv_run_source_list_mode(self, source) != DRV_LIST_OPEN_FILES)
        return TRUE;
    if (!drv_storage_is_open(source, &is_open, error))
        return FALSE;
    source->flags |= is_open ? DRV_IS_OPEN : 0;
    return TRUE;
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

gboolean drv_run_is_stopped(DrvRun *self)
{
    DRV_GUARD(&self->mutex);
    return self->fatal != NULL;
}

gboolean drv_run_has_errors(DrvRun *self)
{
    DRV_GUARD(&self->mutex);
    return self->fatal || self->report->errors > 0 || !drv_proceed(NULL);
}

gboolean drv_run_check(DrvRun *self, GError **error)
{
    if (self->commit.lock && !drv_writer_lock_check(self->commit.lock, error)) {
        if (drv_error_is(*error, DRV_ERROR_LOCKED))
            drv_error_recode(error, DRV_ERROR_UNREACHABLE);
        return FALSE;
    }
    if (self->task)
        return drv_task_confirm(self->task, error);
    return !self->commit.recovery || drv_recovery_check(self->commit.recovery, error);
}

static DrvVerdict ask_filter(DrvRun *self, const char *path, const DrvEntry *entry, gboolean is_source)
{
    const DrvCopyHooks *hooks = &self->spec->hooks;
    g_autoptr(GError) error = NULL;

    if (!hooks->filter || (!*path && entry->type == DRV_ENTRY_DIRECTORY))
        return DRV_TAKE;
    DrvVerdict verdict = hooks->filter(*path ? path : entry->name, entry, is_source, hooks->data, &error);
    if (!error)
        return verdict == DRV_DESCEND && entry->type != DRV_ENTRY_DIRECTORY ? DRV_LEAVE_OUT : verdict;
    drv_run_fail(self, path, "filter", entry->storage, entry->path, &error);
    return DRV_LEAVE_OUT;
}

DrvVerdict drv_run_filter(DrvRun *self, const char *path, const DrvEntry *entry, gboolean is_source)
{
    DrvVerdict verdict = ask_filter(self, path, entry, is_source);

    if (!self->has_taken_file && is_source && verdict == DRV_TAKE && entry->type == DRV_ENTRY_FILE)
        self->has_taken_file = TRUE;
    return verdict;
}

void drv_run_notify(DrvRun *self, DrvOutcome outcome)
{
    g_autoptr(GError) error = NULL;

    outcome.stop = &error;
    if (self->spec->hooks.on_file)
        self->spec->hooks.on_file(&outcome, self->spec->hooks.data);
    if (error)
        drv_run_stop(self, &error);
}

typedef struct {
    DrvRun *run;
    DrvOutcome outcome;
} Notice;

static gboolean notify_source(const char *path, const DrvEntry *source, gpointer data, G_GNUC_UNUSED GError **error)
{
    Notice *self = data;

    self->outcome.source_path = path;
    self->outcome.source = source;
    drv_run_notify(self->run, self->outcome);
    return TRUE;
}

void drv_run_notify_all(DrvRun *self, const DrvAction *action, DrvOutcome outcome)
{
    g_autoptr(GError) error = NULL;

    if ((outcome.status == DRV_COPIED || outcome.status == DRV_SKIPPED) && action->origin.conversion == DRV_AS_IS)
        drv_recorded_copy_row(self, action);
    outcome.path = action->path;
    outcome.destination = drv_action_destination(action);
    if (self->spec->hooks.on_file && !drv_action_each_source(action, notify_source, &(Notice){self, outcome}, &error))
        drv_run_stop(self, &error);
}

void drv_run_skip(DrvRun *self, const DrvAction *action, gboolean was_open)
{
    self->report->files_skipped += drv_action_count(action);
    self->report->bytes_skipped += drv_action_bytes(action);
    drv_run_notify_all(self, action, (DrvOutcome){DRV_SKIPPED, .was_open = was_open});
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
    DRV_GUARD(&self->mutex);
    if (self->failed_list && (fprintf(self->failed_list, "%s\n", line) < 0 || fflush(self->failed_list) != 0))
        self->failed_list_errno = errno;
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

void drv_run_defer(DrvRun *self, DrvSpool *spool, const char *key, const DrvField *fields, const void *record)
{
    g_autoptr(GError) error = NULL;

    pthread_mutex_lock(&self->mutex);
    gboolean kept = drv_spool_put_record(spool, key, strlen(key), fields, record, &error);
    pthread_mutex_unlock(&self->mutex);
    if (!kept)
        drv_run_stop(self, &error);
}

static guint32 depth_of(const char *path)
{
    guint32 depth = *path != 0;

    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

void drv_run_defer_by_depth(DrvRun *self, DrvSpool *spool, const DrvAction *action)
{
    g_autofree char *key = g_strdup_printf("%08x%s", G_MAXUINT32 - depth_of(action->path), action->path);

    drv_run_defer(self, spool, key, drv_action_fields, action);
}

typedef struct {
    DrvPool *pool;
    guint32 depth;
} Levels;

static gboolean push_by_depth(GBytes *item, gpointer data, GError **error)
{
    Levels *self = data;
    guint32 depth = depth_of(drv_action_unpack(item).path);

    if (depth != self->depth && !drv_pool_wait(self->pool, error))
        return FALSE;
    self->depth = depth;
    drv_pool_push_item(self->pool, NULL, item);
    return TRUE;
}

gboolean drv_run_by_depth(DrvSpool *spool, DrvPool *pool, GError **error)
{
    return drv_spool_count(spool) == 0 ||
           (drv_spool_each(spool, push_by_depth, &(Levels){.pool = pool}, error) && drv_pool_wait(pool, error));
}

static const DrvField event_fields[] = {DRV_FIELD(DrvEvent, type),    DRV_FIELD(DrvEvent, size),
                                        DRV_FIELD(DrvEvent, name),    DRV_FIELD(DrvEvent, path),
                                        DRV_FIELD(DrvEvent, message), {0}};

static void defer_event(DrvRun *self, const DrvEvent *event)
{
    g_autofree char *key = g_strconcat(g_str_equal(event->path, "./") ? "" : event->path, "\x01", event->name, NULL);

    drv_run_defer(self, self->deferred.events, key, event_fields, event);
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
    return drv_spool_each(self->deferred.events, emit_event, self, error);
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
