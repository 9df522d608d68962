#include "base/retry.h"

gboolean drv_retry_pause(DrvRetry *self, GError **error)
{
    gint64 pause = (gint64)((double)self->pause * g_random_double_range(0.5, 1.5));

    self->pause = MIN(self->pause * 2, self->max_pause);
    return drv_sleep(pause, error);
}

gboolean drv_retry_again(DrvRetry *self, GError **error)
{
    if (self->retries == 0 || !(drv_error_is(*error, DRV_ERROR_TRANSIENT) || drv_error_is(*error, DRV_ERROR_CHECKSUM)))
        return FALSE;
    drv_debug("trying again: %s", (*error)->message);
    g_clear_error(error);
    self->retries--;
    return drv_retry_pause(self, error);
}
