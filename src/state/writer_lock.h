/* state/writer_lock.h: the one writer of a destination, and the markers in which it records what the destination
 * equals. For ordered work; a plain copy needs neither. */
#pragma once
#include "state/folder.h"
#include "storage/whole_file.h"

typedef struct DrvWriterLock DrvWriterLock;

/* DRV_ERROR_LOCKED if a live process holds it, in either place of the folder. `folder` must outlive the result. */
DrvWriterLock *drv_writer_lock_acquire(DrvStateFolder *folder, GError **error);

/* The same error, without taking it. */
gboolean drv_writer_lock_expect_free(DrvStateFolder *folder, GError **error);

/* As drv_lock_check(). */
gboolean drv_writer_lock_check(DrvWriterLock *self, GError **error);
void drv_writer_lock_release(DrvWriterLock *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvWriterLock, drv_writer_lock_release)

/* Replaces the file `name` there durably and in one step, unless the lock is lost. */
gboolean drv_writer_lock_save(DrvWriterLock *self, const char *name, DrvScratch *contents, GError **error);

/* Removes all of that name from both places, unless the lock is lost. */
gboolean drv_writer_lock_remove(DrvWriterLock *self, const char *name, GError **error);

/* Replaces the marker `format->name` durably and in one step, unless the lock is lost. */
gboolean drv_marker_save(DrvWriterLock *lock, const DrvFormat *format, json_t *body, GError **error);

/* The same for one that names a file. */
gboolean drv_marker_save_private(DrvWriterLock *lock, const DrvFormat *format, json_t *body, GError **error);

/* The latest marker of that name in either place, or DRV_ERROR_NOT_FOUND. A damaged one is an error, never absent. */
json_t *drv_marker_load(DrvStateFolder *folder, const DrvFormat *format, GError **error);
