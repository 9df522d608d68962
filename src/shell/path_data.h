/* shell/path_data.h: the paths that a verb works on: what its operands name, and what lies under them. */
#pragma once
#include "base/spool.h"
#include "shell/shell.h"
#include "storage/cluster.h"

typedef struct {
    DrvEntry entry; /* with what Hadoop shows where a store has no such field; of a missing path, just the place */
    gboolean exists;
    const char *shown; /* absolute, relative or a URL, as the operand was */
} DrvPathData;

/* The copy and its strings are one allocation, for g_free(). */
DrvPathData *drv_path_data_copy(const DrvPathData *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPathData, g_free)

/* A list of items is a spool of them. The item borrows from `bytes`. */
DrvPathData drv_path_data_unpack(GBytes *bytes);

static inline gboolean drv_path_data_is_directory(const DrvPathData *self)
{
    return self->exists && self->entry.type == DRV_ENTRY_DIRECTORY;
}

static inline gboolean drv_path_data_can(const DrvPathData *self, DrvCaps cap)
{
    return drv_storage_can(self->entry.storage, self->entry.path, cap);
}

static inline DrvLocation drv_path_data_location(const DrvPathData *self)
{
    return (DrvLocation){self->entry.storage, (char *)self->entry.path};
}

/* The item with its true mode and owner, on a store that lists none. `*access` then holds those and the ACL. */
gboolean drv_path_data_read_access(const DrvPathData *self, DrvPathData *exact, DrvAttributes **access, GError **error);

/* Each fails in the stock tool's words. */
gboolean drv_path_data_expect_file(const DrvPathData *self, GError **error);
gboolean drv_path_data_expect_directory(const DrvPathData *self, GError **error);
gboolean drv_path_data_expect_parent(const DrvPathData *self, GError **error);
gboolean drv_path_data_fail_missing(GError **error);
gboolean drv_path_data_fail_existing(GError **error);

/* All that it holds; with `is_live_only`, less what only snapshots hold. */
gboolean drv_path_data_measure(const DrvPathData *item, gboolean is_live_only, DrvUsage *usage, GError **error);

/* Writes an empty file there. */
gboolean drv_path_data_create(const DrvPathData *self, GError **error);

/* The one path that `text` names, with no glob in it. */
DrvPathData *drv_path_data_find(const DrvShell *shell, const char *text, DrvBarePath bare, GError **error);
DrvPathData *drv_path_data_find_child(const DrvPathData *directory, const char *name, GError **error);

/* The one path that a glob matches, or that a text without wildcards names. */
DrvPathData *drv_path_data_match(const DrvShell *shell, const char *text, GError **error);

typedef enum {
    DRV_OPERANDS_GLOB,
    DRV_OPERANDS_OPTIONAL, /* a glob may match nothing */
    DRV_OPERANDS_PLAIN,    /* no globs */
    DRV_OPERANDS_LOCAL,    /* no globs, and a bare path is on local disk */
} DrvOperands;

/* What the operands name, or "." if there are none. One that cannot be read is reported, and left out. */
DrvSpool *drv_path_data_expand(const DrvShell *shell, DrvOperands kind, GError **error);

typedef enum { DRV_AS_LISTED, DRV_BY_NAME, DRV_BY_MTIME, DRV_BY_ATIME, DRV_BY_SIZE } DrvListOrder;

/* What a directory holds. Times and sizes descend unless `is_reversed`. */
DrvSpool *drv_path_data_list(const DrvPathData *directory, DrvListOrder order, gboolean is_reversed, GError **error);

/* What a verb does with items. An error of `visit` is reported, and the others are still visited. */
typedef struct {
    const DrvShell *shell;
    gboolean (*visit)(const DrvShell *shell, const DrvPathData *item, gpointer data, GError **error);
    gpointer data;
    gboolean recurses;
    gboolean takes_missing; /* otherwise a missing path is a failure */
    DrvOperands operands;
} DrvVisitor;

gboolean drv_visit_paths(const DrvVisitor *self, DrvSpool *items, GError **error);
gboolean drv_visit_children(const DrvVisitor *self, const DrvPathData *directory, DrvListOrder order, GError **error);
gboolean drv_visit_operands(const DrvVisitor *self, GError **error);
