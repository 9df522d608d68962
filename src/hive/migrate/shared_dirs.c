#include "hive/migrate/shared_dirs.h"

#include "base/path.h"
#include "hive/migrate/layout.h"
#include "hive/model/filesystem.h"
#include "hive/model/partition.h"

typedef struct {
    char *source, *target; /* DB.TABLE */
    char *location;
    gboolean is_table;
} Copy;

struct DrvSharedDirs {
    const DrvHiveScope *scope;
    DrvMigrateFirst first;
    gpointer data;

    DrvMutex mutex;
    gboolean is_loaded;
    GTree *copies;         /* from a directory to an array of Copy, in order of `target` */
    GHashTable *pending;   /* from a directory to the DB.TABLE of this run that is to copy it */
    GHashTable *occupants; /* from the own directory of each table in the run's databases there to its name */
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

DrvSharedDirs *drv_shared_dirs_new(const DrvHiveScope *scope, DrvMigrateFirst first, gpointer data)
{
    DrvSharedDirs *self = DRV_NEW(DrvSharedDirs, .scope = scope, .first = first, .data = data);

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

void drv_shared_dirs_note(DrvSharedDirs *self, const DrvHiveJob *job, const DrvHiveNames *names, const char *directory,
                          const char *location, gboolean is_table)
{
    g_autofree char *source = g_strconcat(job->source.database, ".", names->source, NULL);
    g_autofree char *target = g_strconcat(job->target.database, ".", names->target, NULL);

    DRV_GUARD(&self->mutex);
    add(self, directory, &(Copy){source, target, (char *)location, is_table});
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(drv_table_name(*(DrvThrift *const *)a), drv_table_name(*(DrvThrift *const *)b));
}

static void keep_plain(DrvThrift *table, gpointer tables)
{
    drv_table_forget_columns(table); /* for the memory */
    if (drv_table_kind(table) == DRV_TABLE_PLAIN)
        g_ptr_array_add(tables, drv_thrift_copy(table));
}

/* The records of a database's tables that are not transactional, in order of name. */
static GPtrArray *fetch_all(DrvMetastore *metastore, const char *database, GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thrift_free);
    g_auto(GStrv) names = drv_metastore_table_names(metastore, database, error);

    if (!names ||
        !drv_metastore_tables_each(metastore, database, (const char *const *)names, keep_plain, tables, error))
        return NULL;
    g_ptr_array_sort(tables, compare_names);
    return g_steal_pointer(&tables);
}

typedef struct {
    DrvSharedDirs *shared_dirs;
    DrvHiveJob *job;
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
        g_autofree char *directory = drv_source_url(each->job, pair->locations[DRV_SOURCE]);
        g_autofree char *location = drv_url_normalize(pair->locations[DRV_TARGET]);
        gboolean is_own =
            drv_url_below(each->target_dir, location) || drv_partition_is_mapped(pair->records[DRV_TARGET]);
        if (is_own && !(each->root && drv_url_below(each->root, directory)))
            add(each->shared_dirs, directory, &(Copy){each->copy.source, each->copy.target, location, FALSE});
    }
    return TRUE;
}

static gboolean add_pair(DrvSharedDirs *self, DrvHiveJob *job, const DrvThrift *source, const DrvThrift *target,
                         Copy copy, GError **error)
{
    gboolean has_own_location = !drv_table_parameter(target, DRV_TARGET_DIR_PARAMETER);
    g_autofree char *stated = drv_table_target_dir(target), *target_dir = drv_url_normalize(stated);
    g_autofree char *root = has_own_location ? drv_source_url(job, drv_table_location(source)) : NULL;
    g_auto(DrvPartitions) theirs = {0};
    g_auto(DrvPartitions) ours = {0};

    if (root)
        add(self, root, &(Copy){copy.source, copy.target, target_dir, TRUE});
    if (!drv_table_parameter(target, DRV_OUTSIDE_PARAMETER))
        return TRUE;
    return drv_partitions_load(&theirs, job->source.metastore, source, error) &&
           drv_partitions_load(&ours, job->target.metastore, target, error) &&
           drv_partition_pairs_each((DrvPartitions[]){theirs, ours}, NULL, add_partitions,
                                    &(Partitions){self, job, copy, target_dir, root}, error);
}

/* Of tables with one directory, a managed one gets the copy, so that DROP TABLE means what it did. */
static void add_pending(DrvSharedDirs *self, DrvHiveJob *job, const DrvThrift *table, const char *label)
{
    char *directory = drv_source_url(job, drv_table_location(table));

    if (!g_hash_table_contains(self->pending, directory) || !drv_table_is_external(table))
        g_hash_table_insert(self->pending, directory, g_strdup(label));
    else
        g_free(directory);
}

/* The source may have given the name to another table since. */
static gboolean is_copy_of(const DrvHiveJob *job, const DrvThrift *copy, const DrvThrift *source)
{
    const char *recorded = drv_table_parameter(copy, DRV_ORIGIN_PARAMETER);
    g_autofree char *origin = drv_table_origin(source, job->source_id);

    return !recorded || g_str_equal(recorded, origin);
}

