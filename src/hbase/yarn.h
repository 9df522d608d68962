/* hbase/yarn.h: a command's ranges or files as work on YARN. Items and answers are JSON objects.
 *
 * Two attempts at one range see different rows, so a task publishes nothing: it leaves its files prepared, and the
 * driver publishes those of the attempt that counts. */
#pragma once
#include "hbase/files/part.h"
#include "hbase/job.h"
#include "yarn/task.h"

/* Runs `items`, an array, in tasks of that kind, and gives their answers in the same order. An item's "size" is its
 * weight. The tasks' counters are added to the job's. It adds to `description`. */
json_t *drv_hbase_yarn_run(DrvHbaseJob *job, const char *kind, const DrvFolder *folder, json_t *description,
                           const json_t *items, GError **error);

/* Adds the files that an answer lists under `key`. */
gboolean drv_hbase_yarn_take_files(const json_t *answer, const char *key, GPtrArray *files, GError **error);

/* Publishes the files, of which `more` may be NULL, and removes what other attempts have left in the folder. */
gboolean drv_hbase_yarn_publish(DrvHbaseJob *job, const DrvFolder *folder, const GPtrArray *files,
                                const GPtrArray *more, GError **error);

/* A task's side: its job, which is connected, and the folder. */
typedef struct {
    DrvHbaseJob job;
    DrvTask *task;
    const json_t *description;
    DrvFolder folder;
} DrvHbaseShard;

/* `self` starts zeroed. */
gboolean drv_hbase_shard_begin(DrvHbaseShard *self, DrvTask *task, GError **error);
void drv_hbase_shard_clear(DrvHbaseShard *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvHbaseShard, drv_hbase_shard_clear)

/* As drv_hbase_job_parallel(), for the shard's items. `index` is the item's among all of the round's. */
typedef gboolean (*DrvHbaseShardWork)(guint index, const json_t *item, json_t *answer, gpointer data, GError **error);
gboolean drv_hbase_shard_work(DrvHbaseShard *self, gsize extra, DrvHbaseShardWork work, gpointer data, GError **error);

/* An item's range lives in `bounds`. */
typedef struct {
    GBytes *start, *end;
} DrvBounds;

void drv_bounds_clear(DrvBounds *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvBounds, drv_bounds_clear)

json_t *drv_range_to_item(DrvKeyRange range);
DrvKeyRange drv_range_of_item(const json_t *item, DrvBounds *bounds);
json_t *drv_part_format_to_json(const DrvPartFormat *format);
DrvPartFormat drv_part_format_of_json(const json_t *json);

static inline guint64 drv_json_count(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
