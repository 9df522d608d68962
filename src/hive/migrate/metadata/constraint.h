/* hive/migrate/metadata/constraint.h: keys, NOT NULL, defaults and checks. They are compared by what they say, not by
 * their names. */
#pragma once
#include "hive/migrate/metadata/baseline.h"

typedef enum {
    DRV_CONSTRAINTS_OWN,     /* all but foreign keys */
    DRV_CONSTRAINTS_FOREIGN, /* which need the tables that they refer to */
} DrvConstraintSet;

/* Refuses a table on the target to which a constraint was added, or from which one was dropped. */
gboolean drv_constraints_expect_unaltered(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline,
                                          GError **error);

/* Gives the target's table the source's constraints, and no others. With a `baseline` it refuses as above, and notes
 * what it has copied; a table that is still hidden needs none. */
gboolean drv_constraints_mirror(DrvHiveJob *job, const DrvHiveNames *names, DrvConstraintSet set, DrvBaseline *baseline,
                                GError **error);

/* Reports each that only one side has. */
gboolean drv_constraints_compare(DrvHiveJob *job, const DrvHiveNames *names, const char *label, GError **error);

/* On either side. */
gboolean drv_constraints_have_foreign(DrvHiveJob *job, const DrvHiveNames *names, gboolean *has_any, GError **error);

/* For a job's `constraints`, with which those of one table are read once. Whoever alters the target's table has them
 * forgotten. */
GHashTable *drv_constraints_cache_new(void);
void drv_constraints_forget_target(DrvHiveJob *job);
