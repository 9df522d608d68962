/* copy/execute/directories.h: makes the destination's directories, each after its parent and no more open than its
 * source. For `hidden`, see copy/attributes/modes.h. Failures are reported here. */
#pragma once
#include "copy/plan/action.h"
#include "copy/run.h"

typedef struct DrvDirectories DrvDirectories;

DrvDirectories *drv_directories_new(void);
void drv_directories_free(DrvDirectories *self);

/* Makes the action's directory if the store has real ones and it is missing, and notes it for its attributes.
 * `*hidden` is its parent's, and becomes its own. */
gboolean drv_directory_provide(DrvRun *run, const DrvAction *action, guint32 *hidden);

/* Whether the next two look at the source's directories. If not, they only make the destination's. */
gboolean drv_directory_follows_sources(const DrvRun *run);

/* The same for each directory above `path`, where no listing has led through them. `source` is what `path` is a copy
 * of. It gives the `hidden` of the last. */
gboolean drv_directory_provide_parents(DrvRun *run, const char *path, const char *source, guint32 *hidden);

/* And for the directory `path` too. */
gboolean drv_directory_provide_path(DrvRun *run, const char *path, const char *source, guint32 *hidden);

/* For a directory that will hold nothing. It does nothing where directories are real. */
void drv_directory_make_marker(DrvRun *run, const char *path);

/* Counts a directory that the destination lacked as created or, in a comparison, as a difference. */
void drv_directory_note_missing(DrvRun *run, const char *path);
