#include "hbase/backup/chain.h"

#include "base/units.h"
#include "hbase/files/part.h"

/* A full backup has most of the bytes. */
#define FULL_BUFFER (4 * DRV_MIB)
#define SMALL_BUFFER (256 * DRV_KIB)
#define DECODER_MEMORY DRV_MIB

/* One backup's place in its two lists of files. */
typedef struct {
    const DrvBackupManifest *manifest;

    guint next_index;
    const DrvFile *index_file;
    DrvIndexReader *index;
    DrvIndexEntry entry; /* an empty key is the end */

    guint next_data;
    const DrvFile *data_file;
    DrvPartReader *data;
    GByteArray *cells; /* read ahead, as a block */
    DrvSlice unread;
} Link;

struct DrvChain {
    DrvKeyRange range;
    guint count;
    Link *links;
    gboolean has_begun;
    Link *winner; /* whose entry was given out last */
};

DrvChain *drv_chain_new(const GPtrArray *manifests, DrvKeyRange range)
{
    const DrvChain self = {.range = range, .count = manifests->len, .links = g_new0(Link, manifests->len)};

    for (guint i = 0; i < self.count; i++)
        self.links[i] = (Link){.manifest = manifests->pdata[i], .cells = g_byte_array_new()};
    return g_memdup2(&self, sizeof self);
}

void drv_chain_free(DrvChain *self)
{
    for (guint i = 0; i < self->count; i++) {
        g_clear_pointer(&self->links[i].index, drv_index_reader_free);
        g_clear_pointer(&self->links[i].data, drv_part_reader_free);
        g_byte_array_unref(self->links[i].cells);
    }
    g_free(self->links);
    g_free(self);
}

gsize drv_chain_memory(const GPtrArray *manifests, gboolean reads_cells)
{
    return manifests->len * (reads_cells ? 2 * SMALL_BUFFER + DECODER_MEMORY : SMALL_BUFFER);
}

/* The next of `files` that may hold a key in `range`, or NULL. */
static const DrvFile *pick_file(const GPtrArray *files, guint *next, DrvKeyRange range)
{
    for (; *next < files->len; ++*next) {
        const DrvFile *file = files->pdata[*next];
        if (drv_slice_compare(drv_slice_of_bytes(file->last), range.start) >= 0)
            return drv_key_is_before(drv_slice_of_bytes(file->first), range.end) ? files->pdata[(*next)++] : NULL;
    }
    return NULL;
}

static gboolean step_index(Link *self, DrvKeyRange range, GError **error)
{
    for (;;) {
        if (!self->index) {
            self->entry = (DrvIndexEntry){0};
            self->index_file = pick_file(self->manifest->index, &self->next_index, range);
            if (!self->index_file)
                return TRUE;
            self->index = drv_index_reader_open(&self->manifest->folder, self->index_file, SMALL_BUFFER, error);
        }
        if (!self->index || !drv_index_reader_next(self->index, &self->entry, error))
            break;
        if (self->entry.key.length == 0 || !drv_key_is_before(self->entry.key, range.end)) {
            if (!drv_index_reader_drain(self->index, error))
                break;
            g_clear_pointer(&self->index, drv_index_reader_free);
        } else if (drv_slice_compare(self->entry.key, range.start) >= 0) {
            return TRUE;
        }
    }
    return drv_folder_prefix_error(&self->manifest->folder, self->index_file->name, error);
}

/* The winner is the newest link with its key, and moves last, since the key is in its memory. */
static gboolean pass_key(DrvChain *self, GError **error)
{
    for (guint i = 0; i < self->count; i++) {
        Link *link = &self->links[i];
        gboolean has_key =
            self->winner && link <= self->winner && drv_slice_equal(link->entry.key, self->winner->entry.key);
        if ((!self->has_begun || has_key) && !step_index(link, self->range, error))
            return FALSE;
    }
    self->has_begun = TRUE;
    self->winner = NULL;
    for (guint i = 0; i < self->count; i++) {
        Link *link = &self->links[i];
        if (link->entry.key.length > 0 &&
            (!self->winner || drv_slice_compare(link->entry.key, self->winner->entry.key) <= 0))
            self->winner = link;
    }
    return TRUE;
}

gboolean drv_chain_next(DrvChain *self, const DrvIndexEntry **entry, GError **error)
{
    do {
        if (!pass_key(self, error))
            return FALSE;
    } while (self->winner && self->winner->entry.digest.length == 0);
    *entry = self->winner ? &self->winner->entry : NULL;
    return TRUE;
}

static gboolean keep_cell(const DrvCell *cell, gpointer block, G_GNUC_UNUSED GError **error)
{
    drv_cell_append(cell, 0, block);
    return TRUE;
}

/* No row spans two files. */
static gboolean open_data(Link *self, DrvSlice key, GError **error)
{
    if (self->data && drv_slice_compare(drv_slice_of_bytes(self->data_file->last), key) >= 0)
        return TRUE;
    g_clear_pointer(&self->data, drv_part_reader_free);
    self->unread = (DrvSlice){0};
    self->data_file = pick_file(self->manifest->data, &self->next_data, (DrvKeyRange){.start = key});
    if (!self->data_file)
        return drv_fail(error, DRV_ERROR_MALFORMED, "no file has a row that the index lists");
    self->data = drv_part_reader_open(&self->manifest->folder, self->data_file,
                                      self->manifest->parent ? SMALL_BUFFER : FULL_BUFFER, DRV_CELLS_AS_STORED,
                                      keep_cell, self->cells, error);
    return self->data != NULL;
}

/* Leaves nothing unread only at the end of the file. */
static gboolean read_ahead(Link *self, GError **error)
{
    g_byte_array_set_size(self->cells, 0);
    for (gsize consumed = 1; self->cells->len == 0 && consumed > 0;) {
        if (!drv_part_reader_step(self->data, &consumed, error))
            return FALSE;
    }
    self->unread = drv_slice_of_array(self->cells);
    return TRUE;
}

static gboolean gather_row(Link *self, DrvRow *row, GError **error)
{
    for (DrvCell cell; self->unread.length > 0 || read_ahead(self, error);) {
        DrvSlice rest = self->unread;
        int order = drv_cell_take(&cell, &rest) ? drv_slice_compare(cell.row, self->entry.key) : 1;
        if (order > 0)
            return TRUE;
        if (order == 0 && !drv_row_add(row, &cell, 0, error))
            break;
        self->unread = rest;
    }
    return FALSE;
}

gboolean drv_chain_read_row(DrvChain *self, DrvRow *row, GError **error)
{
    Link *link = self->winner;
    guint8 digest[DRV_ROW_DIGEST];

    drv_row_reset(row);
    if (open_data(link, link->entry.key, error) && gather_row(link, row, error) && drv_row_digest(row, digest, error)) {
        if (drv_slice_equal((DrvSlice){digest, sizeof digest}, link->entry.digest))
            return TRUE;
        g_autofree char *key = drv_key_describe(link->entry.key);
        drv_error_set(error, DRV_ERROR_CHECKSUM, "row %s does not have the digest that the index lists", key);
    }
    return drv_folder_prefix_error(&link->manifest->folder, link->data_file ? link->data_file->name : "", error);
}
