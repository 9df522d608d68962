/* A transactional table: its write ids, and in each partition the files that a reader uses. */
#include "hive/migrate/verify/private.h"

#include "base/path.h"
#include "hive/migrate/files/files.h"
#include "hive/migrate/sql/load_dir.h"
#include "hive/model/subtree.h"

#include <inttypes.h>

static DrvHiveSide *side_of(const DrvTableComparison *self, int side)
{
    return side == DRV_SOURCE ? &self->job->source : &self->job->target;
}

/* From the names of the files that a reader uses to their entries. */
static GHashTable *index_files(const DrvTableComparison *self, const DrvEntry *directory, int side, GError **error)
{
    DrvNaming naming = self->job->target.is_hive_4 ? DRV_NAMES_FOR_HIVE_4 : DRV_NAMES_FOR_HIVE_3;
    g_autoptr(GPtrArray) subtrees = directory ? drv_subtrees_read(directory->storage, directory->path, self->kind,
                                                                  &self->snapshots[side], naming, error)
                                              : g_ptr_array_new();
    GHashTable *files = subtrees ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) : NULL;

    for (guint i = 0; subtrees && i < subtrees->len; i++) {
        const GPtrArray *members = ((DrvSubtree *)subtrees->pdata[i])->members;
        for (guint j = 0; j < members->len; j++) {
            const DrvMember *member = members->pdata[j];
            if (member->entry->type == DRV_ENTRY_FILE)
                g_hash_table_insert(files, g_strdup(member->name), drv_entry_copy(member->entry));
        }
    }
    return files;
}

static gboolean compare_files(DrvTableComparison *self, const DrvPartitionPair *pair, GError **error)
{
    g_autoptr(DrvEntry) source = NULL, target = NULL;
    g_autoptr(DrvAccessLimit) limit = NULL;

    if (!drv_hive_find_directory(side_of(self, DRV_SOURCE), pair->locations[DRV_SOURCE], &source, error) ||
        !drv_hive_find_directory(side_of(self, DRV_TARGET), pair->locations[DRV_TARGET], &target, error))
        return FALSE;
    g_autoptr(GHashTable) theirs = index_files(self, source, DRV_SOURCE, error);
    g_autoptr(GHashTable) ours = theirs ? index_files(self, target, DRV_TARGET, error) : NULL;
    if (!ours)
        return FALSE;
    if (!source && (g_hash_table_size(ours) > 0 || drv_partition_had_files(pair->records[DRV_SOURCE])))
        return drv_fail_missing_directory(pair->locations[DRV_SOURCE], error);
    if (source && *pair->name &&
        !(drv_limit_read(source, &limit, error) && drv_compare_rights(self, pair->name, target, limit, error)))
        return FALSE;
    g_autoptr(GList) names = drv_keys_of_both(theirs, ours);
    for (GList *each = names; each; each = each->next) {
        g_autofree char *path = drv_path_join(pair->name, each->data);
        if (!drv_compare_file(self, path, g_hash_table_lookup(theirs, each->data),
                              g_hash_table_lookup(ours, each->data), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean compare_pair(gpointer item, gpointer data, GError **error)
{
    DrvTableComparison *self = data;
    const DrvPartitionPair *pair = item;
    DrvHiveJob *job = self->job;
    g_autofree char *label = drv_path_join(self->label, pair->name);

    if (!drv_compare_presence(self, pair) ||
        drv_compare_points_at_source(self, pair->name, pair->locations[DRV_SOURCE], pair->locations[DRV_TARGET]) ||
        job->method != DRV_HIVE_FILES)
        return TRUE;
    drv_compare_definitions(job, label, drv_partition_describe(pair->records[DRV_SOURCE]),
                            drv_partition_describe(pair->records[DRV_TARGET]));
    return compare_files(self, pair, error);
}

static gboolean compare_batch(const GPtrArray *pairs, gpointer self, GError **error)
{
    return drv_hive_in_parallel(((DrvTableComparison *)self)->job, pairs, compare_pair, self, error);
}

/* Ids that were aborted, or are still open, change no rows. With --partition, later ones may belong to others. */
static gboolean compare_ids(const DrvTableComparison *self, GError **error)
{
    const DrvValidIds *source = &self->snapshots[DRV_SOURCE].writes, *target = &self->snapshots[DRV_TARGET].writes;
    gboolean is_behind = target->high < source->high && drv_ids_committed(source, target->high + 1, G_MAXINT64) > 0;
    gboolean is_ahead = source->high < target->high && drv_ids_committed(target, source->high + 1, G_MAXINT64) > 0;

    if (is_ahead &&
        !drv_files_find_later_write(self->job, &self->partitions[DRV_TARGET], source->high, &is_ahead, error))
        return FALSE;
    if ((is_behind || is_ahead) && !self->job->selections)
        drv_hive_differ(
            self->job, "write-ids", self->label, "%s: write id %" PRId64 " on the source, %" PRId64 " on the target",
            is_behind ? "the source has moved on" : "the target has writes of its own", source->high, target->high);
    return TRUE;
}

static gboolean compare_directory(const DrvTableComparison *self, GError **error)
{
    const char *location = drv_table_location(self->tables[DRV_SOURCE]) ?: "";
    g_autoptr(DrvEntry) source = NULL, target = NULL;
    g_autoptr(DrvAccessLimit) limit = NULL;

    if (!drv_hive_find_directory(&self->job->source, location, &source, error) ||
        !drv_hive_find_directory(&self->job->target, self->dir.location, &target, error))
        return FALSE;
    if (!source)
        return drv_fail_missing_directory(location, error);
    if (self->job->method == DRV_HIVE_FILES ? !drv_limit_read_through(source, &limit, error)
                                            : !drv_load_dir_limit(self->job, self->tables[DRV_SOURCE], &limit, error))
        return FALSE;
    return drv_compare_rights(self, "", target, limit, error);
}

gboolean drv_compare_transactional(DrvTableComparison *self, GError **error)
{
    DrvHiveJob *job = self->job;

    if (job->method == DRV_HIVE_FILES && !job->source.has_write_ids)
        return drv_hive_refuse(error, "use --method stage",
                               "the source is Hive 1 or 2, whose ACID files are different");
    if (!drv_target_dir_open_read_only(&self->dir, job, drv_table_location(self->tables[DRV_TARGET]), TRUE, error) ||
        !compare_directory(self, error))
        return FALSE;
    for (int i = DRV_SOURCE; job->method == DRV_HIVE_FILES && i <= DRV_TARGET; i++) {
        const DrvHiveSide *side = side_of(self, i);
        if (!drv_hive_snapshot_take(&self->snapshots[i], side->metastore, side->database,
                                    drv_table_name(self->tables[i]), error))
            return FALSE;
    }
    return compare_ids(self, error) &&
           drv_partition_pairs_each(self->partitions, job->selections, compare_batch, self, error);
}
