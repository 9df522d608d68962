/* storage/storage.h: one file system, cluster or bucket, on any back end. Paths are absolute (see base/path.h).
 *
 * Errors give the cause alone; callers add the action and the URL. DRV_ERROR_NOT_FOUND is certain, never a guess. */
#pragma once
#include "base/error.h"
#include "storage/acl.h"
#include "storage/lock_file.h"
#include "storage/reader.h"
#include "storage/sharing.h"
#include "storage/writer.h"

typedef enum {
    DRV_CAP_DIRECTORIES = 1 << 0, /* a directory exists by itself, not just while something is in it */
    DRV_CAP_RENAME = 1 << 1,      /* in one step, replacing a file */
    DRV_CAP_APPEND = 1 << 2,
    DRV_CAP_CONCAT = 1 << 3,
    DRV_CAP_SERVER_COPY = 1 << 4,
    DRV_CAP_CHECKSUM = 1 << 5,   /* files may have a stored CRC32C */
    DRV_CAP_ATTRIBUTES = 1 << 6, /* mtime, mode and owner can be set afterwards, and are listed */
    DRV_CAP_SNAPSHOTS = 1 << 7,
    DRV_CAP_TRASH = 1 << 8,
    DRV_CAP_DIRECT_WRITE = 1 << 9, /* a file of one part leaves nothing behind, whenever its writer dies */
    DRV_CAP_CLUSTER = 1 << 10,     /* every kind of attribute, and all of storage/cluster.h */
    DRV_CAP_LINKS = 1 << 11,       /* a path may lead through a symbolic link */
    DRV_CAP_STORAGE_CLASSES = 1 << 12,
    DRV_CAP_NOTES_CRC = 1 << 13,        /* a file of several parts gets a stored CRC32C only if its spec has one */
    DRV_CAP_SHARED_PARTS = 1 << 14,     /* several processes can write the parts of one file */
    DRV_CAP_WRITE_BACK = 1 << 15,       /* a change is in one machine's memory until drv_storage_flush_changes() */
    DRV_CAP_METADATA = 1 << 16,         /* see storage/metadata.h */
    DRV_CAP_ENCRYPTS = 1 << 17,         /* it is told to encrypt all that is written */
    DRV_CAP_UNCHECKED_WRITES = 1 << 18, /* it has proved to check nothing that it receives */
    DRV_CAP_RACY_CREATE = 1 << 19,      /* two that create one lock file at the same moment may both succeed */
    DRV_CAP_COPY_RECORD = 1 << 20,      /* a recorded mtime costs a request, which a record beside the data may save */
    DRV_CAP_ACCESS_CONTROL =
        1 << 24, /* modes, owners and ACLs that listings lack; see get_access() in storage/cluster.h */
} DrvCaps;

typedef enum {
    DRV_LIST_FOLLOW,     /* symbolic links stand for their targets */
    DRV_LIST_LINKS,      /* they are entries of type OTHER */
    DRV_LIST_OPEN_FILES, /* as FOLLOW, and DRV_IS_OPEN is set. That costs a NameNode more. */

    /* With DRV_CAP_CLUSTER, which has no links to follow. Either way an entry may lack its `locations`. */
    DRV_LIST_LOCATIONS, /* as OPEN_FILES, with the locations of files' blocks */
    DRV_LIST_TO_READ,   /* as FOLLOW, with those of small files where that makes reading them quicker */
} DrvListMode;

/* `entry` is valid during the call. FALSE ends the listing with `error`. */
typedef gboolean (*DrvListVisit)(const DrvEntry *entry, gpointer data, GError **error);

typedef enum { DRV_SNAPSHOT_ALLOW, DRV_SNAPSHOT_DISALLOW, DRV_SNAPSHOT_CREATE, DRV_SNAPSHOT_DELETE } DrvSnapshotAction;

typedef struct {
    guint64 aborted, spared;
} DrvPendingCount;

