#include "hbase/restore/restore_snapshot.h"

#include "base/failpoint.h"
#include "hbase/backup/catalog.h"
#include "hbase/client/admin/snapshots.h"
#include "hbase/copy/table_pair.h"
#include "hbase/repository/hfiles.h"
#include "hbase/snapshot/export.h"

typedef struct {
    DrvHbaseJob *job;
    DrvRestoreTarget *target;

    DrvHbaseSnapshot *snapshot;
    char *snapshot_name;
    DrvHbaseTable *scratch;
} Restore;

static void restore_clear(Restore *self)
{

    g_clear_pointer(&self->snapshot, drv_hbase_snapshot_free);
    g_clear_pointer(&self->scratch, drv_hbase_table_free);
    g_free(self->snapshot_name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Restore, restore_clear)

static gboolean is_in_subset(DrvKeyRange region, DrvSlice family, gconstpointer data)
{
    const DrvSubset *subset = data;

    return drv_subset_overlaps(subset, region) && drv_subset_has_family(subset->families, family);
}

/* The names come from the target's, so that the next run finds what a killed one has left. */
static gboolean prepare(Restore *self, GError **error)
{
    const DrvRestoreTarget *target = self->target;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, target->table->name, -1);
    g_autofree char *space = drv_table_namespace(target->table->name);

    self->snapshot_name = g_strdup_printf("drover-restore-%.16s", digest);
    g_autofree char *scratch = drv_table_name_join(space, self->snapshot_name);
    self->scratch = drv_hbase_table_new(self->job->hbase, scratch);
    if (!drv_hbase_job_open_root(self->job, error))
        return FALSE;
    self->snapshot = drv_hfiles_load_snapshot(target->manifest, error);
    if (!self->snapshot)
        return FALSE;
    drv_hbase_snapshot_narrow(self->snapshot, is_in_subset, target->spec->subset);
    drv_hfiles_apply_record(self->snapshot->files, target->manifest->hfiles);
    drv_hbase_snapshot_rename(self->snapshot, self->snapshot_name);
    return TRUE;
}

/* First, so that a damaged file never replaces the good one that HBase's archive may still have. */
static gboolean check_files(const Restore *self, GError **error)
{
    return drv_catalog_check_store_files(self->job, self->target->manifest, self->snapshot->files, error);
}

static gboolean clone_as(const Restore *self, DrvHbaseTable *table, json_t *schema, GError **error)
{
    DrvHbaseJob *job = self->job;
    const DrvLocation stored = drv_hfiles_root(&self->target->manifest->folder);
    G_GNUC_UNUSED g_autofree char *path = stored.path;
    const DrvSnapshotExport export = {.copy.spec = drv_hbase_job_copy_spec(job, stored, job->hbase_root),
                                      .overwrites = TRUE};

    drv_hbase_snapshot_set_schema(self->snapshot, schema);
    if (!drv_restore_target_provide_namespace(self->target, error) ||
        !drv_hbase_snapshot_export(&export, self->snapshot, job->report, error))
        return FALSE;
    if (!drv_failpoint("hbase-cloning", error))
        return FALSE;
    if (drv_admin_clone_snapshot(table, self->snapshot_name, error))
        return drv_failpoint("hbase-cloned", error);

    DRV_GRACE_SCOPE();
    drv_admin_delete_snapshot(job->hbase, self->snapshot_name, NULL);
    return drv_prefix(error, "cannot clone the snapshot: ");
}

/* No one reads the cells, so it cannot count the expired ones as a restore of rows does. */
static gboolean mind_ttl(const Restore *self, GError **error)
{
    const DrvRestoreTarget *target = self->target;
    g_autoptr(GArray) families = drv_families_of(target->schema);
    gboolean has_ttl = FALSE, has_rows = FALSE;

    for (guint i = 0; i < families->len; i++)
        has_ttl |= g_array_index(families, DrvFamily, i).ttl != DRV_NO_TTL;
    if (!drv_table_has_rows(target->table, target->spec->subset, &has_rows, error))
        return FALSE;
    if (!has_ttl || self->snapshot->files->len == 0)
        return TRUE;
    if (has_rows) {
        drv_warn("%s has a TTL, so that HBase hides the older of its cells; to see them, restore with --drop-ttl",
                 target->table->name);
        return TRUE;
    }
    drv_error_set(error, DRV_ERROR_FAILED, "the table %s shows no row: its cells may all be past their TTL",
                  target->table->name);
    return drv_hint(error, "to see them, restore with --drop-ttl");
}

