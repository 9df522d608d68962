/* yarn/streaming_options.h: the settings of a Streaming job: drover's defaults, the user's over them, and what must be
 * so. */
#pragma once
#include "hadoop/conf.h"

typedef struct {
    const char *name, *queue, *tag;
    const char *archive, *input, *output; /* URLs */
    const char *credentials;              /* a local file */
    gboolean keeps_tokens;                /* they are not the job's own to cancel */
    guint at_once;
    guint64 memory;
} DrvStreamingJob;

#define DRV_TASK_COMMAND "yarn-task"

/* `given` has what the user said, and `site` the cluster's files as well. */
GPtrArray *drv_streaming_arguments(const DrvStreamingJob *job, DrvConf *given, DrvConf *site);

/* Whether a key is MapReduce's or YARN's. */
gboolean drv_streaming_owns_key(const char *key);
