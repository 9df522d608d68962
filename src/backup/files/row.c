#include "backup/files/row.h"

#include "base/error.h"
#include "base/path.h"
#include "storage/acl.h"

#define FILE_START "\"type\":\"file\",\"version\":\""
#define CRC_DIGITS 8

char *drv_file_row_escape(const char *name)
{
    return g_uri_escape_string(name, "/=", FALSE);
}

static json_t *load(const char *members)
{
    g_autofree char *text = g_strconcat("{", members, "}", NULL);

    return json_loads(text, 0, NULL);
}

static gboolean parse_file(DrvFileRow *self)
{
    const json_t *size = json_object_get(self->json, "size");
    const char *crc = drv_json_get_text(self->json, "crc32c") ?: "";
    guint64 value = 0;

    self->data = drv_json_get_name(self->json, "data");
    self->was_open = drv_json_get_flag(self->json, "open");
    self->size = (guint64)json_integer_value(size);
    if (!self->data || !strchr(self->data, '/') || !drv_path_is_relative(self->data))
        return FALSE;
    if (strlen(crc) != CRC_DIGITS || !g_ascii_string_to_unsigned(crc, 16, 0, G_MAXUINT32, &value, NULL))
        return FALSE;
    self->crc = (guint32)value;
    return json_is_integer(size) && json_integer_value(size) >= 0;
}

gboolean drv_file_row_parse(DrvFileRow *self, const char *members, GError **error)
{
    *self = (DrvFileRow){.json = load(members)};
    const char *type = drv_json_get_text(self->json, "type") ?: "";
    self->type = g_str_equal(type, "file") ? DRV_ENTRY_FILE : DRV_ENTRY_DIRECTORY;
    self->version = drv_json_get_text(self->json, "version");
    self->is_encrypted = drv_json_get_flag(self->json, "encrypted");
    drv_attributes_merge_json(&self->attributes, self->json);
    self->attributes.mode_limit = 0;
    if (self->type == DRV_ENTRY_FILE)
        self->attributes.mode &= 01777; /* whoever can write to the backups must not plant a set-id program */

    gboolean is_sound = self->type == DRV_ENTRY_FILE ? parse_file(self) : g_str_equal(type, "directory");
    return (is_sound && self->version) || drv_fail(error, DRV_ERROR_MALFORMED, "its row in the manifest is damaged");
}

void drv_file_row_clear(DrvFileRow *self)
{
    g_clear_pointer(&self->json, json_decref);
    g_clear_pointer(&self->data, g_free);
}

/* A directory's erasure-coding policy may be inherited, and then changes without a trace in a snapshot diff. */
char *drv_file_row_start(const DrvEntry *entry)
{
    g_autofree char *id = g_uri_escape_string(entry->version, NULL, FALSE);

    if (entry->type == DRV_ENTRY_FILE)
        return g_strdup_printf(FILE_START "%s:%" G_GUINT64_FORMAT "/%" G_GINT64_FORMAT ":%" G_GINT64_FORMAT "%s\",", id,
                               entry->size, entry->mtime, entry->ctime, entry->flags & DRV_IS_OPEN ? ":open" : "");
    g_autofree char *policy = g_uri_escape_string(entry->erasure_policy ?: "", NULL, FALSE);
    return g_strdup_printf("\"type\":\"directory\",\"version\":\"%s/%" G_GINT64_FORMAT ":%" G_GINT64_FORMAT ":%s\",",
                           id, entry->mtime, entry->ctime, policy);
}

gboolean drv_file_row_is_file(const char *members)
{
    return g_str_has_prefix(members, FILE_START);
}

char *drv_file_row_identity(const char *members)
{
    const char *version = drv_file_row_is_file(members) ? members + strlen(FILE_START) : ":";

    return *version == ':' ? NULL : g_strndup(version, strcspn(version, "/"));
}

char *drv_file_row_print(const DrvEntry *entry, const DrvAttributes *attributes, const char *data, guint32 crc)
{
    g_autofree char *start = drv_file_row_start(entry);
    g_autoptr(json_t) rest = json_pack("{s:I}", "size", (json_int_t)(data ? entry->size : 0));
    DrvAttributes own = *attributes;

    if (data) {
        g_autofree char *digits = g_strdup_printf("%08x", crc), *escaped = drv_file_row_escape(data);
        json_object_update_new(rest, json_pack("{s:s, s:s}", "crc32c", digits, "data", escaped));
    }
    if (entry->flags & DRV_IS_OPEN)
        json_object_set_new(rest, "open", json_true());
    if (entry->flags & DRV_IS_ENCRYPTED)
        json_object_set_new(rest, "encrypted", json_true());
    own.acl = drv_acl_is_extended(own.acl) ? own.acl : NULL;
    own.storage_policy = drv_text_if_any(own.storage_policy);
    own.quotas = drv_text_if_any(own.quotas);
    json_object_update_new(rest, drv_attributes_to_json(&own));

    g_autofree char *text = json_dumps(rest, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_EMBED);
    return g_strconcat(start, text, NULL);
}

gboolean drv_file_row_is_equal(const char *members, const char *other)
{
    g_autoptr(json_t) first = load(members), second = load(other);

    json_object_del(first, "atime");
    json_object_del(second, "atime");
    return json_equal(first, second);
}
