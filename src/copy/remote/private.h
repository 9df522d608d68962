/* copy/remote/private.h: what the driver's parts share. */
#pragma once
#include "copy/remote/remote.h"
#include "storage/whole_file.h"

struct DrvRemote {
    DrvRun *run;
    DrvYarnDriver *yarn;

    _Atomic guint64 requests, bytes; /* of the next YARN job */
    atomic_bool has_remains;         /* a task has said that it left something */

    DrvMutex mutex;
    DrvScratch *actions; /* of all requests so far, each after a DrvActionHead; or NULL */
    guint64 actions_length;
    DrvSpool *large;       /* of the requests that may be worth splitting */
    DrvSpool *directories; /* of the paths that tasks write in */
    GHashTable *recent;    /* some of those, so that most files need not go to the spool */
    GHashTable *seen;      /* the stores that tasks must prove that they see */
    GHashTable *splits;    /* of DrvRemoteSplit, by the request's number */
};

/* A request's number is where its action starts, so the actions need no index. */
typedef struct {
    guint64 number, length;
} DrvActionHead;

typedef struct {
    guint64 number;
    json_t *request;
    DrvSplitFile *split_file;
} DrvRemoteSplit;

/* Adds a request to the next YARN job. A failure stops the run. */
void drv_remote_add(DrvRemote *self, const json_t *request, guint64 bytes, guint64 files);

/* The worker's item for the request with that number. */
GBytes *drv_remote_find_action(DrvRemote *self, guint64 number, GError **error);

/* An entry as tasks get it. NULL with `error`: its store cannot be shared. */
json_t *drv_remote_entry(DrvRemote *self, const DrvEntry *entry, GError **error);

/* Whether a copy is long enough to be shared between tasks, should the rest of the job be short. */
gboolean drv_remote_may_split(const DrvRemote *self, const DrvEntry *source);

/* A pool's work on an item of `large`: adds it to the job, whole or in parts. */
void drv_remote_split(GBytes *item, gpointer remote);

/* Takes a task's answer to a request for parts. */
void drv_remote_adopt(DrvRemoteSplit *split, const json_t *request, const json_t *answer);
void drv_remote_split_free(gpointer split);

/* Notes that a task will write beside `path`. */
void drv_remote_note_output(DrvRemote *self, const char *path);
