/* A .jsonl or .csv report, as verify --against reads it. */
#include "fuzz.h"

#include "base/lines.h"
#include "base/path.h"
#include "report/formats/reader.h"

static gboolean on_row(const DrvReportRow *row, G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    g_assert(*row->path && drv_path_is_relative(row->path));
    return TRUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(DrvReportReader) reader = drv_report_reader_new(on_row, NULL);
    g_auto(DrvLines) lines = {.visit = drv_report_reader_take, .data = reader};
    g_autoptr(GError) error = NULL;

    if (drv_lines_feed(&lines, data, size, &error) && drv_lines_finish(&lines, &error))
        drv_report_reader_finish(reader, &error);
    return 0;
}
