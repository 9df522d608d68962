/* hbase/restore/restore_snapshot.h: restores a snapshot backup: its files go into HBase's archive, and are cloned.
 *
 * Only a new table can be a clone. For a part of the rows, or a table that exists, just the regions and families that
 * are needed are cloned as a scratch table, whose rows are then copied. */
#pragma once
#include "hbase/restore/restore_target.h"

/* `target` has not been inspected. */
gboolean drv_restore_snapshot(DrvHbaseJob *job, DrvRestoreTarget *target, GError **error);
