/* copy/execute/convert.h: writes a file that is compressed, decompressed or joined, in one pass: source, checksum,
 * decoder, encoder, destination. */
#pragma once
#include "copy/commit/commit.h"

/* It has the `attributes` when it is published. */
gboolean drv_convert(DrvRun *run, const DrvAction *action, const DrvAttributes *attributes, DrvPublication *publication,
                     GError **error);
