#include "storage/object/bucket.h"

#include "base/path.h"
#include "storage/metadata.h"

/* Names in the user's metadata. */
#define MTIME "mtime" /* seconds with a fraction, as rclone keeps it */
#define OWN_PREFIX "drover-"
#define STAMP OWN_PREFIX "source"
#define IS_FILE OWN_PREFIX "file"  /* although it looks like a directory's marker */
#define CRC32C OWN_PREFIX "crc32c" /* in hexadecimal, where it was known before the object began */

/* The name under which a header goes with a copy, with the prefix `to` in place of `from`; or NULL if it does not. */
static char *copied_name(const char *header, const char *value, const char *from, const char *to)
{
    static const char *const standard[] = {"cache-control",
                                           "content-disposition",
                                           "content-encoding",
                                           "content-language",
                                           "content-type",
                                           "expires",
                                           NULL};

    if (g_str_has_prefix(header, from)) {
        const char *name = header + strlen(from);
        return g_str_has_prefix(name, OWN_PREFIX) ? NULL : g_strconcat(to, name, NULL);
    }
    if (!*value || g_str_equal(value, "aws-chunked")) /* which tells how it was sent, and not what it is */
        return NULL;
    return g_strv_contains(standard, header) ? g_strdup(header) : NULL;
}

char *drv_object_metadata_of(const DrvBucket *self, const DrvHttpReply *reply)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < reply->headers->len; i += 2) {
        const char *value = reply->headers->pdata[i + 1];
        g_autofree char *name =
            copied_name(reply->headers->pdata[i], value, self->provider->metadata_prefix, DRV_METADATA_USER_PREFIX);
        if (name)
            drv_xattrs_append(text, name, value, strlen(value));
    }
    return g_string_free(text, FALSE);
}

static gboolean has_header(const GPtrArray *headers, const char *name)
{
    for (guint i = 0; i < headers->len; i += 2) {
        if (g_str_equal(headers->pdata[i], name))
            return TRUE;
    }
    return FALSE;
}

typedef struct {
    GPtrArray *headers;
    const char *prefix;
} Target;

static gboolean add_header(const char *name, GBytes *value, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Target *target = data;
    g_autofree char *text = g_strndup(g_bytes_get_data(value, NULL) ?: "", g_bytes_get_size(value));
    /* The text may come from a journal, so it is screened again. */
    g_autofree char *allowed = copied_name(name, text, DRV_METADATA_USER_PREFIX, target->prefix);

    if (allowed && !has_header(target->headers, allowed))
        drv_pairs_add(target->headers, allowed, text);
    return TRUE;
}

static void add_note(const Target *target, const char *name, const char *value)
{
    g_autofree char *header = value ? g_strconcat(target->prefix, name, NULL) : NULL;

    drv_pairs_add(target->headers, header, value);
}

static const char *find_note(const DrvBucket *self, const DrvHttpReply *reply, const char *name)
{
    g_autofree char *header = g_strconcat(self->provider->metadata_prefix, name, NULL);

    return drv_http_header(reply, header);
}

/* The files that drover reads back in order to go on: its state, and the catalogues of HBase's exports and backups. */
static gboolean is_state(const char *path)
{
    const char *name = drv_path_name(path);

    if (strstr(path, ".drover/") || g_str_has_prefix(name, "_index-"))
        return TRUE;
    return g_str_equal(name, "_manifest.json") || g_str_equal(name, "_drover.json");
}

/* A bucket's policy may demand its owner's ACL on every object. One that lets others read is for the data alone. */
void drv_object_protect(const DrvBucket *self, GPtrArray *headers, const char *path)
{
    if (self->acl &&
        (g_str_has_prefix(self->acl, "bucket-owner") || g_str_equal(self->acl, "private") || !strstr(path, ".drover/")))
        drv_pairs_add(headers, self->provider->acl_header, self->acl);
    drv_pairs_add_all(headers, self->create_headers);
}

const char *drv_object_class(const DrvBucket *self, const DrvWriteSpec *spec)
{
    const DrvObjectProvider *provider = self->provider;

    if (spec->storage_class != DRV_CLASS_DEFAULT)
        return provider->classes[spec->storage_class];
    if (is_state(spec->path))
        return provider->may_archive_by_default ? provider->classes[DRV_CLASS_STANDARD] : NULL;
    return spec->class_name ?: self->storage_class;
}

