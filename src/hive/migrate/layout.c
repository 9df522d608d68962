#include "hive/migrate/layout.h"

#include "base/path.h"
#include "hive/model/filesystem.h"
#include "hive/model/subtree.h"

#define ELSEWHERE "drover-elsewhere" /* for a partition whose usual place is taken */

static void free_node(gpointer data)
{
    DrvLayoutNode *node = data;

    g_clear_pointer(&node->children, g_hash_table_unref);
    g_free(node->source);
    g_free(node);
}

static void free_uncopied(gpointer data)
{
    DrvUncopiedDir *uncopied = data;

    g_free(uncopied->source);
    g_free(uncopied->location);
    g_free(uncopied->owner);
    g_free(uncopied);
}

void drv_layout_clear(DrvLayout *self)
{
    g_clear_pointer(&self->root, g_free);
    g_clear_pointer(&self->target_dir, g_free);
    g_clear_pointer(&self->location, g_free);
    g_clear_pointer(&self->nodes, g_hash_table_unref);
    g_clear_pointer(&self->outside, g_hash_table_unref);
    g_clear_pointer(&self->uncopied, g_ptr_array_unref);
}

char *drv_table_target_dir(const DrvThrift *target)
{
    const char *location = drv_table_parameter(target, DRV_TARGET_DIR_PARAMETER) ?: drv_table_location(target) ?: "";
    gsize suffix = g_str_has_suffix(location, DRV_HIDDEN_LOCATION) ? strlen(DRV_HIDDEN_LOCATION) : 0;

    return g_strndup(location, strlen(location) - suffix);
}

/* The node at `path`, made known to each above it. */
static DrvLayoutNode *add_node(DrvLayout *self, const char *path, gboolean is_kept, gboolean is_dropped)
{
    DrvLayoutNode *node = g_hash_table_lookup(self->nodes, path);
    const char *slash = strrchr(path, '/');

    if (!node) {
        node = g_new0(DrvLayoutNode, 1);
        g_hash_table_insert(self->nodes, g_strdup(path), node);
    }
    node->is_kept |= is_kept;
    node->leads_to_dropped |= is_dropped;
    if (!*path)
        return node;
    g_autofree char *above = g_strndup(path, slash ? slash - path : 0);
    DrvLayoutNode *parent = add_node(self, above, is_kept, is_dropped);
    parent->children = parent->children ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(parent->children, g_strdup(slash ? slash + 1 : path));
    return node;
}

/* Sets `*location` if the directory is not this table's to copy. */
static gboolean find_uncopied(DrvLayout *self, const char *stated, gboolean may_be_missing, char **location,
                              GError **error)
{
    g_autofree char *directory = drv_source_url(self->job, stated), *owner = NULL;

    if (!self->root && self->uncopied->len > 0) {
        const DrvUncopiedDir *outer = self->uncopied->pdata[0]; /* the table's own directory */
        const char *below = drv_url_below(outer->source, directory);
        if (below) {
            *location = outer->owner ? drv_path_join(outer->location, below) : g_strdup(stated);
            return TRUE;
        }
    }
    if (self->is_external && !drv_is_on_source(self->job, stated))
        *location = g_strdup(stated);
    else if (!drv_shared_dirs_find(self->shared_dirs, self->names, directory, location, &owner, error))
        return FALSE;
    if (*location) {
        DrvUncopiedDir uncopied = {g_steal_pointer(&directory), g_strdup(*location), g_steal_pointer(&owner),
                                   may_be_missing};
        g_ptr_array_add(self->uncopied, g_memdup2(&uncopied, sizeof uncopied));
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
        g_autoptr(GPtrArray) subtrees = storage ? drv_subtrees_list(storage, path, DRV_TABLE_PLAIN, error) : NULL;
        if (!subtrees || subtrees->len == 0)
            return subtrees != NULL;
    }
    g_autofree char *first = drv_url_without_secret(stated), *second = drv_url_without_secret(sparks);
    return drv_hive_refuse(error, "make the two agree on the source",
                           "its location is %s, but its SerDe parameter path is %s", first, second);
}

