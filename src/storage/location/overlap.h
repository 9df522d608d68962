/* storage/location/overlap.h: whether the two sides of a copy lie in one another, however they are spelt. */
#pragma once
#include "storage/location/location.h"

/* Each is the path of one side under the other: "" if they are the same, NULL if it lies elsewhere. */
typedef struct {
    char *destination_in_source, *source_in_destination;

    /* What is known of the store of the latest source, which saves asking again for its next. */
    DrvStorage *tested;
    gboolean is_alias; /* it is the destination's under another address */
} DrvOverlap;

/* Where the addresses differ, the paths nest and both sides show the very same file, it makes sure by writing a file
 * to the destination for a moment. Without `may_write`, or the right to, that file decides. */
gboolean drv_overlap_find(DrvOverlap *self, DrvLocation source, DrvLocation destination, gboolean may_write,
                          GError **error);

/* The error for two sides that are one place. */
gboolean drv_overlap_fail_same(const DrvStorage *storage, GError **error);

/* For sides that seem meant to be two clusters, as when just one has a configuration of its own: refuses a name service
 * that both name, and that leads to the same NameNodes. */
gboolean drv_overlap_expect_two_clusters(DrvStorage *source, DrvStorage *destination, GError **error);

void drv_overlap_clear(DrvOverlap *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvOverlap, drv_overlap_clear)
