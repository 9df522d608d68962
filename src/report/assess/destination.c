#include "report/assess/destination.h"

#include "base/path.h"
#include "base/units.h"

#include <limits.h>

#define MAX_KEY 1024
#define MIN_OBJECT_PART (5 * DRV_MIB)
#define MAX_OBJECT_PARTS 10000
#define MAX_HDFS_PATH 8000
#define HDFS_BLOCK (128 * DRV_MIB) /* by default */
#define JOB_REQUESTS 15            /* for the roots, the lock and the journal */

DrvDestinationRules drv_destination_rules(DrvLocation place, guint64 part_size)
{
    if (!place.storage)
        return (DrvDestinationRules){.kind = DRV_TO_NOWHERE};
    DrvCaps caps = drv_storage_caps(place.storage, place.path);
    return (DrvDestinationRules){!(caps & DRV_CAP_DIRECTORIES) ? DRV_TO_OBJECTS
                                 : caps & DRV_CAP_WRITE_BACK   ? DRV_TO_DISK
                                                               : DRV_TO_CLUSTER,
                                 g_str_equal(place.path, "/") ? 0 : strlen(place.path),
                                 part_size ?: place.storage->ops->part_size};
}

static const char *refusal_of_cluster(const char *name, gsize length)
{
    if (!g_utf8_validate(name, -1, NULL))
        return "HDFS takes only names in UTF-8";
    if (strchr(name, ':'))
        return "HDFS allows no colon in a name";
    if (g_str_equal(name, ".snapshot"))
        return "HDFS keeps that name for itself";
    if (strlen(name) > NAME_MAX)
        return "HDFS allows 255 bytes in a name, by default";
    return length > MAX_HDFS_PATH ? "HDFS allows 8000 characters in a path" : NULL;
}

const char *drv_destination_refusal(const DrvDestinationRules *self, const char *path)
{
    const char *name = drv_path_name(path);
    gsize length = self->root_length + 1 + strlen(path);

    switch (self->kind) {
    case DRV_TO_DISK:
        if (strlen(name) > NAME_MAX)
            return "a disk allows 255 bytes in a name";
        return length >= PATH_MAX ? "a disk allows 4095 bytes in a path" : NULL;
    case DRV_TO_CLUSTER:
        return refusal_of_cluster(name, length);
    case DRV_TO_OBJECTS:
        if (!g_utf8_validate(name, -1, NULL))
            return "an object store takes only names in UTF-8";
        return length - 1 > MAX_KEY ? "an object store allows 1024 bytes in a key" : NULL;
    default:
        return NULL;
    }
}

/* An upload in parts is started, completed and twice noted in the journal, from which it is then removed. On HDFS a
 * file is created, completed, given its mtime and renamed, and each block is asked for. */
guint64 drv_destination_requests_for_file(const DrvDestinationRules *self, guint64 size)
{
    guint64 part_size = MAX(self->part_size, MIN_OBJECT_PART);

    if (self->kind == DRV_TO_OBJECTS)
        return size <= part_size ? 1 : 5 + MIN(drv_divide_up(size, part_size), MAX_OBJECT_PARTS);
    return self->kind == DRV_TO_CLUSTER ? 4 + drv_divide_up(size, HDFS_BLOCK) : 0;
}

guint64 drv_destination_requests_for_directory(const DrvDestinationRules *self, gboolean is_empty)
{
    return self->kind == DRV_TO_CLUSTER || (self->kind == DRV_TO_OBJECTS && is_empty);
}

guint64 drv_destination_requests_for_job(const DrvDestinationRules *self)
{
    return self->kind == DRV_TO_CLUSTER || self->kind == DRV_TO_OBJECTS ? JOB_REQUESTS : 0;
}
