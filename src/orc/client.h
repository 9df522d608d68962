/* orc/client.h: drover's side of orc/protocol.h. */
#pragma once
#include "base/socket.h"
#include "codec/codec.h"
#include "orc/protocol.h"

typedef struct DrvHelper DrvHelper; /* a running helper; one thread at a time */

/* The path of DRV_ORC_HELPER or DRV_PARQUET_HELPER; DRV_ERROR_UNSUPPORTED if it is not installed. */
char *drv_helper_find(const char *name, GError **error);

/* `arguments` is NULL-terminated. */
DrvHelper *drv_helper_start(const char *name, const char *const *arguments, GError **error);
void drv_helper_free(DrvHelper *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHelper, drv_helper_free)

typedef struct {
    guint64 kind; /* a task of the protocol; 0 if the arguments have named it */
    guint64 size; /* of the file */

    /* Writes a range, which lies within the file, to the socket. */
    gboolean (*send)(DrvSocket *socket, guint64 offset, guint64 length, gpointer file, GError **error);
    gpointer file;
    DrvEmit emit;
    gpointer emit_data;

    /* For DRV_ORC_REWRITE_DELETES: the new path. Without it, or if it gives NULL, a path stays. */
    char *(*map)(const char *path, gconstpointer data);
    gconstpointer map_data;
} DrvHelperTask;

/* Answers the helper until its task is done. After a failure it can only be freed. */
gboolean drv_helper_run(DrvHelper *self, const DrvHelperTask *task, GError **error);

/* Helpers that wait for their next task, since Arrow takes long to load. May be shared between threads. */
typedef struct DrvHelpers DrvHelpers;

DrvHelpers *drv_helpers_new(void);
void drv_helpers_free(DrvHelpers *self);
gboolean drv_helpers_run(DrvHelpers *self, const char *name, const DrvHelperTask *task, GError **error);
