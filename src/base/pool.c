#include "base/pool.h"

#include "base/thread.h"
#include "base/units.h"

#define SPOOL_MEMORY DRV_MIB
#define FRONT_MEMORY DRV_MIB
#define FIRST_THREADS 32
#define SLOW_ITEM (25 * DRV_MS)
#define GROWTH_PAUSE (50 * DRV_MS) /* for each further thread, while items are quick */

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
    GQueue front; /* of GBytes: the next items, which come before any in the spool */
    gsize front_bytes;
    DrvSpool *items;
    guint64 serial; /* for items without a key */
    GQueue shares;  /* of Share, while it wants helpers */
    GPtrArray *threads;
    guint max_threads, busy;
    gsize (*weigh)(GBytes *item); /* or NULL */
    gsize memory, in_use;
    guint free_threads; /* up to so many start without a pause */
    gboolean has_paused_thread;
    DrvCond closes;
    guint64 finished;
    gboolean stopped, closing;
    gboolean waking; /* a thread is on its way to look for work */
    GError *failure;
};

DrvPool *drv_pool_new(const char *name, guint max_threads, DrvPoolWork work, gpointer data)
{
    DrvPool *self = DRV_NEW(DrvPool, .name = name, .work = work, .data = data, .max_threads = max_threads);

    self->free_threads = max_threads;
    self->items = drv_spool_new(SPOOL_MEMORY);
    self->threads = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thread_join);
    return self;
}

void drv_pool_grow_gradually(DrvPool *self)
{
    self->free_threads = FIRST_THREADS;
}

void drv_pool_limit_memory(DrvPool *self, gsize memory, gsize (*weigh)(GBytes *item))
{
    self->memory = memory;
    self->weigh = weigh;
}

/* The mutex is held in all that follows, except around the work itself. */

static gboolean has_items(const DrvPool *self)
{
    if (self->stopped || self->failure)
        return FALSE;
    return (self->front.head || drv_spool_count(self->items) > 0) && drv_proceed(NULL);
}

/* An item in the spool is weighed when it has come to the front. */
static gboolean may_start_item(const DrvPool *self)
{
    gboolean must_fit = self->in_use > 0 && self->front.head;

    return has_items(self) && (!must_fit || self->in_use + self->weigh(self->front.head->data) <= self->memory);
}

static void thread_main(gpointer data);

/* Fewer finished items than threads show that an item takes longer than the wait. */
static void pause_and_start(gpointer data)
{
    DrvPool *self = data;

    pthread_mutex_lock(&self->mutex);
    guint64 before = self->finished;
    if (!self->closing)
        drv_cond_wait_for(&self->closes, &self->mutex, SLOW_ITEM);
    if (self->finished - before < self->busy)
        self->free_threads = 2 * self->threads->len;
    else if (!self->closing)
        drv_cond_wait_for(&self->closes, &self->mutex, GROWTH_PAUSE - SLOW_ITEM);
    self->has_paused_thread = FALSE;
    pthread_mutex_unlock(&self->mutex);
    thread_main(self);
}

/* Where the system has no more threads, the pool makes do. */
static void add_thread(DrvPool *self)
{
    gboolean pauses = self->threads->len >= self->free_threads;
    DrvThread *thread = drv_thread_new(self->name, pauses ? pause_and_start : thread_main, self,
                                       self->threads->len == 0 ? &self->failure : NULL);

    if (!thread) {
        self->max_threads = self->threads->len;
        return;
    }
    g_ptr_array_add(self->threads, thread);
    self->has_paused_thread = pauses;
    self->waking = !pauses;
}

/* Threads are woken one at a time, each by the one before. So work that never waits is done by a few, and work that
 * waits for servers soon has them all. */
static void wake_one(DrvPool *self)
{
    gboolean may_wake = !self->waking && !self->closing && self->busy < self->max_threads;

    if (!may_wake || !(self->shares.head || may_start_item(self)))
        return;
    if (self->busy + self->has_paused_thread < self->threads->len) {
        pthread_cond_signal(&self->has_work);
        self->waking = TRUE;
    } else if (!self->has_paused_thread) {
        add_thread(self);
    }
}

