#include "copy/run.h"

#include "base/path.h"
#include "base/text.h"
#include "copy/attributes/recorded.h"
#include "copy/execute/success.h"

#include <errno.h>

char *drv_run_destination(const DrvRun *self, const char *path)
{
    return drv_path_join(self->destination_root, path);
}

DrvStateFolder *drv_run_state_folder(const DrvRun *self, DrvEntryType type)
{
    DrvStateFolder *folder = drv_state_folder_new(self->to, self->destination_root, type);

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
    return self->task ? drv_task_confirm(self->task, error) : drv_recovery_check(self->commit.recovery, error);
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

void drv_run_notify(DrvRun *self, const DrvOutcome *outcome)
{
    if (outcome->status != DRV_FAILED)
        drv_recorded_copy_row(self, outcome->path, outcome->source);
    if (self->spec->hooks.on_file)
        self->spec->hooks.on_file(outcome, self->spec->hooks.data);
}

void drv_run_skip(DrvRun *self, const char *path, const DrvEntry *source, const DrvEntry *destination,
                  gboolean was_open)
{
    self->report->files_skipped++;
    self->report->bytes_skipped += source->size;
    drv_run_notify(self, &(DrvOutcome){DRV_SKIPPED, path, source, destination, was_open, NULL});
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

void drv_run_defer(DrvRun *self, DrvSpool *spool, const char *key, const GByteArray *item)
{
    g_autoptr(GError) error = NULL;

    pthread_mutex_lock(&self->mutex);
    gboolean kept = drv_spool_put(spool, key, strlen(key), item, &error);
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

/* The depth goes before the item. */
void drv_run_defer_by_depth(DrvRun *self, DrvSpool *spool, const char *path, const GByteArray *item)
{
    guint32 depth = depth_of(path);
    g_autofree char *key = g_strdup_printf("%08x%s", G_MAXUINT32 - depth, path);
    g_autoptr(GByteArray) both = g_byte_array_append(g_byte_array_new(), (const guint8 *)&depth, sizeof depth);

    drv_run_defer(self, spool, key, g_byte_array_append(both, item->data, item->len));
}

typedef struct {
    DrvPool *pool;
    guint32 depth;
    guint64 count;
} Levels;

static gboolean push_by_depth(GBytes *both, gpointer data, GError **error)
{
    Levels *self = data;
    gsize length = 0;
    const guint8 *bytes = g_bytes_get_data(both, &length);
    g_autofree char *key = g_strdup_printf("%016" G_GINT64_MODIFIER "x", self->count++);

    if (memcmp(bytes, &self->depth, sizeof self->depth) != 0 && !drv_pool_wait(self->pool, error))
        return FALSE;
    memcpy(&self->depth, bytes, sizeof self->depth);
    drv_pool_push(self->pool, key, &(GByteArray){(guint8 *)bytes + sizeof self->depth, length - sizeof self->depth});
    return TRUE;
}

gboolean drv_run_by_depth(DrvSpool *spool, DrvPool *pool, GError **error)
{
    return drv_spool_count(spool) == 0 ||
           (drv_spool_each(spool, push_by_depth, &(Levels){.pool = pool}, error) && drv_pool_wait(pool, error));
}

/* The key of a directory ends in a slash, so that all that it holds follows it at once. An item is the path, and then
 * one more zero if it is spared. */
static void keep_path(DrvRun *self, const char *path, DrvEntryType type, gboolean is_spared)
{
    g_autoptr(GByteArray) item = g_byte_array_new();
    g_autofree char *key = g_strconcat(path, "/", NULL);

    drv_bytes_append_text(item, path);
    if (is_spared)
        drv_bytes_append_text(item, "");
    drv_run_defer(self, type == DRV_ENTRY_DIRECTORY ? self->deferred.extra_directories : self->deferred.extra_files,
                  key, item);
}

void drv_run_delete_later(DrvRun *self, const char *path, DrvEntryType type)
{
    keep_path(self, path, type, FALSE);
}

void drv_run_keep_parents(DrvRun *self, const char *path)
{
    keep_path(self, path, DRV_ENTRY_DIRECTORY, TRUE);
}

static void keep_finding(DrvRun *self, const DrvEvent *event)
{
    g_autoptr(GByteArray) item = g_byte_array_new();
    g_autofree char *key = g_strconcat(g_str_equal(event->path, "./") ? "" : event->path, "\x01", event->name, NULL);

    g_byte_array_append(item, &(guint8){event->type}, 1);
    g_byte_array_append(item, (const guint8 *)&event->size, sizeof event->size);
    drv_bytes_append_text(item, event->name);
    drv_bytes_append_text(item, event->path);
    drv_bytes_append_text(item, event->message ?: "");
    drv_run_defer(self, self->deferred.events, key, item);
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
    return drv_spool_each(self->deferred.events, emit_finding, self, error);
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
