/* storage/location/glob.h: the paths that one of Hadoop's globs names. */
#pragma once
#include "storage/storage.h"

/* Visits each match, in no order, and perhaps twice if {a,b} names it twice. No match is no error.
 * DRV_ERROR_USAGE for a bad pattern, before any store is asked. */
gboolean drv_storage_glob(DrvStorage *self, const char *pattern, DrvListVisit visit, gpointer data, GError **error);

/* The path that a pattern without wildcards and braces stands for; otherwise NULL. */
char *drv_glob_plain_path(const char *pattern);
