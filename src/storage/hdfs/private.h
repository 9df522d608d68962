/* storage/hdfs/private.h: what the files of the HDFS back end share. */
#pragma once
#include "base/thread.h"
#include "hadoop/security/kms.h"
#include "storage/cluster.h"
#include "storage/hdfs/datanode/client.h"
#include "storage/hdfs/hdfs.h"
#include "storage/hdfs/lease_renewer.h"
#include "storage/hdfs/namenode/client.h"
#include "storage/hdfs/namenode/token_renewer.h"

typedef struct {
    DrvStorage base;
    DrvIdentity *identity;
    DrvNameNode *namenode;
    DrvHandshake *handshake;
    DrvDataNodes *datanodes;
    DrvLeaseRenewer *renewer;
    DrvNameNode *by_kerberos; /* for the calls about tokens, if `namenode` logs in with one; or NULL */
    DrvTokenRenewer *token_renewer;
    guint32 umask;
    char *home;

    DrvMutex router_mutex;
    _Atomic enum { DRV_SERVER_UNKNOWN, DRV_SERVER_NAMENODE, DRV_SERVER_ROUTER } kind; /* see storage/hdfs/router.h */
    atomic_bool is_spread; /* a concat has failed since its parts were in several subclusters */

    DrvMutex defaults_mutex;
    DrvCond defaults_answered;
    gboolean is_asking_for_defaults;
    atomic_bool has_defaults;
    gboolean has_trash, insists_on_provider;
    char *key_provider;              /* or NULL */
    DrvKms *kms;                     /* once it is needed */
    guint64 block_size, replication; /* the client's settings, or else the cluster's */

    _Atomic enum { DRV_TOKENS_UNKNOWN, DRV_TOKENS_OFF, DRV_TOKENS_ON } block_tokens;
    _Atomic gint64 report_delay; /* how long the NameNode takes to hear of a finished block; see open_file.c */

    /* An open block is charged to the quota at its full size, so a full quota or DataNode may be our own doing. */
    DrvMutex quota_mutex;
    DrvCond block_closed;
    guint open_blocks;
    guint open_limit; /* on those, once the DataNodes have had no room for more; or 0 */
    guint64 closed_blocks;
} DrvHdfs;

#define DRV_HDFS_VERSION_SIZE 24
#define DRV_HDFS_SMALL_FILE ((guint64)64 << 10) /* one packet, which a socket's buffer takes at once */

/* The cluster that holds a path of HDFS or of a mount table, and the path there. */
DrvHdfs *drv_hdfs_resolve(DrvStorage *storage, const char *path, char **inner, GError **error);

/* A call to that cluster whose request is just the path. */
gpointer drv_hdfs_call_on(DrvStorage *storage, const char *path, const char *method,
                          const ProtobufCMessageDescriptor *reply_type, GError **error);

/* The entry borrows from all of the arguments. */
DrvEntry drv_hdfs_entry(const Hdfs__HdfsFileStatus *inode, const char *path, const char *name,
                        char version[DRV_HDFS_VERSION_SIZE]);
char *drv_hdfs_text(ProtobufCBinaryData bytes);

/* Refuses a path that is not UTF-8. */
gboolean drv_hdfs_check_path(const char *path, GError **error);

/* Asks for the cluster's settings, once. Call it before any DataNode. */
gboolean drv_hdfs_need_defaults(DrvHdfs *self, GError **error);

/* The blocks of about a gigabyte from `offset` on.  */
Hdfs__GetBlockLocationsResponse *drv_hdfs_locate(DrvHdfs *self, const char *path, guint64 offset, GError **error);

/* The same from a listing, if the entry has them; otherwise NULL. They may be out of date. */
Hdfs__GetBlockLocationsResponse *drv_hdfs_listed_locations(const DrvEntry *entry);

/* DRV_ERROR_CHANGED unless `entry` still describes its path. */
gboolean drv_hdfs_check_unchanged(DrvHdfs *self, const DrvEntry *entry, gboolean may_grow, GError **error);

/* How the block at `offset` is summed. It leaves `summing` alone if there is no such block. */
gboolean drv_hdfs_find_summing(DrvHdfs *self, const char *path, guint64 offset, DrvChecksumOpt *summing,
                               GError **error);

gboolean drv_hdfs_list(DrvStorage *storage, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                       GError **error);
DrvAttributes *drv_hdfs_get_attributes(const DrvEntry *entry, DrvKeep kinds, DrvAttributes known, GError **error);
GArray *drv_hdfs_get_acl(const DrvEntry *entry, GError **error);
gboolean drv_hdfs_is_open(const DrvEntry *entry, gboolean *is_open, GError **error);

