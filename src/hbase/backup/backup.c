#include "hbase/backup/backup.h"

#include "hbase/backup/backup_scan.h"
#include "backup/calendar.h"
#include "hbase/backup/catalog.h"
#include "hbase/repository/repository.h"
#include "hbase/restore/restore_target.h"
#include "hbase/backup/shrink.h"
#include "hbase/files/access.h"
#include "hbase/report_rows.h"

#define WINDOW_OVERLAP_MS G_GINT64_CONSTANT(600000) /* for slow clocks, and for writes that were in flight */

typedef struct {
    DrvHbaseJob *job;
    const DrvBackupSpec *spec;
    DrvLocation root;
} Backup;

static gboolean is_full_due(const DrvBackupSpec *spec, const DrvBackupManifest *full)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    gint64 now = drv_now_ms();

    return (spec->full_every > 0 && now - full->started >= spec->full_every) ||
           (spec->full_on_day > 0 && full->started < drv_last_day_of_month(spec->full_on_day, now, zone));
}

/* The chain to add to, which is empty for a full backup. */
static GPtrArray *choose_chain(const Backup *self, DrvRepository *repo, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (self->spec->is_full || repo->ids->len == 0)
        return g_ptr_array_new();
    GPtrArray *chain = drv_repository_chain(repo, repo->ids->pdata[repo->ids->len - 1], &local);
    if (drv_is_damage(local)) {
        drv_warn("starting a new chain for %s, since the last is damaged: %s", repo->table, local->message);
        return g_ptr_array_new();
    }
    if (!chain)
        return drv_propagate_null(error, &local);
    gboolean is_foreign = !g_str_equal(((const DrvBackupManifest *)chain->pdata[0])->cluster, self->job->cluster_id);
    if (is_foreign)
        drv_warn("starting a new chain for %s, since the last is of another cluster", repo->table);
    if (is_foreign || is_full_due(self->spec, chain->pdata[0]))
        g_ptr_array_set_size(chain, 0);
    return chain;
}

/* Dropping a family, or lowering its VERSIONS or TTL, changes rows and leaves nothing for a window to find. */
static gboolean keeps_families(const DrvBackupManifest *parent, const json_t *schema)
{
    return json_equal(json_object_get(parent->schema, "families"), json_object_get(schema, "families"));
}

static gboolean describe_table(const DrvBackupScan *backup, GError **error)
{
    DrvBackupManifest *manifest = backup->manifest;
    g_autofree char *space = drv_table_namespace(manifest->table);
    g_autoptr(GPtrArray) regions = drv_hbase_table_regions(backup->table, TRUE, error);

    for (guint i = 1; regions && i < regions->len; i++)
        g_ptr_array_add(manifest->splits, g_bytes_ref(((DrvRegion *)regions->pdata[i])->start));
    manifest->cluster = g_strdup(backup->job->cluster_id);
    manifest->user = g_strdup(backup->job->hbase->login.user);
    manifest->namespace_settings = regions ? drv_admin_describe_namespace(backup->job->hbase, space, error) : NULL;
    if (regions && drv_error_is(*error, DRV_ERROR_DENIED))
        drv_error_set_hint(
            error, "the namespace's settings are backed up too, and reading them takes the right ADMIN on @%s", space);
    return manifest->namespace_settings != NULL;
}

static gboolean fill(DrvRepository *repo, const DrvBackupScan *backup, gboolean accepts_shrink, GError **error)
{
    DrvBackupManifest *manifest = backup->manifest;
    DrvHbaseJob *job = backup->job;

    if (!describe_table(backup, error) || !drv_backup_scan_run(backup, error)) {
        if (manifest->parent && drv_is_damage(*error) && !drv_error_hint(*error))
            drv_error_set_hint(error, "if an earlier backup is damaged, --full starts a new chain");
        DRV_GRACE_SCOPE();
        drv_repository_remove(repo, manifest->id, NULL);
        return FALSE;
    }
    manifest->finished = MAX(drv_now_ms(), manifest->started);
    if (!drv_shrink_hold(repo, manifest, error) || !drv_repository_commit(repo, manifest, error))
        return FALSE;
    job->backups++;
    job->rows += manifest->rows_stored;
    job->rows_deleted += manifest->rows_deleted;
    job->files += manifest->data->len + manifest->index->len;
    job->bytes += drv_backup_manifest_size(manifest);
    drv_catalog_print(job->report, "backup", manifest);
    drv_hbase_report_backup(job->report, DRV_FILES_WRITTEN, manifest->table, manifest);
    return drv_shrink_report(job, repo, manifest, accepts_shrink, error);
}

