/* copy/execute/task_result.h: what a task has done about one file. A worker that is given it takes the same steps as it
 * would alone, but for the two that read data: the result answers those. */
#pragma once
#include "copy/commit/commit.h"
#include "copy/execute/compare.h"

typedef struct DrvSplitFile DrvSplitFile;

typedef struct {
    gboolean has_comparison; /* without one, the file was sent to be copied */
    gboolean has_copy;
    GError *error; /* of the later of the two */

    DrvComparison comparison;
    guint64 size;
    gboolean is_open, is_doubtful, has_crc;
    guint32 crc;
    const char *line;            /* of a commit, if the copy is not published */
    const DrvAttributes *wanted; /* as the task was told */
    DrvSplitFile *split_file;    /* in place of a copy: tasks have written its parts */
} DrvCopyResult;

gboolean drv_copy_result_compare(const DrvCopyResult *self, DrvComparison *result, GError **error);
gboolean drv_copy_result_deliver(const DrvCopyResult *self, const char *path, DrvPublication *publication,
                                 GError **error);

/* The form in which it travels. The result borrows from `json`, and the caller frees its error. */
json_t *drv_copy_result_to_json(const DrvCopyResult *self);
DrvCopyResult drv_copy_result_from_json(const json_t *json);
