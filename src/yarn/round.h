/* yarn/round.h: the driver's side of one application, from its submission to its results. */
#pragma once
#include "yarn/farm.h"
#include "yarn/footing.h"

typedef struct {
    DrvFooting *footing;
    DrvStage stage;
    DrvReport *report;
    const GArray *shards; /* of DrvRecords */
    DrvFarmCollect collect;
    gpointer data;

    gboolean has_lost; /* a result: an attempt did not count */
} DrvRound;

/* The stage is ready. See drv_farm_run(). */
gboolean drv_round_run(DrvRound *self, const GPtrArray *arguments, GError **error);
