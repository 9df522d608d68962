/* hbase/files/access.h: who may read a backup or an export. It holds whole tables, so that is its owner and at most one
 * group. An object store has no modes, and leaves this to its bucket. */
#pragma once
#include "hbase/files/file.h"

/* Refuses a group on a store without modes. */
gboolean drv_folder_check_group(const DrvFolder *self, GError **error);

/* Creates the directory, for its owner alone, unless it exists. It and its new parents are then on disk. */
gboolean drv_folder_create(const DrvFolder *self, GError **error);

/* The group for which the directory is set up: that may read it while others may not. `*group` is NULL if there is
 * none, and is for g_free(). */
gboolean drv_folder_find_group(const DrvFolder *self, char **group, GError **error);

/* Lets the owner and the folder's group in, and no one else. A group is also given all that the directory holds. */
gboolean drv_folder_set_access(const DrvFolder *self, GError **error);

/* Creates each of `names`, which may be NULL, with the folder's access. Files in them for which `should_remove`, if
 * given, is TRUE are removed, and so are pending ones. */
gboolean drv_folder_provide_subfolders(const DrvFolder *self, const GPtrArray *names,
                                       gboolean (*should_remove)(const char *name), GError **error);

/* For a new file in a folder whose access has been set. */
DrvAttributes drv_folder_file_attributes(const DrvFolder *self);

/* Has the directory's entries on disk, so that a removal lasts. */
gboolean drv_folder_flush(const DrvFolder *self, GError **error);
