/* base/thread.h: threads, mutexes and conditions. They are POSIX's, because ThreadSanitizer cannot see GLib's.
 * A mutex or condition filled with zeros is ready for use. */
#pragma once
#include "base/context.h"

#include <pthread.h>

typedef pthread_mutex_t DrvMutex;
typedef pthread_cond_t DrvCond;

static inline DrvMutex *drv_guard_enter(DrvMutex *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void drv_guard_leave(DrvMutex **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds `mutex` until the end of the scope. */
// NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration
#define DRV_GUARD(mutex)                                                                                               \
    G_GNUC_UNUSED __attribute__((cleanup(drv_guard_leave))) DrvMutex *G_PASTE(drv_guard_, __LINE__) =                  \
        drv_guard_enter(mutex)
// NOLINTEND(bugprone-macro-parentheses)

/* Waits for a signal or for `duration`, whichever is first. */
void drv_cond_wait_for(DrvCond *cond, DrvMutex *mutex, gint64 duration);

/* Waits for a signal or one DRV_WAIT_SLICE. FALSE if the job is cancelled. */
gboolean drv_cond_wait(DrvCond *cond, DrvMutex *mutex, GError **error);

typedef struct DrvThread DrvThread;

/* The thread has a small stack, the caller's context, and all signals blocked. */
DrvThread *drv_thread_new(const char *name, void (*run)(gpointer data), gpointer data, GError **error);
void drv_thread_join(DrvThread *self);

/* A thread that calls `tick` once a period, until it is freed. */
typedef struct DrvTicker DrvTicker;
DrvTicker *drv_ticker_new(const char *name, gint64 period, void (*tick)(gpointer data), gpointer data, GError **error);

/* A tick under way is cancelled and waited for. */
void drv_ticker_free(DrvTicker *self);
