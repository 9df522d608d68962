/* hive/model/ownership.h: the owner, mode and ACL with which a Hive can write and compact what drover puts in its
 * warehouse. They are those of a directory that this Hive uses already, less what the source's limit gives nobody. */
#pragma once
#include "hadoop/security/identity.h"
#include "hive/model/access_limit.h"

typedef struct DrvOwnership DrvOwnership; /* may be shared between threads */

/* After `model`, or the nearest directory above it that exists. `wanted_owner` is USER[:GROUP], or NULL. */
DrvOwnership *drv_ownership_new(DrvStorage *storage, const DrvIdentity *identity, const char *model,
                                const char *wanted_owner, GError **error);
void drv_ownership_free(DrvOwnership *self);

/* A user whom no limit binds, as none binds the owner and "hive". With `is_needed`, this user gets an ACL entry
 * wherever a limit takes rights from others. Before any thread uses `self`. */
void drv_ownership_exempt(DrvOwnership *self, const char *user, gboolean is_needed);

/* Only a superuser can give a file away. Anyone else keeps it, and grants the owner all rights in its ACL. */
gboolean drv_ownership_apply(DrvOwnership *self, const DrvEntry *entry, const DrvAccessLimit *limit, GError **error);
gboolean drv_ownership_apply_below(DrvOwnership *self, const char *directory, GError **error);

/* Whether a file or directory that exists gives anyone more than the limit, and taking that away. */
gboolean drv_ownership_exceeds(const DrvOwnership *self, const DrvEntry *entry, const DrvAccessLimit *limit,
                               gboolean *exceeds, GError **error);
gboolean drv_ownership_restrict(DrvOwnership *self, const char *path, const DrvAccessLimit *limit, GError **error);

/* Makes a directory whose parent exists, private until it has its rights. One of another user's is only restricted. */
gboolean drv_ownership_make(DrvOwnership *self, const char *path, const DrvAccessLimit *limit, GError **error);

/* Makes each step of `relative` under `root`, and applies to those that drover's user owns. */
gboolean drv_ownership_mkdir(DrvOwnership *self, const char *root, const char *relative, const DrvAccessLimit *limit,
                             GError **error);
