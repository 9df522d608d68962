/* copy/spec.h: describes a copy or a comparison. A dialect only fills this in. It borrows all that it names. */
#pragma once
#include "base/bandwidth.h"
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

typedef enum { DRV_SAME, DRV_MISSING, DRV_OTHER_SIZE, DRV_OTHER_MTIME, DRV_OTHER_CHECKSUM } DrvDifference;

typedef enum {
    DRV_PLANNED, /* only from the bulk planner; one of the others may follow */
    DRV_COPIED,  /* within a transaction, it is not yet published */
    DRV_SKIPPED,
    DRV_FAILED,
    DRV_COMPARED,
} DrvFileStatus;

/* What became of one source. */
typedef struct {
    DrvFileStatus status;
    const char *path;            /* of its copy; NULL if the bulk planner has not named that */
    const char *source_path;     /* relative to the source's root */
    const DrvEntry *source;      /* NULL if the bulk planner could not read it */
    const DrvEntry *destination; /* as it was before; NULL if there was none */
    gboolean was_open;           /* the source was being written */
    gboolean has_crc;            /* of a copy, and most have */
    guint32 crc;
    DrvDifference difference; /* if it was compared */
    const GError *error;      /* if it failed */
    GError **stop;            /* the hook may set it, to stop the job */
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

    /* For a file to delete, whose name `filter` never sees since its source has another: whether it must stay. */
    gboolean (*protects)(const char *path, gpointer data);

    /* For a file or directory that the destination has already: whether it keeps its mode and other attributes. */
    gboolean (*keeps_attributes)(const char *path, gpointer data);

    /* Gets each state folder that is met in the source's directory `path`. The job then reads no sidecar itself. */
    gboolean (*on_state_folder)(const DrvEntry *folder, const char *path, gpointer data, GError **error);
} DrvCopyHooks;

typedef struct DrvBulkSpec DrvBulkSpec;

typedef enum {
    DRV_MODE_COPY,
    DRV_MODE_MOVE,       /* delete each source that is copied or equal; needs `write.durable` and one `source` */
    DRV_MODE_COMPARE,    /* from here on: list the differences, and change nothing */
    DRV_MODE_FIND_NEWER, /* only the files that the destination has with a later mtime */
} DrvCopyMode;

/* Where the sources land. */
typedef struct {
    /* By default a source that is one file goes into a destination that is a directory, and becomes any other. */
    enum { DRV_FILE_AS_FOUND, DRV_FILE_INTO_DIRECTORY, DRV_FILE_ALWAYS_WRITTEN } single_file;
    gboolean merges;      /* the directories among `sources` give their contents, and not themselves */
    gboolean is_recorded; /* see copy/commit/layout.h */
} DrvLayoutRules;

/* What becomes of a file that the destination has. */
typedef struct {
    DrvEquality equality;
    enum {
        DRV_EXISTING_REPLACE,
        DRV_EXISTING_APPEND, /* if it is the start of its source, it gets the rest in place; not with `is_atomic` */
        DRV_EXISTING_APPEND_IF_ALIKE, /* the same, where that saves much and the result is as a new copy would be */
        DRV_EXISTING_REFUSE,
    } policy; /* unless it is equal */
} DrvExistingRules;

typedef struct {
    guint64 part_size;
    DrvStorageClass storage_class;
    gboolean records_mtime, durable;
    gboolean keeps_record; /* on an object store; see copy/execute/copy_record.h */
    gboolean is_atomic;    /* lock, and publish no file unless all are verified */
} DrvWriteRules;

typedef struct {
    DrvKeep keep;          /* on skipped files too, and on directories last */
    gboolean limits_modes; /* what is made is no more open than its source; see copy/attributes/modes.h */
    gboolean mirrors;      /* those that the source has lost go too; but see copy/attributes/shared_root.h */
    gboolean keeps_root;   /* the root directory gets them as well */
    gboolean uses_sidecar; /* what a store cannot hold is kept in its state folder, and looked for in the source's */
} DrvAttributeRules;

/* Of what the destination has and the source lacks. */
typedef struct {
    guint64 max; /* files; G_MAXUINT64: no limit */
    gboolean is_on, uses_trash;
    gboolean guards_empty_source; /* without `max`: none is deleted if the source has no file */
    gboolean takes_backups;       /* otherwise a directory of backups among them is a failure */
    gboolean keeps_clashes;       /* a file that meets a directory is a failure, and does not replace it */
} DrvDeleteRules;

/* Source files with an mtime outside these are left out. Both are in nanoseconds since 1970, and 0 is no limit. */
typedef struct {
    gint64 oldest, newest; /* with `newest`, files that are open for writing are left out too */
} DrvAgeRules;

typedef struct {
    guint64 workers, memory;
    DrvBandwidth bandwidth; /* for all transfers together */
    guint64 task_bandwidth; /* for each task on YARN; 0: an equal share of `bandwidth` */
} DrvResourceLimits;

typedef struct {
    DrvLocation source, destination;

    /* In place of `source`: entries of any stores, as records, which go into the destination under their names. Two of
     * one name stop the job before it starts. */
    DrvSpool *sources;
    DrvSelection *selection; /* only these paths under the two roots; NULL: all */
    DrvCopyHooks hooks;
    const DrvBulkSpec *bulk; /* for the planner of that name, from one `source`; NULL: the streaming planner */
    DrvWriterLock *lock;     /* the destination's, if the caller holds it: nothing is changed once it is lost */
    const char *failed_list; /* a local file, or NULL */
    DrvYarnDriver *yarn;     /* whose tasks read and write the data; NULL: this process does */

    /* All from here on reaches the tasks on YARN as it is, so none of it may be a pointer. */
    DrvCopyMode mode;
    gboolean dry_run, verbose;
    gboolean expects_files;      /* it is a failure to take none of a source that has some */
    gboolean warns_of_tables;    /* whose copies will go on naming the source's files */
    gboolean ignores_open_files; /* of a snapshot, since the caller deals with them */
    DrvLayoutRules layout;
    DrvExistingRules existing;
    DrvWriteRules write;
    DrvAttributeRules attributes;
    DrvDeleteRules deletes;
    DrvAgeRules ages;
    DrvResourceLimits limits;
} DrvCopySpec;
