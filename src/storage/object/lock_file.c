/* A lock file is a create-only object that its holder writes again as a heartbeat. Its age is taken from the store's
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
    drv_object_describe(self->bucket, call.headers, &(DrvWriteSpec){0});
    return drv_bucket_do(self->bucket, &call, error);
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
    const char *etag =
        reply && self->bucket->provider->has_conditional_overwrite ? drv_http_header(reply, "etag") : NULL;
    if (reply && !put(self, "if-match", etag, &local) && drv_error_is(local, DRV_ERROR_UNSUPPORTED)) {
        g_clear_error(&local);
        put(self, NULL, NULL, &local);
    }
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

static gboolean put_if_absent(const LockFile *self, GError **error)
{
    return put(self, self->bucket->provider->create_only[0], self->bucket->provider->create_only[1], error);
}

static gboolean create(LockFile *self, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (put_if_absent(self, &local) || (drv_error_is(local, DRV_ERROR_UNSUPPORTED) && put(self, NULL, NULL, NULL))) {
        if (!atomic_exchange(&self->bucket->tested_create_only, TRUE) && (local || put_if_absent(self, NULL)))
            drv_warn(
                "%s ignores create-only writes, so a lock there cannot keep out a run that starts at the same moment",
                self->bucket->base.url);
        return TRUE;
    }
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
