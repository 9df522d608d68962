#include "base/rate.h"

#define MAX_CREDIT (100 * DRV_MS) /* for the time between two calls, which the bytes took to move */

static gint64 reserve(DrvRate *self, guint64 bytes, guint64 bytes_per_second)
{
    double now = (double)g_get_monotonic_time();

    DRV_GUARD(&self->mutex);
    self->paid_until = self->paid_until > 0 ? MAX(self->paid_until, now - MAX_CREDIT) : now;
    self->paid_until += (double)bytes * DRV_SECOND / (double)bytes_per_second;
    return (gint64)(self->paid_until - now);
}

gboolean drv_rate_take(DrvRate *self, guint64 bytes, GError **error)
{
    guint64 limit = drv_bandwidth_at(&self->limit, g_get_real_time() / DRV_SECOND);

    return limit == 0 || drv_sleep(reserve(self, bytes, limit), error);
}
