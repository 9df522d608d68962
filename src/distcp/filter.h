/* distcp/filter.h: -filters, and the properties that stand for it. Each regular expression must match a whole URL. */
#pragma once
#include "copy/spec.h"

typedef struct DrvDistcpFilter DrvDistcpFilter; /* may be shared between threads once it is aimed */

/* `file` is local, or NULL. Whatever is wrong with it is DRV_ERROR_USAGE. */
DrvDistcpFilter *drv_distcp_filter_new(const char *file, DrvConf *conf, GError **error);
void drv_distcp_filter_free(DrvDistcpFilter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvDistcpFilter, drv_distcp_filter_free)

gboolean drv_distcp_filter_is_empty(const DrvDistcpFilter *self);

/* `source` is NULL if there are several. It is borrowed. In a diff, "/" and the relative path is matched too. */
void drv_distcp_filter_aim(DrvDistcpFilter *self, const DrvEntry *source, gboolean is_diff);

/* A path that only the target has is spared if it matches there, or would match in the source. */
DrvVerdict drv_distcp_filter_judge(const DrvDistcpFilter *self, const char *path, const DrvEntry *entry,
                                   gboolean is_source, GError **error);
