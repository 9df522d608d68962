/* hive/survey.h: the directories of one transactional table on the target, as inspect and repair see them. */
#pragma once
#include "hive/job.h"
#include "hive/partition.h"
#include "hive/piece.h"

typedef struct {
    DrvHiveJob *job;
    DrvThrift *table;
    DrvTableKind kind;
    DrvHiveSnapshot snapshot;
    DrvPartitions partitions[2]; /* only the target's */
} DrvSurvey;

gboolean drv_survey_open(DrvSurvey *self, DrvHiveJob *job, GError **error);
void drv_survey_clear(DrvSurvey *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvSurvey, drv_survey_clear)

typedef struct {
    const char *name; /* of the partition, or "" */
    const char *location;
    const DrvThrift *record; /* of the partition or the table; NULL if the metastore lacks this partition */
    DrvStorage *storage;
    GPtrArray *pieces; /* neither judged nor filled */
} DrvDirectory;

/* Visits the partitions that the metastore has, and then the directories that look like further ones. */
typedef gboolean (*DrvDirectoryVisit)(const DrvDirectory *directory, gpointer data, GError **error);
gboolean drv_survey_each(DrvSurvey *self, DrvDirectoryVisit visit, gpointer data, GError **error);

/* Whether its statistics claim for certain that it has no rows, although it has files. */
gboolean drv_directory_claims_no_rows(const DrvDirectory *self);
