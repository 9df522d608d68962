/* copy/execute/copy_record.h: which source each object was copied from, so that a rerun need not ask each object.
 *
 * A row says that the object with some path, size and ETag equals a source with some size and mtime. That stays true
 * whatever happens later, and a row counts only for an object that is listed just so. So the record needs no lock, and
 * no failure to read or write it matters: the object is asked instead. `verify` never uses it. */
#pragma once
#include "copy/run.h"

#define DRV_COPY_RECORD_NAME "_copies.jsonl" /* in the state folder */

typedef struct DrvCopyRecord DrvCopyRecord;

DrvCopyRecord *drv_copy_record_new(void);
void drv_copy_record_free(DrvCopyRecord *self);

/* Whether a row shows that the action's destination equals its source. */
gboolean drv_copy_record_shows_equal(DrvRun *run, const DrvAction *action);

/* The action's destination has itself shown that it does. */
void drv_copy_record_add_equal(DrvRun *run, const DrvAction *action);

/* `source` was just copied to `path` as it is, and with its mtime. */
void drv_copy_record_add_copied(DrvRun *run, const char *path, const DrvEntry *source, const DrvPublished *published);

/* Writes it, if that will save enough requests. */
void drv_copy_record_save(DrvRun *run);
