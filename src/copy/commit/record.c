#include "copy/commit/record.h"

#include "base/path.h"
#include "base/units.h"
#include "state/names.h"

#define MAX_PARTS 10000

const DrvFormat drv_transfer_format = {"drover-transfer", 1};

#define SNAPSHOTS "/.snapshot/"

/* A snapshot's name is left out, so that a file is resumed from the next snapshot too. */
char *drv_transfer_source(const DrvStorage *storage, const DrvEntry *entry)
{
    const char *snapshots = strstr(entry->path, SNAPSHOTS);
    const char *rest = snapshots ? strchr(snapshots + strlen(SNAPSHOTS), '/') : NULL;
    g_autofree char *root = g_strndup(entry->path, rest ? snapshots - entry->path + strlen(SNAPSHOTS) : 0);

    return g_strdup_printf("%s%s%s %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s", storage->url, root,
                           rest ?: entry->path, entry->size, entry->mtime, entry->version);
}

json_t *drv_transfer_record_to_json(const DrvTransferRecord *self)
{
    return json_pack("{s:o, s:o, s:I, s:s, s:I, s:o}", "path", drv_json_name(self->path), "source",
                     drv_json_name(self->source), "size", (json_int_t)self->handle.size, "temp_name",
                     self->handle.temp_name, "part_size", (json_int_t)self->handle.part_size, "token",
                     drv_json_name(self->handle.token));
}

static gboolean are_valid_sizes(json_int_t size, json_int_t part_size)
{
    if (size < 0 || part_size <= 0)
        return size >= 0 && part_size == 0; /* the store has not chosen one yet */
    return (part_size % DRV_CHUNK == 0 || part_size >= size) && drv_divide_up(size, part_size) <= MAX_PARTS;
}

gboolean drv_transfer_record_from_json(DrvTransferRecord *self, const json_t *json, GError **error)
{
    json_int_t size = drv_json_get_number(json, "size"), part_size = drv_json_get_number(json, "part_size");
    char run_id[DRV_RUN_ID_LENGTH + 1];
    DrvTempKind kind = DRV_TEMP_PLAIN;

    *self =
        (DrvTransferRecord){drv_json_get_name(json, "path"),
                            drv_json_get_name(json, "source"),
                            {drv_json_get_name(json, "temp_name"), drv_json_get_name(json, "token"), size, part_size}};
    gboolean has_paths = self->path && drv_path_is_relative(self->path) && self->source;
    gboolean has_temp_name = self->handle.temp_name && drv_temp_name_parse(self->handle.temp_name, &kind, run_id);
    if (has_paths && has_temp_name && are_valid_sizes(size, part_size))
        return TRUE;
    drv_transfer_record_clear(self);
    return drv_fail(error, DRV_ERROR_MALFORMED, "a record of the journal is damaged");
}

void drv_transfer_record_clear(DrvTransferRecord *self)
{
    g_clear_pointer(&self->path, g_free);
    g_clear_pointer(&self->source, g_free);
    g_clear_pointer(&self->handle.temp_name, g_free);
    g_clear_pointer(&self->handle.token, g_free);
}

gboolean drv_document_names_source(const json_t *body, DrvLocation source)
{
    g_autofree char *recorded = drv_json_get_name(body, "source"), *identity = drv_json_get_name(body, "identity");
    g_autofree char *url = drv_storage_url(source.storage, source.path);
    g_auto(GStrv) names = drv_storage_identify(source.storage, source.path);

    return g_strcmp0(recorded, url) == 0 || (identity && g_strv_contains((const char *const *)names, identity));
}
