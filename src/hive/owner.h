/* hive/owner.h: the owner, mode and ACL with which a Hive can write and compact what drover puts in its warehouse.
 * They are those of a directory that this Hive uses already. */
#pragma once
#include "hadoop/security/identity.h"
#include "storage/storage.h"

typedef struct DrvOwner DrvOwner; /* may be shared between threads */

/* After `model`, or the nearest directory above it that exists. `wish` is USER[:GROUP], or NULL. */
DrvOwner *drv_owner_new(DrvStorage *storage, const DrvIdentity *identity, const char *model, const char *wish,
                        GError **error);
void drv_owner_free(DrvOwner *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvOwner, drv_owner_free)

/* Only a superuser can give a file away. Anyone else keeps it, and grants the owner all rights in its ACL. */
gboolean drv_owner_apply(DrvOwner *self, const DrvEntry *entry, GError **error);
gboolean drv_owner_apply_below(DrvOwner *self, const char *directory, GError **error);

/* Makes each step of `relative` under `root`, and applies to those that drover's user owns. */
gboolean drv_owner_mkdir(DrvOwner *self, const char *root, const char *relative, GError **error);
