/* The calls of one request each, and the table of operations. */
#include "storage/object/private.h"

#include "base/path.h"
#include "base/units.h"
#include "base/xml.h"
#include "checksum/digest.h"
#include "storage/object/integrity.h"
#include "storage/object/metadata.h"
#include "storage/object/payload.h"

char *drv_s3_prefix(const char *path)
{
    return g_strconcat(drv_s3_key(path), *drv_s3_key(path) ? "/" : "", NULL);
}

void drv_s3_pin(DrvS3Call *call, const char *header, const DrvEntry *entry)
{
    g_autofree char *quoted = *entry->version ? g_strconcat("\"", entry->version, "\"", NULL) : NULL;

    drv_pairs_add(call->headers, header, quoted);
}

gboolean drv_s3_fail_pinned(const DrvS3Call *call, GError **local, GError **error)
{
    gboolean vanished = call->status == 404 && (!*call->code || g_str_equal(call->code, "NoSuchKey"));

    return vanished || call->status == 412 ? drv_reader_fail_changed(vanished, error) : drv_propagate(error, local);
}

DrvHttpReply *drv_s3_head(DrvS3 *self, const DrvEntry *entry, guint part, GError **error)
{
    g_auto(DrvS3Call) call = drv_s3_call("HEAD", drv_s3_key(entry->path));
    g_autofree char *number = part ? g_strdup_printf("%u", part) : NULL;
    g_autoptr(GError) local = NULL;

    drv_pairs_add(call.query, "partNumber", number);
    drv_pairs_add(call.headers, "x-amz-checksum-mode", part ? NULL : "ENABLED");
    drv_pairs_add_all(call.headers, self->client.settings.key_headers);
    drv_s3_pin(&call, "if-match", entry);
    DrvHttpReply *reply = drv_s3_send(&self->client, &call, &local);
    if (!reply && call.status == 404 && !*entry->version)
        drv_error_set(error, DRV_ERROR_NOT_FOUND, "No such file or directory");
    else if (!reply)
        drv_s3_fail_pinned(&call, &local, error);
    return reply;
}

void drv_s3_describe(const DrvS3 *self, DrvS3Call *call, const DrvWriteSpec *spec)
{
    static const char *const classes[][2] = {
        [DRV_CLASS_STANDARD] = {"STANDARD", "Standard"},
        [DRV_CLASS_INFREQUENT] = {"STANDARD_IA", "IA"},
        [DRV_CLASS_ARCHIVE] = {"GLACIER", "Archive"},
        [DRV_CLASS_COLD_ARCHIVE] = {"DEEP_ARCHIVE", "ColdArchive"},
    };
    const DrvAttributes *attributes = &spec->attributes;
    gboolean is_oss = self->client.settings.is_oss;
    g_autofree char *crc = is_oss && spec->has_crc ? g_strdup_printf("%08x", spec->crc) : NULL;
    guint64 magnitude = attributes->mtime < 0 ? -(guint64)attributes->mtime : (guint64)attributes->mtime;
    char mtime[32];

    g_snprintf(mtime, sizeof mtime, "%s%" G_GUINT64_FORMAT ".%09u", attributes->mtime < 0 ? "-" : "",
               magnitude / DRV_NS_PER_SECOND, (guint)(magnitude % DRV_NS_PER_SECOND));
    drv_pairs_add(call->headers, DRV_S3_MTIME_HEADER, attributes->has_mtime ? mtime : NULL);
    drv_pairs_add(call->headers, DRV_OSS_CRC_HEADER, crc);
    drv_pairs_add(call->headers, "x-amz-storage-class", classes[spec->storage_class][is_oss]);
    drv_s3_add_metadata(call, spec);
    drv_pairs_add_all(call->headers, self->client.settings.create_headers);
}