gboolean drv_layout_open(DrvLayout *self, DrvHiveJob *job, DrvSharedDirs *shared_dirs, const DrvHiveNames *names,
                         const DrvThrift *source, const DrvThrift *target, const char *place, GError **error)
{
    drv_layout_clear(self);
    *self = (DrvLayout){
        .job = job, .shared_dirs = shared_dirs, .names = names, .is_external = drv_table_is_external(source)};
    self->nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_node);
    self->outside = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->uncopied = g_ptr_array_new_with_free_func(free_uncopied);
    const char *stated = drv_table_location(source) ?: "";
    gboolean is_own = drv_shared_dirs_is_settled(shared_dirs, target) && drv_is_on_source(job, stated);
    if (!expect_one_directory(job, source, error) ||
        (!is_own && !find_uncopied(self, stated, FALSE, &self->location, error)))
        return FALSE;
    gboolean has_target_dir = target && (!self->location || drv_table_parameter(target, DRV_TARGET_DIR_PARAMETER));
    g_autofree char *target_dir = has_target_dir ? drv_table_target_dir(target) : g_strdup(place);
    self->target_dir = drv_url_normalize(target_dir);
    if (!self->location) {
        self->root = drv_source_url(job, drv_table_location(source));
        self->location = g_strdup(target_dir);
    }
    DrvLayoutNode *top = add_node(self, "", self->root != NULL, FALSE);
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
    if (local)
        return drv_propagate_null(error, &local);
    char *place = drv_path_join(taken ? ELSEWHERE : "", name);
    add_node(self, place, TRUE, FALSE)->source = g_strdup(directory);
    g_hash_table_insert(self->outside, g_strdup(directory), g_strdup(place));
    return place;
}

static gboolean add_source(DrvLayout *self, const DrvPartitionPair *pair, char **location, GError **error)
{
    g_autofree char *directory = drv_source_url(self->job, pair->locations[DRV_SOURCE]);
    g_autofree char *path = g_strdup(self->root ? drv_url_below(self->root, directory) : NULL);
    gboolean had_files = drv_partition_had_files(pair->records[DRV_SOURCE]);

    if (!path && !find_uncopied(self, pair->locations[DRV_SOURCE], !had_files, location, error))
        return FALSE;
    if (*location)
        return TRUE;
    path = path ?: find_place(self, pair->name, directory, error);
    if (!path)
        return FALSE;
    DrvLayoutNode *node = add_node(self, path, TRUE, FALSE);
    node->is_wanted = node->is_selected = TRUE;
    node->had_files |= had_files;
    *location = drv_path_join(self->target_dir, path);
    return TRUE;
}

gboolean drv_layout_add(DrvLayout *self, const DrvPartitionPair *pair, char **location, GError **error)
{
    gboolean is_selected = drv_selections_match(self->job->selections, pair->name);
    g_autofree char *present = pair->records[DRV_TARGET] ? drv_url_normalize(pair->locations[DRV_TARGET]) : NULL;
    const char *path = present ? drv_url_below(self->target_dir, present) : NULL;

    if (path) {
        DrvLayoutNode *node = add_node(self, path, !is_selected, is_selected && !pair->records[DRV_SOURCE]);
        node->is_registered = TRUE;
        node->is_selected |= is_selected;
    }
    return !is_selected || !pair->records[DRV_SOURCE] || add_source(self, pair, location, error);
}

void drv_layout_register_copies(const DrvLayout *self)
{
    GHashTableIter iterator;

    if (self->root)
        drv_shared_dirs_note(self->shared_dirs, self->names, self->root, self->target_dir, TRUE);
    g_hash_table_iter_init(&iterator, self->outside);
    for (gpointer directory = NULL, path = NULL; g_hash_table_iter_next(&iterator, &directory, &path);) {
        g_autofree char *location = drv_path_join(self->target_dir, path);
        drv_shared_dirs_note(self->shared_dirs, self->names, directory, location, FALSE);
    }
}
