/* job/nested.h: a command line that runs as a job inside another job. It shares the process, so that a program which
 * uses the library needs no drover executable. */
#pragma once
#include "schedule/run.h"

/* A DrvCommandCheck. */
gboolean drv_nested_check(char **words, GError **error);

/* A DrvJobRunner, whose data is the outer job's report. That gets the inner job's progress and events. */
gboolean drv_nested_attempt(const DrvScheduledJob *job, DrvJobAttempt *attempt, gpointer report, GError **error);

/* The URLs and paths that a command line reads or writes, as far as its words tell. "/" stands for all. */
GStrv drv_nested_locations(char **words);
