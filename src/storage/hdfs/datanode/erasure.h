/* storage/hdfs/datanode/erasure.h: the geometry and arithmetic of erasure-coded block groups.
 * Cells go round the data units in turn. One round, with its parity cells, is a stripe. */
#pragma once
#include "storage/hdfs/hdfs.pb-c.h"

#include <glib.h>

#define DRV_MAX_UNITS 16 /* a block id has four bits for the unit */

typedef enum { DRV_CODE_RS, DRV_CODE_XOR, DRV_CODE_OTHER } DrvCode;

typedef struct {
    DrvCode code;
    guint data_units, parity_units; /* no data units: the file is replicated */
    gsize cell_size;
} DrvErasure;

/* `striping` may be NULL. */
gboolean drv_erasure_init(DrvErasure *self, const Hdfs__ErasureCodingPolicy *striping, GError **error);

/* NULL for a replicated file. */
const char *drv_erasure_policy_name(const Hdfs__ErasureCodingPolicy *striping);

static inline guint64 drv_erasure_stripe_size(const DrvErasure *self)
{
    return (guint64)self->data_units * self->cell_size;
}

/* How much one unit holds of a group, or of a stripe, with `length` bytes of data. */
guint64 drv_erasure_unit_length(const DrvErasure *self, guint unit, guint64 length);

/* Coefficients expanded for ISA-L. */
typedef struct {
    guint8 bytes[32 * DRV_MAX_UNITS * DRV_MAX_UNITS / 4];
} DrvErasureTables;

/* DRV_ERROR_UNSUPPORTED for a code that we cannot compute. */
gboolean drv_erasure_encoder(const DrvErasure *self, DrvErasureTables *tables, GError **error);

/* Adds `length` bytes of one data unit to the parity cells, which start as zeros. */
void drv_erasure_add(const DrvErasure *self, DrvErasureTables *tables, guint unit, const guint8 *data, gsize length,
                     guint8 **parity);

/* Fills the data cells that are not `present` from the first `data_units` cells that are. All are `length` long. */
gboolean drv_erasure_rebuild(const DrvErasure *self, guint8 **cells, const gboolean *present, gsize length,
                             GError **error);
