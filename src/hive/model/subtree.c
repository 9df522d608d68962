#include "hive/model/subtree.h"

#include "base/path.h"
#include "hive/job.h"
#include "state/names.h"
#include "storage/whole_file.h"

#define MAX_MARKER 4096
#define MAX_DEPTH 64
#define USE_SQL "--method export or stage rewrites the rows instead"

static void free_member(gpointer data)
{
    DrvMember *member = data;

    g_free(member->entry);
    g_free(member->name);
    g_free(member);
}

DrvSubtree *drv_subtree_new(const DrvEntry *entry)
{
    DrvSubtree *self = DRV_NEW(DrvSubtree, .entry = drv_entry_copy(entry));

    self->acid.bare_length = strlen(entry->name);
    return self;
}

void drv_subtree_free(DrvSubtree *self)
{
    if (!self)
        return;
    g_clear_pointer(&self->members, g_ptr_array_unref);
    g_free(self->entry);
    g_free(self);
}

/* Hive reads no hidden name, but other engines keep theirs in plain tables. Only unfinished work stays behind there. */
gboolean drv_is_left_out(const DrvEntry *entry, DrvTableKind kind, gboolean is_inside)
{
    static const char *const unfinished[] = {".hive-staging", ".spark-staging",         "_tmp.",  "_task_tmp.",
                                             "_temporary",    "_impala_insert_staging", ".drover"};

    if (drv_kind_is_transactional(kind))
        return strchr("._", *entry->name) && !(is_inside && (g_str_equal(entry->name, DRV_ACID_MARKER) ||
                                                             g_str_equal(entry->name, "_orc_acid_version")));
    for (gsize i = 0; i < G_N_ELEMENTS(unfinished); i++) {
        if (g_str_has_prefix(entry->name, unfinished[i]))
            return TRUE;
    }
    return drv_is_reserved(entry);
}

static int compare_entries(gconstpointer a, gconstpointer b)
{
    return strcmp((*(DrvEntry *const *)a)->name, (*(DrvEntry *const *)b)->name);
}

static gboolean keep_entry(const DrvEntry *entry, gpointer entries, GError **error)
{
    g_ptr_array_add(entries, drv_entry_copy(entry));
    return entry->type != DRV_ENTRY_OTHER || drv_fail(error, DRV_ERROR_FAILED, "%s: %s", entry->name, entry->problem);
}

GPtrArray *drv_list_sorted(DrvStorage *storage, const char *path, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);

    if (!drv_storage_list(storage, path, DRV_LIST_FOLLOW, keep_entry, entries, error))
        return drv_prefix_null(error, "cannot list %s%s: ", storage->url, path);
    g_ptr_array_sort(entries, compare_entries);
    return g_steal_pointer(&entries);
}

static gboolean read_marker(DrvSubtree *self, DrvStorage *storage, GError **error)
{
    g_autofree char *path = drv_path_join(self->entry->path, DRV_ACID_MARKER);
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, &local);
    g_autoptr(GBytes) bytes = entry ? drv_storage_load(storage, entry, MAX_MARKER, &local) : NULL;

    if (!bytes)
        return drv_error_is(local, DRV_ERROR_NOT_FOUND) ||
               (drv_propagate(error, &local), drv_prefix(error, "cannot read %s%s: ", storage->url, path));
    g_autoptr(json_t) marker = drv_json_parse(bytes);
    self->acid.is_compacted = g_strcmp0(drv_json_get_text(marker, "dataFormat"), "compacted") == 0;
    self->has_new_marker = !self->acid.is_compacted;
    return TRUE;
}

static gboolean classify(DrvSubtree *self, DrvStorage *storage, GError **error)
{
    if (!drv_acid_parse(&self->acid, self->entry->name, self->entry->type == DRV_ENTRY_DIRECTORY))
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s%s is named neither as a base nor as a delta", storage->url,
                        self->entry->path);
    return self->acid.kind != DRV_ACID_BASE || self->acid.is_compacted || read_marker(self, storage, error);
}