typedef struct DrvClusterOps DrvClusterOps;     /* storage/cluster.h */
typedef struct DrvDiagnostics DrvDiagnostics;   /* storage/diagnostics.h */
typedef struct DrvListingCache DrvListingCache; /* storage/listing_cache.h */

/* Each is described at the function of the same name below. */
typedef struct {
    DrvCaps caps;
    guint64 part_size;      /* by default, a file up to this size is one part */
    gint64 time_resolution; /* of a recorded mtime, in nanoseconds */
    guint remove_batch;     /* how many files remove_files() takes at once */

    DrvEntry *(*stat)(DrvStorage *self, const char *path, GError **error);
    gboolean (*list)(DrvStorage *self, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                     GError **error);
    gboolean (*mkdir)(DrvStorage *self, const char *path, guint32 mode, GError **error);
    gboolean (*remove)(DrvStorage *self, const char *path, DrvEntryType type, GError **error);
    DrvReader *(*open)(DrvStorage *self, const DrvEntry *entry, GError **error);
    DrvWriter *(*create)(DrvStorage *self, const DrvWriteSpec *spec, GError **error);
    DrvWriter *(*resume)(DrvStorage *self, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
    gboolean (*discard)(DrvStorage *self, const char *path, const DrvHandle *handle, gint64 started, GError **error);
    DrvLockFile *(*create_lock_file)(DrvStorage *self, const char *path, const char *holder, GError **error);
    gboolean (*read_lock_file)(DrvStorage *self, const char *path, DrvLockFileState *state, GError **error);
    GStrv (*identify)(DrvStorage *self, const char *path);
    void (*free)(DrvStorage *self);

    /* With the matching capability. */
    gboolean (*rename)(DrvStorage *self, const char *from, const char *to, gboolean replaces, GError **error);
    DrvWriter *(*append)(DrvStorage *self, const DrvWriteSpec *spec, GError **error);
    DrvWriter *(*join)(DrvStorage *self, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
    gboolean (*concat)(DrvStorage *self, const char *path, const char *const *sources, GError **error);
    gboolean (*copy)(DrvStorage *self, DrvStorage *from, const DrvEntry *source, guint32 crc, const DrvWriteSpec *spec,
                     GError **error);
    gboolean (*copies_from)(DrvStorage *self, DrvStorage *from);
    gboolean (*checksum)(DrvStorage *self, const DrvEntry *entry, guint32 *crc, GError **error);
    gboolean (*set_attributes)(DrvStorage *self, const char *path, const DrvAttributes *attributes, GError **error);
    gboolean (*snapshot)(DrvStorage *self, DrvSnapshotAction action, const char *path, const char *name,
                         GError **error);
    gboolean (*trash)(DrvStorage *self, const char *path, GError **error);
    const DrvClusterOps *cluster;

    /* Optional. */
    const DrvDiagnostics *diagnostics;
    DrvEntry *(*stat_file)(DrvStorage *self, const char *path, GError **error);
    DrvCaps (*caps_at)(DrvStorage *self, const char *path);
    void (*remove_files)(DrvStorage *self, const char *const *paths, guint count, GError **errors);
    gboolean (*recorded_mtime)(DrvStorage *self, const DrvEntry *entry, gint64 *mtime, GError **error);
    gboolean (*remove_tree)(DrvStorage *self, const char *path, GError **error);
    gboolean (*prefix_checksum)(DrvStorage *self, const DrvEntry *entry, guint64 length, guint32 *crc, GError **error);
    gboolean (*flush)(DrvStorage *self, const char *path, GError **error);
    gboolean (*flush_changes)(DrvStorage *self, GError **error);
    gboolean (*flush_tree)(DrvStorage *self, const char *path, GError **error);
    gboolean (*is_open)(const DrvEntry *entry, gboolean *is_open, GError **error);
    GArray *(*get_acl)(const DrvEntry *entry, GError **error); /* all of it; see storage/acl.h */
    gboolean (*close_abandoned)(DrvStorage *self, const char *path, GError **error);

    char *(*metadata)(DrvStorage *self, const DrvEntry *entry, GError **error);
    const char *(*class_name)(DrvStorage *self, const DrvEntry *entry, GError **error);
    char *(*source_stamp)(DrvStorage *self, const DrvEntry *entry);
    gboolean (*is_stale_prefix)(DrvStorage *self, const char *path);
    DrvListingCache *(*cache_listings)(DrvStorage *self, const char *root);

    /* Of files in the order of their paths, removes in one batch the first few that a new listing shows unchanged, and
     * sets their `is_removed`. Returns how many it has looked at, at least 1. Why one stays is for the caller to ask.
     */
    guint (*remove_unchanged)(DrvStorage *self, const DrvEntry *files, guint count, gboolean *is_removed);

    gboolean (*share)(DrvStorage *self, DrvSharing *sharing, GError **error);

    /* For a store whose sharing says `has_temporary_keys`. The first gives its present keys as a secret text. The
     * second has a shared store take its keys from `fetch`, whenever it needs new ones. */
    char *(*export_keys)(DrvStorage *self, GError **error);
    void (*import_keys)(DrvStorage *self, DrvKeyFetch fetch, gpointer data);

    /* Adds what an entry does not say to `known`. */
    DrvAttributes *(*get_attributes)(const DrvEntry *entry, DrvKeep kinds, DrvAttributes known, GError **error);

    /* Of a mount table: the store that holds a path, and the path there. */
    DrvStorage *(*resolve)(DrvStorage *self, const char *path, char **inner, GError **error);
    gboolean (*abort_idle)(DrvStorage *self, const char *directory, gint64 idle, DrvPendingCount *count,
                           GError **error);
} DrvStorageOps;

struct DrvStorage {
    const DrvStorageOps *ops;
    char *url;                 /* what stands before a path in messages: "hdfs://host:port", or "" on local disk */
    DrvConf *conf;             /* that drv_location_open() opened it with, or NULL */
    gboolean allows_plaintext; /* files of its encryption zones may be copied to where they are not encrypted */
    DrvStorage *data_store;    /* if this one only describes files: where their paths lead */
};

void drv_storage_free(DrvStorage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvStorage, drv_storage_free)

DrvCaps drv_storage_caps(DrvStorage *self, const char *path);

static inline gboolean drv_storage_can(DrvStorage *self, const char *path, DrvCaps capability)
{
    return (drv_storage_caps(self, path) & capability) != 0;
}
char *drv_storage_url(const DrvStorage *self, const char *path);

/* Path-like names of a place, which nest as the places do. Two spellings of one place have a name in common. */
GStrv drv_storage_identify(DrvStorage *self, const char *path);

/* The path of one place under another: "" if they are the same, NULL if it lies elsewhere. */
char *drv_storage_nesting(DrvStorage *outer, const char *outer_path, DrvStorage *inner, const char *inner_path);

/* For back ends: such a list of just `name`, which it takes. */
GStrv drv_storage_one_name(char *name);

/* Follows symbolic links. */
DrvEntry *drv_storage_stat(DrvStorage *self, const char *path, GError **error);

/* The same, but NULL without an error if nothing is there. */
DrvEntry *drv_storage_find(DrvStorage *self, const char *path, GError **error);

/* The same where only a file is of use. On an object store that saves a request, and a directory is not found. */
DrvEntry *drv_storage_find_file(DrvStorage *self, const char *path, GError **error);

/* The directory in which a copy to `path` would create something first: that one, or the nearest above it. */
char *drv_storage_nearest_directory(DrvStorage *storage, const char *path, GError **error);

/* Fails if a symbolic link takes the relative `path` anywhere else than it says under `root`. */
gboolean drv_storage_expect_inside(DrvStorage *self, const char *root, const char *path, GError **error);

/* Visits a directory's entries, in any order. TRUE means all of them. A name that could leave the directory comes
 * as an OTHER. */
gboolean drv_storage_list(DrvStorage *self, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                          GError **error);

/* The entries of a small directory, as an array of DrvEntry. A missing directory is empty. */
GPtrArray *drv_storage_list_all(DrvStorage *self, const char *path, GError **error);

/* FALSE without an error: the directory holds something. */
gboolean drv_storage_is_empty(DrvStorage *self, const char *path, GError **error);

/* With its parents. It may exist already. */
gboolean drv_storage_mkdir(DrvStorage *self, const char *path, GError **error);

/* The same, but a new directory gets `mode` less the umask. New parents get the default. */
gboolean drv_storage_mkdir_mode(DrvStorage *self, const char *path, guint32 mode, GError **error);

/* Removes a file, or a directory and nothing in it: with DRV_CAP_DIRECTORIES, one that is not empty gives
 * DRV_ERROR_EXISTS. A missing path is no error. */
gboolean drv_storage_remove(DrvStorage *self, const char *path, DrvEntryType type, GError **error);

/* Removes a file, or a directory with all that it holds. It follows no link. */
gboolean drv_storage_remove_tree(DrvStorage *self, const char *path, GError **error);

/* Visits a directory's entries in byte order of names, once all are listed, so that `visit` may move or remove them. */
gboolean drv_storage_list_in_order(DrvStorage *self, const char *path, DrvListVisit visit, gpointer data,
                                   GError **error);

/* Visits all below a directory, in byte order of names, each directory before what it holds. Links are not followed. */
gboolean drv_storage_walk(DrvStorage *self, const char *path, DrvListVisit visit, gpointer data, GError **error);

/* Those kinds of an entry's attributes, as far as its store has them. */
DrvAttributes *drv_storage_get_attributes(const DrvEntry *entry, DrvKeep kinds, GError **error);

/* The widest mode that lets in no one whom the entry's mode and ACL keep out. 0777 on a store without modes. */
gboolean drv_storage_plain_mode(const DrvEntry *entry, guint32 *mode, GError **error);

/* Whether a writer holds the file open, where the store can tell. Of a file in a snapshot: the live one. */
gboolean drv_storage_is_open(const DrvEntry *entry, gboolean *is_open, GError **error);

/* Takes a file from a writer that is known to be dead, and waits until it is closed at what was written. */
gboolean drv_storage_close_abandoned(DrvStorage *self, const char *path, GError **error);

/* Has a file on disk, where it may be in the memory of one machine alone. */
gboolean drv_storage_flush(DrvStorage *self, const char *path, GError **error);

/* The same for all that was changed through `self` so far: files, directories, renames and removals. */
gboolean drv_storage_flush_changes(DrvStorage *self, GError **error);

/* The same for all under a path, whoever wrote it. */
gboolean drv_storage_flush_tree(DrvStorage *self, const char *path, GError **error);

gboolean drv_storage_is_in_snapshot(DrvStorage *self, const char *path);

/* Whether a path gives HDFS's files as they are stored: those of an encryption zone as ciphertext. */
gboolean drv_storage_is_raw(DrvStorage *self, const char *path);

/* Sets `errors[i]` for each file that may still be there. */
void drv_storage_remove_files(DrvStorage *self, const char *const *paths, guint count, GError **errors);

/* Opens the file that a listing or stat described. */
DrvReader *drv_storage_open(DrvStorage *self, const DrvEntry *entry, GError **error);

/* Starts a file. Its directory must exist. */
DrvWriter *drv_storage_create(DrvStorage *self, const DrvWriteSpec *spec, GError **error);

/* Goes on with what a dead writer left. The parts that are whole on the store come back as finished.
 * DRV_ERROR_NOT_FOUND if nothing is left. */
DrvWriter *drv_storage_resume(DrvStorage *self, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);

/* Removes what a dead writer left. `started` is a time on the store's clock from just before its create, for a
 * handle that was recorded before the store had answered. */
gboolean drv_storage_discard(DrvStorage *self, const char *path, const DrvHandle *handle, gint64 started,
                             GError **error);

/* Creates `path` and its parents, unless it exists (DRV_ERROR_EXISTS), and holds it. */
DrvLockFile *drv_storage_create_lock_file(DrvStorage *self, const char *path, const char *holder, GError **error);
gboolean drv_storage_read_lock_file(DrvStorage *self, const char *path, DrvLockFileState *state, GError **error);

/* The mtime that the file was written with. DRV_ERROR_UNSUPPORTED if none was recorded. */
gboolean drv_storage_recorded_mtime(DrvStorage *self, const DrvEntry *entry, gint64 *mtime, GError **error);

/* Whether this store can copy from that one by itself: two buckets at one endpoint. */
gboolean drv_storage_copies_from(DrvStorage *self, DrvStorage *from);

/* Aborts the unfinished uploads under `directory`, whoever began them, that have got no part for `idle` microseconds
 * by the store's clock. A store without such uploads does nothing. */
gboolean drv_storage_abort_idle(DrvStorage *self, const char *directory, gint64 idle, DrvPendingCount *count,
                                GError **error);

/* Each of the rest gives DRV_ERROR_UNSUPPORTED where its capability is missing. */

gboolean drv_storage_rename(DrvStorage *self, const char *from, const char *to, GError **error);

/* The same, but DRV_ERROR_EXISTS if `to` exists. */
gboolean drv_storage_move(DrvStorage *self, const char *from, const char *to, GError **error);

/* A writer of one part, whose `spec->size` bytes go to the end of the file in place. Whatever happens, the file
 * holds its old bytes and a prefix of the new. */
DrvWriter *drv_storage_append(DrvStorage *self, const DrvWriteSpec *spec, GError **error);

/* A writer of parts of a file that another process has shared, and which that process publishes or aborts. Two that
 * write one part do no harm. What it leaves when it fails has the temporary name in `spec`, which is its own. */
DrvWriter *drv_storage_join(DrvStorage *self, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);

/* Moves the bytes of `sources`, a NULL-terminated list of its siblings, to the end of `path`. */
gboolean drv_storage_concat(DrvStorage *self, const char *path, const char *const *sources, GError **error);

/* Has the store copy `source`, whose CRC32C is `crc`, in one call and with its metadata, to the spec's path and class,
 * and compares the result's. A file that is too large for that gives DRV_ERROR_UNSUPPORTED; see drv_writer_copy_part().
 */
gboolean drv_storage_copy(DrvStorage *self, DrvStorage *from, const DrvEntry *source, guint32 crc,
                          const DrvWriteSpec *spec, GError **error);

/* The store's own name for an object's storage class, which lives as long as the process. */
const char *drv_storage_class_name(const DrvEntry *entry, GError **error);

/* The stored CRC32C of the whole file. DRV_ERROR_UNSUPPORTED if this file has none. */
gboolean drv_storage_checksum(DrvStorage *self, const DrvEntry *entry, guint32 *crc, GError **error);

/* The same of its first `length` bytes. */
gboolean drv_storage_prefix_checksum(DrvStorage *self, const DrvEntry *entry, guint64 length, guint32 *crc,
                                     GError **error);
gboolean drv_storage_set_attributes(DrvStorage *self, const char *path, const DrvAttributes *attributes,
                                    GError **error);

/* A snapshot is read under PATH/.snapshot/NAME. */
gboolean drv_storage_snapshot(DrvStorage *self, DrvSnapshotAction action, const char *path, const char *name,
                              GError **error);

/* Moves a file to the user's trash. */
gboolean drv_storage_trash(DrvStorage *self, const char *path, GError **error);
