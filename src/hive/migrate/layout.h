/* hive/migrate/layout.h: where each directory of a table that is not transactional is to be on the target.
 *
 * The table's directory is mirrored, with all that is in it, into the table's target directory. A partition that lies
 * elsewhere gets a place in the target directory too. But an external table's data that is not on the source's file
 * systems stays where it is, and a directory of which another table has the copy is shared with that. For the job's own
 * thread. */
#pragma once
#include "hive/migrate/shared_dirs.h"
#include "hive/model/partition.h"

/* A directory in the target directory that is a partition's, or on the way to one. */
typedef struct {
    char *source;           /* a URL, if it is not the same path under the table's directory */
    GHashTable *children;   /* the names of the nodes in it, or NULL */
    gboolean is_wanted;     /* a selected partition of the source's is here, */
    gboolean had_files;     /* whose statistics say so */
    gboolean is_kept;       /* it is wanted, or on the way to what is */
    gboolean is_registered; /* a partition of the target's is here */
    gboolean is_selected;
    gboolean leads_to_dropped;
    atomic_bool is_changed; /* for the planner */
} DrvLayoutNode;

/* A directory that is not copied for this table. */
typedef struct {
    char *source, *location;
    char *owner; /* the table that has the copy; NULL if the data stays where it is */
    gboolean may_be_missing;
} DrvUncopiedDir;

typedef struct {
    DrvHiveJob *job;
    DrvSharedDirs *shared_dirs;
    const DrvHiveNames *names;
    gboolean is_external;

    char *root;          /* the source's directory, if the target directory is its copy */
    char *target_dir;    /* normalized */
    char *location;      /* for the table's record */
    GHashTable *nodes;   /* of DrvLayoutNode, by path in the target directory */
    GHashTable *outside; /* from the source's URL of a partition that lies elsewhere to its path */
    GPtrArray *uncopied; /* of DrvUncopiedDir */
} DrvLayout;

/* `target` is the table's record there, or NULL. `place` is the location that a new table gets. */
gboolean drv_layout_open(DrvLayout *self, DrvHiveJob *job, DrvSharedDirs *shared_dirs, const DrvHiveNames *names,
                         const DrvThrift *source, const DrvThrift *target, const char *place, GError **error);
void drv_layout_clear(DrvLayout *self);

/* Each partition of either side must be added. `*location` is where the target's is to be; it stays NULL unless the
 * source has the partition and it is selected. */
gboolean drv_layout_add(DrvLayout *self, const DrvPartitionPair *pair, char **location, GError **error);

/* Tells the shared directories what this table has copies of. */
void drv_layout_register_copies(const DrvLayout *self);

/* The directory that drover keeps a table's files and state by, also while the table is hidden. */
char *drv_table_target_dir(const DrvThrift *target);

/* Where a change takes several steps that a reader could tell apart, the table goes under another name meanwhile. It
 * then has this under its directory as its location, since a metastore would otherwise move the files. */
#define DRV_HIDDEN_PURPOSE "new"
#define DRV_HIDDEN_LOCATION "/.drover-hidden"
