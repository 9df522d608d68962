#include "hbase/repository/chain.h"

#include "base/parallel.h"
#include "base/units.h"
#include "hbase/files/part.h"

/* A full backup has most of the bytes. */
#define FULL_BUFFER (4 * DRV_MIB)
#define SMALL_BUFFER (256 * DRV_KIB)
#define DECODER_MEMORY DRV_MIB
#define OPENERS 8

/* One backup's place in its two lists of files. */
typedef struct {
    const DrvBackupManifest *manifest;

    guint next_index;
    const DrvFile *index_file;
    gsize index_spare, data_spare;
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
    Link **heap; /* those that have not ended, with the least key first, and of equal keys the newest */
    guint heap_size;
    Link *winner; /* whose entry was given out last; it is not in the heap */
};

/* All files are passed at one pace, so each list gets the share of `spare` that it has of the bytes. */
DrvChain *drv_chain_new(const GPtrArray *manifests, DrvKeyRange range, gboolean reads_cells, gsize spare)
{
    DrvChain *self = DRV_NEW(DrvChain, .range = range, .count = manifests->len, .links = g_new0(Link, manifests->len),
                             .heap = g_new0(Link *, manifests->len));
    double total = 1;

    for (guint i = 0; i < self->count; i++) {
        const DrvBackupManifest *manifest = manifests->pdata[i];
        total += (double)manifest->index_bytes + (reads_cells ? (double)manifest->data_bytes : 0);
    }
    for (guint i = 0; i < self->count; i++) {
        const DrvBackupManifest *manifest = manifests->pdata[i];
        self->links[i] =
            (Link){.manifest = manifest,
                   .index_spare = (gsize)((double)manifest->index_bytes / total * (double)spare),
                   .data_spare = reads_cells ? (gsize)((double)manifest->data_bytes / total * (double)spare) : 0,
                   .cells = g_byte_array_new()};
    }
    return self;
}

void drv_chain_free(DrvChain *self)
{
    for (guint i = 0; i < self->count; i++) {
        g_clear_pointer(&self->links[i].index, drv_index_reader_free);
        g_clear_pointer(&self->links[i].data, drv_part_reader_free);
        g_byte_array_unref(self->links[i].cells);
    }
    g_free(self->links);
    g_free((gpointer)self->heap);
    g_free(self);
}

gsize drv_chain_memory(const GPtrArray *manifests, gboolean reads_cells)
{
    return manifests->len * (reads_cells ? 2 * SMALL_BUFFER + DECODER_MEMORY : SMALL_BUFFER);
}

/* The next of `files` that may hold a key in `range`, or NULL. */
static const DrvFile *pick_file(const GPtrArray *files, guint *next, DrvKeyRange range)
{
    for (guint high = files->len; *next < high;) {
        guint middle = *next + (high - *next) / 2;
        if (drv_slice_compare(drv_slice_of_bytes(((const DrvFile *)files->pdata[middle])->last), range.start) < 0)
            *next = middle + 1;
        else
            high = middle;
    }
    const DrvFile *file = *next < files->len ? files->pdata[*next] : NULL;
    return file && drv_key_is_before(drv_slice_of_bytes(file->first), range.end) ? files->pdata[(*next)++] : NULL;
}

static gboolean step_index(Link *self, DrvKeyRange range, GError **error)
{
    for (;;) {
        if (!self->index) {
            self->entry = (DrvIndexEntry){0};
            self->index_file = pick_file(self->manifest->index, &self->next_index, range);
            if (!self->index_file)
                return TRUE;
            self->index = drv_index_reader_open(&self->manifest->folder, self->index_file,
                                                (DrvReadBuffers){SMALL_BUFFER, self->index_spare}, error);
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

static gboolean comes_first(const Link *one, const Link *other)
{
    int order = drv_slice_compare(one->entry.key, other->entry.key);

    return order ? order < 0 : one > other;
}

static void push(DrvChain *self, Link *link)
{
    if (link->entry.key.length == 0)
        return;
    guint place = self->heap_size++;
    for (; place > 0 && comes_first(link, self->heap[(place - 1) / 2]); place = (place - 1) / 2)
        self->heap[place] = self->heap[(place - 1) / 2];
    self->heap[place] = link;
}

static Link *pop(DrvChain *self)
{
    Link *first = self->heap[0], *last = self->heap[--self->heap_size];
    guint place = 0;

    for (guint child = 1; child < self->heap_size; child = 2 * place + 1) {
        child += child + 1 < self->heap_size && comes_first(self->heap[child + 1], self->heap[child]);
        if (!comes_first(self->heap[child], last))
            break;
        self->heap[place] = self->heap[child];
        place = child;
    }
    self->heap[place] = last;
    return first;
}

static gboolean open_link(guint index, gpointer data, GError **error)
{
    DrvChain *self = data;

    return step_index(&self->links[index], self->range, error);
}

static gboolean begin(DrvChain *self, GError **error)
{
    self->has_begun = TRUE;
    if (!drv_parallel_for(OPENERS, self->count, open_link, self, NULL, error))
        return FALSE;
    for (guint i = 0; i < self->count; i++)
        push(self, &self->links[i]);
    return TRUE;
}

/* The winner is the newest link with its key, and moves last, since the key is in its memory. Most keys are the full
 * backup's alone, which then stays the winner after one comparison. */
static gboolean pass_key(DrvChain *self, GError **error)
{
    Link *winner = self->winner;

    if (!self->has_begun && !begin(self, error))
        return FALSE;
    while (winner && self->heap_size > 0 && drv_slice_equal(self->heap[0]->entry.key, winner->entry.key)) {
        Link *older = pop(self);
        if (!step_index(older, self->range, error))
            return FALSE;
        push(self, older);
    }
    if (winner) {
        if (!step_index(winner, self->range, error))
            return FALSE;
        if (winner->entry.key.length > 0 && (self->heap_size == 0 || comes_first(winner, self->heap[0])))
            return TRUE;
        push(self, winner);
    }
    self->winner = self->heap_size > 0 ? pop(self) : NULL;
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
    self->data =
        drv_part_reader_open(&self->manifest->folder, self->data_file,
                             (DrvReadBuffers){self->manifest->parent ? SMALL_BUFFER : FULL_BUFFER, self->data_spare},
                             DRV_CELLS_AS_STORED, keep_cell, self->cells, error);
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