static void print_plan(DrvReport *report, const char *table, const DrvBackupManifest *planned)
{
    const char *kind = drv_backup_manifest_kind(planned);

    drv_report_result(report, "plan", json_pack("{s:s, s:s}", "table", table, "kind", kind), "%s  %s", table, kind);
}

static gboolean check_table(DrvHbaseTable *table, json_t *schema, GError **error)
{
    g_autoptr(GPtrArray) families = drv_schema_families(schema);

    return drv_restore_target_expect_finished(schema, error) && drv_hbase_expect_readable(table, families, error);
}

static DrvRepository *open_repository(const Backup *self, const char *table, GError **error)
{
    if (self->job->dry_run)
        return drv_repository_open(&self->root, table, FALSE, error);
    return drv_repository_open_for_backup(&self->root, table, self->job->group, error);
}

static gboolean back_up_table(const char *name, gpointer data, GError **error)
{
    Backup *self = data;
    DrvHbaseJob *job = self->job;
    g_autoptr(DrvHbaseTable) table = drv_hbase_table_new(job->hbase, name);
    g_autoptr(json_t) schema = drv_admin_describe(table, error);
    g_autoptr(DrvRepository) repo =
        schema && check_table(table, schema, error) ? open_repository(self, name, error) : NULL;
    g_autoptr(GPtrArray) chain = repo ? choose_chain(self, repo, error) : NULL;

    if (!chain)
        return FALSE;
    const DrvBackupManifest *parent = chain->len > 0 ? chain->pdata[chain->len - 1] : NULL;
    gboolean is_window = self->spec->is_window && parent && keeps_families(parent, schema);
    if (job->dry_run) {
        print_plan(job->report, name,
                   &(DrvBackupManifest){.parent = parent ? parent->id : NULL, .is_exact = !is_window});
        return TRUE;
    }
    g_autoptr(DrvBackupManifest) manifest = drv_repository_begin(repo, error);
    if (!manifest)
        return FALSE;
    if (parent) {
        manifest->parent = g_strdup(parent->id);
        manifest->rows = parent->rows;
        manifest->has_empty_qualifiers = parent->has_empty_qualifiers;
        manifest->has_history = parent->has_history;
        manifest->family_rows = is_window ? json_incref(parent->family_rows) : NULL;
    }
    manifest->is_exact = !is_window;
    manifest->schema = json_incref(schema);
    const DrvBackupScan backup = {.job = job,
                                  .table = table,
                                  .chain = chain,
                                  .manifest = manifest,
                                  .format = {.layout = self->spec->codec ? DRV_SEQUENCE_BLOCK : DRV_SEQUENCE_PLAIN,
                                             .codec = self->spec->codec,
                                             .file_size = job->file_size},
                                  .window_start = is_window ? MAX(parent->started - WINDOW_OVERLAP_MS, 0) : 0};
    return fill(repo, &backup, self->spec->accepts_shrink, error);
}

gboolean drv_hbase_backup(DrvHbaseJob *job, const DrvBackupSpec *spec, GError **error)
{
    g_auto(DrvLocation) root = {0};

    if (!drv_location_open(&root, spec->url, DRV_BARE_IS_LOCAL, job->conf, error))
        return FALSE;
    if (!drv_folder_check_group(&(DrvFolder){.storage = root.storage, .path = root.path, .group = job->group}, error) ||
        !drv_hbase_job_connect(job, error))
        return FALSE;
    gboolean is_single = drv_selector_is_single(spec->selector);
    g_autoptr(GPtrArray) tables =
        is_single ? g_ptr_array_new_with_free_func(g_free) : drv_hbase_list_all_tables(job->hbase, error);
    if (!tables)
        return FALSE;
    if (is_single)
        g_ptr_array_add(tables, drv_table_name_parse(spec->selector, NULL));
    else
        drv_shrink_report_dropped(job, &root, spec->selector, tables, spec->accepts_shrink);
    return drv_hbase_job_each_table(job, tables, spec->selector, "back up", back_up_table, &(Backup){job, spec, root},
                                    error);
}
