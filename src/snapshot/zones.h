/* snapshot/zones.h: the encryption zones below a destination's root. HDFS renames nothing into a zone or out of it.
 *
 * So a replay parks a path in the zone that holds it, and copies what would be renamed across a zone's border. A
 * journal's head lists the zones in use, from each one's earlier name to its later. */
#pragma once
#include "snapshot/replay.h"

typedef struct DrvZones DrvZones; /* one thread at a time */

/* For the steps of `plan`, before any is taken. */
DrvZones *drv_zones_new(const DrvDiffReplay *replay, DrvDiffPlan *plan, DrvReplayJournal *journal, GError **error);
void drv_zones_free(DrvZones *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvZones, drv_zones_free)

/* Notes the zone of a PARK or REMOVE in the journal. `*crosses`: its new name is in another zone, or in none. */
gboolean drv_zones_note(DrvZones *self, const DrvStep *step, gboolean *crosses, GError **error);

/* The zone that holds the earlier path `before`, by its earlier or later name; "" if it is the root's. */
char *drv_zones_find(const DrvReplayJournal *journal, const char *before, gboolean by_later_name);

/* The later names of all that are noted. */
GPtrArray *drv_zones_list(const DrvReplayJournal *journal);

/* For a journal that replaces an unfinished one, whose zones may still hold what it parked. */
void drv_zones_inherit(DrvReplayJournal *journal, const DrvReplayJournal *earlier);
