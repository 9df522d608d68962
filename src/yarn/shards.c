#include "yarn/shards.h"

#include "base/bytes.h"
#include "base/context.h"
#include "base/file.h"
#include "storage/whole_file.h"

#include <errno.h>

#define HEAVY_PER_SHARD 16
#define WRITE_MEMORY (2 << 20) /* shared between the shards */

typedef enum { BYTES, FILES, WEIGHTS } Weight;

/* What stands before each waiting item. */
typedef struct {
    guint64 weights[WEIGHTS], length;
} Head;

struct DrvShards {
    DrvScratch *items;
    guint64 count, totals[WEIGHTS];
};

DrvShards *drv_shards_new(GError **error)
{
    DrvShards made = {.items = drv_scratch_new(error)};

    return made.items ? g_memdup2(&made, sizeof made) : NULL;
}

void drv_shards_free(DrvShards *self)
{
    drv_scratch_free(self->items);
    g_free(self);
}

gboolean drv_shards_add(DrvShards *self, const GByteArray *item, guint64 bytes, guint64 files, GError **error)
{
    const Head head = {{bytes, files}, item->len};

    if (item->len > DRV_MAX_RECORD)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the description of one piece of work is larger than 256 MiB");
    self->count++;
    self->totals[BYTES] += bytes;
    self->totals[FILES] += files;
    (void)fwrite(&head, sizeof head, 1, self->items);
    if (item->len > 0)
        (void)fwrite(item->data, item->len, 1, self->items);
    return !ferror(self->items) || drv_scratch_flush(self->items, error);
}

typedef struct {
    double shares[WEIGHTS]; /* of the totals */
    guint64 items, size;
} Load;

/* An item that is too large to be evened out by those after it. */
typedef struct {
    guint64 number;
    Head head;
    guint shard;
} Heavy;

typedef struct {
    DrvShards *shards;
    guint count;
    Load *loads;
    guint *trees[WEIGHTS]; /* tournaments: node 1 names the shard with the least of a weight */
    GArray *heavy;
    guint heavy_seen;
    guint64 *cursors;     /* where each shard's next item goes */
    GPtrArray *unwritten; /* of GByteArray: each shard's items from its cursor on */
    int out;
} Assignment;

static double share(const Assignment *self, const Head *head, Weight weight)
{
    return (double)head->weights[weight] / (double)MAX(self->shards->totals[weight], 1);
}

static double size_of(const Assignment *self, const Head *head)
{
    return MAX(share(self, head, BYTES), share(self, head, FILES));
}

/* An empty shard is lighter than any other, so that none stays empty. */
static void update_node(Assignment *self, Weight weight, gsize node)
{
    guint *tree = self->trees[weight];
    const Load *a = &self->loads[tree[2 * node]], *b = &self->loads[tree[2 * node + 1]];
    gboolean second =
        a->shares[weight] == b->shares[weight] ? b->items < a->items : b->shares[weight] < a->shares[weight];

    tree[node] = tree[2 * node + second];
}

/* An item goes where there is least of the weight that it has most of. */
static guint place(Assignment *self, const Head *head)
{
    guint shard = self->trees[share(self, head, BYTES) >= share(self, head, FILES) ? BYTES : FILES][1];
    Load *load = &self->loads[shard];

    load->items++;
    load->size += DRV_TASK_RECORD_HEAD + head->length;
    for (Weight weight = BYTES; weight < WEIGHTS; weight++) {
        load->shares[weight] += share(self, head, weight);
        for (gsize node = (self->count + shard) / 2; node > 0; node /= 2)
            update_node(self, weight, node);
    }
    return shard;
}

static int by_number(gconstpointer a, gconstpointer b)
{
    return ((const Heavy *)a)->number < ((const Heavy *)b)->number ? -1 : 1;
}

static int heaviest_first(gconstpointer a, gconstpointer b, gpointer self)
{
    double first = size_of(self, &((const Heavy *)a)->head), second = size_of(self, &((const Heavy *)b)->head);

    return first == second ? by_number(a, b) : first > second ? -1 : 1;
}

/* Starts over, with only the heavy items placed. The same items then go to the same shards each time. */
static void begin(Assignment *self)
{
    memset(self->loads, 0, self->count * sizeof(Load));
    for (Weight weight = BYTES; weight < WEIGHTS; weight++) {
        for (guint i = 0; i < self->count; i++)
            self->trees[weight][self->count + i] = i;
        for (gsize node = self->count - 1; node > 0; node--)
            update_node(self, weight, node);
    }
    g_array_sort_with_data(self->heavy, heaviest_first, self);
    for (guint i = 0; i < self->heavy->len; i++)
        g_array_index(self->heavy, Heavy, i).shard = place(self, &g_array_index(self->heavy, Heavy, i).head);
    g_array_sort(self->heavy, by_number);
    self->heavy_seen = 0;
}

/* `record` is the item with a record's head before it. */
typedef gboolean (*ItemVisit)(Assignment *self, guint64 number, const Head *head, const GByteArray *record);

