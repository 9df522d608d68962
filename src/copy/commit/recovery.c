#include "copy/commit/recovery.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "base/thread.h"
#include "copy/commit/record.h"
#include "state/names.h"

#define TASK_SERIAL_SHIFT 40

/* This run's journal, or a dead run's. */
typedef struct {
    DrvJournal *journal;
    atomic_bool is_needed; /* something that it stands for could not be removed */
} HeldJournal;

/* A dead run's unpublished file. */
typedef struct {
    HeldJournal *held;
    char *name;
    gint64 time;
    DrvTransferRecord record;
} Leftover;

struct DrvRecovery {
    DrvStorage *storage;
    char *root;
    DrvStateFolder *folder;
    GPtrArray *inherited;                 /* of HeldJournal */
    char spare_id[DRV_RUN_ID_LENGTH + 1]; /* for temporary names, where there is no journal */
    _Atomic guint64 files_started;
    HeldJournal own;
    atomic_bool has_begun; /* from then on `own.journal` and `journal_error` stay as they are */
    atomic_bool has_published;
    GError *journal_error;

    DrvMutex mutex;
    GPtrArray *leftovers; /* of Leftover */
};

struct DrvPendingFile {
    DrvRecovery *recovery;
    HeldJournal *held;
    char *record_name; /* NULL unless it is journaled */
    DrvWriter *writer;
    gboolean is_published;
};

static void leftover_free(gpointer data)
{
    Leftover *self = data;

    drv_transfer_record_clear(&self->record);
    g_free(self->name);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Leftover, leftover_free)

static gboolean read_leftovers(GPtrArray *leftovers, HeldJournal *held, GError **error)
{
    g_autoptr(GPtrArray) records = drv_journal_read(held->journal, &drv_transfer_format, error);

    for (guint i = 0; records && i < records->len; i++) {
        const DrvRecord *record = records->pdata[i];
        Leftover leftover = {.held = held, .time = record->time};
        if (!drv_transfer_record_from_json(&leftover.record, record->body, error))
            return FALSE;
        leftover.name = g_strdup(record->name);
        g_ptr_array_add(leftovers, g_memdup2(&leftover, sizeof leftover));
    }
    return records != NULL;
}

DrvRecovery *drv_recovery_new(DrvStateFolder *state_folder, GError **error)
{
    g_autoptr(DrvStateFolder) folder = state_folder;
    g_autoptr(GPtrArray) dead = drv_journal_take_dead(folder, error);

    if (!dead)
        return NULL;
    DrvRecovery *self = DRV_NEW(DrvRecovery, .storage = folder->storage, .root = g_strdup(folder->destination));
    self->folder = g_steal_pointer(&folder);
    g_snprintf(self->spare_id, sizeof self->spare_id, "%08x%08x", g_random_int(), g_random_int());
    self->inherited = g_ptr_array_new_with_free_func(g_free);
    self->leftovers = g_ptr_array_new_with_free_func(leftover_free);
    while (dead->len > 0) {
        HeldJournal *held = g_new0(HeldJournal, 1);
        g_autoptr(GError) problem = NULL;
        held->journal = g_ptr_array_steal_index(dead, 0);
        g_ptr_array_add(self->inherited, held);
        held->is_needed = !read_leftovers(self->leftovers, held, &problem);
        if (problem)
            drv_warn("some of what the dead run %s left will stay: %s", drv_journal_run_id(held->journal),
                     problem->message);
    }
    return self;
}

DrvRecovery *drv_recovery_new_for_task(DrvStorage *storage, const char *run_id, const char *journal, guint serial)
{
    DrvRecovery *self =
        DRV_NEW(DrvRecovery, .storage = storage, .folder = drv_state_folder_new(storage, "/", DRV_ENTRY_DIRECTORY),
                .inherited = g_ptr_array_new(), .leftovers = g_ptr_array_new(),
                .files_started = (guint64)serial << TASK_SERIAL_SHIFT, .has_begun = TRUE);

    g_strlcpy(self->spare_id, run_id, sizeof self->spare_id);
    self->own.journal = journal ? drv_journal_join(self->folder, journal) : NULL;
    return self;
}

const char *drv_recovery_run_id(const DrvRecovery *self)
{
    return self->own.journal ? drv_journal_run_id(self->own.journal) : self->spare_id;
}

