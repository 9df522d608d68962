/* hbase/import/read_back.h: whether a table shows the cells that an import has written. HBase takes a put that an older
 * delete marker covers, and hides it without a word. */
#pragma once
#include "hbase/job.h"

typedef struct DrvReadBack DrvReadBack; /* one thread at a time */

/* `families` are the table's. The arguments must outlive the result. */
DrvReadBack *drv_read_back_new(DrvHbaseJob *job, DrvHbaseTable *table, const GArray *families);
void drv_read_back_free(DrvReadBack *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvReadBack, drv_read_back_free)

/* Notes the key of a put or a marker. They may come in any order. */
void drv_read_back_add(DrvReadBack *self, const DrvCell *cell);

/* Whether it is time for a check, once the current row has ended. */
gboolean drv_read_back_is_full(const DrvReadBack *self);

/* Looks for the noted puts, which the servers have confirmed, and forgets them. One that the table does not show counts
 * in the job's `cells_expired`, or else in `cells_hidden`, unless newer versions or a noted marker account for it. */
gboolean drv_read_back_check(DrvReadBack *self, GError **error);
