#include "base/buffer.h"

#include "base/thread.h"
#include "base/units.h"

#include <errno.h>
#include <sys/mman.h>

/* From this size a buffer is mapped, so that freeing returns it to the system, and kept for reuse, because
 * faulting its pages in costs more than filling them. */
#define MAPPED (64 * DRV_KIB)

struct DrvBudget {
    gsize limit;

    DrvMutex mutex;
    gsize in_use, idle_bytes;
    GQueue idle;    /* of DrvBuffer, the warmest first */
    GQueue waiters; /* of DrvCond */
};

DrvBudget *drv_budget_new(gsize bytes)
{
    return DRV_NEW(DrvBudget, .limit = bytes);
}

static void destroy(gpointer data)
{
    DrvBuffer *self = data;

    if (self->allocated >= MAPPED)
        munmap(self->data, self->allocated);
    else
        g_free(self->data);
    g_free(self);
}

void drv_budget_free(DrvBudget *self)
{
    g_queue_clear_full(&self->idle, destroy);
    g_free(self);
}

static DrvBuffer *allocate(gsize size)
{
    DrvBuffer *self = g_new0(DrvBuffer, 1);

    self->allocated = size;
    if (size < MAPPED) {
        self->data = g_malloc(size);
        return self;
    }
    self->data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (self->data == MAP_FAILED)
        g_error("cannot allocate %" G_GSIZE_FORMAT " bytes: %s", size, g_strerror(errno)); /* as g_malloc() does */
    madvise(self->data, size, MADV_HUGEPAGE);
    return self;
}

/* Sizes come in steps of an eighth to a quarter, so that idle buffers often fit. */
static gsize allocation_for(gsize capacity)
{
    gsize size = drv_round_up(capacity, 8) + 4 * (capacity / DRV_CHUNK + 1);

    return size < MAPPED ? size : drv_round_up(size, MIN(((gsize)1 << g_bit_storage(size / 2)) / 4, 256 * DRV_KIB));
}

static void wake_first(DrvBudget *self)
{
    if (self->waiters.head)
        pthread_cond_signal(self->waiters.head->data);
}

static gboolean reserve(DrvBudget *self, gsize bytes, GError **error)
{
    DrvCond turn = PTHREAD_COND_INITIALIZER;
    GList place = {.data = &turn};
    gboolean ok = TRUE;

    g_queue_push_tail_link(&self->waiters, &place);
    while (ok && (self->waiters.head != &place || (self->in_use > 0 && self->in_use + bytes > self->limit)))
        ok = drv_cond_wait(&turn, &self->mutex, error);
    g_queue_unlink(&self->waiters, &place);
    self->in_use += ok ? bytes : 0;
    wake_first(self);
    return ok;
}

/* An idle buffer of this size, if there is one. Others are dropped to make room for what is now in use. */
static DrvBuffer *reuse(DrvBudget *self, gsize size)
{
    DrvBuffer *found = NULL;

    for (GList *link = size >= MAPPED ? self->idle.head : NULL; link; link = link->next) {
        if (((DrvBuffer *)link->data)->allocated == size) {
            found = link->data;
            self->idle_bytes -= size;
            g_queue_delete_link(&self->idle, link);
            break;
        }
    }
    while (self->idle_bytes > 0 && self->in_use + self->idle_bytes > self->limit) {
        DrvBuffer *coldest = g_queue_pop_tail(&self->idle);
        self->idle_bytes -= coldest->allocated;
        destroy(coldest);
    }
    return found;
}

DrvBuffer *drv_buffer_acquire(DrvBudget *budget, gsize capacity, gsize overhead, GError **error)
{
    gsize size = allocation_for(capacity);
    DrvBuffer *self = NULL;

    if (budget) {
        DRV_GUARD(&budget->mutex);
        if (!reserve(budget, size + overhead, error))
            return NULL;
        self = reuse(budget, size);
    }
    self = self ?: allocate(size);
    self->length = 0;
    self->capacity = capacity;
    self->sums = self->data + drv_round_up(capacity, 8);
    self->budget = budget;
    self->overhead = overhead;
    self->references = 1;
    return self;
}

DrvBuffer *drv_buffer_ref(DrvBuffer *self)
{
    self->references++;
    return self;
}

void drv_buffer_unref(DrvBuffer *self)
{
    DrvBudget *budget = self->budget;

    if (--self->references > 0)
        return;
    if (budget) {
        DRV_GUARD(&budget->mutex);
        budget->in_use -= self->allocated + self->overhead;
        wake_first(budget);
        if (self->allocated >= MAPPED) {
            budget->idle_bytes += self->allocated;
            g_queue_push_head(&budget->idle, self);
            return;
        }
    }
    destroy(self);
}
