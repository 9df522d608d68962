/* hive/migrate/metadata/view.h: views, which are only a record. */
#pragma once
#include "hive/job.h"

/* Expanded view text, with `from`.`TABLE` as `to`.`TABLE` for each of `tables`, which may be functions too.
 * Strings in it stay as they are. */
char *drv_view_rename_database(const char *text, const char *from, const char *to, const char *const *tables);

/* The source's view as the target is to have it. */
DrvThrift *drv_view_translate(DrvHiveJob *job, const DrvThrift *view, const char *name, GError **error);
gboolean drv_view_migrate(DrvHiveJob *job, const DrvThrift *view, const char *name, gboolean *is_changed,
                          GError **error);

/* Drops a view that drover has made, unless it was altered on the target. */
gboolean drv_view_drop(DrvHiveJob *job, const DrvThrift *view, GError **error);

/* Each `A`.`B` in expanded view text, as A.B in lower case. Its tables are among those. */
GStrv drv_view_references(const char *text);
