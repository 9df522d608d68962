/* A snapshot's two files: the length of its description in one byte, that, and its manifest. */
#include "fuzz.h"

#include "base/path.h"
#include "hbase/snapshot/snapshot.h"

static gboolean is_first_region(DrvKeyRange region, G_GNUC_UNUSED DrvSlice family, G_GNUC_UNUSED gconstpointer data)
{
    return region.start.length == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    DrvSlice manifest = {data, size}, description;
    g_autoptr(GError) error = NULL;
    guint64 length = 0;

    if (!drv_slice_take_number(&manifest, 1, &length) || !drv_slice_take(&manifest, length, &description))
        return 0;
    g_autoptr(DrvHbaseSnapshot) snapshot = drv_hbase_snapshot_parse(description, manifest, &error);
    g_assert(!snapshot != !error);
    if (!snapshot)
        return 0;
    for (guint i = 0; i < snapshot->files->len; i++)
        g_assert(drv_path_is_relative(((const DrvStoreFile *)snapshot->files->pdata[i])->path));

    g_autoptr(json_t) schema = drv_schema_from_message(snapshot->manifest->table_schema);
    drv_hbase_snapshot_set_schema(snapshot, schema);
    drv_hbase_snapshot_rename(snapshot, "other");
    drv_hbase_snapshot_narrow(snapshot, is_first_region, NULL);
    g_bytes_unref(drv_hbase_snapshot_pack(snapshot->manifest));
    return 0;
}
