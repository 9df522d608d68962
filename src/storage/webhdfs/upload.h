/* storage/webhdfs/upload.h: one CREATE, whose bytes come a buffer at a time. libcurl pulls and the engine pushes, so
 * the request has a thread of its own. */
#pragma once
#include "storage/webhdfs/client.h"

typedef struct DrvWebUpload DrvWebUpload; /* one thread at a time */

/* It copies the path and the query. */
DrvWebUpload *drv_web_upload_start(DrvWebClient *client, const char *path, const char *const *query, GError **error);

/* Returns once the bytes are sent. */
gboolean drv_web_upload_write(DrvWebUpload *self, const guint8 *bytes, gsize length, GError **error);

/* Waits for the server's answer. */
gboolean drv_web_upload_finish(DrvWebUpload *self, GError **error);

/* Breaks off a request that is not finished, which leaves a short file. */
void drv_web_upload_free(DrvWebUpload *self);

/* The same for bytes that are all at hand. */
gboolean drv_web_upload_whole(DrvWebClient *client, const char *path, const char *const *query, const void *bytes,
                              gsize length, GError **error);
