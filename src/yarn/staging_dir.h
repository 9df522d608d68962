/* yarn/staging_dir.h: the folder of one application, through which the driver and its tasks talk.
 *
 *     job, plan, input           what to do; the shards; a line for each, which is Streaming's input
 *     keys-STORE                 see yarn/key_file.h
 *     live/SHARD.TRY             an attempt has begun
 *     live/SHARD.TRY.BYTES.FILES.N   its progress: an empty directory that it renames, which costs a NameNode one call
 *     ended/SHARD.TRY.HOW        it has stopped working; HOW is "result", "error" or "stopped"
 *
 * It is closed by renaming live/. No attempt can begin after that, and each finds out at its next heartbeat.
 * A rename also sets a folder's mtime, so the two sides tell each other's age by the store's clock alone. */
#pragma once
#include "state/document.h"
#include "storage/whole_file.h"
#include "yarn/task_file.h"

#define DRV_MAX_TRIES 128
#define DRV_DRIVER_HEARTBEAT_DIR "pulse" /* beside the applications; the driver keeps renaming what is in it */

extern const DrvFormat drv_yarn_job_format, drv_failure_format;

typedef struct {
    DrvStorage *storage;
    const char *path;
} DrvStagingDir;

gboolean drv_staging_create(const DrvStagingDir *self, GError **error);

/* Documents of any size. */
gboolean drv_staging_save(const DrvStagingDir *self, const char *name, const DrvFormat *format, json_t *body,
                          GError **error);
gboolean drv_staging_save_scratch(const DrvStagingDir *self, const char *name, DrvScratch *contents, GError **error);
json_t *drv_staging_load(const DrvStagingDir *self, const char *name, const DrvFormat *format, GError **error);

/* Copies a range of a file, or with G_MAXUINT64 all of it, to the empty `to->file`, and sets `to->length`. */
gboolean drv_staging_fetch(const DrvStagingDir *self, const char *name, guint64 offset, guint64 length, DrvTaskFile *to,
                           GError **error);

/* Makes an empty directory, but not its parent. DRV_ERROR_EXISTS if it is there already. */
gboolean drv_staging_mark(const DrvStagingDir *self, const char *name, GError **error);

typedef enum { DRV_ATTEMPT_RUNS, DRV_ATTEMPT_STOPPED, DRV_ATTEMPT_FAILED, DRV_ATTEMPT_DONE } DrvTaskAttemptState;

typedef struct {
    guint shard, number;
    DrvTaskAttemptState state;
    guint64 bytes, files;
} DrvTaskAttempt;

/* The name, within the staging directory, that says that the attempt has ended in its state. */
char *drv_attempt_end_name(const DrvTaskAttempt *self);

/* Adds what a name in live/ or ended/ says. FALSE if it is no such name. */
gboolean drv_attempt_parse(DrvTaskAttempt *self, const char *name);

/* The attempts so far, as an array of DrvTaskAttempt in the order of shard and number. `*is_open` may be NULL. */
GArray *drv_staging_list_attempts(const DrvStagingDir *self, gboolean *is_open, GError **error);

/* It may be closed already, or gone. */
gboolean drv_staging_close(const DrvStagingDir *self, GError **error);

/* After that, waits until each attempt has ended, or has had the time to find out and stop. Gives the last list. */
GArray *drv_staging_await_attempts(const DrvStagingDir *self, gint64 interval, GError **error);
