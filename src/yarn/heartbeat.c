#include "yarn/heartbeat.h"

#include "base/path.h"
#include "yarn/task.h"

static void stop_unwanted(DrvTaskHeartbeat *self)
{
    self->is_unwanted = TRUE;
    drv_context_cancel(self->context);
}

static void show_progress(DrvTaskHeartbeat *self)
{
    g_autofree char *name = g_strdup_printf(
        "live/%u.%u.%" G_GUINT64_FORMAT ".%" G_GUINT64_FORMAT ".%" G_GUINT64_FORMAT, self->attempt.shard,
        self->attempt.number, (guint64)self->report->bytes_done, (guint64)self->report->files_done, self->beats++);
    char *path = drv_path_join(self->staging.path, name);

    if (!self->marker || !drv_storage_move(self->staging.storage, self->marker, path, NULL))
        drv_staging_mark(&self->staging, name, NULL);
    g_free(self->marker);
    self->marker = path;
}

/* After a store's outage the driver looks dead to whoever is back first, so it gets a while to show otherwise. */
static void send_heartbeat(gpointer data)
{
    DrvTaskHeartbeat *self = data;
    gint64 start = g_get_monotonic_time();
    g_autofree char *live_path = drv_path_join(self->staging.path, "live");
    g_autofree char *driver_path = drv_path_sibling(self->staging.path, DRV_DRIVER_HEARTBEAT_DIR);
    g_autoptr(GError) local = NULL;

    show_progress(self);
    g_autoptr(DrvEntry) live = drv_storage_stat(self->staging.storage, live_path, &local);
    g_autoptr(DrvEntry) driver = live ? drv_storage_stat(self->staging.storage, driver_path, &local) : NULL;
    if (!driver) {
        if (drv_error_is_absence(local))
            stop_unwanted(self);
    } else if ((live->mtime - driver->mtime) / 1000 <= self->lease) {
        self->confirmed_at = start;
        self->stale_since = 0;
    } else if (!self->stale_since) {
        self->stale_since = start;
    } else if (start - self->stale_since > self->lease / 3) {
        drv_staging_close(&self->staging, NULL);
        stop_unwanted(self);
    }
}

void drv_task_count(const char *name, gint64 more)
{
    if (more)
        (void)fprintf(stderr, "reporter:counter:drover,%s,%" G_GINT64_FORMAT "\n", name, more);
}

static void count(const char *name, guint64 now, _Atomic guint64 *told)
{
    drv_task_count(name, (gint64)(now - *told));
    *told = now;
}

/* Only a change is told, so that YARN's timeout still finds a task that hangs. */
static void report_to_yarn(DrvTaskHeartbeat *self)
{
    guint64 bytes = self->report->bytes_done, files = self->report->files_done;

#define COUNT(name) count(#name, self->report->name, &self->told.name);
    DRV_COUNTERS(COUNT)
#undef COUNT
    if (bytes != self->told.bytes_done || files != self->told.files_done)
        (void)fprintf(stderr, "reporter:status:%" G_GUINT64_FORMAT " bytes and %" G_GUINT64_FORMAT " files done\n",
                      bytes, files);
    self->told.bytes_done = bytes;
    self->told.files_done = files;
}

/* Apart from the sender, which may be waiting for the store. */
static void watchdog(gpointer data)
{
    DrvTaskHeartbeat *self = data;

    report_to_yarn(self);
    if (g_get_monotonic_time() - self->confirmed_at > self->lease) {
        self->is_cut_off = TRUE;
        drv_context_cancel(self->context);
    }
}

static gboolean register_attempt(DrvTaskHeartbeat *self, GError **error)
{
    for (self->attempt.number = 0; self->attempt.number < DRV_MAX_TRIES; self->attempt.number++) {
        g_autofree char *name = g_strdup_printf("live/%u.%u", self->attempt.shard, self->attempt.number);
        g_autoptr(GError) local = NULL;
        if (drv_staging_mark(&self->staging, name, &local))
            return TRUE;
        self->is_unwanted = drv_error_is_absence(local);
        if (!drv_error_is(local, DRV_ERROR_EXISTS))
            return drv_propagate(error, &local);
    }
    return drv_fail(error, DRV_ERROR_FAILED, "the shard has been tried %d times", DRV_MAX_TRIES);
}

gboolean drv_heartbeat_start(DrvTaskHeartbeat *self, GError **error)
{
    self->context = drv_context_current();
    if (!register_attempt(self, error))
        return FALSE;
    gint64 start = g_get_monotonic_time();
    for (send_heartbeat(self); !self->confirmed_at; send_heartbeat(self)) {
        if (g_get_monotonic_time() - start > self->lease)
            return drv_fail(error, DRV_ERROR_FAILED, "cannot tell whether the driver is alive");
        if (!drv_sleep(self->interval, error))
            return FALSE;
    }
    return (self->sender = drv_ticker_new("beat", self->interval, send_heartbeat, self, error)) &&
           (self->watchdog = drv_ticker_new("guard", self->interval, watchdog, self, error));
}

gboolean drv_heartbeat_confirm(DrvTaskHeartbeat *self, GError **error)
{
    while (g_get_monotonic_time() - self->confirmed_at > 2 * self->interval) {
        if (!drv_sleep(self->interval / 10, error))
            return FALSE;
    }
    return drv_proceed(error);
}

void drv_heartbeat_stop(DrvTaskHeartbeat *self)
{
    g_clear_pointer(&self->sender, drv_ticker_free);
    g_clear_pointer(&self->watchdog, drv_ticker_free);
    if (self->marker && drv_proceed(NULL))
        show_progress(self);
    report_to_yarn(self);
    g_clear_pointer(&self->marker, g_free);
}
