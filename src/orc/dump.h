/* orc/dump.h: an ORC file as `hive --orcfiledump` prints it. Apache ORC does the reading, in a helper executable. */
#pragma once
#include "base/report.h"
#include "storage/storage.h"

/* Prints the rows or else the structure of the file at `path`, or of each file below a directory but the hidden. */
gboolean drv_orc_dump(DrvStorage *storage, const char *path, gboolean rows, DrvReport *report, GError **error);
