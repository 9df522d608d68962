/* storage/object/roles.h: temporary keys from the role of a pod, a container or an instance.
 * Each gives DRV_ERROR_NOT_FOUND where this machine has no such role. */
#pragma once
#include "storage/object/sigv4.h"

gboolean drv_role_of_web_identity(const char *region, DrvKeys *keys, GError **error);
gboolean drv_role_of_container(DrvKeys *keys, GError **error);
gboolean drv_role_of_instance(DrvKeys *keys, GError **error);
gboolean drv_role_of_ecs_instance(DrvKeys *keys, GError **error); /* on Alibaba Cloud */
