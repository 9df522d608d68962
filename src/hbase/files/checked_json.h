/* hbase/files/checked_json.h: a document that ends with the SHA-256 of the text before it: …,"sha256":"DIGITS"} */
#pragma once
#include "hbase/files/file.h"
#include "state/document.h"

/* Durably, and in one step. */
gboolean drv_checked_json_save(const DrvFolder *folder, const char *name, const DrvFormat *format, json_t *body,
                               GError **error);

/* DRV_ERROR_NOT_FOUND if it is missing, DRV_ERROR_CHECKSUM if its digest is wrong, and otherwise as
 * drv_document_parse(). Errors do not name the file. */
json_t *drv_checked_json_load(const DrvFolder *folder, const char *name, const DrvFormat *format, GError **error);

/* A file whose name says it all. */
gboolean drv_folder_touch(const DrvFolder *self, const char *name, GError **error);

/* Any small file, which is added to `files` with its digest. */
gboolean drv_folder_save(const DrvFolder *self, const char *name, DrvSlice bytes, GPtrArray *files, GError **error);
