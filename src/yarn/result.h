/* yarn/result.h: what one attempt brings back: its events, its counters, and an answer for each item, in order. */
#pragma once
#include "base/spool.h"
#include "yarn/driver.h"
#include "yarn/task_file.h"

void drv_result_begin(FILE *out);
void drv_result_put_event(FILE *out, const DrvEvent *event);

/* `answers` has them in the order of their items. */
gboolean drv_result_end(FILE *out, const DrvReport *report, DrvSpool *answers, GError **error);

/* Checks that the result is whole and answers all of the shard; only then does it tell `report` and `collect`. */
gboolean drv_result_read(DrvTaskFile result, DrvTaskFile shard, DrvReport *report, DrvYarnCollect collect,
                         gpointer data, GError **error);
