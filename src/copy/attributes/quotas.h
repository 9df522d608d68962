/* copy/attributes/quotas.h: takes quotas out of the way of a copy that keeps them. An earlier run's would stop a later
 * one, which needs room for temporary files, and for what the source gained when its own were raised. */
#pragma once
#include "storage/location/location.h"

/* Removes the quotas of the directories above the relative `path`, as far as the user may. The result is for
 * drv_quotas_restore(). */
GPtrArray *drv_quotas_lift(DrvLocation root, const char *path, gboolean includes_root);
gboolean drv_quotas_restore(DrvStorage *storage, const GPtrArray *lifted, GError **error);
