#include "hive/migrate/tree.h"

#include "base/path.h"
#include "hive/model/subtree.h"

#define MAX_DEPTH 64

typedef struct {
    DrvHiveJob *job;
    GHashTable *nodes; /* or NULL */
    const char *root;
    DrvTreeVisit visit;
    gpointer data;
    DrvMutex mutex;  /* for `next` */
    GPtrArray *next; /* the directories one level down */
} Walk;

guint64 drv_file_fingerprint(const char *directory, const char *name, const DrvEntry *entry)
{
    return drv_hive_hash("%" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s%s%s", entry->size, entry->mtime / DRV_NS_PER_MS,
                         directory, *directory ? "/" : "", name);
}

static void free_pair(gpointer data)
{
    DrvDirectoryPair *pair = data;

    g_clear_pointer(&pair->limit, g_array_unref);
    g_free(pair->path);
    g_free(pair->source);
    g_free(pair->target);
    g_free(pair->replaced);
    g_free(pair->missing);
    g_free(pair);
}

/* Finds a directory that the listing of its parent could not give. */
static gboolean find_source(const Walk *walk, DrvDirectoryPair *pair, GError **error)
{
    const DrvLayoutNode *node = pair->node;
    const char *url = pair->depth == 0 ? walk->root : node ? node->source : NULL;

    if (url && !drv_hive_find_directory(&walk->job->source, url, &pair->source, error))
        return FALSE;
    if (pair->source)
        return (url ? drv_limit_read_through : drv_limit_read)(pair->source, &pair->limit, error);
    if (!node || !(node->is_wanted || url))
        return TRUE;
    g_free(pair->missing);
    pair->missing = url ? g_strdup(url) : drv_path_join(walk->root ?: "", pair->path);
    return (node->is_wanted && !node->had_files) || drv_fail_missing_directory(pair->missing, error);
}

/* From each name to its entry. */
static GHashTable *list(const DrvEntry *directory, const DrvLayoutNode *node, GError **error)
{
    g_autoptr(GPtrArray) entries = directory ? drv_list_sorted(directory->storage, directory->path, error) : NULL;

    if (directory && !entries)
        return NULL;
    GHashTable *by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; entries && i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        if (!drv_is_left_out(entry, DRV_TABLE_PLAIN, FALSE) ||
            (node && node->children && g_hash_table_contains(node->children, entry->name)))
            g_hash_table_replace(by_name, (gpointer)entry->name, g_steal_pointer(&entries->pdata[i]));
    }
    return by_name;
}

static gboolean is_directory(const DrvEntry *entry)
{
    return entry && entry->type == DRV_ENTRY_DIRECTORY;
}

static void pair_name(Walk *walk, DrvDirectoryPair *parent, const char *name, const DrvEntry *source,
                      const DrvEntry *target)
{
    g_autofree char *path = drv_path_join(parent->path, name);
    DrvLayoutNode *node = walk->nodes && parent->node ? g_hash_table_lookup(walk->nodes, path) : NULL;
    gboolean is_kept = node && node->is_kept, is_wanted = is_kept || is_directory(source);

    if (node && node->source)
        source = NULL;
    if (!parent->is_selected && !node) {
        source = NULL;
        is_wanted = FALSE;
    }
    const DrvEntry *file = source && !is_directory(source) && parent->is_selected ? source : NULL;
    if (file || (target && !is_directory(target) && !is_wanted))
        g_array_append_val(parent->files, ((DrvFilePair){name, file, target}));
    if (!is_directory(target) && (!is_wanted || file))
        return;
    DrvDirectoryPair child = {
        .path = g_steal_pointer(&path),
        .source = is_directory(source) ? drv_entry_copy(source) : NULL,
        .target = is_directory(target) ? drv_entry_copy(target) : NULL,
        .node = node,
        .partition = node && node->is_registered ? node : parent->partition,
        .is_in_extra = parent->is_extra || file,
        .missing = g_strdup(parent->missing),
        .depth = parent->depth + 1,
    };
    child.replaced = target && !is_directory(target) ? drv_entry_copy(target) : NULL;
    child.is_selected = parent->is_selected || (node && node->is_selected);
    child.is_extra = child.is_selected && (!is_wanted || file);
    child.is_in_new_partition = !child.partition && (parent->is_in_new_partition || (node && node->is_wanted));
    DRV_GUARD(&walk->mutex);
    g_ptr_array_add(walk->next, g_memdup2(&child, sizeof child));
}

static gboolean visit_pair(gpointer item, gpointer data, GError **error)
{
    DrvDirectoryPair *pair = item;
    Walk *walk = data;
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(DrvFilePair));

    if (pair->depth > MAX_DEPTH)
        return drv_fail(error, DRV_ERROR_FAILED, "the directories at %s nest too deep", pair->path);
    if (!find_source(walk, pair, error))
        return FALSE;
    gboolean lists_source = pair->is_selected || (pair->node && pair->node->children);
    g_autoptr(GHashTable) sources = list(lists_source ? pair->source : NULL, pair->node, error);
    g_autoptr(GHashTable) targets = sources ? list(pair->target, pair->node, error) : NULL;
    if (!targets)
        return FALSE;
    GList *all = g_list_concat(g_hash_table_get_keys(sources), g_hash_table_get_keys(targets));
    if (pair->node && pair->node->children)
        all = g_list_concat(g_hash_table_get_keys(pair->node->children), all);
    g_autoptr(GList) names = g_list_sort(all, (GCompareFunc)strcmp);
    pair->files = files;
    for (GList *each = names; each; each = each->next) {
        if (!each->prev || !g_str_equal(each->prev->data, each->data))
            pair_name(walk, pair, each->data, g_hash_table_lookup(sources, each->data),
                      g_hash_table_lookup(targets, each->data));
    }
    if (pair->missing && !pair->source && files->len > 0)
        return drv_fail_missing_directory(pair->missing, error);
    return walk->visit(pair, walk->data, error);
}

static gboolean walk_from(Walk *walk, DrvLayoutNode *top, const char *target_dir, GError **error)
{
    g_autoptr(GPtrArray) level = g_ptr_array_new_with_free_func(free_pair);
    DrvDirectoryPair *first = DRV_NEW(DrvDirectoryPair, .path = g_strdup(""), .node = top,
                                      .partition = top->is_registered ? top : NULL, .is_selected = top->is_selected);

    g_ptr_array_add(level, first);
    if (target_dir && !drv_hive_find_directory(&walk->job->target, target_dir, &first->target, error))
        return FALSE;
    while (level->len > 0) {
        g_autoptr(GPtrArray) current = g_steal_pointer(&level);
        walk->next = level = g_ptr_array_new_with_free_func(free_pair);
        if (!drv_hive_in_parallel(walk->job, current, visit_pair, walk, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_tree_walk(const DrvLayout *layout, gboolean lists_target, DrvTreeVisit visit, gpointer data,
                       GError **error)
{
    Walk walk = {.job = layout->job, .nodes = layout->nodes, .root = layout->root, .visit = visit, .data = data};

    return walk_from(&walk, g_hash_table_lookup(layout->nodes, ""), lists_target ? layout->target_dir : NULL, error);
}

gboolean drv_tree_walk_shared(DrvHiveJob *job, const DrvUncopiedDir *shared, DrvTreeVisit visit, gpointer data,
                              GError **error)
{
    Walk walk = {.job = job, .root = shared->source, .visit = visit, .data = data};

    return walk_from(&walk, &(DrvLayoutNode){.is_selected = TRUE, .is_wanted = shared->may_be_missing},
                     shared->location, error);
}
