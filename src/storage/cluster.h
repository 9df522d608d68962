/* storage/cluster.h: what a Hadoop cluster can do beyond the calls of storage.h: snapshot diffs, ACLs, quotas, the
 * trash and tokens. A store has these as `ops->cluster`, and may leave any of them out. */
#pragma once
#include "hadoop/security/token.h"
#include "storage/admin.h"
#include "storage/storage.h"

typedef enum { DRV_ACL_SET, DRV_ACL_MODIFY, DRV_ACL_REMOVE, DRV_ACL_REMOVE_DEFAULT, DRV_ACL_REMOVE_ALL } DrvAclEdit;

typedef gboolean (*DrvOpenFileVisit)(const char *path, gpointer data, GError **error);

typedef struct {
    gint64 length, files, directories, space;
} DrvContentCounts;

typedef struct {
    DrvContentCounts all, in_snapshots;
    gint64 name_quota, space_quota; /* -1: none */
    struct {
        gint64 quota, used;
    } by_type[DRV_QUOTA_KINDS]; /* from DRV_QUOTA_DISK on */
    gboolean has_types;         /* the store has told those */
    char erasure_policy[128];
} DrvUsage;

typedef gboolean (*DrvSnapshottableVisit)(const DrvEntry *directory, guint snapshots, guint quota, gpointer data,
                                          GError **error);

/* Paths are relative to the root of the diff, and "" is that root. They go by the names in the earlier tree, but for
 * the later end of a rename. */
typedef struct {
    char label; /* M, +, - or R */
    const char *path;
    const char *target; /* of a rename */
} DrvChange;

typedef gboolean (*DrvChangeVisit)(const DrvChange *change, gpointer data, GError **error);

struct DrvClusterOps {
    /* With DRV_CAP_ACCESS_CONTROL: a path's mode, owner, group and ACL. The second sets those that are given. */
    DrvAttributes *(*get_access)(DrvStorage *storage, const char *path, GError **error);
    gboolean (*set_access)(DrvStorage *storage, const char *path, const DrvAttributes *wanted, GError **error);

    /* The last two edits take no entries. */
    gboolean (*edit_acl)(DrvStorage *storage, const char *path, DrvAclEdit edit, const GArray *entries, GError **error);
    gboolean (*remove_xattr)(DrvStorage *storage, const char *path, const char *name, GError **error);

    /* Visits the paths of the files under a directory that are open for writing. Only the superuser may ask, and only a
     * NameNode from 2.9 on. */
    gboolean (*list_open_files)(DrvStorage *storage, const char *directory, DrvOpenFileVisit visit, gpointer data,
                                GError **error);

    /* DRV_ERROR_DENIED unless the user has those rights. */
    gboolean (*check_access)(DrvStorage *storage, const char *path, guint rights, GError **error);

    /* `*is_done` is FALSE while the DataNodes still cut the last block. */
    gboolean (*truncate)(DrvStorage *storage, const char *path, guint64 size, gboolean *is_done, GError **error);

    /* The fewest and the most replicas that any block of a file has. */
    gboolean (*count_replicas)(DrvStorage *storage, const DrvEntry *entry, guint *fewest, guint *most, GError **error);
    gboolean (*usage)(DrvStorage *storage, const char *path, DrvUsage *usage, GError **error);
    gboolean (*capacity)(DrvStorage *storage, const char *path, DrvCapacity *capacity, GError **error);

    /* The root of the encryption zone that a path, which need not exist, lies in; or NULL. */
    gboolean (*find_zone)(DrvStorage *storage, const char *path, char **root, GError **error);

    /* The user's trash for this path, and whether the cluster itself turns the trash on. */
    char *(*trash_root)(DrvStorage *storage, const DrvEntry *entry, gboolean *is_on, GError **error);

    /* Moves a path to the trash as if it were at `name`. */
    gboolean (*trash_as)(DrvStorage *storage, const char *path, const char *name, GError **error);

    /* The algorithm's name, a tab and the value in hexadecimal, as Hadoop's client has them. */
    char *(*checksum_text)(DrvStorage *storage, const DrvEntry *entry, gboolean is_composite, GError **error);
    gboolean (*rename_snapshot)(DrvStorage *storage, const char *path, const char *from, const char *to,
                                GError **error);

    /* Those of the user; for the superuser, all. */
    gboolean (*list_snapshottable)(DrvStorage *storage, DrvSnapshottableVisit visit, gpointer data, GError **error);

    /* Adds a new delegation token of the cluster, and one of its KMS if it has one. */
    gboolean (*fetch_tokens)(DrvStorage *storage, const char *renewer, GPtrArray *tokens, GError **error);

    /* `*expiry` is in milliseconds since 1970. Without it, the token is cancelled. */
    gboolean (*renew_token)(DrvStorage *storage, const DrvToken *token, gint64 *expiry, GError **error);

    /* Visits the changes between two snapshots, in the order in which Hadoop prints them. "" names the live tree. */
    gboolean (*diff)(DrvStorage *storage, const char *root, const char *from, const char *to, DrvChangeVisit visit,
                     gpointer data, GError **error);

