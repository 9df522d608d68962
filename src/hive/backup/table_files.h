/* hive/backup/table_files.h: the files of one table, on their way into a restore point under their own URLs. */
#pragma once
#include "backup/files/backup.h"
#include "hive/client/valid_ids.h"
#include "hive/model/partition.h"
#include "table/table.h"

typedef struct DrvTableFiles DrvTableFiles;

/* `directory` is where they go in the point's tree. */
DrvTableFiles *drv_table_files_new(DrvHiveJob *job, const DrvBackupRun *run, const char *directory);
void drv_table_files_free(DrvTableFiles *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvTableFiles, drv_table_files_free)

/* Each of the rest gives DRV_ERROR_CHANGED where another attempt at the table may succeed. */

gboolean drv_table_files_add_file(DrvTableFiles *self, const char *url, GError **error);

/* A directory by itself, which must exist. */
gboolean drv_table_files_add_directory(DrvTableFiles *self, const char *url, GError **error);

/* All in a directory but unfinished work. One that is missing fails only if it `must_exist`. */
gboolean drv_table_files_add_tree(DrvTableFiles *self, const char *url, gboolean must_exist, GError **error);

/* Whether a directory was among all that is added so far; it fails if not. */
gboolean drv_table_files_expect(DrvTableFiles *self, const char *url, GError **error);

/* What a reader with `snapshot` uses in the source's directories of `pairs`. */
gboolean drv_table_files_add_transactional(DrvTableFiles *self, const GPtrArray *pairs, DrvTableKind kind,
                                           const DrvHiveSnapshot *snapshot, GError **error);

/* The files of one state of the Iceberg, Delta or Hudi table at `url`. */
gboolean drv_table_files_add_state(DrvTableFiles *self, const char *url, DrvTableState *state, GError **error);

/* Stores those that no earlier backup has. Then it lists each tree again, which must not have changed. */
gboolean drv_table_files_store(DrvTableFiles *self, GError **error);
