#include "hive/backup/table_files.h"

#include "base/path.h"
#include "copy/walk.h"
#include "hive/backup/format.h"
#include "hive/model/reference.h"
#include "hive/model/subtree.h"

#define BATCH 1000 /* files that are looked at side by side */

/* One file system. */
typedef struct {
    DrvTableFiles *files;
    DrvLocation source; /* the first directory that was added */
    char *root;         /* in the point's tree */
    DrvSelection *selection;
    guint64 wanted;
} Store;

typedef struct {
    Store *store;
    DrvEntry *root;
    _Atomic guint64 fingerprint;
    gboolean adds;
    char *unlisted; /* why a directory could not be listed */
} Tree;

struct DrvTableFiles {
    DrvHiveJob *job;
    const DrvBackupRun *run;
    char *directory;
    GPtrArray *trees;
    DrvMutex mutex; /* for the stores, and each tree's `unlisted` */
    GHashTable *stores;
};

static void free_store(gpointer data)
{
    Store *store = data;

    g_clear_pointer(&store->selection, drv_selection_free);
    g_free(store->source.path);
    g_free(store->root);
    g_free(store);
}

static void free_tree(gpointer tree)
{
    g_free(((Tree *)tree)->root);
    g_free(tree);
}

DrvTableFiles *drv_table_files_new(DrvHiveJob *job, const DrvBackupRun *run, const char *directory)
{
    return DRV_NEW(DrvTableFiles, job, run, g_strdup(directory), g_ptr_array_new_with_free_func(free_tree),
                   .stores = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_store));
}

void drv_table_files_free(DrvTableFiles *self)
{
    g_ptr_array_unref(self->trees);
    g_hash_table_unref(self->stores);
    g_free(self->directory);
    g_free(self);
}

static Store *open_store(DrvTableFiles *self, const char *url, char **path, GError **error)
{
    DrvStorage *storage = drv_hive_side_locate(&self->job->source, url, path, error);

    if (!storage)
        return NULL;
    DRV_GUARD(&self->mutex);
    g_autofree char *step = drv_hive_backup_filesystem(self->job, url, NULL);
    g_autofree char *root = drv_path_join(self->directory, step);
    Store *store = g_hash_table_lookup(self->stores, root);
    if (!store) {
        store = DRV_NEW(Store, self, {storage, NULL}, g_steal_pointer(&root), .selection = drv_selection_new());
        g_hash_table_insert(self->stores, store->root, store);
    }
    return store;
}

static char *path_in_tree(const Store *store, const char *path)
{
    return drv_path_join(store->root, path + 1);
}

static gboolean add_entry(Store *store, const DrvEntry *entry, GError **error)
{
    DrvChanges *changes = store->files->run->changes;
    g_autofree char *path = path_in_tree(store, entry->path);

    if (entry->type == DRV_ENTRY_OTHER)
        return drv_fail(error, DRV_ERROR_FAILED, "%s%s: %s", entry->storage->url, entry->path, entry->problem);
    if (entry->type == DRV_ENTRY_DIRECTORY)
        return drv_changes_add_directory(changes, path, entry, FALSE, error);
    if (drv_changes_has_file(changes, path, error) || *error) /* partitions may share a directory */
        return !*error;
    if (drv_changes_add_if_stored(changes, path, entry, error) || *error)
        return !*error;
    DRV_GUARD(&store->files->mutex);
    store->source.path = store->source.path ?: drv_path_parent(entry->path);
    store->wanted++;
    return drv_selection_add(store->selection, path, DRV_REACH_ITSELF, entry->path, error);
}

/* A restore lets in only those whom all of these let through. A bucket's say nothing, and may be closed to the user. */
static gboolean add_parents(Store *store, const char *inner, GError **error)
{
    DrvChanges *changes = store->files->run->changes;
    DrvStorage *storage = store->source.storage;
    g_autofree char *parent = drv_path_parent(inner), *path = path_in_tree(store, parent);
    const DrvEntry bare = {.type = DRV_ENTRY_DIRECTORY, .version = ""};

    if (drv_changes_has_file(changes, path, error) || *error)
        return !*error;
    gboolean has_modes = drv_storage_can(storage, parent, DRV_CAP_ATTRIBUTES);
    g_autoptr(DrvEntry) entry = has_modes ? drv_storage_stat(storage, parent, error) : drv_entry_copy(&bare);
    if (!entry)
        return drv_prefix(error, "cannot look at %s%s: ", storage->url, parent);
    entry->mtime = 0; /* it changes with every other table, and would make a new row each time */
    if (!drv_changes_add_directory(changes, path, entry, FALSE, error))
        return FALSE;
    if (g_str_equal(parent, "/"))
        return drv_changes_add_directory(changes, store->files->directory, &bare, FALSE, error);
    return add_parents(store, parent, error);
}