    /* The rest is for dfsadmin. */
    gboolean (*set_quota)(DrvStorage *storage, const char *path, DrvQuotaKind kind, gint64 limit, GError **error);
    gboolean (*safe_mode)(DrvStorage *storage, DrvSafeModeAction action, DrvSafeModeVisit visit, gpointer data,
                          GError **error);
    gboolean (*health)(DrvStorage *storage, DrvClusterHealth *health, GError **error);
    gboolean (*list_datanodes)(DrvStorage *storage, DrvDataNodeGroup group, DrvDataNodeVisit visit, gpointer data,
                               GError **error);

    /* Of the paths that start with `prefix`: all, or those that keep a DataNode from being decommissioned. */
    gboolean (*list_leases)(DrvStorage *storage, const char *prefix, gboolean blocking_only, DrvLeaseVisit visit,
                            gpointer data, GError **error);
};

/* drv_cluster_NAME() takes any store and the arguments of NAME above. Without that call: DRV_ERROR_UNSUPPORTED. */
#define DRV_CLUSTER_CALL(name, s, error, ...)                                                                          \
    ((s)->ops->cluster && (s)->ops->cluster->name                                                                      \
         ? (s)->ops->cluster->name(s, __VA_ARGS__, error)                                                              \
         : (drv_error_set(error, DRV_ERROR_UNSUPPORTED, "only HDFS can do that"),                                      \
            (__typeof__((s)->ops->cluster->name(s, __VA_ARGS__, error)))0))
#define drv_cluster_get_access(s, a, error) DRV_CLUSTER_CALL(get_access, s, error, a)
#define drv_cluster_set_access(s, a, b, error) DRV_CLUSTER_CALL(set_access, s, error, a, b)
#define drv_cluster_edit_acl(s, a, b, c, error) DRV_CLUSTER_CALL(edit_acl, s, error, a, b, c)
#define drv_cluster_remove_xattr(s, a, b, error) DRV_CLUSTER_CALL(remove_xattr, s, error, a, b)
#define drv_cluster_list_open_files(s, a, b, c, error) DRV_CLUSTER_CALL(list_open_files, s, error, a, b, c)
#define drv_cluster_check_access(s, a, b, error) DRV_CLUSTER_CALL(check_access, s, error, a, b)
#define drv_cluster_truncate(s, a, b, c, error) DRV_CLUSTER_CALL(truncate, s, error, a, b, c)
#define drv_cluster_count_replicas(s, a, b, c, error) DRV_CLUSTER_CALL(count_replicas, s, error, a, b, c)
#define drv_cluster_usage(s, a, b, error) DRV_CLUSTER_CALL(usage, s, error, a, b)
#define drv_cluster_capacity(s, a, b, error) DRV_CLUSTER_CALL(capacity, s, error, a, b)
#define drv_cluster_find_zone(s, a, b, error) DRV_CLUSTER_CALL(find_zone, s, error, a, b)
#define drv_cluster_trash_root(s, a, b, error) DRV_CLUSTER_CALL(trash_root, s, error, a, b)
#define drv_cluster_trash_as(s, a, b, error) DRV_CLUSTER_CALL(trash_as, s, error, a, b)
#define drv_cluster_checksum_text(s, a, b, error) DRV_CLUSTER_CALL(checksum_text, s, error, a, b)
#define drv_cluster_rename_snapshot(s, a, b, c, error) DRV_CLUSTER_CALL(rename_snapshot, s, error, a, b, c)
#define drv_cluster_list_snapshottable(s, a, b, error) DRV_CLUSTER_CALL(list_snapshottable, s, error, a, b)
#define drv_cluster_fetch_tokens(s, a, b, error) DRV_CLUSTER_CALL(fetch_tokens, s, error, a, b)
#define drv_cluster_renew_token(s, a, b, error) DRV_CLUSTER_CALL(renew_token, s, error, a, b)
#define drv_cluster_diff(s, a, b, c, d, e, error) DRV_CLUSTER_CALL(diff, s, error, a, b, c, d, e)
#define drv_cluster_set_quota(s, a, b, c, error) DRV_CLUSTER_CALL(set_quota, s, error, a, b, c)
#define drv_cluster_safe_mode(s, a, b, c, error) DRV_CLUSTER_CALL(safe_mode, s, error, a, b, c)
#define drv_cluster_health(s, a, error) DRV_CLUSTER_CALL(health, s, error, a)
#define drv_cluster_list_datanodes(s, a, b, c, error) DRV_CLUSTER_CALL(list_datanodes, s, error, a, b, c)
#define drv_cluster_list_leases(s, a, b, c, d, error) DRV_CLUSTER_CALL(list_leases, s, error, a, b, c, d)

/* A DrvChangeVisit, for asking whether a diff is given at all. */
static inline gboolean drv_ignore_change(G_GNUC_UNUSED const DrvChange *change, G_GNUC_UNUSED gpointer data,
                                         G_GNUC_UNUSED GError **error)
{
    return TRUE;
}
