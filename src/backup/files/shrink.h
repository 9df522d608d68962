/* backup/files/shrink.h: notices that most of a tree is gone since an earlier backup.
 *
 * The backup is made all the same, and the one before it is held against prune. The shrink is an error in the report,
 * in this run and in each later one, until the files are back or a run `accepts` it. */
#pragma once
#include "backup/files/repository.h"

/* Before `made` is committed, so that no prune can see it without the hold. `before` may be NULL. */
gboolean drv_file_shrink_hold(DrvFileBackups *backups, DrvWriterLock *lock, const DrvFilePoint *before,
                              const DrvFilePoint *made, GError **error);

/* After that commit, with the ids as they were listed before it. */
gboolean drv_file_shrink_report(DrvFileBackups *backups, DrvWriterLock *lock, const DrvFilePoint *made,
                                gboolean accepts, DrvReport *report, GError **error);

/* Refuses the newest point if it shows a shrink which no one has accepted. */
gboolean drv_file_shrink_expect_none(DrvFileBackups *backups, const DrvFilePoint *newest, GError **error);
