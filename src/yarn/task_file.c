#include "yarn/task_file.h"

#include "base/bytes.h"

void drv_task_file_put(FILE *file, DrvTaskRecordKind kind, const void *bytes, gsize length)
{
    guint8 head[DRV_TASK_RECORD_HEAD] = {kind};

    drv_store_be32(head + 1, length);
    (void)fwrite(head, 1, sizeof head, file);
    if (length > 0)
        (void)fwrite(bytes, 1, length, file);
}

static gboolean take(DrvTaskFile *self, void *bytes, gsize length, GError **error)
{
    if (length > self->length || (length > 0 && fread(bytes, 1, length, self->file) != length))
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is cut short");
    self->offset += length;
    self->length -= length;
    return TRUE;
}

GBytes *drv_task_file_next(DrvTaskFile *self, DrvTaskRecordKind *kind, GError **error)
{
    guint8 head[DRV_TASK_RECORD_HEAD];

    if (!take(self, head, sizeof head, error))
        return NULL;
    gsize length = drv_load_be32(head + 1);
    *kind = head[0];
    if (length > MIN(self->length, DRV_MAX_RECORD) || (*kind == DRV_TASK_RECORD_END && self->length > 0))
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "a record has a wrong length");
    g_autofree void *bytes = g_malloc(length + 1);
    return take(self, bytes, length, error) ? g_bytes_new_take(g_steal_pointer(&bytes), length) : NULL;
}

gboolean drv_task_file_open(DrvTaskFile *self, const char *format, GError **error)
{
    DrvTaskRecordKind kind = 0;

    if (fseeko(self->file, (off_t)self->offset, SEEK_SET) != 0)
        return drv_fail_errno(error, errno, "cannot read a temporary file");
    g_autoptr(GBytes) found = drv_task_file_next(self, &kind, error);
    g_autoptr(GBytes) wanted = g_bytes_new_static(format, strlen(format));
    return found && ((kind == DRV_TASK_RECORD_FORMAT && g_bytes_equal(found, wanted)) ||
                     drv_fail(error, DRV_ERROR_MALFORMED, "it is not in the format %s", format));
}

gboolean drv_task_file_next_item(DrvTaskFile *self, GBytes **item, GError **error)
{
    DrvTaskRecordKind kind = 0;
    g_autoptr(GBytes) bytes = drv_task_file_next(self, &kind, error);

    *item = bytes && kind == DRV_TASK_RECORD_ITEM ? g_bytes_ref(bytes) : NULL;
    return bytes && (*item || kind == DRV_TASK_RECORD_END ||
                     drv_fail(error, DRV_ERROR_MALFORMED, "it has a record of an unknown kind"));
}
