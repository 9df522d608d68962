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
    DRV_KEEP_CHECKSUM_TYPE = 1 << 5,
    DRV_KEEP_ACL = 1 << 6, /* with the mode */
    DRV_KEEP_XATTRS = 1 << 7,
    DRV_KEEP_TIMES = 1 << 8,
    DRV_KEEP_ERASURE = 1 << 9,
    DRV_KEEP_RAW_XATTRS = 1 << 10,

    /* DistCp has no letters for these. */
    DRV_KEEP_STORAGE_POLICY = 1 << 11,
    DRV_KEEP_QUOTAS = 1 << 12,
    DRV_KEEP_ALL = ((1 << 13) - 1) & ~DRV_KEEP_RAW_XATTRS,
} DrvKeep;

/* How HDFS sums a file's chunks. */
typedef struct {
    guint32 type;  /* as on the wire: 0 none, 1 CRC32, 2 CRC32C */
    guint32 chunk; /* 0: not set */
} DrvChecksumOpt;

/* What to give a file or directory. What is not set is left to the store, as is what the store cannot hold. */
typedef struct {
    gboolean has_mtime, has_atime, has_mode;
    gint64 mtime, atime;
    guint32 mode;
    const char *owner, *group;
    const char *acl;    /* all of it, as setfacl --set takes it; see storage/acl.h */
    const char *xattrs; /* see below; they are added to those that are there */
    guint32 replication;
    const char *storage_policy; /* its own, by name; "" for none */
    const char *quotas;         /* all of a directory's, as in "names=9,space=4096,SSD=512"; "" for none */

    /* Only a new file takes these, but a directory takes a policy too. */
    guint32 mode_limit; /* without a `mode`: the one to create it with, less the umask; its owner can always use it */
    guint64 block_size;
    DrvChecksumOpt summing;
    const char *erasure_policy;
} DrvAttributes;

/* The copy and its strings are one allocation, for g_free(). */
DrvAttributes *drv_attributes_copy(const DrvAttributes *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvAttributes, g_free)

/* Unsets all but those kinds. Extended attributes stay or go as a whole. */
void drv_attributes_restrict(DrvAttributes *self, DrvKeep kinds);

/* Kinds by name, as in "mode,times". "all" and "none" stand for what they say. DRV_ERROR_USAGE for another word. */
gboolean drv_keep_parse(const char *text, DrvKeep *kinds, GError **error);
char *drv_keep_format(DrvKeep kinds);

/* An object with a member for each that is set. */
json_t *drv_attributes_to_json(const DrvAttributes *self);

/* Sets those that `json` has, and borrows its strings. */
void drv_attributes_merge_json(DrvAttributes *self, const json_t *json);

/* The name of one of HDFS's storage policies; "" for 0, and for an id that is not known. */
const char *drv_storage_policy_name(guint id);

/* Extended attributes are one text: NAME=VALUE pairs, both percent-encoded, joined by "&". */
void drv_xattrs_append(GString *text, const char *name, const void *value, gsize length);

typedef gboolean (*DrvXattrVisit)(const char *name, GBytes *value, gpointer data, GError **error);
gboolean drv_xattrs_each(const char *text, DrvXattrVisit visit, gpointer data, GError **error);
