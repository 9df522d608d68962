#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

#define STACK_SIZE ((gsize)512 * 1024)

struct DrvThread {
    pthread_t id;
    const char *name;
    void (*run)(gpointer data);
    gpointer data;
    DrvContext *context;
};

void drv_cond_wait_for(DrvCond *cond, DrvMutex *mutex, gint64 duration)
{
    gint64 end = g_get_monotonic_time() + duration;
    struct timespec until = {.tv_sec = end / DRV_SECOND, .tv_nsec = end % DRV_SECOND * 1000};

    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until);
}

gboolean drv_cond_wait(DrvCond *cond, DrvMutex *mutex, GError **error)
{
    if (!drv_proceed(error))
        return FALSE;
    drv_cond_wait_for(cond, mutex, DRV_WAIT_SLICE);
    return TRUE;
}

static void *thread_main(void *data)
{
    DrvThread *self = data;

    prctl(PR_SET_NAME, self->name);
    drv_context_enter(self->context);
    self->run(self->data);
    return NULL;
}

/* GLib makes these on first use, under locks that ThreadSanitizer cannot see. */
static void fill_glib_caches(void)
{
#ifdef DRV_THREAD_SANITIZER
    const char *volatile cached[] = {g_quark_to_string(drv_error_quark()), g_get_tmp_dir(), g_get_host_name(),
                                     g_get_user_name()};

    for (int number = 1; number <= EHWPOISON; number++)
        cached[0] = g_strerror(number);
    (void)cached;
#endif
}

DrvThread *drv_thread_new(const char *name, void (*run)(gpointer data), gpointer data, GError **error)
{
    DrvThread *self = DRV_NEW(DrvThread, .name = name, .run = run, .data = data, .context = drv_context_current());

    pthread_attr_t attributes;
    sigset_t all, before;
    fill_glib_caches();
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&self->id, &attributes, thread_main, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);

    if (failure) {
        drv_error_set_errno(error, failure, "cannot start a thread");
        g_clear_pointer(&self, g_free);
    }
    return self;
}

void drv_thread_join(DrvThread *self)
{
    pthread_join(self->id, NULL);
    g_free(self);
}

struct DrvTicker {
    DrvThread *thread;
    DrvContext context; /* its own: leases are kept while a cancelled job cleans up */
    gint64 period;
    void (*tick)(gpointer data);
    gpointer data;
    DrvMutex mutex;
    DrvCond stopped;
};

static gboolean await_tick(DrvTicker *self)
{
    DRV_GUARD(&self->mutex);
    if (drv_proceed(NULL))
        drv_cond_wait_for(&self->stopped, &self->mutex, self->period);
    return drv_proceed(NULL);
}

static void ticker_main(gpointer data)
{
    DrvTicker *self = data;

    drv_context_enter(&self->context);
    while (await_tick(self))
        self->tick(self->data);
}

DrvTicker *drv_ticker_new(const char *name, gint64 period, void (*tick)(gpointer data), gpointer data, GError **error)
{
    DrvTicker *self = DRV_NEW(DrvTicker, .period = period, .tick = tick, .data = data);
    const DrvContext *parent = drv_context_current();

    if (parent)
        self->context = (DrvContext){
            .log = parent->log, .data = parent->data, .verbose = parent->verbose, .requests = parent->requests};
    self->thread = drv_thread_new(name, ticker_main, self, error);
    if (!self->thread)
        g_clear_pointer(&self, g_free);
    return self;
}

void drv_ticker_free(DrvTicker *self)
{
    pthread_mutex_lock(&self->mutex);
    self->context.cancelled_at = 1; /* so long ago that no grace is left */
    pthread_cond_signal(&self->stopped);
    pthread_mutex_unlock(&self->mutex);
    drv_thread_join(self->thread);
    g_free(self);
}
