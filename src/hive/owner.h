/* hive/owner.h: the owner, mode and ACL with which a Hive can write and compact what drover puts in its warehouse.
 * They are those of a directory that this Hive uses already, less what the source's limit gives nobody. */
#pragma once
#include "hadoop/security/identity.h"
#include "hive/limit.h"

typedef struct DrvOwner DrvOwner; /* may be shared between threads */

/* After `model`, or the nearest directory above it that exists. `wish` is USER[:GROUP], or NULL. */
DrvOwner *drv_owner_new(DrvStorage *storage, const DrvIdentity *identity, const char *model, const char *wish,
                        GError **error);
void drv_owner_free(DrvOwner *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvOwner, drv_owner_free)

/* A user whom no limit binds, as none binds the owner and "hive". With `is_needed`, this user gets an ACL entry
 * wherever a limit takes rights from others. Before any thread uses `self`. */
void drv_owner_exempt(DrvOwner *self, const char *user, gboolean is_needed);

/* Only a superuser can give a file away. Anyone else keeps it, and grants the owner all rights in its ACL. */
gboolean drv_owner_apply(DrvOwner *self, const DrvEntry *entry, const DrvLimit *limit, GError **error);
gboolean drv_owner_apply_below(DrvOwner *self, const char *directory, GError **error);

/* Whether a file or directory that exists gives anyone more than the limit, and taking that away. */
gboolean drv_owner_exceeds(const DrvOwner *self, const DrvEntry *entry, const DrvLimit *limit, gboolean *exceeds,
                           GError **error);
gboolean drv_owner_restrict(DrvOwner *self, const char *path, const DrvLimit *limit, GError **error);

/* Makes a directory whose parent exists, private until it has its rights. One of another user's is only restricted. */
gboolean drv_owner_make(DrvOwner *self, const char *path, const DrvLimit *limit, GError **error);

/* Makes each step of `relative` under `root`, and applies to those that drover's user owns. */
gboolean drv_owner_mkdir(DrvOwner *self, const char *root, const char *relative, const DrvLimit *limit, GError **error);
