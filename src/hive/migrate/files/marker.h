/* hive/migrate/files/marker.h: what drover last made of a table on the target, kept in the state folder beside it. */
#pragma once
#include "state/writer_lock.h"

typedef struct {
    guint64 id;     /* also in the table's parameters, so that a table made anew is not taken for ours */
    guint64 source; /* which table it is a copy of */
    guint64 shape;
    guint64 files, next_files; /* the fingerprint of its files, before and after the last change */
    gint64 cut;                /* the write ids up to this are drover's */
    gboolean has_gaps;         /* open writes, or partitions that were not selected, stayed behind */
    gboolean is_settled;       /* no change is under way */

    /* From version 2 on. Each is 0 where it is not known. */
    guint64 definition, next_definition;
    guint64 partitions;      /* of their definitions */
    guint64 partition_files; /* of the files in them, before the last change */

    gboolean is_version_1; /* as it was read; its fingerprints of files are of another kind */
} DrvMigrationMarker;

/* Leaves zeros if there is no marker. */
gboolean drv_migration_load(DrvMigrationMarker *self, DrvStateFolder *folder, GError **error);
gboolean drv_migration_save(const DrvMigrationMarker *self, DrvWriterLock *lock, GError **error);