void drv_object_describe(const DrvBucket *self, GPtrArray *headers, const DrvWriteSpec *spec)
{
    const DrvObjectProvider *provider = self->provider;
    const DrvAttributes *attributes = &spec->attributes;
    Target target = {headers, provider->metadata_prefix};
    g_autofree char *crc =
        spec->has_crc && provider->crc_kind != DRV_CRC32C ? g_strdup_printf("%08x", spec->crc) : NULL;
    guint64 magnitude = attributes->mtime < 0 ? -(guint64)attributes->mtime : (guint64)attributes->mtime;
    char mtime[32];

    g_snprintf(mtime, sizeof mtime, "%s%" G_GUINT64_FORMAT ".%09u", attributes->mtime < 0 ? "-" : "",
               magnitude / DRV_NS_PER_SECOND, (guint)(magnitude % DRV_NS_PER_SECOND));
    add_note(&target, MTIME, attributes->has_mtime ? mtime : NULL); /* first, so that it wins over the source's */
    add_note(&target, CRC32C, crc);
    if (spec->size == 0 && provider->directory_suffix && g_str_has_suffix(spec->path, provider->directory_suffix))
        add_note(&target, IS_FILE, "true");
    add_note(&target, STAMP, *spec->source_stamp ? spec->source_stamp : NULL);
    drv_pairs_add(headers, provider->class_header, drv_object_class(self, spec));
    if (spec->metadata)
        drv_xattrs_each(spec->metadata, add_header, &target, NULL);
    if (!has_header(headers, "content-type"))
        drv_pairs_add(headers, "content-type", "application/octet-stream");
    drv_object_protect(self, headers, spec->path);
}

gboolean drv_object_noted_crc(const DrvBucket *self, const DrvHttpReply *reply, guint32 *crc)
{
    const char *text = self->provider->crc_kind == DRV_CRC32C ? NULL : find_note(self, reply, CRC32C);
    guint64 value = 0;

    if (!text || !g_ascii_string_to_unsigned(text, 16, 0, G_MAXUINT32, &value, NULL))
        return FALSE;
    *crc = (guint32)value;
    return TRUE;
}

gboolean drv_object_is_noted_as_file(const DrvBucket *self, const DrvHttpReply *reply)
{
    return find_note(self, reply, IS_FILE) != NULL;
}

char *drv_bucket_metadata(DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    DrvObjectFacts facts;

    return drv_bucket_get_facts((DrvBucket *)storage, entry, &facts, error) ? facts.metadata : NULL;
}

const char *drv_bucket_class_name(DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    g_auto(DrvObjectFacts) facts = {0};

    return drv_bucket_get_facts((DrvBucket *)storage, entry, &facts, error) ? facts.class_name : NULL;
}

char *drv_bucket_source_stamp(DrvStorage *storage, const DrvEntry *entry)
{
    g_autoptr(DrvHttpReply) reply = drv_bucket_head((DrvBucket *)storage, entry, 0, NULL);

    return reply ? g_strdup(find_note((DrvBucket *)storage, reply, STAMP)) : NULL;
}

static gboolean parse_mtime(const char *text, gint64 *mtime)
{
    g_auto(GStrv) halves = g_strsplit(text + (*text == '-'), ".", 2);
    g_autofree char *fraction = halves[0] ? g_strconcat(halves[1] ?: "", "000000000", NULL) : NULL;
    guint64 seconds = 0, nanoseconds = 0;

    if (!fraction)
        return FALSE;
    fraction[9] = 0;
    if (!g_ascii_string_to_unsigned(halves[0], 10, 0, G_MAXINT64 / DRV_NS_PER_SECOND - 1, &seconds, NULL) ||
        !g_ascii_string_to_unsigned(fraction, 10, 0, DRV_NS_PER_SECOND, &nanoseconds, NULL))
        return FALSE;
    *mtime = (gint64)(seconds * DRV_NS_PER_SECOND + nanoseconds) * (*text == '-' ? -1 : 1);
    return TRUE;
}

gboolean drv_bucket_recorded_mtime(DrvStorage *storage, const DrvEntry *entry, gint64 *mtime, GError **error)
{
    g_autoptr(DrvHttpReply) reply = drv_bucket_head((DrvBucket *)storage, entry, 0, error);

    return reply && (parse_mtime(find_note((DrvBucket *)storage, reply, MTIME) ?: "", mtime) ||
                     drv_fail(error, DRV_ERROR_UNSUPPORTED, "the object has no recorded mtime"));
}
