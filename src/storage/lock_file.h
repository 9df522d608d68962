/* storage/lock_file.h: a file that exists because a process is alive. Locks are built from these. */
#pragma once
#include <glib.h>

typedef struct DrvLockFile DrvLockFile; /* one thread at a time */

struct DrvLockFile {
    gint64 lease; /* others take the lock file for dead this long after its last renewal */

    /* DRV_ERROR_LOCKED: it is lost for good. Any other failure leaves that open. */
    gboolean (*renew)(DrvLockFile *self, GError **error);

    /* Stops holding the file, which stays until it is removed. */
    void (*free)(DrvLockFile *self);
};

typedef struct {
    char *holder; /* as given to the lock file; "" if unknown */
    gboolean alive;
    gboolean certain; /* the store sees the process itself, and not just a lease that has yet to run out */
} DrvLockFileState;

#define DRV_MAX_HOLDER 1024

/* How a name starts under which a lock file or a state file is made. A directory's lock holder may remove these. */
#define DRV_SCRATCH_PREFIX ".tmp."

static inline char *drv_scratch_name(void)
{
    return g_strdup_printf(DRV_SCRATCH_PREFIX "%08x%08x", g_random_int(), g_random_int());
}
