#include "base/pool.h"

#include "base/thread.h"
#include "base/units.h"

#define SPOOL_MEMORY (2 * DRV_MIB)

typedef struct {
    void (*run)(gpointer data);
    gpointer data;
    guint wanted, running;
    DrvCond ended;
} Share;

struct DrvPool {
    const char *name;
    DrvPoolWork work;
    gpointer data;

    DrvMutex mutex;
    DrvCond has_work, is_idle;
    DrvSpool *items;
    GQueue shares; /* of Share, while it wants helpers */
    guint64 wanted_helpers;
    GPtrArray *threads;
    guint max_threads, busy;
    gboolean stopped, closing;
    GError *failure;
};

DrvPool *drv_pool_new(const char *name, guint max_threads, DrvPoolWork work, gpointer data)
{
    DrvPool *self = g_new(DrvPool, 1);

    *self = (DrvPool){.name = name, .work = work, .data = data, .max_threads = max_threads};
    self->items = drv_spool_new(SPOOL_MEMORY);
    self->threads = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thread_join);
    return self;
}

/* The mutex is held in all that follows, except around the work itself. */

static guint64 waiting_items(const DrvPool *self)
{
    return self->stopped || self->failure || !drv_proceed(NULL) ? 0 : drv_spool_count(self->items);
}

static void help(DrvPool *self)
{
    Share *share = self->shares.head->data;

    self->wanted_helpers--;
    if (--share->wanted == 0)
        g_queue_pop_head(&self->shares);
    share->running++;
    pthread_mutex_unlock(&self->mutex);
    share->run(share->data);
    pthread_mutex_lock(&self->mutex);
    if (--share->running == 0)
        pthread_cond_signal(&share->ended);
}

static void take_item(DrvPool *self)
{
    g_autoptr(GBytes) item = drv_spool_pop(self->items, DRV_SPOOL_FIRST, &self->failure);

    pthread_mutex_unlock(&self->mutex);
    if (item)
        self->work(item, self->data);
    pthread_mutex_lock(&self->mutex);
}

static void thread_main(gpointer data)
{
    DrvPool *self = data;

    DRV_GUARD(&self->mutex);
    while (!self->closing) {
        if (!self->shares.head && waiting_items(self) == 0) {
            if (self->busy == 0)
                pthread_cond_broadcast(&self->is_idle);
            pthread_cond_wait(&self->has_work, &self->mutex);
            continue;
        }
        self->busy++;
        self->shares.head ? help(self) : take_item(self);
        self->busy--;
    }
}

/* Where the system has no more threads to give, the pool makes do with those it has. */
static void wake_one(DrvPool *self)
{
    pthread_cond_signal(&self->has_work);
    if (self->closing || self->threads->len >= self->max_threads ||
        self->threads->len - self->busy >= waiting_items(self) + self->wanted_helpers)
        return;
    DrvThread *thread = drv_thread_new(self->name, thread_main, self, self->threads->len == 0 ? &self->failure : NULL);
    if (thread)
        g_ptr_array_add(self->threads, thread);
    else
        self->max_threads = self->threads->len;
}

void drv_pool_push(DrvPool *self, const char *key, const GByteArray *item)
{
    DRV_GUARD(&self->mutex);
    if (!self->failure && drv_spool_put(self->items, key, strlen(key), item, &self->failure))
        wake_one(self);
}

void drv_pool_stop(DrvPool *self)
{
    DRV_GUARD(&self->mutex);
    self->stopped = TRUE;
}

gboolean drv_pool_wait(DrvPool *self, GError **error)
{
    DRV_GUARD(&self->mutex);
    while (self->busy > 0 || waiting_items(self) > 0)
        drv_cond_wait_for(&self->is_idle, &self->mutex, DRV_WAIT_SLICE);
    if (self->failure)
        g_propagate_error(error, g_error_copy(self->failure));
    return !self->failure && drv_proceed(error);
}

void drv_pool_share(DrvPool *self, guint helpers, void (*run)(gpointer data), gpointer data)
{
    Share share = {.run = run, .data = data, .wanted = helpers};

    if (helpers == 0) {
        run(data);
        return;
    }
    DRV_GUARD(&self->mutex);
    g_queue_push_tail(&self->shares, &share);
    self->wanted_helpers += helpers;
    for (guint i = 0; i < helpers; i++)
        wake_one(self);
    pthread_mutex_unlock(&self->mutex);
    run(data);
    pthread_mutex_lock(&self->mutex);
    self->wanted_helpers -= share.wanted;
    g_queue_remove(&self->shares, &share);
    while (share.running > 0)
        pthread_cond_wait(&share.ended, &self->mutex);
}

void drv_pool_free(DrvPool *self)
{
    pthread_mutex_lock(&self->mutex);
    self->closing = TRUE;
    pthread_cond_broadcast(&self->has_work);
    pthread_mutex_unlock(&self->mutex);
    g_ptr_array_unref(self->threads);
    drv_spool_free(self->items);
    g_clear_error(&self->failure);
    g_free(self);
}
