/* The calls of one request each, and the table of operations. */
#include "storage/object/request.h"

#include "base/path.h"
#include "base/units.h"

char *drv_object_prefix(const char *path)
{
    return g_strconcat(drv_object_key(path), *drv_object_key(path) ? "/" : "", NULL);
}

DrvHttpReply *drv_bucket_head(DrvBucket *self, const DrvEntry *entry, guint part, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("HEAD", drv_object_key(entry->path));
    g_autofree char *number = part ? g_strdup_printf("%u", part) : NULL;
    g_autoptr(GError) local = NULL;

    drv_pairs_add(call.query, "partNumber", number);
    drv_pairs_add(call.headers, self->provider->ask_for_checksum[0], part ? NULL : self->provider->ask_for_checksum[1]);
    drv_pairs_add_all(call.headers, self->key_headers);
    drv_object_call_pin(&call, "if-match", entry);
    DrvHttpReply *reply = drv_bucket_send(self, &call, &local);
    if (!reply && call.status == 404 && !*entry->version && !drv_error_is(local, DRV_ERROR_UNREACHABLE))
        drv_error_set(error, DRV_ERROR_NOT_FOUND, "No such file or directory");
    else if (!reply)
        drv_object_call_fail_pinned(&call, &local, error);
    return reply;
}

static gboolean bucket_checksum(DrvStorage *storage, const DrvEntry *entry, guint32 *crc, GError **error)
{
    g_auto(DrvObjectFacts) facts = {0};

    if (entry->has_listed_crc && (entry->flags & DRV_IS_COMPARED)) {
        *crc = entry->listed_crc;
        return TRUE;
    }
    if (!drv_bucket_get_facts((DrvBucket *)storage, entry, &facts, error))
        return FALSE;
    if (!facts.has_crc)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the object has no CRC32C");
    *crc = facts.crc;
    return TRUE;
}

gboolean drv_bucket_remove_key(DrvBucket *self, const char *key, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("DELETE", key);
    g_autoptr(GError) local = NULL;

    return drv_bucket_do(self, &call, &local) || drv_error_is(local, DRV_ERROR_NOT_FOUND) ||
           drv_propagate(error, &local);
}

static gboolean bucket_remove(DrvStorage *storage, const char *path, DrvEntryType type, GError **error)
{
    DrvBucket *self = (DrvBucket *)storage;

    if (!*drv_object_key(path))
        return drv_fail(error, DRV_ERROR_DENIED, "drover removes no buckets");
    if (type == DRV_ENTRY_DIRECTORY)
        return drv_bucket_remove_directory(self, path, error);
    return drv_bucket_remove_key(self, drv_object_key(path), error);
}

gboolean drv_bucket_withdraw(DrvBucket *self, const char *path, GError **error)
{
    DRV_GRACE_SCOPE();
    return bucket_remove(&self->base, path, DRV_ENTRY_FILE, error);
}

/* A key that the batch does not confirm is deleted by itself, which retries it or finds out why not. */
static void bucket_remove_files(DrvStorage *storage, const char *const *paths, guint count, GError **errors)
{
    DrvBucket *self = (DrvBucket *)storage;
    g_autoptr(GHashTable) deleted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GError) failure = NULL;

    if (count > 1)
        drv_bucket_remove_many(self, paths, count, deleted, &failure);
    for (guint i = 0; i < count; i++) {
        if (drv_error_is(failure, DRV_ERROR_UNREACHABLE))
            errors[i] = g_error_copy(failure);
        else if (!g_hash_table_contains(deleted, drv_object_key(paths[i])))
            bucket_remove(storage, paths[i], DRV_ENTRY_FILE, &errors[i]);
    }
}

typedef enum { COPY_EQUAL, COPY_DAMAGED, COPY_UNCHECKED } CopyCheck;

