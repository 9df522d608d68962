/* Snapshot diffs. The paged call gives raw lists, in which the two halves of a rename may be pages apart, so they are
 * gathered in spools. */
#include "base/path.h"
#include "base/record.h"
#include "base/units.h"
#include "storage/hdfs/router.h"

#define SPOOL_MEMORY (4 * DRV_MIB)

typedef enum { MODIFIED, CREATED, DELETED } List;

typedef struct {
    List list;
    guint64 inode;
    const char *path, *target; /* the second of a rename, or NULL */
} Entry;
static const DrvField entry_fields[] = {
    DRV_FIELD(Entry, list), DRV_FIELD(Entry, inode), DRV_FIELD(Entry, path), DRV_FIELD(Entry, target), {0}};

typedef struct {
    DrvSpool *entries; /* in Hadoop's order */
    DrvSpool *renamed; /* by inode id */
    gboolean is_forward;
    DrvChangeVisit visit;
    gpointer data;
} Diff;

/* A name from the server goes on to name what is moved and deleted. */
static char *checked_path(ProtobufCBinaryData bytes, GError **error)
{
    g_autofree char *path = drv_hdfs_text(bytes);

    if (strlen(path) == bytes.len && drv_path_is_relative(path))
        return g_steal_pointer(&path);
    return drv_fail_null(error, DRV_ERROR_MALFORMED, "the snapshot diff has an impossible path");
}

/* Java compares name by name, and bytes as signed. No name holds a zero or a slash, which leaves room for 0 and 1. */
static void append_order(GString *key, const char *path, gsize length)
{
    for (gsize i = 0; i < length; i++) {
        guint8 rank = (guint8)path[i] ^ 0x80;
        g_string_append_c(key, (char)(path[i] == '/' ? 1 : rank + (rank < 0x80) + (rank < ('/' ^ 0x80))));
    }
}

static gboolean keep_entry(Diff *self, List list, const Hdfs__SnapshotDiffReportListingEntry *entry, GError **error)
{
    g_autofree char *path = checked_path(entry->fullpath, error);
    g_autofree char *target = path ? checked_path(entry->target_path, error) : NULL;
    g_autoptr(GString) key = g_string_new(NULL);

    if (!target)
        return FALSE;
    const char *slash = strrchr(path, '/');
    gboolean is_rename = list == DELETED && entry->is_reference && *target;
    append_order(key, path, list == MODIFIED ? strlen(path) : slash ? (gsize)(slash - path) : 0);
    append_order(g_string_append_c(g_string_append_c(key, 0), (char)list), path, strlen(path));
    const Entry kept = {list, entry->file_id, path, is_rename ? target : NULL};
    if (is_rename && !drv_spool_put_record(self->renamed, &kept.inode, sizeof kept.inode, entry_fields, &kept, error))
        return FALSE;
    return drv_spool_put_record(self->entries, key->str, key->len, entry_fields, &kept, error);
}

static gboolean keep_list(Diff *self, List list, Hdfs__SnapshotDiffReportListingEntry **entries, gsize count,
                          GError **error)
{
    for (gsize i = 0; i < count; i++) {
        if (!keep_entry(self, list, entries[i], error))
            return FALSE;
    }
    return TRUE;
}

/* The new name of what was renamed is listed as created, and is not told again. */
static gboolean visit_entry(GBytes *item, gpointer data, GError **error)
{
    const Diff *self = data;
    g_autoptr(GBytes) renamed = NULL;
    Entry entry;

    drv_record_unpack(entry_fields, item, &entry);
    if (entry.list == CREATED && !drv_spool_get(self->renamed, &entry.inode, sizeof entry.inode, &renamed, error))
        return FALSE;
    gboolean is_added = (entry.list == CREATED) == self->is_forward;
    DrvChange change = {(char)(entry.list == MODIFIED ? 'M' : is_added ? '+' : '-'), entry.path, NULL};
    if (entry.target)
        change =
            self->is_forward ? (DrvChange){'R', entry.path, entry.target} : (DrvChange){'R', entry.target, entry.path};
    return renamed || (drv_proceed(error) && self->visit(&change, self->data, error));
}

