#include "copy/plan/selection.h"

#include "base/error.h"
#include "base/path.h"
#include "base/record.h"
#include "base/thread.h"
#include "base/units.h"

#define SPOOL_MEMORY (2 * DRV_MIB)

/* Keys end in a slash, so that all of a directory follows it at once. */
struct DrvSelection {
    DrvSpool *items; /* of Item */

    DrvMutex mutex;
    DrvSpool *standalone; /* the same again, of the items that no tree covers */
};

typedef struct {
    DrvSelectionVisit visit;
    gpointer data;
    GPtrArray *above; /* the items of the directories that lead to the current one */
} Walk;

typedef struct {
    DrvReach reach;
    const char *path, *source;
} Item;

DrvSelection *drv_selection_new(void)
{
    return DRV_NEW(DrvSelection, .items = drv_spool_new(SPOOL_MEMORY), .standalone = drv_spool_new(SPOOL_MEMORY));
}

void drv_selection_free(DrvSelection *self)
{
    drv_spool_free(self->items);
    drv_spool_free(self->standalone);
    g_free(self);
}

static char *key_of(const char *path)
{
    return g_strconcat("/", path, *path ? "/" : "", NULL);
}

static const DrvField item_fields[] = {DRV_FIELD(Item, reach), DRV_FIELD(Item, path), DRV_FIELD(Item, source), {0}};

static Item unpack(GBytes *bytes)
{
    Item item;

    drv_record_unpack(item_fields, bytes, &item);
    return item;
}

static gboolean is_standalone(Item item)
{
    return item.reach == DRV_REACH_ALONE || item.source;
}

gboolean drv_selection_add(DrvSelection *self, const char *path, DrvReach reach, const char *source, GError **error)
{
    g_autofree char *key = key_of(path);
    g_autoptr(GByteArray) item = drv_record_pack(item_fields, &(Item){reach, path, source});
    g_autoptr(GBytes) before = NULL;

    if (!drv_path_is_relative(path))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a path inside the tree", path);
    if (!drv_spool_get(self->items, key, strlen(key), &before, error))
        return FALSE;
    if (before && unpack(before).reach >= reach)
        return TRUE;

    return drv_spool_put(self->items, key, strlen(key), item, error) &&
           (!(before || is_standalone((Item){reach, path, source})) ||
            drv_spool_put(self->standalone, key, strlen(key), item, error));
}

static gboolean visit_item(GBytes *bytes, gpointer data, GError **error)
{
    const Walk *walk = data;
    Item item = unpack(bytes), parent = {DRV_REACH_ITSELF, "", NULL};

    for (; walk->above->len > 0; g_ptr_array_set_size(walk->above, (int)walk->above->len - 1)) {
        Item last = unpack(walk->above->pdata[walk->above->len - 1]);
        if (!*last.path || drv_path_below(last.path, item.path)) {
            parent = last;
            break;
        }
    }
    if (parent.reach == DRV_REACH_TREE && !is_standalone(item))
        return TRUE;
    g_ptr_array_add(walk->above, g_bytes_ref(bytes));
    return walk->visit(item.path, item.reach, item.source, walk->data, error);
}

gboolean drv_selection_each(DrvSelection *self, DrvSelectionVisit visit, gpointer data, GError **error)
{
    g_autoptr(GPtrArray) above = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    return drv_spool_each(self->items, visit_item, &(Walk){visit, data, above}, error);
}

gboolean drv_selection_stands_alone(DrvSelection *self, const char *path, GError **error)
{
    g_autofree char *key = key_of(path);
    g_autoptr(GBytes) item = NULL;

    DRV_GUARD(&self->mutex);
    return drv_spool_get(self->standalone, key, strlen(key), &item, error) && item && is_standalone(unpack(item));
}
