#include "storage/attributes.h"

#include "base/error.h"

static const struct {
    const char *name;
    gsize offset;
    DrvKeep kind;
} texts[] = {
    {"owner", offsetof(DrvAttributes, owner), DRV_KEEP_OWNER},
    {"group", offsetof(DrvAttributes, group), DRV_KEEP_GROUP},
    {"acl", offsetof(DrvAttributes, acl), DRV_KEEP_ACL},
    {"xattrs", offsetof(DrvAttributes, xattrs), DRV_KEEP_XATTRS | DRV_KEEP_RAW_XATTRS},
    {"erasure_policy", offsetof(DrvAttributes, erasure_policy), DRV_KEEP_ERASURE},
    {"storage_policy", offsetof(DrvAttributes, storage_policy), DRV_KEEP_STORAGE_POLICY},
    {"quotas", offsetof(DrvAttributes, quotas), DRV_KEEP_QUOTAS},
};

static const struct {
    const char *name;
    DrvKeep kind;
} kind_names[] = {
    {"owner", DRV_KEEP_OWNER},
    {"group", DRV_KEEP_GROUP},
    {"mode", DRV_KEEP_MODE},
    {"acl", DRV_KEEP_ACL},
    {"xattrs", DRV_KEEP_XATTRS},
    {"times", DRV_KEEP_TIMES},
    {"replication", DRV_KEEP_REPLICATION},
    {"block-size", DRV_KEEP_BLOCK_SIZE},
    {"checksum-type", DRV_KEEP_CHECKSUM_TYPE},
    {"erasure-coding", DRV_KEEP_ERASURE},
    {"storage-policy", DRV_KEEP_STORAGE_POLICY},
    {"quotas", DRV_KEEP_QUOTAS},
};

#define TEXT(self, index) G_STRUCT_MEMBER(const char *, self, texts[index].offset)

DrvAttributes *drv_attributes_copy(const DrvAttributes *self)
{
    gsize size = sizeof *self;

    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++)
        size += strlen(TEXT(self, i) ?: "") + 1;
    DrvAttributes *copy = memcpy(g_malloc(size), self, sizeof *self);
    char *next = (char *)(copy + 1);
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        TEXT(copy, i) = TEXT(self, i) ? next : NULL;
        next = g_stpcpy(next, TEXT(self, i) ?: "") + 1;
    }
    return copy;
}

void drv_attributes_restrict(DrvAttributes *self, DrvKeep kinds)
{
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++)
        TEXT(self, i) = kinds & texts[i].kind ? TEXT(self, i) : NULL;
    self->has_mtime &= (kinds & DRV_KEEP_TIMES) != 0;
    self->has_atime &= (kinds & DRV_KEEP_TIMES) != 0;
    self->has_mode &= (kinds & (DRV_KEEP_MODE | DRV_KEEP_ACL)) != 0;
    self->replication = kinds & DRV_KEEP_REPLICATION ? self->replication : 0;
    self->block_size = kinds & (DRV_KEEP_BLOCK_SIZE | DRV_KEEP_CHECKSUM_TYPE) ? self->block_size : 0;
    self->summing.chunk = kinds & DRV_KEEP_CHECKSUM_TYPE ? self->summing.chunk : 0;
}

static gboolean add_kind(const char *name, DrvKeep *kinds)
{
    for (gsize i = 0; i < G_N_ELEMENTS(kind_names); i++) {
        if (g_ascii_strcasecmp(name, kind_names[i].name) == 0) {
            *kinds |= kind_names[i].kind;
            return TRUE;
        }
    }
    if (g_ascii_strcasecmp(name, "all") != 0)
        return g_ascii_strcasecmp(name, "none") == 0;
    *kinds |= DRV_KEEP_ALL;
    return TRUE;
}

gboolean drv_keep_parse(const char *text, DrvKeep *kinds, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);

    *kinds = 0;
    for (char **name = names; *name; name++) {
        if (add_kind(g_strstrip(*name), kinds))
            continue;
        g_autofree char *known = drv_keep_format(DRV_KEEP_ALL);
        drv_error_set(error, DRV_ERROR_USAGE, "\"%s\" is no kind of attribute", *name);
        return drv_hint(error, "give all, none, or any of %s", known);
    }
    return TRUE;
}

