#include "copy/execute/success.h"

#include "copy/commit/flush.h"

#define NAME "_SUCCESS"

gboolean drv_is_success_file(const char *path)
{
    return g_str_equal(path, NAME) || g_str_has_suffix(path, "/" NAME);
}

gboolean drv_success_defer(DrvRun *run, const DrvAction *action)
{
    if (run->deferred.releases_success_files || !drv_run_writes(run) || !drv_is_success_file(action->path))
        return FALSE;
    drv_run_defer_by_depth(run, run->deferred.success_files, action);
    return TRUE;
}

void drv_success_release(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    if (drv_spool_count(run->deferred.success_files) == 0 || !drv_flush(run) || drv_run_is_stopped(run))
        return;
    run->deferred.releases_success_files = TRUE;
    if (!drv_run_by_depth(run->deferred.success_files, run->workers, &error) ||
        !drv_spool_clear(run->deferred.success_files, &error))
        drv_run_stop(run, &error);
    drv_pool_wait(run->workers, NULL);
    run->deferred.releases_success_files = FALSE;
}

gboolean drv_success_check(DrvRun *run, const char *path, GError **error)
{
    g_autoptr(GBytes) failure = NULL;

    if (!run->deferred.releases_success_files)
        return TRUE;
    g_autofree char *key = g_strdup_printf("/%.*s", (int)(strlen(path) - strlen(NAME)), path);
    DRV_GUARD(&run->mutex);
    if (!drv_spool_get(run->deferred.failed_directories, key, strlen(key), &failure, error))
        return FALSE;
    return !failure ||
           drv_fail(error, DRV_ERROR_FAILED, "it is held back, since not all in its directory is up to date");
}

/* A key is a directory's path between two slashes. The path may be a directory's itself. */
void drv_success_note_failure(DrvRun *run, const char *path)
{
    g_autofree char *key = g_strconcat("/", path, *path ? "/" : "", NULL);
    static const DrvField fields[] = {{.size = 1}, {0}}; /* only the key matters */

    for (char *slash = NULL; run->deferred.failed_directories && (slash = strrchr(key, '/')); *slash = 0) {
        slash[1] = 0;
        drv_run_defer(run, run->deferred.failed_directories, key, fields, "!");
    }
}
