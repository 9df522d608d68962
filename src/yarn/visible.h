/* yarn/visible.h: whether a path on a node is the same file or directory as on the driver's host. Nothing is written.
 */
#pragma once
#include "base/text.h"

json_t *drv_visible_describe(const char *path, GError **error);
gboolean drv_visible_check(const json_t *description, GError **error);
