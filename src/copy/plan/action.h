/* copy/plan/action.h: one step of the plan, as either planner gives it to the listers and the workers. */
#pragma once
#include "codec/codec.h"
#include "storage/entry.h"

#include <stdbool.h>

typedef enum {
    DRV_ACTION_DIRECTORY, /* for a lister: list both sides, and plan what is in them. For a worker: make it */
    DRV_ACTION_FILE,      /* copy or compare */
    DRV_ACTION_PROBE,     /* a selected path, of whose source only the path is known */
    DRV_ACTION_EXTRA,     /* a file that the listing of the source, a directory, lacks */
    DRV_ACTION_SWEEP,     /* a dead run's temporary file, or a directory to search for them */
} DrvActionKind;

typedef enum {
    DRV_AS_IS,
    DRV_RECODED, /* the source is decompressed if its name has a codec's suffix */
    DRV_JOINED,  /* so are the members, which are put end to end */
} DrvConversion;

/* The sources of a joined file. There may be millions, so they lie one after the other in a scratch file. */
typedef struct {
    int file;
    guint64 offset, count, bytes;
} DrvMembers;

/* How a file comes from its sources. The streaming planner leaves it all zero. */
typedef struct {
    const char *source_path; /* of the first source, relative to that root */
    DrvConversion conversion;
    const DrvCodec *codec; /* that a converted file is compressed with, or NULL */
    DrvMembers members;
} DrvFileOrigin;

typedef struct {
    DrvActionKind kind;
    const char *path; /* relative to the destination's root */
    bool has_source, has_destination;
    bool is_extra;                /* a directory that is to be deleted, as is all that it holds */
    bool is_implied;              /* a directory that the filter only descends into */
    bool is_shallow;              /* a directory that is not listed */
    bool is_empty;                /* a directory that a worker makes, and that will hold nothing */
    bool may_lack_parent;         /* no listing has provided the directory that it is in */
    guint8 hidden;                /* of its parent; see copy/attributes/modes.h */
    DrvEntry source, destination; /* the root over several sources is a directory without a store */
    DrvFileOrigin origin;
} DrvAction;

extern const DrvField drv_action_fields[], drv_file_origin_fields[];

/* Either entry may be NULL. The action borrows from its arguments, and the second's from `item`. */
DrvAction drv_action_new(DrvActionKind kind, const char *path, const DrvEntry *source, const DrvEntry *destination);
DrvAction drv_action_unpack(GBytes *item);

/* Queues the action under its destination's key. */
void drv_action_push(const DrvAction *self, DrvPool *pool);

static inline const char *drv_action_source_path(const DrvAction *self)
{
    return self->origin.source_path ?: self->path;
}

static inline const DrvEntry *drv_action_destination(const DrvAction *self)
{
    return self->has_destination ? &self->destination : NULL;
}

/* The number of a file's sources, and the sum of their sizes. */
static inline guint64 drv_action_count(const DrvAction *self)
{
    return MAX(self->origin.members.count, 1);
}

static inline guint64 drv_action_bytes(const DrvAction *self)
{
    return self->origin.conversion == DRV_JOINED ? self->origin.members.bytes : self->source.size;
}

/* `path` is relative to the source's root. */
typedef gboolean (*DrvSourceVisit)(const char *path, const DrvEntry *source, gpointer data, GError **error);
gboolean drv_action_each_source(const DrvAction *self, DrvSourceVisit visit, gpointer data, GError **error);

typedef struct {
    int file; /* -1 until it is needed */
    guint64 length;
} DrvMemberFile;

/* The members of one file must be added one after the other. */
gboolean drv_members_add(DrvMembers *self, DrvMemberFile *file, const char *path, const DrvEntry *source,
                         GError **error);
