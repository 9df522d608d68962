#include "hbase/files/pending.h"

#include "base/context.h"
#include "base/path.h"

#define ANY_AGE (-60 * DRV_SECOND) /* a store tells the time in whole seconds */

json_t *drv_file_describe_pending(const DrvWriter *writer)
{
    const DrvHandle *handle = &writer->handle;

    return json_pack("{s:s, s:o, s:I, s:I}", "temp_name", handle->temp_name, "token", drv_json_name(handle->token),
                     "part_size", (json_int_t)handle->part_size, "crc", (json_int_t)writer->crc);
}

static gboolean is_scratch(const char *name)
{
    return g_str_has_prefix(name, DRV_SCRATCH_PREFIX);
}

gboolean drv_file_publish_pending(const DrvFolder *folder, DrvFile *file, GError **error)
{
    g_autoptr(json_t) pending = g_steal_pointer(&file->pending);
    g_autofree char *path = drv_path_join(folder->path, file->name), *token = drv_json_get_name(pending, "token");
    const char *temp_name = NULL;
    json_int_t part_size = 0, crc = 0;

    if (json_unpack(pending, "{s:s, s:I, s:I}", "temp_name", &temp_name, "part_size", &part_size, "crc", &crc) != 0 ||
        !drv_path_is_name(temp_name) || !is_scratch(temp_name) || part_size <= 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "its draft is not valid");
    const DrvHandle handle = {(char *)temp_name, token, file->size, part_size};
    const DrvWriteSpec spec = {.path = path,
                               .temp_name = temp_name,
                               .size = file->size,
                               .in_one = TRUE,
                               .durable = TRUE,
                               .resumable = TRUE,
                               .has_crc = TRUE,
                               .crc = crc};
    g_autoptr(DrvWriter) writer = drv_storage_resume(folder->storage, &spec, &handle, error);
    return writer && drv_writer_prepare(writer, spec.crc, error) && drv_lock_check(folder->lock, error) &&
           drv_writer_publish(writer, error);
}

gboolean drv_folder_remove_pending(const DrvFolder *folder, GError **error)
{
    return drv_folder_clear(folder, is_scratch, error) && drv_lock_check(folder->lock, error) &&
           (drv_storage_abort_idle(folder->storage, folder->path, ANY_AGE, &(DrvPendingCount){0}, error) ||
            drv_folder_prefix_error(folder, "", error));
}
