#include "hbase/export/export_folder.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hbase/repository/manifest.h"
#include "hbase/files/access.h"
#include "hbase/files/checked_json.h"
#include "hbase/files/pending.h"
#include "hbase/report_rows.h"

#define SIDECAR "_drover.json"
#define SUCCESS "_SUCCESS"
#define MARKS_SUCCESS "mapreduce.fileoutputcommitter.marksuccessfuljobs"
#define UNFINISHED "_unfinished"
#define UNFINISHED_FILE "export" /* keeps that directory in being on an object store */

static const DrvFormat sidecar_format = {"drover-hbase-export", 1};

static gboolean check_exists(DrvStorage *storage, const char *path, gboolean *exists, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, &local);

    *exists = entry != NULL;
    return entry || drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
}

static gboolean refuse_existing(const DrvLocation *place, GError **error)
{
    drv_error_set(error, DRV_ERROR_EXISTS, "the output directory %s%s already exists", place->storage->url,
                  place->path);
    return drv_hint(error, "name a new directory, as for stock Export");
}

static gboolean expect_unused(const DrvLocation *place, const char *unfinished, gboolean *is_rerun, GError **error)
{
    gboolean exists = FALSE;

    if (!check_exists(place->storage, place->path, &exists, error) ||
        (exists && !check_exists(place->storage, unfinished, is_rerun, error)))
        return drv_prefix(error, "%s%s: ", place->storage->url, place->path);
    return !exists || *is_rerun || refuse_existing(place, error);
}

/* Another export may have begun and finished between our look and our lock. Its work is not ours to clear. */
static gboolean expect_no_other_export(const DrvLocation *place, GError **error)
{
    g_autofree char *path = drv_path_join(place->path, SUCCESS);
    gboolean exists = FALSE;

    return check_exists(place->storage, path, &exists, error) && (!exists || refuse_existing(place, error));
}

static gboolean is_summary(const char *name)
{
    return g_str_equal(name, SIDECAR) || g_str_equal(name, SUCCESS);
}

static gboolean is_ours(const char *name)
{
    return g_str_has_prefix(name, DRV_PART_PREFIX) || g_str_has_prefix(name, DRV_SCRATCH_PREFIX) || is_summary(name);
}

static gboolean is_not_a_lock_file(const char *name)
{
    return g_str_equal(name, UNFINISHED_FILE) || g_str_has_prefix(name, DRV_SCRATCH_PREFIX);
}

gboolean drv_export_write_part(const DrvWorkItem *item, gpointer plan, GError **error)
{
    const DrvExportPlan *self = plan;
    g_autoptr(DrvPartWriter) out = drv_part_writer_new(item->folder, item->index, &self->format, item->files);

    return drv_part_writer_begin(out, error) && self->fill(item, out, self->data, error) &&
           drv_part_writer_finish(out, error);
}

/* Has the folder hold only what the progress accounts for, once the work has begun. That stays NULL if there is too
 * little work to record. */
static gboolean prepare(const DrvFolder *folder, const DrvFolder *state, const DrvExportPlan *plan, DrvWork *work,
                        GError **error)
{
    work->progress = plan->identity ? drv_progress_find(state, plan->identity, error) : NULL;
    if (*error || !drv_folder_clear(folder, work->progress ? is_summary : is_ours, error))
        return FALSE;
    if (!drv_folder_provide_subfolders(folder, work->subfolders, work->progress ? NULL : work->is_output, error))
        return FALSE;
    if (work->progress) {
        drv_warn("going on with the unfinished files in %s%s; to start over, remove that directory",
                 folder->storage->url, folder->path);
        work->inputs = plan->keeps_inputs ? work->progress->plan : work->inputs;
        return json_is_array(work->inputs) || drv_fail(error, DRV_ERROR_MALFORMED, "its plan is not valid");
    }
    if (!plan->identity || json_array_size(work->inputs) < 2)
        return drv_progress_remove(state, error);
    work->progress = drv_progress_begin(state, plan->identity, plan->keeps_inputs ? work->inputs : NULL, error);
    return work->progress != NULL;
}

static gboolean write_files(DrvHbaseJob *job, const DrvFolder *folder, const DrvFolder *state,
                            const DrvExportPlan *plan, GError **error)
{
    g_autoptr(GPtrArray) files = drv_files_new();
    DrvWork work = plan->work;

    if (!work.run) {
        work.run = drv_export_write_part;
        work.data = (gpointer)plan;
        work.is_output = is_ours;
    }
    gboolean is_ready = prepare(folder, state, plan, &work, error);
    G_GNUC_UNUSED g_autoptr(DrvProgress) progress = work.progress;
    g_autoptr(json_t) answers = is_ready ? drv_work_run(job, &work, folder, files, error) : NULL;
    if (!answers)
        return FALSE;
    job->files = files->len;
    job->bytes = drv_files_size(files);

    /* _SUCCESS comes last, since other jobs wait for it. */
    g_autoptr(json_t) sidecar = json_pack("{s:s, s:I, s:I, s:o}", "table", plan->table, "rows", (json_int_t)job->rows,
                                          "cells", (json_int_t)job->cells, "files", drv_files_to_json(files));
    if (!work.subfolders && !drv_checked_json_save(folder, SIDECAR, &sidecar_format, sidecar, error))
        return FALSE;
    if (!drv_folder_touch(folder, SUCCESS, error))
        return FALSE;
    drv_hbase_report_transfer(job, DRV_FILES_WRITTEN, plan->table, files);
    return TRUE;
}

