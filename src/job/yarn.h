/* job/yarn.h: --yarn, for any command whose work can be shared out. */
#pragma once
#include "job/command.h"
#include "yarn/driver.h"

/* Rows for DrvSettings.yarn. */
extern const DrvOption drv_option_yarn, drv_option_queue, drv_option_tasks;
#define DRV_YARN_OPTIONS &drv_option_yarn, &drv_option_queue, &drv_option_tasks

/* Whether --yarn or --queue was given. */
gboolean drv_settings_want_yarn(const DrvSettings *self);

/* `*driver` is NULL without those, and in a dry run. See DrvYarnSpec for `name` and `subject`. */
gboolean drv_settings_open_yarn(const DrvSettings *self, const char *name, const char *subject, DrvReport *report,
                                DrvYarnDriver **driver, GError **error);