char *drv_keep_format(DrvKeep kinds)
{
    GString *text = g_string_new(NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(kind_names); i++) {
        if (kinds & kind_names[i].kind)
            g_string_append_printf(text, "%s%s", text->len ? "," : "", kind_names[i].name);
    }
    return g_string_free(g_string_append(text, text->len ? "" : "none"), FALSE);
}

static void put_number(json_t *json, const char *name, gboolean is_set, gint64 value)
{
    if (is_set)
        json_object_set_new(json, name, json_integer(value));
}

json_t *drv_attributes_to_json(const DrvAttributes *self)
{
    json_t *json = json_object();

    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (TEXT(self, i))
            json_object_set_new(json, texts[i].name, drv_json_text(TEXT(self, i)));
    }
    put_number(json, "mode", self->has_mode, self->mode);
    put_number(json, "mode_limit", self->mode_limit > 0, self->mode_limit);
    put_number(json, "mtime", self->has_mtime, self->mtime);
    put_number(json, "atime", self->has_atime, self->atime);
    put_number(json, "replication", self->replication > 0, self->replication);
    put_number(json, "block_size", self->block_size > 0, (gint64)self->block_size);
    put_number(json, "sum_type", self->summing.chunk > 0, self->summing.type);
    put_number(json, "sum_chunk", self->summing.chunk > 0, self->summing.chunk);
    return json;
}

static gint64 get_number(const json_t *json, const char *name, gint64 otherwise, gboolean *is_set)
{
    const json_t *member = json_object_get(json, name);

    if (is_set)
        *is_set |= json_is_integer(member);
    return json_is_integer(member) ? json_integer_value(member) : otherwise;
}

void drv_attributes_merge_json(DrvAttributes *self, const json_t *json)
{
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++)
        TEXT(self, i) = drv_json_get_text(json, texts[i].name) ?: TEXT(self, i);
    self->mode = get_number(json, "mode", self->mode, &self->has_mode) & 07777;
    self->mode_limit = get_number(json, "mode_limit", self->mode_limit, NULL) & 0777;
    self->mtime = get_number(json, "mtime", self->mtime, &self->has_mtime);
    self->atime = get_number(json, "atime", self->atime, &self->has_atime);
    self->replication = get_number(json, "replication", self->replication, NULL);
    self->block_size = get_number(json, "block_size", (gint64)self->block_size, NULL);
    self->summing.type = get_number(json, "sum_type", self->summing.type, NULL);
    self->summing.chunk = get_number(json, "sum_chunk", self->summing.chunk, NULL);
}

const char *drv_storage_policy_name(guint id)
{
    static const char *const names[] = {[1] = "PROVIDED", [2] = "COLD",     [5] = "WARM",        [7] = "HOT",
                                        [10] = "ONE_SSD", [12] = "ALL_SSD", [14] = "ALL_NVDIMM", [15] = "LAZY_PERSIST"};

    return id < G_N_ELEMENTS(names) && names[id] ? names[id] : "";
}

void drv_xattrs_append(GString *text, const char *name, const void *value, gsize length)
{
    g_autofree char *escaped = g_uri_escape_bytes(value ?: "", length, NULL);

    g_string_append_uri_escaped(g_string_append(text, text->len ? "&" : ""), name, NULL, FALSE);
    g_string_append(g_string_append_c(text, '='), escaped);
}

gboolean drv_xattrs_each(const char *text, DrvXattrVisit visit, gpointer data, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(text ?: "", "&", -1);

    for (char **pair = pairs; *pair; pair++) {
        const char *equals = strchr(*pair, '=');
        g_autofree char *name = equals ? g_uri_unescape_segment(*pair, equals, NULL) : NULL;
        g_autoptr(GBytes) value = name ? g_uri_unescape_bytes(equals + 1, -1, NULL, NULL) : NULL;
        if (!value)
            return drv_fail(error, DRV_ERROR_MALFORMED, "the record of its extended attributes is damaged");
        if (!visit(name, value, data, error))
            return FALSE;
    }
    return TRUE;
}
