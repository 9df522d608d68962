#include "storage/object/request.h"

#include "base/path.h"
#include "storage/metadata.h"

/* Names in the user's metadata. */
#define MTIME "mtime" /* seconds with a fraction, as rclone keeps it */
#define OWN_PREFIX "drover-"
#define STAMP OWN_PREFIX "source"
#define IS_FILE OWN_PREFIX "file"  /* although it looks like a directory's marker */
#define CRC32C OWN_PREFIX "crc32c" /* in hexadecimal, where it was known before the object began */
#define SIZE OWN_PREFIX "size"     /* of the bytes that have that CRC */

/* Where names must be identifiers, drover's own have an underscore for the hyphen. Any other that is none, or that
 * could be mistaken, starts with ESCAPED and has _XX for each byte that is no letter or digit. */
#define OWN_IDENTIFIER "drover_"
#define ESCAPED "escaped_"

static gboolean needs_escape(const DrvObjectProvider *provider, const char *name)
{
    if (!*name || g_ascii_isdigit(*name) || name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_")])
        return TRUE;
    return g_str_has_prefix(name, OWN_IDENTIFIER) || g_str_has_prefix(name, ESCAPED) ||
           g_strcmp0(name, provider->directory_note) == 0;
}

/* The header for a name in the user's metadata. */
static char *header_for(const DrvObjectProvider *provider, const char *name)
{
    if (!provider->has_identifier_names || !needs_escape(provider, name))
        return g_strconcat(provider->metadata_prefix, name, NULL);
    if (g_str_has_prefix(name, OWN_PREFIX))
        return g_strconcat(provider->metadata_prefix, OWN_IDENTIFIER, name + strlen(OWN_PREFIX), NULL);
    GString *header = g_string_append(g_string_new(provider->metadata_prefix), ESCAPED);
    for (const char *c = name; *c; c++)
        g_string_append_printf(header, g_ascii_isalnum(*c) ? "%c" : "_%02x", (guchar)*c);
    return g_string_free(header, FALSE);
}

/* The other way, for what follows the provider's prefix. */
static char *name_in(const DrvObjectProvider *provider, const char *stored)
{
    if (provider->has_identifier_names && g_str_has_prefix(stored, OWN_IDENTIFIER))
        return g_strconcat(OWN_PREFIX, stored + strlen(OWN_IDENTIFIER), NULL);
    if (!provider->has_identifier_names || !g_str_has_prefix(stored, ESCAPED))
        return g_strdup(stored);
    g_autofree char *encoded = g_strdelimit(g_strdup(stored + strlen(ESCAPED)), "_", '%');
    g_autofree char *name = g_uri_unescape_string(encoded, NULL);
    /* It may become a header elsewhere. */
    gboolean is_token = name && *name && !name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "!#$%&'*+-.^_`|~")];
    return g_strdup(is_token ? name : stored);
}

/* Whether a header that is not in the user's metadata goes with a copy. */
static gboolean is_copied(const char *header, const char *value)
{
    static const char *const standard[] = {"cache-control",
                                           "content-disposition",
                                           "content-encoding",
                                           "content-language",
                                           "content-type",
                                           "expires",
                                           NULL};

    if (!*value || g_str_equal(value, "aws-chunked")) /* which tells how it was sent, and not what it is */
        return FALSE;
    return g_strv_contains(standard, header);
}

/* The name that a header has in the text of storage/metadata.h; or NULL if it does not go with a copy. */
static char *copied_name(const DrvObjectProvider *provider, const char *header, const char *value)
{
    if (g_str_has_prefix(header, provider->metadata_prefix)) {
        g_autofree char *name = name_in(provider, header + strlen(provider->metadata_prefix));
        return g_str_has_prefix(name, OWN_PREFIX) ? NULL : g_strconcat(DRV_METADATA_USER_PREFIX, name, NULL);
    }
    if (provider->is_made_up && provider->is_made_up(header, value))
        return NULL;
    return is_copied(header, value) ? g_strdup(header) : NULL;
}

