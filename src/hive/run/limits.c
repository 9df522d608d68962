#include "hive/run/limits.h"

#include "base/units.h"

#define MAX_TABLES 16                 /* a metastore has a pool of about as many connections to its database */
#define PROCESS_MEMORY (24 * DRV_MIB) /* which the copy engine takes off what it is given; see copy/limits.c */
#define TABLE_MEMORY (4 * DRV_MIB)    /* its plan, a batch of steps, its connections and its threads */
#define LEAST_COPY_MEMORY (2 * DRV_MIB)
#define FILE_MEMORY (512 * DRV_KIB) /* what the engine must be given for one more worker */
#define BYTES_FOR_A_WORKER (8 * DRV_MIB)

struct DrvHiveLimits {
    guint64 workers, memory;
    guint tables;
    guint64 lendable;

    DrvMutex mutex;
    DrvCond changed;
    gboolean is_loading, has_lone_copy;
    guint64 partition_memory, copy_memory, copy_workers; /* that are lent */
};

DrvHiveLimits *drv_hive_limits_new(guint64 workers, guint64 memory)
{
    DrvHiveLimits *self =
        DRV_NEW(DrvHiveLimits, .workers = MAX(workers, 1), .memory = MAX(memory, 64 * DRV_MIB) - PROCESS_MEMORY);

    drv_hive_limits_admit(self, 1);
    return self;
}

void drv_hive_limits_free(DrvHiveLimits *self)
{
    g_free(self);
}

guint drv_hive_limits_admit(DrvHiveLimits *self, guint wanted)
{
    guint64 most = MIN(MIN(self->workers, MAX_TABLES), self->memory / 2 / TABLE_MEMORY);

    self->tables = CLAMP(wanted, 1, most);
    self->lendable = self->memory - self->tables * TABLE_MEMORY;
    return self->tables;
}

guint drv_hive_limits_tables(const DrvHiveJob *job)
{
    return job->limits ? job->limits->tables : 1;
}

gboolean drv_hive_limits_begin_loading(DrvHiveJob *job)
{
    DrvHiveLimits *self = job->limits;

    if (!self || job->partition_memory > 0)
        return FALSE;
    DRV_GUARD(&self->mutex);
    while (self->is_loading) {
        if (!drv_cond_wait(&self->changed, &self->mutex, NULL))
            return FALSE;
    }
    self->is_loading = TRUE;
    return TRUE;
}

gboolean drv_hive_limits_end_loading(DrvHiveJob *job, guint64 memory, GError **error)
{
    DrvHiveLimits *self = job->limits;
    gboolean is_granted = TRUE;

    DRV_GUARD(&self->mutex);
    while (is_granted && memory > 0 && self->partition_memory > 0 &&
           self->partition_memory + memory > self->lendable / 2)
        is_granted = drv_cond_wait(&self->changed, &self->mutex, error);
    if (is_granted) {
        self->partition_memory += memory;
        job->partition_memory += memory;
    }
    self->is_loading = FALSE;
    pthread_cond_broadcast(&self->changed);
    return is_granted;
}

void drv_hive_limits_release_partitions(DrvHiveJob *job, guint64 memory)
{
    DrvHiveLimits *self = job->limits;

    DRV_GUARD(&self->mutex);
    self->partition_memory -= memory;
    job->partition_memory -= memory;
    pthread_cond_broadcast(&self->changed);
}

/* A large copy takes half of all, so that small tables still pass beside it. */
static DrvCopyShare share_for(const DrvHiveLimits *self, guint64 files, guint64 bytes, gboolean is_alone)
{
    guint64 free_memory = self->lendable - MIN(self->partition_memory, self->lendable * 3 / 4);

    if (is_alone || self->tables == 1)
        return (DrvCopyShare){self->workers, free_memory};
    DrvCopyShare half = {MAX(self->workers / 2, 1), free_memory / 2};
    if (files == 0)
        return half;
    guint64 workers = MIN(half.workers, MAX(files, bytes / BYTES_FOR_A_WORKER));
    return (DrvCopyShare){workers, MIN(half.memory, LEAST_COPY_MEMORY + workers * FILE_MEMORY + 2 * bytes)};
}

static gboolean fits(const DrvHiveLimits *self, const DrvCopyShare *share, gboolean is_alone)
{
    if (self->copy_workers == 0)
        return TRUE;
    if (is_alone || self->has_lone_copy)
        return FALSE;
    return self->copy_workers + share->workers <= self->workers &&
           self->partition_memory + self->copy_memory + share->memory <= self->lendable;
}

gboolean drv_hive_limits_begin_copy(const DrvHiveJob *job, guint64 files, guint64 bytes, gboolean is_alone,
                                    DrvCopyShare *share, GError **error)
{
    DrvHiveLimits *self = job->limits;

    *share = (DrvCopyShare){job->workers, job->memory};
    if (!self)
        return TRUE;
    DRV_GUARD(&self->mutex);
    for (*share = share_for(self, files, bytes, is_alone); !fits(self, share, is_alone);
         *share = share_for(self, files, bytes, is_alone)) {
        if (!drv_cond_wait(&self->changed, &self->mutex, error))
            return FALSE;
    }
    self->has_lone_copy = is_alone;
    self->copy_workers += share->workers;
    self->copy_memory += share->memory;
    share->memory += PROCESS_MEMORY;
    return TRUE;
}

void drv_hive_limits_end_copy(const DrvHiveJob *job, const DrvCopyShare *share)
{
    DrvHiveLimits *self = job->limits;

    if (!self)
        return;
    DRV_GUARD(&self->mutex);
    self->has_lone_copy = FALSE;
    self->copy_workers -= share->workers;
    self->copy_memory -= share->memory - PROCESS_MEMORY;
    pthread_cond_broadcast(&self->changed);
}
