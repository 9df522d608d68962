/* A table that is not transactional: where it and its partitions point, and all that is in its directories. */
#include "hive/migrate/verify/private.h"

#include "base/path.h"
#include "hive/model/filesystem.h"
#include "hive/model/reference.h"
#include "hive/migrate/tree.h"

typedef struct {
    DrvTableComparison *table;
    DrvLayout layout;
    gboolean is_shared; /* the directory being walked is another table's, with that one's rights */
} Comparison;

static void clear_comparison(Comparison *self)
{
    drv_layout_clear(&self->layout);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, clear_comparison)

static gboolean compare_location(const Comparison *self, const char *path, const char *wanted, const char *present)
{
    g_autofree char *first = drv_url_normalize(wanted), *second = drv_url_normalize(present);

    if (g_str_equal(first, second))
        return TRUE;
    g_autofree char *label = drv_path_join(self->table->label, path);
    g_autofree char *right = drv_url_without_secret(first), *wrong = drv_url_without_secret(second);
    drv_hive_differ(self->table->job, "location", label, "it is at %s on the target, and should be at %s", wrong,
                    right);
    return FALSE;
}

static gboolean compare_partitions(const GPtrArray *units, gpointer data, GError **error)
{
    Comparison *self = data;
    DrvHiveJob *job = self->table->job;

    for (guint i = 0; i < units->len; i++) {
        const DrvPartitionPair *unit = units->pdata[i];
        g_autofree char *location = NULL, *label = drv_path_join(self->table->label, unit->name);
        if (!drv_layout_add(&self->layout, unit, &location, error) ||
            !drv_date_check_include(&self->table->dates, unit->records[DRV_SOURCE], error))
            return FALSE;
        if (!*unit->name || !drv_selections_match(job->selections, unit->name) ||
            !drv_compare_presence(self->table, unit))
            continue;
        drv_compare_definitions(job, label, drv_partition_describe(unit->records[DRV_SOURCE]),
                                drv_partition_describe(unit->records[DRV_TARGET]));
        compare_location(self, unit->name, location, unit->locations[DRV_TARGET]);
    }
    return TRUE;
}

static gboolean check_paths(const DrvTableComparison *table, const char *path, const DrvEntry *file, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (!file || drv_file_expect_relative(file, path, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local);
    drv_hive_differ(table->job, "location", table->label, "%s", local->message);
    return TRUE;
}

static gboolean compare_directory(const DrvDirectoryPair *directory, gpointer data, GError **error)
{
    const Comparison *self = data;

    if (!self->is_shared &&
        !drv_compare_rights(self->table, directory->path, directory->target, directory->limit, error))
        return FALSE;
    if (directory->replaced && !drv_compare_file(self->table, directory->path, NULL, directory->replaced, error))
        return FALSE;
    for (guint i = 0; directory->is_selected && i < directory->files->len; i++) {
        const DrvFilePair *file = &g_array_index(directory->files, DrvFilePair, i);
        const DrvEntry *target = file->target && file->target->type == DRV_ENTRY_FILE ? file->target : NULL;
        g_autofree char *path = drv_path_join(directory->path, file->name);
        if (!drv_compare_file(self->table, path, file->source, target, error) ||
            !check_paths(self->table, path, target, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean compare_borrowed(Comparison *self, GError **error)
{
    DrvHiveJob *job = self->table->job;

    self->is_shared = TRUE;
    for (guint i = 0; i < self->layout.borrowed->len; i++) {
        const DrvUncopiedDir *each = self->layout.borrowed->pdata[i];
        if (each->owner ? !drv_tree_walk_shared(job, each, compare_directory, self, error)
                        : !drv_date_check_directory(&self->table->dates, &job->target, each->location, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_compare_tree(DrvTableComparison *table, GError **error)
{
    g_auto(Comparison) self = {.table = table};
    DrvHiveJob *job = table->job;
    const DrvThrift *source = table->tables[DRV_SOURCE], *target = table->tables[DRV_TARGET];
    g_autofree char *place = drv_warehouse_locate(table->warehouse, source, table->names->target);

    if (!drv_layout_open(&self.layout, job, table->shares, table->names, source, target, place, error))
        return FALSE;
    g_autofree char *present = drv_source_url(job, drv_table_location(target));
    if (self.layout.root && drv_compare_points_at_source(table, "", self.layout.root, present))
        return TRUE;
    /* Hive goes by the one location, and Spark by the other. */
    if (!compare_location(&self, "", self.layout.location, drv_table_location(target)) ||
        (drv_table_path(source) &&
         !compare_location(&self, "", self.layout.location, drv_table_path(target) ?: "no path")) ||
        (!drv_table_has_placeholder(target) &&
         !compare_location(&self, "", self.layout.location, drv_table_stated_location(target))))
        return TRUE;
    return drv_target_dir_open_read_only(&table->site, job, self.layout.site, TRUE, error) &&
           drv_partition_pairs_each(table->partitions, NULL, compare_partitions, &self, error) &&
           drv_tree_walk(&self.layout, TRUE, compare_directory, &self, error) && compare_borrowed(&self, error);
}