static gboolean clone_target(const Restore *self, GError **error)
{
    DrvRestoreTarget *target = self->target;

    if (target->state == DRV_TARGET_MISSING && !clone_as(self, target->table, target->schema, error))
        return FALSE;
    if (!drv_admin_delete_snapshot(self->job->hbase, self->snapshot_name, error) ||
        !drv_restore_target_finish(target, error))
        return FALSE;
    return mind_ttl(self, error);
}

/* A killed run may have left it, enabled or not. */
static gboolean drop_scratch(const Restore *self, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) schema = drv_admin_describe(self->scratch, &local);

    if (drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return TRUE;
    if (schema && !drv_restore_target_is_scratch(schema))
        return drv_fail(error, DRV_ERROR_FAILED, "the table %s is in the way", self->scratch->name);
    return drv_admin_drop(self->scratch, error) || drv_prefix(error, "cannot drop the table %s: ", self->scratch->name);
}

static gboolean copy_rows(const Restore *self, DrvTablePair *pair, GError **error)
{
    DrvRestoreTarget *target = self->target;
    gboolean has_rows = pair->subset->is_whole;

    if (!has_rows && !drv_table_has_rows(self->scratch, pair->subset, &has_rows, error))
        return FALSE;
    if (!has_rows)
        return drv_restore_fail_no_rows(error);
    if (pair->mode != DRV_PAIR_MIRROR)
        return drv_table_pair_run(pair, error);

    /* An application could have begun to use an empty table meanwhile. */
    if (target->state == DRV_TARGET_EMPTY && !drv_restore_target_expect_empty(target, error))
        return FALSE;
    if (!drv_restore_target_begin(target, error) || !drv_table_pair_run(pair, error))
        return FALSE;
    return drv_restore_target_finish(target, error) && mind_ttl(self, error);
}

/* `*different` may be NULL. */
static gboolean use_scratch(const Restore *self, DrvPairMode mode, guint64 *different, GError **error)
{
    const DrvRestoreTarget *target = self->target;
    g_autoptr(json_t) schema = drv_restore_target_scratch_schema(target);
    g_autoptr(json_t) narrow = drv_subset_narrow_schema(target->spec->subset, schema, error);
    DrvTablePair pair = {self->job,      self->scratch,        target->table, narrow,
                         target->schema, target->spec->subset, .mode = mode};
    g_autoptr(GError) left = NULL;

    if (!narrow || !drop_scratch(self, error) || !clone_as(self, self->scratch, schema, error))
        return FALSE;
    gboolean ok =
        drv_admin_delete_snapshot(self->job->hbase, self->snapshot_name, error) && copy_rows(self, &pair, error);
    if (different)
        *different = pair.different_rows;

    DRV_GRACE_SCOPE();
    return drop_scratch(self, ok ? error : &left) && ok;
}

/* A restore of several tables may have finished some before it was killed. `*error` is the refusal of one with rows. */
static gboolean is_restored_already(const Restore *self, GError **error)
{
    const DrvRestoreTarget *target = self->target;
    g_autoptr(GError) local = NULL;
    guint64 different = 0;

    if (drv_selector_is_single(target->spec->selector) || self->job->dry_run || !drv_error_is(*error, DRV_ERROR_EXISTS))
        return FALSE;
    if (!drv_restore_target_expect_finished(target->schema, NULL) || !check_files(self, &local))
        return FALSE;
    if (!use_scratch(self, DRV_PAIR_COUNT, &different, &local) || different > 0)
        return FALSE;
    g_clear_error(error);
    drv_warn("the table %s already equals the backup, and is left as it is", target->table->name);
    return TRUE;
}

gboolean drv_restore_snapshot(DrvHbaseJob *job, DrvRestoreTarget *target, GError **error)
{
    const DrvRestoreSpec *spec = target->spec;
    g_auto(Restore) self = {.job = job, .target = target};

    if (spec->export_url) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "it is a snapshot, whose files only HBase can read");
        return drv_hint(error, "restore it with --as, and export that table");
    }
    if (!prepare(&self, error))
        return FALSE;
    if (spec->overwrites && !(target->schema = drv_restore_target_describe_live(target, error)))
        return FALSE;
    if (!spec->overwrites && !drv_restore_target_inspect(target, error))
        return is_restored_already(&self, error);

    gboolean is_clone = spec->subset->is_whole && drv_restore_target_is_new(target);
    gboolean is_cloned = is_clone && target->state == DRV_TARGET_BEGUN;
    if (!is_cloned && !check_files(&self, error))
        return FALSE;
    if (job->dry_run)
        return TRUE;
    if (spec->drops_ttl)
        drv_warn("--drop-ttl leaves out the TTLs of families, but a snapshot's cells keep their own");
    if (is_clone)
        return clone_target(&self, error);
    return use_scratch(&self, spec->overwrites ? DRV_PAIR_OVERWRITE : DRV_PAIR_MIRROR, NULL, error);
}
