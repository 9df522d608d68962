/* hive/model/target_dir.h: the directory of a table or database on the target, with the lock of its one writer. */
#pragma once
#include "hive/job.h"
#include "hive/model/ownership.h"
#include "state/writer_lock.h"

typedef struct {
    char *location; /* as the metastore has it */
    DrvStorage *storage;
    char *path;
    char *tag; /* the same for every run that writes here */
    DrvStateFolder *folder;
    DrvWriterLock *lock; /* NULL in a dry run */
    DrvOwnership *owner;
    gboolean is_object_store; /* it renames nothing, and keeps no mtime */
    gboolean has_parent, is_encrypted, is_parent_encrypted;
} DrvTargetDir;

/* On an object store too, it lies beside the directory, where it outlasts a DROP TABLE. */
DrvStateFolder *drv_target_state_folder(DrvStorage *storage, const char *path);

/* New files take after the directory itself if `is_in_use`, and otherwise after its parent. */
gboolean drv_target_dir_open(DrvTargetDir *self, DrvHiveJob *job, const char *location, gboolean is_in_use,
                             GError **error);

/* The same for one who only reads: it takes no lock, and makes nothing. */
gboolean drv_target_dir_open_read_only(DrvTargetDir *self, DrvHiveJob *job, const char *location, gboolean is_in_use,
                                       GError **error);
void drv_target_dir_clear(DrvTargetDir *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvTargetDir, drv_target_dir_clear)

/* A path for data on its way in or out. It is in the state folder; but the directory may be an encryption zone of its
 * own, and then it is hidden in there. */
char *drv_target_dir_own_path(const DrvTargetDir *self, const char *name);

/* Neither changes anything once the lock is lost. For any thread. */
gboolean drv_target_dir_move(const DrvTargetDir *self, const char *from, const char *to, GError **error);
gboolean drv_target_dir_remove(const DrvTargetDir *self, const char *path, GError **error);

/* Fails if a directory of the source lies in the target directory, or around it. */
gboolean drv_target_dir_expect_apart(const DrvTargetDir *self, DrvStorage *storage, const char *path, GError **error);
