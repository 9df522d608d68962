/* copy/walk.h: lists a whole tree in many threads and bounded memory. It passes over drover's own files. */
#pragma once
#include "base/report.h"
#include "storage/storage.h"

/* Paths are relative to the root. Each function is called from any thread, and its error ends the walk. */
typedef struct {
    DrvListMode mode;
    guint64 workers, memory;
    /* It gets an error for each directory that cannot be listed. Without it, one that is gone or closed to the user is
     * passed over, and any other ends the walk. */
    DrvReport *report;

    /* For each entry below the root. Of a directory: TRUE if it is to be listed. `state` is its parent's. */
    gboolean (*on_entry)(const char *path, const DrvEntry *entry, gpointer state, gpointer data, GError **error);

    /* Optional: after the entries of each directory. */
    gboolean (*on_listed)(const char *path, const DrvEntry *directory, gpointer state, gpointer data, GError **error);
    gsize state_size; /* that many zeros are a directory's state at first */
    gpointer data;
} DrvWalk;

gboolean drv_walk_tree(const DrvWalk *walk, const DrvEntry *root, GError **error);

/* How many threads fit the limits, if each reads files or lists directories. */
guint drv_walk_threads(guint64 workers, guint64 memory);
