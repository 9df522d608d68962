/* backup/retention.h: which restore points to keep. It ignores what they hold. Times are milliseconds. */
#pragma once
#include <glib.h>

/* A point is kept if any rule keeps it. The newest is always kept. */
typedef struct {
    guint64 keep_last;
    gint64 keep_within;      /* before now; 0: no such rule */
    guint64 keep_monthly;    /* the last of each of so many months that have a point, by the local calendar */
    gboolean accepts_shrink; /* a held point is judged like any other */
} DrvRetention;

typedef struct DrvRestorePoint {
    gint64 finished;
    struct DrvRestorePoint *parent; /* an earlier one that it builds on, or NULL */
    gboolean is_held;               /* it is the last before a shrink */

    gboolean is_kept;
    gboolean is_kept_as_held; /* and for no other reason */
    gboolean is_essential;    /* the newest or a held point needs it, so nothing may go while it is damaged */
} DrvRestorePoint;

/* `points` are oldest first. Sets their last three fields, which start as FALSE. */
void drv_retention_apply(const DrvRetention *self, DrvRestorePoint *points, guint count, gint64 now);

/* Whether most of what a point had, in rows or files, is gone. */
static inline gboolean drv_is_shrink(guint64 before, guint64 left)
{
    return left < before && left < before - left;
}
