#include "yarn/shared_path.h"

#include "base/error.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define ZFS_MAGIC 0x2fc12fc1

static gboolean is_one_hosts(json_int_t type)
{
    static const json_int_t types[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                       TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, RAMFS_MAGIC,       ZFS_MAGIC};

    for (gsize i = 0; i < G_N_ELEMENTS(types); i++) {
        if (type == types[i])
            return TRUE;
    }
    return FALSE;
}

json_t *drv_shared_path_describe(const char *path, GError **error)
{
    g_autofree char *boot = NULL;
    struct stat status;
    struct statfs system;

    if (stat(path, &status) != 0 || statfs(path, &system) != 0)
        return drv_fail_errno_null(error, errno, NULL);
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    return json_pack("{s:o, s:o, s:I, s:I, s:I}", "path", drv_json_name(path), "boot",
                     drv_json_text(boot ? g_strstrip(boot) : g_get_host_name()), "device", (json_int_t)status.st_dev,
                     "inode", (json_int_t)status.st_ino, "type", (json_int_t)(guint32)system.f_type);
}

static gboolean agree(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* A shared file system gives every host the same inode number. Two hosts' own disks may do so by chance. */
gboolean drv_shared_path_check(const json_t *description, GError **error)
{
    g_autofree char *path = drv_json_get_name(description, "path");
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) here = drv_shared_path_describe(path ?: "", &local);
    gboolean is_same_disk = agree(here, description, "boot") && agree(here, description, "device");

    if (agree(here, description, "inode") && (is_same_disk || !is_one_hosts(drv_json_get_number(here, "type"))))
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "the YARN node %s cannot see the local path %s: %s", g_get_host_name(),
                  path ?: "", local ? local->message : "it has another of that name");
    return drv_hint(error, "mount it at the same place on every node, or run without YARN");
}
