/* table/copy.h: one attempt to copy a state of a table, or to compare it with its copy. Both take the same steps. */
#pragma once
#include "state/journal.h"
#include "table/state.h"

struct DrvTableCopy {
    DrvTableState *source;
    const DrvTablePlace *place; /* the destination's */
    DrvLocation destination;
    char *location; /* by which the destination's files name it */
    gboolean compares;
    DrvStateFolder *folder;
    DrvWriterLock *lock; /* NULL unless it writes */

    DrvSpool *sizes; /* that the rewritten files have at the destination */
    DrvMutex mutex;  /* guards `journal` */
    DrvJournal *journal;
    _Atomic guint64 temp_names;

    gpointer own; /* the format's */
    GDestroyNotify free_own;
};

/* Has the copy engine copy or compare the plain files of a stage. DRV_ERROR_CHANGED if one has gone. */
gboolean drv_table_copy_plain(DrvTableCopy *self, DrvTableStage stage, GError **error);

/* Rewrites the other files of a stage, and publishes those that the destination lacks, or reports them. */
gboolean drv_table_copy_rewritten(DrvTableCopy *self, DrvTableStage stage, GError **error);

/* The same for a small file that tells readers where to start, and is as open as the log. Readers can do without
 * it, so it is not compared. */
gboolean drv_table_copy_hint(DrvTableCopy *self, const char *path, const char *text, guint32 mode, GError **error);

/* The size of a rewritten file at the destination. It stays as it is if there is no such file. */
gboolean drv_table_copy_get_size(DrvTableCopy *self, const char *path, gint64 *size, GError **error);

/* The destination's URL for one of the source's, or NULL if that lies outside the table. `copy` is a DrvTableCopy. */
char *drv_table_copy_map(const char *url, gconstpointer copy);

/* Reports an action of a dry or verbose run, and a difference. */
void drv_table_copy_note_action(const DrvTableCopy *self, const char *name, const char *path, guint64 size);
void drv_table_copy_differ(const DrvTableCopy *self, const char *name, const char *path, const char *detail);

/* For a format's `check`. Yields FALSE. */
#define drv_table_fail_taken(error, ...)                                                                               \
    (drv_error_set(error, DRV_ERROR_EXISTS, __VA_ARGS__),                                                              \
     drv_hint(error, "check the order of the two operands; to replace that table, remove it first"))
