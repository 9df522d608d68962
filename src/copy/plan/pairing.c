#include "copy/plan/pairing.h"

#include "base/context.h"
#include "base/spool.h"
#include "base/units.h"

/* Most directories are small, and are sorted in memory. A larger one moves to a spool. */
#define MEMORY (512 * DRV_KIB)
#define SLOTS 4

/* An item is its slot (side and whether it is a directory), then the entry. */
struct DrvPairing {
    GPtrArray *items; /* of GByteArray */
    gsize bytes;
    DrvSpool *spool;
};

typedef struct {
    DrvPairVisit visit;
    gpointer data;
    const char *name;
    GBytes *items[SLOTS];
    DrvEntry entries[SLOTS];
} Group;

DrvPairing *drv_pairing_new(void)
{
    DrvPairing *self = g_new0(DrvPairing, 1);

    self->items = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    return self;
}

void drv_pairing_free(DrvPairing *self)
{
    g_ptr_array_unref(self->items);
    g_clear_pointer(&self->spool, drv_spool_free);
    g_free(self);
}

static const char *name_in(const GByteArray *item)
{
    DrvEntry entry;

    drv_entry_unpack(&entry, item->data + 1);
    return entry.name;
}

static gboolean spill(DrvPairing *self, GError **error)
{
    self->spool = self->spool ?: drv_spool_new(MEMORY);
    for (guint i = 0; i < self->items->len; i++) {
        const GByteArray *item = self->items->pdata[i];
        g_autoptr(GString) key =
            g_string_append_c(g_string_append_c(g_string_new(name_in(item)), 0), (char)item->data[0]);
        if (!drv_spool_put(self->spool, key->str, key->len, item, error))
            return FALSE;
    }
    g_ptr_array_set_size(self->items, 0);
    self->bytes = 0;
    return TRUE;
}

gboolean drv_pairing_add(DrvPairing *self, DrvSide side, const DrvEntry *entry, GError **error)
{
    const guint8 slot = 2 * side + (entry->type == DRV_ENTRY_DIRECTORY);
    GByteArray *item = g_byte_array_append(g_byte_array_sized_new(128), &slot, 1);

    drv_entry_pack(entry, item);
    g_ptr_array_add(self->items, item);
    self->bytes += 2 * item->len + 64;
    return self->bytes < MEMORY || spill(self, error);
}

static void finish_group(Group *self, gboolean visits)
{
    const DrvEntry *found[SLOTS];

    for (int slot = 0; slot < SLOTS; slot++)
        found[slot] = self->items[slot] ? &self->entries[slot] : NULL;
    if (self->name && visits)
        self->visit(self->name, &(DrvNameEntries){found[0], found[1]}, &(DrvNameEntries){found[2], found[3]},
                    self->data);
    for (int slot = 0; slot < SLOTS; slot++)
        g_clear_pointer(&self->items[slot], g_bytes_unref);
    self->name = NULL;
}

static gboolean add_to_group(GBytes *item, gpointer data, GError **error)
{
    Group *self = data;
    const guint8 *bytes = g_bytes_get_data(item, NULL);
    DrvEntry entry;

    drv_entry_unpack(&entry, bytes + 1);
    if (self->name && !g_str_equal(self->name, entry.name))
        finish_group(self, TRUE);
    g_clear_pointer(&self->items[*bytes], g_bytes_unref);
    self->items[*bytes] = g_bytes_ref(item);
    self->entries[*bytes] = entry;
    self->name = entry.name;
    return drv_proceed(error);
}

static int compare_items(gconstpointer a, gconstpointer b)
{
    return strcmp(name_in(*(GByteArray *const *)a), name_in(*(GByteArray *const *)b));
}

static gboolean each_in_memory(DrvPairing *self, Group *group, GError **error)
{
    g_ptr_array_sort(self->items, compare_items);
    for (guint i = 0; i < self->items->len; i++) {
        const GByteArray *array = self->items->pdata[i];
        g_autoptr(GBytes) item = g_bytes_new_static(array->data, array->len);
        if (!add_to_group(item, group, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_pairing_each(DrvPairing *self, DrvPairVisit visit, gpointer data, GError **error)
{
    Group group = {.visit = visit, .data = data};
    gboolean ok = self->spool ? spill(self, error) && drv_spool_each(self->spool, add_to_group, &group, error)
                              : each_in_memory(self, &group, error);

    finish_group(&group, ok); /* a group that may lack a side must not be acted on */
    return ok;
}