static gboolean fail_missing(const char *url, GError **error)
{
    drv_fail_missing_directory(url, error);
    drv_error_recode(error, DRV_ERROR_CHANGED);
    return FALSE;
}

/* `*entry` stays NULL if the directory is missing. */
static Store *add_directory(DrvTableFiles *self, const char *url, gboolean must_exist, DrvEntry **entry, GError **error)
{
    g_autofree char *path = NULL;
    Store *store = open_store(self, url, &path, error);

    if (!store || !drv_hive_find_directory(&self->job->source, url, entry, error))
        return NULL;
    if (!*entry)
        return !must_exist || fail_missing(url, error) ? store : NULL;
    const DrvLocation *backups = &self->run->backups->root;
    g_autofree char *nesting = drv_storage_nesting((*entry)->storage, path, backups->storage, backups->path);
    if (nesting)
        return drv_fail_null(error, DRV_ERROR_FAILED, "the backups lie in its directory %s", url);
    return add_parents(store, path, error) && add_entry(store, *entry, error) ? store : NULL;
}

gboolean drv_table_files_add_directory(DrvTableFiles *self, const char *url, GError **error)
{
    g_autoptr(DrvEntry) entry = NULL;

    return add_directory(self, url, TRUE, &entry, error) != NULL;
}

gboolean drv_table_files_add_file(DrvTableFiles *self, const char *url, GError **error)
{
    g_autofree char *path = NULL;
    Store *store = open_store(self, url, &path, error);
    g_autofree char *inner = store ? path_in_tree(store, path) : NULL;

    if (!store || drv_changes_has_file(self->run->changes, inner, error) || *error)
        return !*error;
    g_autoptr(DrvEntry) entry = drv_storage_find_file(store->source.storage, path, error);
    if (!entry && !*error)
        drv_error_set(error, DRV_ERROR_CHANGED, "it is missing");
    if (!entry)
        return drv_prefix(error, "cannot read %s%s: ", store->source.storage->url, path);
    return add_parents(store, path, error) && add_entry(store, entry, error);
}

gboolean drv_table_files_expect(DrvTableFiles *self, const char *url, GError **error)
{
    g_autofree char *path = NULL;
    const Store *store = open_store(self, url, &path, error);
    g_autofree char *inner = store ? path_in_tree(store, path) : NULL;

    return store && (drv_changes_has_file(self->run->changes, inner, error) || (!*error && fail_missing(url, error)));
}

static gboolean on_entry(const char *path, const DrvEntry *entry, G_GNUC_UNUSED gpointer state, gpointer data,
                         GError **error)
{
    Tree *self = data;
    gboolean is_file = entry->type == DRV_ENTRY_FILE;

    if (drv_is_left_out(entry, DRV_TABLE_PLAIN, TRUE))
        return FALSE;
    self->fingerprint += drv_hive_hash("%" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s %s", is_file ? entry->size : 0,
                                       is_file ? entry->mtime : 0, entry->version, path);
    if (!self->adds)
        return TRUE;
    return (!is_file || drv_file_expect_relative(entry, path, error)) && add_entry(self->store, entry, error);
}

static void on_unlisted(const DrvEvent *event, gpointer data)
{
    Tree *self = data;

    DRV_GUARD(&self->store->files->mutex);
    self->unlisted = self->unlisted ?: g_strdup(event->message);
}

/* A directory that cannot be listed may have been removed meanwhile, so the table is tried again. */
static gboolean walk(Tree *self, GError **error)
{
    const DrvHiveJob *job = self->store->files->job;
    DrvReport own = {.event = on_unlisted, .data = self};
    const DrvWalk walk = {DRV_LIST_FOLLOW, job->workers, job->memory, &own, on_entry, .data = self};

    if (drv_walk_tree(&walk, self->root, error) && self->unlisted)
        drv_error_set(error, DRV_ERROR_CHANGED, "%s", self->unlisted);
    g_clear_pointer(&self->unlisted, g_free);
    return !*error;
}

gboolean drv_table_files_add_tree(DrvTableFiles *self, const char *url, gboolean must_exist, GError **error)
{
    g_autoptr(DrvEntry) entry = NULL;
    Store *store = add_directory(self, url, must_exist, &entry, error);

    if (!store || !entry)
        return store != NULL;
    Tree *tree = DRV_NEW(Tree, store, g_steal_pointer(&entry), .adds = TRUE);
    g_ptr_array_add(self->trees, tree);
    return walk(tree, error);
}

