/* backup/files/index.h: a tree of rows (see row.h), in a fixed amount of memory. Paths are relative; "" is the root.
 * It may be shared between threads, except while paths are moved. */
#pragma once
#include <glib.h>

typedef struct DrvFileIndex DrvFileIndex;

/* It may change the index, and may then still be given a row that it has removed. */
typedef gboolean (*DrvIndexVisit)(const char *path, const char *members, gpointer data, GError **error);

DrvFileIndex *drv_file_index_new(gsize memory);
void drv_file_index_free(DrvFileIndex *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvFileIndex, drv_file_index_free)

guint64 drv_file_index_count(const DrvFileIndex *self);

/* NULL without an error if there is no such row. */
char *drv_file_index_get(DrvFileIndex *self, const char *path, GError **error);
gboolean drv_file_index_put(DrvFileIndex *self, const char *path, const char *members, GError **error);

/* Removes one row; the second, all below it too. */
gboolean drv_file_index_remove(DrvFileIndex *self, const char *path, GError **error);
gboolean drv_file_index_remove_tree(DrvFileIndex *self, const char *path, GError **error);

/* Takes a tree aside. It comes back as `to` when the moves end, so that they happen at once and two may swap names. */
gboolean drv_file_index_move(DrvFileIndex *self, const char *from, const char *to, GError **error);
gboolean drv_file_index_end_moves(DrvFileIndex *self, GError **error);

/* Visits what a directory holds. The second visits the path and all below it, each directory before what it holds. */
gboolean drv_file_index_each_child(DrvFileIndex *self, const char *path, DrvIndexVisit visit, gpointer data,
                                   GError **error);
gboolean drv_file_index_each(DrvFileIndex *self, const char *path, DrvIndexVisit visit, gpointer data, GError **error);
