/* storage/hdfs/cluster.h: what only HDFS can do, for the commands that are about HDFS itself. Each call takes any
 * store, goes through a mount table, and gives DRV_ERROR_UNSUPPORTED where the path is not on HDFS. */
#pragma once
#include "hadoop/security/token.h"
#include "storage/acl.h"
#include "storage/storage.h"

typedef enum { DRV_ACL_SET, DRV_ACL_MODIFY, DRV_ACL_REMOVE, DRV_ACL_REMOVE_DEFAULT, DRV_ACL_REMOVE_ALL } DrvAclEdit;

/* The last two edits take no entries. */
gboolean drv_cluster_edit_acl(DrvStorage *storage, const char *path, DrvAclEdit edit, const GArray *entries,
                              GError **error);
gboolean drv_cluster_remove_xattr(DrvStorage *storage, const char *path, const char *name, GError **error);

/* "" for 0, and for an id that is not known. */
const char *drv_cluster_storage_policy_name(guint id);

/* Visits the paths of the files under a directory that are open for writing. Only the superuser may ask, and only a
 * NameNode from 2.9 on. */
typedef gboolean (*DrvOpenFileVisit)(const char *path, gpointer data, GError **error);
gboolean drv_cluster_list_open_files(DrvStorage *storage, const char *directory, DrvOpenFileVisit visit, gpointer data,
                                     GError **error);

/* DRV_ERROR_DENIED unless the user has those rights. */
gboolean drv_cluster_check_access(DrvStorage *storage, const char *path, guint rights, GError **error);

/* `*is_done` is FALSE while the DataNodes still cut the last block. */
gboolean drv_cluster_truncate(DrvStorage *storage, const char *path, guint64 size, gboolean *is_done, GError **error);

/* The fewest and the most replicas that any block of a file has. */
gboolean drv_cluster_count_replicas(DrvStorage *storage, const DrvEntry *entry, guint *fewest, guint *most,
                                    GError **error);

typedef struct {
    gint64 length, files, directories, space;
} DrvContentCounts;

typedef struct {
    DrvContentCounts all, in_snapshots;
    gint64 name_quota, space_quota; /* -1: none */
    char erasure_policy[128];
} DrvUsage;

gboolean drv_cluster_usage(DrvStorage *storage, const char *path, DrvUsage *usage, GError **error);

typedef struct {
    guint64 size, used, available;
} DrvCapacity;

gboolean drv_cluster_capacity(DrvStorage *storage, const char *path, DrvCapacity *capacity, GError **error);

/* Whether a path, which need not exist, lies in an encryption zone. */
gboolean drv_cluster_is_in_zone(DrvStorage *storage, const char *path, gboolean *is_in_zone, GError **error);

/* The user's trash for this path, and whether the cluster itself turns the trash on. */
char *drv_cluster_trash_root(DrvStorage *storage, const DrvEntry *entry, gboolean *is_on, GError **error);

/* Moves a path to the trash as if it were at `name`. */
gboolean drv_cluster_trash_as(DrvStorage *storage, const char *path, const char *name, GError **error);

/* The algorithm's name, a tab and the value in hexadecimal, as Hadoop's client has them. */
char *drv_cluster_checksum_text(DrvStorage *storage, const DrvEntry *entry, gboolean is_composite, GError **error);

gboolean drv_cluster_rename_snapshot(DrvStorage *storage, const char *path, const char *from, const char *to,
                                     GError **error);

typedef gboolean (*DrvSnapshottableVisit)(const DrvEntry *directory, guint snapshots, guint quota, gpointer data,
                                          GError **error);

/* Those of the user; for the superuser, all. */
gboolean drv_cluster_list_snapshottable(DrvStorage *storage, DrvSnapshottableVisit visit, gpointer data,
                                        GError **error);

/* Adds a new delegation token of the cluster, and one of its KMS if it has one. */
gboolean drv_cluster_fetch_tokens(DrvStorage *storage, const char *renewer, GPtrArray *tokens, GError **error);

/* `*expiry` is in milliseconds since 1970. Without it, the token is cancelled. */
gboolean drv_cluster_renew_token(DrvStorage *storage, const DrvToken *token, gint64 *expiry, GError **error);

/* Paths are relative to the root of the diff, and "" is that root. They go by the names in the earlier tree, but for
 * the later end of a rename. */
typedef struct {
    char label; /* M, +, - or R */
    const char *path;
    const char *target; /* of a rename */
} DrvChange;

typedef gboolean (*DrvChangeVisit)(const DrvChange *change, gpointer data, GError **error);

/* Visits the changes between two snapshots, in the order in which Hadoop prints them. "" names the live tree. */
gboolean drv_cluster_diff(DrvStorage *storage, const char *root, const char *from, const char *to, DrvChangeVisit visit,
                          gpointer data, GError **error);
