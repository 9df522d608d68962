/* hive/site.h: the directory of a table or database on the target, with the lock of its one writer. */
#pragma once
#include "hive/job.h"
#include "hive/owner.h"
#include "state/writer_lock.h"

typedef struct {
    char *location; /* as the metastore has it */
    DrvStorage *storage;
    char *path;
    char *tag; /* the same for every run that writes here */
    DrvStateFolder *folder;
    DrvWriterLock *lock; /* NULL in a dry run */
    DrvOwner *owner;
    gboolean has_parent, is_encrypted, is_parent_encrypted;
} DrvSite;

/* New files take after the directory itself if `is_in_use`, and otherwise after its parent. */
gboolean drv_site_open(DrvSite *self, DrvHiveJob *job, const char *location, gboolean is_in_use, GError **error);

/* The same for one who only reads: it takes no lock, and makes nothing. */
gboolean drv_site_look(DrvSite *self, DrvHiveJob *job, const char *location, gboolean is_in_use, GError **error);
void drv_site_clear(DrvSite *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvSite, drv_site_clear)

/* A path for data on its way in or out. It is in the state folder; but the directory may be an encryption zone of its
 * own, and then it is hidden in there. */
char *drv_site_own_path(const DrvSite *self, const char *name);

/* Each tells of itself, and changes nothing in a dry run or once the lock is lost. For any thread. */
gboolean drv_site_move(const DrvSite *self, DrvHiveJob *job, const char *from, const char *to, GError **error);
gboolean drv_site_remove(const DrvSite *self, DrvHiveJob *job, const char *path, GError **error);

/* Fails if a directory of the source lies in the site, or around it. */
gboolean drv_site_expect_apart(const DrvSite *self, DrvStorage *storage, const char *path, GError **error);
