#include "copy/report_rows.h"

#include "base/path.h"
#include "copy/findings.h"
#include "storage/whole_file.h"

static DrvReportRow row_at(const DrvRun *run, DrvRowStatus status, const char *path, DrvEntryType type)
{
    gboolean is_directory = type == DRV_ENTRY_DIRECTORY;
    const char *root = is_directory ? "." : drv_path_name(run->destination_root);

    return (DrvReportRow){status, is_directory ? DRV_ROW_DIRECTORY : DRV_ROW_FILE, .path = *path ? path : root};
}

/* A selection may take a file from anywhere, which then goes by its whole path. */
static DrvReportRow file_row(const DrvRun *run, DrvRowStatus status, const DrvAction *action)
{
    DrvReportRow row = row_at(run, status, action->path, DRV_ENTRY_FILE);
    const char *below = run->source_root ? drv_path_below(run->source_root, action->source.path) : NULL;
    const char *source_path = !below ? action->source.path : *below ? below : action->source.name;

    row.source_path = g_strcmp0(source_path, row.path) != 0 ? source_path : NULL;
    row.source = DRV_ROW_SIZE(drv_action_bytes(action));
    return row;
}

/* For the few files whose checksum the work itself did not give. */
static void look_up(DrvRun *run, const DrvAction *action, DrvStorage *storage, const char *path, DrvRowSide *side)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, &error);
    guint32 crc = 0;

    if (entry && drv_storage_crc(storage, entry, &crc, &error))
        *side = DRV_ROW_CHECKED(entry->size, crc);
    else
        drv_run_fail(run, action->path, "get the checksum of", storage, path, &error);
}

void drv_rows_note_copied(DrvRun *run, const DrvAction *action, const DrvPublication *publication)
{
    if (!drv_report_wants_rows(run->report))
        return;
    DrvReportRow row = file_row(run, DRV_ROW_COPIED, action);
    g_autofree char *destination = drv_run_destination(run, action->path);

    if (publication) {
        row.destination = DRV_ROW_CHECKED(publication->size, publication->crc);
        if (!publication->has_crc) {
            row.destination.has_crc = false;
            look_up(run, action, run->to, destination, &row.destination);
        }
        if (action->origin.conversion == DRV_AS_IS)
            row.source = row.destination;
        else if (action->origin.conversion == DRV_RECODED)
            look_up(run, action, action->source.storage, action->source.path, &row.source);
        row.note = publication->is_open       ? "the source was open for writing"
                   : publication->is_doubtful ? "unverified: a store had no checksum to compare"
                                              : NULL;
    }
    drv_report_row(run->report, &row);
}

void drv_rows_note_compared(DrvRun *run, const DrvAction *action, const DrvComparison *found)
{
    if (!drv_report_wants_rows(run->report))
        return;
    gboolean is_same = !found || found->difference == DRV_SAME;
    DrvRowStatus status = !is_same ? DRV_ROW_DIFFERENT : drv_run_compares(run) ? DRV_ROW_EQUAL : DRV_ROW_UNCHANGED;
    DrvEquality equality = drv_equality_for(run, &action->source, &action->destination);
    gboolean is_by_crc = found && (equality == DRV_EQUAL_BY_CHECKSUM || equality == DRV_EQUAL_BY_READING);
    DrvReportRow row = file_row(run, status, action);

    row.destination = DRV_ROW_SIZE(action->destination.size);
    if (action->origin.conversion == DRV_RECODED && is_same) {
        look_up(run, action, action->source.storage, action->source.path, &row.source);
        look_up(run, action, run->to, action->destination.path, &row.destination);
    } else if (action->origin.conversion == DRV_AS_IS && is_by_crc && found->difference != DRV_OTHER_SIZE) {
        row.source = DRV_ROW_CHECKED(found->sizes[0], found->crcs[0]);
        row.destination = DRV_ROW_CHECKED(found->sizes[1], found->crcs[1]);
    }
    if (is_same && found && found->source_is_open)
        row.note = "the source was open for writing";
    drv_report_row(run->report, &row);
}

void drv_rows_note_problem(DrvRun *run, const DrvAction *action, DrvRowStatus status)
{
    if (!drv_report_wants_rows(run->report))
        return;
    const DrvReportRow row = file_row(run, status, action);
    drv_report_row(run->report, &row);
}

void drv_rows_note_directory(DrvRun *run, const DrvAction *action)
{
    DrvRowStatus status = drv_run_compares(run)     ? DRV_ROW_EQUAL
                          : action->has_destination ? DRV_ROW_UNCHANGED
                                                    : DRV_ROW_COPIED;
    const DrvReportRow row = row_at(run, status, action->path, DRV_ENTRY_DIRECTORY);

    if (*action->path)
        drv_report_row(run->report, &row);
}

void drv_rows_note_deleted(DrvRun *run, const char *path, DrvEntryType type)
{
    const DrvReportRow row = row_at(run, DRV_ROW_DELETED, path, type);

    drv_report_row(run->report, &row);
}

void drv_rows_note_left_out(DrvRun *run, const char *path, const DrvEntry *source, const char *why)
{
    DrvReportRow row = row_at(run, DRV_ROW_LEFT_OUT, path, source->type);

    row.note = why;
    if (source->type == DRV_ENTRY_FILE)
        row.source = DRV_ROW_SIZE(source->size);
    drv_report_row(run->report, &row);
}
