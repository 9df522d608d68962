/* What exports and backups hold: a record (its key's length, its key, its value), an index, and a manifest. */
#include "fuzz.h"

#include "hbase/repository/index.h"
#include "hbase/repository/manifest.h"
#include "hbase/client/schema.h"
#include "hbase/files/export_record.h"

static gboolean use_cell(const DrvCell *cell, gpointer block, G_GNUC_UNUSED GError **error)
{
    g_assert(drv_cell_is_valid(cell));
    drv_cell_append(cell, DRV_TAGS_MOB, block);
    return TRUE;
}

static void read_record(DrvSlice value)
{
    g_autoptr(GByteArray) block = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    guint64 length = 0;
    DrvSlice key;

    if (drv_slice_take_number(&value, 4, &length) && drv_slice_take(&value, length, &key))
        g_assert(drv_export_record_read(key, value, DRV_CELLS_PUTS_FIRST, use_cell, block, &error) != (error != NULL));
}

static void read_manifest(DrvSlice text)
{
    g_autoptr(json_t) document = json_loadb((const char *)text.data, text.length, 0, NULL);
    g_autoptr(DrvBackupManifest) manifest =
        drv_backup_manifest_new(&(DrvFolder){.path = "/"}, drv_json_get_text(document, "id") ?: "");

    json_decref(
        drv_document_parse_checked(&(DrvFormat){"drover-hbase-backup", 3}, (const char *)text.data, text.length, NULL));
    if (!drv_backup_manifest_read(manifest, document, NULL))
        return;
    drv_message_free(drv_schema_to_message(manifest->schema, "t"));
    for (guint i = 0; i <= manifest->splits->len; i++)
        g_assert(drv_key_is_before(drv_backup_manifest_range(manifest, i).start,
                                   drv_backup_manifest_range(manifest, i).end));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    DrvSlice input = {data, size}, rest = input;

    for (DrvIndexEntry entry; drv_index_take(&rest, &entry);)
        g_free(drv_key_describe(entry.key));
    read_record(input);
    read_manifest(input);
    return 0;
}
