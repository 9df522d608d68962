#include "schedule/job_queue.h"

#include "base/error.h"

typedef struct {
    const DrvScheduledJob *job;
    guint waits_for; /* so many jobs of the queue */
    gboolean yields;
    const DrvScheduledJob *upstream; /* for the search of a circle */
} Entry;

struct DrvJobQueue {
    DrvJobYields yields;
    gconstpointer data;
    Entry *entries;
    GHashTable *by_job;
    GSequence *ready;
    const DrvScheduledJob *current;
};

static int compare_entries(gconstpointer left, gconstpointer right, G_GNUC_UNUSED gpointer data)
{
    const Entry *a = left, *b = right;

    return a->yields != b->yields ? a->yields - b->yields : (a > b) - (a < b);
}

static void add_if_ready(DrvJobQueue *self, Entry *entry)
{
    if (entry->waits_for > 0)
        return;
    entry->yields = self->yields && self->yields(entry->job, self->data);
    g_sequence_insert_sorted(self->ready, entry, compare_entries, NULL);
}

DrvJobQueue *drv_job_queue_new(const GPtrArray *jobs, DrvJobYields yields, gconstpointer data)
{
    DrvJobQueue *self = DRV_NEW(DrvJobQueue, yields, data, g_new0(Entry, jobs->len), g_hash_table_new(NULL, NULL),
                                g_sequence_new(NULL), NULL);
    Entry *end = self->entries;

    for (guint i = 0; i < jobs->len; i++) {
        if (g_hash_table_contains(self->by_job, jobs->pdata[i]))
            continue;
        end->job = jobs->pdata[i];
        g_hash_table_insert(self->by_job, jobs->pdata[i], end++);
    }
    for (Entry *entry = self->entries; entry < end; entry++) {
        for (guint i = 0; i < entry->job->after->len; i++)
            entry->waits_for += g_hash_table_contains(self->by_job, entry->job->after->pdata[i]);
        add_if_ready(self, entry);
    }
    return self;
}

void drv_job_queue_free(DrvJobQueue *self)
{
    g_sequence_free(self->ready);
    g_hash_table_unref(self->by_job);
    g_free(self->entries);
    g_free(self);
}

const DrvScheduledJob *drv_job_queue_next(DrvJobQueue *self)
{
    for (guint i = 0; self->current && i < self->current->followers->len; i++) {
        Entry *follower = g_hash_table_lookup(self->by_job, self->current->followers->pdata[i]);
        if (follower) {
            follower->waits_for--;
            add_if_ready(self, follower);
        }
    }
    self->current = NULL;
    if (!g_sequence_is_empty(self->ready)) {
        GSequenceIter *first = g_sequence_get_begin_iter(self->ready);
        self->current = ((const Entry *)g_sequence_get(first))->job;
        g_sequence_remove(first);
    }
    return self->current;
}

/* A job whose turn never comes waits for another such job, so following those leads into a circle. */
const DrvScheduledJob *drv_jobs_find_circle(const GPtrArray *jobs, const DrvScheduledJob **through)
{
    g_autoptr(DrvJobQueue) queue = drv_job_queue_new(jobs, NULL, NULL);
    Entry *entries = queue->entries;
    guint stuck = 0;

    while (drv_job_queue_next(queue))
        continue;
    while (stuck < jobs->len && entries[stuck].waits_for == 0)
        stuck++;
    if (stuck == jobs->len)
        return NULL;
    Entry *entry = &entries[stuck];
    for (; !entry->upstream; entry = &entries[entry->upstream->place]) {
        for (guint i = 0; !entry->upstream; i++) {
            const DrvScheduledJob *upstream = entry->job->after->pdata[i];
            entry->upstream = entries[upstream->place].waits_for > 0 ? upstream : NULL;
        }
    }
    const Entry *last = entry;
    for (const Entry *each = &entries[entry->upstream->place]; each != entry; each = &entries[each->upstream->place])
        last = MAX(last, each);
    *through = last->upstream;
    return last->job;
}
