/* state/document.h: a JSON object that names its format and version, and is replaced in one step. */
#pragma once
#include "base/text.h"
#include "storage/storage.h"

typedef struct {
    const char *name;
    int version; /* the one we write, and the newest we read */
} DrvFormat;

#define DRV_STATE_MODE 0600 /* state names files, and may tell more of them */
#define DRV_MAX_DOCUMENT ((gsize)1 << 20)

/* One line of text: the format and the version, then the members of `body`. */
char *drv_document_print(const DrvFormat *format, json_t *body);

/* DRV_ERROR_UNSUPPORTED for a version from a later release, DRV_ERROR_MALFORMED for anything else that is wrong. */
json_t *drv_document_parse(const DrvFormat *format, const char *text, gsize length, GError **error);

/* The same two for a document that ends with the SHA-256 of the text before it, and a line feed: …,"sha256":"DIGITS"}
 * DRV_ERROR_CHECKSUM if that is wrong. */
char *drv_document_print_checked(const DrvFormat *format, json_t *body);
json_t *drv_document_parse_checked(const DrvFormat *format, const char *text, gsize length, GError **error);

/* `spec` needs no size and no temporary name. A killed write can leave a scratch file beside its path. */
gboolean drv_document_write(DrvStorage *storage, DrvWriteSpec spec, const DrvFormat *format, json_t *body,
                            GError **error);

/* The same, for its owner alone to read. */
gboolean drv_document_save(DrvStorage *storage, const char *path, const DrvFormat *format, json_t *body,
                           gboolean durable, GError **error);
json_t *drv_document_load(DrvStorage *storage, const DrvEntry *entry, const DrvFormat *format, GError **error);
