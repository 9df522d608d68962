/* storage/diagnostics.h: what drover doctor asks a store that has servers. Addresses are "host:port", as this client
 * would connect to them. */
#pragma once
#include "storage/storage.h"

struct DrvDiagnostics {
    /* The servers that every call needs, or NULL if a proxy stands before them. `*description` may get a few words on
     * the settings in use. It contacts nothing. */
    GStrv (*servers)(DrvStorage *self, char **description);
    const char *servers_name; /* in the plural */
    const char *resolve_cure, *connect_cure;

    /* Makes one call, and says as whom. */
    char *(*log_in)(DrvStorage *self, const char *path, GError **error);

    /* Optional: the DataNodes that hold the start of a file, or with a NULL `path` all that are alive. */
    GStrv (*datanodes)(DrvStorage *self, const char *path, GError **error);

    /* Optional: the store's time in seconds since 1970, or -1. Otherwise a new file's mtime tells it. */
    gint64 (*time)(DrvStorage *self, const char *path);

    /* Optional: the stored CRC32C of a file's start, where that of a whole large file takes long. */
    gboolean (*start_checksum)(DrvStorage *self, const DrvEntry *entry, guint64 length, guint32 *crc, GError **error);
};
