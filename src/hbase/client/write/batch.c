#include "hbase/client/write/batch.h"

#include "hbase/client/rpc/exception.h"

#define ROW_OFFSET (4 + 4 + 4 + 2) /* within a cell of a block */
#define KIND_PUT 2
#define KIND_DELETE 3

typedef struct {
    guint offset, length, row_length, cell_count, kind;
    gboolean is_confirmed;
    const DrvRegion *region; /* in this attempt */
} Mutation;

typedef struct {
    DrvPooledConnection *pooled;
    GPtrArray *mutations; /* by region; the place of each is its index in the call */
    GArray *ends;         /* for each region, as guint: the place after its last mutation */
} Call;

static void call_free(gpointer data)
{
    Call *call = data;

    g_clear_pointer(&call->pooled, drv_hbase_release);
    g_ptr_array_unref(call->mutations);
    g_array_unref(call->ends);
    g_free(call);
}

void drv_batch_init(DrvBatch *self, DrvHbaseTable *table, DrvDurability durability)
{
    *self = (DrvBatch){.table = table,
                       .durability = durability,
                       .cells = g_byte_array_new(),
                       .mutations = g_array_new(FALSE, FALSE, sizeof(Mutation)),
                       .calls = g_ptr_array_new_with_free_func(call_free)};
}

void drv_batch_clear(DrvBatch *self)
{
    g_ptr_array_unref(self->calls);
    g_byte_array_unref(self->cells);
    g_array_unref(self->mutations);
    g_clear_pointer(&self->regions, g_ptr_array_unref);
    g_clear_error(&self->failure);
}

static DrvSlice row_of(const DrvBatch *self, const Mutation *mutation)
{
    return (DrvSlice){self->cells->data + mutation->offset + ROW_OFFSET, mutation->row_length};
}

static Mutation *last_mutation(const DrvBatch *self)
{
    return &g_array_index(self->mutations, Mutation, self->mutations->len - 1);
}

gboolean drv_batch_ends_with_row(const DrvBatch *self, DrvSlice row)
{
    return self->mutations->len > 0 && drv_slice_equal(row_of(self, last_mutation(self)), row);
}

void drv_batch_add(DrvBatch *self, const DrvCell *cell)
{
    guint kind = cell->type == DRV_CELL_PUT ? KIND_PUT : KIND_DELETE;

    if (!drv_batch_ends_with_row(self, cell->row) || last_mutation(self)->kind != kind) {
        Mutation fresh = {.offset = self->cells->len, .row_length = cell->row.length, .kind = kind};
        g_array_append_val(self->mutations, fresh);
        self->unconfirmed++;
    }
    Mutation *mutation = last_mutation(self);
    drv_cell_append(cell, DRV_TAGS_MOB, self->cells);
    mutation->length = self->cells->len - mutation->offset;
    mutation->cell_count++;
}

/* Takes `*error`. A final failure outranks one that may pass. */
static void note_failure(DrvBatch *self, GError **error)
{
    if (drv_error_is(self->failure, DRV_ERROR_TRANSIENT) && !drv_error_is(*error, DRV_ERROR_TRANSIENT))
        g_clear_error(&self->failure);
    if (!self->failure)
        self->failure = g_steal_pointer(error);
    g_clear_error(error);
}

/* The call's cells in its order: the batch's own block where that will do, or else a copy in `spare`. */
static DrvSlice gather_cells(const DrvBatch *self, const Call *call, GByteArray *spare)
{
    if (call->mutations->len == self->mutations->len && call->ends->len == 1)
        return drv_slice_of_array(self->cells);
    for (guint i = 0; i < call->mutations->len; i++) {
        const Mutation *mutation = call->mutations->pdata[i];
        g_byte_array_append(spare, self->cells->data + mutation->offset, mutation->length);
    }
    return drv_slice_of_array(spare);
}

static gboolean send_call(const DrvBatch *self, const Call *call, GError **error)
{
    guint count = call->mutations->len, region_count = call->ends->len;
    g_autofree Hbase__MutationProto *mutations = g_new(Hbase__MutationProto, count);
    g_autofree Hbase__Action *actions = g_new(Hbase__Action, count);
    g_autofree Hbase__Action **action_list = g_new(Hbase__Action *, count);
    g_autofree Hbase__RegionSpecifier *names = g_new(Hbase__RegionSpecifier, region_count);
    g_autofree Hbase__RegionAction *regions = g_new(Hbase__RegionAction, region_count);
    g_autofree Hbase__RegionAction **region_list = g_new(Hbase__RegionAction *, region_count);
    g_autoptr(GByteArray) spare = g_byte_array_new();

    for (guint i = 0; i < count; i++) {
        const Mutation *each = call->mutations->pdata[i];
        mutations[i] = (Hbase__MutationProto){PROTOBUF_C_MESSAGE_INIT(&hbase__mutation_proto__descriptor),
                                              drv_slice_to_field(row_of(self, each)), each->kind, self->durability,
                                              each->cell_count};
        actions[i] = (Hbase__Action){PROTOBUF_C_MESSAGE_INIT(&hbase__action__descriptor), i, &mutations[i]};
        action_list[i] = &actions[i];
    }
    for (guint i = 0, start = 0; i < region_count; start = g_array_index(call->ends, guint, i++)) {
        const Mutation *first = call->mutations->pdata[start];
        names[i] = drv_hbase_region_name(drv_slice_of_bytes(first->region->name));
        regions[i] = (Hbase__RegionAction){PROTOBUF_C_MESSAGE_INIT(&hbase__region_action__descriptor), &names[i],
                                           g_array_index(call->ends, guint, i) - start, action_list + start};
        region_list[i] = &regions[i];
    }
    Hbase__MultiRequest request = {PROTOBUF_C_MESSAGE_INIT(&hbase__multi_request__descriptor), region_count,
                                   region_list};
    return drv_hbase_send(call->pooled->connection, "Multi", &request, gather_cells(self, call, spare), error);
}