void drv_s3_set_xml(DrvS3Call *call, const char *xml)
{
    DrvDigestValue md5 = drv_digest_of(DRV_DIGEST_MD5, xml, strlen(xml));
    g_autofree char *encoded = g_base64_encode(md5.bytes, md5.length);

    drv_pairs_add(call->headers, "content-md5", encoded);
    drv_pairs_add(call->headers, "content-type", "application/xml");
    call->body = (DrvHttpBody){.data = xml, .length = strlen(xml)};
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

static gboolean s3_recorded_mtime(DrvStorage *storage, const DrvEntry *entry, gint64 *mtime, GError **error)
{
    g_autoptr(DrvHttpReply) reply = drv_s3_head((DrvS3 *)storage, entry, 0, error);
    const char *header = ((DrvS3 *)storage)->client.settings.is_oss ? DRV_OSS_MTIME_HEADER : DRV_S3_MTIME_HEADER;

    return reply && (parse_mtime(drv_http_header(reply, header) ?: "", mtime) ||
                     drv_fail(error, DRV_ERROR_UNSUPPORTED, "the object has no recorded mtime"));
}

static gboolean s3_checksum(DrvStorage *storage, const DrvEntry *entry, guint32 *crc, GError **error)
{
    g_autoptr(DrvHttpReply) reply = drv_s3_head((DrvS3 *)storage, entry, 0, error);
    g_autoptr(DrvIntegrity) integrity = reply ? drv_integrity_new(reply, entry->size, FALSE) : NULL;
    const char *noted = reply ? drv_http_header(reply, DRV_OSS_CRC_HEADER) : NULL;
    guint64 value = 0;

    if (noted && g_ascii_string_to_unsigned(noted, 16, 0, G_MAXUINT32, &value, NULL)) {
        *crc = (guint32)value;
        return TRUE;
    }
    return reply && ((integrity && drv_integrity_crc32c(integrity, crc)) ||
                     drv_fail(error, DRV_ERROR_UNSUPPORTED, "the object has no CRC32C"));
}

static gboolean s3_mkdir(DrvStorage *storage, const char *path, G_GNUC_UNUSED guint32 mode, GError **error)
{
    g_autofree char *marker = drv_s3_prefix(path);
    g_auto(DrvS3Call) call = drv_s3_call("PUT", marker);

    drv_pairs_add(call.headers, "content-type", "application/x-directory");
    drv_pairs_add_all(call.headers, ((DrvS3 *)storage)->client.settings.create_headers);
    return !*marker || drv_s3_do(&((DrvS3 *)storage)->client, &call, error);
}

static gboolean s3_remove(DrvStorage *storage, const char *path, DrvEntryType type, GError **error)
{
    g_autofree char *key = type == DRV_ENTRY_DIRECTORY ? drv_s3_prefix(path) : g_strdup(drv_s3_key(path));
    g_auto(DrvS3Call) call = drv_s3_call("DELETE", key);
    g_autoptr(GError) local = NULL;

    if (!*key)
        return drv_fail(error, DRV_ERROR_DENIED, "drover removes no buckets");
    return drv_s3_do(&((DrvS3 *)storage)->client, &call, &local) || drv_error_is(local, DRV_ERROR_NOT_FOUND) ||
           drv_propagate(error, &local);
}

gboolean drv_s3_withdraw(DrvS3 *self, const char *path, GError **error)
{
    DRV_GRACE_SCOPE();
    return s3_remove(&self->base, path, DRV_ENTRY_FILE, error);
}

static gboolean fits_xml(const char *key)
{
    for (const char *c = key; *c; c++) {
        if ((guchar)*c < ' ')
            return FALSE;
    }
    return g_utf8_validate(key, -1, NULL) && !strstr(key, "\xef\xbf\xbe") && !strstr(key, "\xef\xbf\xbf");
}

static void on_deletion(const char *parent, const char *name, const char *text, gpointer deleted)
{
    if (g_str_equal(parent, "Deleted") && g_str_equal(name, "Key"))
        g_hash_table_add(deleted, g_strdup(text));
}

static gboolean parse_deletions(const DrvHttpReply *reply, gpointer deleted, GError **error)
{
    return drv_xml_scan(reply->body->str, reply->body->len, "DeleteResult", on_deletion, deleted, error);
}

/* A key that the batch does not confirm is deleted by itself, which retries it or finds out why not. */
static void s3_remove_files(DrvStorage *storage, const char *const *paths, guint count, GError **errors)
{
    g_autoptr(GString) xml = g_string_new("<Delete>");
    g_autoptr(GHashTable) deleted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(DrvS3Call) call = drv_s3_call("POST", "");
    g_autoptr(GError) failure = NULL;

    for (guint i = 0; i < count; i++) {
        if (fits_xml(drv_s3_key(paths[i]))) {
            drv_xml_append(g_string_append(xml, "<Object>"), "Key", drv_s3_key(paths[i]));
            g_string_append(xml, "</Object>");
        }
    }
    g_string_append(xml, "</Delete>");
    drv_pairs_add(call.query, "delete", "");
    drv_s3_set_xml(&call, xml->str);
    call.parse = parse_deletions;
    call.data = deleted;
    if (count > 1)
        drv_s3_do(&((DrvS3 *)storage)->client, &call, &failure);

    for (guint i = 0; i < count; i++) {
        if (drv_error_is(failure, DRV_ERROR_UNREACHABLE))
            errors[i] = g_error_copy(failure);
        else if (!g_hash_table_contains(deleted, drv_s3_key(paths[i])))
            s3_remove(storage, paths[i], DRV_ENTRY_FILE, &errors[i]);
    }
}

void drv_s3_copy_from(const DrvS3 *self, DrvS3Call *call, const DrvEntry *source)
{
    const DrvS3Settings *settings = &self->client.settings;
    g_autofree char *path = drv_sigv4_path(source->path);
    g_autofree char *origin = g_strconcat("/", settings->bucket, path, NULL);

    drv_pairs_add(call->headers, "x-amz-copy-source", origin);
    drv_s3_pin(call, "x-amz-copy-source-if-match", source);
    for (guint i = 0; i < settings->key_headers->len; i += 2) {
        g_autofree char *name =
            g_strconcat("x-amz-copy-source-", (char *)settings->key_headers->pdata[i] + strlen("x-amz-"), NULL);
        drv_pairs_add(call->headers, name, settings->key_headers->pdata[i + 1]);
    }
}

typedef enum { COPY_EQUAL, COPY_DAMAGED, COPY_UNCHECKED } CopyCheck;

/* `reported` is the CRC32C in the reply to the copy, or NULL. */
static CopyCheck check_crc32c(DrvS3 *self, const DrvEntry *copy, const char *reported, guint32 expected)
{
    guint32 crc = 0;

    if (!drv_s3_decode_crc(reported, &crc) && !s3_checksum(&self->base, copy, &crc, NULL))
        return COPY_UNCHECKED;
    return crc == expected ? COPY_EQUAL : COPY_DAMAGED;
}

/* On OSS the CRC32C is only metadata, which a copy takes along whatever its bytes are. */
static CopyCheck check_crc64(DrvS3 *self, const DrvEntry *copy, DrvS3 *from, const DrvEntry *source)
{
    g_autoptr(DrvHttpReply) theirs = drv_s3_head(from, source, 0, NULL);
    g_autoptr(DrvHttpReply) ours = theirs ? drv_s3_head(self, copy, 0, NULL) : NULL;
    guint64 crcs[2];

    if (!ours || !drv_oss_crc64(theirs, &crcs[0]) || !drv_oss_crc64(ours, &crcs[1]))
        return COPY_UNCHECKED;
    return crcs[0] == crcs[1] ? COPY_EQUAL : COPY_DAMAGED;
}

/* The copy keeps the source's metadata: when told to replace that, MinIO drops the CRC. */
static gboolean s3_copy(DrvStorage *storage, DrvStorage *from, const DrvEntry *source, guint32 crc, const char *path,
                        GError **error)
{
    DrvS3 *self = (DrvS3 *)storage;
    g_auto(DrvS3Call) call = drv_s3_call("PUT", drv_s3_key(path));
    g_autoptr(GError) local = NULL;
    const DrvEntry copy = {.path = path, .size = source->size, .version = ""};

    if (source->size > self->client.settings.copy_limit)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the object is too large to copy in one call");
    drv_s3_copy_from((DrvS3 *)from, &call, source);
    drv_pairs_add_all(call.headers, self->client.settings.create_headers);
    drv_pairs_add(call.headers, "x-amz-checksum-algorithm", "CRC32C");
    g_autoptr(GHashTable) fields = drv_s3_send_for_fields(&self->client, &call, "CopyObjectResult", &local);
    if (!fields) {
        if (call.status == 400 || call.status == 403)
            drv_error_recode(&local, DRV_ERROR_UNSUPPORTED);
        return drv_s3_fail_pinned(&call, &local, error);
    }
    CopyCheck check = check_crc32c(self, &copy, g_hash_table_lookup(fields, "ChecksumCRC32C"), crc);
    if (check == COPY_EQUAL && self->client.settings.is_oss)
        check = check_crc64(self, &copy, (DrvS3 *)from, source);
    if (check == COPY_EQUAL)
        return TRUE;
    /* The old object is gone by now, so only a copy that is known to be damaged is removed. */
    if (check == COPY_DAMAGED && !drv_s3_withdraw(self, path, error))
        return FALSE;
    return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the store's own copy %s",
                    check == COPY_DAMAGED ? "has another checksum" : "could not be checked");
}

