/* yarn/driver.h: the driver's side of work that runs on YARN. It cuts items into shards, runs those as a Hadoop
 * Streaming job, and brings back a result for each item. It does not know what an item means; see yarn/task.h. */
#pragma once
#include "base/report.h"
#include "storage/location/location.h"

typedef struct {
    const char *name;    /* of the job, for YARN's pages */
    const char *subject; /* what the job writes or checks, as a URL: by it a later run finds this one's orphan */
    DrvConf *conf;       /* the YARN cluster's; the mapreduce.* and yarn.* settings that the user gave pass through */
    const char *queue;   /* NULL: mapreduce.job.queuename, or the cluster's default */
    guint64 tasks;       /* how many run at once, at most; 0: the default */
    gboolean is_dynamic; /* several small shards for each of those, so that a slow node takes fewer */
    guint64 memory;      /* what drover may use in each task */
} DrvYarnSpec;

typedef struct DrvYarnDriver DrvYarnDriver; /* one thread at a time, except where a function says otherwise */

/* Checks the launcher and the queue, and stops the application of a dead run with the same subject: once this returns,
 * none of its tasks is running. It copies what it needs of `spec`, and borrows `report`. */
DrvYarnDriver *drv_yarn_driver_new(const DrvYarnSpec *spec, DrvReport *report, GError **error);

/* Kills an application that still runs, and removes what was staged. */
void drv_yarn_driver_free(DrvYarnDriver *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvYarnDriver, drv_yarn_driver_free)

guint drv_yarn_tasks(const DrvYarnDriver *self);

/* Lets tasks open a store, with its configuration and credentials, by the number that this returns; -1 is a failure.
 * A store keeps its number, and must outlive the last application. Any thread may call it, and it is cheap after the
 * first time. */
gint drv_yarn_share(DrvYarnDriver *self, DrvStorage *storage, GError **error);

/* Lets tasks have a configuration that is no store's, secrets and all; see drv_task_conf(). */
void drv_yarn_share_conf(DrvYarnDriver *self, DrvConf *conf);

/* On local disk, has every task prove before it takes an item that it sees the driver's own `path`, which exists. */
gboolean drv_yarn_expect_shared_path(DrvYarnDriver *self, DrvStorage *storage, const char *path, GError **error);

/* Adds an item to the next application. Shards are balanced by both weights. Any thread may call it. Memory stays
 * bounded. */
gboolean drv_yarn_add(DrvYarnDriver *self, const GByteArray *item, guint64 bytes, guint64 files, GError **error);

/* Both are valid during the call. A result is a task's output: check its lengths. */
typedef gboolean (*DrvYarnCollect)(GBytes *item, GBytes *result, gpointer data, GError **error);

/* Runs the items that were added since the last application, if any, in tasks of that `kind`, which all get
 * `description`. The report's `bytes_done` and `files_done` move meanwhile. Of each shard one finished attempt counts:
 * its counters and events go to the report, and its results to `collect`, in the calling thread. An item without a
 * result fails the application. When this returns, failed or not, no task is running, unless the error says so. */
gboolean drv_yarn_run_job(DrvYarnDriver *self, const char *kind, const json_t *description, DrvYarnCollect collect,
                          gpointer data, GError **error);

/* Whether an attempt of any application so far did not finish or did not count, and so may have left files. */
gboolean drv_yarn_lost_attempts(const DrvYarnDriver *self);
