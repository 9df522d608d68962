#include "hive/migrate/layout.h"

#include "base/path.h"
#include "hive/model/filesystem.h"
#include "hive/model/subtree.h"

#define ELSEWHERE "drover-elsewhere" /* for a partition whose usual place is taken */

static void free_place(gpointer data)
{
    DrvLayoutNode *place = data;

    g_clear_pointer(&place->children, g_hash_table_unref);
    g_free(place->source);
    g_free(place);
}

static void free_borrowed(gpointer data)
{
    DrvUncopiedDir *borrowed = data;

    g_free(borrowed->source);
    g_free(borrowed->location);
    g_free(borrowed->owner);
    g_free(borrowed);
}

void drv_layout_clear(DrvLayout *self)
{
    g_clear_pointer(&self->root, g_free);
    g_clear_pointer(&self->site, g_free);
    g_clear_pointer(&self->location, g_free);
    g_clear_pointer(&self->places, g_hash_table_unref);
    g_clear_pointer(&self->outside, g_hash_table_unref);
    g_clear_pointer(&self->borrowed, g_ptr_array_unref);
}

char *drv_table_target_dir(const DrvThrift *target)
{
    const char *location = drv_table_parameter(target, DRV_TARGET_DIR_PARAMETER) ?: drv_table_location(target) ?: "";
    gsize suffix = g_str_has_suffix(location, DRV_HIDDEN_LOCATION) ? strlen(DRV_HIDDEN_LOCATION) : 0;

    return g_strndup(location, strlen(location) - suffix);
}

/* The place at `path`, made known to each above it. */
static DrvLayoutNode *reach(DrvLayout *self, const char *path, gboolean is_kept, gboolean is_dropped)
{
    DrvLayoutNode *place = g_hash_table_lookup(self->places, path);
    const char *slash = strrchr(path, '/');

    if (!place) {
        place = g_new0(DrvLayoutNode, 1);
        g_hash_table_insert(self->places, g_strdup(path), place);
    }
    place->is_kept |= is_kept;
    place->leads_to_dropped |= is_dropped;
    if (!*path)
        return place;
    g_autofree char *above = g_strndup(path, slash ? slash - path : 0);
    DrvLayoutNode *parent = reach(self, above, is_kept, is_dropped);
    parent->children = parent->children ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(parent->children, g_strdup(slash ? slash + 1 : path));
    return place;
}

/* Sets `*location` if the directory is not this table's to copy. */
static gboolean borrow(DrvLayout *self, const char *stated, gboolean may_be_missing, char **location, GError **error)
{
    g_autofree char *directory = drv_source_url(self->job, stated), *owner = NULL;

    if (!self->root && self->borrowed->len > 0) {
        const DrvUncopiedDir *outer = self->borrowed->pdata[0]; /* the table's own directory */
        const char *below = drv_url_below(outer->source, directory);
        if (below) {
            *location = outer->owner ? drv_path_join(outer->location, below) : g_strdup(stated);
            return TRUE;
        }
    }
    if (self->is_external && !drv_is_on_source(self->job, stated))
        *location = g_strdup(stated);
    else if (!drv_shared_dirs_find(self->shares, self->names, directory, location, &owner, error))
        return FALSE;
    if (*location) {
        DrvUncopiedDir borrowed = {g_steal_pointer(&directory), g_strdup(*location), g_steal_pointer(&owner),
                                   may_be_missing};
        g_ptr_array_add(self->borrowed, g_memdup2(&borrowed, sizeof borrowed));
    }
    return TRUE;
}

/* Hive reads the location that a table states, and Spark its path. Where both are meant, no one copy serves. */
static gboolean expect_one_directory(DrvHiveJob *job, const DrvThrift *table, GError **error)
{
    g_autofree char *stated = drv_source_url(job, drv_table_stated_location(table)), *path = NULL;
    g_autofree char *sparks = drv_table_path(table) ? drv_source_url(job, drv_table_path(table)) : NULL;

    if (!sparks || g_str_equal(stated, sparks) || drv_table_has_placeholder(table))
        return TRUE;
    if (drv_table_location(table) == drv_table_path(table) && drv_is_on_source(job, stated)) {
        DrvStorage *storage = drv_hive_side_locate(&job->source, stated, &path, error);
        g_autoptr(GPtrArray) pieces = storage ? drv_subtrees_list(storage, path, DRV_TABLE_PLAIN, error) : NULL;
        if (!pieces || pieces->len == 0)
            return pieces != NULL;
    }
    g_autofree char *first = drv_url_without_secret(stated), *second = drv_url_without_secret(sparks);
    return drv_hive_refuse(error, "make the two agree on the source",
                           "its location is %s, but its SerDe parameter path is %s", first, second);
}