static void help(DrvPool *self)
{
    Share *share = self->shares.head->data;

    if (--share->wanted == 0)
        g_queue_pop_head(&self->shares);
    share->running++;
    wake_one(self);
    pthread_mutex_unlock(&self->mutex);
    share->run(share->data);
    pthread_mutex_lock(&self->mutex);
    if (--share->running == 0)
        pthread_cond_signal(&share->ended);
}

static void add_to_front(DrvPool *self, GBytes *item)
{
    g_queue_push_tail(&self->front, item);
    self->front_bytes += g_bytes_get_size(item);
}

static gboolean on_spooled(GBytes *item, gpointer self, G_GNUC_UNUSED GError **error)
{
    add_to_front(self, g_bytes_ref(item));
    return TRUE;
}

static void take_item(DrvPool *self)
{
    if (!self->front.head) {
        drv_spool_take(self->items, FRONT_MEMORY / 4, on_spooled, self, &self->failure);
        return;
    }
    g_autoptr(GBytes) item = g_queue_pop_head(&self->front);
    gsize weight = self->weigh ? self->weigh(item) : 0;
    self->front_bytes -= g_bytes_get_size(item);
    self->in_use += weight;
    wake_one(self);
    pthread_mutex_unlock(&self->mutex);
    self->work(item, self->data);
    pthread_mutex_lock(&self->mutex);
    self->in_use -= weight;
    self->finished++;
}

static void thread_main(gpointer data)
{
    DrvPool *self = data;

    DRV_GUARD(&self->mutex);
    while (!self->closing) {
        self->waking = FALSE;
        while (!self->closing && (self->shares.head || may_start_item(self))) {
            self->busy++;
            self->shares.head ? help(self) : take_item(self);
            self->busy--;
        }
        if (self->busy == 0)
            pthread_cond_broadcast(&self->is_idle);
        if (!self->closing)
            pthread_cond_wait(&self->has_work, &self->mutex);
    }
}

void drv_pool_push(DrvPool *self, const char *key, const GByteArray *item)
{
    DRV_GUARD(&self->mutex);
    guint64 number = self->serial++, serial = GUINT64_TO_BE(number); /* the macro may repeat its argument */
    if (self->front_bytes < FRONT_MEMORY && drv_spool_count(self->items) == 0)
        add_to_front(self, g_bytes_new(item->data, item->len));
    else if (!self->failure)
        drv_spool_put(self->items, key ?: (const char *)&serial, key ? strlen(key) : sizeof serial, item,
                      &self->failure);
    wake_one(self);
}

void drv_pool_stop(DrvPool *self)
{
    DRV_GUARD(&self->mutex);
    self->stopped = TRUE;
}

void drv_pool_fail(DrvPool *self, GError **error)
{
    if (!*error)
        return;
    DRV_GUARD(&self->mutex);
    self->stopped = TRUE;
    self->failure = self->failure ?: g_steal_pointer(error);
    g_clear_error(error);
}

gboolean drv_pool_wait(DrvPool *self, GError **error)
{
    DRV_GUARD(&self->mutex);
    while (self->busy > 0 || has_items(self))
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
    wake_one(self);
    pthread_mutex_unlock(&self->mutex);
    run(data);
    pthread_mutex_lock(&self->mutex);
    g_queue_remove(&self->shares, &share);
    while (share.running > 0)
        pthread_cond_wait(&share.ended, &self->mutex);
}

void drv_pool_free(DrvPool *self)
{
    pthread_mutex_lock(&self->mutex);
    self->closing = TRUE;
    pthread_cond_signal(&self->closes);
    pthread_cond_broadcast(&self->has_work);
    pthread_mutex_unlock(&self->mutex);
    g_ptr_array_unref(self->threads);
    g_queue_clear_full(&self->front, (GDestroyNotify)g_bytes_unref);
    drv_spool_free(self->items);
    g_clear_error(&self->failure);
    g_free(self);
}
