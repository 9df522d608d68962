/* hive/migrate/tree.h: the directories of a layout, on the source and on the target side by side, one at a time. */
#pragma once
#include "hive/migrate/layout.h"
#include "hive/model/access_limit.h"

/* A name that is a file on at least one side. */
typedef struct {
    const char *name;
    const DrvEntry *source; /* a file, or NULL */
    const DrvEntry *target; /* NULL, a file, or a directory that is in the way of the source's file */
} DrvFilePair;

typedef struct {
    char *path;                /* in the target directory */
    DrvEntry *source, *target; /* NULL where that side has no such directory */
    DrvAccessLimit *limit;
    const DrvLayoutNode *node; /* or NULL */
    DrvLayoutNode *partition;  /* the nearest node around it that the target has registered, or NULL */
    DrvLayoutNode *read_by;    /* the source's partition whose rows are in this directory's files, or NULL */
    gboolean is_selected;      /* otherwise only the target's files are given */
    gboolean is_in_new_partition;
    DrvEntry *replaced;   /* a file of this name that the target has, or NULL */
    gboolean is_extra;    /* it is not to be, */
    gboolean is_in_extra; /* nor is its parent */
    char *missing;        /* the URL of a partition's directory around it that the source lacks */
    guint depth;
    GArray *files; /* of DrvFilePair, during the visit */
} DrvDirectoryPair;

/* Called from any thread, for a directory after its parent. */
typedef gboolean (*DrvTreeVisit)(const DrvDirectoryPair *directory, gpointer data, GError **error);

/* Fails if the source lacks the table's directory, or that of a partition which has had files on either side. Without
 * `lists_target`, the target counts as empty. */
gboolean drv_tree_walk(const DrvLayout *layout, gboolean lists_target, DrvTreeVisit visit, gpointer data,
                       GError **error);

/* The same for a directory of which another table has the copy. */
gboolean drv_tree_walk_shared(DrvHiveJob *job, const DrvUncopiedDir *shared, DrvTreeVisit visit, gpointer data,
                              GError **error);

/* Of a file's path in the target directory, its size and its mtime. */
guint64 drv_file_fingerprint(const char *directory, const char *name, const DrvEntry *entry);
