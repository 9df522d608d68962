/* hive/migrate/layout.h: where each directory of a table that is not transactional is to be on the target.
 *
 * The table's directory is mirrored, with all that is in it, into the table's target directory. A partition that lies
 * elsewhere gets a place in the target directory too. But an external table's data that is not on the source's file
 * systems stays where it is, and a directory of which another table has the copy is shared with that. For one thread.
 */
#pragma once
#include "hive/migrate/shared_dirs.h"
#include "hive/model/partition.h"

/* A directory in the target directory that is a partition's, or on the way to one. */
typedef struct {
    char *source;           /* a URL, if it is not the same path under the table's directory */
    char *target;           /* a URL, if --map puts it outside the target directory; its path is then made up */
    GHashTable *children;   /* the names of the nodes in it, or NULL */
    gboolean is_wanted;     /* a selected partition of the source's is here, */
    gboolean had_files;     /* whose statistics say so */
    gboolean is_kept;       /* it is wanted, or on the way to what is */
    gboolean is_registered; /* a partition of the target's is here */
    gboolean is_selected;
    gboolean is_retained; /* the source has dropped that partition, and without --delete it stays as it is */
    gboolean leads_to_dropped;
    atomic_bool is_changed; /* for the planner, */
    _Atomic guint64 bytes;  /* as is what Hive reads of it on the source */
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
    gboolean is_switched; /* see hive/migrate/unit.h; its locations are then only the usual ones */

    char *root;          /* the source's directory, if the target directory is its copy */
    char *target_dir;    /* normalized */
    char *location;      /* for the table's record */
    GHashTable *nodes;   /* of DrvLayoutNode, by path in the target directory */
    GHashTable *outside; /* from the source's URL of a partition that lies elsewhere to its path */
    GHashTable *mapped;  /* from the `target` of each node that has one to its path; and from what is above to NULL */
    GPtrArray *uncopied; /* of DrvUncopiedDir */
} DrvLayout;

typedef struct {
    const char *chosen;   /* the location that a new table gets */
    const char *fallback; /* the directory for the state of one whose files are not its own */
} DrvPlaces;

/* `target` is the table's record there, or NULL. */
gboolean drv_layout_open(DrvLayout *self, DrvHiveJob *job, DrvSharedDirs *shared_dirs, const DrvHiveNames *names,
                         const DrvThrift *source, const DrvThrift *target, const DrvPlaces *places, GError **error);

/* Of a copy alone, whose source is gone. */
void drv_layout_open_copy(DrvLayout *self, DrvHiveJob *job, const DrvThrift *target);
void drv_layout_clear(DrvLayout *self);

/* Each partition of either side must be added. `*location` is where the target's is to be; it stays NULL unless the
 * source has the partition and it is selected. */
gboolean drv_layout_add(DrvLayout *self, const DrvPartitionPair *pair, char **location, GError **error);

/* Whether a run brings this partition up to date, or drops it. */
gboolean drv_pair_is_selected(const DrvHiveJob *job, const DrvPartitionPair *pair);

/* The location of a path in the target directory, and the node at a location; NULL if there is none. */
char *drv_layout_location(const DrvLayout *self, const char *path);
DrvLayoutNode *drv_layout_node_at(const DrvLayout *self, const char *location);

/* Whether the table has a copy at a location that drv_layout_add() gave. Data that stays may lie in that directory. */
gboolean drv_layout_is_copied(const DrvLayout *self, const char *location);

/* Whether a partition at this location is the table's own, though outside its directory; and that of its record. */
gboolean drv_layout_is_mapped(const DrvLayout *self, const char *location);
gboolean drv_partition_is_mapped(const DrvThrift *partition);
gboolean drv_copy_is_switched(const DrvThrift *target);

/* Tells the shared directories what this table has copies of. */
void drv_layout_register_copies(const DrvLayout *self);

/* The directory that drover keeps a table's files and state by, also while the table is hidden. */
char *drv_table_target_dir(const DrvThrift *target);

/* Where a change takes several steps that a reader could tell apart, the table goes under another name meanwhile. It
 * then has this under its directory as its location, since a metastore would otherwise move the files. */
#define DRV_HIDDEN_PURPOSE "new"
#define DRV_HIDDEN_LOCATION "/.drover-hidden"

/* In the target directory; see hive/migrate/files/switch/slots.h. */
#define DRV_ALTERNATE_DIR ".drover-alternate"
