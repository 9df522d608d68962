#include "storage/metadata.h"

char *drv_storage_metadata(const DrvEntry *entry, GError **error)
{
    DrvStorage *storage = entry->storage;

    return storage->ops->metadata ? storage->ops->metadata(storage, entry, error) : g_strdup("");
}

/* The value in its encoded form, or NULL. */
static char *find_value(const char *pairs, const char *name)
{
    g_auto(GStrv) all = g_strsplit(pairs ?: "", "&", -1);
    gsize length = strlen(name);

    for (char **pair = all; *pair; pair++) {
        if (strncmp(*pair, name, length) == 0 && (*pair)[length] == '=')
            return g_strdup(*pair + length + 1);
    }
    return NULL;
}

gboolean drv_metadata_has_client_key(const char *metadata)
{
    /* Amazon's three formats, Alibaba's two, and that of Azure's clients. */
    static const char *const names[] = {"x-amz-key",      "x-amz-key-v2",  "x-amz-3", "client-side-encryption-key",
                                        "oss-crypto-key", "encryptiondata"};

    for (gsize i = 0; metadata && strstr(metadata, DRV_METADATA_USER_PREFIX) && i < G_N_ELEMENTS(names); i++) {
        char pattern[64];
        g_snprintf(pattern, sizeof pattern, DRV_METADATA_USER_PREFIX "%s=", names[i]);
        if (strstr(metadata, pattern))
            return TRUE;
    }
    return FALSE;
}

gboolean drv_metadata_is_kept(const char *source, const char *copy)
{
    g_auto(GStrv) wanted = g_strsplit(source, "&", -1), found = g_strsplit(copy, "&", -1);

    for (char **pair = wanted; *pair; pair++) {
        if (!g_str_has_prefix(*pair, DRV_METADATA_USER_PREFIX "mtime=") &&
            !g_strv_contains((const char *const *)found, *pair))
            return FALSE;
    }
    return TRUE;
}

void drv_writer_set_metadata(DrvWriter *self, const char *metadata)
{
    g_free((char *)self->spec.metadata);
    self->spec.metadata = g_strdup(metadata);
}

void drv_source_stamp_format(char stamp[DRV_SOURCE_STAMP_SIZE], const DrvEntry *source)
{
    g_snprintf(stamp, DRV_SOURCE_STAMP_SIZE, "%" G_GUINT64_FORMAT "_%" G_GINT64_FORMAT, source->size, source->mtime);
}

static char *read_source_stamp(const DrvEntry *entry)
{
    if (entry->storage->ops->source_stamp)
        return entry->storage->ops->source_stamp(entry->storage, entry);
    g_autoptr(GError) ignored = NULL;
    g_autoptr(DrvAttributes) attributes = drv_storage_get_attributes(entry, DRV_KEEP_XATTRS, &ignored);
    return attributes ? find_value(attributes->xattrs, DRV_SOURCE_STAMP_XATTR) : NULL;
}

gboolean drv_has_source_stamp(const DrvEntry *copy, const DrvEntry *source)
{
    g_autofree char *recorded = read_source_stamp(copy);
    char stamp[DRV_SOURCE_STAMP_SIZE];

    drv_source_stamp_format(stamp, source);
    return g_strcmp0(recorded, stamp) == 0;
}

void drv_storage_set_source_stamp(DrvStorage *self, const char *path, const DrvWriteSpec *spec)
{
    if (!*spec->source_stamp)
        return;
    g_autofree char *pair = g_strconcat(DRV_SOURCE_STAMP_XATTR "=", spec->source_stamp, NULL);
    g_autoptr(GError) ignored = NULL;
    drv_storage_set_attributes(self, path, &(DrvAttributes){.xattrs = pair}, &ignored);
}
