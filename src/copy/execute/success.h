/* copy/execute/success.h: _SUCCESS tells a waiting job that its directory is whole. So it is published after all else
 * beneath that directory, and not at all if any of that failed. So are the entries of a table's log, one at a time and
 * in their order; see copy/execute/table_log.h. */
#pragma once
#include "copy/run.h"

typedef struct DrvSuccessFiles DrvSuccessFiles;

DrvSuccessFiles *drv_success_files_new(void);
void drv_success_files_free(DrvSuccessFiles *self);

gboolean drv_is_success_file(const char *path);
gboolean drv_is_published_last(const char *path); /* it is that, or an entry of a log */

/* TRUE: it is such a file, and a worker gets the action again from drv_success_release(). */
gboolean drv_success_defer(DrvRun *run, const DrvAction *action);

/* Once all other files have had their turn. The driver copies these itself, also on YARN. */
void drv_success_release(DrvRun *run);
void drv_success_release_logs(DrvRun *run); /* only those */
gboolean drv_success_has_waiting(const DrvRun *run);
gboolean drv_success_is_releasing(const DrvRun *run);

/* Fails if `path` is such a file, and something beneath its directory has failed. */
gboolean drv_success_check(DrvRun *run, const char *path, GError **error);

/* `path` is not as it should be. */
void drv_success_note_failure(DrvRun *run, const char *path);

/* `path` is left for a later run. That holds back no log, whose older entries name only older files. */
void drv_success_note_too_new(DrvRun *run, const char *path);

/* Warns, once for each table, if the file is metadata that names files by their URLs. */
void drv_success_warn_of_table(DrvRun *run, const DrvEntry *source);