static gboolean each_item(Assignment *self, ItemVisit visit, GError **error)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    FILE *items = self->shards->items;
    gboolean ok = fseeko(items, 0, SEEK_SET) == 0;
    Head head;

    for (guint64 i = 0; ok && i < self->shards->count; i++) {
        if (!drv_proceed(error))
            return FALSE;
        ok = fread(&head, sizeof head, 1, items) == 1;
        g_byte_array_set_size(record, DRV_TASK_RECORD_HEAD + (ok ? head.length : 0));
        record->data[0] = DRV_TASK_RECORD_ITEM;
        drv_store_be32(record->data + 1, record->len - DRV_TASK_RECORD_HEAD);
        ok = ok && fread(record->data + DRV_TASK_RECORD_HEAD, 1, head.length, items) == head.length &&
             visit(self, i, &head, record);
    }
    return ok || drv_fail_errno(error, errno ?: EIO, "cannot keep the plan in a temporary file") ||
           drv_hint(error, "set TMPDIR to a directory with free space");
}

static gboolean note_heavy(Assignment *self, guint64 number, const Head *head, G_GNUC_UNUSED const GByteArray *record)
{
    if (size_of(self, head) * self->count * HEAVY_PER_SHARD > 1)
        g_array_append_vals(self->heavy, &(Heavy){.number = number, .head = *head}, 1);
    return TRUE;
}

static gboolean write_shard(Assignment *self, guint shard)
{
    GByteArray *items = self->unwritten->pdata[shard];
    gboolean ok = drv_fd_write_at(self->out, items->data, items->len, self->cursors[shard]);

    self->cursors[shard] += items->len;
    g_byte_array_unref(items);
    self->unwritten->pdata[shard] = g_byte_array_new();
    return ok;
}

static gboolean assign_item(Assignment *self, guint64 number, const Head *head, const GByteArray *record)
{
    const Heavy *next =
        self->heavy_seen < self->heavy->len ? &g_array_index(self->heavy, Heavy, self->heavy_seen) : NULL;
    gboolean is_heavy = next && next->number == number;
    guint shard = is_heavy ? next->shard : place(self, head);

    self->heavy_seen += is_heavy;
    if (!self->cursors)
        return TRUE;
    const GByteArray *items = g_byte_array_append(self->unwritten->pdata[shard], record->data, record->len);
    gboolean ok = items->len < WRITE_MEMORY / self->count || write_shard(self, shard);
    for (guint i = 0; ok && number + 1 == self->shards->count && i < self->count; i++)
        ok = write_shard(self, i);
    return ok;
}

/* Writes each shard's first and last record, and leaves room between them. */
static gboolean lay_out(Assignment *self, FILE *out, GArray *ranges, GError **error)
{
    guint64 offset = 0;

    self->cursors = g_new(guint64, self->count);
    for (guint i = 0; i < self->count; i++) {
        self->cursors[i] = offset + DRV_TASK_RECORD_HEAD + strlen(DRV_SHARD_FORMAT);
        g_ptr_array_add(self->unwritten, g_byte_array_new());
        const DrvTaskFile range = {out, offset, self->cursors[i] - offset + self->loads[i].size + DRV_TASK_RECORD_HEAD};
        drv_task_file_put(out, DRV_TASK_RECORD_FORMAT, DRV_SHARD_FORMAT, strlen(DRV_SHARD_FORMAT));
        if (fseeko(out, (off_t)self->loads[i].size, SEEK_CUR) != 0)
            return drv_fail_errno(error, errno, "cannot write a temporary file");
        drv_task_file_put(out, DRV_TASK_RECORD_END, NULL, 0);
        g_array_append_val(ranges, range);
        offset += range.length;
    }
    return drv_scratch_flush(out, error);
}

static gboolean assign_all(Assignment *self, GError **error)
{
    begin(self);
    return each_item(self, assign_item, error);
}

GArray *drv_shards_cut(DrvShards *self, guint most, FILE *out, GError **error)
{
    guint count = MIN(most, self->count);
    g_autofree Load *loads = g_new(Load, count);
    g_autofree guint *by_bytes = g_new0(guint, 2 * (gsize)count), *by_files = g_new0(guint, 2 * (gsize)count);
    g_autoptr(GArray) heavy = g_array_new(FALSE, FALSE, sizeof(Heavy));
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(DrvTaskFile));
    g_autoptr(GPtrArray) unwritten = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    Assignment assignment = {
        self, count, loads, {by_bytes, by_files}, heavy, .unwritten = unwritten, .out = fileno(out)};

    if (count == 0)
        return g_steal_pointer(&ranges);
    if (!drv_scratch_flush(self->items, error) || !each_item(&assignment, note_heavy, error))
        return NULL;
    /* The first assignment only measures the shards. The second makes the same choices, and writes the items. */
    gboolean ok =
        assign_all(&assignment, error) && lay_out(&assignment, out, ranges, error) && assign_all(&assignment, error);
    g_free(assignment.cursors);
    return ok ? g_steal_pointer(&ranges) : NULL;
}