char *drv_recovery_temp_name(DrvRecovery *self)
{
    return drv_temp_name(DRV_TEMP_PLAIN, drv_recovery_run_id(self), ++self->files_started);
}

gboolean drv_recovery_has_remains(const DrvRecovery *self)
{
    return self->own.is_needed;
}

gboolean drv_recovery_sweeps(const DrvRecovery *self)
{
    return self && self->inherited->len > 0 && !drv_storage_can(self->storage, self->root, DRV_CAP_DIRECT_WRITE);
}

gint64 drv_recovery_unflushed_since(const DrvRecovery *self)
{
    gint64 since = G_MAXINT64;

    for (guint i = 0; i < self->inherited->len; i++) {
        gint64 flushed = drv_journal_get_flushed(((HeldJournal *)self->inherited->pdata[i])->journal);
        since = MIN(since, flushed);
    }
    return since;
}

DrvJournal *drv_recovery_begun_journal(const DrvRecovery *self)
{
    return self->has_begun ? self->own.journal : NULL;
}

gboolean drv_recovery_is_leftover(const DrvRecovery *self, const char *name)
{
    char run_id[DRV_RUN_ID_LENGTH + 1];
    DrvTempKind kind = DRV_TEMP_PLAIN;

    if (!drv_temp_name_parse(name, &kind, run_id) || kind != DRV_TEMP_PLAIN)
        return FALSE;
    for (guint i = 0; i < self->inherited->len; i++) {
        if (g_str_equal(run_id, drv_journal_run_id(((HeldJournal *)self->inherited->pdata[i])->journal)))
            return TRUE;
    }
    return FALSE;
}

static gboolean check_journal(HeldJournal *held, GError **error)
{
    if (!held->journal || drv_journal_check(held->journal, error))
        return TRUE;
    if (error && drv_error_is(*error, DRV_ERROR_LOCKED))
        drv_error_recode(error, DRV_ERROR_UNREACHABLE);
    return FALSE;
}

gboolean drv_recovery_check(DrvRecovery *self, GError **error)
{
    return !self->has_begun || check_journal(&self->own, error);
}

static void discard(DrvRecovery *self, const Leftover *leftover)
{
    g_autofree char *path = drv_path_join(self->root, leftover->record.path);
    g_autoptr(GError) error = NULL;

    if (check_journal(leftover->held, &error) &&
        drv_storage_discard(self->storage, path, &leftover->record.handle, leftover->time, &error) &&
        drv_journal_remove(leftover->held->journal, leftover->name, &error))
        return;
    leftover->held->is_needed = TRUE;
    drv_warn("cannot remove what a dead run left of %s%s: %s", self->storage->url, path, error->message);
}

static void end_journal(HeldJournal *held, gboolean may_end)
{
    if (held->journal)
        (may_end && !held->is_needed ? drv_journal_end : drv_journal_leave)(held->journal);
}

void drv_recovery_discard_unwanted(DrvRecovery *self)
{
    for (guint i = 0; i < self->leftovers->len; i++)
        discard(self, self->leftovers->pdata[i]);
    g_ptr_array_set_size(self->leftovers, 0);
}

void drv_recovery_discard_abandoned(DrvRecovery *self)
{
    g_autoptr(GPtrArray) leftovers = g_ptr_array_new_with_free_func(leftover_free);

    if (self->own.journal && !read_leftovers(leftovers, &self->own, NULL))
        self->own.is_needed = TRUE;
    for (guint i = 0; i < leftovers->len; i++)
        discard(self, leftovers->pdata[i]);
}

static void recovery_free(DrvRecovery *self)
{
    g_ptr_array_unref(self->leftovers);
    g_ptr_array_unref(self->inherited);
    drv_state_folder_free(self->folder);
    g_clear_error(&self->journal_error);
    g_free(self->root);
    g_free(self);
}

void drv_recovery_free_for_task(DrvRecovery *self)
{
    end_journal(&self->own, FALSE);
    recovery_free(self);
}

void drv_recovery_end(DrvRecovery *self, gboolean is_complete)
{
    drv_failpoint("ending", NULL);
    for (guint i = 0; i < self->inherited->len; i++)
        end_journal(self->inherited->pdata[i], is_complete && self->leftovers->len == 0);
    if (self->own.is_needed && !drv_is_out_of_time())
        drv_warn("this run has left files of its own at the destination; the same command will clear them");
    if (self->journal_error && self->has_published)
        drv_warn("this run had no journal, so a kill would have left temporary files: %s",
                 self->journal_error->message);
    end_journal(&self->own, TRUE);
    recovery_free(self);
}

