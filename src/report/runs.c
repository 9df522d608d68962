#include "report/runs.h"

#include "base/context.h"
#include "base/path.h"
#include "report/formats/format.h"

#define FILE_NAME "runs.json"
#define MAX_RUNS 20

static const DrvFormat format = {"drover-runs", 1};

json_t *drv_runs_load(DrvStateFolder *folder, GError **error)
{
    g_autoptr(DrvEntry) file = drv_state_folder_find(folder, FILE_NAME, error);
    json_t *record = file ? drv_document_load(folder->storage, file, &format, error) : NULL;

    if (file && !record)
        g_prefix_error(error, "cannot read %s%s: ", folder->storage->url, file->path);
    return record;
}

static const char *outcome_of(const DrvFinishedRun *run, const DrvReport *report)
{
    if (report->errors == 0 && drv_error_is(run->ending, DRV_ERROR_CANCELLED) && drv_is_out_of_time())
        return "stopped";
    if (run->ending || report->errors > 0)
        return "failed";
    return report->differences > 0 ? "different" : "done";
}

/* It names no file, so it may be as open as a marker. */
static json_t *describe(const DrvFinishedRun *run, const DrvReport *report)
{
    g_autofree char *source = drv_storage_url(run->source.storage, run->source.path);
    g_autofree char *started = drv_report_time(run->started), *finished = drv_report_time(g_get_real_time());

    return json_pack("{s:s, s:s, s:o, s:b, s:s, s:s, s:o, s:o, s:I, s:I, s:I, s:I}", "command", run->command, "outcome",
                     outcome_of(run, report), "source", drv_json_text(source), "filtered", run->is_filtered, "started",
                     started, "finished", finished, "user", drv_json_text(g_get_user_name()), "host",
                     drv_json_text(g_get_host_name()), "files_copied", (json_int_t)report->files_copied, "bytes_copied",
                     (json_int_t)report->bytes_copied, "files_deleted", (json_int_t)report->files_deleted, "errors",
                     (json_int_t)report->errors + (run->ending && !drv_is_out_of_time()));
}

/* Takes `run`. */
static json_t *with_run(const json_t *earlier, json_t *run)
{
    const json_t *before = json_object_get(earlier, "runs");
    gboolean is_done = g_str_equal(drv_json_get_text(run, "outcome"), "done");
    json_t *runs = json_pack("[o]", run);

    for (gsize i = 0; i < MIN(json_array_size(before), MAX_RUNS - 1); i++)
        json_array_append(runs, json_array_get(before, i));
    return json_pack("{s:O?, s:o}", "success", is_done ? run : json_object_get(earlier, "success"), "runs", runs);
}

static gboolean save_in(DrvStateFolder *folder, const char *place, json_t *record, GError **error)
{
    guint32 mode = drv_state_folder_mode(folder);
    g_autofree char *path = drv_path_join(place, FILE_NAME);
    const DrvWriteSpec spec = {.path = path, .attributes.mode_limit = mode & 0666};

    if (drv_storage_can(folder->storage, place, DRV_CAP_DIRECTORIES) &&
        !drv_storage_mkdir_mode(folder->storage, place, mode, error))
        return FALSE;
    return drv_document_write(folder->storage, spec, &format, record, error);
}

/* Making the folder there changes the destination's mtime, which the run may have preserved. */
static gboolean save_inside(DrvStateFolder *folder, json_t *record, GError **error)
{
    g_autoptr(DrvEntry) before = drv_storage_stat(folder->storage, folder->destination, error);

    if (!before || !save_in(folder, folder->places[1], record, error))
        return FALSE;
    drv_storage_set_attributes(folder->storage, before->path,
                               &(DrvAttributes){.has_mtime = TRUE, .mtime = before->mtime}, NULL);
    return TRUE;
}

static gboolean add(const DrvFinishedRun *run, const DrvReport *report, GError **error)
{
    const DrvLocation *to = &run->destination;
    g_autoptr(DrvStateFolder) folder = drv_state_folder_new(to->storage, to->path, DRV_ENTRY_DIRECTORY);
    g_autoptr(json_t) earlier = drv_runs_load(folder, error);

    if (drv_error_is(*error, DRV_ERROR_MALFORMED))
        g_clear_error(error); /* it starts anew */
    if (*error)
        return FALSE;
    g_autoptr(json_t) record = with_run(earlier, describe(run, report));
    folder->mode = drv_state_folder_mode(folder);
    if (save_in(folder, folder->places[0], record, error))
        return TRUE;
    if (!folder->places[1] || !drv_error_is(*error, DRV_ERROR_DENIED))
        return FALSE;
    g_clear_error(error);
    return save_inside(folder, record, error);
}

void drv_runs_add(const DrvFinishedRun *run, DrvReport *report)
{
    gboolean has_worked = report->files_copied + report->files_failed + report->files_deleted > 0;
    gboolean has_failed = run->ending || report->errors > 0;
    g_autoptr(GError) error = NULL;

    if (has_failed && (!has_worked || drv_error_is(run->ending, DRV_ERROR_UNREACHABLE) ||
                       drv_error_is(run->ending, DRV_ERROR_LOCKED)))
        return;
    DRV_GRACE_SCOPE();
    if (!add(run, report, &error) && !drv_error_is(error, DRV_ERROR_CANCELLED))
        drv_warn("drover status will not show this run: %s", error->message);
}
