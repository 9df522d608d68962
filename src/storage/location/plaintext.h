/* storage/location/plaintext.h: keeps the files of encryption zones from being stored in plain text, unless that is
 * allowed. */
#pragma once
#include "storage/location/location.h"

/* Refuses to copy `source`, a file or a directory, to a place where it would not be encrypted. */
gboolean drv_plaintext_check_at(const DrvEntry *source, DrvLocation destination, GError **error);
