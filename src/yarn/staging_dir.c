#include "yarn/staging_dir.h"

#include "base/context.h"
#include "base/path.h"

#define TIME_TO_STOP (1500 * DRV_MS) /* after a cancel; see base/context.h */

const DrvFormat drv_yarn_job_format = {"drover-round", 1}, drv_failure_format = {"drover-task-failure", 1};

static const char *const endings[] = {"", "stopped", "error", "result"};

gboolean drv_staging_create(const DrvStagingDir *self, GError **error)
{
    g_autofree char *live = drv_path_join(self->path, "live"), *ended = drv_path_join(self->path, "ended");

    return drv_storage_mkdir(self->storage, live, error) && drv_storage_mkdir(self->storage, ended, error);
}

gboolean drv_staging_save(const DrvStagingDir *self, const char *name, const DrvFormat *format, json_t *body,
                          GError **error)
{
    g_autofree char *text = drv_document_print(format, body), *aside = drv_scratch_name();
    g_autofree char *path = drv_path_join(self->path, name);

    return drv_storage_save(self->storage, &(DrvWriteSpec){.path = path, .temp_name = aside, .size = strlen(text)},
                            text, error);
}

gboolean drv_staging_save_scratch(const DrvStagingDir *self, const char *name, DrvScratch *contents, GError **error)
{
    g_autofree char *path = drv_path_join(self->path, name);

    return drv_storage_save_scratch(self->storage, &(DrvWriteSpec){.path = path}, contents, error);
}

json_t *drv_staging_load(const DrvStagingDir *self, const char *name, const DrvFormat *format, GError **error)
{
    g_autofree char *path = drv_path_join(self->path, name);
    g_autoptr(DrvEntry) entry = drv_storage_stat(self->storage, path, error);
    g_autoptr(GBytes) bytes = entry ? drv_storage_load(self->storage, entry, DRV_MAX_RECORD, error) : NULL;

    return bytes ? drv_document_parse(format, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error) : NULL;
}

static gboolean keep(DrvBuffer *buffer, gpointer file, GError **error)
{
    return fwrite(buffer->data, 1, buffer->length, file) == buffer->length || drv_scratch_flush(file, error);
}

gboolean drv_staging_fetch(const DrvStagingDir *self, const char *name, guint64 offset, guint64 length, DrvTaskFile *to,
                           GError **error)
{
    g_autofree char *path = drv_path_join(self->path, name);
    g_autoptr(DrvEntry) entry = drv_storage_stat(self->storage, path, error);
    g_autoptr(DrvReader) reader = entry ? drv_storage_open(self->storage, entry, error) : NULL;

    if (reader) {
        offset = MIN(offset, entry->size);
        to->length = MIN(length, entry->size - offset);
    }
    return (reader && drv_reader_stream(reader, offset, to->length, keep, to->file, &(guint32){0}, error) &&
            drv_scratch_flush(to->file, error)) ||
           drv_prefix(error, "cannot read %s%s: ", self->storage->url, path);
}

/* A mkdir would make a missing parent anew, and so reopen a closed job. A rename into it fails instead. */
gboolean drv_staging_mark(const DrvStagingDir *self, const char *name, GError **error)
{
    g_autofree char *scratch = drv_scratch_name(), *aside = drv_path_join(self->path, scratch);
    g_autofree char *path = drv_path_join(self->path, name), *parent = drv_path_parent(path);
    g_autoptr(DrvEntry) folder = drv_storage_stat(self->storage, parent, error);

    return folder && drv_storage_mkdir(self->storage, aside, error) &&
           drv_storage_move(self->storage, aside, path, error);
}

char *drv_attempt_end_name(const DrvTaskAttempt *self)
{
    return g_strdup_printf("ended/%u.%u.%s", self->shard, self->number, endings[self->state]);
}

