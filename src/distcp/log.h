/* distcp/log.h: what -log and -xtrack write about a copy. Without them, it does nothing. */
#pragma once
#include "distcp/distcp.h"

typedef struct DrvDistcpLog DrvDistcpLog; /* may be shared between threads */

/* The engine's root is `name` under `target`. `is_file` says that the root is the one file that is copied. */
DrvDistcpLog *drv_distcp_log_new(const DrvDistcp *options, DrvStores *stores, DrvLocation target, const char *name,
                                 gboolean is_file, GError **error);
void drv_distcp_log_free(DrvDistcpLog *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvDistcpLog, drv_distcp_log_free)

gboolean drv_distcp_log_note_source(DrvDistcpLog *self, const char *path, const DrvEntry *entry, GError **error);
void drv_distcp_log_note_outcome(DrvDistcpLog *self, const DrvOutcome *outcome);

/* After a failure only the log is written, without its _SUCCESS. */
gboolean drv_distcp_log_save(DrvDistcpLog *self, gboolean has_succeeded, GError **error);
