#include "state/journal.h"

#include "base/context.h"
#include "base/path.h"
#include "state/names.h"
#include "storage/whole_file.h"

#define PREFIX "run-"
#define SUFFIX ".json"
#define FLUSHED "flushed" /* an empty file, whose mtime is what counts */

struct DrvJournal {
    DrvStateFolder *folder;
    char *directory;
    DrvLock *lock;
    gboolean is_inherited;
};

static DrvJournal *journal_new(DrvStateFolder *folder, char *directory, DrvLock *lock, gboolean is_inherited)
{
    return DRV_NEW(DrvJournal, folder, directory, lock, is_inherited);
}

/* The journal must outlast a power cut that anything which the run writes may outlast in part. */
static DrvJournal *flush_new(DrvJournal *self, GError **error)
{
    DrvStorage *storage = self->folder->storage;
    g_autofree char *path = drv_path_join(self->directory, FLUSHED), *temp_name = drv_scratch_name();
    const DrvWriteSpec spec = {.path = path, .temp_name = temp_name, .attributes.mode_limit = DRV_STATE_MODE};

    if (!drv_storage_can(self->folder->storage, self->directory, DRV_CAP_WRITE_BACK) ||
        (drv_storage_save(storage, &spec, "", error) && drv_storage_flush_changes(storage, error)))
        return self;
    drv_journal_end(self);
    return NULL;
}

gboolean drv_journal_set_flushed(DrvJournal *self, gint64 time, GError **error)
{
    g_autofree char *path = drv_path_join(self->directory, FLUSHED);

    return drv_storage_set_attributes(self->folder->storage, path, &(DrvAttributes){.has_mtime = TRUE, .mtime = time},
                                      error);
}

gint64 drv_journal_get_flushed(const DrvJournal *self)
{
    g_autofree char *path = drv_path_join(self->directory, FLUSHED);
    g_autoptr(DrvEntry) entry = drv_storage_stat(self->folder->storage, path, NULL);

    return entry ? entry->mtime : 0;
}

/* Between a new directory and its lock, another run may take it for a dead run's. We then start under a new id. */
DrvJournal *drv_journal_begin(DrvStateFolder *folder, GError **error)
{
    for (int tries = 3;; tries--) {
        guint8 random[DRV_RUN_ID_LENGTH / 2];
        if (!drv_random_bytes(random, sizeof random, error))
            return NULL;
        g_autofree char *id = drv_text_hex(random, sizeof random);
        g_autofree char *name = g_strconcat(PREFIX, id, NULL);
        g_autoptr(GError) local = NULL;
        char *directory = NULL;
        DrvLock *lock = drv_state_folder_claim(folder, name, &directory, &local);
        if (lock)
            return flush_new(journal_new(folder, directory, lock, FALSE), error);
        if (tries == 0 || !drv_error_is(local, DRV_ERROR_LOCKED))
            return drv_propagate_null(error, &local);
    }
}

DrvJournal *drv_journal_join(DrvStateFolder *folder, const char *directory)
{
    return journal_new(folder, g_strdup(directory), NULL, FALSE);
}

GPtrArray *drv_journal_list(DrvStateFolder *folder, GError **error)
{
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);

    for (char **place = folder->places; *place; place++) {
        g_autoptr(GPtrArray) entries = drv_state_folder_list(folder, *place, error);
        if (!entries)
            return NULL;
        for (guint i = 0; i < entries->len; i++) {
            const DrvEntry *entry = entries->pdata[i];
            if (entry->type == DRV_ENTRY_DIRECTORY && g_str_has_prefix(entry->name, PREFIX) &&
                drv_is_run_id(entry->name + strlen(PREFIX)))
                g_ptr_array_add(directories, g_strdup(entry->path));
        }
    }
    return g_steal_pointer(&directories);
}

/* Whoever gets a journal's lock has outlived its run. One that is held, or that we may not open, is not our business.
 */