typedef struct {
    DrvTableFiles *files;
    DrvTableKind kind;
    const DrvHiveSnapshot *snapshot;
} Reader;

static gboolean add_subtree(Store *store, const DrvSubtree *subtree, GError **error)
{
    for (guint i = 0; i < subtree->members->len; i++) {
        if (!add_entry(store, ((const DrvMember *)subtree->members->pdata[i])->entry, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean add_partition(gpointer element, gpointer data, GError **error)
{
    const DrvPartitionPair *pair = element;
    const Reader *reader = data;
    const char *url = pair->locations[DRV_SOURCE];
    g_autoptr(DrvEntry) entry = NULL;
    Store *store =
        url ? add_directory(reader->files, url, drv_partition_had_files(pair->records[DRV_SOURCE]), &entry, error)
            : NULL;

    if (!store || !entry)
        return !*error;
    g_autoptr(GPtrArray) subtrees =
        drv_subtrees_read(entry->storage, entry->path, reader->kind, reader->snapshot, DRV_NAMES_AS_THEY_ARE, error);
    for (guint i = 0; subtrees && i < subtrees->len; i++) {
        if (!drv_subtree_expect_whole(subtrees->pdata[i], &reader->snapshot->writes, error) ||
            !add_subtree(store, subtrees->pdata[i], error))
            return FALSE;
    }
    return subtrees != NULL;
}

gboolean drv_table_files_add_transactional(DrvTableFiles *self, const GPtrArray *pairs, DrvTableKind kind,
                                           const DrvHiveSnapshot *snapshot, GError **error)
{
    return drv_hive_in_parallel(self->job, pairs, add_partition, &(Reader){self, kind, snapshot}, error);
}

typedef struct {
    DrvTableFiles *files;
    const char *url;
    GPtrArray *urls;
} Batch;

static gboolean add_url(gpointer url, gpointer files, GError **error)
{
    return drv_table_files_add_file(files, url, error);
}

static gboolean add_batch(const Batch *self, GError **error)
{
    gboolean is_added = drv_hive_in_parallel(self->files->job, self->urls, add_url, self->files, error);

    g_ptr_array_set_size(self->urls, 0);
    return is_added;
}

static gboolean add_to_batch(const DrvTableFile *file, gpointer data, GError **error)
{
    const Batch *self = data;

    g_ptr_array_add(self->urls, drv_path_join(self->url, file->path));
    return self->urls->len < BATCH || add_batch(self, error);
}

gboolean drv_table_files_add_state(DrvTableFiles *self, const char *url, DrvTableState *state, GError **error)
{
    g_autoptr(GPtrArray) urls = g_ptr_array_new_with_free_func(g_free);
    Batch batch = {self, url, urls};

    return drv_table_state_each(state, add_to_batch, &batch, error) && add_batch(&batch, error);
}

static gboolean expect_stored(const char *path, G_GNUC_UNUSED DrvReach reach, const char *source, gpointer data,
                              GError **error)
{
    const Store *store = data;

    return drv_changes_has_file(store->files->run->changes, path, error) ||
           (!*error && drv_fail(error, DRV_ERROR_CHANGED, "%s%s was removed while the table was backed up",
                                store->source.storage->url, source));
}

static gboolean transfer(Store *store, GError **error)
{
    const DrvBackupRun *run = store->files->run;
    DrvReport *report = store->files->job->report;
    guint64 errors = report->errors;

    if (!drv_backup_transfer_selection(run->transfer, store->source, store->selection, run->changes, report, error))
        return FALSE;
    if (report->errors != errors)
        return drv_fail(error, DRV_ERROR_FAILED, "not all of its files were stored");
    return store->files->job->dry_run || drv_selection_each(store->selection, expect_stored, store, error);
}

/* Hive has no snapshot of such a table. */
static gboolean expect_unchanged(const Tree *tree, GError **error)
{
    Tree again = {.store = tree->store, .root = tree->root};

    if (!walk(&again, error))
        return FALSE;
    if (again.fingerprint == tree->fingerprint)
        return TRUE;
    drv_error_set(error, DRV_ERROR_CHANGED, "the files in %s%s keep changing", tree->root->storage->url,
                  tree->root->path);
    return drv_hint(error, "back it up while nothing writes to it");
}

gboolean drv_table_files_store(DrvTableFiles *self, GError **error)
{
    g_autoptr(GList) stores = g_hash_table_get_values(self->stores);

    for (GList *each = stores; each; each = each->next) {
        if (((Store *)each->data)->wanted > 0 && !transfer(each->data, error))
            return FALSE;
    }
    for (guint i = 0; i < self->trees->len; i++) {
        if (!expect_unchanged(self->trees->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}
