/* yarn/shared_path.h: whether a path on a node is the same file or directory as on the driver's host. Nothing is
 * written. */
#pragma once
#include "base/text.h"

json_t *drv_shared_path_describe(const char *path, GError **error);
gboolean drv_shared_path_check(const json_t *description, GError **error);
