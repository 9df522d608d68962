#include "hbase/bulk/staging.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hbase/bulk/bulk_writer.h"
#include "hbase/bulk/loader.h"
#include "hbase/files/access.h"

#define STAGING_KEY "hbase.fs.tmp.dir"
#define LOCKS "_lock"

static gboolean open_place(DrvHbaseJob *job, GError **error)
{
    g_autofree char *usual = g_strdup_printf("/user/%s/hbase-staging", job->hbase->login.user);
    const char *url = job->staging ?: drv_conf_get(job->conf, STAGING_KEY) ?: usual;

    if (job->staging_place.storage ||
        drv_location_open(&job->staging_place, url, DRV_BARE_IS_DEFAULT_FS, job->conf, error))
        return TRUE;
    g_prefix_error(error, "cannot keep HFiles in %s: ", url);
    return drv_hint(error, "give --staging URL, on HBase's own file system");
}

gboolean drv_bulk_check(DrvHbaseJob *job, json_t *schema, GError **error)
{
    g_autoptr(GPtrArray) folders = drv_bulk_family_folders(schema, error);
    return folders && open_place(job, error);
}

static gboolean write_and_load(DrvHbaseJob *job, DrvHbaseTable *table, json_t *schema, DrvWork work, json_t *identity,
                               const DrvFolder *folder, GError **error)
{
    g_autoptr(GPtrArray) files = drv_files_new();
    g_autoptr(DrvProgress) progress = identity ? drv_progress_find(folder, identity, error) : NULL;

    if (*error || !drv_folder_provide_subfolders(folder, work.subfolders, progress ? NULL : work.is_output, error))
        return FALSE;
    if (!progress && identity)
        progress = drv_progress_begin(folder, identity, NULL, error);
    else if (!progress)
        drv_progress_remove(folder, error);
    if (*error)
        return FALSE;
    work.progress = progress;

    g_autoptr(json_t) answers = drv_work_run(job, &work, folder, files, error);
    return answers && drv_failpoint("hbase-staged", error) && drv_bulk_load(job, table, schema, folder, files, error);
}

static gboolean remove_unless_lock(const DrvEntry *entry, G_GNUC_UNUSED gpointer data, GError **error)
{
    return g_str_equal(entry->name, LOCKS) || drv_storage_remove_tree(entry->storage, entry->path, error);
}

gboolean drv_bulk_run(DrvHbaseJob *job, DrvHbaseTable *table, json_t *schema, const DrvWork *work, json_t *identity,
                      GError **error)
{
    g_autoptr(GPtrArray) families = drv_bulk_family_folders(schema, error);
    if (!families || !open_place(job, error))
        return FALSE;
    const DrvLocation place = job->staging_place;

    /* Hadoop takes no colon in a path. */
    g_autofree char *name = g_strdelimit(g_strdup_printf("drover-%s-%s", job->cluster_id, table->name), ":/", '=');
    g_autofree char *path = drv_path_join(place.path, name), *locks = drv_path_join(path, LOCKS);
    DrvFolder folder = {.storage = place.storage, .path = path};
    g_autoptr(DrvLock) lock = drv_folder_create(&folder, error) ? drv_lock_acquire(place.storage, locks, error) : NULL;
    if (!lock)
        return drv_prefix(error, "cannot keep HFiles in %s%s: ", place.storage->url, place.path);
    folder.lock = lock;

    DrvWork staged = *work;
    staged.subfolders = families;
    staged.is_output = drv_bulk_is_output;
    staged.extra_memory += drv_bulk_writer_memory(schema);
    if (!write_and_load(job, table, schema, staged, identity, &folder, error))
        return FALSE;
    if (!drv_storage_list_in_order(place.storage, path, remove_unless_lock, NULL, error))
        return drv_folder_prefix_error(&folder, "", error);
    g_clear_pointer(&lock, drv_lock_release);
    drv_storage_remove(place.storage, locks, DRV_ENTRY_DIRECTORY, NULL); /* unless the next run has come */
    drv_storage_remove(place.storage, path, DRV_ENTRY_DIRECTORY, NULL);
    return TRUE;
}