/* Leaves the tables that drover has finished making. */
static void note_occupants(DrvSharedDirs *self, GPtrArray *targets, gboolean is_of_run)
{
    for (guint i = targets->len; i > 0; i--) {
        const DrvThrift *table = targets->pdata[i - 1];
        const char *name = drv_table_name(table);
        if (is_of_run && !drv_table_parameter(table, DRV_TARGET_DIR_PARAMETER))
            g_hash_table_insert(self->occupants, drv_url_normalize(drv_table_location(table)), g_strdup(name));
        if (!drv_table_parameter(table, DRV_MIGRATION_PARAMETER) || drv_hive_is_own_name(name))
            g_ptr_array_remove_index_fast(targets, i - 1);
    }
}

static gboolean load_database(DrvSharedDirs *self, DrvHiveJob *job, const char *source, const char *target,
                              gboolean is_of_run, GError **error)
{
    g_autoptr(GPtrArray) targets = fetch_all(job->target.metastore, target, error);
    g_autoptr(GHashTable) by_label = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    gboolean is_migrated = is_of_run && self->first && !self->scope->is_one_table;

    if (!targets)
        return FALSE;
    note_occupants(self, targets, is_of_run);
    if (targets->len == 0 && !is_migrated)
        return TRUE;
    g_autoptr(GPtrArray) sources = fetch_all(job->source.metastore, source, error);
    if (!sources)
        return FALSE;
    for (guint i = 0; i < sources->len; i++) {
        const char *name = drv_table_name(sources->pdata[i]);
        g_hash_table_insert(by_label, g_strconcat(source, ".", name, NULL), sources->pdata[i]);
    }
    for (guint i = 0; i < targets->len; i++) {
        const DrvThrift *table = targets->pdata[i];
        const char *name = drv_table_name(table);
        g_autofree char *label = g_strconcat(target, ".", name, NULL), *same = g_strconcat(source, ".", name, NULL);
        const char *origin = drv_table_parameter(table, DRV_SOURCE_PARAMETER) ?: same;
        const DrvThrift *model = g_hash_table_lookup(by_label, origin);
        if (model && !is_copy_of(job, table, model))
            continue;
        g_hash_table_add(present, (gpointer)name);
        if (model && !add_pair(self, job, model, table, (Copy){.source = (char *)origin, .target = label}, error))
            return FALSE;
    }
    for (guint i = 0; is_migrated && i < sources->len; i++) {
        const char *name = drv_table_name(sources->pdata[i]);
        g_autofree char *label = g_strconcat(source, ".", name, NULL);
        if (!g_hash_table_contains(present, name) && drv_hive_scope_find(self->scope, label))
            add_pending(self, job, sources->pdata[i], label);
    }
    return TRUE;
}

static gboolean load(DrvSharedDirs *self, DrvHiveJob *job, GError **error)
{
    g_autoptr(GPtrArray) databases = drv_hive_scope_databases(self->scope, NULL);
    g_autoptr(GHashTable) others = drv_name_set(drv_metastore_database_names(job->source.metastore, error));

    if (!others)
        return FALSE;
    /* On Hive 4, every table that is not transactional is external, so only some databases can have a copy. */
    g_autoptr(GHashTable) targets =
        drv_name_set(job->target.is_hive_4 ? drv_metastore_databases_with_external_tables(job->target.metastore, error)
                                           : drv_metastore_database_names(job->target.metastore, error));
    for (guint i = 0; targets && i < databases->len; i++) {
        DrvHiveJob own = drv_hive_job_for(databases->pdata[i], job);
        if (!load_database(self, &own, own.source.database, own.target.database, TRUE, error))
            return FALSE;
        g_hash_table_remove(others, own.source.database);
        g_hash_table_remove(others, own.target.database);
    }
    g_autoptr(GList) names = targets ? g_hash_table_get_keys(targets) : NULL;
    for (GList *each = names; each; each = each->next) {
        g_autoptr(GError) local = NULL;
        if (!g_hash_table_contains(others, each->data))
            continue;
        /* This user may have no right to see another database. */
        load_database(self, job, each->data, each->data, FALSE, &local);
        if (drv_hive_ends_run(local) || drv_error_is(local, DRV_ERROR_TRANSIENT))
            return drv_propagate(error, &local);
    }
    return targets != NULL;
}

static gboolean load_once(DrvSharedDirs *self, DrvHiveJob *job, GError **error)
{
    DRV_GUARD(&self->mutex);
    self->is_loaded = self->is_loaded || load(self, job, error);
    return self->is_loaded;
}

/* A second copy of the same table, under another name, is meant to be apart from the first. */
static const Copy *find_at(DrvSharedDirs *self, const char *directory, gboolean is_table, const Copy *asker)
{
    DRV_GUARD(&self->mutex);
    const GPtrArray *copies = g_tree_lookup(self->copies, directory);

    for (guint i = 0; copies && i < copies->len; i++) {
        const Copy *copy = copies->pdata[i];
        if (copy->is_table == is_table &&
            (g_str_equal(copy->target, asker->target) || !g_str_equal(copy->source, asker->source)))
            return copy;
    }
    return NULL;
}

