/* table/hudi/timeline.h: the active timeline of a Hudi table, or of its metadata table. */
#pragma once
#include "table/state.h"

#define DRV_HUDI_FOLDER ".hoodie"
#define DRV_HUDI_METADATA_TABLE DRV_HUDI_FOLDER "/metadata"

typedef struct {
    char *path; /* in the table's directory */
    char *time, *action;
    guint64 size;
    gint64 mtime;
    gboolean is_completed, is_requested;
} DrvHudiInstant;

typedef struct {
    GPtrArray *instants;                  /* of DrvHudiInstant: each of their files, in order of time */
    GHashTable *completed, *all;          /* sets of times */
    const char *first, *last, *last_seen; /* of the completed ones, and of all; "" if there is none */
} DrvHudiTimeline;

/* `base` is "" or DRV_HUDI_METADATA_TABLE. A timeline that is missing is empty. */
gboolean drv_hudi_timeline_list(DrvHudiTimeline *self, DrvLocation table, const char *base, GError **error);
void drv_hudi_timeline_clear(DrvHudiTimeline *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvHudiTimeline, drv_hudi_timeline_clear)

gboolean drv_hudi_timeline_is_pending(const DrvHudiTimeline *self, const char *time);

/* The instant in the name of a base file or a log file, or NULL for any other name. */
char *drv_hudi_file_time(const char *name, gboolean *is_log);
