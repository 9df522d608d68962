#include "storage/hdfs/datanode/striped_reader.h"

#include "base/units.h"

typedef struct {
    DrvBlockRead *read;
    const DrvErasure *erasure;
    guint64 end_stripe; /* one past the last that the range touches */
    DrvBlockReader *sources[DRV_MAX_UNITS];
    guint8 *cells[DRV_MAX_UNITS];
    gboolean lost[DRV_MAX_UNITS];
    GError *failure; /* of a lost unit; a passing one if there is any */
} Group;

static void group_clear(Group *self)
{
    for (guint unit = 0; unit < DRV_MAX_UNITS; unit++) {
        g_clear_pointer(&self->sources[unit], drv_block_reader_free);
        g_free(self->cells[unit]);
    }
    g_clear_error(&self->failure);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Group, group_clear)

/* A unit that is read at all is read for every later stripe too, so its source stays in step. */
static gboolean read_cell(Group *self, guint unit, guint64 stripe, gsize length, GError **error)
{
    const DrvBlockRead *read = self->read;
    gsize cell_size = self->erasure->cell_size;

    if (!self->sources[unit]) {
        guint64 unit_length = drv_erasure_unit_length(self->erasure, unit, read->placement->b->num_bytes);
        DrvReplicas replicas = drv_replicas_of_unit(read->placement, unit, unit_length);
        guint64 end = MIN(self->end_stripe * cell_size, unit_length);
        self->sources[unit] =
            drv_block_reader_new(read->hdfs, &replicas, stripe * cell_size, end - stripe * cell_size, read->unsummed);
    }
    for (gsize done = 0; done < length;) {
        const guint8 *sums = NULL;
        gssize count =
            drv_block_reader_read(self->sources[unit], self->cells[unit] + done, length - done, &sums, error);
        if (count <= 0)
            return count == 0 && drv_fail(error, DRV_ERROR_MALFORMED, "a unit of the block group is too short");
        done += count;
    }
    return TRUE;
}

static gboolean fetch(Group *self, guint unit, guint64 stripe, guint64 stripe_length)
{
    gsize length = drv_erasure_unit_length(self->erasure, unit, stripe_length);
    gsize padded = drv_erasure_unit_length(self->erasure, 0, stripe_length);
    GError *local = NULL;

    self->cells[unit] =
        self->cells[unit] ?: g_malloc(MIN(self->erasure->cell_size, self->read->placement->b->num_bytes));
    memset(self->cells[unit] + length, 0, padded - length); /* what a short stripe lacks counts as zeros */
    if (length == 0 || (!self->lost[unit] && read_cell(self, unit, stripe, length, &local)))
        return TRUE;
    self->lost[unit] = TRUE;
    if (local && !drv_error_is(self->failure, DRV_ERROR_TRANSIENT)) {
        g_clear_error(&self->failure);
        self->failure = g_steal_pointer(&local);
    }
    g_clear_error(&local);
    return FALSE;
}

static gboolean load_stripe(Group *self, guint64 stripe, guint64 length, GError **error)
{
    const DrvErasure *erasure = self->erasure;
    gboolean present[DRV_MAX_UNITS] = {0};
    guint found = 0, unit = 0;

    for (; unit < erasure->data_units + erasure->parity_units && found < erasure->data_units; unit++) {
        present[unit] = fetch(self, unit, stripe, length);
        found += present[unit];
    }
    if (!drv_proceed(error))
        return FALSE;
    if (found < erasure->data_units) {
        g_prefix_error(&self->failure, "more units are lost than parity can replace: ");
        return drv_propagate(error, &self->failure);
    }
    return unit == erasure->data_units ||
           drv_erasure_rebuild(erasure, self->cells, present, drv_erasure_unit_length(erasure, 0, length), error);
}

gboolean drv_striped_read(DrvBlockRead *read, const DrvErasure *erasure, GError **error)
{
    guint64 stripe_size = drv_erasure_stripe_size(erasure), at = read->offset, end = at + read->length;
    g_auto(Group) group = {.read = read, .erasure = erasure, .end_stripe = drv_divide_up(end, stripe_size)};

    for (guint64 stripe = at / stripe_size; stripe < group.end_stripe; stripe++) {
        guint64 start = stripe * stripe_size;
        if (!load_stripe(&group, stripe, MIN(stripe_size, read->placement->b->num_bytes - start), error))
            return FALSE;
        for (gsize step = 0; at < MIN(end, start + stripe_size); at += step) {
            gsize within = at % erasure->cell_size;
            step = MIN(erasure->cell_size - within, end - at);
            read->sink_failed =
                !drv_sink_write(read->sink, group.cells[(at - start) / erasure->cell_size] + within, step, error);
            if (read->sink_failed)
                return FALSE;
        }
    }
    return TRUE;
}
