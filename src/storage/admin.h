/* storage/admin.h: what the calls of storage/cluster.h for dfsadmin take and give. The enums have HDFS's numbers. */
#pragma once
#include <glib.h>

typedef struct {
    guint64 size, used, available;
} DrvCapacity;

/* After the first two comes the space on each type of storage. */
typedef enum {
    DRV_QUOTA_NAMES,
    DRV_QUOTA_SPACE,
    DRV_QUOTA_DISK,
    DRV_QUOTA_SSD,
    DRV_QUOTA_ARCHIVE,
    DRV_QUOTA_RAM_DISK,
    DRV_QUOTA_PROVIDED,
    DRV_QUOTA_NVDIMM,
    DRV_QUOTA_KINDS
} DrvQuotaKind;

#define DRV_NO_QUOTA (-1)

static inline const char *drv_quota_name(DrvQuotaKind kind)
{
    static const char *const names[DRV_QUOTA_KINDS] = {"names",   "space",    "DISK",     "SSD",
                                                       "ARCHIVE", "RAM_DISK", "PROVIDED", "NVDIMM"};

    return names[kind];
}

typedef enum {
    DRV_SAFE_MODE_LEAVE = 1,
    DRV_SAFE_MODE_ENTER,
    DRV_SAFE_MODE_GET,
    DRV_SAFE_MODE_FORCE_EXIT
} DrvSafeModeAction;

/* `namenode` is HOST/IP:PORT, or NULL if the cluster has only one. */
typedef gboolean (*DrvSafeModeVisit)(const char *namenode, gboolean is_on, gpointer data, GError **error);

/* An open file and its writer. */
typedef struct {
    const char *path, *client, *host;
} DrvLease;

typedef gboolean (*DrvLeaseVisit)(const DrvLease *lease, gpointer data, GError **error);

/* Each is -1 where the NameNode does not tell it. */
typedef struct {
    gint64 low_redundancy, corrupt, missing;
    gint64 missing_single; /* of those with one replica */
    gint64 urgent;         /* of those with low redundancy */
    gint64 pending_deletion;
} DrvBlockCounts;

typedef struct {
    DrvCapacity capacity;
    DrvBlockCounts replicated, striped;
    gboolean has_striped, is_in_safe_mode;
} DrvClusterHealth;

typedef enum {
    DRV_NODES_LIVE = 2,
    DRV_NODES_DEAD,
    DRV_NODES_DECOMMISSIONING,
    DRV_NODES_ENTERING_MAINTENANCE,
    DRV_NODES_IN_MAINTENANCE
} DrvDataNodeGroup;

typedef struct {
    const char *ip, *host;
    const char *rack, *upgrade_domain; /* each may be NULL */
    guint port, admin_state, xceivers, blocks;
    DrvCapacity capacity;
    guint64 used_by_others, cache_size, cache_used;
    guint64 last_contact, last_block_report; /* milliseconds since 1970; 0: never */
} DrvDataNodeReport;

/* `count` is the size of the group. */
typedef void (*DrvDataNodeVisit)(const DrvDataNodeReport *node, gsize count, gpointer data);
