#include "copy/sidecar.h"

#include "base/path.h"
#include "base/spool.h"
#include "base/thread.h"
#include "base/units.h"
#include "state/table.h"

#define FILE_NAME "attributes.jsonl"
#define SPOOL_MEMORY (2 * DRV_MIB)
#define IDENTITY_FIELDS 2 /* a row with no more than its path and size says nothing */

const DrvFormat drv_sidecar_format = {"drover-attributes", 1};

struct DrvSidecar {
    DrvMutex mutex;
    DrvSpool *rows;     /* JSON by path */
    const char *prefix; /* while loading */
};

DrvSidecar *drv_sidecar_new(void)
{
    DrvSidecar *self = g_new0(DrvSidecar, 1);

    self->rows = drv_spool_new(SPOOL_MEMORY);
    return self;
}

void drv_sidecar_free(DrvSidecar *self)
{
    drv_spool_free(self->rows);
    g_free(self);
}

gboolean drv_sidecar_is_empty(DrvSidecar *self)
{
    DRV_GUARD(&self->mutex);
    return drv_spool_count(self->rows) == 0;
}

static json_t *parse_row(GBytes *text)
{
    return text ? json_loads(g_bytes_get_data(text, NULL), 0, NULL) : NULL;
}

static gboolean put_row(DrvSidecar *self, const char *path, const json_t *row, GError **error)
{
    g_autofree char *text = json_dumps(row, JSON_COMPACT);
    g_autoptr(GByteArray) item = g_byte_array_new();

    drv_bytes_append_text(item, text);
    DRV_GUARD(&self->mutex);
    return drv_spool_put(self->rows, path, strlen(path) + 1, item, error);
}

static gboolean get_row(DrvSidecar *self, const char *path, json_t **row, GError **error)
{
    g_autoptr(GBytes) text = NULL;

    pthread_mutex_lock(&self->mutex);
    gboolean ok = drv_spool_get(self->rows, path, strlen(path) + 1, &text, error);
    pthread_mutex_unlock(&self->mutex);
    *row = parse_row(text);
    return ok;
}

static gboolean on_stored_row(json_t *row, gboolean is_head, gpointer data, GError **error)
{
    DrvSidecar *self = data;
    g_autofree char *path = drv_json_get_name(row, "path");
    const char *below = !path ? NULL : *self->prefix ? drv_path_below(self->prefix, path) : path;

    if (!path && !is_head)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it has no path");
    return !below || put_row(self, below, row, error);
}

/* NULL without an error: there is none that we may see. */
static DrvEntry *find_file(DrvStateFolder *folder, GError **error)
{
    g_autoptr(GError) local = NULL;
    DrvEntry *entry = drv_state_folder_find(folder, FILE_NAME, &local);

    if (local && !drv_error_is(local, DRV_ERROR_DENIED))
        g_propagate_error(error, g_steal_pointer(&local));
    return entry;
}

gboolean drv_sidecar_load(DrvSidecar *self, const DrvEntry *root, GError **error)
{
    g_autofree char *path = g_strdup(root->path);

    for (DrvEntryType type = root->type;; type = DRV_ENTRY_DIRECTORY) {
        g_autoptr(DrvStateFolder) folder = drv_state_folder_new(root->storage, path, type);
        g_autoptr(DrvEntry) file = find_file(folder, error);
        self->prefix = drv_path_below(path, root->path);
        if (file)
            return drv_table_load(file, &drv_sidecar_format, on_stored_row, self, error);
        if (*error || g_str_equal(path, "/"))
            return !*error;
        g_autofree char *child = path;
        path = drv_path_parent(child);
    }
}

static json_t *size_of(const DrvEntry *entry)
{
    return entry->type == DRV_ENTRY_FILE ? json_integer((json_int_t)entry->size) : json_null();
}

json_t *drv_sidecar_get(DrvSidecar *self, const char *path, const DrvEntry *entry, GError **error)
{
    g_autoptr(json_t) row = NULL, size = size_of(entry);

    return get_row(self, path, &row, error) && json_equal(json_object_get(row, "size"), size) ? g_steal_pointer(&row)
                                                                                              : NULL;
}

gboolean drv_sidecar_put(DrvSidecar *self, const char *path, const DrvEntry *entry, const DrvAttributes *attributes,
                         GError **error)
{
    g_autoptr(json_t) row =
        json_pack("{s:o, s:o}", "path", drv_json_name(path), "size", entry ? size_of(entry) : json_null());

    if (attributes)
        json_object_update_new(row, drv_attributes_to_json(attributes));
    return put_row(self, path, row, error);
}

typedef struct {
    DrvSidecar *all;
    gboolean has_changed;
} Merge;

/* A new access time alone, which our own reading may have caused, is not worth a write. */
static gboolean merge_row(GBytes *text, gpointer data, GError **error)
{
    Merge *self = data;
    g_autoptr(json_t) row = parse_row(text), before = NULL;
    g_autofree char *path = drv_json_get_name(row, "path");

    if (!get_row(self->all, path, &before, error) || !put_row(self->all, path, row, error))
        return FALSE;
    json_object_del(row, "atime");
    json_object_del(before, "atime");
    self->has_changed |= before ? !json_equal(row, before) : json_object_size(row) > IDENTITY_FIELDS;
    return drv_proceed(error);
}

static gboolean write_row(GBytes *text, gpointer table, GError **error)
{
    g_autoptr(json_t) row = parse_row(text);

    if (json_object_size(row) > IDENTITY_FIELDS)
        drv_table_add(table, row);
    return drv_proceed(error);
}

static gboolean merge(DrvSidecar *self, DrvStateFolder *folder, Merge *result, GError **error)
{
    g_autoptr(DrvEntry) file = find_file(folder, error);

    result->all->prefix = "";
    return !*error && drv_spool_clear(result->all->rows, error) &&
           (!file || drv_table_load(file, &drv_sidecar_format, on_stored_row, result->all, error)) &&
           drv_spool_each(self->rows, merge_row, result, error);
}

/* The first merge is without the lock, so that a run with nothing to do writes nothing. */
gboolean drv_sidecar_save(DrvSidecar *self, DrvStateFolder *folder, DrvWriterLock *lock, GError **error)
{
    g_autoptr(DrvSidecar) all = drv_sidecar_new();
    g_autoptr(DrvWriterLock) own_lock = NULL;
    Merge merged = {.all = all};

    if (!merge(self, folder, &merged, error))
        return FALSE;
    if (!merged.has_changed)
        return TRUE;
    if (!lock && (!(lock = own_lock = drv_writer_lock_acquire(folder, error)) || !merge(self, folder, &merged, error)))
        return FALSE;
    g_autoptr(DrvScratch) table = drv_table_new(&drv_sidecar_format, NULL, error);
    return table && drv_spool_each(all->rows, write_row, table, error) &&
           drv_writer_lock_save(lock, FILE_NAME, table, error);
}
