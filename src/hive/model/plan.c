#include "hive/model/plan.h"

#include "base/record.h"
#include "base/units.h"
#include "hive/run/limits.h"

#define MEMORY (8 * DRV_MIB)
#define BATCH_BYTES (3 * DRV_MIB)

typedef struct {
    DrvTableStep step;
    char *value;  /* in base64 */
    GBytes *item; /* which an unpacked step points into */
} Record;

static const DrvField fields[] = {DRV_FIELD(Record, step.op),     DRV_FIELD(Record, step.depth),
                                  DRV_FIELD(Record, step.path),   DRV_FIELD(Record, step.source),
                                  DRV_FIELD(Record, step.limit),  DRV_FIELD(Record, step.storage),
                                  DRV_FIELD(Record, step.number), DRV_FIELD(Record, step.text),
                                  DRV_FIELD(Record, value),       {0}};

struct DrvTablePlan {
    DrvHiveJob *job;
    const DrvTableOp *ops;
    guint partition_batch;

    DrvMutex mutex; /* while steps are added */
    DrvSpool *spool;
    GError *failure;

    gpointer context;
    GPtrArray *batch; /* of Record, all with one op, depth and storage */
    gsize batch_bytes;

    struct {
        guint64 steps, bytes;
    } totals[]; /* for each op */
};

DrvTablePlan *drv_table_plan_new(DrvHiveJob *job, const DrvTableOp *ops, guint count, guint partition_batch)
{
    DrvTablePlan *self = g_malloc0(sizeof *self + count * sizeof *self->totals);

    *self = (DrvTablePlan){job, ops, partition_batch,
                           .spool = drv_spool_new(MAX(MEMORY / drv_hive_limits_tables(job), DRV_MIB))};
    return self;
}

void drv_table_plan_free(DrvTablePlan *self)
{
    drv_spool_free(self->spool);
    g_clear_error(&self->failure);
    g_free(self);
}

void drv_table_plan_add(DrvTablePlan *self, DrvTableStep step, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = format ? g_strdup_vprintf(format, arguments) : g_strdup("");
    va_end(arguments);
    g_autofree char *value = drv_thrift_to_base64(step.value);
    step.text = text;
    g_autoptr(GByteArray) item = drv_record_pack(fields, &(Record){step, .value = value});

    DRV_GUARD(&self->mutex);
    guint64 serial = self->totals[step.op].steps++;
    g_autofree char *key = g_strdup_printf("%02x%04x%s\1%016" G_GINT64_MODIFIER "x", step.op, step.depth, text, serial);
    self->totals[step.op].bytes += item->len;
    if (!self->failure)
        drv_spool_put(self->spool, key, strlen(key), item, &self->failure);
}

guint64 drv_table_plan_count(const DrvTablePlan *self, guint first, guint last)
{
    return first > last ? 0 : self->totals[first].steps + drv_table_plan_count(self, first + 1, last);
}

gboolean drv_table_plan_is_one_batch(const DrvTablePlan *self, guint op)
{
    return self->totals[op].steps <= self->partition_batch && self->totals[op].bytes < BATCH_BYTES;
}

static void free_record(gpointer data)
{
    Record *record = data;

    drv_thrift_free((DrvThrift *)record->step.value);
    g_bytes_unref(record->item);
    g_free(record);
}

static gboolean run_step(gpointer element, gpointer data, GError **error)
{
    const DrvTablePlan *self = data;
    const DrvTableStep *step = element;
    const DrvTableOp *op = &self->ops[step->op];

    if (op->event)
        drv_hive_step(self->job, op->event, "%s", step->text);
    return !op->run || (self->job->dry_run && !op->runs_in_dry_run) || op->run(self->context, step, error);
}

static gboolean flush(DrvTablePlan *self, GError **error)
{
    if (self->batch->len == 0)
        return TRUE;
    const DrvTableOp *op = &self->ops[((DrvTableStep *)self->batch->pdata[0])->op];
    gboolean is_dry = self->job->dry_run;
    gboolean is_done = op->is_parallel && !is_dry ? drv_hive_in_parallel(self->job, self->batch, run_step, self, error)
                                                  : drv_parallel_each(1, self->batch, run_step, self, error);
    if (is_done && op->run_batch && !is_dry)
        is_done = op->run_batch(self->context, self->batch, error);
    g_ptr_array_set_size(self->batch, 0);
    self->batch_bytes = 0;
    return is_done;
}

static gboolean is_alike(const DrvTableStep *one, const DrvTableStep *other)
{
    return one->op == other->op && one->depth == other->depth && one->storage == other->storage;
}

static gboolean gather(GBytes *item, gpointer data, GError **error)
{
    DrvTablePlan *self = data;
    Record *record = DRV_NEW(Record, .item = g_bytes_new(g_bytes_get_data(item, NULL), g_bytes_get_size(item)));

    drv_record_unpack(fields, record->item, record);
    record->step.value = drv_thrift_from_base64(record->value);
    gboolean is_of_batch = self->batch->len > 0 && is_alike(self->batch->pdata[0], &record->step);
    gboolean is_full = self->batch_bytes >= BATCH_BYTES ||
                       (self->ops[record->step.op].sends_partitions && self->batch->len == self->partition_batch);
    gboolean is_done = (is_of_batch && !is_full) || flush(self, error);
    g_ptr_array_add(self->batch, record);
    self->batch_bytes += g_bytes_get_size(item);
    return is_done;
}

gboolean drv_table_plan_run(DrvTablePlan *self, gpointer context, GError **error)
{
    g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func(free_record);

    if (self->failure)
        return drv_propagate(error, &self->failure);
    self->context = context;
    self->batch = batch;
    return drv_spool_each(self->spool, gather, self, error) && flush(self, error);
}