static gboolean take_if_dead(DrvStateFolder *folder, const char *directory, GPtrArray *taken, GError **error)
{
    g_autoptr(GError) local = NULL;
    DrvLock *lock = drv_lock_acquire(folder->storage, directory, &local);

    if (lock)
        g_ptr_array_add(taken, journal_new(folder, g_strdup(directory), lock, TRUE));
    else
        drv_debug("leaving %s alone: %s", directory, local->message);
    return !(drv_error_is(local, DRV_ERROR_CANCELLED) || drv_error_is(local, DRV_ERROR_UNREACHABLE)) ||
           drv_propagate(error, &local);
}

GPtrArray *drv_journal_take_dead(DrvStateFolder *folder, GError **error)
{
    g_autoptr(GPtrArray) directories = drv_journal_list(folder, error);
    g_autoptr(GPtrArray) taken = g_ptr_array_new_with_free_func((GDestroyNotify)drv_journal_leave);

    for (guint i = 0; directories && i < directories->len; i++) {
        if (!take_if_dead(folder, directories->pdata[i], taken, error))
            return NULL;
    }
    return directories ? g_steal_pointer(&taken) : NULL;
}

void drv_journal_leave(DrvJournal *self)
{
    g_clear_pointer(&self->lock, drv_lock_release);
    g_free(self->directory);
    g_free(self);
}

/* Our own journal has no records by now. An inherited one may. */
void drv_journal_end(DrvJournal *self)
{
    DRV_GRACE_SCOPE();
    DrvStorage *storage = self->folder->storage;
    g_autoptr(GPtrArray) entries =
        self->is_inherited || drv_storage_can(self->folder->storage, self->directory, DRV_CAP_WRITE_BACK)
            ? drv_storage_list_all(storage, self->directory, NULL)
            : NULL;

    for (guint i = 0; entries && i < entries->len && drv_journal_check(self, NULL); i++) {
        if (!drv_lock_is_claim(entries->pdata[i]))
            drv_storage_remove(storage, ((DrvEntry *)entries->pdata[i])->path, DRV_ENTRY_FILE, NULL);
    }
    /* The lock goes last, or another run could take the journal over while it is half removed. */
    g_clear_pointer(&self->lock, drv_lock_release);
    drv_state_folder_tidy(self->folder, self->directory);
    drv_journal_leave(self);
}

const char *drv_journal_run_id(const DrvJournal *self)
{
    return drv_path_name(self->directory) + strlen(PREFIX);
}

const char *drv_journal_directory(const DrvJournal *self)
{
    return self->directory;
}

gboolean drv_journal_check(DrvJournal *self, GError **error)
{
    return !self->lock || drv_lock_check(self->lock, error);
}

static char *record_path(const DrvJournal *self, const char *name)
{
    return g_strconcat(self->directory, "/", name, SUFFIX, NULL);
}

gboolean drv_journal_put(DrvJournal *self, const char *name, const DrvFormat *format, json_t *body, GError **error)
{
    g_autofree char *path = record_path(self, name);

    return drv_journal_check(self, error) && drv_document_save(self->folder->storage, path, format, body, FALSE, error);
}

gboolean drv_journal_remove(DrvJournal *self, const char *name, GError **error)
{
    g_autofree char *path = record_path(self, name);

    DRV_GRACE_SCOPE();
    return drv_journal_check(self, error) && drv_storage_remove(self->folder->storage, path, DRV_ENTRY_FILE, error);
}

static void record_free(gpointer data)
{
    DrvRecord *record = data;

    g_free(record->name);
    json_decref(record->body);
    g_free(record);
}

GPtrArray *drv_journal_read(DrvJournal *self, const DrvFormat *format, GError **error)
{
    g_autoptr(GPtrArray) entries = drv_storage_list_all(self->folder->storage, self->directory, error);
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(record_free);

    for (guint i = 0; entries && i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        if (entry->type != DRV_ENTRY_FILE || !g_str_has_suffix(entry->name, SUFFIX))
            continue;
        json_t *body = drv_document_load(self->folder->storage, entry, format, error);
        if (!body)
            return drv_prefix_null(error, "cannot read %s%s: ", self->folder->storage->url, entry->path);
        DrvRecord record = {g_strndup(entry->name, strlen(entry->name) - strlen(SUFFIX)), body, entry->mtime};
        g_ptr_array_add(records, g_memdup2(&record, sizeof record));
    }
    return entries ? g_steal_pointer(&records) : NULL;
}
