/* yarn/footing.h: one run's footing on a cluster: its folder there, its sign of life, and the means to stop
 * applications.
 */
#pragma once
#include "base/thread.h"
#include "storage/location/location.h"
#include "yarn/manager.h"
#include "yarn/stage.h"
#include "yarn/submitter.h"

typedef struct {
    DrvConf *given, *conf; /* the user's settings; those over the cluster's files */
    char *user, *queue;
    gint64 pulse, lease; /* how often each side shows life, and after how long without that it is taken for dead */
    DrvManager *manager;
    DrvSubmitter *submitter;

    DrvLocation home; /* of all this user's runs, and the bundles */
    char *path;       /* of this run; its name is the tag of its applications */
    DrvTicker *heart;
    DrvContext cleanup;
} DrvFooting;

/* Checks the launcher and the queue, makes the run's folder, and stops dead runs with the same subject. */
gboolean drv_footing_open(DrvFooting *self, DrvConf *given, const char *queue, const char *subject, guint tasks,
                          GError **error);

/* Removes the folder. */
void drv_footing_close(DrvFooting *self);

/* Records the application of the current round, for a successor that cannot ask the ResourceManager. */
void drv_footing_note_application(DrvFooting *self, const char *application);

/* Kills the applications of the run in `path`. `application` is the latest, or NULL. A failure is only a warning, since
 * the tasks of a closed round stop by themselves. */
void drv_footing_kill(DrvFooting *self, const char *path, const char *application);

/* Between these two, a cancel does not end the calling thread's waits, but a time limit does. */
DrvContext *drv_footing_begin_cleanup(DrvFooting *self);
void drv_footing_end_cleanup(DrvContext *outer);
