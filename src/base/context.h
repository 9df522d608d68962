/* base/context.h: the job that a thread works for: where its messages go, and whether it was cancelled.
 * Threads inherit it, so that every wait in every layer can end early without being handed a token. */
#pragma once
#include "base/error.h"

#include <stdatomic.h>

#define DRV_MS G_GINT64_CONSTANT(1000) /* times are microseconds, as in GLib */
#define DRV_SECOND (1000 * DRV_MS)
#define DRV_WAIT_SLICE (100 * DRV_MS) /* no wait goes longer without calling drv_proceed() */

typedef enum { DRV_LOG_DEBUG, DRV_LOG_WARNING } DrvLogLevel;

typedef struct {
    void (*log)(DrvLogLevel level, const char *message, gpointer data); /* called from any thread */
    gpointer data;
    gboolean verbose;
    _Atomic guint64 *requests;   /* counts those to object stores; or NULL */
    _Atomic gint64 cancelled_at; /* 0 until then */
    atomic_bool is_out_of_time;  /* that cancel is the user's time limit, so finished parts are kept for the next run */
} DrvContext;

/* Binds the calling thread. A thread without a context logs nothing and is never cancelled. */
void drv_context_enter(DrvContext *context);
DrvContext *drv_context_current(void);

/* Safe in a signal handler. */
void drv_context_cancel(DrvContext *context);

/* FALSE, with DRV_ERROR_CANCELLED, once the job is cancelled. */
gboolean drv_proceed(GError **error);
gboolean drv_is_out_of_time(void);
gboolean drv_sleep(gint64 duration, GError **error);

/* Until the end of the scope, drv_proceed() stays TRUE for a short grace after a cancel:
 * long enough to remove temporary files, short enough to stop within two seconds. */
#define DRV_GRACE_SCOPE() G_GNUC_UNUSED __attribute__((cleanup(drv_grace_leave))) int drv_grace_ = drv_grace_enter()
int drv_grace_enter(void);
void drv_grace_leave(const int *outer);

void drv_log(DrvLogLevel level, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define drv_debug(...) drv_log(DRV_LOG_DEBUG, __VA_ARGS__)
#define drv_warn(...) drv_log(DRV_LOG_WARNING, __VA_ARGS__)
