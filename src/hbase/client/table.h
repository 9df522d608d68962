/* hbase/client/table.h: a table's name, and where its regions are. */
#pragma once
#include "hbase/client/rpc/cluster.h"

/* A name as HBase prints it: "NAMESPACE:TABLE", or "TABLE" in the default namespace. A valid one is safe in a path. */
char *drv_table_name_parse(const char *text, GError **error);
char *drv_table_name_join(const char *space, const char *qualifier);
char *drv_table_namespace(const char *name);
const char *drv_table_qualifier(const char *name);
gboolean drv_table_is_namespace(const char *text);

/* The message points into `name`. */
Hbase__TableName drv_table_name_to_message(const char *name);

typedef struct {
    GBytes *name, *start, *end;
    char *address; /* NULL while it has no server */
} DrvRegion;

static inline DrvKeyRange drv_region_range(const DrvRegion *self)
{
    return (DrvKeyRange){drv_slice_of_bytes(self->start), drv_slice_of_bytes(self->end)};
}

/* May be shared between threads. */
typedef struct {
    DrvHbase *hbase;
    char *name;

    DrvMutex mutex;
    GPtrArray *regions;
    gboolean is_stale;
    gint64 fresh_until;
} DrvHbaseTable;

/* Nothing is contacted yet. */
DrvHbaseTable *drv_hbase_table_new(DrvHbase *hbase, const char *name);
void drv_hbase_table_free(DrvHbaseTable *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHbaseTable, drv_hbase_table_free)

/* A reference to an array of DrvRegion that never changes: in key order, from the table's start to its end with no
 * hole and no overlap. It is one attempt if `retries` is FALSE. */
GPtrArray *drv_hbase_table_regions(DrvHbaseTable *self, gboolean retries, GError **error);

/* Has the regions looked up again, unless that has happened since `regions` was given out. */
void drv_hbase_table_invalidate(DrvHbaseTable *self, const GPtrArray *regions);

/* The names of all tables but HBase's own, sorted. They come from hbase:meta, which anyone may read: the master leaves
 * out, without a word, the tables on which the user lacks a right. */
GPtrArray *drv_hbase_list_all_tables(DrvHbase *hbase, GError **error);

/* The keys at which its regions but the first start, as GBytes. */
GPtrArray *drv_hbase_table_splits(DrvHbaseTable *self, GError **error);

/* The place of that key's region. */
guint drv_regions_search(const GPtrArray *regions, DrvSlice key);

/* The region of that key. DRV_ERROR_TRANSIENT if it has no server. */
const DrvRegion *drv_regions_find(const GPtrArray *regions, DrvSlice key, GError **error);
