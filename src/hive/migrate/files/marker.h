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

    /* From version 3 on. */
    guint64 directory;  /* see drv_files_source_directory() */
    guint64 statistics; /* the fingerprint of the source's, when they were last copied; or 0 */
    gint64 source_cut;  /* the source's last write id; `cut` is higher once ANALYZE has taken ids on the target */
    char table[1024];   /* DB.TABLE on the target; "" if that is not known */

    gboolean is_version_1; /* as it was read; its fingerprints of files are of another kind */
} DrvMigrationMarker;

/* Leaves zeros if there is no marker. */
gboolean drv_migration_load(DrvMigrationMarker *self, DrvStateFolder *folder, GError **error);
gboolean drv_migration_save(const DrvMigrationMarker *self, DrvWriterLock *lock, GError **error);
gboolean drv_migration_remove(DrvWriterLock *lock, GError **error);