gboolean drv_layout_open(DrvLayout *self, DrvHiveJob *job, DrvSharedDirs *shares, const DrvHiveNames *names,
                         const DrvThrift *source, const DrvThrift *target, const char *place, GError **error)
{
    drv_layout_clear(self);
    *self = (DrvLayout){.job = job, .shares = shares, .names = names, .is_external = drv_table_is_external(source)};
    self->places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_place);
    self->outside = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->borrowed = g_ptr_array_new_with_free_func(free_borrowed);
    const char *stated = drv_table_location(source) ?: "";
    gboolean is_own = drv_shared_dirs_is_settled(shares, target) && drv_is_on_source(job, stated);
    if (!expect_one_directory(job, source, error) || (!is_own && !borrow(self, stated, FALSE, &self->location, error)))
        return FALSE;
    gboolean has_site = target && (!self->location || drv_table_parameter(target, DRV_TARGET_DIR_PARAMETER));
    g_autofree char *site = has_site ? drv_table_target_dir(target) : g_strdup(place);
    self->site = drv_url_normalize(site);
    if (!self->location) {
        self->root = drv_source_url(job, drv_table_location(source));
        self->location = g_strdup(site);
    }
    DrvLayoutNode *top = reach(self, "", self->root != NULL, FALSE);
    top->is_selected = !job->selections;
    top->is_registered = target && drv_table_key_count(source) == 0;
    return TRUE;
}

static char *find_place(DrvLayout *self, const char *name, const char *directory, GError **error)
{
    for (g_autofree char *step = g_strdup(directory); step;) {
        const char *outer = g_hash_table_lookup(self->outside, step);
        if (outer)
            return drv_path_join(outer, drv_url_below(step, directory) ?: "");
        g_autofree char *inner = g_steal_pointer(&step);
        step = drv_url_parent(inner);
    }
    g_autofree char *usual = self->root ? drv_path_join(self->root, name) : NULL, *path = NULL;
    g_autoptr(GError) local = NULL;
    DrvStorage *storage = usual ? drv_hive_side_locate(&self->job->source, usual, &path, &local) : NULL;
    g_autoptr(DrvEntry) taken = storage ? drv_storage_find(storage, path, &local) : NULL;
    if (local) {
        g_propagate_error(error, g_steal_pointer(&local));
        return NULL;
    }
    char *place = drv_path_join(taken ? ELSEWHERE : "", name);
    reach(self, place, TRUE, FALSE)->source = g_strdup(directory);
    g_hash_table_insert(self->outside, g_strdup(directory), g_strdup(place));
    return place;
}

static gboolean add_source(DrvLayout *self, const DrvPartitionPair *unit, char **location, GError **error)
{
    g_autofree char *directory = drv_source_url(self->job, unit->locations[DRV_SOURCE]);
    g_autofree char *path = g_strdup(self->root ? drv_url_below(self->root, directory) : NULL);
    gboolean had_files = drv_partition_had_files(unit->records[DRV_SOURCE]);

    if (!path && !borrow(self, unit->locations[DRV_SOURCE], !had_files, location, error))
        return FALSE;
    if (*location)
        return TRUE;
    path = path ?: find_place(self, unit->name, directory, error);
    if (!path)
        return FALSE;
    DrvLayoutNode *place = reach(self, path, TRUE, FALSE);
    place->is_wanted = place->is_selected = TRUE;
    place->had_files |= had_files;
    *location = drv_path_join(self->site, path);
    return TRUE;
}

gboolean drv_layout_add(DrvLayout *self, const DrvPartitionPair *unit, char **location, GError **error)
{
    gboolean is_selected = drv_selections_match(self->job->selections, unit->name);
    g_autofree char *present = unit->records[DRV_TARGET] ? drv_url_normalize(unit->locations[DRV_TARGET]) : NULL;
    const char *path = present ? drv_url_below(self->site, present) : NULL;

    if (path) {
        DrvLayoutNode *place = reach(self, path, !is_selected, is_selected && !unit->records[DRV_SOURCE]);
        place->is_registered = TRUE;
        place->is_selected |= is_selected;
    }
    return !is_selected || !unit->records[DRV_SOURCE] || add_source(self, unit, location, error);
}

void drv_layout_register_copies(const DrvLayout *self)
{
    GHashTableIter iterator;

    if (self->root)
        drv_shared_dirs_note(self->shares, self->names, self->root, self->site, TRUE);
    g_hash_table_iter_init(&iterator, self->outside);
    for (gpointer directory = NULL, path = NULL; g_hash_table_iter_next(&iterator, &directory, &path);) {
        g_autofree char *location = drv_path_join(self->site, path);
        drv_shared_dirs_note(self->shares, self->names, directory, location, FALSE);
    }
}
