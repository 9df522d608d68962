/* copy/plan/probe.h: plans the paths of a selection, by asking both sides for each. */
#pragma once
#include "copy/plan/action.h"
#include "copy/run.h"

/* Queues a probe of each selected path for the workers. */
gboolean drv_probe_selection(DrvRun *run, GError **error);
void drv_probe(DrvRun *run, const DrvAction *action);
