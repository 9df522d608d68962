#include "storage/local/private.h"

#include "base/path.h"
#include "base/thread.h"
#include "base/units.h"
#include "storage/metadata.h"

#include <dirent.h>
#include <grp.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/xattr.h>

#define ACCESS_ACL "system.posix_acl_access"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

gboolean drv_local_fail(GError **error)
{
    return drv_fail_errno(error, errno, NULL);
}

static char *look_up_name(guint id, gboolean is_group)
{
    char scratch[16384];
    struct passwd user, *found_user = NULL;
    struct group team, *found_team = NULL;

    if (is_group ? getgrgid_r(id, &team, scratch, sizeof scratch, &found_team) == 0 && found_team
                 : getpwuid_r(id, &user, scratch, sizeof scratch, &found_user) == 0 && found_user)
        return g_strdup(is_group ? team.gr_name : user.pw_name);
    return g_strdup_printf("%u", id);
}

/* The names are kept for the life of the process, since a look-up may go to a directory server. */
static const char *name_of(guint id, gboolean is_group)
{
    static DrvMutex mutex;
    static GHashTable *names[2];

    DRV_GUARD(&mutex);
    names[is_group] = names[is_group] ?: g_hash_table_new(NULL, NULL);
    if (!g_hash_table_contains(names[is_group], GUINT_TO_POINTER(id)))
        g_hash_table_insert(names[is_group], GUINT_TO_POINTER(id), look_up_name(id, is_group));
    return g_hash_table_lookup(names[is_group], GUINT_TO_POINTER(id));
}

static gint64 nanoseconds(struct timespec time)
{
    const gint64 latest = DRV_LATEST_TIME / DRV_NS_PER_SECOND;

    if (time.tv_sec >= latest || time.tv_sec <= -latest)
        return time.tv_sec > 0 ? DRV_LATEST_TIME : -DRV_LATEST_TIME;
    return time.tv_sec * DRV_NS_PER_SECOND + time.tv_nsec;
}

DrvEntry drv_local_entry(const char *path, const struct stat *status, char version[DRV_LOCAL_VERSION_SIZE])
{
    DrvEntry entry = {.path = path, .name = drv_path_name(path), .version = version, .mode = status->st_mode & 07777};

    g_snprintf(version, DRV_LOCAL_VERSION_SIZE, "%jx:%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    entry.mtime = nanoseconds(status->st_mtim);
    entry.atime = nanoseconds(status->st_atim);
    entry.ctime = nanoseconds(status->st_ctim);
    entry.owner = name_of(status->st_uid, FALSE);
    entry.group = name_of(status->st_gid, TRUE);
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
    const char *problem = S_ISLNK(status.st_mode) && mode != DRV_LIST_LINKS ? follow(path, &status) : NULL;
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

static gboolean local_mkdir(DrvStorage *self, const char *path, guint32 mode, GError **error)
{
    int result = mkdir(path, mode);
    struct stat status;

    if (result < 0 && errno == ENOENT) {
        g_autofree char *parent = drv_path_parent(path);
        if (!local_mkdir(self, parent, 0777, error))
            return FALSE;
        result = mkdir(path, mode);
    }
    if (result == 0) {
        drv_local_note_change(self, path);
        return TRUE;
    }
    int cause = errno; /* a read-only or full disk may say so of a directory that exists */
    if (stat(path, &status) < 0)
        return drv_fail_errno(error, cause == EEXIST ? ENOTDIR : cause, NULL);
    return S_ISDIR(status.st_mode) || drv_fail_errno(error, ENOTDIR, NULL);
}

static gboolean local_remove(DrvStorage *self, const char *path, DrvEntryType type, GError **error)
{
    if ((type == DRV_ENTRY_DIRECTORY ? rmdir(path) : unlink(path)) < 0)
        return errno == ENOENT || drv_local_fail(error);
    drv_local_note_change(self, path);
    return TRUE;
}

static gboolean rename_path(const char *from, const char *to, gboolean replaces, GError **error)
{
    struct stat status;

    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, replaces ? 0 : RENAME_NOREPLACE) == 0)
        return TRUE;
    if (errno != EINVAL && errno != ENOSYS) /* as NFS answers to the flag */
        return drv_local_fail(error);
    if (!replaces && lstat(to, &status) == 0)
        return drv_fail_errno(error, EEXIST, NULL);
    return rename(from, to) == 0 || drv_local_fail(error);
}

static gboolean local_rename(DrvStorage *self, const char *from, const char *to, gboolean replaces, GError **error)
{
    if (!rename_path(from, to, replaces, error))
        return FALSE;
    drv_local_note_change(self, from);
    drv_local_note_change(self, to);
    return TRUE;
}

/* A number stands for itself, as it does in a listing where it has no name. */
static gboolean find_id(const char *name, gboolean is_group, guint *id, GError **error)
{
    char scratch[16384];
    struct passwd user, *found_user = NULL;
    struct group team, *found_team = NULL;
    guint64 number = G_MAXUINT;

    if (name && is_group && getgrnam_r(name, &team, scratch, sizeof scratch, &found_team) == 0 && found_team)
        number = team.gr_gid;
    else if (name && !is_group && getpwnam_r(name, &user, scratch, sizeof scratch, &found_user) == 0 && found_user)
        number = user.pw_uid;
    else if (name && !g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT - 1, &number, NULL))
        return drv_fail(error, DRV_ERROR_FAILED, "this machine has no %s \"%s\"", is_group ? "group" : "user", name);
    *id = number;
    return TRUE;
}

static struct timespec time_of(gboolean is_set, gint64 time)
{
    gint64 fraction = (time % DRV_NS_PER_SECOND + DRV_NS_PER_SECOND) % DRV_NS_PER_SECOND;