/* These two take and give the texts of DrvAttributes. */
char *drv_hdfs_get_quotas(DrvStorage *storage, const char *path, GError **error);
gboolean drv_hdfs_set_quotas(DrvHdfs *self, const char *path, const char *text, GError **error);
gboolean drv_hdfs_set_attributes(DrvStorage *storage, const char *path, const DrvAttributes *attributes,
                                 GError **error);
gboolean drv_hdfs_prefix_checksum(DrvStorage *storage, const DrvEntry *entry, guint64 length, guint32 *crc,
                                  GError **error);

/* Part of opening the store: if it was given a token that it may be able to renew, this sees to that. */
gboolean drv_hdfs_prepare_tokens(DrvHdfs *self, const char *authority, DrvConf *conf, GError **error);
gboolean drv_hdfs_share(DrvStorage *storage, DrvSharing *sharing, GError **error);
gboolean drv_hdfs_close_abandoned(DrvStorage *storage, const char *path, GError **error);
DrvReader *drv_hdfs_open(DrvStorage *storage, const DrvEntry *entry, GError **error);
gboolean drv_hdfs_checksum(DrvStorage *storage, const DrvEntry *entry, guint32 *crc, GError **error);
DrvWriter *drv_hdfs_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error);
DrvWriter *drv_hdfs_join(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
DrvWriter *drv_hdfs_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
DrvWriter *drv_hdfs_append(DrvStorage *storage, const DrvWriteSpec *spec, GError **error);
gboolean drv_hdfs_discard(DrvStorage *storage, const char *path, const DrvHandle *handle, gint64 started,
                          GError **error);
DrvLockFile *drv_hdfs_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error);
gboolean drv_hdfs_read_lock_file(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error);

/* The calls of storage/cluster.h. Each takes a mount table too. */
extern const DrvClusterOps drv_hdfs_cluster_ops;
gboolean drv_hdfs_edit_acl(DrvStorage *storage, const char *path, DrvAclEdit edit, const GArray *entries,
                           GError **error);
gboolean drv_hdfs_remove_xattr(DrvStorage *storage, const char *path, const char *name, GError **error);
gboolean drv_hdfs_list_open_files(DrvStorage *storage, const char *directory, DrvOpenFileVisit visit, gpointer data,
                                  GError **error);
gboolean drv_hdfs_find_zone(DrvStorage *storage, const char *path, char **root, GError **error);
char *drv_hdfs_trash_root(DrvStorage *storage, const DrvEntry *entry, gboolean *is_on, GError **error);
gboolean drv_hdfs_trash_as(DrvStorage *storage, const char *path, const char *name, GError **error);
char *drv_hdfs_checksum_text(DrvStorage *storage, const DrvEntry *entry, gboolean is_composite, GError **error);
gboolean drv_hdfs_fetch_tokens(DrvStorage *storage, const char *renewer, GPtrArray *tokens, GError **error);
gboolean drv_hdfs_renew_token(DrvStorage *storage, const DrvToken *token, gint64 *expiry, GError **error);
gboolean drv_hdfs_diff(DrvStorage *storage, const char *root, const char *from, const char *to, DrvChangeVisit visit,
                       gpointer data, GError **error);
gboolean drv_hdfs_set_quota(DrvStorage *storage, const char *path, DrvQuotaKind kind, gint64 limit, GError **error);
gboolean drv_hdfs_safe_mode(DrvStorage *storage, DrvSafeModeAction action, DrvSafeModeVisit visit, gpointer data,
                            GError **error);
gboolean drv_hdfs_health(DrvStorage *storage, DrvClusterHealth *health, GError **error);
gboolean drv_hdfs_list_datanodes(DrvStorage *storage, DrvDataNodeGroup group, DrvDataNodeVisit visit, gpointer data,
                                 GError **error);
gboolean drv_hdfs_list_leases(DrvStorage *storage, const char *prefix, gboolean blocking_only, DrvLeaseVisit visit,
                              gpointer data, GError **error);

extern const DrvDiagnostics drv_hdfs_diagnostics;

/* As drv_storage_prefix_checksum(), but even where reading the bytes would be quicker than asking. */
gboolean drv_hdfs_ask_checksum(DrvStorage *storage, const DrvEntry *entry, guint64 length, guint32 *crc,
                               GError **error);
