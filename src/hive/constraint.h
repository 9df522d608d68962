/* hive/constraint.h: keys, NOT NULL, defaults and checks. They are compared by what they say, not by their names. */
#pragma once
#include "hive/job.h"

typedef enum {
    DRV_CONSTRAINTS_OWN,     /* all but foreign keys */
    DRV_CONSTRAINTS_FOREIGN, /* which need the tables that they refer to */
} DrvConstraintSet;

/* Gives the target's table the source's constraints, and no others. */
gboolean drv_constraints_mirror(DrvHiveJob *job, const DrvHiveNames *names, DrvConstraintSet set, GError **error);

/* Reports each that only one side has. */
gboolean drv_constraints_compare(DrvHiveJob *job, const DrvHiveNames *names, const char *label, GError **error);
