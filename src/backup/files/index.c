#include "backup/files/index.h"

#include "base/context.h"
#include "base/record.h"

#define MOVED_MEMORY (512 * (gsize)1024)

/* The key of a/b is "/a/", a zero, and "b". So a directory's children share one prefix, and its whole tree another. */
struct DrvFileIndex {
    DrvSpool *rows, *moved;
};

typedef struct {
    const char *path, *members;
} Row;

static const DrvField row_fields[] = {DRV_FIELD(Row, path), DRV_FIELD(Row, members), {0}};

DrvFileIndex *drv_file_index_new(gsize memory)
{
    return DRV_NEW(DrvFileIndex, drv_spool_new(memory), drv_spool_new(MOVED_MEMORY));
}

void drv_file_index_free(DrvFileIndex *self)
{
    drv_spool_free(self->rows);
    drv_spool_free(self->moved);
    g_free(self);
}

guint64 drv_file_index_count(const DrvFileIndex *self)
{
    return drv_spool_count(self->rows);
}

static GString *key_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    GString *key = g_string_new(*path ? "/" : "");

    g_string_append(key, path);
    return *path ? g_string_insert_c(key, slash ? slash - path + 2 : 1, 0) : key;
}

char *drv_file_index_get(DrvFileIndex *self, const char *path, GError **error)
{
    g_autoptr(GString) key = key_of(path);
    g_autoptr(GBytes) item = NULL;
    Row row;

    if (!drv_spool_get(self->rows, key->str, key->len, &item, error) || !item)
        return NULL;
    drv_record_unpack(row_fields, item, &row);
    return g_strdup(row.members);
}

static gboolean put(DrvSpool *spool, Row row, GError **error)
{
    g_autoptr(GString) key = key_of(row.path);

    return drv_spool_put_record(spool, key->str, key->len, row_fields, &row, error);
}

gboolean drv_file_index_put(DrvFileIndex *self, const char *path, const char *members, GError **error)
{
    return put(self->rows, (Row){path, members}, error);
}

gboolean drv_file_index_remove(DrvFileIndex *self, const char *path, GError **error)
{
    g_autoptr(GString) key = key_of(path);

    return drv_spool_remove(self->rows, key->str, key->len, error);
}

typedef struct {
    DrvIndexVisit visit;
    gpointer data;
} Walk;

static gboolean visit_item(GBytes *item, gpointer data, GError **error)
{
    const Walk *walk = data;
    Row row;

    drv_record_unpack(row_fields, item, &row);
    return drv_proceed(error) && walk->visit(row.path, row.members, walk->data, error);
}

static gboolean each_below(DrvFileIndex *self, const char *path, gboolean is_deep, Walk walk, GError **error)
{
    g_autofree char *prefix = g_strconcat("/", path, *path ? "/" : "", NULL);

    return drv_spool_each_with_prefix(self->rows, prefix, strlen(prefix) + !is_deep, visit_item, &walk, error);
}

gboolean drv_file_index_each_child(DrvFileIndex *self, const char *path, DrvIndexVisit visit, gpointer data,
                                   GError **error)
{
    return each_below(self, path, FALSE, (Walk){visit, data}, error);
}

gboolean drv_file_index_each(DrvFileIndex *self, const char *path, DrvIndexVisit visit, gpointer data, GError **error)
{
    g_autofree char *own = drv_file_index_get(self, path, error);

    if (*error || (own && !visit(path, own, data, error)))
        return FALSE;
    return each_below(self, path, TRUE, (Walk){visit, data}, error);
}

typedef struct {
    DrvFileIndex *index;
    const char *from, *to; /* NULL: for good */
} Move;

static gboolean take_aside(const char *path, const char *members, gpointer data, GError **error)
{
    const Move *move = data;
    g_autofree char *moved = move->to ? g_strconcat(move->to, path + strlen(move->from), NULL) : NULL;

    if (moved && !put(move->index->moved, (Row){moved, members}, error))
        return FALSE;
    return drv_file_index_remove(move->index, path, error);
}

gboolean drv_file_index_remove_tree(DrvFileIndex *self, const char *path, GError **error)
{
    return drv_file_index_each(self, path, take_aside, &(Move){self, path, NULL}, error);
}

gboolean drv_file_index_move(DrvFileIndex *self, const char *from, const char *to, GError **error)
{
    return drv_file_index_each(self, from, take_aside, &(Move){self, from, to}, error);
}

static gboolean put_back(const char *path, const char *members, gpointer self, GError **error)
{
    return drv_file_index_put(self, path, members, error);
}

gboolean drv_file_index_end_moves(DrvFileIndex *self, GError **error)
{
    return drv_spool_count(self->moved) == 0 ||
           (drv_spool_each(self->moved, visit_item, &(Walk){put_back, self}, error) &&
            drv_spool_clear(self->moved, error));
}