static gboolean remove_unfinished(const DrvFolder *folder, const char *unfinished, GError **error)
{
    gboolean is_left = FALSE;

    if (drv_storage_remove(folder->storage, unfinished, DRV_ENTRY_DIRECTORY, error) &&
        check_exists(folder->storage, unfinished, &is_left, error) && is_left)
        drv_error_set(error, DRV_ERROR_FAILED, "cannot remove it");
    return *error ? drv_folder_prefix_error(folder, UNFINISHED, error) : drv_folder_flush(folder, error);
}

gboolean drv_export_folder_write(DrvHbaseJob *job, const DrvLocation *place, const DrvExportPlan *plan, GError **error)
{
    g_autofree char *unfinished = drv_path_join(place->path, UNFINISHED);
    DrvFolder folder = {.storage = place->storage, .path = place->path, .group = job->group};
    DrvFolder state = {.storage = place->storage, .path = unfinished};
    gboolean is_rerun = FALSE;

    if (!drv_folder_check_group(&folder, error) || !expect_unused(place, unfinished, &is_rerun, error))
        return FALSE;
    if (job->dry_run)
        return TRUE;
    /* Both directories at once, since a rerun would refuse the outer one alone. */
    if (!drv_folder_create(&state, error))
        return FALSE;
    g_autoptr(DrvLock) lock = drv_lock_acquire(place->storage, unfinished, error);
    if (!lock)
        return drv_folder_prefix_error(&folder, "", error);
    folder.lock = state.lock = lock;
    if (!is_rerun && !expect_no_other_export(place, error)) {
        g_clear_pointer(&lock, drv_lock_release);
        drv_storage_remove(place->storage, unfinished, DRV_ENTRY_DIRECTORY, NULL);
        return FALSE;
    }
    if (is_rerun) /* a store may not let us look for uploads, and then holds none of ours */
        drv_folder_remove_pending(&folder, NULL);
    if (!drv_folder_set_access(&folder, error) || !drv_folder_touch(&state, UNFINISHED_FILE, error))
        return FALSE;
    if (!write_files(job, &folder, &state, plan, error) || !drv_failpoint("hbase-committed", error))
        return FALSE;
    if (!drv_progress_remove(&state, error) || !drv_folder_clear(&state, is_not_a_lock_file, error))
        return FALSE;
    g_clear_pointer(&lock, drv_lock_release);
    return remove_unfinished(&folder, unfinished, error);
}

static gboolean has_entry(const GPtrArray *entries, const char *name)
{
    for (guint i = 0; i < entries->len; i++) {
        if (g_str_equal(((const DrvEntry *)entries->pdata[i])->name, name))
            return TRUE;
    }
    return FALSE;
}

static gboolean expect_whole_export(const GPtrArray *entries, GError **error)
{
    if (has_entry(entries, UNFINISHED)) {
        drv_error_set(error, DRV_ERROR_FAILED, "the export is unfinished");
        return drv_hint(error, "the command that began it will finish it");
    }
    if (has_entry(entries, DRV_MANIFEST_NAME)) {
        drv_error_set(error, DRV_ERROR_FAILED, "it is one backup of a chain, not an export");
        return drv_hint(error, "use drover hbase restore, which can also write an export");
    }
    return TRUE;
}

static gboolean add_visible(const DrvFolder *folder, const GPtrArray *entries, GPtrArray *files, GError **error)
{
    for (guint i = 0; i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        if (*entry->name == '_' || *entry->name == '.')
            continue;
        if (entry->type != DRV_ENTRY_FILE)
            return drv_fail(error, DRV_ERROR_FAILED, "it is not a file") ||
                   drv_folder_prefix_error(folder, entry->name, error);
        drv_files_add(files, entry->name, entry->size);
    }
    return TRUE;
}

static GPtrArray *files_of_sidecar(const DrvFolder *folder, guint present, GError **error)
{
    g_autoptr(json_t) sidecar = drv_checked_json_load(folder, SIDECAR, &sidecar_format, error);
    g_autoptr(GPtrArray) files = sidecar ? drv_files_from_json(json_object_get(sidecar, "files")) : NULL;

    if (sidecar && !files)
        drv_error_set(error, DRV_ERROR_MALFORMED, "its list of files is not valid");
    else if (files && !drv_files_expect(folder, files, error))
        return NULL;
    else if (files && files->len != present)
        drv_error_set(error, DRV_ERROR_MALFORMED, "it lists %u files, but the directory holds %u", files->len, present);
    else if (files)
        return g_steal_pointer(&files);
    drv_folder_prefix_error(folder, SIDECAR, error);
    return NULL;
}

GPtrArray *drv_export_folder_list(const DrvFolder *folder, DrvConf *conf, GError **error)
{
    g_autoptr(GPtrArray) entries = drv_storage_list_all(folder->storage, folder->path, error);
    g_autoptr(GPtrArray) files = drv_files_new();

    if (!entries || !expect_whole_export(entries, error)) {
        drv_folder_prefix_error(folder, "", error);
        return NULL;
    }
    if (!add_visible(folder, entries, files, error))
        return NULL;
    if (has_entry(entries, SIDECAR))
        return files_of_sidecar(folder, files->len, error);
    if (files->len == 0)
        return drv_fail_null(error, DRV_ERROR_NOT_FOUND, "%s%s holds no files", folder->storage->url, folder->path);
    if (!has_entry(entries, SUCCESS) && drv_conf_get_boolean(conf, MARKS_SUCCESS, TRUE)) {
        drv_error_set(error, DRV_ERROR_FAILED, "%s%s has no " SUCCESS ", so the export may lack rows",
                      folder->storage->url, folder->path);
        return drv_hint_null(error, "if you know that it is whole, give -D " MARKS_SUCCESS "=false");
    }
    return g_steal_pointer(&files);
}
