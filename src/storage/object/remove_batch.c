/* Deletes of many objects at once. For a move, one listing shows which of a batch are unchanged, and one request
 * deletes those. A store without such a request gets one for each object, side by side, each with its own condition. */
#include "storage/object/request.h"

#include "base/parallel.h"

#define LISTED_PER_FILE 8 /* a few files among many others are not worth a whole page */
#define FULL_PAGE 1000
#define DELETE_THREADS 16

typedef struct {
    DrvBucket *bucket;
    const char *const *paths, *const *etags;
    gboolean *is_removed;
} Deletes;

/* Why an object stays is for the caller to ask, unless the others need not be tried. */
static gboolean remove_one(guint index, gpointer data, GError **error)
{
    const Deletes *self = data;
    g_auto(DrvObjectCall) call = drv_object_call("DELETE", drv_object_key(self->paths[index]));
    g_autoptr(GError) local = NULL;

    if (self->etags && !*self->etags[index])
        return TRUE;
    if (self->etags)
        drv_object_call_pin(&call, "if-match", &(DrvEntry){.version = self->etags[index]});
    self->is_removed[index] = drv_bucket_do(self->bucket, &call, &local);
    return !drv_error_is(local, DRV_ERROR_UNREACHABLE) || drv_propagate(error, &local);
}

static gboolean remove_each(Deletes deletes, guint count, GError **error)
{
    return drv_parallel_for(MIN(count, DELETE_THREADS), count, remove_one, &deletes, NULL, error);
}

gboolean drv_bucket_remove_many(DrvBucket *self, const char *const *paths, guint count, GHashTable *deleted,
                                GError **error)
{
    if (self->provider->api->remove_many)
        return self->provider->api->remove_many(self, paths, NULL, count, deleted, error);
    g_autofree gboolean *is_removed = g_new0(gboolean, count);
    gboolean ok = remove_each((Deletes){self, paths, NULL, is_removed}, count, error);
    for (guint i = 0; i < count; i++) {
        if (is_removed[i])
            g_hash_table_add(deleted, g_strdup(drv_object_key(paths[i])));
    }
    return ok;
}

static guint remove_each_unchanged(DrvBucket *self, const DrvEntry *files, guint count, gboolean *is_removed)
{
    g_autofree const char **paths = g_new(const char *, count), **etags = g_new(const char *, count);

    for (guint i = 0; i < count; i++) {
        paths[i] = files[i].path;
        etags[i] = files[i].version ?: "";
    }
    remove_each((Deletes){self, paths, etags, is_removed}, count, NULL);
    return count;
}

/* The keys' common directory, since a policy may allow no listing above it. */
static char *common_prefix(const char *first, const char *last)
{
    gsize length = 0;

    for (gsize i = 0; first[i] && first[i] == last[i]; i++)
        length = first[i] == '/' ? i + 1 : length;
    return g_strndup(first, length);
}

/* A store takes only a key to start after, so this is the closest that we can name before `key`. */
static char *key_before(const char *key)
{
    const char *last = g_utf8_find_prev_char(key, key + strlen(key)) ?: key;
    GString *before = g_string_new_len(key, last - key);

    if (*last > '0' && *last <= '~')
        g_string_append_c(g_string_append_c(before, (char)(*last - 1)), '~');
    return g_string_free(before, FALSE);
}

/* Where the store knows the condition, even an object that is replaced after the listing stays. */
static void remove_batch(DrvBucket *self, const GPtrArray *paths, const GPtrArray *etags, GHashTable *deleted)
{
    const DrvObjectApi *api = self->provider->api;
    const char *const *names = (const char *const *)paths->pdata;
    g_autoptr(GError) error = NULL;

    if (self->provider->has_conditional_overwrite && !self->rejects_delete_etags) {
        if (api->remove_many(self, names, (const char *const *)etags->pdata, paths->len, deleted, &error))
            return;
        /* After any other failure the listing is too old to go by. */
        self->rejects_delete_etags =
            drv_error_is(error, DRV_ERROR_UNSUPPORTED) || strstr(error->message, "MalformedXML");
        if (!self->rejects_delete_etags)
            return;
    }
    api->remove_many(self, names, NULL, paths->len, deleted, NULL);
}

static guint remove_listed_unchanged(DrvBucket *self, const DrvEntry *files, guint count, gboolean *is_removed)
{
    const char *first = drv_object_key(files[0].path);
    g_autofree char *prefix = common_prefix(first, drv_object_key(files[count - 1].path)), *after = key_before(first);
    const DrvListQuery query = {prefix, MIN(count * LISTED_PER_FILE, FULL_PAGE), TRUE, *after ? after : NULL};
    g_auto(DrvListPage) page = {0};

    if (!self->provider->api->list(self, &query, &page, NULL) || page.entries->len == 0)
        return count;
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    const DrvEntry *last = NULL;
    for (guint i = 0; i < page.entries->len; i++) {
        last = page.entries->pdata[i];
        g_hash_table_insert(listed, (char *)last->path, (DrvEntry *)last);
    }

    g_autoptr(GPtrArray) paths = g_ptr_array_new(), etags = g_ptr_array_new();
    guint covered = 0;
    for (; covered < count && (!page.next || strcmp(files[covered].path, last->path) <= 0); covered++) {
        const DrvEntry *found = g_hash_table_lookup(listed, files[covered].path);
        if (found && *found->version && drv_entry_is_same(found, &files[covered])) {
            g_ptr_array_add(paths, (char *)found->path);
            g_ptr_array_add(etags, (char *)found->version);
        }
    }

    g_autoptr(GHashTable) deleted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (paths->len > 0)
        remove_batch(self, paths, etags, deleted);
    for (guint i = 0; i < covered; i++)
        is_removed[i] = g_hash_table_contains(deleted, drv_object_key(files[i].path));
    return MAX(covered, 1);
}

guint drv_bucket_remove_unchanged(DrvStorage *storage, const DrvEntry *files, guint count, gboolean *is_removed)
{
    DrvBucket *self = (DrvBucket *)storage;

    return (self->provider->api->remove_many ? remove_listed_unchanged : remove_each_unchanged)(self, files, count,
                                                                                                is_removed);
}
