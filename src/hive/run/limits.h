/* hive/run/limits.h: how the tables that are under way share --workers and --memory.
 *
 * Half the memory pays for the tables themselves, and so decides how many run at once. The rest is lent: for a table's
 * partitions while it is planned, and for buffers while its files are copied. Who needs more than there is gets it
 * alone. A job without limits never waits, and has all of both. For any thread. */
#pragma once
#include "hive/job.h"

typedef struct DrvHiveLimits DrvHiveLimits;

DrvHiveLimits *drv_hive_limits_new(guint64 workers, guint64 memory);
void drv_hive_limits_free(DrvHiveLimits *self);

/* How many of `wanted` tables may run at once. That holds until the next call, which comes when none is under way. */
guint drv_hive_limits_admit(DrvHiveLimits *self, guint wanted);
guint drv_hive_limits_tables(const DrvHiveJob *job);

/* Waits for the turn to load a table's partitions. FALSE if there are no turns, as for a job that holds some memory
 * already. The second ends the turn, once that memory is free. */
gboolean drv_hive_limits_begin_loading(DrvHiveJob *job);
gboolean drv_hive_limits_end_loading(DrvHiveJob *job, guint64 memory, GError **error);
void drv_hive_limits_release_partitions(DrvHiveJob *job, guint64 memory);

typedef struct {
    guint64 workers, memory; /* as the copy engine takes them */
} DrvCopyShare;

/* `files` is 0 if the size of the copy is not known. With `is_alone`, no other copy runs meanwhile. */
gboolean drv_hive_limits_begin_copy(const DrvHiveJob *job, guint64 files, guint64 bytes, gboolean is_alone,
                                    DrvCopyShare *share, GError **error);
void drv_hive_limits_end_copy(const DrvHiveJob *job, const DrvCopyShare *share);