/* By server, then by region, and within a region as they came. */
static int compare_mutations(gconstpointer left, gconstpointer right)
{
    const Mutation *a = *(Mutation *const *)left, *b = *(Mutation *const *)right;

    if (a->region == b->region)
        return (a->offset > b->offset) - (a->offset < b->offset);
    return strcmp(a->region->address, b->region->address) ?: g_bytes_compare(a->region->start, b->region->start);
}

static GPtrArray *place_mutations(DrvBatch *self)
{
    GPtrArray *placed = g_ptr_array_new();
    g_autoptr(GError) error = NULL;

    self->regions = drv_hbase_table_regions(self->table, FALSE, &error);
    for (guint i = 0; self->regions && i < self->mutations->len; i++) {
        Mutation *mutation = &g_array_index(self->mutations, Mutation, i);
        if (mutation->is_confirmed)
            continue;
        mutation->region = drv_regions_find(self->regions, row_of(self, mutation), error ? NULL : &error);
        if (mutation->region)
            g_ptr_array_add(placed, mutation);
    }
    if (error)
        note_failure(self, &error);
    g_ptr_array_sort(placed, compare_mutations);
    return placed;
}

/* Takes the mutations from `*next` on that go to `address`. */
static Call *call_new(const GPtrArray *placed, guint *next, const char *address)
{
    Call *call = g_new0(Call, 1);
    const DrvRegion *region = NULL;

    call->mutations = g_ptr_array_new();
    call->ends = g_array_new(FALSE, TRUE, sizeof(guint));
    for (; *next < placed->len; ++*next) {
        Mutation *mutation = placed->pdata[*next];
        if (mutation->region != region && !g_str_equal(mutation->region->address, address))
            break;
        g_array_set_size(call->ends, call->ends->len + (mutation->region != region));
        region = mutation->region;
        g_ptr_array_add(call->mutations, mutation);
        g_array_index(call->ends, guint, call->ends->len - 1) = call->mutations->len;
    }
    return call;
}

void drv_batch_send(DrvBatch *self)
{
    g_autoptr(GPtrArray) placed = place_mutations(self);
    g_autoptr(GError) error = NULL;

    for (guint next = 0; next < placed->len;) {
        const char *address = ((Mutation *)placed->pdata[next])->region->address;
        Call *call = call_new(placed, &next, address);
        call->pooled = drv_hbase_acquire(self->table->hbase, address, DRV_HBASE_REGION_SERVICE, &error);
        if (call->pooled && send_call(self, call, &error)) {
            g_ptr_array_add(self->calls, call);
        } else {
            note_failure(self, &error);
            call_free(call);
        }
    }
}

static void note_exception(DrvBatch *self, const Hbase__NameBytesPair *failure)
{
    g_autoptr(GError) error = NULL;

    drv_hbase_translate(failure->name, drv_slice_of_field(failure->value), FALSE, &error);
    note_failure(self, &error);
}

/* Only a result without a failure confirms its mutation; one that the reply leaves out stays unconfirmed. */
static gboolean read_results(DrvBatch *self, const Call *call, const Hbase__MultiResponse *reply)
{
    if (reply->n_regionactionresult != call->ends->len)
        return FALSE;
    for (guint i = 0, start = 0; i < call->ends->len; start = g_array_index(call->ends, guint, i++)) {
        const Hbase__RegionActionResult *region = reply->regionactionresult[i];
        if (region->exception)
            note_exception(self, region->exception);
        for (gsize j = 0; !region->exception && j < region->n_resultorexception; j++) {
            const Hbase__ResultOrException *result = region->resultorexception[j];
            if (!result->has_index || result->index < start || result->index >= g_array_index(call->ends, guint, i))
                return FALSE;
            Mutation *mutation = call->mutations->pdata[result->index];
            if (result->exception) {
                note_exception(self, result->exception);
            } else if (!mutation->is_confirmed) {
                mutation->is_confirmed = TRUE;
                self->unconfirmed--;
            }
        }
    }
    return TRUE;
}

static void receive_call(DrvBatch *self, const Call *call)
{
    g_autoptr(GError) error = NULL;
    DRV_AUTO_MESSAGE Hbase__MultiResponse *reply =
        drv_hbase_receive(call->pooled->connection, &hbase__multi_response__descriptor, NULL, &error);

    if (reply && !read_results(self, call, reply))
        drv_error_set(&error, DRV_ERROR_MALFORMED, "%s sent results for writes that we did not make",
                      call->pooled->address);
    if (error)
        note_failure(self, &error);
}

gboolean drv_batch_receive(DrvBatch *self, GError **error)
{
    for (guint i = 0; i < self->calls->len; i++)
        receive_call(self, self->calls->pdata[i]);
    g_ptr_array_set_size(self->calls, 0);
    if (self->unconfirmed > 0 && !self->failure)
        drv_error_set(&self->failure, DRV_ERROR_TRANSIENT, "a region server left writes unanswered");
    if (self->failure)
        drv_hbase_table_invalidate(self->table, self->regions);
    g_clear_pointer(&self->regions, g_ptr_array_unref);
    if (self->failure)
        return drv_propagate(error, &self->failure);
    g_byte_array_set_size(self->cells, 0);
    g_array_set_size(self->mutations, 0);
    return TRUE;
}
