/* copy/execute/compare.h: whether a file at the destination equals its source. */
#pragma once
#include "copy/run.h"

typedef enum { DRV_SAME, DRV_OTHER_SIZE, DRV_OTHER_MTIME, DRV_OTHER_CHECKSUM } DrvDifference;

typedef struct {
    DrvDifference difference;
    guint64 sizes[2]; /* the source's, then the destination's */
    guint32 crcs[2];
    gboolean source_is_open;
    gboolean destination_failed; /* on failure: which side */
} DrvComparison;

/* The job's, or a stricter one where these two give reason to distrust a size and an mtime. */
DrvEquality drv_equality_for(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination);

/* Whether the destination was changed after the source last was. */
gboolean drv_is_newer(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination);

/* Whether the two listings alone show that the file needs no copy. It asks no store. */
gboolean drv_is_plainly_same(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination);

/* Whether the destination was written with the source's mtime. On any doubt it was not. */
gboolean drv_has_mtime_of(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination);

/* Whether drv_compare() will need their CRCs, which may mean reading them. */
gboolean drv_compare_needs_crcs(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination);

/* By the job's kind of equality. */
gboolean drv_compare(DrvRun *run, const DrvEntry *source, const DrvEntry *destination, DrvComparison *result,
                     GError **error);