static gboolean is_same_cursor(const Hdfs__SnapshotDiffReportCursor *a, const Hdfs__SnapshotDiffReportCursor *b)
{
    return a->index == b->index && a->start_path.len == b->start_path.len &&
           (a->start_path.len == 0 || memcmp(a->start_path.data, b->start_path.data, a->start_path.len) == 0);
}

static gboolean gather(Diff *self, DrvHdfs *hdfs, Hdfs__GetSnapshotDiffReportListingRequest call, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetSnapshotDiffReportListingResponse *before = NULL;
    Hdfs__SnapshotDiffReportCursor start = {DRV_MESSAGE(hdfs__snapshot_diff_report_cursor), .index = -1};

    for (call.cursor = &start;;) {
        DRV_AUTO_MESSAGE Hdfs__GetSnapshotDiffReportListingResponse *reply =
            drv_namenode_call(hdfs->namenode, "getSnapshotDiffReportListing", &call,
                              &hdfs__get_snapshot_diff_report_listing_response__descriptor, error);
        const Hdfs__SnapshotDiffReportListing *page = reply ? reply->diff_report : NULL;
        if (!page || !keep_list(self, MODIFIED, page->modified_entries, page->n_modified_entries, error) ||
            !keep_list(self, CREATED, page->created_entries, page->n_created_entries, error) ||
            !keep_list(self, DELETED, page->deleted_entries, page->n_deleted_entries, error))
            return FALSE;
        self->is_forward = page->is_from_earlier != 0;
        if (!page->cursor || is_same_cursor(page->cursor, &start))
            return TRUE;
        if (is_same_cursor(page->cursor, call.cursor))
            return drv_fail(error, DRV_ERROR_MALFORMED, "the snapshot diff does not advance");
        call.cursor = page->cursor;
        drv_message_free(before);
        before = g_steal_pointer(&reply);
    }
}

static gboolean diff_in_one(const Diff *self, DrvHdfs *hdfs, const Hdfs__GetSnapshotDiffReportListingRequest *call,
                            GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetSnapshotDiffReportResponse *reply = drv_namenode_call(
        hdfs->namenode, "getSnapshotDiffReport", call, &hdfs__get_snapshot_diff_report_response__descriptor, error);

    for (gsize i = 0; reply && i < reply->diff_report->n_diff_report_entries; i++) {
        const Hdfs__SnapshotDiffReportEntry *change = reply->diff_report->diff_report_entries[i];
        g_autofree char *path = checked_path(change->fullpath, error);
        g_autofree char *target = path ? checked_path(change->target_path, error) : NULL;
        if (target && (strlen(change->modification_label) != 1 || !strchr("M+-R", *change->modification_label)))
            return drv_fail(error, DRV_ERROR_MALFORMED, "the snapshot diff has an unknown kind of change");
        if (!target ||
            !self->visit(&(DrvChange){*change->modification_label, path, *target ? target : NULL}, self->data, error))
            return FALSE;
    }
    return reply != NULL;
}

/* Pages of the live tree would not fit together, and Hadoop 2 has no pages. */
gboolean drv_hdfs_diff(DrvStorage *storage, const char *root, const char *from, const char *to, DrvChangeVisit visit,
                       gpointer data, GError **error)
{
    g_autoptr(DrvSpool) entries = drv_spool_new(SPOOL_MEMORY), renamed = drv_spool_new(SPOOL_MEMORY);
    Diff self = {.entries = entries, .renamed = renamed, .visit = visit, .data = data};
    g_autoptr(GError) local = NULL;
    g_autofree char *inner = NULL;
    DrvHdfs *hdfs = drv_hdfs_resolve(storage, root, &inner, error);

    if (!hdfs)
        return FALSE;
    Hdfs__GetSnapshotDiffReportListingRequest call = {DRV_MESSAGE(hdfs__get_snapshot_diff_report_listing_request),
                                                      .snapshot_root = inner, .from_snapshot = (char *)from,
                                                      .to_snapshot = (char *)to};
    if (!drv_router_check_diff(hdfs, inner, error))
        return FALSE;
    if (*from && *to && gather(&self, hdfs, call, &local))
        return drv_spool_each(entries, visit_entry, &self, error);
    if (local && !drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local);
    return diff_in_one(&self, hdfs, &call, error);
}
