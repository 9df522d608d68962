/* yarn/submitter.h: the cluster's own `mapred` or `hadoop`, which submits a job and follows it. */
#pragma once
#include "hadoop/conf.h"

typedef struct DrvSubmitter DrvSubmitter; /* one thread; its process runs no longer than that thread */

/* Finds it, and starts nothing. */
DrvSubmitter *drv_submitter_new(DrvConf *conf, GError **error);
void drv_submitter_free(DrvSubmitter *self);

/* Starts Hadoop Streaming with these arguments. */
gboolean drv_submitter_submit(DrvSubmitter *self, const GPtrArray *arguments, GError **error);

/* Reads what it prints for that long, or until it ends. FALSE once it has ended. */
gboolean drv_submitter_listen(DrvSubmitter *self, gint64 duration);

/* From what it has printed; NULL until then. */
const char *drv_submitter_application(const DrvSubmitter *self);
const char *drv_submitter_tracking_url(const DrvSubmitter *self);

/* Once it has ended: why it failed, or NULL. */
char *drv_submitter_failure(const DrvSubmitter *self);

/* Ends its process, which leaves the job running. */
void drv_submitter_stop(DrvSubmitter *self);

gboolean drv_submitter_kill_application(DrvSubmitter *self, const char *application, GError **error);
