/* copy/remote/wire.h: the forms in which a job and its entries travel. Driver and tasks are the same build. */
#pragma once
#include "copy/remote/task.h"
#include "copy/run.h"

/* What tasks need of an entry. `store` is its store's number. */
json_t *drv_wire_entry(const DrvEntry *entry, gint store);
DrvEntry *drv_wire_read_entry(const json_t *json, DrvTask *task, GError **error);

/* The request's attributes, which borrow from it. */
DrvAttributes drv_wire_attributes(const json_t *request);

/* What tasks need of a run. */
json_t *drv_wire_job(DrvRun *run, GError **error);

/* Fills in those parts of `run`, and of the spec that it is to point to. */
gboolean drv_wire_read_spec(DrvTask *task, DrvCopySpec *spec, GError **error);
gboolean drv_wire_read_job(DrvTask *task, DrvRun *run, GError **error);
