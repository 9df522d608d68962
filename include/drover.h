/* drover.h: runs drover's commands as jobs inside another program.
 *
 *     drover_job *job = drover_job_new("copy");
 *     drover_job_set(job, "source", "hdfs://prod/data");
 *     drover_job_set(job, "destination", "s3://backup/data");
 *     drover_job_submit(job);
 *     drover_job_wait(job, -1);
 *     int status = drover_job_result(job, NULL);
 *     drover_job_free(job);
 *
 * The library never prints, exits or installs a signal handler. Like GLib, it aborts if memory runs out.
 * Set a job up from one thread; after drover_job_submit(), any thread may wait, cancel or ask for progress. */
#ifndef DROVER_H
#define DROVER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct drover_job drover_job;

/* From 0 to 5, these are also the exit codes of drover's own commands. */
enum {
    DROVER_RUNNING = -1,
    DROVER_DONE = 0,
    DROVER_FAILED = 1,
    DROVER_USAGE = 2,
    DROVER_DIFFERENT = 3,
    DROVER_LOCKED = 4,
    DROVER_STOPPED = 5 /* only with "stop-after" or "stop-at" */
};

typedef enum {
    DROVER_EVENT_ACTION,     /* with "dry-run" or "verbose"; name: copy, mkdir, delete or compare */
    DROVER_EVENT_DIFFERENCE, /* name: missing, extra, type, size or checksum */
    DROVER_EVENT_ERROR,
    DROVER_EVENT_WARNING,
    DROVER_EVENT_DEBUG,  /* with "verbose" */
    DROVER_EVENT_RESULT, /* a line of a listing: `message` for people, `fields` for programs */
    DROVER_EVENT_OUTPUT  /* `size` bytes at `message`, which the program would write to standard output */
} drover_event_type;

/* Any string may be NULL, and may hold any bytes that a file name can: escape it before showing it.
 * Later releases may add event types, names, and fields at the end. */
typedef struct {
    drover_event_type type;
    const char *name;
    const char *path; /* relative to the source and the destination; a directory's ends in a slash */
    const char *message;
    const char *hint; /* what the user can do about an error */
    uint64_t size;
    const char *fields; /* a JSON object */
} drover_event;

/* Called from the job's threads, one call at a time. The event lives until it returns. */
typedef void (*drover_event_handler)(const drover_event *event, void *data);

typedef struct {
    uint64_t files_done, files_total;
    uint64_t bytes_done, bytes_total;
    uint64_t errors;
    int totals_known; /* 0 while the job is still listing */
} drover_progress;

/* "0.1.0" */
const char *drover_version(void);

/* `command` is a name from drover --help, such as "copy" or "hbase backup". NULL if there is no such command. */
drover_job *drover_job_new(const char *command);

/* `name` is an operand, such as "source", or one of the command's long options without its dashes; -D is "define".
 * A flag takes "true", "false", or NULL for true. Returns 0, or DROVER_USAGE with the reason in drover_job_error(). */
int drover_job_set(drover_job *job, const char *name, const char *value);
void drover_job_on_event(drover_job *job, drover_event_handler handler, void *data);

/* Starts the job and returns at once. Returns 0, or a status with the reason in drover_job_error(). */
int drover_job_submit(drover_job *job);

/* Returns 1 when the job is not running, and 0 if `timeout_ms` passed first. A negative timeout is for ever. */
int drover_job_wait(drover_job *job, int timeout_ms);

/* The job then cleans up and ends, as failed, within two seconds. Safe in a signal handler. */
void drover_job_cancel(drover_job *job);

/* Pass sizeof(drover_progress) as `size`, so that the program keeps working when the structure grows. */
void drover_job_progress(drover_job *job, drover_progress *progress, size_t size);

/* The status, or DROVER_RUNNING until the job has ended. `summary`, if not NULL, gets one line of JSON that lives as
 * long as the job, or NULL while it runs. */
int drover_job_result(drover_job *job, const char **summary);

/* Why the latest set or submit failed; once the job has ended, its first error. NULL if there is none. */
const char *drover_job_error(drover_job *job);

/* What the user can do about that error, or NULL. */
const char *drover_job_hint(drover_job *job);

/* Cancels a job that is still running, and waits for it. */
void drover_job_free(drover_job *job);

#ifdef __cplusplus
}
#endif

#endif
