/* copy/attributes/attribute_diff.h: how a copy's attributes differ from those that it should have. */
#pragma once
#include "storage/entry.h"

/* The kinds that differ. What `wanted` does not set is no difference, but for an ACL and extended attributes, which are
 * then taken as none. Access times do not count, since reading moves them. */
DrvKeep drv_attributes_diff(const DrvAttributes *wanted, const DrvAttributes *now, const DrvEntry *copy);

/* Such as "owner alice in the source, root in the destination; xattrs". */
char *drv_attributes_describe_diff(const DrvAttributes *wanted, const DrvAttributes *now, DrvKeep kinds);

/* The extended attributes of `these` that `those` lacks or, `by_value`, has with another value. NULL if none.
 * drover's record of a converted file's source is never among them, since each such file has its own. */
char *drv_xattrs_subtract(const char *these, const char *those, gboolean by_value);