/* `reported` is the CRC32C in the reply to the copy, or -1. */
static CopyCheck check_crc32c(DrvBucket *self, const DrvEntry *copy, gint64 reported, guint32 expected)
{
    guint32 crc = (guint32)reported;

    if (reported < 0 && !bucket_checksum(&self->base, copy, &crc, NULL))
        return COPY_UNCHECKED;
    return crc == expected ? COPY_EQUAL : COPY_DAMAGED;
}

/* A CRC32C that is only noted in the metadata goes with a copy whatever its bytes are. */
static CopyCheck check_own_crc(DrvBucket *self, const DrvEntry *copy, DrvBucket *from, const DrvEntry *source)
{
    g_autoptr(DrvHttpReply) theirs = drv_bucket_head(from, source, 0, NULL);
    g_autoptr(DrvHttpReply) ours = theirs ? drv_bucket_head(self, copy, 0, NULL) : NULL;
    guint64 crcs[2];

    if (!ours || !self->provider->reply_crc(theirs, &crcs[0]) || !self->provider->reply_crc(ours, &crcs[1]))
        return COPY_UNCHECKED;
    return crcs[0] == crcs[1] ? COPY_EQUAL : COPY_DAMAGED;
}

/* MinIO answers a copy with no CRC32C, but with an MD5 of the bytes that it has written. */
static gboolean has_same_md5(const DrvBucket *self, const DrvBucket *from, const char *etag, const DrvEntry *source)
{
    if (!self->etag_is_md5 || self->has_opaque_etags || from->has_opaque_etags)
        return FALSE;
    return strlen(etag) == 32 && strspn(etag, "0123456789abcdef") == 32 && g_str_equal(etag, source->version);
}

static gboolean bucket_copy(DrvStorage *storage, DrvStorage *from, const DrvEntry *source, guint32 crc,
                            const DrvWriteSpec *spec, GError **error)
{
    DrvBucket *self = (DrvBucket *)storage;
    gint64 reported = -1;
    const DrvEntry copy = {.path = spec->path, .size = source->size, .version = ""};
    DrvPublished own_result = {0};
    DrvWriteSpec asked = *spec;

    if (source->size > self->copy_limit)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the object is too large to copy in one call");
    if (!drv_bucket_check_new_path(self, spec->path, error))
        return FALSE;
    asked.published = spec->published ?: &own_result;
    if (!self->provider->api->copy(self, (DrvBucket *)from, source, &asked, &reported, error))
        return FALSE;
    CopyCheck check = reported < 0 && has_same_md5(self, (DrvBucket *)from, asked.published->version, source)
                          ? COPY_EQUAL
                          : check_crc32c(self, &copy, reported, crc);
    if (check == COPY_EQUAL && self->provider->crc_kind != DRV_CRC32C)
        check = check_own_crc(self, &copy, (DrvBucket *)from, source);
    if (check == COPY_EQUAL)
        return TRUE;
    /* The old object is gone by now, so only a copy that is known to be damaged is removed. */
    if (check == COPY_DAMAGED && !drv_bucket_withdraw(self, spec->path, error))
        return FALSE;
    return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the store's own copy %s",
                    check == COPY_DAMAGED ? "has another checksum" : "could not be checked");
}

static gboolean bucket_copies_from(DrvStorage *storage, DrvStorage *from)
{
    const DrvBucket *ours = (DrvBucket *)storage, *theirs = (DrvBucket *)from;

    return ours->provider == theirs->provider && ours->provider->api->copy && g_strcmp0(ours->host, theirs->host) == 0;
}

static GStrv bucket_identify(DrvStorage *storage, const char *path)
{
    const DrvBucket *self = (DrvBucket *)storage;
    const char *account = drv_bucket_option(self, DRV_OPTION_ACCOUNT);
    g_autofree char *bucket = g_strconcat("s3:", self->provider->cloud ?: self->host ?: "", ":", self->name, account ? "@" : NULL, account, NULL);

    return drv_storage_one_name(drv_path_join(bucket, drv_object_key(path)));
}

