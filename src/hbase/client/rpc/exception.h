/* hbase/client/rpc/exception.h: what a server threw, as an error. */
#pragma once
#include "hbase/client/key.h"

/* DRV_ERROR_TRANSIENT for whatever a new attempt may cure, at the region's new place and with a new scanner.
 * `is_final` is the server's own opinion, which decides for a class that we do not know. Yields FALSE. */
gboolean drv_hbase_translate(const char *class_name, DrvSlice trace, gboolean is_final, GError **error);
