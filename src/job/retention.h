/* job/retention.h: the options that choose a restore point, and those that say which to keep, for files and tables. */
#pragma once
#include "backup/retention.h"
#include "job/command.h"

extern const DrvOption drv_option_backup, drv_option_at;
#define DRV_POINT_OPTIONS &drv_option_backup, &drv_option_at

extern const DrvOption drv_option_keep_last, drv_option_keep_within, drv_option_keep_monthly, drv_option_prune_shrunk;
#define DRV_RETENTION_OPTIONS                                                                                          \
    &drv_option_keep_last, &drv_option_keep_within, &drv_option_keep_monthly, &drv_option_prune_shrunk

/* `*at` is DRV_LAST_TIME without --at. */
gboolean drv_settings_get_point(const DrvSettings *self, gint64 *at, GError **error);

/* DRV_ERROR_USAGE without any rule. */
gboolean drv_settings_get_retention(const DrvSettings *self, DrvRetention *retention, GError **error);

/* In milliseconds. `text` may be NULL. */
gboolean drv_parse_age(const DrvOption *option, const char *text, gint64 *age, GError **error);
