#include "hive/client/transactions.h"

#include "base/failpoint.h"
#include "base/retry.h"
#include "base/thread.h"
#include "hadoop/rpc.h"

#include <inttypes.h>

#define HEARTBEAT (20 * DRV_SECOND) /* transactions time out after 300 s by default */
#define TRANSACTION_OPEN 3

enum { LEVEL_TABLE = 2, LEVEL_PARTITION };
enum { LOCK_ACQUIRED = 1, LOCK_WAITING };
enum { OPERATION_SELECT = 1, OPERATION_NO_TXN = 6 };

struct DrvTxns {
    DrvMetastore *metastore;
    char *lock_tag, *write_tag;
    DrvTicker *ticker;

    DrvMutex mutex; /* for changes to these, and for the ticker's reading */
    gint64 locker;  /* the transaction that has the locks, or 0 */
    GArray *writers;
    DrvMetastore *heartbeats; /* the ticker's connection */
};

static gboolean heartbeat(DrvMetastore *metastore, gint64 transaction, GError **error)
{
    return drv_metastore_call_void(metastore, "heartbeat", drv_thrift_pack("1o", drv_thrift_pack("2l", transaction)),
                                   error);
}

static gboolean commit(DrvTxns *self, gint64 transaction, GError **error)
{
    return drv_metastore_call_void(self->metastore, "commit_txn",
                                   drv_thrift_pack("1o", drv_thrift_pack("1l", transaction)), error);
}

static GArray *list_transactions(DrvTxns *self)
{
    DRV_GUARD(&self->mutex);
    GArray *all = g_array_copy(self->writers);

    return self->locker ? g_array_prepend_val(all, self->locker) : all;
}

/* A failure needs no report: a transaction that has timed out fails its next use. */
static void tick(gpointer data)
{
    DrvTxns *self = data;
    g_autoptr(GArray) all = list_transactions(self);

    for (guint i = 0; i < all->len; i++)
        heartbeat(self->heartbeats, g_array_index(all, gint64, i), NULL);
}

DrvTxns *drv_txns_new(const DrvMetastore *metastore, const char *tag, GError **error)
{
    g_autoptr(DrvTxns) self = DRV_NEW(
        DrvTxns, .metastore = drv_metastore_dup(metastore), .heartbeats = drv_metastore_dup(metastore),
        .lock_tag = g_strconcat("drover-lock-", tag, NULL), .write_tag = g_strconcat("drover-write-", tag, NULL),
        .writers = g_array_new(FALSE, FALSE, sizeof(gint64)));

    self->ticker = drv_ticker_new("heartbeat", HEARTBEAT, tick, self, error);
    return self->ticker ? g_steal_pointer(&self) : NULL;
}

void drv_txns_free(DrvTxns *self)
{
    g_autoptr(GError) error = NULL;

    DRV_GRACE_SCOPE();
    g_clear_pointer(&self->ticker, drv_ticker_free);
    if (self->locker && !commit(self, self->locker, &error))
        drv_debug("cannot end transaction %" PRId64 ": %s", self->locker, error->message);
    drv_metastore_free(self->metastore);
    drv_metastore_free(self->heartbeats);
    g_array_unref(self->writers);
    g_free(self->lock_tag);
    g_free(self->write_tag);
    g_free(self);
}

/* They stay in order, and nearly always come so. */
static void add_writer(DrvTxns *self, gint64 transaction)
{
    DRV_GUARD(&self->mutex);
    guint place = self->writers->len;

    while (place > 0 && g_array_index(self->writers, gint64, place - 1) > transaction)
        place--;
    g_array_insert_val(self->writers, place, transaction);
}

gboolean drv_txns_recover(DrvTxns *self, GError **error)
{
    g_autoptr(DrvThrift) reply = drv_metastore_call(self->metastore, "get_open_txns_info", drv_thrift_pack(""), error);
    const DrvThrift *all = drv_thrift_get(reply, 2);

    for (guint i = 0; i < drv_thrift_count(all); i++) {
        const DrvThrift *each = drv_thrift_at(all, i);
        const char *tag = drv_thrift_get_number(each, 2) == TRANSACTION_OPEN ? drv_thrift_get_text(each, 4) : NULL;
        if (g_strcmp0(tag, self->write_tag) == 0)
            add_writer(self, drv_thrift_get_number(each, 1));
        else if (g_strcmp0(tag, self->lock_tag) == 0 && !commit(self, drv_thrift_get_number(each, 1), error))
            return FALSE;
    }
    return reply != NULL;
}

/* A list of transaction ids. */
static DrvThrift *open_transactions(DrvTxns *self, const char *tag, guint count, GError **error)
{
    DrvThrift *request = drv_thrift_pack("1i 2s 3s 4s", (int)count, drv_hadoop_user(), tag, "drover");
    g_autoptr(DrvThrift) reply =
        drv_metastore_call(self->metastore, "open_txns", drv_thrift_pack("1o", request), error);

    if (reply && drv_thrift_count(drv_thrift_get(reply, 1)) != count)
        return drv_fail_null(error, DRV_ERROR_FAILED, "%s does not open %u transactions at once",
                             drv_metastore_uri(self->metastore), count);
    return drv_thrift_take(reply, 1);
}

