/* hive/migrate/shared_dirs.h: the directories of the source that some table on the target has a copy of, so that tables
 * which share a directory go on sharing it. The first to copy a directory owns the copy, and the others point into
 * that.
 *
 * They are looked for in the target's database, and in the others that have one name on both sides. For the job's own
 * thread. */
#pragma once
#include "hive/job.h"

typedef struct DrvSharedDirs DrvSharedDirs;

/* Migrates another table of the job's database first. It reports its own failure. */
typedef void (*DrvMigrateFirst)(const DrvHiveNames *names, gpointer data);

/* `first` may be NULL. Nothing is asked until it is needed. */
DrvSharedDirs *drv_shared_dirs_new(DrvHiveJob *job, DrvMigrateFirst first, gpointer data);
void drv_shared_dirs_free(DrvSharedDirs *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSharedDirs, drv_shared_dirs_free)

/* Where another table has its copy of `directory`, a drv_source_url(), and that table's name. Both stay NULL if the
 * table `names` is to have the copy. */
gboolean drv_shared_dirs_find(DrvSharedDirs *self, const DrvHiveNames *names, const char *directory, char **location,
                              char **owner, GError **error);

/* Whether a table that is migrated alone is known to own its directory, which saves looking through all the others. */
gboolean drv_shared_dirs_is_settled(const DrvSharedDirs *self, const DrvThrift *target);

/* After drv_shared_dirs_find(): refuses a first copy of a directory if another table has copied a part of it, or has
 * `target_dir` as its location, as a renamed one does. */
gboolean drv_shared_dirs_expect_allowed(DrvSharedDirs *self, const DrvHiveNames *names, const char *directory,
                                        const char *target_dir, GError **error);

/* After a migration: the table has a copy of that directory, as its own location or as that of a partition. */
void drv_shared_dirs_note(DrvSharedDirs *self, const DrvHiveNames *names, const char *directory, const char *location,
                          gboolean is_table);
