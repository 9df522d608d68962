/* The lines of a file backup's manifest, and the record of a point. */
#include "fuzz.h"

#include "backup/files/manifest.h"
#include "backup/files/row.h"
#include "base/path.h"

static gboolean check_row(const char *path, const char *members, G_GNUC_UNUSED gpointer data,
                          G_GNUC_UNUSED GError **error)
{
    g_auto(DrvFileRow) row = {0};

    g_assert(drv_path_is_relative(path));
    if (drv_file_row_parse(&row, members, NULL) && row.data)
        g_assert(drv_path_is_relative(row.data));
    g_free(drv_file_row_identity(members));
    return TRUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = size ? g_strndup((const char *)data, size) : g_strdup("");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(DrvFileIndex) index = drv_file_index_new(1 << 20);
    g_autoptr(GBytes) record = g_bytes_new(data, size);
    G_GNUC_UNUSED g_autoptr(DrvFilePoint) point = drv_file_point_parse("20260115T020000.000Z", record, NULL);
    g_autoptr(GError) error = NULL;

    for (char **line = lines; *line; line++) {
        drv_manifest_apply(index, *line, &error);
        g_clear_error(&error);
    }
    g_assert(drv_file_index_end_moves(index, &error) && drv_file_index_each(index, "", check_row, NULL, &error));
    return 0;
}
