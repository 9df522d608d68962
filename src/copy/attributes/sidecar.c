#include "copy/attributes/sidecar.h"

#include "base/path.h"
#include "base/spool.h"
#include "base/thread.h"
#include "base/units.h"
#include "state/names.h"
#include "state/table.h"

#define FILE_NAME "attributes.jsonl"
#define SPOOL_MEMORY (2 * DRV_MIB)
#define FILE_TIME "file_time" /* only in memory: the mtime of the file that a row is from */
#define IDENTITY_FIELDS 2     /* a row with no more than its path and size says nothing */

const DrvFormat drv_sidecar_format = {"drover-attributes", 2};

struct DrvSidecar {
    DrvMutex mutex;
    DrvSpool *rows; /* JSON by path */
    atomic_bool has_rows;
};

typedef struct {
    DrvSidecar *sidecar;
    const char *scope; /* the rows at or below this path are taken */
    const char *path;  /* and put under this one */
    gint64 time;
    gboolean has_rivals;
} Load;

DrvSidecar *drv_sidecar_new(void)
{
    return DRV_NEW(DrvSidecar, .rows = drv_spool_new(SPOOL_MEMORY));
}

void drv_sidecar_free(DrvSidecar *self)
{
    drv_spool_free(self->rows);
    g_free(self);
}

gboolean drv_sidecar_is_empty(DrvSidecar *self)
{
    return !self->has_rows;
}

static json_t *parse_row(GBytes *text)
{
    return text ? json_loads(g_bytes_get_data(text, NULL), 0, NULL) : NULL;
}

static gboolean put_row(DrvSidecar *self, const char *path, const json_t *row, GError **error)
{
    g_autofree char *text = json_dumps(row, JSON_COMPACT);

    self->has_rows = TRUE;
    DRV_GUARD(&self->mutex);
    return drv_spool_put(self->rows, path, strlen(path) + 1, &(GByteArray){(guint8 *)text, strlen(text) + 1}, error);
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
    const Load *self = data;
    g_autofree char *stored = drv_json_get_name(row, "path");
    g_autoptr(json_t) rival = NULL;

    if (!stored)
        return is_head || drv_fail(error, DRV_ERROR_MALFORMED, "it has no path");
    const char *below = *self->scope ? drv_path_below(self->scope, stored) : stored;
    if (!below)
        return TRUE;
    g_autofree char *path = drv_path_join(self->path, below);
    if (self->has_rivals && !get_row(self->sidecar, path, &rival, error))
        return FALSE;
    if (drv_json_get_number(rival, FILE_TIME) > self->time)
        return TRUE;
    json_object_set_new(row, "path", drv_json_name(path));
    if (self->time)
        json_object_set_new(row, FILE_TIME, json_integer(self->time));
    return put_row(self->sidecar, path, row, error);
}

static gboolean load_file(DrvSidecar *self, const DrvEntry *file, const char *scope, const char *path, GError **error)
{
    Load load = {self, scope, path, file->mtime, self->has_rows};

    return drv_table_load(file, &drv_sidecar_format, on_stored_row, &load, error);
}

static DrvEntry *unless_denied(DrvEntry *entry, GError **failure, GError **error)
{
    if (*failure && !drv_error_is(*failure, DRV_ERROR_DENIED))
        g_propagate_error(error, g_steal_pointer(failure));
    return entry;
}

static DrvEntry *find_file(DrvStateFolder *folder, GError **error)
{
    g_autoptr(GError) failure = NULL;

    return unless_denied(drv_state_folder_find(folder, FILE_NAME, &failure), &failure, error);
}

DrvEntry *drv_sidecar_find_in(const DrvEntry *folder, GError **error)
{
    g_autofree char *path = drv_path_join(folder->path, FILE_NAME);
    g_autoptr(GError) failure = NULL;

    return unless_denied(drv_storage_find_file(folder->storage, path, &failure), &failure, error);
}

/* `owner` is `entry`'s path, or a directory above it. */
static gboolean load_of(DrvSidecar *self, const char *owner, const DrvEntry *entry, const char *path, GError **error)
{
    const char *scope = drv_path_below(owner, entry->path);
    g_autoptr(DrvStateFolder) folder =
        drv_state_folder_new(entry->storage, owner, *scope ? DRV_ENTRY_DIRECTORY : entry->type);
    g_autoptr(DrvEntry) file = find_file(folder, error);

    return file ? load_file(self, file, scope, path, error) : !*error;
}

