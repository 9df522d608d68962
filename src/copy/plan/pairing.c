#include "copy/plan/pairing.h"

#include "base/context.h"

#include "base/units.h"
#include "state/names.h"

/* Most directories are small, and are sorted in memory. A larger one moves to a spool. */
#define MEMORY DRV_MIB
#define SLOTS 4

typedef struct {
    guint8 slot; /* the side, and whether it is a directory */
    DrvEntry entry;
} Item;

static const DrvField item_fields[] = {DRV_FIELD(Item, slot), DRV_ENTRY_FIELD(Item, entry), {0}};

struct DrvPairing {
    GPtrArray *items; /* of Item */
    gsize bytes;
    DrvSide listed;
    DrvSpool *spool;
};

typedef struct {
    DrvPairVisit visit;
    gpointer data;
    const char *name;
    const DrvEntry *entries[SLOTS];
    Item *unpacked[SLOTS]; /* that hold them, if they come from the spool */
} Group;

DrvPairing *drv_pairing_new(void)
{
    return DRV_NEW(DrvPairing, .items = g_ptr_array_new_with_free_func(g_free));
}

void drv_pairing_free(DrvPairing *self)
{
    g_ptr_array_unref(self->items);
    g_clear_pointer(&self->spool, drv_spool_free);
    g_free(self);
}

static gboolean spill(DrvPairing *self, GError **error)
{
    self->spool = self->spool ?: drv_spool_new(MEMORY / 4);
    for (guint i = 0; i < self->items->len; i++) {
        const Item *item = self->items->pdata[i];
        g_autoptr(GString) key =
            g_string_append_c(g_string_append_c(g_string_new(item->entry.name), 0), (char)item->slot);
        if (!drv_spool_put_record(self->spool, key->str, key->len, item_fields, item, error))
            return FALSE;
    }
    g_ptr_array_set_size(self->items, 0);
    self->bytes = 0;
    return TRUE;
}

gboolean drv_pairing_add(DrvPairing *self, DrvSide side, const DrvEntry *entry, GError **error)
{
    const Item item = {2 * side + (entry->type == DRV_ENTRY_DIRECTORY), *entry};

    g_ptr_array_add(self->items, drv_record_copy(item_fields, &item, sizeof item));
    self->bytes += sizeof item + 2 * strlen(entry->path) + strlen(entry->locations ?: "") + 256;
    return self->bytes < MEMORY || spill(self, error);
}

static gboolean add_listed(const DrvEntry *entry, gpointer self, GError **error)
{
    return drv_is_reserved(entry) || drv_pairing_add(self, ((DrvPairing *)self)->listed, entry, error);
}

gboolean drv_pairing_list(DrvPairing *self, DrvSide side, DrvStorage *storage, const char *path, GError **error)
{
    self->listed = side;
    return drv_storage_list(storage, path, DRV_LIST_LINKS, add_listed, self, error);
}

static void finish_group(Group *self, gboolean visits)
{
    const DrvEntry **found = self->entries;

    if (self->name && visits)
        self->visit(self->name, &(DrvNameEntries){found[0], found[1]}, &(DrvNameEntries){found[2], found[3]},
                    self->data);
    for (int slot = 0; slot < SLOTS; slot++)
        g_free(self->unpacked[slot]);
    *self = (Group){self->visit, .data = self->data};
}

static gboolean add_to_group(Group *self, const Item *item, GError **error)
{
    if (self->name && !g_str_equal(self->name, item->entry.name))
        finish_group(self, TRUE);
    self->entries[item->slot] = &item->entry;
    self->name = item->entry.name;
    return drv_proceed(error);
}

/* The spool has each name and slot once. */
static gboolean add_spooled(GBytes *packed, gpointer data, GError **error)
{
    Group *self = data;
    Item item;

    drv_record_unpack(item_fields, packed, &item);
    Item *copy = drv_record_copy(item_fields, &item, sizeof item);
    gboolean ok = add_to_group(self, copy, error);
    self->unpacked[item.slot] = copy;
    return ok;
}

static int compare_items(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Item *const *)a)->entry.name, (*(Item *const *)b)->entry.name);
}

static gboolean each_in_memory(DrvPairing *self, Group *group, GError **error)
{
    g_ptr_array_sort(self->items, compare_items);
    for (guint i = 0; i < self->items->len; i++) {
        if (!add_to_group(group, self->items->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_pairing_each(DrvPairing *self, DrvPairVisit visit, gpointer data, GError **error)
{
    Group group = {.visit = visit, .data = data};
    gboolean ok = self->spool ? spill(self, error) && drv_spool_each(self->spool, add_spooled, &group, error)
                              : each_in_memory(self, &group, error);

    finish_group(&group, ok); /* a group that may lack a side must not be acted on */
    return ok;
}
