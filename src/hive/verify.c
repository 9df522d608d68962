#include "hive/commands.h"

#include "base/path.h"
#include "hive/constraint.h"
#include "hive/partition.h"
#include "hive/piece.h"
#include "hive/sql.h"
#include "hive/view.h"
#include "storage/whole.h"

#include <inttypes.h>

typedef struct {
    DrvHiveJob *job;
    const char *label;
    DrvTableKind kind;
    DrvHiveSnapshot snapshots[2];
    DrvPartitions partitions[2];
} Comparison;

static void clear_comparison(Comparison *self)
{
    for (int side = DRV_SOURCE; side <= DRV_TARGET; side++) {
        drv_hive_snapshot_clear(&self->snapshots[side]);
        drv_partitions_clear(&self->partitions[side]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, clear_comparison)

static DrvHiveSide *side_of(const Comparison *self, int side)
{
    return side == DRV_SOURCE ? &self->job->source : &self->job->target;
}

static GPtrArray *read_pieces(const Comparison *self, const DrvUnit *unit, int side, GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_hive_side_locate(side_of(self, side), unit->locations[side], &path, error);
    DrvNaming naming = self->job->target.is_modern ? DRV_NAMES_FOR_HIVE_4 : DRV_NAMES_FOR_HIVE_3;

    return storage ? drv_pieces_read(storage, path, self->kind, &self->snapshots[side], naming, error) : NULL;
}

/* From the names of the files to their entries. */
static GHashTable *index_files(const GPtrArray *pieces)
{
    GHashTable *files = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < pieces->len; i++) {
        const GPtrArray *members = ((DrvPiece *)pieces->pdata[i])->members;
        for (guint j = 0; j < members->len; j++) {
            DrvMember *member = members->pdata[j];
            if (member->entry->type == DRV_ENTRY_FILE)
                g_hash_table_insert(files, member->name, member->entry);
        }
    }
    return files;
}

static gboolean compare_file(const Comparison *self, const char *label, const DrvEntry *source, const DrvEntry *target,
                             GError **error)
{
    guint32 crcs[2] = {0};

    /* A compaction changes the files and not the rows, so where the rows are compared, they decide. */
    if (!source || !target) {
        if (!self->job->source.server || !drv_kind_is_transactional(self->kind))
            drv_hive_differ(self->job, source ? "missing" : "extra", label, "only the %s reads this file",
                            source ? "source" : "target");
        return TRUE;
    }
    if (source->size == target->size && (!drv_storage_crc(source->storage, source, &crcs[0], error) ||
                                         !drv_storage_crc(target->storage, target, &crcs[1], error)))
        return drv_prefix(error, "cannot get the checksum of %s: ", label);
    if (source->size != target->size || crcs[0] != crcs[1]) {
        drv_hive_differ(self->job, "contents", label, "the %s differ", crcs[0] != crcs[1] ? "checksums" : "sizes");
    } else {
        self->job->report->files_equal++;
        self->job->report->bytes_equal += source->size;
    }
    return TRUE;
}

static gboolean compare_files(const Comparison *self, const DrvUnit *unit, const char *label, GError **error)
{
    g_autoptr(GPtrArray) source = read_pieces(self, unit, DRV_SOURCE, error);
    g_autoptr(GPtrArray) target = source ? read_pieces(self, unit, DRV_TARGET, error) : NULL;

    if (!target)
        return FALSE;
    g_autoptr(GHashTable) ours = index_files(source), theirs = index_files(target);
    g_autoptr(GList) names =
        g_list_sort(g_list_concat(g_hash_table_get_keys(ours), g_hash_table_get_keys(theirs)), (GCompareFunc)strcmp);
    for (GList *each = names; each; each = each->next) {
        g_autofree char *path = drv_path_join(label, each->data);
        if ((!each->prev || !g_str_equal(each->prev->data, each->data)) &&
            !compare_file(self, path, g_hash_table_lookup(ours, each->data), g_hash_table_lookup(theirs, each->data),
                          error))
            return FALSE;
    }
    return TRUE;
}

static void compare_definitions(DrvHiveJob *job, const char *label, json_t *source, json_t *target)
{
    g_autofree char *difference = drv_definition_difference(source, target);

    if (difference)
        drv_hive_differ(job, "definition", label, "%s", difference);
}

static gboolean keeps_files(const Comparison *self)
{
    return self->job->method == DRV_HIVE_FILES || !drv_kind_is_transactional(self->kind);
}

static gboolean compare_unit(gpointer item, gpointer data, GError **error)
{
    const Comparison *self = data;
    const DrvUnit *unit = item;
    g_autofree char *label = drv_path_join(self->label, unit->name);

    if (!unit->locations[DRV_SOURCE] || !unit->locations[DRV_TARGET]) {
        drv_hive_differ(self->job, unit->locations[DRV_SOURCE] ? "missing" : "extra", label,
                        "only the %s has this partition", unit->locations[DRV_SOURCE] ? "source" : "target");
        return TRUE;
    }
    if (!keeps_files(self))
        return TRUE;
    compare_definitions(self->job, label, drv_partition_describe(unit->records[DRV_SOURCE]),
                        drv_partition_describe(unit->records[DRV_TARGET]));
    return compare_files(self, unit, label, error);
}

static gboolean compare_batch(const GPtrArray *units, gpointer self, GError **error)
{
    return drv_hive_in_parallel(((Comparison *)self)->job, units, compare_unit, self, error);
}

/* Ids that were aborted, or are still open, change no rows. With --partition, later ones may belong to others. */
static void compare_ids(const Comparison *self)
{
    const DrvIds *source = &self->snapshots[DRV_SOURCE].writes, *target = &self->snapshots[DRV_TARGET].writes;
    gboolean is_behind = target->high < source->high && drv_ids_committed(source, target->high + 1, G_MAXINT64) > 0;
    gboolean is_ahead = source->high < target->high && drv_ids_committed(target, source->high + 1, G_MAXINT64) > 0;

    if ((is_behind || is_ahead) && !self->job->selections)
        drv_hive_differ(
            self->job, "write-ids", self->label, "%s: write id %" PRId64 " on the source, %" PRId64 " on the target",
            is_behind ? "the source has moved on" : "the target has writes of its own", source->high, target->high);
}

static gboolean compare_contents(DrvHiveJob *job, const char *label, const DrvThrift *const tables[2], GError **error)
{
    g_auto(Comparison) self = {.job = job, .label = label, .kind = drv_table_kind(tables[DRV_SOURCE])};

    for (int i = DRV_SOURCE; i <= DRV_TARGET; i++) {
        const DrvHiveSide *side = side_of(&self, i);
        if ((keeps_files(&self) && drv_kind_is_transactional(self.kind) &&
             !drv_hive_snapshot_take(&self.snapshots[i], side->metastore, side->database,
                                     drv_thrift_get_text(tables[i], DRV_TABLE_NAME), error)) ||
            !drv_partitions_load(&self.partitions[i], side->metastore, tables[i], error))
            return FALSE;
    }
    compare_ids(&self);
    return drv_selections_check(job->selections, self.partitions, error) &&
           drv_units_each(self.partitions, job->selections, compare_batch, &self, error);
}

static gboolean compare_rows(DrvHiveJob *job, const char *label, const DrvThrift *table, const char *name,
                             GError **error)
{
    DrvRowComparison rows = {0};

    if (!drv_sql_compare_rows(job, table, name, &rows, error))
        return FALSE;
    if (*rows.difference)
        drv_hive_differ(job, "rows", label, "%s", rows.difference);
    else
        drv_report_add(job->report, "rows_equal", (gint64)rows.source);
    return TRUE;
}

static gboolean compare_tables(DrvHiveJob *job, const DrvHiveNames *names, const char *label, const DrvThrift *source,
                               const DrvThrift *target, GError **error)
{
    gboolean is_view = drv_table_kind(source) == DRV_TABLE_VIEW;
    g_autoptr(DrvThrift) view = is_view ? drv_view_translate(job, source, names->target, error) : NULL;
    g_autofree char *misfit = drv_definition_difference(drv_table_shape(source), drv_table_shape(target));

    if (is_view && !view)
        return FALSE;
    compare_definitions(job, label, drv_table_describe(view ?: source), drv_table_describe(target));
    return is_view || misfit ||
           (drv_constraints_compare(job, names, label, error) &&
            compare_contents(job, label, (const DrvThrift *[]){source, target}, error) &&
            (!job->source.server || compare_rows(job, label, source, names->target, error)));
}

static gboolean verify_table(const DrvHiveNames *names, gpointer data, GError **error)
{
    DrvHiveJob *job = data;
    guint64 differences = job->report->differences;
    g_autofree char *label = g_strconcat(job->target.database, ".", names->target, NULL);
    g_autoptr(DrvThrift) source =
        drv_metastore_table(job->source.metastore, job->source.database, names->source, error);
    g_autoptr(DrvThrift) target = NULL;

    if (!source || !drv_table_expect_supported(source, error) ||
        !drv_metastore_find_table(job->target.metastore, job->target.database, names->target, &target, error))
        return FALSE;
    if (!target)
        drv_hive_differ(job, "missing", label, "only the source has this table");
    else if (!compare_tables(job, names, label, source, target, error))
        return FALSE;
    drv_report_add(job->report, "tables_equal", job->report->differences == differences);
    return TRUE;
}

/* Tables that were migrated and that the source has dropped since. The target's own are no difference. */
static gboolean find_leftovers(DrvHiveJob *job, const char *const *tables, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_auto(GStrv) names = drv_hive_side_tables(&job->target, &local);

    for (char **name = names; names && *name; name++) {
        g_autoptr(DrvThrift) table = NULL;
        g_autofree char *label = g_strconcat(job->target.database, ".", *name, NULL);
        if (!g_strv_contains(tables, *name) &&
            !drv_metastore_find_table(job->target.metastore, job->target.database, *name, &table, error))
            return FALSE;
        if (table && drv_table_parameter(table, DRV_MIGRATION_PARAMETER))
            drv_hive_differ(job, "extra", label, "only the target has this table");
    }
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND))
        drv_hive_differ(job, "missing", job->target.database, "only the source has this database");
    else if (local)
        return drv_propagate(error, &local);
    return TRUE;
}

gboolean drv_hive_verify(DrvHiveJob *job, GError **error)
{
    if (!drv_hive_side_probe(&job->source, error) || !drv_hive_side_probe(&job->target, error))
        return FALSE;
    g_auto(GStrv) tables = drv_hive_side_tables(&job->source, error);
    return tables && drv_hive_each_table(job, tables, "verify", verify_table, job, error) &&
           (job->source.table || find_leftovers(job, (const char *const *)tables, error));
}
