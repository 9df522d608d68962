/* A table that is not transactional: where it and its partitions point, and all that is in its directories. */
#include "hive/migrate/verify/private.h"

#include "base/path.h"
#include "hive/migrate/tree.h"
#include "hive/model/filesystem.h"
#include "hive/model/reference.h"
#include "hive/model/subtree.h"

gboolean drv_compare_location(const DrvTableComparison *self, const char *path, const char *wanted, const char *present)
{
    g_autofree char *first = drv_url_normalize(wanted), *second = drv_url_normalize(present);

    if (g_str_equal(first, second))
        return TRUE;
    g_autofree char *label = drv_path_join(self->label, path);
    g_autofree char *right = drv_url_without_secret(first), *wrong = drv_url_without_secret(second);
    drv_hive_differ(self->job, "location", label, "it is at %s on the target, and should be at %s", wrong, right);
    return FALSE;
}

static gboolean compare_partitions(const GPtrArray *pairs, gpointer data, GError **error)
{
    DrvTableComparison *self = data;
    DrvHiveJob *job = self->job;

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        g_autofree char *location = NULL, *label = drv_path_join(self->label, pair->name);
        if (!drv_layout_add(&self->layout, pair, &location, error) ||
            !drv_date_check_include(&self->dates, pair->records[DRV_SOURCE], error))
            return FALSE;
        if (!*pair->name || !drv_selections_match(job->selections, pair->name) || !drv_compare_presence(self, pair))
            continue;
        drv_compare_definitions(job, label, drv_partition_describe(pair->records[DRV_SOURCE]),
                                drv_partition_describe(pair->records[DRV_TARGET]));
        drv_compare_location(self, pair->name, location, pair->locations[DRV_TARGET]);
    }
    return TRUE;
}

gboolean drv_compare_paths_in(const DrvTableComparison *self, const char *path, const DrvEntry *file, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (!file || drv_file_expect_relative(file, path, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local);
    drv_hive_differ(self->job, "location", self->label, "%s", local->message);
    return TRUE;
}

static gboolean compare_directory(const DrvDirectoryPair *directory, gpointer data, GError **error)
{
    DrvTableComparison *self = data;

    if (!self->is_shared && !drv_compare_rights(self, directory->path, directory->target, directory->limit, error))
        return FALSE;
    if (directory->replaced && !drv_compare_file(self, directory->path, NULL, directory->replaced, error))
        return FALSE;
    for (guint i = 0; directory->is_selected && i < directory->files->len; i++) {
        const DrvFilePair *file = &g_array_index(directory->files, DrvFilePair, i);
        const DrvEntry *target = file->target && file->target->type == DRV_ENTRY_FILE ? file->target : NULL;
        g_autofree char *path = drv_path_join(directory->path, file->name);
        gboolean is_unread = !directory->read_by || drv_is_hidden_name(file->name);
        if (!file->source && is_unread && self->job->is_metadata_only && !self->is_shared)
            continue;
        if (!drv_compare_file(self, path, file->source, target, error) ||
            !drv_compare_paths_in(self, path, target, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean compare_uncopied(DrvTableComparison *self, GError **error)
{
    DrvHiveJob *job = self->job;

    self->is_shared = TRUE;
    for (guint i = 0; i < self->layout.uncopied->len; i++) {
        const DrvUncopiedDir *each = self->layout.uncopied->pdata[i];
        if (each->owner ? !drv_tree_walk_shared(job, each, compare_directory, self, error)
                        : !drv_date_check_directory(&self->dates, &job->target, each->location, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_compare_tree(DrvTableComparison *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvThrift *source = self->tables[DRV_SOURCE], *target = self->tables[DRV_TARGET];
    g_autofree char *place = drv_warehouse_locate(self->warehouse, source, self->names->target);

    if (!place)
        return drv_warehouse_refuse_placeless(job, error);
    if (!drv_layout_open(&self->layout, job, self->shared_dirs, self->names, source, target, &(DrvPlaces){place, place},
                         error))
        return FALSE;
    if (self->layout.is_switched)
        return drv_target_dir_open_read_only(&self->dir, job, self->layout.target_dir, TRUE, error) &&
               drv_compare_units(self, error) && compare_uncopied(self, error);
    g_autofree char *present = drv_source_url(job, drv_table_location(target));
    if (self->layout.root && drv_compare_points_at_source(self, "", self->layout.root, present))
        return TRUE;
    /* Hive goes by the one location, and Spark by the other. */
    const char *wanted = self->layout.location;
    const char *path = drv_table_path(source) ? drv_table_path(target) ?: "no path" : wanted;
    const char *stated = drv_table_has_placeholder(target) ? wanted : drv_table_stated_location(target);
    if (!drv_compare_location(self, "", wanted, drv_table_location(target)) ||
        !drv_compare_location(self, "", wanted, path) || !drv_compare_location(self, "", wanted, stated))
        return TRUE;
    return drv_target_dir_open_read_only(&self->dir, job, self->layout.target_dir, TRUE, error) &&
           drv_partition_pairs_each(self->partitions, NULL, compare_partitions, self, error) &&
           drv_tree_walk(&self->layout, TRUE, compare_directory, self, error) && compare_uncopied(self, error);
}
