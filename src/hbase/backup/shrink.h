/* hbase/backup/shrink.h: notices that most of a table, or all of it, is gone since an earlier backup.
 *
 * The backup is made all the same, and the one before it is held against prune. The shrink is an error in the report,
 * in this run and in each later one, until the rows are back or a run `accepts` it. */
#pragma once
#include "hbase/repository/repository.h"
#include "hbase/job.h"

/* Before `made` is committed, so that no prune can see it without the hold. */
gboolean drv_shrink_hold(DrvRepository *repo, const DrvBackupManifest *made, GError **error);

/* After that commit. */
gboolean drv_shrink_report(DrvHbaseJob *job, DrvRepository *repo, const DrvBackupManifest *made, gboolean accepts,
                           GError **error);

/* Refuses a backup that shows a shrink which no one has accepted. */
gboolean drv_shrink_expect_none(DrvRepository *repo, const DrvBackupManifest *backup, GError **error);

/* For the tables that match and have backups of this cluster under `root`, but are not among the sorted `present`. */
void drv_shrink_report_dropped(DrvHbaseJob *job, const DrvLocation *root, const char *selector,
                               const GPtrArray *present, gboolean accepts);
