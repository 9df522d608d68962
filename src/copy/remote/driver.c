/* One YARN job: tasks run the requests, and a pool finishes each file as its result comes. */
#include "copy/remote/private.h"

#include "base/failpoint.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/commit/committer.h"
#include "copy/execute/worker.h"
#include "copy/findings.h"
#include "copy/remote/wire.h"

#define SPOOL_MEMORY (512 * DRV_KIB)

DrvRemote *drv_remote_new(DrvRun *run)
{
    if (!run->spec->yarn || run->spec->dry_run)
        return NULL;
    return DRV_NEW(DrvRemote, .run = run, .yarn = run->spec->yarn,

                   .large = drv_spool_new(SPOOL_MEMORY), .directories = drv_spool_new(SPOOL_MEMORY),
                   .recent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   .seen = g_hash_table_new(NULL, NULL),
                   .splits = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, drv_remote_split_free));
}

void drv_remote_free(DrvRemote *self)
{
    g_clear_pointer(&self->actions, drv_scratch_free);
    drv_spool_free(self->large);
    drv_spool_free(self->directories);
    g_hash_table_unref(self->seen);
    g_hash_table_unref(self->splits);
    g_hash_table_unref(self->recent);
    g_free(self);
}

GBytes *drv_remote_find_action(DrvRemote *self, guint64 number, GError **error)
{
    int file = fileno(self->actions);
    DrvActionHead head = {0};

    if (number < sizeof head || drv_fd_read_at(file, &head, sizeof head, number - sizeof head) != sizeof head ||
        head.number != number)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "a task has answered a request that nobody gave");
    g_autofree guint8 *action = g_malloc(head.length);
    if (drv_fd_read_at(file, action, head.length, number) == (gssize)head.length)
        return g_bytes_new_take(g_steal_pointer(&action), head.length);
    drv_scratch_fail(error);
    return NULL;
}

/* The item is an array of the request's number and attributes, and of the result unless the file is split. */
static void finish_file(GBytes *item, gpointer data)
{
    DrvRemote *self = data;
    g_autoptr(json_t) pair = drv_json_parse(item);
    const json_t *request = json_array_get(pair, 0);
    guint64 number = drv_json_get_number(request, "number");
    const DrvRemoteSplit *split = g_hash_table_lookup(self->splits, &number);
    const DrvAttributes wanted = drv_wire_attributes(request);
    DrvCopyResult task_result = drv_copy_result_from_json(json_array_get(pair, 1));
    g_autoptr(GError) failure = task_result.error, error = NULL;
    g_autoptr(GBytes) action = drv_remote_find_action(self, number, &error);

    task_result.wanted = &wanted;
    task_result.split_file = split ? split->split_file : NULL;
    self->has_remains |= failure != NULL;
    if (task_result.has_copy &&
        drv_error_is(failure, DRV_ERROR_NO_SPACE)) { /* other tasks' open blocks count as full */
        task_result.has_copy = FALSE;
        task_result.error = NULL;
    }
    if (action && drv_failpoint("settling", &error))
        drv_worker_run_file(self->run, action, &task_result);
    else
        drv_run_stop(self->run, &error);
}

typedef struct {
    DrvRemote *remote;
    DrvPool *pool;
} Results;

static void push_result(Results *self, const json_t *request, json_t *task_result)
{
    g_autoptr(json_t) pair = json_pack("[{s:O, s:O*}, O*]", "number", json_object_get(request, "number"), "attributes",
                                       json_object_get(request, "attributes"), task_result);
    g_autoptr(GByteArray) item = drv_json_print(pair);

    drv_pool_push(self->pool, NULL, item);
}

static gboolean answers(const json_t *request, const json_t *task_result)
{
    const char *first = json_object_get(request, "parts")     ? "parts"
                        : json_object_get(request, "compare") ? "comparison"
                                                              : "copy";

    return json_array_size(json_object_get(task_result, first)) > 0;
}

static gboolean collect(GBytes *item, GBytes *result, gpointer data, GError **error)
{
    Results *self = data;
    g_autoptr(json_t) request = drv_json_parse(item);
    g_autoptr(json_t) task_result = drv_json_parse(result);
    guint64 number = drv_json_get_number(request, "number");
    DrvRemoteSplit *split = g_hash_table_lookup(self->remote->splits, &number);

    if (number == 0 || !answers(request, task_result))
        return drv_fail(error, DRV_ERROR_MALFORMED, "a task's result is damaged");
    self->remote->has_remains |= drv_json_get_flag(task_result, "remains");
    if (split)
        drv_remote_adopt(split, request, task_result);
    else
        push_result(self, request, task_result);
    return TRUE;
}

static gboolean add_large(DrvRemote *self, GError **error)
{
    g_autoptr(DrvPool) pool = drv_pool_new("split", self->run->threads, drv_remote_split, self);

    return drv_pool_push_all(pool, self->large, error) && drv_pool_wait(pool, error);
}

static gboolean expect_destination(const DrvRemote *self, GError **error)
{
    const DrvRun *run = self->run;
    gboolean is_file = run->roots.type == DRV_ENTRY_FILE && !run->bulk;
    g_autofree char *path = is_file ? drv_path_parent(run->destination_root) : g_strdup(run->destination_root);

    return drv_yarn_expect_shared_path(self->yarn, run->to, path, error);
}

/* What finished tasks have done is finished even if the YARN job fails, as a local run's finished files would be. */
static gboolean run_job(DrvRemote *self, GError **error)
{
    g_autoptr(json_t) job = expect_destination(self, error) ? drv_wire_job(self->run, error) : NULL;
    g_autoptr(DrvPool) pool = drv_pool_new("finish", self->run->threads, finish_file, self);
    Results results = {self, pool};
    GHashTableIter splits;

    if (!job || !drv_scratch_flush(self->actions, error) || !add_large(self, error) || drv_run_is_stopped(self->run))
        return FALSE;
    gboolean ok = drv_yarn_run_job(self->yarn, DRV_COPY_TASK, job, collect, &results, error);
    g_hash_table_iter_init(&splits, self->splits);
    for (gpointer split = NULL; ok && g_hash_table_iter_next(&splits, NULL, &split);)
        push_result(&results, ((DrvRemoteSplit *)split)->request, NULL);
    return drv_pool_wait(pool, ok ? error : NULL) && ok;
}

void drv_remote_run(DrvRemote *self)
{
    g_autoptr(GError) error = NULL;

    if (!self || self->requests == 0 || drv_run_is_stopped(self->run))
        return;
    gboolean is_in_vain = drv_committer_transaction(self->run) && drv_run_has_errors(self->run);
    if (is_in_vain || !run_job(self, &error))
        self->has_remains = TRUE;
    g_hash_table_remove_all(self->splits);
    self->requests = self->bytes = 0;
    if (error || !drv_spool_clear(self->large, &error))
        drv_run_stop(self->run, &error);
}