    return (struct timespec){(time - fraction) / DRV_NS_PER_SECOND, is_set ? fraction : UTIME_OMIT};
}

/* By `path`, or else by `fd`. A new owner clears the set-id bits, so the mode comes after it. */
static gboolean set_attributes(const char *path, int fd, const DrvAttributes *attributes, GError **error)
{
    const struct timespec times[] = {time_of(attributes->has_atime, attributes->atime),
                                     time_of(attributes->has_mtime, attributes->mtime)};
    guint user = 0, group = 0;

    if ((attributes->has_mtime || attributes->has_atime) &&
        (path ? utimensat(AT_FDCWD, path, times, 0) : futimens(fd, times)) < 0)
        return drv_local_fail(error);
    if (!find_id(attributes->owner, FALSE, &user, error) || !find_id(attributes->group, TRUE, &group, error))
        return FALSE;
    if ((attributes->owner || attributes->group) && (path ? chown(path, user, group) : fchown(fd, user, group)) < 0)
        return drv_local_fail(error);
    return !attributes->has_mode || (path ? chmod(path, attributes->mode) : fchmod(fd, attributes->mode)) == 0 ||
           drv_local_fail(error);
}

gboolean drv_local_set_attributes_fd(int fd, const DrvAttributes *attributes, GError **error)
{
    return set_attributes(NULL, fd, attributes, error);
}

static gboolean local_set_attributes(DrvStorage *self, const char *path, const DrvAttributes *attributes,
                                     GError **error)
{
    gboolean ok = set_attributes(path, -1, attributes, error);

    if (attributes->has_mtime || attributes->has_mode || attributes->owner || attributes->group)
        drv_local_note_change(self, path);
    return ok;
}

static void add_acl_entry(GArray *extended, const struct posix_acl_xattr_entry *entry)
{
    guint tag = GUINT16_FROM_LE(entry->e_tag), rights = GUINT16_FROM_LE(entry->e_perm);
    const char *name = tag & (ACL_USER | ACL_GROUP) ? name_of(GUINT32_FROM_LE(entry->e_id), tag == ACL_GROUP) : NULL;

    if (name || tag == ACL_GROUP_OBJ)
        drv_acl_add(extended, FALSE, tag == ACL_USER ? DRV_ACL_USER : DRV_ACL_GROUP, name, rights);
}

/* The kernel gives a file's ACL as an extended attribute: a header, and then the entries. */
static GArray *local_get_acl(const DrvEntry *entry, GError **error)
{
    g_autoptr(GArray) extended = drv_acl_new();
    gssize length = getxattr(entry->path, ACCESS_ACL, NULL, 0);
    g_autofree guint8 *bytes = length > 0 ? g_malloc(XATTR_SIZE_MAX) : NULL;
    struct posix_acl_xattr_entry row;

    if (bytes)
        length = getxattr(entry->path, ACCESS_ACL, bytes, XATTR_SIZE_MAX);
    if (length < 0 && errno != ENODATA && errno != ENOTSUP && errno != ENOENT) {
        drv_local_fail(error);
        return NULL;
    }
    for (gssize at = sizeof(struct posix_acl_xattr_header); bytes && at + (gssize)sizeof row <= length;
         at += sizeof row) {
        memcpy(&row, bytes + at, sizeof row);
        add_acl_entry(extended, &row);
    }
    return drv_acl_complete(entry->mode, extended);
}

static char *local_source_stamp(G_GNUC_UNUSED DrvStorage *storage, const DrvEntry *entry)
{
    char stamp[DRV_SOURCE_STAMP_SIZE];
    gssize length = lgetxattr(entry->path, DRV_SOURCE_STAMP_XATTR, stamp, sizeof stamp);

    return length > 0 ? g_strndup(stamp, length) : NULL;
}

/* The kernel walks a path once, where realpath() walks each of its prefixes. That one serves if /proc is not mounted.
 */
static char *real_path(const char *path)
{
    int fd = open(path, O_PATH | O_CLOEXEC);
    char link[32];

    if (fd < 0)
        return NULL;
    g_snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    char *real = g_file_read_link(link, NULL);
    close(fd);
    return real ?: realpath(path, NULL);
}

/* Resolves the links in as much of an absolute path as exists. */
static char *resolve(const char *path)
{
    g_autofree char *head = g_strdup(path), *real = NULL;

    while (*head && !(real = real_path(head)))
        *strrchr(head, '/') = 0;
    g_autofree char *joined = g_strconcat(real ?: "", "/", path + strlen(head), NULL);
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

static void local_free(DrvStorage *self)
{
    drv_local_changes_free(((DrvLocal *)self)->changes);
}

static const DrvStorageOps local_ops = {
    .caps =
        DRV_CAP_DIRECTORIES | DRV_CAP_RENAME | DRV_CAP_APPEND | DRV_CAP_ATTRIBUTES | DRV_CAP_LINKS | DRV_CAP_WRITE_BACK,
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
    .flush = drv_local_flush,
    .flush_changes = drv_local_flush_changes,
    .flush_tree = drv_local_flush_tree,
    .get_acl = local_get_acl,
    .create_lock_file = drv_local_create_lock_file,
    .read_lock_file = drv_local_read_lock_file,
    .free = local_free,
    .rename = local_rename,
    .append = drv_local_append,
    .set_attributes = local_set_attributes,
    .identify = local_identify,
    .source_stamp = local_source_stamp,
};

DrvStorage *drv_local_new(void)
{
    DrvLocal *self = DRV_NEW(DrvLocal, {.ops = &local_ops, .url = g_strdup("")}, drv_local_changes_new());

    return &self->base;
}
