#include "copy/commit/commit_line.h"

#include "base/path.h"

const DrvFormat drv_commit_format = {"drover-commit", 1};

char *drv_commit_line_print(const DrvCommitLine *self)
{
    g_autoptr(json_t) json = self->is_source
                                 ? json_pack("{s:o, s:o, s:I}", "delete", drv_json_name(self->record.path), "version",
                                             drv_json_name(self->record.source), "size", (json_int_t)self->size)
                                 : drv_transfer_record_to_json(&self->record);

    if (!self->is_source) {
        json_object_set_new(json, "crc32c", json_integer(self->crc));
        json_object_set_new(json, "class", json_integer(self->storage_class));
        json_object_set_new(json, "record", drv_json_name(self->record_name));
    } else {
        json_object_set_new(json, "output", drv_json_name(self->output));
    }
    if (self->metadata)
        json_object_set_new(json, "metadata", drv_json_name(self->metadata));
    if (self->has_mtime)
        json_object_set_new(json, "mtime", json_integer(self->mtime));
    return json_dumps(json, JSON_COMPACT);
}

gboolean drv_commit_line_parse(DrvCommitLine *self, const char *text, gsize length, GError **error)
{
    g_autoptr(json_t) json = json_loadb(text, length, 0, NULL);
    json_int_t storage_class = drv_json_get_number(json, "class");

    *self = (DrvCommitLine){
        .is_source = json_object_get(json, "delete") != NULL,
        .record_name = drv_json_get_name(json, "record"),
        .output = drv_json_get_name(json, "output"),
        .metadata = drv_json_get_name(json, "metadata"),
        .size = drv_json_get_number(json, "size"),
        .crc = (guint32)drv_json_get_number(json, "crc32c"),
        .has_mtime = json_is_integer(json_object_get(json, "mtime")),
        .mtime = drv_json_get_number(json, "mtime"),
        .storage_class = CLAMP(storage_class, DRV_CLASS_DEFAULT, DRV_CLASS_COLD_ARCHIVE),
    };
    gboolean ok = FALSE;
    if (self->is_source) {
        self->record.path = drv_json_get_name(json, "delete");
        self->record.source = drv_json_get_name(json, "version");
        ok = self->record.path && *self->record.path && drv_path_is_relative(self->record.path) && self->record.source;
    } else {
        ok = drv_transfer_record_from_json(&self->record, json, NULL) && self->record.handle.part_size > 0;
    }
    return (ok && !strchr(self->record_name ?: "", '/')) ||
           drv_fail(error, DRV_ERROR_MALFORMED, "a line of the commit is damaged");
}

void drv_commit_line_clear(DrvCommitLine *self)
{
    drv_transfer_record_clear(&self->record);
    g_clear_pointer(&self->output, g_free);
    g_clear_pointer(&self->metadata, g_free);
    g_clear_pointer(&self->record_name, g_free);
}
