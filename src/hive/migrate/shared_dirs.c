#include "hive/migrate/shared_dirs.h"

#include "base/path.h"
#include "hive/model/filesystem.h"
#include "hive/model/partition.h"

#define TABLE_BATCH 100

typedef struct {
    char *source, *target; /* DB.TABLE */
    char *location;
    gboolean is_table;
} Copy;

struct DrvSharedDirs {
    DrvHiveJob *job;
    DrvMigrateFirst first;
    gpointer data;
    gboolean is_loaded;
    GTree *copies;         /* from a directory to an array of Copy, in order of `target` */
    GHashTable *pending;   /* from a directory to the table of this run that is to copy it */
    GHashTable *occupants; /* from the own directory of each table in the target's database to its name */
};

static void free_copy(gpointer data)
{
    Copy *copy = data;

    g_free(copy->source);
    g_free(copy->target);
    g_free(copy->location);
    g_free(copy);
}

static int compare_directories(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return strcmp(a, b);
}

DrvSharedDirs *drv_shared_dirs_new(DrvHiveJob *job, DrvMigrateFirst first, gpointer data)
{
    DrvSharedDirs *self = DRV_NEW(DrvSharedDirs, .job = job, .first = first, .data = data);

    self->copies = g_tree_new_full(compare_directories, NULL, g_free, (GDestroyNotify)g_ptr_array_unref);
    self->pending = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->occupants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return self;
}

void drv_shared_dirs_free(DrvSharedDirs *self)
{
    g_hash_table_unref(self->occupants);
    g_tree_unref(self->copies);
    g_hash_table_unref(self->pending);
    g_free(self);
}

static void add(DrvSharedDirs *self, const char *directory, const Copy *model)
{
    GPtrArray *copies = g_tree_lookup(self->copies, directory);
    guint at = 0;

    if (!copies) {
        copies = g_ptr_array_new_with_free_func(free_copy);
        g_tree_insert(self->copies, g_strdup(directory), copies);
    }
    while (at < copies->len && strcmp(((Copy *)copies->pdata[at])->target, model->target) < 0)
        at++;
    Copy copy = {g_strdup(model->source), g_strdup(model->target), g_strdup(model->location), model->is_table};
    g_ptr_array_insert(copies, (int)at, g_memdup2(&copy, sizeof copy));
}

void drv_shared_dirs_note(DrvSharedDirs *self, const DrvHiveNames *names, const char *directory, const char *location,
                          gboolean is_table)
{
    g_autofree char *source = g_strconcat(self->job->source.database, ".", names->source, NULL);
    g_autofree char *target = g_strconcat(self->job->target.database, ".", names->target, NULL);

    add(self, directory, &(Copy){source, target, (char *)location, is_table});
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(drv_table_name(*(DrvThrift *const *)a), drv_table_name(*(DrvThrift *const *)b));
}

/* The records of a database's tables that are not transactional, in order of name. */
static GPtrArray *fetch_all(DrvMetastore *metastore, const char *database, GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thrift_free);
    g_auto(GStrv) names = drv_metastore_table_names(metastore, database, error);
    guint count = names ? g_strv_length(names) : 0;

    for (guint first = 0; first < count; first += TABLE_BATCH) {
        g_autoptr(DrvThrift) batch = drv_metastore_tables(metastore, database, (const char *const *)names + first,
                                                          MIN(TABLE_BATCH, count - first), error);
        if (!batch)
            return NULL;
        for (guint i = 0; i < drv_thrift_count(batch); i++) {
            DrvThrift *table = drv_thrift_at(batch, i);
            drv_table_forget_columns(table); /* for the memory */
            if (drv_table_kind(table) == DRV_TABLE_PLAIN && drv_table_name(table))
                g_ptr_array_add(tables, drv_thrift_copy(table));
        }
    }
    g_ptr_array_sort(tables, compare_names);
    return names ? g_steal_pointer(&tables) : NULL;
}

typedef struct {
    DrvSharedDirs *shared_dirs;
    Copy copy;
    const char *target_dir, *root; /* `root` is NULL unless the target directory is a copy of that */
} Partitions;

static gboolean add_partitions(const GPtrArray *pairs, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Partitions *each = data;

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        if (!pair->records[DRV_SOURCE] || !pair->records[DRV_TARGET])
            continue;
        g_autofree char *directory = drv_source_url(each->shared_dirs->job, pair->locations[DRV_SOURCE]);
        g_autofree char *location = drv_url_normalize(pair->locations[DRV_TARGET]);
        if (drv_url_below(each->target_dir, location) && !(each->root && drv_url_below(each->root, directory)))
            add(each->shared_dirs, directory, &(Copy){each->copy.source, each->copy.target, location, FALSE});
    }
    return TRUE;
}

