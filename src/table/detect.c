#include "table/table.h"

#include "base/path.h"
#include "table/files.h"

static gboolean note_metadata_file(const DrvEntry *entry, gpointer is_found, G_GNUC_UNUSED GError **error)
{
    *(gboolean *)is_found |= strstr(entry->name, ".metadata.json") != NULL;
    return TRUE;
}

/* Delta and Hudi can keep Iceberg metadata as a second view of their files, so Iceberg comes last. */
gboolean drv_table_detect(DrvLocation directory, DrvTableFormat *format, GError **error)
{
    static const struct {
        const char *folder;
        DrvTableFormat format;
    } marks[] = {
        {"_delta_log", DRV_FORMAT_DELTA}, {".hoodie", DRV_FORMAT_HUDI}, {"_spark_metadata", DRV_FORMAT_SPARK_STREAM}};
    gboolean has_metadata = FALSE;

    for (gsize i = 0; i < G_N_ELEMENTS(marks); i++) {
        g_autofree char *path = drv_path_join(directory.path, marks[i].folder);
        g_autoptr(DrvEntry) entry = drv_storage_find(directory.storage, path, error);
        if (*error)
            return drv_table_fail_reading(directory, "", error);
        *format = marks[i].format;
        if (entry && entry->type == DRV_ENTRY_DIRECTORY)
            return TRUE;
    }
    if (!drv_table_list(directory, "metadata", note_metadata_file, &has_metadata, error))
        return FALSE;
    *format = has_metadata ? DRV_FORMAT_ICEBERG : DRV_FORMAT_NONE;
    return TRUE;
}