GPtrArray *drv_subtrees_list(DrvStorage *storage, const char *directory, DrvTableKind kind, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(GPtrArray) entries = drv_list_sorted(storage, directory, &local);
    g_autoptr(GPtrArray) subtrees = g_ptr_array_new_with_free_func((GDestroyNotify)drv_subtree_free);

    if (!entries && !drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return drv_propagate_null(error, &local);
    for (guint i = 0; entries && i < entries->len; i++) {
        if (drv_is_left_out(entries->pdata[i], kind, FALSE))
            continue;
        DrvSubtree *subtree = drv_subtree_new(entries->pdata[i]);
        g_ptr_array_add(subtrees, subtree);
        if (drv_kind_is_transactional(kind) && !classify(subtree, storage, error))
            return NULL;
    }
    return g_steal_pointer(&subtrees);
}

typedef struct {
    DrvSubtree *subtree;
    DrvStorage *storage;
    DrvTableKind kind;
    DrvNaming naming;
    GHashTable *names;
} Filling;

/* Takes `name`. */
static gboolean add_member(const Filling *filling, const DrvEntry *entry, char *name, guint depth, GError **error)
{
    DrvSubtree *subtree = filling->subtree;
    gboolean is_file = entry->type == DRV_ENTRY_FILE, is_for_3 = filling->naming == DRV_NAMES_FOR_HIVE_3;

    g_ptr_array_add(subtree->members, DRV_NEW(DrvMember, drv_entry_copy(entry), name));
    subtree->fingerprint += drv_hive_hash("%d %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s", is_file,
                                          is_file ? entry->size : 0, is_file ? entry->mtime / DRV_NS_PER_MS : 0, name);
    subtree->outline +=
        drv_hive_hash("%d %" G_GUINT64_FORMAT " %s", is_file, is_file ? entry->size : 0, strchr(name, '/') ?: "");
    if (!g_hash_table_add(filling->names, name))
        return drv_hive_refuse(error, USE_SQL, "two files of %s%s differ only in an attempt number, which Hive 3 lacks",
                               filling->storage->url, subtree->entry->path);
    if (is_file)
        return TRUE;
    if (depth > MAX_DEPTH)
        return drv_fail(error, DRV_ERROR_FAILED, "the directories in %s nest too deep", subtree->entry->path);
    g_autoptr(GPtrArray) entries = drv_list_sorted(filling->storage, entry->path, error);
    for (guint i = 0; entries && i < entries->len; i++) {
        const DrvEntry *inner = entries->pdata[i];
        if (drv_is_left_out(inner, filling->kind, TRUE) ||
            (is_for_3 && subtree->has_new_marker && g_str_equal(inner->name, DRV_ACID_MARKER)))
            continue;
        gboolean cuts = is_for_3 && filling->kind == DRV_TABLE_ACID && subtree->acid.kind != DRV_ACID_ORIGINAL;
        int length = (int)(cuts ? drv_acid_bucket_length(inner->name) : strlen(inner->name));
        if (!add_member(filling, inner, g_strdup_printf("%s/%.*s", name, length, inner->name), depth + 1, error))
            return FALSE;
    }
    return entries != NULL;
}

gboolean drv_subtree_fill(DrvSubtree *self, DrvStorage *storage, DrvTableKind kind, DrvNaming naming, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const char *name = self->entry->name;

    self->members = g_ptr_array_new_with_free_func(free_member);
    return add_member(&(Filling){self, storage, kind, naming, names}, self->entry,
                      g_strndup(name, naming == DRV_NAMES_AS_THEY_ARE ? strlen(name) : self->acid.bare_length), 0,
                      error);
}

const DrvMember *drv_subtree_member(const DrvSubtree *self, const char *name, guint guess)
{
    for (guint i = 0; i < self->members->len; i++) {
        const DrvMember *member = self->members->pdata[(guess + i) % self->members->len];
        if (g_str_equal(member->name, name))
            return member;
    }
    return NULL;
}

/* A compaction that ran twice leaves two directories with the same rows. They are neighbours, and one is enough. */
static gboolean repeats_last(const GPtrArray *subtrees, const DrvSubtree *subtree)
{
    const DrvSubtree *last = subtrees->len > 0 ? subtrees->pdata[subtrees->len - 1] : NULL;

    return last && last->acid.bare_length == subtree->acid.bare_length &&
           strncmp(last->entry->name, subtree->entry->name, subtree->acid.bare_length) == 0;
}

GPtrArray *drv_subtrees_read(DrvStorage *storage, const char *directory, DrvTableKind kind,
                             const DrvHiveSnapshot *snapshot, DrvNaming naming, GError **error)
{
    g_autoptr(GPtrArray) all = drv_subtrees_list(storage, directory, kind, error);
    g_autoptr(GPtrArray) used = g_ptr_array_new_with_free_func((GDestroyNotify)drv_subtree_free);

    if (all && snapshot && drv_kind_is_transactional(kind) && !drv_acid_classify(all, snapshot)) {
        drv_error_set(error, DRV_ERROR_CHANGED, "%s%s has been compacted past the write ids that are committed",
                      storage->url, directory);
        return drv_hint_null(error, "run the command again; if this stays, see drover hive inspect");
    }
    for (guint i = 0; all && i < all->len; i++) {
        DrvSubtree *subtree = all->pdata[i];
        if (subtree->acid.verdict != DRV_ACID_READ || (snapshot && repeats_last(used, subtree)))
            continue;
        g_ptr_array_add(used, g_steal_pointer(&all->pdata[i]));
        if (!drv_subtree_fill(subtree, storage, kind, naming, error))
            return NULL;
    }
    return all ? g_steal_pointer(&used) : NULL;
}

gboolean drv_subtree_expect_whole(const DrvSubtree *self, const DrvValidIds *writes, GError **error)
{
    const DrvAcidName *acid = &self->acid;

    /* The compactor has left out aborted rows, but without _v its work looks like a streaming batch. */
    if (acid->kind > DRV_ACID_BASE &&
        drv_ids_committed(writes, acid->first, acid->last) +
                (acid->is_compacted ? drv_ids_within(writes->aborted, acid->first, acid->last) : 0) <=
            (guint64)(acid->last - acid->first))
        return drv_hive_refuse(error, "run a major compaction first; or " USE_SQL,
                               "%s may mix committed rows with those of open or aborted writes", self->entry->path);
    for (guint i = 0; acid->kind == DRV_ACID_DELTA && i < self->members->len; i++) {
        const DrvMember *member = self->members->pdata[i];
        if (g_str_has_suffix(member->name, "_flush_length"))
            return drv_hive_refuse(error, "stop the stream and run a major compaction first; or " USE_SQL,
                                   "a stream has not closed its files in %s", self->entry->path);
    }
    return TRUE;
}

gboolean drv_fail_missing_directory(const char *url, GError **error)
{
    return drv_hive_fail(error, "if it is meant to be empty, create the directory or drop the partition on the source",
                         "the source's directory %s is missing", url);
}
