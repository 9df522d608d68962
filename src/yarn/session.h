/* yarn/session.h: one run's presence on a cluster: its folder, its heartbeat, and the means to kill applications. */
#pragma once
#include "base/thread.h"
#include "storage/location/location.h"
#include "yarn/resource_manager.h"
#include "yarn/staging_dir.h"
#include "yarn/submitter.h"

typedef struct {
    DrvConf *given, *conf; /* the user's settings; those over the cluster's files */
    char *user, *queue;
    gint64 interval, lease; /* between heartbeats; and how long without one makes a side dead */
    DrvResourceManager *manager;
    DrvSubmitter *submitter;

    DrvLocation home; /* of all this user's runs, and the job archives */
    char *path;       /* of this run; its name is the tag of its applications */
    DrvTicker *heartbeat;
    DrvContext cleanup;
} DrvYarnSession;

/* Checks the launcher and the queue, makes the run's folder, and stops dead runs with the same subject. */
gboolean drv_yarn_session_open(DrvYarnSession *self, DrvConf *given, const char *queue, const char *subject,
                               guint tasks, GError **error);

/* Removes the folder. */
void drv_yarn_session_close(DrvYarnSession *self);

/* Records the id of the current application, for a successor that cannot ask the ResourceManager. */
void drv_yarn_session_note_application(DrvYarnSession *self, const char *application);

/* Kills the applications of the run in `path`. `application` is the latest, or NULL. A failure is only a warning, since
 * the tasks of a closed application stop by themselves. */
void drv_yarn_session_kill(DrvYarnSession *self, const char *path, const char *application);

/* Between these two, a cancel does not end the calling thread's waits, but a time limit does. */
DrvContext *drv_yarn_session_begin_cleanup(DrvYarnSession *self);
void drv_yarn_session_end_cleanup(DrvContext *outer);