/* The other way. The text may come from a journal, so it is screened again. */
static char *copied_header(const DrvObjectProvider *provider, const char *name, const char *value)
{
    if (!g_str_has_prefix(name, DRV_METADATA_USER_PREFIX))
        return is_copied(name, value) ? g_strdup(name) : NULL;
    name += strlen(DRV_METADATA_USER_PREFIX);
    return g_str_has_prefix(name, OWN_PREFIX) ? NULL : header_for(provider, name);
}

char *drv_object_metadata_of(const DrvBucket *self, const DrvHttpReply *reply)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < reply->headers->len; i += 2) {
        const char *value = reply->headers->pdata[i + 1];
        g_autofree char *name = copied_name(self->provider, reply->headers->pdata[i], value);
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
    const DrvObjectProvider *provider;
} Target;

static gboolean add_header(const char *name, GBytes *value, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Target *target = data;
    g_autofree char *text = g_strndup(g_bytes_get_data(value, NULL) ?: "", g_bytes_get_size(value));
    g_autofree char *allowed = copied_header(target->provider, name, text);

    if (allowed && !has_header(target->headers, allowed))
        drv_pairs_add(target->headers, allowed, text);
    return TRUE;
}

static void add_note(const Target *target, const char *name, const char *value)
{
    g_autofree char *header = value ? header_for(target->provider, name) : NULL;

    drv_pairs_add(target->headers, header, value);
}

static const char *find_note(const DrvObjectProvider *provider, const DrvHttpReply *reply, const char *name)
{
    g_autofree char *header = header_for(provider, name);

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
    return spec->class_name && *spec->class_name ? spec->class_name : self->storage_class;
}

void drv_object_describe(const DrvBucket *self, GPtrArray *headers, const DrvWriteSpec *spec)
{
    const DrvObjectProvider *provider = self->provider;
    const DrvAttributes *attributes = &spec->attributes;
    Target target = {headers, provider};
    g_autofree char *crc =
        spec->has_crc && provider->crc_kind != DRV_CRC32C ? g_strdup_printf("%08x", spec->crc) : NULL;
    g_autofree char *size =
        crc && provider->keeps_notes_on_append ? g_strdup_printf("%" G_GUINT64_FORMAT, spec->size) : NULL;
    guint64 magnitude = attributes->mtime < 0 ? -(guint64)attributes->mtime : (guint64)attributes->mtime;
    char mtime[32];

    g_snprintf(mtime, sizeof mtime, "%s%" G_GUINT64_FORMAT ".%09u", attributes->mtime < 0 ? "-" : "",
               magnitude / DRV_NS_PER_SECOND, (guint)(magnitude % DRV_NS_PER_SECOND));
    add_note(&target, MTIME, attributes->has_mtime ? mtime : NULL); /* first, so that it wins over the source's */
    add_note(&target, CRC32C, crc);
    add_note(&target, SIZE, size);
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

gboolean drv_object_noted_crc(const DrvObjectProvider *provider, const DrvHttpReply *reply, guint32 *crc)
{
    const char *text = provider->crc_kind == DRV_CRC32C ? NULL : find_note(provider, reply, CRC32C);
    guint64 value = 0;

    if (!text || !g_ascii_string_to_unsigned(text, 16, 0, G_MAXUINT32, &value, NULL))
        return FALSE;
    if (provider->keeps_notes_on_append &&
        g_strcmp0(find_note(provider, reply, SIZE), drv_http_header(reply, "content-length")) != 0)
        return FALSE;
    *crc = (guint32)value;
    return TRUE;
}

gboolean drv_object_is_marker(const DrvBucket *self, const DrvHttpReply *reply)
{
    const DrvObjectProvider *provider = self->provider;

    if (drv_reply_length(reply) > 0)
        return FALSE;
    if (!provider->directory_note)
        return !find_note(provider, reply, IS_FILE);
    g_autofree char *header = g_strconcat(provider->metadata_prefix, provider->directory_note, NULL);
    return g_ascii_strcasecmp(drv_http_header(reply, header) ?: "", "true") == 0;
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

    return reply ? g_strdup(find_note(((DrvBucket *)storage)->provider, reply, STAMP)) : NULL;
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

    return reply && (parse_mtime(find_note(((DrvBucket *)storage)->provider, reply, MTIME) ?: "", mtime) ||
                     drv_fail(error, DRV_ERROR_UNSUPPORTED, "the object has no recorded mtime"));
}
