/* state/names.h: the names that drover keeps for itself in a destination. Listings pass over them. */
#pragma once
#include "storage/entry.h"

#define DRV_RUN_ID_LENGTH 16 /* hexadecimal digits */

typedef enum {
    DRV_TEMP_PLAIN,     /* found by its name, and swept when its run is dead */
    DRV_TEMP_JOURNALED, /* found through the run's journal, and perhaps finished by another run */
} DrvTempKind;

char *drv_temp_name(DrvTempKind kind, const char *run_id, guint64 number);

/* Whether `name` is such a name, with or without a back end's suffix. */
gboolean drv_temp_name_parse(const char *name, DrvTempKind *kind, char run_id[DRV_RUN_ID_LENGTH + 1]);

/* The state folder inside a destination, and the one beside a destination called `name`. */
#define DRV_STATE_INSIDE ".drover"
char *drv_state_beside(const char *name);

/* The file that marks a directory of backups. It is listed and copied like any other. */
#define DRV_BACKUPS_MARKER "_drover-backups.json"

gboolean drv_is_reserved(const DrvEntry *entry);
/* Whether a path is, or leads through, a state folder. */
gboolean drv_path_is_reserved(const char *path);
gboolean drv_is_run_id(const char *text);
