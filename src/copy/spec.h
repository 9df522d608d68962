/* copy/spec.h: the description of a copy or a comparison. A dialect only fills this in. It borrows all that it names.
 */
#pragma once
#include "base/spool.h"
#include "copy/plan/selection.h"
#include "state/writer_lock.h"
#include "storage/location/location.h"
#include "yarn/driver.h"

/* When a file at the destination counts as equal to the source's. */
typedef enum {
    DRV_EQUAL_BY_MTIME,    /* the same size, and the source's mtime was recorded with it */
    DRV_EQUAL_BY_CHECKSUM, /* the same size and CRC32C; files that store none are read */
    DRV_EQUAL_BY_READING,  /* the same, but every file is read */
    DRV_EQUAL_BY_AGE,      /* the same size, and it is not older than the source */
    DRV_EQUAL_BY_SIZE,
    DRV_EQUAL_ALWAYS,
    DRV_EQUAL_NEVER,
} DrvEquality;

typedef enum {
    DRV_TAKE,
    DRV_DESCEND, /* of a directory: only what it holds is judged, and it is made if any of that is taken */
    DRV_LEAVE_OUT,
} DrvVerdict;

typedef enum { DRV_COPIED, DRV_SKIPPED, DRV_FAILED } DrvFileStatus;

typedef struct {
    DrvFileStatus status;
    const char *path;
    const DrvEntry *source;
    const DrvEntry *destination; /* as it was before; NULL if there was none */
    gboolean was_open;           /* the source was being written */
    const GError *error;
} DrvOutcome;

/* Each may be NULL, and is called from any thread. Paths are relative to the destination's root. */
typedef struct {
    /* Judges each entry of the source, and each of the destination that the source lacks. What is not taken is neither
     * copied nor deleted. An error fails that path. */
    DrvVerdict (*filter)(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data, GError **error);

    /* Another path of the destination that may hold this file's bytes, for its store to copy; or NULL. */
    char *(*duplicate)(const char *path, gpointer data);
    void (*on_file)(const DrvOutcome *outcome, gpointer data);
    gpointer data;
} DrvCopyHooks;

typedef struct DrvBulkSpec DrvBulkSpec;

typedef struct {
    DrvLocation source, destination;

    /* In place of `source`: packed entries of any stores, which go into the destination under their names. With
     * `merges`, directories give their contents instead. Two of one name stop the job before it starts. */
    DrvSpool *sources;
    gboolean merges;

    DrvSelection *selection; /* only these paths under the two roots; NULL: all */
    DrvCopyHooks hooks;
    const DrvBulkSpec *bulk; /* to recode, join or move, from one `source` and without `keep` or `deletes`; or NULL */

    gboolean into_directory; /* a source that is one file goes into the destination, even if that does not exist yet */
    gboolean replaces_file;  /* a destination that is itself a file is always written */
    gboolean compares_only;  /* list the differences, and change nothing */
    gboolean only_newer;     /* and of those, only the files that the destination has with a later mtime */
    gboolean expects_files;  /* it is a failure to take none of a source that has some */
    gboolean ignores_open_files; /* of a snapshot, since the caller deals with them */
    DrvEquality equality;
    gboolean appends;          /* a file that is the start of its source gets the rest, in place */
    gboolean refuses_existing; /* a file that exists is a failure */
    gboolean records_mtime;
    gboolean records_layout;  /* see copy/commit/layout.h */
    gboolean deletes_sources; /* each file that is copied or equal; needs `durable`, one `source`, and no `bulk` */
    gboolean is_atomic;       /* lock, and publish no file unless all are verified; not with `appends` */
    DrvStorageClass storage_class;

    DrvKeep keep;                /* on skipped files too, and on directories last */
    gboolean limits_modes;       /* what is made is no more open than its source; see copy/attributes/modes.h */
    gboolean mirrors_attributes; /* those that the source has lost go too; but see copy/attributes/shared_root.h */
    gboolean keeps_root;         /* the root directory gets them as well */
    gboolean uses_sidecar; /* what a store cannot hold is kept in its state folder, and looked for in the source's */
    DrvWriterLock *lock;   /* the destination's, if the caller holds it: nothing is changed once it is lost */

    gboolean deletes, uses_trash;
    gboolean guards_deletes; /* without `max_deletes`: none if the source has no file */
    gboolean keeps_clashes;  /* even with `deletes`, a file that meets a directory is a failure */
    guint64 max_deletes;     /* G_MAXUINT64: no limit */
    gboolean dry_run, durable, verbose;
    guint64 workers, memory, part_size;
    guint64 bandwidth;       /* bytes per second for all transfers together; 0: no limit */
    const char *failed_list; /* a local file, or NULL */

    DrvYarnDriver *farm;    /* whose tasks read and write the data; NULL: this process does */
    guint64 task_bandwidth; /* for each of those; 0: an equal share of `bandwidth` */
} DrvCopySpec;
