/* hive/model/subtree.h: the directory of a table or partition, as subtrees: its bases, deltas and other direct entries,
 * each with all that is in it. A subtree is what one rename puts in place. */
#pragma once
#include "hive/model/acid.h"
#include "hive/model/definition.h"
#include "storage/storage.h"

typedef struct {
    DrvEntry *entry;
    char *name; /* its path from the directory, as it is to be on the target */
} DrvMember;

typedef struct {
    DrvAcidName acid; /* first, for drv_acid_classify(); an original in a plain table */
    DrvEntry *entry;
    gboolean has_new_marker; /* a base that says "truncated" or "dropped", on which Hive 3 fails */

    /* Once filled. */
    GPtrArray *members;  /* of DrvMember: the subtree itself, then what is in it, parents first */
    guint64 fingerprint; /* of their names, sizes and mtimes */
    guint64 outline;     /* of their sizes, and their names below the subtree's own */
} DrvSubtree;

#define DRV_ACID_MARKER "_metadata_acid"

void drv_subtree_free(DrvSubtree *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSubtree, drv_subtree_free)
DrvSubtree *drv_subtree_new(const DrvEntry *entry);

/* A directory's entries in order of name, and whether one of them is no part of a table. */
GPtrArray *drv_list_sorted(DrvStorage *storage, const char *path, GError **error);
gboolean drv_is_left_out(const DrvEntry *entry, DrvTableKind kind, gboolean is_inside);

/* Hive reads nothing of such a name. */
static inline gboolean drv_is_hidden_name(const char *name)
{
    return *name == '_' || *name == '.';
}

/* For a directory of the source's that should be there. Yields FALSE. */
gboolean drv_fail_missing_directory(const char *url, GError **error);

/* The subtrees in order of name, not yet filled. A missing directory has none, as for Hive. */
GPtrArray *drv_subtrees_list(DrvStorage *storage, const char *directory, DrvTableKind kind, GError **error);

typedef enum {
    DRV_NAMES_AS_THEY_ARE,
    DRV_NAMES_FOR_HIVE_4, /* without _v, which names a transaction of this metastore */
    DRV_NAMES_FOR_HIVE_3, /* also without attempt numbers and Hive 4's markers */
} DrvNaming;

gboolean drv_subtree_fill(DrvSubtree *self, DrvStorage *storage, DrvTableKind kind, DrvNaming naming, GError **error);

static inline const char *drv_subtree_name(const DrvSubtree *self)
{
    return ((const DrvMember *)self->members->pdata[0])->name;
}

/* The member of that name, or NULL. It is looked for at `guess` first. */
const DrvMember *drv_subtree_member(const DrvSubtree *self, const char *name, guint guess);

/* The subtrees that a reader with `snapshot` uses, filled; without one, all of them. */
GPtrArray *drv_subtrees_read(DrvStorage *storage, const char *directory, DrvTableKind kind,
                             const DrvHiveSnapshot *snapshot, DrvNaming naming, GError **error);

/* Fails if a filled subtree might show other rows once all its write ids count as committed. */
gboolean drv_subtree_expect_whole(const DrvSubtree *self, const DrvValidIds *writes, GError **error);
