#include "base/spool.h"

#include "base/error.h"
#include "base/thread.h"

#include <sqlite3.h>

#define BATCH 128

typedef enum { INSERT, UPDATE, FIND, ASCENDING, FROM, DESCENDING, REMOVE, REMOVE_UP_TO, CLEAR, STATEMENTS } Statement;

static const char *const sql[STATEMENTS] = {
    [INSERT] = "INSERT OR IGNORE INTO spool VALUES (?1, ?2)",
    [UPDATE] = "UPDATE spool SET value = ?2 WHERE key = ?1",
    [FIND] = "SELECT value FROM spool WHERE key = ?1",
    [ASCENDING] = "SELECT key, value FROM spool ORDER BY key",
    [FROM] = "SELECT key, value FROM spool WHERE key >= ?1 ORDER BY key",
    [DESCENDING] = "SELECT key, value FROM spool ORDER BY key DESC",
    [REMOVE] = "DELETE FROM spool WHERE key = ?1",
    [REMOVE_UP_TO] = "DELETE FROM spool WHERE key <= ?1",
    [CLEAR] = "DELETE FROM spool",
};

struct DrvSpool {
    DrvMutex mutex; /* for puts and gets */
    gsize memory;
    guint64 count;
    sqlite3 *database; /* opened by the first put */
    sqlite3_stmt *statements[STATEMENTS];
};

DrvSpool *drv_spool_new(gsize memory)
{
    return DRV_NEW(DrvSpool, .memory = memory);
}

