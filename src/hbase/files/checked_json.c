#include "hbase/files/checked_json.h"

#include "base/path.h"
#include "base/units.h"
#include "checksum/digest.h"
#include "hbase/files/access.h"
#include "storage/whole_file.h"

#define MAX_SIZE (256 * DRV_MIB)

static gboolean save(const DrvFolder *folder, const char *name, DrvSlice bytes, GError **error)
{
    g_autofree char *path = drv_path_join(folder->path, name), *temp_name = drv_scratch_name();
    const DrvWriteSpec spec = {.path = path,
                               .temp_name = temp_name,
                               .size = bytes.length,
                               .attributes = drv_folder_file_attributes(folder),
                               .durable = TRUE};

    if (spec.size > MAX_SIZE)
        drv_error_set(error, DRV_ERROR_FAILED, "it would list too many files; choose a larger --file-size");
    else if (drv_lock_check(folder->lock, error) && drv_storage_save(folder->storage, &spec, bytes.data, error))
        return TRUE;
    return drv_folder_prefix_error(folder, name, error);
}

gboolean drv_folder_touch(const DrvFolder *self, const char *name, GError **error)
{
    return save(self, name, drv_slice_of_text(""), error);
}

gboolean drv_folder_save(const DrvFolder *self, const char *name, DrvSlice bytes, GPtrArray *files, GError **error)
{
    DrvFile *file = drv_files_add(files, name, bytes.length);
    DrvDigestValue digest = drv_digest_of(DRV_DIGEST_SHA256, bytes.data, bytes.length);

    file->sha256 = drv_text_hex(digest.bytes, digest.length);
    file->first = g_bytes_new(NULL, 0);
    file->last = g_bytes_new(NULL, 0);
    return save(self, name, bytes, error);
}

gboolean drv_checked_json_save(const DrvFolder *folder, const char *name, const DrvFormat *format, json_t *body,
                               GError **error)
{
    g_autofree char *text = drv_document_print_checked(format, body);

    return save(folder, name, drv_slice_of_text(text), error);
}

json_t *drv_checked_json_load(const DrvFolder *folder, const char *name, const DrvFormat *format, GError **error)
{
    g_autofree char *path = drv_path_join(folder->path, name);
    g_autoptr(DrvEntry) entry = drv_storage_stat(folder->storage, path, error);
    g_autoptr(GBytes) text = entry ? drv_storage_load(folder->storage, entry, MAX_SIZE, error) : NULL;

    return text ? drv_document_parse_checked(format, g_bytes_get_data(text, NULL), g_bytes_get_size(text), error)
                : NULL;
}
