/* hbase/files/pending.h: a file that one process has written and verified, for another to publish. */
#pragma once
#include "hbase/files/file.h"

/* For DrvFile.pending, from a writer that is prepared and resumable. */
json_t *drv_file_describe_pending(const DrvWriter *writer);

/* The file then is no longer pending. */
gboolean drv_file_publish_pending(const DrvFolder *folder, DrvFile *file, GError **error);

/* Removes all pending files from a folder, in which no one is writing. */
gboolean drv_folder_remove_pending(const DrvFolder *folder, GError **error);
