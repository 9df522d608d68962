/* copy/plan/selection.h: a list of paths to copy, of any length, in place of a whole tree. */
#pragma once
#include <glib.h>

typedef struct DrvSelection DrvSelection; /* one thread fills it; then it may be shared */

typedef enum {
    DRV_REACH_ITSELF, /* of a directory, only that it exists, and its attributes */
    DRV_REACH_ALONE,  /* the same, even inside a selected tree */
    DRV_REACH_TREE,
} DrvReach;

DrvSelection *drv_selection_new(void);
void drv_selection_free(DrvSelection *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSelection, drv_selection_free)

/* `path` is relative to the destination's root. `source` is where it comes from, as an absolute path on the source's
 * store, or NULL for the same place under the source's root. A path may be added twice; the wider reach counts.
 * A source that does not exist is a failure, unless the job deletes. */
gboolean drv_selection_add(DrvSelection *self, const char *path, DrvReach reach, const char *source, GError **error);

/* Visits the paths, but not those that a selected tree covers. */
typedef gboolean (*DrvSelectionVisit)(const char *path, DrvReach reach, const char *source, gpointer data,
                                      GError **error);
gboolean drv_selection_each(DrvSelection *self, DrvSelectionVisit visit, gpointer data, GError **error);

/* Whether the walk of a selected tree must pass this path by, since it is visited by itself. */
gboolean drv_selection_stands_alone(DrvSelection *self, const char *path, GError **error);
