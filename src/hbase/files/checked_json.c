#include "hbase/files/checked_json.h"

#include "base/path.h"
#include "base/units.h"
#include "checksum/digest.h"
#include "hbase/files/access.h"
#include "storage/whole_file.h"

#define MAX_SIZE (256 * DRV_MIB)
#define TRAILER_LENGTH (sizeof ",\"sha256\":\"\"}\n" - 1 + 64)

static char *trailer_of(DrvSlice text)
{
    DrvDigestValue value = drv_digest_of(DRV_DIGEST_SHA256, text.data, text.length);
    g_autofree char *digits = drv_text_hex(value.bytes, value.length);

    return g_strdup_printf(",\"sha256\":\"%s\"}\n", digits);
}

static gboolean save(const DrvFolder *folder, const char *name, const char *text, GError **error)
{
    g_autofree char *path = drv_path_join(folder->path, name), *temp_name = drv_scratch_name();
    const DrvWriteSpec spec = {.path = path,
                               .temp_name = temp_name,
                               .size = strlen(text),
                               .attributes = drv_folder_file_attributes(folder),
                               .durable = TRUE};

    if (spec.size > MAX_SIZE)
        drv_error_set(error, DRV_ERROR_FAILED, "it would list too many files; choose a larger --file-size");
    else if (drv_lock_check(folder->lock, error) && drv_storage_save(folder->storage, &spec, text, error))
        return TRUE;
    return drv_folder_prefix_error(folder, name, error);
}

gboolean drv_folder_touch(const DrvFolder *self, const char *name, GError **error)
{
    return save(self, name, "", error);
}

gboolean drv_checked_json_save(const DrvFolder *folder, const char *name, const DrvFormat *format, json_t *body,
                               GError **error)
{
    g_autofree char *open = drv_document_print(format, body);

    open[strlen(open) - 1] = '\0';
    g_autofree char *trailer = trailer_of(drv_slice_of_text(open)), *text = g_strconcat(open, trailer, NULL);
    return save(folder, name, text, error);
}

json_t *drv_checked_json_parse(const DrvFormat *format, DrvSlice text, GError **error)
{
    DrvSlice rest = text, open = {0};

    drv_slice_take(&rest, text.length - MIN(text.length, TRAILER_LENGTH), &open);
    g_autofree char *trailer = trailer_of(open);
    if (drv_slice_equal(rest, drv_slice_of_text(trailer)))
        return drv_document_parse(format, (const char *)text.data, text.length, error);
    return drv_fail_null(error, DRV_ERROR_CHECKSUM, "the file does not end with its own SHA-256");
}

json_t *drv_checked_json_load(const DrvFolder *folder, const char *name, const DrvFormat *format, GError **error)
{
    g_autofree char *path = drv_path_join(folder->path, name);
    g_autoptr(DrvEntry) entry = drv_storage_stat(folder->storage, path, error);
    g_autoptr(GBytes) text = entry ? drv_storage_load(folder->storage, entry, MAX_SIZE, error) : NULL;

    return text ? drv_checked_json_parse(format, drv_slice_of_bytes(text), error) : NULL;
}