void drv_spool_free(DrvSpool *self)
{
    for (int i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(self->statements[i]);
    sqlite3_close(self->database);
    g_free(self);
}

static gboolean fail(DrvSpool *self, GError **error)
{
    drv_error_set(error, DRV_ERROR_FAILED, "cannot keep the plan in a temporary file: %s",
                  sqlite3_errmsg(self->database));
    return drv_hint(error, "set TMPDIR to a directory with free space");
}

/* SQLite gives a database without a name its file only when the cache overflows. */
static gboolean open_database(DrvSpool *self, GError **error)
{
    g_autofree char *setup = g_strdup_printf(
        "PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -%u;"
        "CREATE TABLE spool (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID; BEGIN",
        (guint)(self->memory / 1024));

    if (sqlite3_open_v2("", &self->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK ||
        sqlite3_exec(self->database, setup, NULL, NULL, NULL) != SQLITE_OK)
        return fail(self, error);
    for (int i = 0; i < STATEMENTS; i++) {
        if (sqlite3_prepare_v2(self->database, sql[i], -1, &self->statements[i], NULL) != SQLITE_OK)
            return fail(self, error);
    }
    return TRUE;
}

static gboolean change(DrvSpool *self, Statement which, const void *key, gsize key_length, const GByteArray *value,
                       GError **error)
{
    sqlite3_stmt *statement = self->statements[which];

    if (key)
        sqlite3_bind_blob64(statement, 1, key, key_length, SQLITE_STATIC);
    if (value)
        sqlite3_bind_blob64(statement, 2, value->data, value->len, SQLITE_STATIC);
    gboolean ok = sqlite3_step(statement) == SQLITE_DONE || fail(self, error);
    sqlite3_reset(statement);
    return ok;
}

gboolean drv_spool_put(DrvSpool *self, const void *key, gsize key_length, const GByteArray *value, GError **error)
{
    DRV_GUARD(&self->mutex);
    if ((!self->database && !open_database(self, error)) || !change(self, INSERT, key, key_length, value, error))
        return FALSE;
    if (sqlite3_changes(self->database) == 0)
        return change(self, UPDATE, key, key_length, value, error);
    self->count++;
    return TRUE;
}

guint64 drv_spool_count(const DrvSpool *self)
{
    return self->count;
}

static GBytes *column(sqlite3_stmt *row, int index)
{
    const void *data = sqlite3_column_blob(row, index);

    return g_bytes_new(data, sqlite3_column_bytes(row, index));
}

gboolean drv_spool_get(DrvSpool *self, const void *key, gsize key_length, GBytes **value, GError **error)
{
    DRV_GUARD(&self->mutex);
    sqlite3_stmt *query = self->statements[FIND];

    *value = NULL;
    if (self->count == 0)
        return TRUE;
    sqlite3_bind_blob64(query, 1, key, key_length, SQLITE_STATIC);
    int result = sqlite3_step(query);
    gboolean ok = result == SQLITE_ROW || result == SQLITE_DONE || fail(self, error);
    *value = result == SQLITE_ROW ? column(query, 0) : NULL;
    sqlite3_reset(query);
    return ok;
}

gboolean drv_spool_remove(DrvSpool *self, const void *key, gsize key_length, GError **error)
{
    DRV_GUARD(&self->mutex);
    if (self->count == 0)
        return TRUE;
    if (!change(self, REMOVE, key, key_length, NULL, error))
        return FALSE;
    self->count -= sqlite3_changes(self->database);
    return TRUE;
}

/* Reads values from the key `next` on, as long as keys share its first `length` bytes. After a full batch, `next` is
 * the key to go on from. */
static gboolean read_batch(DrvSpool *self, GString *next, gsize length, GPtrArray *values, GError **error)
{
    DRV_GUARD(&self->mutex);
    sqlite3_stmt *query = self->statements[FROM];
    int result = SQLITE_DONE;

    if (self->count == 0)
        return TRUE;
    sqlite3_bind_blob64(query, 1, next->str, next->len, SQLITE_TRANSIENT);
    while (values->len < BATCH && (result = sqlite3_step(query)) == SQLITE_ROW) {
        const char *key = sqlite3_column_blob(query, 0) ?: "";
        gsize key_length = sqlite3_column_bytes(query, 0);
        if (key_length < length || memcmp(key, next->str, length) != 0)
            break;
        g_ptr_array_add(values, column(query, 1));
        if (values->len == BATCH)
            g_string_append_c(g_string_append_len(g_string_truncate(next, 0), key, (gssize)key_length), 0);
    }
    gboolean ok = result == SQLITE_ROW || result == SQLITE_DONE || fail(self, error);
    sqlite3_reset(query);
    return ok;
}

gboolean drv_spool_each_with_prefix(DrvSpool *self, const void *prefix, gsize length, DrvSpoolVisit visit,
                                    gpointer data, GError **error)
{
    g_autoptr(GString) next = g_string_new_len(prefix, (gssize)length);

    for (;;) {
        g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        if (!read_batch(self, next, length, values, error))
            return FALSE;
        for (guint i = 0; i < values->len; i++) {
            if (!visit(values->pdata[i], data, error))
                return FALSE;
        }
        if (values->len < BATCH)
            return TRUE;
    }
}

GBytes *drv_spool_pop_last(DrvSpool *self, GError **error)
{
    sqlite3_stmt *query = self->statements[DESCENDING];
    gboolean found = sqlite3_step(query) == SQLITE_ROW || fail(self, error);
    g_autoptr(GBytes) key = found ? column(query, 0) : NULL;
    g_autoptr(GBytes) value = found ? column(query, 1) : NULL;

    sqlite3_reset(query);
    if (!found || !change(self, REMOVE, g_bytes_get_data(key, NULL) ?: "", g_bytes_get_size(key), NULL, error))
        return NULL;
    self->count--;
    return g_steal_pointer(&value);
}

gboolean drv_spool_each(DrvSpool *self, DrvSpoolVisit visit, gpointer data, GError **error)
{
    sqlite3_stmt *query = self->statements[ASCENDING];
    gboolean ok = TRUE;

    for (guint64 i = 0; ok && i < self->count; i++) {
        g_autoptr(GBytes) value = sqlite3_step(query) == SQLITE_ROW ? column(query, 1) : NULL;
        ok = value ? visit(value, data, error) : fail(self, error);
    }
    sqlite3_reset(query);
    return ok;
}

gboolean drv_spool_take(DrvSpool *self, gsize bytes, DrvSpoolVisit visit, gpointer data, GError **error)
{
    sqlite3_stmt *query = self->statements[ASCENDING];
    g_autoptr(GBytes) last_key = NULL;
    gboolean ok = TRUE;

    for (gsize taken = 0; ok && !last_key;) {
        g_autoptr(GBytes) value = sqlite3_step(query) == SQLITE_ROW ? column(query, 1) : NULL;
        ok = value ? visit(value, data, error) : fail(self, error);
        taken += value ? g_bytes_get_size(value) : 0;
        if (ok && (--self->count == 0 || taken >= bytes))
            last_key = column(query, 0);
    }
    sqlite3_reset(query);
    return ok &&
           change(self, REMOVE_UP_TO, g_bytes_get_data(last_key, NULL) ?: "", g_bytes_get_size(last_key), NULL, error);
}

gboolean drv_spool_clear(DrvSpool *self, GError **error)
{
    if (self->count > 0 && !change(self, CLEAR, NULL, 0, NULL, error))
        return FALSE;
    self->count = 0;
    return TRUE;
}
