/* storage/attributes.h: what a file or directory has besides its name and its bytes. */
#pragma once
#include "base/text.h"

/* In the order of DistCp's letters. */
#define DRV_KEEP_LETTERS "rbugpcaxte"
typedef enum {
    DRV_KEEP_REPLICATION = 1 << 0,
    DRV_KEEP_BLOCK_SIZE = 1 << 1,
    DRV_KEEP_OWNER = 1 << 2,
    DRV_KEEP_GROUP = 1 << 3,
    DRV_KEEP_MODE = 1 << 4,
    DRV_KEEP_SUMMING = 1 << 5,
    DRV_KEEP_ACL = 1 << 6, /* with the mode */
    DRV_KEEP_XATTRS = 1 << 7,
    DRV_KEEP_TIMES = 1 << 8,
    DRV_KEEP_ERASURE = 1 << 9,
    DRV_KEEP_ALL = (1 << 10) - 1,
    DRV_KEEP_RAW_XATTRS = 1 << 10,
} DrvKeep;

/* How HDFS sums a file's chunks. */
typedef struct {
    guint32 type;  /* as on the wire: 0 none, 1 CRC32, 2 CRC32C */
    guint32 chunk; /* 0: not set */
} DrvSumming;

/* What to give a file or directory. What is not set is left to the store, as is what the store cannot hold. */
typedef struct {
    gboolean has_mtime, has_atime, has_mode;
    gint64 mtime, atime;
    guint32 mode;
    const char *owner, *group;
    const char *acl;    /* all of it, as setfacl --set takes it; see storage/acl.h */
    const char *xattrs; /* see below; they are added to those that are there */
    guint32 replication;

    /* Only a new file takes these, but a directory takes a policy too. */
    guint64 block_size;
    DrvSumming summing;
    const char *erasure_policy;
} DrvAttributes;

/* The copy and its strings are one allocation, for g_free(). */
DrvAttributes *drv_attributes_copy(const DrvAttributes *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvAttributes, g_free)

/* Unsets all but those kinds. Extended attributes stay or go as a whole. */
void drv_attributes_restrict(DrvAttributes *self, DrvKeep kinds);

/* An object with a member for each that is set. */
json_t *drv_attributes_to_json(const DrvAttributes *self);

/* Sets those that `json` has, and borrows its strings. */
void drv_attributes_merge_json(DrvAttributes *self, const json_t *json);

/* Extended attributes are one text: NAME=VALUE pairs, both percent-encoded, joined by "&". */
void drv_xattrs_append(GString *text, const char *name, const void *value, gsize length);

typedef gboolean (*DrvXattrVisit)(const char *name, GBytes *value, gpointer data, GError **error);
gboolean drv_xattrs_each(const char *text, DrvXattrVisit visit, gpointer data, GError **error);
