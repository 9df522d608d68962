/* copy/execute/compare.h: whether a file at the destination equals its source. */
#pragma once
#include "copy/run.h"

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

/* `usual`, or a mode that also brings block locations where those save work. `is_paired`: both sides have the
 * directory. */
DrvListMode drv_compare_list_mode(const DrvRun *run, const DrvEntry *directory, gboolean is_paired, DrvListMode usual);

/* Whether drv_compare() will need CRCs, which may mean reading the files. */
gboolean drv_compare_needs_crcs(const DrvRun *run, const DrvAction *action);

/* Compares the action's destination with its sources, by the job's kind of equality. */
gboolean drv_compare(DrvRun *run, const DrvAction *action, DrvComparison *result, GError **error);

/* The part of that for a converted file. Both sides are decompressed, and only the difference is set. */
gboolean drv_compare_contents(DrvRun *run, const DrvAction *action, DrvDifference *difference, GError **error);
