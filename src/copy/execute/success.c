#include "copy/execute/success.h"

#include "copy/commit/flush.h"
#include "copy/findings.h"

#define NAME "_SUCCESS"

struct DrvSuccessFiles {
    DrvSpool *waiting;            /* of actions */
    DrvSpool *failed_directories; /* where those must not be published */
    atomic_bool is_releasing;
};

DrvSuccessFiles *drv_success_files_new(void)
{
    return DRV_NEW(DrvSuccessFiles, .waiting = drv_spool_new(DRV_RUN_SPOOL_MEMORY),
                   .failed_directories = drv_spool_new(DRV_RUN_SPOOL_MEMORY));
}

void drv_success_files_free(DrvSuccessFiles *self)
{
    drv_spool_free(self->waiting);
    drv_spool_free(self->failed_directories);
    g_free(self);
}

gboolean drv_is_success_file(const char *path)
{
    return g_str_equal(path, NAME) || g_str_has_suffix(path, "/" NAME);
}

gboolean drv_success_defer(DrvRun *run, const DrvAction *action)
{
    if (run->success->is_releasing || !drv_run_writes(run) || !drv_is_success_file(action->path))
        return FALSE;
    drv_run_defer_by_depth(run, run->success->waiting, action);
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

void drv_success_release(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    if (!drv_success_has_waiting(run) || !drv_flush(run) || drv_run_is_stopped(run))
        return;
    run->success->is_releasing = TRUE;
    if (!drv_run_by_depth(run->success->waiting, run->workers, &error) ||
        !drv_spool_clear(run->success->waiting, &error))
        drv_run_stop(run, &error);
    drv_pool_wait(run->workers, NULL);
    run->success->is_releasing = FALSE;
}

gboolean drv_success_check(DrvRun *run, const char *path, GError **error)
{
    g_autoptr(GBytes) failure = NULL;

    if (!run->success->is_releasing)
        return TRUE;
    g_autofree char *key = g_strdup_printf("/%.*s", (int)(strlen(path) - strlen(NAME)), path);
    if (!drv_spool_get(run->success->failed_directories, key, strlen(key), &failure, error))
        return FALSE;
    return !failure ||
           drv_fail(error, DRV_ERROR_FAILED, "it is held back, since not all in its directory is up to date");
}

/* A key is a directory's path between two slashes. The path may be a directory's itself. */
void drv_success_note_failure(DrvRun *run, const char *path)
{
    g_autofree char *key = g_strconcat("/", path, *path ? "/" : "", NULL);
    static const DrvField fields[] = {{.size = 1}, {0}}; /* only the key matters */

    for (char *slash = NULL; (slash = strrchr(key, '/')); *slash = 0) {
        slash[1] = 0;
        drv_run_defer(run, run->success->failed_directories, key, fields, "!");
    }
}