/* A user who may write only further down in the destination can still copy, without a journal. */
gboolean drv_recovery_begin(DrvRecovery *self, GError **error)
{
    if (!self->has_begun) {
        DRV_GUARD(&self->mutex);
        if (!self->has_begun)
            self->own.journal = drv_journal_begin(self->folder, &self->journal_error);
        self->has_begun = TRUE;
    }
    if (!self->journal_error || drv_error_is(self->journal_error, DRV_ERROR_DENIED))
        return TRUE;
    g_propagate_error(error, g_error_copy(self->journal_error));
    if (!drv_error_is(self->journal_error, DRV_ERROR_CANCELLED))
        drv_error_recode(error, DRV_ERROR_UNREACHABLE);
    return FALSE;
}

DrvJournal *drv_recovery_journal(DrvRecovery *self, GError **error)
{
    if (drv_recovery_begin(self, error) && self->journal_error)
        g_propagate_prefixed_error(error, g_error_copy(self->journal_error), "cannot keep a journal: ");
    return self->own.journal;
}

GPtrArray *drv_recovery_other_journals(DrvRecovery *self, gboolean all, GError **error)
{
    GPtrArray *directories = all ? drv_journal_list(self->folder, error) : g_ptr_array_new_with_free_func(g_free);
    guint index = 0;

    for (guint i = 0; !all && i < self->inherited->len; i++)
        g_ptr_array_add(directories,
                        g_strdup(drv_journal_directory(((HeldJournal *)self->inherited->pdata[i])->journal)));
    if (directories && self->own.journal &&
        g_ptr_array_find_with_equal_func(directories, drv_journal_directory(self->own.journal), g_str_equal, &index))
        g_ptr_array_remove_index(directories, index);
    return directories;
}

static HeldJournal *find_inherited(const DrvRecovery *self, const char *directory)
{
    for (guint i = 0; i < self->inherited->len; i++) {
        HeldJournal *held = self->inherited->pdata[i];
        if (g_str_equal(drv_journal_directory(held->journal), directory))
            return held;
    }
    return NULL;
}

DrvJournal *drv_recovery_inherited(const DrvRecovery *self, const char *directory)
{
    const HeldJournal *held = find_inherited(self, directory);

    return held ? held->journal : NULL;
}

void drv_recovery_keep(DrvRecovery *self, const DrvJournal *journal)
{
    HeldJournal *held = journal ? find_inherited(self, drv_journal_directory(journal)) : NULL;

    (held ?: &self->own)->is_needed = TRUE;
}

static Leftover *take_leftover(DrvRecovery *self, const char *path)
{
    DRV_GUARD(&self->mutex);
    for (guint i = 0; i < self->leftovers->len; i++) {
        if (g_str_equal(((Leftover *)self->leftovers->pdata[i])->record.path, path))
            return g_ptr_array_steal_index_fast(self->leftovers, i);
    }
    return NULL;
}

/* A resumed file stays in the dead run's journal, which we hold, and keeps its names. */
static gboolean resume(DrvPendingFile *self, const DrvPendingOrigin *origin, const DrvWriteSpec *spec, GError **error)
{
    DrvRecovery *recovery = self->recovery;

    while (!self->writer) {
        g_autoptr(Leftover) leftover = take_leftover(recovery, origin->path);
        g_autoptr(GError) local = NULL;
        if (!leftover)
            break;
        if (origin->may_resume && g_str_equal(leftover->record.source, origin->source))
            self->writer = drv_storage_resume(recovery->storage, spec, &leftover->record.handle, &local);
        if (self->writer) {
            self->held = leftover->held;
            self->record_name = g_steal_pointer(&leftover->name);
        } else if (drv_error_is(local, DRV_ERROR_CANCELLED) || drv_error_is(local, DRV_ERROR_UNREACHABLE)) {
            leftover->held->is_needed = TRUE;
            return drv_propagate(error, &local);
        } else {
            discard(recovery, leftover);
        }
    }
    return TRUE;
}

