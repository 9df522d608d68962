/* copy/plan.h: lists a directory on both sides, and decides what each name in it needs. Nothing in a directory is
 * acted on unless both listings are whole. */
#pragma once
#include "copy/action.h"
#include "copy/run.h"

/* The listers' work: `item` is a packed action, and `run` the DrvRun. */
void drv_plan_directory(GBytes *item, gpointer run);

/* Queues a directory or a file of the source, with its counterpart if there is one. */
void drv_plan_source(DrvRun *run, const char *path, const DrvEntry *source, const DrvEntry *destination);

/* Queues the removal of `entry` if it is a dead run's temporary file. */
void drv_plan_sweep(DrvRun *run, const char *path, const DrvEntry *entry);

/* Before a delete, the source is asked for the path itself, since a listing can miss what is renamed under it. */
gboolean drv_plan_confirm_extra(DrvRun *run, const char *path, DrvEntryType type);
