/* copy/plan/patterns.h: --include and --exclude. A glob without a slash matches a name at any depth, and one with a
 * slash a path from the root. One that ends in a slash matches only directories. A directory stands for all that it
 * holds. */
#pragma once
#include "copy/spec.h"

typedef struct DrvPatterns DrvPatterns; /* may be shared between threads */

/* Arrays of globs; either may be NULL. */
DrvPatterns *drv_patterns_new(const GPtrArray *includes, const GPtrArray *excludes, GError **error);
void drv_patterns_free(DrvPatterns *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPatterns, drv_patterns_free)

/* Hooks, whose data is the patterns. What is excluded is left out. So is, if anything is included, all else. */
DrvVerdict drv_patterns_filter(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data,
                               GError **error);
gboolean drv_patterns_exclude(const char *path, gpointer data);