static gboolean put_record(DrvPendingFile *self, const DrvPendingOrigin *origin, const DrvHandle *handle,
                           GError **error)
{
    const DrvTransferRecord record = {(char *)origin->path, (char *)origin->source, *handle};
    g_autoptr(json_t) json = self->record_name ? drv_transfer_record_to_json(&record) : NULL;

    return !json || (check_journal(self->held, error) &&
                     drv_journal_put(self->held->journal, self->record_name, &drv_transfer_format, json, error));
}

/* The record goes first, and again once the store has answered, so that nothing ever exists without one. */
static gboolean create(DrvPendingFile *self, const DrvPendingOrigin *origin, DrvWriteSpec spec, GError **error)
{
    DrvRecovery *recovery = self->recovery;
    DrvStorage *storage = recovery->storage;
    gboolean is_large = spec.size > (spec.part_size ?: storage->ops->part_size);
    gboolean is_direct = drv_storage_can(storage, spec.path, DRV_CAP_DIRECT_WRITE);
    gboolean is_recorded = is_large || (is_direct && spec.resumable), leaves_nothing = is_direct && !is_recorded;
    guint64 number = ++recovery->files_started;

    if (!leaves_nothing && !drv_recovery_begin(recovery, error))
        return FALSE;
    DrvJournal *journal = leaves_nothing ? NULL : recovery->own.journal;
    g_autofree char *temp_name = drv_temp_name(is_recorded ? DRV_TEMP_JOURNALED : DRV_TEMP_PLAIN,
                                               journal ? drv_journal_run_id(journal) : recovery->spare_id, number);
    self->held = leaves_nothing ? NULL : &recovery->own;
    self->record_name = journal && is_recorded ? g_strdup_printf("file-%" G_GUINT64_FORMAT, number) : NULL;
    spec.temp_name = temp_name;
    if (!put_record(self, origin, &(DrvHandle){.temp_name = temp_name, .size = spec.size}, error) ||
        !drv_failpoint("journaled", error))
        return FALSE;
    self->writer = drv_storage_create(storage, &spec, error);
    if (!self->writer && self->held && drv_error_is(*error, DRV_ERROR_UNREACHABLE))
        self->held->is_needed = TRUE; /* only the reply may have been lost */
    return self->writer && drv_failpoint("created", error) && put_record(self, origin, &self->writer->handle, error);
}

DrvPendingFile *drv_pending_file_start(DrvRecovery *recovery, const DrvPendingOrigin *origin, const DrvWriteSpec *spec,
                                       GError **error)
{
    g_autoptr(DrvPendingFile) self = g_new0(DrvPendingFile, 1);

    self->recovery = recovery;
    return resume(self, origin, spec, error) && (self->writer || create(self, origin, *spec, error))
               ? g_steal_pointer(&self)
               : NULL;
}

DrvWriter *drv_pending_file_writer(const DrvPendingFile *self)
{
    return self->writer;
}

gboolean drv_pending_file_publish(DrvPendingFile *self, GError **error)
{
    self->is_published = drv_recovery_check(self->recovery, error) &&
                         (!self->held || check_journal(self->held, error)) && drv_writer_publish(self->writer, error);
    if (self->is_published)
        self->recovery->has_published = TRUE;
    return self->is_published && drv_failpoint("published", error);
}

const char *drv_pending_file_record_name(const DrvPendingFile *self)
{
    return self->held == &self->recovery->own ? self->record_name : NULL;
}

void drv_pending_file_detach(DrvPendingFile *self)
{
    g_clear_pointer(&self->record_name, g_free);
    g_clear_pointer(&self->writer, drv_writer_free);
}

/* Once our journal is lost, a journaled file belongs to the successor. At a time limit it is left for one, or a file
 * that takes longer than the limit would never be finished. */
static gboolean clean_up(DrvPendingFile *self)
{
    DRV_GRACE_SCOPE();
    gboolean must_abort = self->writer && !self->is_published;
    if (must_abort && self->record_name && (drv_is_out_of_time() || !check_journal(self->held, NULL)))
        return FALSE;
    if (must_abort && !drv_writer_abort(self->writer, NULL))
        return FALSE;
    return !self->record_name || (!self->writer && self->held->is_needed) ||
           drv_journal_remove(self->held->journal, self->record_name, NULL);
}

void drv_pending_file_free(DrvPendingFile *self)
{
    if (!clean_up(self) && self->held)
        self->held->is_needed = TRUE;
    g_clear_pointer(&self->writer, drv_writer_free);
    g_free(self->record_name);
    g_free(self);
}
