#include "storage/hdfs/datanode/erasure.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/units.h"

#include <isa-l/erasure_code.h>

#define MAX_CELL (16 * DRV_MIB)

/* The NameNode sends these as a bare id, from 1. */
static const DrvErasure built_in[] = {
    {DRV_CODE_RS, 6, 3, DRV_MIB},  {DRV_CODE_RS, 3, 2, DRV_MIB},  {DRV_CODE_OTHER, 6, 3, DRV_MIB},
    {DRV_CODE_XOR, 2, 1, DRV_MIB}, {DRV_CODE_RS, 10, 4, DRV_MIB},
};

const char *drv_erasure_policy_name(const Hdfs__ErasureCodingPolicy *striping)
{
    static const char *const names[] = {
        NULL, "RS-6-3-1024k", "RS-3-2-1024k", "RS-LEGACY-6-3-1024k", "XOR-2-1-1024k", "RS-10-4-1024k"};

    return !striping ? NULL : striping->id < G_N_ELEMENTS(names) ? names[striping->id] : striping->name;
}

gboolean drv_erasure_init(DrvErasure *self, const Hdfs__ErasureCodingPolicy *striping, GError **error)
{
    *self = (DrvErasure){0};
    if (!striping || striping->id == 0)
        return TRUE;
    if (striping->id <= G_N_ELEMENTS(built_in)) {
        *self = built_in[striping->id - 1];
        return TRUE;
    }
    const Hdfs__ECSchema *code = striping->schema;
    gboolean has_units = code && code->data_units > 0 && code->parity_units > 0;
    gboolean has_usable_cells =
        striping->cell_size > 0 && striping->cell_size <= MAX_CELL && striping->cell_size % DRV_CHUNK == 0;
    if (!has_units || (guint64)code->data_units + code->parity_units > DRV_MAX_UNITS || !has_usable_cells)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the erasure coding policy %u is not supported", striping->id);
    *self = (DrvErasure){DRV_CODE_OTHER, code->data_units, code->parity_units, striping->cell_size};
    if (g_str_equal(code->codec_name, "rs"))
        self->code = DRV_CODE_RS;
    else if (g_str_equal(code->codec_name, "xor") && code->parity_units == 1)
        self->code = DRV_CODE_XOR;
    return TRUE;
}

guint64 drv_erasure_unit_length(const DrvErasure *self, guint unit, guint64 length)
{
    guint64 rest = length % drv_erasure_stripe_size(self);
    guint64 before = unit < self->data_units ? unit * self->cell_size : 0; /* parity is as long as unit 0 */

    return length / drv_erasure_stripe_size(self) * self->cell_size + MIN(rest - MIN(rest, before), self->cell_size);
}

/* A row for each unit, which gives it from the data units. */
static gboolean generator(const DrvErasure *self, guint8 *matrix, GError **error)
{
    if (self->code == DRV_CODE_OTHER)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED,
                        "drover computes the erasure codes RS and XOR, but not RS-LEGACY or others");
    gf_gen_cauchy1_matrix(matrix, (int)(self->data_units + self->parity_units), (int)self->data_units);
    if (self->code == DRV_CODE_XOR)
        memset(matrix + (gsize)self->data_units * self->data_units, 1, self->data_units);
    return TRUE;
}

gboolean drv_erasure_encoder(const DrvErasure *self, DrvErasureTables *tables, GError **error)
{
    guint8 matrix[DRV_MAX_UNITS * DRV_MAX_UNITS];

    if (!generator(self, matrix, error))
        return FALSE;
    ec_init_tables((int)self->data_units, (int)self->parity_units, matrix + (gsize)self->data_units * self->data_units,
                   tables->bytes);
    return TRUE;
}

void drv_erasure_add(const DrvErasure *self, DrvErasureTables *tables, guint unit, const guint8 *data, gsize length,
                     guint8 **parity)
{
    ec_encode_data_update((int)length, (int)self->data_units, (int)self->parity_units, (int)unit, tables->bytes,
                          (guint8 *)data, parity);
}

gboolean drv_erasure_rebuild(const DrvErasure *self, guint8 **cells, const gboolean *present, gsize length,
                             GError **error)
{
    guint8 matrix[DRV_MAX_UNITS * DRV_MAX_UNITS], known[sizeof matrix], inverse[sizeof matrix];
    guint8 *sources[DRV_MAX_UNITS], *missing[DRV_MAX_UNITS];
    gsize k = self->data_units, source_count = 0, missing_count = 0;
    DrvErasureTables tables;

    if (!generator(self, matrix, error))
        return FALSE;
    for (gsize unit = 0; unit < k + self->parity_units && source_count < k; unit++) {
        if (present[unit]) {
            memcpy(known + k * source_count, matrix + k * unit, k);
            sources[source_count++] = cells[unit];
        }
    }
    if (source_count < k || gf_invert_matrix(known, inverse, (int)k) != 0)
        return drv_fail(error, DRV_ERROR_FAILED, "too few units are left to rebuild the stripe");
    for (gsize unit = 0; unit < k; unit++) {
        if (!present[unit]) {
            memcpy(matrix + k * missing_count, inverse + k * unit, k);
            missing[missing_count++] = cells[unit];
        }
    }
    ec_init_tables((int)k, (int)missing_count, matrix, tables.bytes);
    ec_encode_data((int)length, (int)k, (int)missing_count, tables.bytes, sources, missing);
    return TRUE;
}
