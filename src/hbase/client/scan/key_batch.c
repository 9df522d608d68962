#include "hbase/client/scan/key_batch.h"

#include "base/units.h"

#define MAX_KEYS 1000
#define MAX_BYTES (256 * DRV_KIB)

gboolean drv_key_batch_add(DrvKeyBatch *self, DrvSlice key)
{
    if (!self->keys)
        self->keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_ptr_array_add(self->keys, g_bytes_new(key.data, key.length));
    self->bytes += key.length;
    return self->keys->len >= MAX_KEYS || self->bytes >= MAX_BYTES;
}

void drv_key_batch_clear(DrvKeyBatch *self)
{
    g_clear_pointer(&self->keys, g_ptr_array_unref);
    self->bytes = 0;
}

gboolean drv_scan_recent_keys(DrvHbaseTable *table, const DrvQuery *query, DrvKeyRange range, guint64 since,
                              DrvKeysVisit visit, gpointer data, GError **error)
{
    g_auto(DrvKeyBatch) batch = {0};
    DrvQuery keys_only = *query;

    keys_only.is_raw = keys_only.omits_values = TRUE;
    keys_only.versions = DRV_ALL_VERSIONS;
    g_autoptr(DrvScanner) scanner = drv_scanner_new(table, &keys_only, range);
    for (DrvRow *row = NULL; drv_scanner_next(scanner, &row, error);) {
        if (!row)
            return !batch.keys || visit(batch.keys, data, error);
        if (row->newest < since || !drv_key_batch_add(&batch, drv_row_key(row)))
            continue;
        if (!visit(batch.keys, data, error))
            break;
        drv_key_batch_clear(&batch);
    }
    return FALSE;
}
