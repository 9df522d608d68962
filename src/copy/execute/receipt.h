/* copy/execute/receipt.h: what a task has done about one file. A worker that is given it takes the same steps as it
 * would alone, but for the two that read data: the receipt answers those. */
#pragma once
#include "copy/commit/commit.h"
#include "copy/execute/compare.h"

typedef struct DrvLoan DrvLoan;

typedef struct {
    gboolean has_comparison; /* without one, the file was sent to be copied */
    gboolean has_copy;
    GError *error; /* of the later of the two */

    DrvComparison comparison;
    guint64 size;
    gboolean is_open, is_doubtful;
    const char *line;            /* of a commit, if the copy is not published */
    const DrvAttributes *wanted; /* as the task was told */
    DrvLoan *loan;               /* in place of a copy: tasks have written its parts */
} DrvReceipt;

gboolean drv_receipt_compare(const DrvReceipt *self, DrvComparison *result, GError **error);
gboolean drv_receipt_deliver(const DrvReceipt *self, const char *path, DrvDelivery *delivery, GError **error);

/* The form in which it travels. The result borrows from `json`, and the caller frees its error. */
json_t *drv_receipt_to_json(const DrvReceipt *self);
DrvReceipt drv_receipt_from_json(const json_t *json);