gboolean drv_sidecar_load(DrvSidecar *self, const DrvEntry *entry, const char *path, GError **error)
{
    return load_of(self, entry->path, entry, path, error);
}

gboolean drv_sidecar_load_with_parents(DrvSidecar *self, const DrvEntry *entry, const char *path, GError **error)
{
    for (const char *slash = entry->path; slash && slash[1]; slash = strchr(slash + 1, '/')) {
        g_autofree char *above = g_strndup(entry->path, MAX(slash - entry->path, 1));
        if (!load_of(self, above, entry, path, error))
            return FALSE;
    }
    return drv_sidecar_load(self, entry, path, error);
}

gboolean drv_sidecar_load_folder(DrvSidecar *self, const DrvEntry *folder, const char *path, GError **error)
{
    gsize length = strlen(folder->name) - strlen(DRV_STATE_INSIDE); /* of ".NAME", or of nothing */
    g_autofree char *name = length > 0 ? g_strndup(folder->name + 1, length - 1) : g_strdup("");
    g_autofree char *owner = drv_path_join(path, name);
    g_autoptr(DrvEntry) file = drv_sidecar_find_in(folder, error);

    return file ? load_file(self, file, "", owner, error) : !*error;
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

/* Whoever can write the file decides what is in a row. So a row gives no set-id bit, nor a new owner to one. */
void drv_sidecar_merge(DrvAttributes *attributes, const json_t *row)
{
    drv_attributes_merge_json(attributes, row);
    attributes->mode &= 01777;
    attributes->mode_limit = 0;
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
    DrvSidecar *to;
    DrvSidecarChoice chooses;
    gpointer data;
} Adoption;

static gboolean adopt_row(GBytes *text, gpointer data, GError **error)
{
    const Adoption *self = data;
    g_autoptr(json_t) row = parse_row(text), own = NULL;
    g_autofree char *path = drv_json_get_name(row, "path");

    if (!get_row(self->to, path, &own, error))
        return FALSE;
    if (own || !self->chooses(path, self->data, error))
        return !*error;
    json_object_set_new(row, FILE_TIME, json_integer(0));
    return put_row(self->to, path, row, error);
}

gboolean drv_sidecar_adopt(DrvSidecar *self, DrvSidecar *from, DrvSidecarChoice chooses, gpointer data, GError **error)
{
    return drv_spool_each(from->rows, adopt_row, &(Adoption){self, chooses, data}, error);
}

typedef struct {
    DrvSidecar *all;
    DrvKeep kinds;
    gboolean has_changed;
} Merge;

/* A run that keeps only some kinds leaves the others of the same file as they were. */
static void keep_other_kinds(json_t *row, const json_t *before, DrvKeep kinds)
{
    DrvAttributes others = {0};

    if (json_object_size(row) <= IDENTITY_FIELDS ||
        !json_equal(json_object_get(row, "size"), json_object_get(before, "size")))
        return;
    drv_attributes_merge_json(&others, before);
    drv_attributes_restrict(&others, DRV_KEEP_ALL & ~kinds);
    json_object_update_missing_new(row, drv_attributes_to_json(&others));
}

/* A new access time alone, which our own reading may have caused, is not worth a write. */
static gboolean merge_row(GBytes *text, gpointer data, GError **error)
{
    Merge *self = data;
    g_autoptr(json_t) row = parse_row(text), before = NULL;
    g_autofree char *path = drv_json_get_name(row, "path");

    if (!get_row(self->all, path, &before, error))
        return FALSE;
    gboolean is_adopted = json_object_del(row, FILE_TIME) == 0;
    if (is_adopted && before)
        return TRUE;
    keep_other_kinds(row, before, self->kinds);
    if (!put_row(self->all, path, row, error))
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

    if (*error || !drv_spool_clear(result->all->rows, error))
        return FALSE;
    if (file &&
        !drv_table_load(file, &drv_sidecar_format, on_stored_row, &(Load){result->all, "", "", 0, FALSE}, error))
        return FALSE;
    result->has_changed = file && (file->mode & 077); /* as release 0.1.0 left it */
    return drv_spool_each(self->rows, merge_row, result, error);
}

/* The first merge is without the lock, so that a run with nothing to do writes nothing. */
gboolean drv_sidecar_save(DrvSidecar *self, DrvKeep kinds, DrvStateFolder *folder, DrvWriterLock *lock, GError **error)
{
    g_autoptr(DrvSidecar) all = drv_sidecar_new();
    g_autoptr(DrvWriterLock) own_lock = NULL;
    Merge merged = {.all = all, .kinds = kinds};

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