static gboolean add_pair(DrvSharedDirs *self, const DrvThrift *source, const DrvThrift *target, Copy copy,
                         GError **error)
{
    const char *other_dir = drv_table_parameter(target, DRV_TARGET_DIR_PARAMETER);
    g_autofree char *target_dir = drv_url_normalize(other_dir ?: drv_table_location(target));
    g_autofree char *root = other_dir ? NULL : drv_source_url(self->job, drv_table_location(source));
    g_auto(DrvPartitions) theirs = {0};
    g_auto(DrvPartitions) ours = {0};

    if (root)
        add(self, root, &(Copy){copy.source, copy.target, target_dir, TRUE});
    if (!drv_table_parameter(target, DRV_OUTSIDE_PARAMETER))
        return TRUE;
    return drv_partitions_load(&theirs, self->job->source.metastore, source, error) &&
           drv_partitions_load(&ours, self->job->target.metastore, target, error) &&
           drv_partition_pairs_each((DrvPartitions[]){theirs, ours}, NULL, add_partitions,
                                    &(Partitions){self, copy, target_dir, root}, error);
}

/* Of tables with one directory, a managed one gets the copy, so that DROP TABLE means what it did. */
static void add_pending(DrvSharedDirs *self, const DrvThrift *table)
{
    const char *name = drv_table_name(table);
    char *directory = drv_source_url(self->job, drv_table_location(table));

    if (!g_hash_table_contains(self->pending, directory) || !drv_table_is_external(table))
        g_hash_table_insert(self->pending, directory, g_strdup(name));
    else
        g_free(directory);
}

static gboolean load_database(DrvSharedDirs *self, const char *source, const char *target, gboolean is_migrated,
                              GError **error)
{
    g_autoptr(GPtrArray) targets = fetch_all(self->job->target.metastore, target, error);
    g_autoptr(GHashTable) by_label = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);

    if (!targets)
        return FALSE;
    for (guint i = targets->len; i > 0; i--) {
        const DrvThrift *table = targets->pdata[i - 1];
        const char *name = drv_table_name(table);
        if (g_str_equal(target, self->job->target.database) && !drv_table_parameter(table, DRV_TARGET_DIR_PARAMETER))
            g_hash_table_insert(self->occupants, drv_url_normalize(drv_table_location(table)), g_strdup(name));
        if (!drv_table_parameter(table, DRV_MIGRATION_PARAMETER) || drv_hive_is_own_name(name))
            g_ptr_array_remove_index_fast(targets, i - 1);
    }
    if (targets->len == 0 && !is_migrated)
        return TRUE;
    g_autoptr(GPtrArray) sources = fetch_all(self->job->source.metastore, source, error);
    if (!sources)
        return FALSE;
    for (guint i = 0; i < sources->len; i++) {
        const char *name = drv_table_name(sources->pdata[i]);
        g_hash_table_insert(by_label, g_strconcat(source, ".", name, NULL), sources->pdata[i]);
    }
    for (guint i = 0; i < targets->len; i++) {
        const char *name = drv_table_name(targets->pdata[i]);
        g_autofree char *label = g_strconcat(target, ".", name, NULL), *same = g_strconcat(source, ".", name, NULL);
        const char *origin = drv_table_parameter(targets->pdata[i], DRV_SOURCE_PARAMETER) ?: same;
        const DrvThrift *model = g_hash_table_lookup(by_label, origin);
        g_hash_table_add(present, (gpointer)name);
        if (model &&
            !add_pair(self, model, targets->pdata[i], (Copy){.source = (char *)origin, .target = label}, error))
            return FALSE;
    }
    for (guint i = 0; is_migrated && i < sources->len; i++) {
        const char *name = drv_table_name(sources->pdata[i]);
        if (!g_hash_table_contains(present, name) && !drv_hive_is_own_name(name))
            add_pending(self, sources->pdata[i]);
    }
    return TRUE;
}

static gboolean load(DrvSharedDirs *self, GError **error)
{
    const DrvHiveJob *job = self->job;

    if (self->is_loaded)
        return TRUE;
    g_autoptr(GHashTable) sources = drv_name_set(drv_metastore_database_names(job->source.metastore, error));
    if (!sources)
        return FALSE;
    /* On Hive 4, every table that is not transactional is external, so only some databases can have a copy. */
    g_autoptr(GHashTable) targets =
        drv_name_set(job->target.is_hive_4 ? drv_metastore_databases_with_external_tables(job->target.metastore, error)
                                           : drv_metastore_database_names(job->target.metastore, error));
    if (!targets ||
        !load_database(self, job->source.database, job->target.database, self->first && !job->source.table, error))
        return FALSE;
    g_autoptr(GList) names = g_hash_table_get_keys(targets);
    for (GList *each = names; each; each = each->next) {
        g_autoptr(GError) local = NULL;
        if (!g_hash_table_contains(sources, each->data) || g_str_equal(each->data, job->source.database) ||
            g_str_equal(each->data, job->target.database))
            continue;
        /* This user may have no right to see another database. */
        if (!load_database(self, each->data, each->data, FALSE, &local) && drv_hive_ends_run(local))
            return drv_propagate(error, &local);
    }
    self->is_loaded = TRUE;
    return TRUE;
}

