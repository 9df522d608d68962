#include "snapshot/replay_journal.h"

#include "base/context.h"
#include "base/path.h"
#include "base/units.h"
#include "state/table.h"

#define SPOOL_MEMORY (4 * DRV_MIB)
#define FILE_NAME "replay.jsonl"
#define PARKED_NAME "replay.parked"

static const DrvFormat format = {"drover-replay", 1};
static const char *const kinds[] = {"park", "remove", "place", "create", "update"};

#define FIELD(member) DRV_FIELD(DrvReplayStep, member)
static const DrvField fields[] = {FIELD(step.kind), FIELD(step.number), FIELD(step.before), FIELD(step.after),
                                  FIELD(id),        FIELD(files),       FIELD(directories), {0}};

typedef struct {
    DrvReplayStepVisit visit;
    gpointer data;
} Visitor;

DrvReplayJournal *drv_replay_journal_new(json_t *head)
{
    return DRV_NEW(DrvReplayJournal, .head = head, .tasks = drv_spool_new(SPOOL_MEMORY));
}

void drv_replay_journal_free(DrvReplayJournal *self)
{
    json_decref(self->head);
    drv_spool_free(self->tasks);
    g_free(self);
}

gboolean drv_replay_journal_add(DrvReplayJournal *self, const DrvReplayStep *task, GError **error)
{
    guint64 key = GUINT64_TO_BE(drv_spool_count(self->tasks));

    return drv_spool_put_record(self->tasks, &key, sizeof key, fields, task, error);
}

static gboolean visit_task(GBytes *item, gpointer data, GError **error)
{
    const Visitor *visitor = data;
    DrvReplayStep task;

    drv_record_unpack(fields, item, &task);
    return drv_proceed(error) && visitor->visit(&task, visitor->data, error);
}

gboolean drv_replay_journal_each(const DrvReplayJournal *self, DrvReplayStepVisit visit, gpointer data, GError **error)
{
    return drv_spool_each(self->tasks, visit_task, &(Visitor){visit, data}, error);
}

/* No path may leave the destination, and none that is moved may be its root. */
static gboolean is_safe_path(const char *path, DrvStepKind kind)
{
    return path && drv_path_is_relative(path) && (*path || kind > DRV_STEP_PLACE);
}

static gboolean load_row(json_t *row, gboolean is_head, gpointer data, GError **error)
{
    DrvReplayJournal *self = data;
    g_autofree char *before = drv_json_get_name(row, "before"), *after = drv_json_get_name(row, "after");
    DrvReplayStep task = {{0, drv_json_get_number(row, "number"), before, after},
                          drv_json_get_text(row, "id"),
                          drv_json_get_number(row, "files"),
                          drv_json_get_number(row, "directories")};

    if (is_head)
        return json_object_update(self->head, row) == 0;
    while (task.step.kind <= DRV_STEP_UPDATE && g_strcmp0(kinds[task.step.kind], drv_json_get_text(row, "step")) != 0)
        task.step.kind++;
    gboolean is_inside = is_safe_path(before, task.step.kind) && is_safe_path(after, task.step.kind);
    if (task.step.kind > DRV_STEP_UPDATE || !task.id || !is_inside)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
    return drv_replay_journal_add(self, &task, error);
}

DrvReplayJournal *drv_replay_journal_load(DrvStateFolder *folder, GError **error)
{
    g_autoptr(DrvReplayJournal) self = drv_replay_journal_new(json_object());
    g_autoptr(DrvEntry) file = drv_state_folder_find(folder, FILE_NAME, error);

    if (!file || !drv_table_load(file, &format, load_row, self, error))
        return NULL;
    if ((guint64)drv_json_get_number(self->head, "steps") != drv_spool_count(self->tasks))
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "%s%s is cut short", file->storage->url, file->path);
    g_autoptr(DrvEntry) parked = drv_state_folder_find(folder, PARKED_NAME, error);
    self->is_resumed = TRUE;
    self->is_parked = parked != NULL;
    return *error ? NULL : g_steal_pointer(&self);
}

static gboolean save_task(const DrvReplayStep *task, gpointer table, G_GNUC_UNUSED GError **error)
{
    g_autoptr(json_t) row = json_pack("{s:s, s:I, s:o, s:o, s:s, s:I, s:I}", "step", kinds[task->step.kind], "number",
                                      (json_int_t)task->step.number, "before", drv_json_name(task->step.before),
                                      "after", drv_json_name(task->step.after), "id", task->id, "files",
                                      (json_int_t)task->files, "directories", (json_int_t)task->directories);

    drv_table_add(table, row);
    return TRUE;
}

gboolean drv_replay_journal_save(const DrvReplayJournal *self, DrvWriterLock *lock, GError **error)
{
    json_object_set_new(self->head, "steps", json_integer((json_int_t)drv_spool_count(self->tasks)));
    g_autoptr(DrvScratch) table = drv_table_new(&format, self->head, error);

    if (!table || !drv_replay_journal_each(self, save_task, table, error))
        return FALSE;
    /* An earlier journal's replay.parked would make these steps look half done. */
    return (drv_spool_count(self->tasks) == 0 || drv_replay_journal_remove(lock, error)) &&
           drv_writer_lock_save(lock, FILE_NAME, table, error);
}

gboolean drv_replay_journal_set_parked(DrvReplayJournal *self, DrvWriterLock *lock, GError **error)
{
    g_autoptr(DrvScratch) nothing = drv_scratch_new(error);

    self->is_parked = nothing && drv_writer_lock_save(lock, PARKED_NAME, nothing, error);
    return self->is_parked;
}

/* The steps go first: without replay.parked they would be taken for not begun. */
gboolean drv_replay_journal_remove(DrvWriterLock *lock, GError **error)
{
    return drv_writer_lock_remove(lock, FILE_NAME, error) && drv_writer_lock_remove(lock, PARKED_NAME, error);
}
