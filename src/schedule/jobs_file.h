/* schedule/jobs_file.h: the INI file that says what to run, and when. docs/schedule.md defines it. */
#pragma once
#include "schedule/recurrence.h"

typedef struct {
    char *name;
    char *key; /* the name without letter case */
    GStrv words;
    DrvRecurrence recurrence; /* without a period, the job follows each success of those in `after` */
    GPtrArray *after;         /* of DrvScheduledJob; there is no circle */
    GPtrArray *followers;     /* the jobs that have this one in `after` */
    guint place, after_line;  /* in the file's jobs, and of that key */
    guint64 retries;
    gint64 retry_pause, timeout, grace; /* seconds; a timeout of 0 is none */
} DrvScheduledJob;

typedef struct {
    char *path, *state, *metrics; /* absolute; the last may be NULL */
    char *webhook;                /* a secret, or NULL */
    GStrv alert_command;          /* or NULL */
    gboolean alerts_cloud_monitor;
    guint64 parallel;        /* so many jobs may run at once */
    GPtrArray *jobs;         /* of DrvScheduledJob, in the file's order; at least one */
    GHashTable *by_key;      /* the same */
    DrvScheduledJob *itself; /* stands for the file in alerts and metrics, and is never run */
    char *mistake;           /* for which no job can run, or NULL */
} DrvJobsFile;

/* Refuses a command line that could not be run. It contacts nothing. */
typedef gboolean (*DrvCommandCheck)(char **words, GError **error);

/* Each mistake is DRV_ERROR_USAGE, and names the file and the line. */
DrvJobsFile *drv_jobs_file_load(const char *path, DrvCommandCheck check, GError **error);
DrvJobsFile *drv_jobs_file_parse(const char *path, const void *text, gsize length, DrvCommandCheck check,
                                 GError **error);

/* What is needed to tell of a `mistake` in the file: those of its settings that are sound, and no job. NULL if the file
 * cannot be read. */
DrvJobsFile *drv_jobs_file_load_settings(const char *path, const char *mistake);
void drv_jobs_file_free(DrvJobsFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvJobsFile, drv_jobs_file_free)

/* In any letter case. The error suggests the nearest name. */
DrvScheduledJob *drv_jobs_file_find(const DrvJobsFile *self, const char *name, GError **error);