/* A second copy of the same table, under another name, is meant to be apart from the first. */
static const Copy *find_at(const DrvSharedDirs *self, const char *directory, gboolean is_table, const Copy *asker)
{
    const GPtrArray *copies = g_tree_lookup(self->copies, directory);

    for (guint i = 0; copies && i < copies->len; i++) {
        const Copy *copy = copies->pdata[i];
        if (copy->is_table == is_table &&
            (g_str_equal(copy->target, asker->target) || !g_str_equal(copy->source, asker->source)))
            return copy;
    }
    return NULL;
}

static const char *name_in(const char *database, const char *label)
{
    return g_str_has_prefix(label, database) && label[strlen(database)] == '.' ? label + strlen(database) + 1 : NULL;
}

/* The outermost copy of a table's directory, or else of a partition's. */
static const Copy *find(DrvSharedDirs *self, const DrvHiveNames *names, const char *directory, const Copy *asker,
                        const char **below)
{
    g_autoptr(GPtrArray) outward = g_ptr_array_new_with_free_func(g_free);

    for (char *step = g_strdup(directory); step; step = drv_url_parent(step))
        g_ptr_array_add(outward, step);
    for (int is_table = TRUE; is_table >= FALSE; is_table--) {
        for (guint i = outward->len; i > 0; i--) {
            const char *step = outward->pdata[i - 1], *pending = g_hash_table_lookup(self->pending, step);
            if (is_table && pending && !g_str_equal(pending, names->source) && !find_at(self, step, TRUE, asker))
                self->first(&(DrvHiveNames){pending, pending}, self->data);
            const Copy *copy = find_at(self, step, is_table, asker);
            *below = drv_url_below(step, directory) ?: "";
            if (copy)
                return copy;
        }
    }
    return NULL;
}

gboolean drv_shared_dirs_find(DrvSharedDirs *self, const DrvHiveNames *names, const char *directory, char **location,
                              char **owner, GError **error)
{
    const DrvHiveJob *job = self->job;
    g_autofree char *source = g_strconcat(job->source.database, ".", names->source, NULL);
    g_autofree char *target = g_strconcat(job->target.database, ".", names->target, NULL);
    const char *below = NULL;

    if (!load(self, error))
        return FALSE;
    const Copy *copy = find(self, names, directory, &(Copy){.source = source, .target = target}, &below);
    if (!copy || g_str_equal(copy->target, target))
        return TRUE;
    *location = drv_path_join(copy->location, below);
    *owner = g_strdup(copy->target);
    const DrvHiveNames theirs = {name_in(job->source.database, copy->source),
                                 name_in(job->target.database, copy->target)};
    if (self->first && theirs.source && theirs.target && !job->selections)
        self->first(&theirs, self->data);
    return TRUE;
}

gboolean drv_shared_dirs_is_settled(const DrvSharedDirs *self, const DrvThrift *target)
{
    return self->first && self->job->source.table && drv_table_parameter(target, DRV_SOURCE_PARAMETER) &&
           !drv_table_parameter(target, DRV_TARGET_DIR_PARAMETER);
}

gboolean drv_shared_dirs_expect_allowed(DrvSharedDirs *self, const DrvHiveNames *names, const char *directory,
                                        const char *target_dir, GError **error)
{
    g_autofree char *source = g_strconcat(self->job->source.database, ".", names->source, NULL);
    const char *occupant = g_hash_table_lookup(self->occupants, target_dir);
    g_autofree char *prefix = g_strndup(directory, strlen(directory) - g_str_has_suffix(directory, "/"));

    if (occupant)
        return drv_hive_refuse(error, "move that table's files and location, or use --as with another name",
                               "its place on the target, %s, belongs to the table %s", target_dir, occupant);
    for (GTreeNode *node = g_tree_lower_bound(self->copies, prefix); node; node = g_tree_node_next(node)) {
        const char *inner = g_tree_node_key(node);
        const GPtrArray *copies = g_tree_node_value(node);
        if (!g_str_has_prefix(inner, prefix))
            break;
        for (guint i = 0; drv_url_below(directory, inner) && i < copies->len; i++) {
            const Copy *copy = copies->pdata[i];
            if (!g_str_equal(copy->source, source))
                return drv_hive_refuse(
                    error, "drop that table on the target, and migrate this one before it",
                    "%s has its own copy of a directory in this table's, and two copies would drift apart",
                    copy->target);
        }
    }
    return TRUE;
}
