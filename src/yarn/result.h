/* yarn/result.h: what one attempt brings back: its events, its counters, and an answer for each item, in their order.
 */
#pragma once
#include "base/spool.h"
#include "yarn/farm.h"
#include "yarn/records.h"

void drv_result_begin(FILE *out);
void drv_result_put_event(FILE *out, const DrvEvent *event);

/* `answers` has them in the order of their items. */
gboolean drv_result_end(FILE *out, const DrvReport *report, DrvSpool *answers, GError **error);

/* Checks that the result is whole and answers all of the shard; only then does it tell `report` and `collect`. */
gboolean drv_result_read(DrvRecords result, DrvRecords shard, DrvReport *report, DrvFarmCollect collect, gpointer data,
                         GError **error);
