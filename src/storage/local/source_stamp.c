#include "storage/local/source_stamp.h"

#include "storage/metadata.h"

#include <sys/xattr.h>

void drv_local_set_source_stamp(int fd, const DrvWriteSpec *spec)
{
    if (*spec->source_stamp)
        (void)fsetxattr(fd, DRV_SOURCE_STAMP_XATTR, spec->source_stamp, strlen(spec->source_stamp), 0);
}

char *drv_local_source_stamp(G_GNUC_UNUSED DrvStorage *storage, const DrvEntry *entry)
{
    char stamp[DRV_SOURCE_STAMP_SIZE];
    gssize length = lgetxattr(entry->path, DRV_SOURCE_STAMP_XATTR, stamp, sizeof stamp);

    return length > 0 ? g_strndup(stamp, length) : NULL;
}
