#include "state/document.h"

#include "checksum/digest.h"
#include "storage/whole_file.h"

#include <stdlib.h>

#define TRAILER_LENGTH (sizeof ",\"sha256\":\"\"}\n" - 1 + 64)

char *drv_document_print(const DrvFormat *format, json_t *body)
{
    g_autoptr(json_t) document = json_pack("{s:s, s:i}", "format", format->name, "version", format->version);

    json_object_update_missing(document, body);
    g_autofree char *text = json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII);
    return g_steal_pointer(&text);
}

json_t *drv_document_parse(const DrvFormat *format, const char *text, gsize length, GError **error)
{
    json_error_t problem;
    g_autoptr(json_t) document = json_loadb(text ?: "", length, JSON_REJECT_DUPLICATES, &problem);
    json_int_t version = drv_json_get_number(document, "version");

    if (!document)
        drv_error_set(error, DRV_ERROR_MALFORMED, "it is not JSON (line %d, column %d)", problem.line, problem.column);
    else if (g_strcmp0(drv_json_get_text(document, "format"), format->name) != 0 || version < 1)
        drv_error_set(error, DRV_ERROR_MALFORMED, "it is not in the format %s", format->name);
    else if (version > format->version)
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "it was written by a later release of drover");
    else
        return g_steal_pointer(&document);
    return NULL;
}

static char *trailer_of(const char *text, gsize length)
{
    DrvDigestValue value = drv_digest_of(DRV_DIGEST_SHA256, text, length);
    g_autofree char *digits = drv_text_hex(value.bytes, value.length);

    return g_strdup_printf(",\"sha256\":\"%s\"}\n", digits);
}

char *drv_document_print_checked(const DrvFormat *format, json_t *body)
{
    g_autofree char *open = drv_document_print(format, body);

    open[strlen(open) - 1] = '\0';
    g_autofree char *trailer = trailer_of(open, strlen(open));
    return g_strconcat(open, trailer, NULL);
}

json_t *drv_document_parse_checked(const DrvFormat *format, const char *text, gsize length, GError **error)
{
    g_autofree char *trailer = length >= TRAILER_LENGTH ? trailer_of(text, length - TRAILER_LENGTH) : NULL;

    if (trailer && memcmp(text + length - TRAILER_LENGTH, trailer, TRAILER_LENGTH) == 0)
        return drv_document_parse(format, text, length, error);
    return drv_fail_null(error, DRV_ERROR_CHECKSUM, "the file does not end with its own SHA-256");
}

gboolean drv_document_write(DrvStorage *storage, DrvWriteSpec spec, const DrvFormat *format, json_t *body,
                            GError **error)
{
    g_autofree char *line = drv_document_print(format, body);
    g_autofree char *text = g_strconcat(line, "\n", NULL);
    g_autofree char *temp_name = drv_scratch_name();

    spec.temp_name = temp_name;
    spec.size = strlen(text);
    if (spec.size > DRV_MAX_DOCUMENT)
        return drv_fail(error, DRV_ERROR_FAILED, "a state file may not be larger than 1 MiB");
    return drv_storage_save(storage, &spec, text, error);
}

gboolean drv_document_save(DrvStorage *storage, const char *path, const DrvFormat *format, json_t *body,
                           gboolean durable, GError **error)
{
    const DrvWriteSpec spec = {.path = path, .attributes.mode_limit = DRV_STATE_MODE, .durable = durable};

    return drv_document_write(storage, spec, format, body, error);
}

json_t *drv_document_load(DrvStorage *storage, const DrvEntry *entry, const DrvFormat *format, GError **error)
{
    g_autoptr(GBytes) bytes = drv_storage_load(storage, entry, DRV_MAX_DOCUMENT, error);

    return bytes ? drv_document_parse(format, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error) : NULL;
}
