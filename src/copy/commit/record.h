/* copy/commit/record.h: the journal's record of a large file under way. */
#pragma once
#include "state/document.h"
#include "storage/location/location.h"

extern const DrvFormat drv_transfer_format;

typedef struct {
    char *path;   /* relative to the destination's root */
    char *source; /* the source's URL, size, mtime and version in one text: equal only for the same bytes */
    DrvHandle handle;
} DrvTransferRecord;

char *drv_transfer_source(const DrvStorage *storage, const DrvEntry *entry);
json_t *drv_transfer_record_to_json(const DrvTransferRecord *self);

/* Refuses a record that would lead outside the destination, or to a file that is not one of drover's own. */
gboolean drv_transfer_record_from_json(DrvTransferRecord *self, const json_t *json, GError **error);
void drv_transfer_record_clear(DrvTransferRecord *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvTransferRecord, drv_transfer_record_clear)

/* Whether the "source" or the "identity" of a commit or a layout marker is this place. */
gboolean drv_document_names_source(const json_t *body, DrvLocation source);
