#include "base/parallel.h"

typedef struct {
    guint count;
    DrvIndexWork work;
    gpointer data;
    _Atomic guint64 *done;
    DrvContext context; /* the workers' own, so that a failure can end their waits */
    atomic_uint next;

    DrvMutex mutex;
    DrvCond ended;
    guint running;
    GError *error;
} Loop;

static gboolean take_turns(Loop *self, GError **error)
{
    for (guint i = self->next++; i < self->count; i = self->next++) {
        if (!drv_proceed(error) || !self->work(i, self->data, error))
            return FALSE;
        if (self->done)
            ++*self->done;
    }
    return TRUE;
}

/* Takes `error`. The mutex is held. */
static void stop(Loop *self, GError *error)
{
    if (self->error)
        g_error_free(error);
    else
        self->error = error;
    drv_context_cancel(&self->context);
}

static void worker_main(gpointer data)
{
    Loop *self = data;
    GError *error = NULL;

    drv_context_enter(&self->context);
    gboolean is_done = take_turns(self, &error);
    DRV_GUARD(&self->mutex);
    if (!is_done)
        stop(self, error);
    self->running--;
    pthread_cond_signal(&self->ended);
}

/* This thread only waits, to pass a cancel of the job on to the workers. */
static void supervise(Loop *self, guint size, GPtrArray *threads)
{
    GError *error = NULL;

    DRV_GUARD(&self->mutex);
    while (threads->len < size && !error) {
        DrvThread *thread = drv_thread_new("parallel", worker_main, self, &error);
        if (thread)
            g_ptr_array_add(threads, thread);
    }
    for (self->running = threads->len; self->running > 0 && !error;)
        drv_cond_wait(&self->ended, &self->mutex, &error);
    if (error)
        stop(self, error);
}

gboolean drv_parallel_for(guint threads, guint count, DrvIndexWork work, gpointer data, _Atomic guint64 *done,
                          GError **error)
{
    const DrvContext *parent = drv_context_current();
    Loop self = {.count = count, .work = work, .data = data, .done = done};

    if (MIN(threads, count) <= 1)
        return take_turns(&self, &self.error) || drv_propagate(error, &self.error);
    if (parent)
        self.context = (DrvContext){
            .log = parent->log, .data = parent->data, .verbose = parent->verbose, .requests = parent->requests};
    GPtrArray *started = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thread_join);
    supervise(&self, MIN(threads, count), started);
    g_ptr_array_unref(started);
    return !self.error || drv_propagate(error, &self.error);
}

typedef struct {
    const GPtrArray *elements;
    DrvElementWork work;
    gpointer data;
} Each;

static gboolean work_on_element(guint index, gpointer data, GError **error)
{
    const Each *each = data;

    return each->work(each->elements->pdata[index], each->data, error);
}

gboolean drv_parallel_each(guint threads, const GPtrArray *elements, DrvElementWork work, gpointer data, GError **error)
{
    return drv_parallel_for(threads, elements->len, work_on_element, &(Each){elements, work, data}, NULL, error);
}
