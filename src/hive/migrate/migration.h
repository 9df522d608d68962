/* hive/migrate/migration.h: what the parts of hive migrate share. migrate.c has the order of its stages. */
#pragma once
#include "hive/migrate/shared_dirs.h"
#include "hive/run/scope.h"

typedef struct {
    DrvHiveScope scope;
    DrvSharedDirs *shared_dirs;
    atomic_bool is_server_down; /* so the other tables do not wait for it again */

    DrvMutex mutex;
    gboolean is_checked; /* the target's settings for transactional tables */
    GError *end;         /* why no further table can be tried */
} DrvMigration;

/* table.c */

/* Each is a DrvHiveWork whose data is the migration. A table that needs others first stays pending, unless the job is
 * alone. */
void drv_migrate_database(DrvHiveJob *job, DrvHiveTask *task, gpointer migration);
void drv_migrate_table(DrvHiveJob *job, DrvHiveTask *task, gpointer migration);
void drv_migrate_foreign_keys(DrvHiveJob *job, DrvHiveTask *task, gpointer migration);

/* Takes `error`. `verb` is what could not be done. Unless one table was named, the others still go. */
void drv_migration_note_failure(DrvMigration *self, DrvHiveJob *job, DrvHiveTask *task, const char *verb,
                                GError *error);
gboolean drv_migration_has_ended(DrvMigration *self);

/* changes.c: what the source has renamed, dropped and made anew. */

/* Sets the former name of each table that was renamed, and the successor of the task that has that name. */
gboolean drv_changes_find_renames(DrvMigration *self, GError **error);

/* Before anything is changed: reports an error, and turns --delete off, if more would go than is allowed. */
gboolean drv_changes_guard_deletes(DrvMigration *self, GError **error);

/* Drops `present`, the target's table of that name, if it is the copy of one that the source has replaced by `source`.
 * Without --delete it refuses. `*is_dropped` says whether it is gone, or in a dry run would be. */
gboolean drv_changes_drop_replaced(DrvHiveJob *job, const DrvHiveTask *task, const DrvThrift *source,
                                   const DrvThrift *present, gboolean *is_dropped, GError **error);

/* Last of all: drops the copies of tables that the source no longer has, or notes that they are kept. */
gboolean drv_changes_drop_tables(DrvMigration *self, GError **error);

/* finish.c: the cut-over. */

/* Refuses a table whose migration was finished. With --finish that is no error, and gives it that outcome. */
gboolean drv_finish_expect_open(const DrvHiveJob *job, DrvHiveTask *task, const DrvThrift *present, GError **error);
gboolean drv_finish(DrvMigration *self, GError **error);