gboolean drv_attempt_parse(DrvTaskAttempt *self, const char *name)
{
    g_auto(GStrv) words = g_strsplit(name, ".", 6);
    guint count = g_strv_length(words);
    guint64 numbers[4] = {0};
    const guint64 limits[] = {G_MAXINT32, DRV_MAX_TRIES - 1, G_MAXINT64, G_MAXINT64};

    if (count != 2 && count != 3 && count != 5)
        return FALSE;
    for (guint i = 0; i < (count == 5 ? 4 : 2); i++) {
        if (!g_ascii_string_to_unsigned(words[i], 10, 0, limits[i], &numbers[i], NULL))
            return FALSE;
    }
    *self = (DrvTaskAttempt){numbers[0], numbers[1], DRV_ATTEMPT_RUNS, numbers[2], numbers[3]};
    for (DrvTaskAttemptState state = DRV_ATTEMPT_STOPPED; count == 3 && state <= DRV_ATTEMPT_DONE; state++)
        self->state = g_str_equal(words[2], endings[state]) ? state : self->state;
    return count != 3 || self->state != DRV_ATTEMPT_RUNS;
}

static gboolean note_name(const DrvEntry *entry, gpointer names, G_GNUC_UNUSED GError **error)
{
    DrvTaskAttempt attempt;

    if (drv_attempt_parse(&attempt, entry->name))
        g_array_append_val(names, attempt);
    return TRUE;
}

static gboolean list(const DrvStagingDir *self, const char *folder, GArray *names, gboolean *exists, GError **error)
{
    g_autofree char *path = drv_path_join(self->path, folder);
    g_autoptr(GError) local = NULL;

    *exists = drv_storage_list(self->storage, path, DRV_LIST_LINKS, note_name, names, &local);
    return *exists || drv_error_is_absence(local) || drv_propagate(error, &local);
}

static int in_order(gconstpointer first, gconstpointer second)
{
    const DrvTaskAttempt *a = first, *b = second;

    return a->shard != b->shard ? (int)a->shard - (int)b->shard : (int)a->number - (int)b->number;
}

GArray *drv_staging_list_attempts(const DrvStagingDir *self, gboolean *is_open, GError **error)
{
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(DrvTaskAttempt));
    gboolean is_live = FALSE, ignored = FALSE;

    /* In the order in which an attempt's names come about, so that one which ends meanwhile is seen as ended. */
    if (!list(self, "live", names, &is_live, error) || (!is_live && !list(self, "closed", names, &ignored, error)) ||
        !list(self, "ended", names, &ignored, error))
        return NULL;
    if (is_open)
        *is_open = is_live;
    g_array_sort(names, in_order);
    GArray *attempts = g_array_new(FALSE, FALSE, sizeof(DrvTaskAttempt));
    for (guint i = 0; i < names->len; i++) {
        const DrvTaskAttempt *name = &g_array_index(names, DrvTaskAttempt, i);
        if (i == 0 || in_order(name, name - 1) != 0)
            g_array_append_vals(attempts, name, 1);
        DrvTaskAttempt *last = &g_array_index(attempts, DrvTaskAttempt, attempts->len - 1);
        last->state = MAX(last->state, name->state);
        last->bytes = MAX(last->bytes, name->bytes);
        last->files = MAX(last->files, name->files);
    }
    return attempts;
}

/* One rename fails the next heartbeat of every task. If only its reply was lost, the directory is gone all the same. */
gboolean drv_staging_close(const DrvStagingDir *self, GError **error)
{
    g_autofree char *live = drv_path_join(self->path, "live"), *closed = drv_path_join(self->path, "closed");
    g_autoptr(GError) local = NULL, unknown = NULL;

    if (drv_storage_move(self->storage, live, closed, &local))
        return TRUE;
    g_autoptr(DrvEntry) left = drv_storage_find(self->storage, live, &unknown);
    return (!left && !unknown) || drv_propagate(error, &local);
}

/* A live task notices the closing within two heartbeats. One that stays silent for longer is dead or cut off. */
GArray *drv_staging_await_attempts(const DrvStagingDir *self, gint64 interval, GError **error)
{
    gint64 end = g_get_monotonic_time() + 2 * interval + TIME_TO_STOP;

    for (;;) {
        gboolean is_over = g_get_monotonic_time() > end, runs = FALSE;
        g_autoptr(GArray) attempts = drv_staging_list_attempts(self, NULL, error);
        for (guint i = 0; attempts && i < attempts->len; i++)
            runs |= g_array_index(attempts, DrvTaskAttempt, i).state == DRV_ATTEMPT_RUNS;
        if (!runs || is_over)
            return g_steal_pointer(&attempts);
        if (!drv_sleep(interval / 4, error))
            return NULL;
    }
}