const char *drv_name_in(const char *database, const char *label)
{
    return g_str_has_prefix(label, database) && label[strlen(database)] == '.' ? label + strlen(database) + 1 : NULL;
}

static gboolean expect_alone(const DrvSharedDirs *self, const DrvHiveJob *job, GError **error)
{
    return !self->first || job->is_alone || drv_fail(error, DRV_SHARED_DIRS_NEED_ORDER, "it may share a directory");
}

/* The outermost copy of a table's directory, or else of a partition's. */
static gboolean find(DrvSharedDirs *self, DrvHiveJob *job, const char *directory, const Copy *asker, const Copy **copy,
                     const char **below, GError **error)
{
    g_autoptr(GPtrArray) outward = g_ptr_array_new_with_free_func(g_free);

    for (char *step = g_strdup(directory); step; step = drv_url_parent(step))
        g_ptr_array_add(outward, step);
    for (int is_table = TRUE; is_table >= FALSE && !*copy; is_table--) {
        for (guint i = outward->len; i > 0 && !*copy; i--) {
            const char *step = outward->pdata[i - 1], *pending = g_hash_table_lookup(self->pending, step);
            if (is_table && pending && !g_str_equal(pending, asker->source) && !find_at(self, step, TRUE, asker)) {
                if (!expect_alone(self, job, error))
                    return FALSE;
                self->first(job, pending, NULL, self->data);
            }
            *copy = find_at(self, step, is_table, asker);
            *below = drv_url_below(step, directory) ?: "";
        }
    }
    return TRUE;
}

gboolean drv_shared_dirs_find(DrvSharedDirs *self, DrvHiveJob *job, const DrvHiveNames *names, const char *directory,
                              gboolean is_partition, DrvSharedDir *found, GError **error)
{
    g_autofree char *source = g_strconcat(job->source.database, ".", names->source, NULL);
    g_autofree char *target = g_strconcat(job->target.database, ".", names->target, NULL);
    const Copy *copy = NULL;
    const char *below = NULL;

    if (!load_once(self, job, error) ||
        !find(self, job, directory, &(Copy){.source = source, .target = target}, &copy, &below, error))
        return FALSE;
    /* Who else has a partition there is not known until that table's turn. */
    if (!copy)
        return !is_partition || expect_alone(self, job, error);
    if (g_str_equal(copy->target, target))
        return TRUE;
    if (!expect_alone(self, job, error))
        return FALSE;
    *found = (DrvSharedDir){drv_path_join(copy->location, below), copy->location, copy->target};
    if (self->first && !job->selections)
        self->first(job, copy->source, copy->target, self->data);
    return TRUE;
}

gboolean drv_shared_dirs_is_settled(const DrvSharedDirs *self, const DrvHiveJob *job, const DrvThrift *target)
{
    return self->first && job->source.table && drv_table_parameter(target, DRV_SOURCE_PARAMETER) &&
           !drv_table_parameter(target, DRV_TARGET_DIR_PARAMETER);
}

gboolean drv_shared_dirs_expect_allowed(DrvSharedDirs *self, const DrvHiveJob *job, const DrvHiveNames *names,
                                        const char *directory, const char *target_dir, GError **error)
{
    DRV_GUARD(&self->mutex);
    g_autofree char *source = g_strconcat(job->source.database, ".", names->source, NULL);
    g_autofree char *hidden = g_strconcat(names->target, DRV_HIDDEN_SUFFIX, NULL);
    const char *occupant = g_hash_table_lookup(self->occupants, target_dir);
    g_autofree char *prefix = g_strndup(directory, strlen(directory) - g_str_has_suffix(directory, "/"));

    if (occupant && !g_str_equal(occupant, hidden) && !g_str_equal(occupant, names->target)) /* just dropped */
        return drv_hive_refuse(error, "move that table's files and location, or use --as with another name",
                               "its place on the target, %s, belongs to the table %s", target_dir, occupant);
    for (GTreeNode *node = g_tree_lower_bound(self->copies, prefix); node; node = g_tree_node_next(node)) {
        const char *inner = g_tree_node_key(node);
        const GPtrArray *copies = g_tree_node_value(node);
        if (!g_str_has_prefix(inner, prefix))
            break;
        for (guint i = 0; drv_url_below(directory, inner) && i < copies->len; i++) {
            const Copy *copy = copies->pdata[i];
            gboolean is_apart = drv_url_is_bucket(target_dir) && !drv_url_below(target_dir, copy->location);
            if (!g_str_equal(copy->source, source) && !is_apart)
                return drv_hive_refuse(
                    error, "drop that table on the target, and migrate this one before it",
                    "%s has its own copy of a directory in this table's, and two copies would drift apart",
                    copy->target);
        }
    }
    return TRUE;
}
