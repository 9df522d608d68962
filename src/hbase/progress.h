/* hbase/progress.h: which items of a command's work are finished, so that its next run goes on from there. */
#pragma once
#include "hbase/files/file.h"

#define DRV_PROGRESS_PLAN "_plan.json"

typedef struct {
    DrvFolder folder;
    json_t *plan;         /* what the first run chose, such as the ranges of keys */
    json_t *records;      /* an object: those of earlier runs, by their files' names */
    gint64 longest_pause; /* between two of those, or since the last, in milliseconds */
    atomic_bool has_records;
} DrvProgress;

/* `identity` holds all that decides what the items write. NULL without an error if the folder has nothing to go on
 * from: no finished item, another identity, or work that has rested for two days. The folder's strings are borrowed. */
DrvProgress *drv_progress_find(const DrvFolder *folder, const json_t *identity, GError **error);

/* Forgets any earlier run. */
DrvProgress *drv_progress_begin(const DrvFolder *folder, json_t *identity, json_t *plan, GError **error);
void drv_progress_free(DrvProgress *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvProgress, drv_progress_free)

/* The answer that an earlier run got for that very input, or NULL. An input has its number as "index". */
json_t *drv_progress_get(const DrvProgress *self, const json_t *input);

/* Any thread may call it, once the item's files are published. */
gboolean drv_progress_save(DrvProgress *self, const json_t *input, json_t *answer, GError **error);

gboolean drv_progress_remove(const DrvFolder *folder, GError **error);
