/* hbase/restore/restore_target.h: the table that a restore fills. Until it is verified it carries an attribute that
 * names the backup, by which a rerun knows that its rows are ours. Meanwhile it has no coprocessors and is not
 * replicated. No table is ever dropped or truncated. */
#pragma once
#include "hbase/repository/manifest.h"
#include "hbase/job.h"

typedef struct {
    DrvHbaseTable *table;
    const DrvBackupManifest *manifest;
    gboolean drops_ttl;
    gboolean with_coprocessors, with_replication; /* even under another name than the backup's */

    json_t *schema; /* what the table has, or is to have, while it is filled */
    enum { DRV_TARGET_MISSING, DRV_TARGET_EMPTY, DRV_TARGET_BEGUN } state;
} DrvRestoreTarget;

/* Fills in the rest, and changes nothing. Refuses a table with cells or markers that this restore did not write. */
gboolean drv_restore_target_inspect(DrvRestoreTarget *self, GError **error);
gboolean drv_restore_target_expect_empty(const DrvRestoreTarget *self, GError **error);

/* Creates the namespace and the table, or else marks the empty one and adds the families that it lacks. */
gboolean drv_restore_target_begin(DrvRestoreTarget *self, GError **error);

/* Attaches the coprocessors and replication, and takes the attribute away. */
gboolean drv_restore_target_finish(DrvRestoreTarget *self, GError **error);
void drv_restore_target_clear(DrvRestoreTarget *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvRestoreTarget, drv_restore_target_clear)

/* Refuses the schema of a table that a restore has not finished. Its backup would pass for the newest whole one. */
gboolean drv_restore_target_expect_finished(json_t *schema, GError **error);
