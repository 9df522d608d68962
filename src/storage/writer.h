/* storage/writer.h: a new file, written aside in parts, verified, and then published in one step.
 *
 *     create -> (open_part -> write… -> close_part) for each part, in any order -> prepare -> publish
 *
 * Until publish, the final name is untouched. A part that fails is opened again and written from its start. */
#pragma once
#include "base/buffer.h"
#include "storage/entry.h"

typedef struct DrvWriter DrvWriter; /* several threads may write different parts at once */
typedef struct DrvPart DrvPart;     /* one thread at a time */

typedef enum {
    DRV_CLASS_DEFAULT, /* the bucket's */
    DRV_CLASS_STANDARD,
    DRV_CLASS_INFREQUENT,
    DRV_CLASS_ARCHIVE, /* from here on, an object must be restored before it can be read */
    DRV_CLASS_COLD_ARCHIVE,
} DrvStorageClass;

#define DRV_SOURCE_STAMP_SIZE 48

/* What an object store answered when it published a file. */
typedef struct {
    char version[80]; /* as a listing will give it; "" if the store did not say */
    gint64 time;      /* the store's, in seconds */
} DrvPublished;

typedef struct {
    const char *path;
    const char *temp_name; /* for what is written beside `path`; a back end may add suffixes */
    guint64 size;
    DrvAttributes attributes; /* a group that is refused is no failure; set it again afterwards to hear of that */
    guint64 part_size;        /* the least size of a part; 0: the store's choice */
    guint64 alignment;        /* parts should be a multiple of this; 0 if it does not matter */
    gsize buffer_limit;       /* the largest buffer that the writer may ask for; 0: no limit */
    gboolean in_one;          /* do not join parts by concat */
    gboolean durable;         /* published means on disk, not just in the servers' caches */
    gboolean resumable;       /* nothing that was prepared may live in this process alone */
    gboolean new_block;       /* an append leaves the last block as short as it is */
    gboolean spares_links;    /* an append refuses a file that has other hard links, which would grow too */

    DrvStorageClass storage_class; /* with DRV_CAP_STORAGE_CLASSES */
    const char *class_name;        /* without that: one from drv_storage_class_name() on this store, or NULL */
    gboolean has_crc;              /* its CRC32C is known: for DRV_CAP_NOTES_CRC, or as it was prepared */
    guint32 crc;

    /* See storage/metadata.h. */
    const char *metadata;                     /* or NULL */
    char source_stamp[DRV_SOURCE_STAMP_SIZE]; /* or "" */

    DrvPublished *published; /* to be filled, or NULL; it must live until the file is published */
} DrvWriteSpec;

/* With its path, all that another process needs to go on with an unpublished file, or to discard it. */
typedef struct {
    char *temp_name;
    char *token; /* the store's id for the upload, or NULL */
    guint64 size;
    guint64 part_size; /* 0 before the writer exists */
} DrvHandle;

typedef struct {
    gboolean finished;
    guint32 crc;
} DrvPartState;

typedef struct {
    DrvPart *(*open_part)(DrvWriter *self, guint index, GError **error);
    gboolean (*write)(DrvPart *part, DrvBuffer *buffer, GError **error);
    gboolean (*close_part)(DrvPart *part, guint32 crc, GError **error);
    void (*free_part)(DrvPart *part);
    /* Optional: has the store fill a part from the same range of `source`, and gives the CRC32C that it reports. */
    gboolean (*copy_part)(DrvWriter *self, guint index, DrvStorage *from, const DrvEntry *source, guint32 *crc,
                          GError **error);
    /* With DRV_CAP_SHARED_PARTS; each is optional. */
    gboolean (*share)(DrvWriter *self, GError **error);
    char *(*part_token)(DrvWriter *self, guint index);
    gboolean (*add_shared_part)(DrvWriter *self, guint index, const char *token);
    gboolean (*prepare)(DrvWriter *self, GError **error);
    gboolean (*publish)(DrvWriter *self, GError **error);
    gboolean (*abort)(DrvWriter *self, GError **error);
    void (*free)(DrvWriter *self);
} DrvWriterOps;