static void bucket_free(DrvStorage *storage)
{
    DrvBucket *self = (DrvBucket *)storage;

    g_free(self->name);
    g_free(self->host);
    g_free(self->ca_file);
    g_strfreev(self->credential_stores);
    g_hash_table_unref(self->options);
    g_ptr_array_unref(self->common_headers);
    g_ptr_array_unref(self->key_headers);
    g_ptr_array_unref(self->create_headers);
    g_clear_pointer(&self->http, drv_http_free);
    drv_head_cache_clear(&self->heads);
    drv_credentials_clear(&self->credentials);
}

static DrvCaps bucket_caps_at(DrvStorage *storage, G_GNUC_UNUSED const char *path)
{
    DrvBucket *self = (DrvBucket *)storage;
    DrvCaps caps = storage->ops->caps;

    if (!self->provider->add_crc)
        caps |= DRV_CAP_NOTES_CRC;
    if (!self->provider->api->copy)
        caps &= ~DRV_CAP_SERVER_COPY;
    if (drv_bucket_has_namespace(self))
        caps |= DRV_CAP_DIRECTORIES | DRV_CAP_RENAME | DRV_CAP_ACCESS_CONTROL;
    if (self->allows_record)
        caps |= DRV_CAP_COPY_RECORD;
    if (self->encrypts)
        caps |= DRV_CAP_ENCRYPTS;
    if (self->ignores_md5)
        caps |= DRV_CAP_UNCHECKED_WRITES;
    return caps;
}

static const DrvStorageOps bucket_ops = {
    .caps = DRV_CAP_SERVER_COPY | DRV_CAP_CHECKSUM | DRV_CAP_DIRECT_WRITE | DRV_CAP_STORAGE_CLASSES |
            DRV_CAP_SHARED_PARTS | DRV_CAP_METADATA | DRV_CAP_RACY_CREATE,
    .part_size = 8 * DRV_MIB,
    .time_resolution = 1,
    .remove_batch = 1000,
    .stat = drv_bucket_stat,
    .stat_file = drv_bucket_stat_file,
    .list = drv_bucket_list,
    .mkdir = drv_bucket_mkdir,
    .remove = bucket_remove,
    .open = drv_bucket_open,
    .create = drv_bucket_create,
    .resume = drv_bucket_resume,
    .join = drv_bucket_join,
    .discard = drv_bucket_discard,
    .create_lock_file = drv_bucket_create_lock_file,
    .read_lock_file = drv_bucket_read_lock_file,
    .diagnostics = &drv_bucket_diagnostics,
    .cluster = &drv_bucket_access_ops,
    .identify = bucket_identify,
    .share = drv_bucket_share,
    .free = bucket_free,
    .rename = drv_bucket_rename,
    .copy = bucket_copy,
    .copies_from = bucket_copies_from,
    .checksum = bucket_checksum,
    .caps_at = bucket_caps_at,
    .abort_idle = drv_bucket_abort_idle,
    .remove_files = bucket_remove_files,
    .recorded_mtime = drv_bucket_recorded_mtime,
    .is_stale_prefix = drv_bucket_is_stale_prefix,
    .cache_listings = drv_bucket_cache_listings,
    .remove_unchanged = drv_bucket_remove_unchanged,
    .export_keys = drv_bucket_export_keys,
    .import_keys = drv_bucket_import_keys,
    .metadata = drv_bucket_metadata,
    .class_name = drv_bucket_class_name,
    .source_stamp = drv_bucket_source_stamp,
};

DrvStorage *drv_bucket_new(const DrvObjectProvider *provider, const char *scheme, const char *authority, DrvConf *conf,
                           GError **error)
{
    DrvBucket *self = g_new0(DrvBucket, 1);
    g_autoptr(DrvStorage) storage = &self->base;

    self->base = (DrvStorage){
        .ops = &bucket_ops, .url = g_strconcat(scheme, "://", authority, NULL), .conf = drv_conf_ref(conf)};
    self->provider = provider;
    return drv_bucket_configure(self, authority, error) ? g_steal_pointer(&storage) : NULL;
}
