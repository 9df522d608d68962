#include "storage/hdfs/namenode/token_renewer.h"

#include "storage/hdfs/encryption_zone.h"

/* Only a renewal tells when a token expires, so the first comes soon. A quick command still ends before it. */
#define CHECK_PERIOD DRV_SECOND
#define MAX_INTERVAL (3600 * DRV_SECOND) /* which also bounds the harm of a skewed clock */
#define MAX_RETRY_PAUSE (60 * DRV_SECOND)

typedef struct {
    DrvToken *token;
    DrvTokenOrigin origin;

    /* For the thread alone. */
    gint64 due, retry_pause;
    gint64 expiry; /* in milliseconds since 1970; 0 before the first renewal */
} Renewal;

struct DrvTokenRenewer {
    DrvHdfs *hdfs;
    atomic_bool lacks_kms_token;

    DrvMutex mutex;
    GPtrArray *renewals; /* none is removed while the thread runs */
    DrvTicker *ticker;
};

DrvTokenRenewer *drv_token_renewer_new(DrvStorage *storage)
{
    return DRV_NEW(DrvTokenRenewer, .hdfs = (DrvHdfs *)storage, .renewals = g_ptr_array_new_with_free_func(g_free));
}

void drv_token_renewer_free(DrvTokenRenewer *self)
{
    DRV_GRACE_SCOPE();
    g_clear_pointer(&self->ticker, drv_ticker_free);
    for (guint i = 0; i < self->renewals->len; i++) {
        g_autoptr(DrvToken) token = ((Renewal *)self->renewals->pdata[i])->token;
        g_autoptr(GError) error = NULL;
        if (((Renewal *)self->renewals->pdata[i])->origin == DRV_TOKEN_FETCHED &&
            !drv_hdfs_renew_token(&self->hdfs->base, token, NULL, &error))
            drv_debug("the token for %s is left to expire: %s", token->service, error->message);
    }
    g_ptr_array_unref(self->renewals);
    g_free(self);
}

/* A token that was given to us may well have another renewer, such as YARN, and is then left to that one. */
static void note_failure(Renewal *self, const GError *error)
{
    gboolean is_for_another = self->origin == DRV_TOKEN_GIVEN && !self->expiry && drv_error_is(error, DRV_ERROR_DENIED);

    if (is_for_another || drv_error_is(error, DRV_ERROR_CANCELLED)) {
        drv_debug("not renewing the token for %s: %s", self->token->service, error->message);
        self->due = G_MAXINT64;
        return;
    }
    if (!self->retry_pause)
        drv_warn("cannot renew the delegation token for %s, and will try again: %s", self->token->service,
                 error->message);
    self->retry_pause = CLAMP(2 * self->retry_pause, CHECK_PERIOD, MAX_RETRY_PAUSE);
    self->due = g_get_monotonic_time() + self->retry_pause;
}

static void renew(DrvHdfs *hdfs, Renewal *self)
{
    g_autoptr(GError) error = NULL;
    gint64 expiry = 0;

    if (!drv_hdfs_renew_token(&hdfs->base, self->token, &expiry, &error)) {
        note_failure(self, error);
        return;
    }
    gint64 life = CLAMP(expiry, 0, G_MAXINT64 / DRV_MS) * DRV_MS - g_get_real_time();
    drv_debug("renewed the %s for %s", self->token->kind, self->token->service);
    self->due = g_get_monotonic_time() + MIN(life / 2, MAX_INTERVAL);
    self->retry_pause = 0;
    if (expiry == self->expiry) {
        drv_warn("the delegation token for %s reaches its maximum lifetime in %" G_GINT64_FORMAT " min",
                 self->token->service, life / (60 * DRV_SECOND));
        self->due = G_MAXINT64;
    }
    self->expiry = expiry;
}

static void add(DrvTokenRenewer *self, const DrvToken *token, DrvTokenOrigin origin)
{
    const Renewal renewal = {drv_token_copy(token), origin, .due = 0};

    DRV_GUARD(&self->mutex);
    g_ptr_array_add(self->renewals, g_memdup2(&renewal, sizeof renewal));
}

/* Which KMS is the cluster's takes a call to find out, and no other may be shown its token. */
static void add_kms_token(DrvTokenRenewer *self)
{
    if (!drv_hdfs_need_defaults(self->hdfs, NULL))
        return;
    DrvKms *kms = drv_hdfs_need_kms(self->hdfs, NULL);
    const DrvToken *token = kms ? drv_kms_token(kms) : NULL;
    if (token && drv_token_is_renewable(token))
        add(self, token, DRV_TOKEN_GIVEN);
    self->lacks_kms_token = FALSE;
}

static Renewal *renewal_at(DrvTokenRenewer *self, guint index)
{
    DRV_GUARD(&self->mutex);
    return index < self->renewals->len ? self->renewals->pdata[index] : NULL;
}

/* Once a token file has been replaced, it is the new token that logs in, and so the one to keep alive. */
static void follow_token_file(const DrvHdfs *hdfs, Renewal *self)
{
    g_autoptr(DrvToken) current = drv_identity_current_token(hdfs->identity, self->token);

    if (g_bytes_equal(current->identifier, self->token->identifier))
        return;
    drv_token_free(self->token);
    *self = (Renewal){g_steal_pointer(&current), self->origin, .due = 0};
}

static void renew_due(gpointer data)
{
    DrvTokenRenewer *self = data;
    Renewal *renewal = NULL;

    if (self->lacks_kms_token)
        add_kms_token(self);
    for (guint i = 0; (renewal = renewal_at(self, i)); i++) {
        follow_token_file(self->hdfs, renewal);
        if (renewal->due <= g_get_monotonic_time())
            renew(self->hdfs, renewal);
    }
}

gboolean drv_token_renewer_add(DrvTokenRenewer *self, const DrvToken *token, DrvTokenOrigin origin, GError **error)
{
    add(self, token, origin);
    if (origin == DRV_TOKEN_GIVEN)
        self->lacks_kms_token = TRUE;
    DRV_GUARD(&self->mutex);
    self->ticker = self->ticker ?: drv_ticker_new("tokens", CHECK_PERIOD, renew_due, self, error);
    return self->ticker != NULL;
}
