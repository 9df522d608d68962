/* An Iceberg table's metadata file, or a manifest list, a manifest or position deletes: scanned, and then rewritten. */
#include "fuzz.h"

#include "storage/local/local.h"
#include "table/iceberg/iceberg.h"

static void fuzz_avro(GBytes *file, DrvTableCopy *copy)
{
    static const DrvAvroVisit scans[] = {drv_iceberg_scan_list, drv_iceberg_scan_manifest};
    static const DrvAvroVisit edits[] = {drv_iceberg_relocate_list, drv_iceberg_relocate_manifest,
                                         drv_iceberg_relocate_deletes};

    for (gsize i = 0; i < G_N_ELEMENTS(scans); i++) {
        g_autoptr(GError) error = NULL;
        g_assert(drv_avro_file_read(file, scans[i], copy->source, &error) == !error);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(edits); i++) {
        g_autoptr(GByteArray) out = g_byte_array_new();
        g_autoptr(GError) error = NULL;
        if (!drv_avro_file_rewrite(file, edits[i], copy, drv_emit_to_array, out, &error))
            continue;
        g_autoptr(GBytes) rewritten = g_bytes_new(out->data, out->len);
        g_assert(drv_avro_file_read(rewritten, NULL, NULL, &error));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(DrvStorage) storage = drv_local_new();
    const DrvTablePlace place = {DRV_FORMAT_ICEBERG, {storage, "/t"}, .location = "file:///t"};
    g_autoptr(DrvTableState) state = drv_table_state_new(&place, &(DrvTableJob){.limits.memory = 1 << 26});
    g_autoptr(DrvSpool) sizes = drv_spool_new(DRV_TABLE_SPOOL_MEMORY);
    DrvTableCopy copy = {
        .source = state, .destination = {storage, "/dev/null"}, .location = "s3://b/t", .sizes = sizes};
    g_autoptr(GBytes) file = g_bytes_new(data, size);
    g_autoptr(GError) error = NULL;

    if (size > 0 && *data == 'O') {
        fuzz_avro(file, &copy);
        return 0;
    }
    g_autoptr(json_t) metadata = drv_iceberg_metadata_parse(file, &error);
    if (metadata && drv_iceberg_metadata_scan(state, metadata, &error))
        drv_iceberg_metadata_relocate(&copy, metadata);
    return 0;
}