static gboolean s3_copies_from(DrvStorage *storage, DrvStorage *from)
{
    const DrvS3Settings *ours = &((DrvS3 *)storage)->client.settings, *theirs = &((DrvS3 *)from)->client.settings;

    return ours->is_oss == theirs->is_oss && g_strcmp0(ours->host, theirs->host) == 0;
}

static gboolean s3_share(DrvStorage *storage, DrvSharing *sharing, GError **error)
{
    return drv_s3_client_share(&((DrvS3 *)storage)->client, sharing, error);
}

static GStrv s3_identify(DrvStorage *storage, const char *path)
{
    const DrvS3Settings *settings = &((DrvS3 *)storage)->client.settings;
    /* An OSS bucket has several endpoints, and its name is unique in the whole cloud. */
    const char *host = settings->is_oss ? "oss" : settings->host;
    g_autofree char *bucket = g_strconcat("s3:", host ?: "", ":", settings->bucket, NULL);

    return drv_storage_one_name(drv_path_join(bucket, drv_s3_key(path)));
}

static void s3_free(DrvStorage *storage)
{
    drv_s3_client_clear(&((DrvS3 *)storage)->client);
}

static DrvCaps s3_caps_at(DrvStorage *storage, G_GNUC_UNUSED const char *path)
{
    const DrvS3 *self = (DrvS3 *)storage;
    DrvCaps caps = storage->ops->caps;

    if (self->client.settings.is_oss)
        caps |= DRV_CAP_NOTES_CRC;
    if (self->client.settings.create_headers->len > 0)
        caps |= DRV_CAP_ENCRYPTS;
    if (self->ignores_md5)
        caps |= DRV_CAP_UNCHECKED_WRITES;
    return caps;
}

