/* A claim is a create-only object that its holder writes again as a heartbeat. Its age is taken from the store's own
 * clock. The body has three lines: the holder, a nonce, and the lease in seconds. */
#include "storage/object/private.h"

#include "base/units.h"

#define MAX_LEASE 86400

typedef struct {
    DrvLockFile base;
    DrvS3 *s3;
    char *path, *body;
} Claim;

static DrvHttpReply *get(DrvS3 *s3, const char *path, GError **error)
{
    g_auto(DrvS3Call) call = drv_s3_call("GET", drv_s3_key(path));

    call.is_urgent = TRUE;
    drv_pairs_add_all(call.headers, s3->client.settings.key_headers);
    return drv_s3_send(&s3->client, &call, error);
}

static gboolean put(const Claim *self, const char *condition, const char *value, GError **error)
{
    g_auto(DrvS3Call) call = drv_s3_call("PUT", drv_s3_key(self->path));
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);
    guint8 digest[16];

    g_checksum_update(md5, (const guchar *)self->body, -1);
    g_checksum_get_digest(md5, digest, &(gsize){sizeof digest});
    g_autofree char *encoded = g_base64_encode(digest, sizeof digest);
    call.is_urgent = TRUE;
    call.body = (DrvHttpBody){.data = self->body, .length = strlen(self->body)};
    drv_pairs_add(call.headers, "content-md5", encoded);
    drv_pairs_add(call.headers, condition, value);
    drv_s3_describe(self->s3, &call, &(DrvWriteSpec){0});
    return drv_s3_do(&self->s3->client, &call, error);
}

/* The object is read first, because MinIO lets an If-Match create a key that is gone. For the same reason, a renewal
 * that took so long that a successor may have come between the two requests counts as lost. */
static gboolean claim_renew(DrvLockFile *base, GError **error)
{
    const Claim *self = (Claim *)base;
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvHttpReply) reply = get(self->s3, self->path, &local);
    gint64 seen_at = g_get_monotonic_time();

    if (reply && !g_str_equal(reply->body->str, self->body))
        return drv_fail(error, DRV_ERROR_LOCKED, "it was replaced");
    const char *etag = reply && !self->s3->client.settings.is_oss ? drv_http_header(reply, "etag") : NULL;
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

static void claim_free(DrvLockFile *base)
{
    Claim *self = (Claim *)base;

    g_free(self->path);
    g_free(self->body);
    g_free(self);
}

static gboolean put_if_absent(const Claim *self, GError **error)
{
    return self->s3->client.settings.is_oss ? put(self, "x-oss-forbid-overwrite", "true", error)
                                            : put(self, "if-none-match", "*", error);
}

static gboolean create(Claim *self, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (put_if_absent(self, &local) || (drv_error_is(local, DRV_ERROR_UNSUPPORTED) && put(self, NULL, NULL, NULL))) {
        if (!atomic_exchange(&self->s3->tested_create_only, TRUE) && (local || put_if_absent(self, NULL)))
            drv_warn(
                "%s ignores create-only writes, so a lock there cannot keep out a run that starts at the same moment",
                self->s3->base.url);
        return TRUE;
    }
    if (!drv_error_is(local, DRV_ERROR_CHANGED))
        return drv_propagate(error, &local);
    g_autoptr(DrvHttpReply) reply = get(self->s3, self->path, NULL); /* our own retry can meet our first attempt */
    return (reply && g_str_equal(reply->body->str, self->body)) || drv_fail(error, DRV_ERROR_EXISTS, "it exists");
}

DrvLockFile *drv_s3_claim(DrvStorage *storage, const char *path, const char *holder, GError **error)
{
    DRV_GRACE_SCOPE();
    Claim *self = g_new(Claim, 1);
    gint64 lease = ((DrvS3 *)storage)->client.settings.lease;
    g_autofree char *nonce = g_uuid_string_random();

    lease = CLAMP(lease / DRV_SECOND, 2, MAX_LEASE);
    *self = (Claim){{lease * DRV_SECOND, claim_renew, claim_free},
                    (DrvS3 *)storage,
                    g_strdup(path),
                    g_strdup_printf("%s\n%s\n%d\n", holder, nonce, (int)lease)};
    if (create(self, error))
        return &self->base;
    claim_free(&self->base);
    return NULL;
}

gboolean drv_s3_probe(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error)
{
    g_autoptr(DrvHttpReply) reply = get((DrvS3 *)storage, path, error);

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
