#include "storage/local/private.h"

#include "base/context.h"
#include "base/path.h"
#include "base/units.h"

#include <dirent.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

gboolean drv_local_fail(GError **error)
{
    drv_error_set_errno(error, errno, NULL);
    return FALSE;
}

DrvEntry drv_local_entry(const char *path, const struct stat *status, char version[DRV_LOCAL_VERSION_SIZE])
{
    const gint64 latest = G_MAXINT64 / DRV_NS_PER_SECOND - 1;
    DrvEntry entry = {.path = path, .name = drv_path_name(path), .version = version, .mode = status->st_mode & 07777};

    g_snprintf(version, DRV_LOCAL_VERSION_SIZE, "%jx:%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    entry.mtime = CLAMP(status->st_mtim.tv_sec, -latest, latest) * DRV_NS_PER_SECOND + status->st_mtim.tv_nsec;
    if (S_ISREG(status->st_mode)) {
        entry.size = status->st_size;
    } else if (S_ISDIR(status->st_mode)) {
        entry.type = DRV_ENTRY_DIRECTORY;
    } else {
        entry.type = DRV_ENTRY_OTHER;
        entry.problem = S_ISLNK(status->st_mode) ? "it is a symbolic link" : "it is a device, pipe or socket";
    }
    return entry;
}

static DrvEntry *local_stat(G_GNUC_UNUSED DrvStorage *self, const char *path, GError **error)
{
    char version[DRV_LOCAL_VERSION_SIZE];
    struct stat status;

    if (stat(path, &status) < 0) {
        drv_local_fail(error);
        return NULL;
    }
    DrvEntry entry = drv_local_entry(path, &status, version);
    return drv_entry_copy(&entry);
}

/* Whether the walk has come through `target` on its way to `link`. */
static gboolean is_above(const struct stat *target, const char *link)
{
    g_autofree char *path = g_strdup(link);

    for (char *slash = strrchr(path, '/'); slash; slash = strrchr(path, '/')) {
        struct stat status;
        *slash = 0;
        if (stat(*path ? path : "/", &status) == 0 && status.st_dev == target->st_dev &&
            status.st_ino == target->st_ino)
            return TRUE;
    }
    return FALSE;
}

/* Replaces `status` with the target's, or says why the link cannot be followed. */
static const char *follow(const char *link, struct stat *status)
{
    struct stat target;

    if (stat(link, &target) < 0)
        return errno == ENOENT ? "it is a symbolic link to nothing" : "it is a symbolic link that cannot be followed";
    if (S_ISDIR(target.st_mode) && is_above(&target, link))
        return "it is a symbolic link to a directory above itself";
    *status = target;
    return NULL;
}

static gboolean visit_name(DIR *directory, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                           GError **error)
{
    char version[DRV_LOCAL_VERSION_SIZE];
    struct stat status;

    if (fstatat(dirfd(directory), drv_path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || drv_local_fail(error); /* removed since it was named */
    const char *problem = S_ISLNK(status.st_mode) && mode == DRV_LIST_FOLLOW ? follow(path, &status) : NULL;
    DrvEntry entry = drv_local_entry(path, &status, version);
    entry.problem = problem ?: entry.problem;
    return visit(&entry, data, error);
}

static gboolean local_list(G_GNUC_UNUSED DrvStorage *self, const char *path, DrvListMode mode, DrvListVisit visit,
                           gpointer data, GError **error)
{
    g_autoptr(DIR) directory = opendir(path);

    if (!directory)
        return drv_local_fail(error);
    while (drv_proceed(error)) {
        errno = 0;
        const struct dirent *found = readdir(directory);
        if (!found)
            return errno == 0 || drv_local_fail(error);
        if (!drv_path_is_name(found->d_name))
            continue;
        g_autofree char *child = drv_path_join(path, found->d_name);
        if (!visit_name(directory, child, mode, visit, data, error))
            return FALSE;
    }
    return FALSE;
}

static gboolean local_mkdir(G_GNUC_UNUSED DrvStorage *self, const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 || drv_local_fail(error);
}

static gboolean local_remove(G_GNUC_UNUSED DrvStorage *self, const char *path, DrvEntryType type, GError **error)
{
    return (type == DRV_ENTRY_DIRECTORY ? rmdir(path) : unlink(path)) == 0 || errno == ENOENT || drv_local_fail(error);
}

static gboolean local_rename(G_GNUC_UNUSED DrvStorage *self, const char *from, const char *to, GError **error)
{
    return rename(from, to) == 0 || drv_local_fail(error);
}

static gboolean set_owner(int fd, const char *owner, const char *group, GError **error)
{
    char scratch[16384];
    struct passwd user, *found_user = NULL;
    struct group team, *found_team = NULL;

    if (owner && (getpwnam_r(owner, &user, scratch, sizeof scratch, &found_user) != 0 || !found_user))
        return drv_fail(error, DRV_ERROR_FAILED, "this machine has no user \"%s\"", owner);
    if (group && (getgrnam_r(group, &team, scratch, sizeof scratch, &found_team) != 0 || !found_team))
        return drv_fail(error, DRV_ERROR_FAILED, "this machine has no group \"%s\"", group);
    return fchown(fd, owner ? user.pw_uid : (uid_t)-1, group ? team.gr_gid : (gid_t)-1) == 0 || drv_local_fail(error);
}

gboolean drv_local_set_attributes_fd(int fd, const DrvAttributes *attributes, GError **error)
{
    gint64 fraction = (attributes->mtime % DRV_NS_PER_SECOND + DRV_NS_PER_SECOND) % DRV_NS_PER_SECOND;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {(attributes->mtime - fraction) / DRV_NS_PER_SECOND, fraction}};

    if ((attributes->has_mtime && futimens(fd, times) < 0) ||
        (attributes->has_mode && fchmod(fd, attributes->mode) < 0))
        return drv_local_fail(error);
    return (!attributes->owner && !attributes->group) || set_owner(fd, attributes->owner, attributes->group, error);
}

gboolean drv_local_set_attributes(G_GNUC_UNUSED DrvStorage *self, const char *path, const DrvAttributes *attributes,
                                  GError **error)
{
    g_auto(DrvFd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    return fd < 0 ? drv_local_fail(error) : drv_local_set_attributes_fd(fd, attributes, error);
}

/* Resolves the links in as much of an absolute path as exists. */
static char *resolve(const char *path)
{
    g_autofree char *head = g_strdup(path);
    char real[PATH_MAX];

    while (!realpath(*head ? head : "/", real))
        *strrchr(head, '/') = 0;
    g_autofree char *joined = g_strconcat(real, "/", path + strlen(head), NULL);
    return drv_path_normalize(joined);
}

static GStrv local_identify(G_GNUC_UNUSED DrvStorage *self, const char *path)
{
    g_autofree char *real = resolve(path);

    return drv_storage_one_name(drv_path_join("file:", real + 1));
}

char *drv_local_absolute(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *absolute = g_strconcat(g_path_is_absolute(path) ? "" : here, "/", path, "/", NULL);

    return strstr(absolute, "/../") ? resolve(absolute) : drv_path_normalize(absolute);
}

static void local_free(G_GNUC_UNUSED DrvStorage *self)
{
}

static const DrvStorageOps local_ops = {
    .caps = DRV_CAP_DIRECTORIES | DRV_CAP_RENAME | DRV_CAP_APPEND | DRV_CAP_ATTRIBUTES,
    .part_size = 32 * DRV_MIB,
    .time_resolution = 1,
    .stat = local_stat,
    .list = local_list,
    .mkdir = local_mkdir,
    .remove = local_remove,
    .open = drv_local_open,
    .create = drv_local_create,
    .resume = drv_local_resume,
    .discard = drv_local_discard,
    .claim = drv_local_claim,
    .probe = drv_local_probe,
    .free = local_free,
    .rename = local_rename,
    .append = drv_local_append,
    .set_attributes = drv_local_set_attributes,
    .identify = local_identify,
};

DrvStorage *drv_local_new(void)
{
    DrvStorage *self = g_new(DrvStorage, 1);

    *self = (DrvStorage){.ops = &local_ops, .url = g_strdup("")};
    return self;
}