static const DrvStorageOps s3_ops = {
    .caps = DRV_CAP_SERVER_COPY | DRV_CAP_CHECKSUM | DRV_CAP_DIRECT_WRITE | DRV_CAP_STORAGE_CLASSES |
            DRV_CAP_SHARED_PARTS | DRV_CAP_METADATA,
    .part_size = 8 * DRV_MIB,
    .time_resolution = 1,
    .remove_batch = 1000,
    .stat = drv_s3_stat,
    .list = drv_s3_list,
    .mkdir = s3_mkdir,
    .remove = s3_remove,
    .open = drv_s3_open,
    .create = drv_s3_create,
    .resume = drv_s3_resume,
    .join = drv_s3_join,
    .discard = drv_s3_discard,
    .create_lock_file = drv_s3_claim,
    .read_lock_file = drv_s3_probe,
    .diagnostics = &drv_s3_diagnostics,
    .identify = s3_identify,
    .share = s3_share,
    .free = s3_free,
    .copy = s3_copy,
    .copies_from = s3_copies_from,
    .checksum = s3_checksum,
    .caps_at = s3_caps_at,
    .abort_idle = drv_s3_abort_idle,
    .remove_files = s3_remove_files,
    .recorded_mtime = s3_recorded_mtime,
    .is_stale_prefix = drv_s3_is_stale_prefix,
    .metadata = drv_s3_metadata,
    .source_stamp = drv_s3_source_stamp,
};

DrvStorage *drv_s3_new(const char *scheme, const char *bucket, DrvConf *conf, GError **error)
{
    gboolean is_oss = g_str_equal(scheme, "oss");
    gsize length = is_oss ? strcspn(bucket, ".") : strlen(bucket);

    if (!g_ascii_isalnum(*bucket) || strspn(bucket, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._") < length) {
        drv_error_set(error, DRV_ERROR_USAGE, "\"%s\" is not the name of a bucket", bucket);
        drv_error_set_hint(error, "write %s://BUCKET/PATH; the endpoint goes in %s", scheme,
                           is_oss ? "fs.oss.endpoint or OSS_ENDPOINT" : "fs.s3a.endpoint or AWS_ENDPOINT_URL");
        return NULL;
    }
    DrvS3 *self = g_new0(DrvS3, 1);
    g_autoptr(DrvStorage) storage = &self->base;
    self->base = (DrvStorage){.ops = &s3_ops, .url = g_strconcat(scheme, "://", bucket, NULL)};
    return drv_s3_client_init(&self->client, is_oss, bucket, conf, error) ? g_steal_pointer(&storage) : NULL;
}
