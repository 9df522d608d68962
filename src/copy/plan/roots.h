/* copy/plan/roots.h: what the two paths of a job are, where a single file goes, and whether the two overlap. */
#pragma once
#include "copy/run.h"

typedef struct {
    DrvEntry *source;
    DrvEntry *destination; /* NULL if it does not exist */
} DrvRoots;

/* Also sets the run's fields that describe the roots. */
gboolean drv_roots_find(DrvRoots *self, DrvRun *run, GError **error);

/* Visits what the root over several sources holds. */
gboolean drv_roots_list_sources(DrvRun *run, DrvListVisit visit, gpointer data, GError **error);
void drv_roots_clear(DrvRoots *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvRoots, drv_roots_clear)
