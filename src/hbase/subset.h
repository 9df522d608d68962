/* hbase/subset.h: the rows and families of a table that a command is limited to. */
#pragma once
#include "hbase/client/schema.h"

/* As they were typed, with \xNN escapes. Each may be NULL. */
typedef struct {
    GPtrArray *rows, *prefixes, *families;
    char *start, *stop;
} DrvSubsetArguments;

typedef struct {
    GArray *ranges;      /* of DrvKeyRange: at least one, in order and apart */
    GPtrArray *families; /* of GBytes; NULL: all */
    gboolean is_whole;
    GPtrArray *keys; /* holds the ranges' bytes */
} DrvSubset;

/* `self` starts zeroed. DRV_ERROR_USAGE if no key could match. */
gboolean drv_subset_parse(DrvSubset *self, const DrvSubsetArguments *arguments, GError **error);
void drv_subset_clear(DrvSubset *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvSubset, drv_subset_clear)

gboolean drv_subset_has_family(const GPtrArray *families, DrvSlice name);
gboolean drv_subset_overlaps(const DrvSubset *self, DrvKeyRange range);

/* A copy of the schema with only those families. DRV_ERROR_NOT_FOUND if it lacks one. */
json_t *drv_subset_narrow_schema(const DrvSubset *self, json_t *schema, GError **error);

/* `splits` are keys in order, as GBytes. The first gives the ranges, cut at those; the second, the keys that cut any.
 */
GArray *drv_subset_divide(const DrvSubset *self, const GPtrArray *splits);
GPtrArray *drv_subset_splits(const DrvSubset *self, const GPtrArray *splits);

/* A short text that differs for different subsets. */
char *drv_subset_digest(const DrvSubset *self);
