/* hive/model/access_limit.h: who may use a file on the source, and so at most its copy.
 *
 * A limit is an ACL of access entries that all have a name, but for "other", and with the mask applied. NULL, as for a
 * store without modes, limits nothing. */
#pragma once
#include "storage/acl.h"
#include "storage/storage.h"

typedef GArray DrvAccessLimit;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvAccessLimit, g_array_unref)

/* NULL if there is no such entry. */
DrvAclEntry *drv_acl_find(const GArray *acl, gboolean is_default, DrvAclType type, const char *name);

/* The whole ACL of a file or directory, also where it has only a mode. */
GArray *drv_entry_acl(const DrvEntry *entry, GError **error);

gboolean drv_limit_read(const DrvEntry *entry, DrvAccessLimit **limit, GError **error);

/* The same, less those whom a directory above it keeps out. */
gboolean drv_limit_read_through(const DrvEntry *entry, DrvAccessLimit **limit, GError **error);

/* For a directory that is to hold the same rows in other files: only those who may read all that is in this one. */
gboolean drv_limit_read_tree(const DrvEntry *directory, DrvAccessLimit **limit, GError **error);

/* Takes from `*self` everyone whom `other` does not give all of `rights`. */
void drv_limit_require(DrvAccessLimit **self, const DrvAccessLimit *other, guint rights);

/* The most that this user or group may have. Without a name, the most for anyone. */
guint drv_limit_rights(const DrvAccessLimit *self, DrvAclType type, const char *name);

/* Both take and give NULL. A text that is no limit lets nobody in. */
char *drv_limit_format(const DrvAccessLimit *self);
DrvAccessLimit *drv_limit_parse(const char *text);
