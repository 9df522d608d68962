/* backup/files/repository.h: the directory that holds the backups of one tree. See docs/backup-format.md.
 *
 * A backup only adds files, under ids later than that of the newest point, and prune removes only what lies under the
 * others. So each has a lock of its own, and they may run side by side. */
#pragma once
#include "backup/files/point.h"
#include "state/writer_lock.h"
#include "storage/location/location.h"

/* The directories in it. */
#define DRV_BACKUPS_POINTS "points"
#define DRV_BACKUPS_MANIFESTS "manifests"
#define DRV_BACKUPS_DATA "data"

/* The ends of the names in the first two. The last three are empty files. */
#define DRV_BACKUPS_RECORD ".json"
#define DRV_BACKUPS_MANIFEST ".jsonl"
#define DRV_BACKUPS_UNFINISHED ".unfinished" /* files are being stored under this id */
#define DRV_BACKUPS_HELD ".held"             /* the tree shrank after this point, so prune keeps it */
#define DRV_BACKUPS_ACCEPTED ".accepted"     /* that shrink fails no more backups */

typedef struct {
    DrvLocation root; /* borrowed */
    char *url;
    char *tag; /* in the names of the source's snapshots; NULL until the first backup has begun */

    /* As the latest drv_file_backups_list() found them. */
    GPtrArray *ids;    /* of the points, oldest first */
    GHashTable *names; /* the paths of all files among the points and the manifests, relative to the root */
    char *unfinished;  /* the id under which a backup without a record has been storing files; or NULL */
    char *lost;        /* the id of a backup later than all points, whose record is missing; or NULL */

    GHashTable *points; /* those that were loaded */
} DrvFileBackups;

/* Refuses a directory without backups, unless it `may_be_new` and is empty or missing. It changes nothing. */
DrvFileBackups *drv_file_backups_open(DrvLocation root, gboolean may_be_new, GError **error);
void drv_file_backups_free(DrvFileBackups *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvFileBackups, drv_file_backups_free)

gboolean drv_file_backups_list(DrvFileBackups *self, GError **error);

/* Fail if the newest record is missing; the second also if there is no point at all. */
gboolean drv_file_backups_expect_newest(const DrvFileBackups *self, GError **error);
gboolean drv_file_backups_expect_points(const DrvFileBackups *self, GError **error);

/* NULL if there is none. */
const char *drv_file_backups_newest(const DrvFileBackups *self);

/* The result belongs to `self`. */
const DrvFilePoint *drv_file_backups_load(DrvFileBackups *self, const char *id, GError **error);

/* Loads all side by side. One that fails is left to drv_file_backups_load(). */
void drv_file_backups_preload(DrvFileBackups *self);

/* The point `id` or, if that is NULL, the newest that had finished by the time `at`. */
const DrvFilePoint *drv_file_backups_choose(DrvFileBackups *self, const char *id, gint64 at, GError **error);

/* ROOT/DIRECTORY/NAME and SUFFIX. `name` may be "". */
char *drv_file_backups_path(const DrvFileBackups *self, const char *directory, const char *name, const char *suffix);

/* Each of these three is for a file among the points. */
gboolean drv_file_backups_has(const DrvFileBackups *self, const char *id, const char *suffix);
gboolean drv_file_backups_save(DrvFileBackups *self, DrvWriterLock *lock, const char *id, const char *suffix,
                               const char *text, GError **error);
gboolean drv_file_backups_remove(DrvFileBackups *self, const char *id, const char *suffix, GError **error);

/* For a backup that has the lock: makes the directories of a first one, lists, and clears what killed saves left. */
gboolean drv_file_backups_prepare(DrvFileBackups *self, GError **error);

/* A time for a new id: now, unless the clock has gone back. */
gint64 drv_file_backups_next_time(const DrvFileBackups *self);
