/* A lock file is a new object that its holder writes again as a heartbeat. Its age is taken from the store's
 * own clock. The body has three lines: the holder, a nonce, and the lease in seconds. */
#include "storage/object/request.h"

#define MAX_LEASE 86400

typedef struct {
    DrvLockFile base;
    DrvBucket *bucket;
    char *path, *body;
} LockFile;

static DrvHttpReply *get(DrvBucket *bucket, const char *path, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("GET", drv_object_key(path));

    call.is_urgent = TRUE;
    drv_pairs_add_all(call.headers, bucket->key_headers);
    return drv_bucket_send(bucket, &call, error);
}

static gboolean put(const LockFile *self, const char *condition, const char *value, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("PUT", drv_object_key(self->path));

    call.is_urgent = TRUE;
    drv_object_call_set_text(&call, self->body);
    drv_pairs_add(call.headers, condition, value);
    drv_object_describe(self->bucket, call.headers, &(DrvWriteSpec){.path = self->path});
    return drv_bucket_do(self->bucket, &call, error);
}

/* Ceph and Spaces compare If-Match with an ETag that has no quotes, and so refuse the standard form. */
static gboolean put_if_unchanged(const LockFile *self, const char *etag, GError **error)
{
    g_autofree char *bare = drv_bare_etag(etag);
    g_autoptr(GError) local = NULL;

    if (!etag || !self->bucket->provider->has_conditional_overwrite)
        return put(self, NULL, NULL, error);
    if (self->bucket->wants_bare_etags)
        return put(self, "if-match", bare, error);
    if (put(self, "if-match", etag, &local))
        return TRUE;
    if (drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return put(self, NULL, NULL, error);
    if (!drv_error_is(local, DRV_ERROR_CHANGED))
        return drv_propagate(error, &local);
    if (!put(self, "if-match", bare, error))
        return FALSE;
    self->bucket->wants_bare_etags = TRUE;
    return TRUE;
}

/* Where each write makes a new version, a repeated write fails on its own first attempt. */
static gboolean is_rewritten(const LockFile *self, const char *version)
{
    g_autoptr(DrvHttpReply) reply = get(self->bucket, self->path, NULL);

    return reply && g_str_equal(reply->body->str, self->body) &&
           g_strcmp0(drv_reply_version(self->bucket, reply), version) != 0;
}

/* The object is read first, because MinIO lets an If-Match create a key that is gone. For the same reason, a renewal
 * that took so long that a successor may have come between the two requests counts as lost. */
static gboolean lock_file_renew(DrvLockFile *base, GError **error)
{
    const LockFile *self = (LockFile *)base;
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvHttpReply) reply = get(self->bucket, self->path, &local);
    gint64 seen_at = g_get_monotonic_time();

    if (reply && !g_str_equal(reply->body->str, self->body))
        return drv_fail(error, DRV_ERROR_LOCKED, "it was replaced");
    if (reply)
        put_if_unchanged(self, drv_reply_version(self->bucket, reply), &local);
    if (reply && drv_error_is(local, DRV_ERROR_CHANGED) && is_rewritten(self, drv_reply_version(self->bucket, reply)))
        g_clear_error(&local);
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_error_is(local, DRV_ERROR_CHANGED))
        return drv_fail(error, DRV_ERROR_LOCKED, "it was removed");
    if (local)
        return drv_propagate(error, &local);
    return g_get_monotonic_time() - seen_at < base->lease / 2 ||
           drv_fail(error, DRV_ERROR_LOCKED, "it could not be renewed in time");
}

static void lock_file_free(DrvLockFile *base)
{
    LockFile *self = (LockFile *)base;

    g_free(self->path);
    g_free(self->body);
    g_free(self);
}

/* Some stores refuse the condition, and some ignore it, as OSS does in a bucket with versions. So two that create one
 * name at the same moment may both succeed; see DRV_CAP_RACY_CREATE. */
static gboolean create(LockFile *self, GError **error)
{
    const char *const *condition = self->bucket->provider->create_only;
    g_autoptr(DrvHttpReply) before = get(self->bucket, self->path, NULL);
    g_autoptr(GError) local = NULL;

    if (before)
        return drv_fail(error, DRV_ERROR_EXISTS, "it exists");
    if (put(self, condition[0], condition[1], &local))
        return TRUE;
    if (drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return put(self, NULL, NULL, error);
    if (!drv_error_is(local, DRV_ERROR_CHANGED))
        return drv_propagate(error, &local);
    g_autoptr(DrvHttpReply) reply = get(self->bucket, self->path, NULL); /* our own retry can meet our first attempt */
    return (reply && g_str_equal(reply->body->str, self->body)) || drv_fail(error, DRV_ERROR_EXISTS, "it exists");
}

DrvLockFile *drv_bucket_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error)
{
    DRV_GRACE_SCOPE();
    LockFile *self = g_new(LockFile, 1);
    gint64 lease = ((DrvBucket *)storage)->lease;
    g_autofree char *nonce = g_uuid_string_random();

    lease = CLAMP(lease / DRV_SECOND, 2, MAX_LEASE);
    *self = (LockFile){{lease * DRV_SECOND, lock_file_renew, lock_file_free},
                       (DrvBucket *)storage,
                       g_strdup(path),
                       g_strdup_printf("%s\n%s\n%d\n", holder, nonce, (int)lease)};
    if (create(self, error))
        return &self->base;
    lock_file_free(&self->base);
    return NULL;
}

gboolean drv_bucket_read_lock_file(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error)
{
    g_autoptr(DrvHttpReply) reply = get((DrvBucket *)storage, path, error);

    if (!reply)
        return FALSE;
    g_auto(GStrv) lines = g_strsplit(reply->body->str, "\n", 4);
    gint64 lease = g_strv_length(lines) > 2 ? g_ascii_strtoll(lines[2], NULL, 10) : 0;
    gint64 now = drv_http_date(reply, "date"), written = drv_http_date(reply, "last-modified");
    if (now < 0 || written < 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the store gives no times, so the age of a lock is unknown");
    state->holder = g_strndup(lines[0] ?: "", DRV_MAX_HOLDER);
    state->alive = now - written <= CLAMP(lease, 2, MAX_LEASE); /* whole seconds, so this errs on the side of life */
    return TRUE;
}
