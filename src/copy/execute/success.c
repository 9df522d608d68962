#include "copy/execute/success.h"

#include "copy/commit/flush.h"
#include "copy/execute/table_log.h"
#include "copy/findings.h"

#define NAME "_SUCCESS"
#define HOLDS_SUCCESS "s"
#define HOLDS_LOGS "l"

static const DrvField key_only[] = {{.size = 1}, {0}};

struct DrvSuccessFiles {
    DrvSpool *waiting, *logs;     /* of actions */
    DrvSpool *failed_directories; /* where those must not be published */
    atomic_bool is_releasing;
    DrvMutex mutex; /* guards the rest */
    DrvSpool *warned_tables;
};

DrvSuccessFiles *drv_success_files_new(void)
{
    return DRV_NEW(DrvSuccessFiles, .waiting = drv_spool_new(DRV_RUN_SPOOL_MEMORY),
                   .logs = drv_spool_new(DRV_RUN_SPOOL_MEMORY), .warned_tables = drv_spool_new(DRV_RUN_SPOOL_MEMORY),
                   .failed_directories = drv_spool_new(DRV_RUN_SPOOL_MEMORY));
}

void drv_success_files_free(DrvSuccessFiles *self)
{
    drv_spool_free(self->waiting);
    drv_spool_free(self->logs);
    drv_spool_free(self->warned_tables);
    drv_spool_free(self->failed_directories);
    g_free(self);
}

gboolean drv_is_success_file(const char *path)
{
    return g_str_equal(path, NAME) || g_str_has_suffix(path, "/" NAME);
}

gboolean drv_is_published_last(const char *path)
{
    g_autofree char *order = drv_table_log_order(path);

    return order || drv_is_success_file(path);
}

gboolean drv_success_defer(DrvRun *run, const DrvAction *action)
{
    if (run->success->is_releasing || !drv_run_writes(run))
        return FALSE;
    g_autofree char *order = drv_table_log_order(action->path);
    if (order)
        drv_run_defer(run, run->success->logs, order, drv_action_fields, action);
    else if (drv_is_success_file(action->path))
        drv_run_defer_by_depth(run, run->success->waiting, action);
    else
        return FALSE;
    return TRUE;
}

gboolean drv_success_has_waiting(const DrvRun *run)
{
    return drv_spool_count(run->success->waiting) > 0;
}

gboolean drv_success_is_releasing(const DrvRun *run)
{
    return run->success->is_releasing;
}

typedef struct {
    DrvRun *run;
    DrvSpool *rounds;
    char *table;
    guint64 round;
} Logs;

static const DrvField round_fields[] = {{.size = sizeof(guint64)}, {0}};

/* The Nth entries of all tables make a round, and so go at once. */
static gboolean assign_round(GBytes *item, gpointer data, GError **error)
{
    Logs *self = data;
    const DrvAction action = drv_action_unpack(item);
    char *table = drv_table_log_root(action.path);
    g_autoptr(GByteArray) value = NULL;

    self->round = g_strcmp0(table, self->table) == 0 ? self->round + 1 : 0;
    g_free(self->table);
    self->table = table;
    g_autofree char *key = g_strdup_printf("%016" G_GINT64_MODIFIER "x%s", self->round, table);
    value = drv_record_pack(round_fields, &self->round);
    g_byte_array_append(value, g_bytes_get_data(item, NULL), g_bytes_get_size(item));
    return drv_spool_put(self->rounds, key, strlen(key), value, error);
}

static gboolean push_in_round(GBytes *value, gpointer data, GError **error)
{
    Logs *self = data;
    guint64 round = 0;

    drv_record_unpack(round_fields, value, &round);
    if (round != self->round && !drv_pool_wait(self->run->workers, error))
        return FALSE;
    self->round = round;
    g_autoptr(GBytes) item = g_bytes_new_from_bytes(value, sizeof round, g_bytes_get_size(value) - sizeof round);
    drv_pool_push_item(self->run->workers, NULL, item);
    return TRUE;
}

static gboolean publish_logs(DrvRun *run, DrvSpool *entries, GError **error)
{
    g_autoptr(DrvSpool) rounds = drv_spool_new(DRV_RUN_SPOOL_MEMORY);
    Logs logs = {.run = run, .rounds = rounds};
    gboolean is_assigned = drv_spool_each(entries, assign_round, &logs, error);

    g_free(logs.table);
    return is_assigned && drv_spool_each(rounds, push_in_round, &logs, error) && drv_pool_wait(run->workers, error);
}

static gboolean publish_by_depth(DrvRun *run, DrvSpool *files, GError **error)
{
    return drv_run_by_depth(files, run->workers, error);
}

static void release(DrvRun *run, DrvSpool *waiting, gboolean (*publish)(DrvRun *, DrvSpool *, GError **))
{
    g_autoptr(GError) error = NULL;

    if (drv_spool_count(waiting) == 0 || !drv_flush(run) || drv_run_is_stopped(run))
        return;
    run->success->is_releasing = TRUE;
    if (!publish(run, waiting, &error) || !drv_spool_clear(waiting, &error))
        drv_run_stop(run, &error);
    drv_pool_wait(run->workers, NULL);
    run->success->is_releasing = FALSE;
}

void drv_success_release_logs(DrvRun *run)
{
    release(run, run->success->logs, publish_logs);
}

void drv_success_release(DrvRun *run)
{
    drv_success_release_logs(run);
    release(run, run->success->waiting, publish_by_depth);
}

gboolean drv_success_check(DrvRun *run, const char *path, GError **error)
{
    g_autoptr(GBytes) failure = NULL;

    if (!run->success->is_releasing)
        return TRUE;
    g_autofree char *table = drv_table_log_root(path);
    g_autofree char *key = table ? g_strconcat(HOLDS_LOGS "/", table, NULL)
                                 : g_strdup_printf(HOLDS_SUCCESS "/%.*s", (int)(strlen(path) - strlen(NAME)), path);
    if (!drv_spool_get(run->success->failed_directories, key, strlen(key), &failure, error))
        return FALSE;
    return !failure || drv_fail(error, DRV_ERROR_FAILED, "it is held back, since not all in its %s is up to date",
                                table ? "table" : "directory");
}

/* A key is what is held back, and a directory's path between two slashes. The path may be a directory's itself. */
static void hold_back(DrvRun *run, const char *what, const char *path)
{
    g_autofree char *key = g_strconcat(what, "/", path, *path ? "/" : "", NULL);

    for (char *slash = NULL; (slash = strrchr(key, '/')); *slash = 0) {
        slash[1] = 0;
        drv_run_defer(run, run->success->failed_directories, key, key_only, "!");
    }
}

void drv_success_note_failure(DrvRun *run, const char *path)
{
    hold_back(run, HOLDS_SUCCESS, path);
    hold_back(run, HOLDS_LOGS, path);
}

void drv_success_note_too_new(DrvRun *run, const char *path)
{
    hold_back(run, HOLDS_SUCCESS, path);
}

void drv_success_warn_of_table(DrvRun *run, const DrvEntry *source)
{
    const char *kind = NULL;
    g_autofree char *table = drv_table_with_urls(source->path, &kind);
    g_autoptr(GBytes) earlier = NULL;

    if (!table)
        return;
    DRV_GUARD(&run->success->mutex);
    if (!drv_spool_get(run->success->warned_tables, table, strlen(table), &earlier, NULL) || earlier)
        return;
    drv_run_defer(run, run->success->warned_tables, table, key_only, "!");
    drv_warn("%s%s is %s, whose copy will go on naming the source's files; drover table copy rewrites them",
             source->storage->url, table, kind);
}
