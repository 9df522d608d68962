/* yarn/application.h: the driver's side of one application, from its submission to its results. */
#pragma once
#include "yarn/driver.h"
#include "yarn/session.h"

typedef struct {
    DrvYarnSession *session;
    DrvStagingDir staging;
    DrvReport *report;
    const GArray *shards; /* of DrvTaskFile */
    DrvYarnCollect collect;
    gpointer data;

    gboolean has_lost; /* a result: an attempt did not count */
} DrvYarnApplication;

/* The staging directory is ready. See drv_yarn_run_job(). */
gboolean drv_yarn_application_run(DrvYarnApplication *self, const GPtrArray *arguments, GError **error);