static gboolean open_locker(DrvTxns *self, GError **error)
{
    g_autoptr(DrvThrift) ids = open_transactions(self, self->lock_tag, 1, error);

    DRV_GUARD(&self->mutex);
    self->locker = drv_thrift_number(drv_thrift_at(ids, 0));
    return ids != NULL;
}

static gboolean await_lock(DrvTxns *self, DrvThrift *request, gint64 patience, GError **error)
{
    g_autoptr(DrvThrift) reply = drv_metastore_call(self->metastore, "lock", drv_thrift_pack("1o", request), error);
    gint64 deadline = g_get_monotonic_time() + patience;
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = 2 * DRV_SECOND};

    while (drv_thrift_get_number(reply, 2) == LOCK_WAITING && g_get_monotonic_time() < deadline) {
        if (!drv_retry_pause(&retry, error))
            return FALSE;
        DrvThrift *check = drv_thrift_pack("1l 2l", drv_thrift_get_number(reply, 1), self->locker);
        drv_thrift_free(reply);
        reply = drv_metastore_call(self->metastore, "check_lock", drv_thrift_pack("1o", check), error);
    }
    if (!reply || drv_thrift_get_number(reply, 2) == LOCK_ACQUIRED)
        return reply != NULL;
    drv_error_set(error, DRV_ERROR_LOCKED, "the table stays locked on %s", drv_metastore_uri(self->metastore));
    return drv_hint(error, "SHOW LOCKS names the holder; --lock-wait sets how long to wait");
}

gboolean drv_txns_lock(DrvTxns *self, DrvHiveLockType mode, const char *database, const char *table,
                       const DrvThrift *partitions, gint64 patience, GError **error)
{
    if (!self->locker && !open_locker(self, error))
        return FALSE;
    DrvThrift *components = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    for (guint i = 0; i < (partitions ? drv_thrift_count(partitions) : 1); i++)
        drv_thrift_add(components,
                       drv_thrift_pack("1i 2i 3s 4s 5O 6i 7b", mode, partitions ? LEVEL_PARTITION : LEVEL_TABLE,
                                       database, table, drv_thrift_at(partitions, i),
                                       mode == DRV_HIVE_LOCK_SHARED ? OPERATION_SELECT : OPERATION_NO_TXN, TRUE));
    return await_lock(
        self,
        drv_thrift_pack("1o 2l 3s 4s 5s", components, self->locker, drv_hadoop_user(), g_get_host_name(), "drover"),
        patience, error);
}

gboolean drv_txns_pin(DrvTxns *self, const char *database, const char *table, gint64 id, GError **error)
{
    g_autofree char *name = g_strconcat(database, ".", table, NULL);
    DrvThrift *lowest = drv_thrift_new_map(DRV_THRIFT_STRING, DRV_THRIFT_I64);
    g_autoptr(GError) local = NULL;

    drv_thrift_add(lowest, drv_thrift_new_text(name));
    drv_thrift_add(lowest, drv_thrift_new_number(DRV_THRIFT_I64, id));
    return drv_metastore_call_void(self->metastore, "add_write_ids_to_min_history",
                                   drv_thrift_pack("1l 2o", self->locker, lowest), &local) ||
           drv_error_is(local, DRV_ERROR_UNSUPPORTED) || drv_propagate(error, &local);
}

gboolean drv_txns_check(DrvTxns *self, GError **error)
{
    return !self->locker || heartbeat(self->metastore, self->locker, error) ||
           drv_prefix(error, "the lock on the table was lost: ");
}

gboolean drv_txns_allocate(DrvTxns *self, const char *database, const char *table, gint64 first, guint count,
                           GError **error)
{
    g_autoptr(DrvThrift) transactions = open_transactions(self, self->write_tag, count, error);

    if (!transactions)
        return FALSE;
    for (guint i = 0; i < count; i++)
        add_writer(self, drv_thrift_number(drv_thrift_at(transactions, i)));
    g_autoptr(DrvThrift) reply =
        drv_metastore_call(self->metastore, "allocate_table_write_ids",
                           drv_thrift_pack("1o", drv_thrift_pack("1s 2s 3O", database, table, transactions)), error);
    for (guint i = 0; reply && i < count; i++) {
        gint64 id = drv_thrift_get_number(drv_thrift_at(drv_thrift_get(reply, 1), i), 2);
        if (id < first || id - first >= count)
            return drv_fail(error, DRV_ERROR_FAILED, "%s gave write id %" PRId64 " where %" PRId64 " was next",
                            drv_metastore_uri(self->metastore), id, first + i);
    }
    return reply != NULL;
}

guint drv_txns_count_writes(const DrvTxns *self)
{
    return self->writers->len;
}

gboolean drv_txns_commit(DrvTxns *self, GError **error)
{
    while (self->writers->len > 0) {
        if (!drv_failpoint("hive-committing", error) || !commit(self, g_array_index(self->writers, gint64, 0), error))
            return FALSE;
        DRV_GUARD(&self->mutex);
        g_array_remove_index(self->writers, 0);
    }
    return TRUE;
}
