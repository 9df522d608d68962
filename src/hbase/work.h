/* hbase/work.h: a command's key ranges or files as work items, which run in this process or in tasks on YARN.
 *
 * Two attempts at one range see different rows, so a task publishes nothing: it leaves its files prepared, and the
 * driver publishes those of the attempt that counts. */
#pragma once
#include "hbase/files/part.h"
#include "hbase/job.h"
#include "hbase/progress.h"
#include "yarn/task.h"

typedef struct {
    guint index;
    const json_t *input; /* or NULL */
    DrvKeyRange range;   /* the input's, if it is a drv_range_to_json() */
    const DrvFolder *folder;
    GPtrArray *files; /* gets the DrvFile of each file that is written */
    json_t *answer;   /* an object, for whatever else there is to report */
} DrvWorkItem;

typedef struct {
    gboolean (*run)(const DrvWorkItem *item, gpointer data, GError **error);
    gpointer data;
    gsize extra_memory; /* for each worker */

    /* The rest is not needed in a task. */
    json_t
        *inputs; /* an array of objects. The "size" of each is its weight on YARN, and "index" may give its number. */
    const char *task;        /* the kind of YARN task, */
    json_t *description;     /* and what that needs to set up the same `run` */
    const DrvFolder *source; /* a second folder that the tasks read, or NULL */

    /* With this, an item that an earlier run finished is not run again, if its files are still there. All other files
     * for which `is_output` is TRUE are removed first. */
    DrvProgress *progress;
    gboolean (*is_output)(const char *name);
    const GPtrArray *subfolders; /* the names of those that hold the files; NULL: the folder itself does */
} DrvWork;

/* What the item has added to the job's counters of those names. A run that goes on after it adds the same. */
void drv_work_item_note_counts(const DrvWorkItem *item, guint64 rows, guint64 cells);

/* Gives the items' answers, and adds their files to `files`, both in order. */
json_t *drv_work_run(DrvHbaseJob *job, const DrvWork *work, const DrvFolder *folder, GPtrArray *files, GError **error);

/* A task's side: its job, which is connected, and the folder. */
typedef struct {
    DrvHbaseJob job;
    DrvTask *task;
    const json_t *description;
    DrvFolder folder, source;
} DrvHbaseShard;

/* `self` starts zeroed. */
gboolean drv_hbase_shard_begin(DrvHbaseShard *self, DrvTask *task, GError **error);
void drv_hbase_shard_clear(DrvHbaseShard *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvHbaseShard, drv_hbase_shard_clear)

gboolean drv_hbase_shard_work(DrvHbaseShard *self, const DrvWork *work, GError **error);

json_t *drv_range_to_json(DrvKeyRange range);
json_t *drv_part_format_to_json(const DrvPartFormat *format);
DrvPartFormat drv_part_format_of_json(const json_t *json);

static inline guint64 drv_json_count(const json_t *object, const char *key)
{
    return drv_json_get_number(object, key);
}
