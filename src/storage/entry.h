/* storage/entry.h: what a store says about one path. */
#pragma once
#include "base/record.h"
#include "storage/attributes.h"

typedef struct DrvStorage DrvStorage; /* may be shared between threads */

typedef enum {
    DRV_ENTRY_FILE,
    DRV_ENTRY_DIRECTORY,
    DRV_ENTRY_OTHER, /* cannot be copied; `problem` says why */
} DrvEntryType;

typedef enum {
    DRV_HAS_ACL = 1,
    DRV_IS_ENCRYPTED = 2,
    DRV_IS_STRIPED = 4,
    DRV_IS_SNAPSHOTTABLE = 8, /* these four are HDFS's own bits */
    DRV_IS_OPEN = 16,         /* for writing; known only after DRV_LIST_OPEN_FILES */
    DRV_HAS_CLIENT_KEY = 32,  /* of an object, after a stat; see storage/metadata.h */

    /* A manifest describes the file, and not its store: it has no version, and must be read with that size and `crc`.
     */
    DRV_HAS_KNOWN_CRC = 1 << 13,

    /* Set by a caller that wants only the file's checksum, and deletes nothing on the strength of it. */
    DRV_IS_COMPARED = 1 << 14, /* a store that has just described the file need not be asked again after a quick read */
    DRV_TRUSTS_LISTING = 1 << 15, /* `locations` may be used without asking at all; after a failure, try without this */
} DrvEntryFlags;

#define DRV_NS_PER_SECOND G_GINT64_CONSTANT(1000000000)
#define DRV_NS_PER_MS G_GINT64_CONSTANT(1000000)
#define DRV_LATEST_TIME                                                                                                \
    ((G_MAXINT64 / DRV_NS_PER_SECOND - 1) * DRV_NS_PER_SECOND) /* in 2262; it stands for any later */

typedef struct {
    const char *path;
    const char *name; /* the last step of `path`; of an OTHER, it may be no valid name */
    DrvEntryType type;
    guint64 size;
    gint64 mtime;        /* nanoseconds since 1970 */
    const char *version; /* the file's id or ETag; "" if the store has none */
    const char *problem;
    DrvStorage *storage; /* that described it */
    guint32 children;    /* of a directory: 1 more than it has entries, or 0 if that is unknown. Only an estimate. */
    gboolean has_listed_crc; /* a listing has given the file's CRC32C */
    guint32 listed_crc;

    /* With DRV_CAP_ATTRIBUTES; otherwise zero, and the strings NULL or "". */
    guint32 mode;
    gint64 atime;
    gint64 ctime; /* of the last change of any kind; only with DRV_CAP_WRITE_BACK */
    const char *owner, *group;

    /* Likewise with DRV_CAP_CLUSTER. */
    DrvEntryFlags flags;
    guint32 crc; /* with DRV_HAS_KNOWN_CRC, on any store */
    guint32 replication;
    guint64 block_size;
    const char *erasure_policy;
    guint8 storage_policy; /* the id of its own, or of the one that it inherits; 0: none */
    const char *locations; /* of its blocks, in the store's own form; see DRV_LIST_LOCATIONS */
} DrvEntry;

/* The copy and its strings are one allocation, for g_free(). */
DrvEntry *drv_entry_copy(const DrvEntry *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvEntry, g_free)

/* Whether two entries of one path describe the same, unchanged file. */
gboolean drv_entry_is_same(const DrvEntry *a, const DrvEntry *b);

/* An entry as a record of its own, and as a field of one. Its NULL strings come back as "". */
extern const DrvField drv_entry_fields[];
#define DRV_ENTRY_FIELD(Type, member) DRV_FIELD_AS(Type, member, DRV_FIELD_STRUCT, drv_entry_fields)
