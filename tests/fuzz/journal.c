/* A journal's record, and the holder of a lock. */
#include "fuzz.h"

#include "copy/commit/record.h"
#include "state/holder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(json_t) json = drv_document_parse(&drv_transfer_format, (const char *)data, size, NULL);
    g_autofree char *text = size ? g_strndup((const char *)data, size) : g_strdup("");
    g_auto(DrvTransferRecord) record = {0};

    if (json && drv_transfer_record_from_json(&record, json, NULL)) {
        g_autofree char *path = g_strconcat("/", record.path, "/", NULL);
        g_assert(!strstr(path, "/../") && g_str_has_prefix(record.handle.temp_name, ".drover-") &&
                 !strchr(record.handle.temp_name, '/'));
    }
    g_free(drv_holder_describe(text));
    return 0;
}