struct DrvWriter {
    const DrvWriterOps *ops;
    DrvWriteSpec spec;         /* with its own strings */
    DrvAttributes *attributes; /* holds the strings of the spec's */
    DrvHandle handle;
    guint64 start;    /* of an append: the length that the file had */
    guint part_count; /* an empty file has one empty part */
    DrvPartState *parts;
    gsize buffer_size;   /* every buffer of a part but its last is filled to this size */
    gsize overhead;      /* the memory that writing one part allocates */
    gboolean wants_sums; /* buffers must carry their chunk CRCs */
    guint32 crc;         /* of the whole, once prepared */
};

struct DrvPart {
    DrvWriter *writer;
    guint index;
    guint64 offset, length, written;
};

guint64 drv_writer_part_length(const DrvWriter *self, guint index);
DrvPart *drv_writer_open_part(DrvWriter *self, guint index, GError **error);

/* The writer may keep a reference to a part's last buffer, which must then stay as it is. */
gboolean drv_part_write(DrvPart *self, DrvBuffer *buffer, GError **error);

/* For a file that was created longer than it turns out to be: it ends in this part, at `size`. Call it before the
 * part's last buffer, while no other part is open. */
void drv_part_make_last(DrvPart *self, guint64 size);

/* TRUE: the far side has checked the part against `crc`, or against the chunk CRCs that make it up. */
gboolean drv_part_close(DrvPart *self, guint32 crc, GError **error);
void drv_part_free(DrvPart *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPart, drv_part_free)

/* DRV_ERROR_UNSUPPORTED: write the part instead. See drv_storage_copies_from(). */
gboolean drv_writer_copy_part(DrvWriter *self, guint index, DrvStorage *from, const DrvEntry *source, GError **error);

/* With DRV_CAP_SHARED_PARTS, other processes can write the unfinished parts: share, then drv_storage_join() in each of
 * those, then add each part by its CRC32C and the token that its writer gave. FALSE: it is not such a token. */
gboolean drv_writer_share(DrvWriter *self, GError **error);
char *drv_writer_part_token(DrvWriter *self, guint index);
gboolean drv_writer_add_shared_part(DrvWriter *self, guint index, guint32 crc, const char *token);

/* Checks that the parts are all there and give `crc`, the CRC32C of the whole, and applies the attributes. With
 * `resumable`, another process can then publish the file from `handle`: resume, prepare, publish. */
gboolean drv_writer_prepare(DrvWriter *self, guint32 crc, GError **error);

/* TRUE: the whole file is at its path. FALSE: the path is as it was or, if only a reply was lost, wholly new. */
gboolean drv_writer_publish(DrvWriter *self, GError **error);

/* Removes what was written, even in a cancelled job. FALSE means that something may be left. */
gboolean drv_writer_abort(DrvWriter *self, GError **error);

/* Frees memory only: what is neither published nor aborted stays on the store. */
void drv_writer_free(DrvWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvWriter, drv_writer_free)

/* For back ends: fills the common fields of a zeroed writer, then (again, if need be) its division into parts. */
void drv_writer_init(DrvWriter *self, const DrvWriterOps *ops, const DrvWriteSpec *spec);
void drv_writer_divide(DrvWriter *self, guint64 part_size);

/* For back ends: a part size of at least `least` that gives at most `max_parts`. It is a multiple of `unit` and, if
 * that makes it no more than a few times larger, of the alignment that was asked for. */
guint64 drv_writer_choose_part_size(const DrvWriteSpec *spec, guint64 least, guint64 unit, guint max_parts);

/* For back ends: the mode to create a file with, before the umask. Its owner needs to read and write it. One that is
 * given a mode has it only once it has its group and its ACL. */
static inline guint32 drv_write_spec_mode(const DrvWriteSpec *spec)
{
    return spec->attributes.has_mode ? 0600 : ((spec->attributes.mode_limit ?: 0666) & 0777) | 0600;
}
