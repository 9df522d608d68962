/* report/assess/destination.h: what each kind of store can hold, and how many requests a copy sends it. */
#pragma once
#include "storage/location/location.h"

typedef struct {
    enum { DRV_TO_NOWHERE, DRV_TO_DISK, DRV_TO_CLUSTER, DRV_TO_OBJECTS } kind;
    gsize root_length;
    guint64 part_size;
} DrvDestinationRules;

/* The place may have no store. A `part_size` of 0 is the store's own. */
DrvDestinationRules drv_destination_rules(DrvLocation place, guint64 part_size);

/* Why it cannot hold that relative path, whose parent it can hold; or NULL. */
const char *drv_destination_refusal(const DrvDestinationRules *self, const char *path);

guint64 drv_destination_requests_for_file(const DrvDestinationRules *self, guint64 size);
guint64 drv_destination_requests_for_directory(const DrvDestinationRules *self, gboolean is_empty);
guint64 drv_destination_requests_for_job(const DrvDestinationRules *self);
