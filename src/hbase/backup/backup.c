#include "hbase/backup/backup.h"

#include "hbase/backup/backup_scan.h"
#include "backup/calendar.h"
#include "hbase/backup/backup_snapshot.h"
#include "hbase/backup/catalog.h"
#include "hbase/client/admin/grants.h"
#include "hbase/repository/repository.h"
#include "hbase/restore/restore_target.h"
#include "hbase/backup/shrink.h"
#include "hbase/files/access.h"
#include "hbase/report_rows.h"

#define WINDOW_OVERLAP_MS G_GINT64_CONSTANT(600000) /* for slow clocks, and for writes that were in flight */

#define LONG_PAUSE_MS (3 * G_GINT64_CONSTANT(3600000))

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

/* The newest backup that is no snapshot, or NULL. One that cannot be read may be such a one. */
static const char *find_parent(DrvRepository *repo)
{
    for (guint i = repo->ids->len; i-- > 0;) {
        const DrvBackupManifest *manifest = drv_repository_load(repo, repo->ids->pdata[i], NULL);
        if (!manifest || !manifest->hfiles)
            return repo->ids->pdata[i];
    }
    return NULL;
}

/* The chain to add to, which is empty for a full backup. */
static GPtrArray *choose_chain(const Backup *self, DrvRepository *repo, GError **error)
{
    g_autoptr(GError) local = NULL;

    const char *parent = self->spec->is_full ? NULL : find_parent(repo);
    if (!parent)
        return g_ptr_array_new();
    GPtrArray *chain = drv_repository_chain(repo, parent, &local);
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

static gboolean read_grants(DrvHbaseTable *table, DrvBackupManifest *manifest, GError **error)
{
    g_autoptr(GError) local = NULL;

    manifest->grants = drv_admin_get_grants(table, &local);
    if (drv_error_is(local, DRV_ERROR_DENIED))
        drv_warn("the grants on %s are not backed up, since reading them takes the right ADMIN on it", table->name);
    else if (local && !drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local) || drv_prefix(error, "cannot read its grants: ");
    return TRUE;
}

static gboolean describe_table(DrvHbaseJob *job, DrvHbaseTable *table, DrvBackupManifest *manifest, GError **error)
{
    g_autofree char *space = drv_table_namespace(manifest->table);

    manifest->cluster = g_strdup(job->cluster_id);
    manifest->user = g_strdup(job->hbase->login.user);
    manifest->namespace_settings = drv_admin_describe_namespace(job->hbase, space, error);
    if (drv_error_is(*error, DRV_ERROR_DENIED))
        drv_error_set_hint(
            error, "the namespace's settings are backed up too, and reading them takes the right ADMIN on @%s", space);
    return manifest->namespace_settings && read_grants(table, manifest, error);
}

static gboolean abandon(DrvRepository *repo, const DrvBackupManifest *manifest)
{
    DRV_GRACE_SCOPE();
    drv_repository_remove(repo, manifest->id, NULL);
    return FALSE;
}

static gboolean commit(const Backup *self, DrvRepository *repo, DrvBackupManifest *manifest, GError **error)
{
    DrvHbaseJob *job = self->job;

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
    return drv_shrink_report(job, repo, manifest, self->spec->accepts_shrink, error);
}

static void print_plan(DrvReport *report, const char *table, const char *kind)
{
    drv_report_result(report, "plan", json_pack("{s:s, s:s}", "table", table, "kind", kind), "%s  %s", table, kind);
}

static DrvRepository *open_repository(const Backup *self, const char *table, GError **error)
{
    if (self->job->dry_run)
        return drv_repository_open(&self->root, table, FALSE, error);
    return drv_repository_open_for_backup(&self->root, table, self->job->group, error);
}

static gboolean back_up_snapshot(const Backup *self, DrvRepository *repo, DrvHbaseTable *table, GError **error)
{
    if (self->job->dry_run) {
        print_plan(self->job->report, table->name, "snapshot");
        return TRUE;
    }
    g_autoptr(DrvBackupManifest) manifest = drv_repository_begin(repo, error);
    if (!manifest)
        return FALSE;
    manifest->is_exact = TRUE;

    const DrvSnapshotBackup backup = {self->job, table, repo, manifest, self->spec->is_full};
    if (!describe_table(self->job, table, manifest, error) || !drv_backup_snapshot_run(&backup, error))
        return abandon(repo, manifest);
    return commit(self, repo, manifest, error);
}

/* One backup of rows, before and after it has its folder. */
typedef struct {
    const Backup *owner;
    DrvRepository *repo;
    DrvHbaseTable *table;
    json_t *schema;
    const GPtrArray *chain;
    const DrvBackupManifest *parent;
    gboolean is_window;

    DrvBackupManifest *manifest;
    DrvProgress *progress; /* NULL for a table of one region */
} RowBackup;

static void row_backup_clear(RowBackup *self)
{
    g_clear_pointer(&self->progress, drv_progress_free);
    g_clear_pointer(&self->manifest, drv_backup_manifest_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowBackup, row_backup_clear)

static json_t *identify(const RowBackup *self)
{
    const DrvHbaseJob *job = self->owner->job;
    const DrvCodec *codec = self->owner->spec->codec;

    return json_pack("{s:s, s:o, s:s?, s:b, s:s?, s:O}", "cluster", job->cluster_id, "user",
                     drv_json_text(job->hbase->login.user), "parent", self->parent ? self->parent->id : NULL, "window",
                     self->is_window, "codec", codec ? codec->name : NULL, "schema", self->schema);
}

/* Leaves the manifest NULL if there is nothing to go on with. The ranges stay as they were, whatever has split since.
 */
static gboolean resume(RowBackup *self, const json_t *identity, GError **error)
{
    self->manifest = drv_repository_resume(self->repo);
    self->progress = drv_progress_find(&self->manifest->folder, identity, error);

    const json_t *plan = self->progress ? self->progress->plan : NULL;
    if (!drv_backup_manifest_read_splits(self->manifest, json_object_get(plan, "splits"))) {
        row_backup_clear(self);
        return !*error;
    }
    self->manifest->started = CLAMP(drv_json_get_number(plan, "started"), 0, drv_now_ms());
    g_autofree char *started = drv_time_format(self->manifest->started);
    drv_warn("going on with the backup of %s that began at %s; its finished regions are not read again",
             self->table->name, started);
    return TRUE;
}

static gboolean begin(RowBackup *self, json_t *identity, GError **error)
{
    g_autoptr(GPtrArray) splits = drv_hbase_table_splits(self->table, error);

    self->manifest = splits ? drv_repository_begin(self->repo, error) : NULL;
    if (!self->manifest || splits->len == 0)
        return self->manifest != NULL;
    g_ptr_array_extend_and_steal(self->manifest->splits, g_steal_pointer(&splits));

    g_autoptr(json_t) plan = json_pack("{s:I, s:o}", "started", (json_int_t)self->manifest->started, "splits",
                                       drv_backup_manifest_splits_to_json(self->manifest));
    self->progress = drv_progress_begin(&self->manifest->folder, identity, plan, error);
    return self->progress != NULL;
}

static void inherit(const RowBackup *self)
{
    DrvBackupManifest *manifest = self->manifest;
    const DrvBackupManifest *parent = self->parent;

    manifest->is_exact = !self->is_window;
    manifest->schema = json_incref(self->schema);
    if (!parent)
        return;
    manifest->parent = g_strdup(parent->id);
    manifest->rows = parent->rows;
    manifest->has_empty_qualifiers = parent->has_empty_qualifiers;
    manifest->has_history = parent->has_history;
    manifest->family_rows = self->is_window ? json_incref(parent->family_rows) : NULL;
}

static gboolean fill(const RowBackup *self, GError **error)
{
    DrvHbaseJob *job = self->owner->job;
    const DrvCodec *codec = self->owner->spec->codec;
    const DrvBackupScan scan = {.job = job,
                                .table = self->table,
                                .chain = self->chain,
                                .manifest = self->manifest,
                                .format = {.layout = codec ? DRV_SEQUENCE_BLOCK : DRV_SEQUENCE_PLAIN,
                                           .codec = codec,
                                           .file_size = job->file_size},
                                .window_start = self->is_window ? MAX(self->parent->started - WINDOW_OVERLAP_MS, 0) : 0,
                                .progress = self->progress};

    inherit(self);
    if (describe_table(job, self->table, self->manifest, error) && drv_backup_scan_run(&scan, error))
        return commit(self->owner, self->repo, self->manifest, error);
    if (self->parent && drv_is_damage(*error) && !drv_error_hint(*error))
        drv_error_set_hint(error, "if an earlier backup is damaged, --full starts a new chain");
    if (self->progress && self->progress->has_records && !drv_is_damage(*error))
        return FALSE; /* the next run goes on from there */
    return abandon(self->repo, self->manifest);
}

/* `*is_stale`: it has gone on with a backup whose first regions were read long ago. */
static gboolean back_up_rows(const Backup *owner, DrvRepository *repo, DrvHbaseTable *table, json_t *schema,
                             gboolean *is_stale, GError **error)
{
    g_autoptr(GPtrArray) chain = choose_chain(owner, repo, error);
    g_auto(RowBackup) self = {.owner = owner, .repo = repo, .table = table, .schema = schema, .chain = chain};

    if (!chain)
        return FALSE;
    self.parent = chain->len > 0 ? chain->pdata[chain->len - 1] : NULL;
    self.is_window = owner->spec->is_window && self.parent && keeps_families(self.parent, schema);
    if (owner->job->dry_run) {
        const DrvBackupManifest planned = {.parent = self.parent ? self.parent->id : NULL, .is_exact = !self.is_window};
        print_plan(owner->job->report, table->name, drv_backup_manifest_kind(&planned));
        return TRUE;
    }
    g_autoptr(json_t) identity = identify(&self);
    if (repo->unfinished && !resume(&self, identity, error))
        return FALSE;
    *is_stale = self.progress && self.progress->longest_pause > LONG_PAUSE_MS;
    return (self.manifest || begin(&self, identity, error)) && fill(&self, error);
}

static gboolean back_up_once(const Backup *self, const char *name, gboolean *is_stale, GError **error)
{
    g_autoptr(DrvHbaseTable) table = drv_hbase_table_new(self->job->hbase, name);
    g_autoptr(json_t) schema = drv_admin_describe(table, error);

    if (!schema || !drv_restore_target_expect_finished(schema, error))
        return FALSE;
    g_autoptr(GPtrArray) families = drv_schema_families(schema);
    if (!self->spec->is_snapshot && !drv_hbase_expect_readable(table, families, error))
        return FALSE;
    g_autoptr(DrvRepository) repo = open_repository(self, name, error);
    if (!repo)
        return FALSE;
    return self->spec->is_snapshot ? back_up_snapshot(self, repo, table, error)
                                   : back_up_rows(self, repo, table, schema, is_stale, error);
}

/* Tonight's run must not pass off last night's rows as its backup, so an incremental one follows a stale one. */
static gboolean back_up_table(const char *name, gpointer data, GError **error)
{
    Backup self = *(const Backup *)data;
    DrvBackupSpec incremental = *self.spec;
    gboolean is_stale = FALSE;

    if (!back_up_once(&self, name, &is_stale, error))
        return FALSE;
    incremental.is_full = FALSE;
    incremental.full_every = incremental.full_on_day = 0;
    self.spec = &incremental;
    return !is_stale || back_up_once(&self, name, &is_stale, error);
}

gboolean drv_hbase_backup(DrvHbaseJob *job, const DrvBackupSpec *spec, GError **error)
{
    g_auto(DrvLocation) root = {0};

    if (!drv_location_open(&root, spec->url, DRV_BARE_IS_LOCAL, job->conf, error))
        return FALSE;
    if (!drv_folder_check_group(&(DrvFolder){.storage = root.storage, .path = root.path, .group = job->group}, error) ||
        !drv_hbase_job_connect(job, error))
        return FALSE;
    if (spec->is_snapshot && !drv_hbase_job_open_root(job, error))
        return FALSE;

    g_autoptr(GPtrArray) tables = drv_hbase_job_list_tables(job, spec->selector, error);
    if (!tables)
        return FALSE;
    if (!drv_selector_is_single(spec->selector))
        drv_shrink_report_dropped(job, &root, spec->selector, tables, spec->accepts_shrink);
    return drv_hbase_job_each_table(job, tables, spec->selector, "back up", back_up_table, &(Backup){job, spec, root},
                                    error);
}
