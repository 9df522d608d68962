/* copy/findings.h: what a run has to tell: failures, doubts, differences and actions, and why it has stopped. */
#pragma once
#include "copy/run.h"

typedef struct DrvFindings DrvFindings;

DrvFindings *drv_findings_new(void);
void drv_findings_free(DrvFindings *self);

/* Opens the spec's list of failed paths. */
gboolean drv_findings_begin(DrvRun *run, GError **error);

/* Closes it. FALSE, with the reason, if the run was stopped. */
gboolean drv_findings_end(DrvRun *run, GError **error);

/* Reports that `path` failed, as "cannot VERB URL: cause". The URL is `where` on `storage`. Takes `*error`.
 * If the error means that nothing else can succeed either, the run stops. */
void drv_run_fail(DrvRun *self, const char *path, const char *verb, DrvStorage *storage, const char *where,
                  GError **error);

/* Stops the run for a reason that is not about one path. Takes `*error`. */
void drv_run_stop(DrvRun *self, GError **error);

gboolean drv_run_is_stopped(DrvRun *self);

/* Counts a file that was read, and warns of it, if it is open for writing or has no checksum. TRUE if it does. */
gboolean drv_run_note_doubts(DrvRun *self, const DrvEntry *source, gboolean is_open, gboolean is_unverified);

/* Whether anything has failed so far, or the job is cancelled. */
gboolean drv_run_has_errors(DrvRun *self);

/* What was done, or in a dry run would be; and what differs. */
void drv_run_note_action(DrvRun *self, const char *name, const char *path, DrvEntryType type, guint64 size);
void drv_run_note_difference(DrvRun *self, const char *name, const char *path, DrvEntryType type, const char *detail);
gboolean drv_run_emit_findings(DrvRun *self, GError **error);

/* Adds a line to the list of failed paths. */
void drv_run_list_failure(DrvRun *self, const char *path);
