#include "storage/object/bucket.h"

#include "base/context.h"
#include "base/text.h"

#define RENEW_AHEAD 300 /* seconds */
#define REREAD_AFTER 60 /* for a session whose end is not known: another program may renew it in its file */

void drv_keys_clear(DrvKeys *self)
{
    g_free(self->id);
    g_free(self->secret);
    g_free(self->token);
    *self = (DrvKeys){0};
}

void drv_signer_clear(DrvSigner *self)
{
    drv_keys_clear(&self->keys);
}

void drv_credentials_clear(DrvCredentials *self)
{
    drv_keys_clear(&self->configured);
    drv_keys_clear(&self->keys);
}

const char *drv_class_name(const char *name)
{
    return strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
}

gboolean drv_credentials_refuse_class(const char *name, const char *key, GError **error)
{
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the credentials provider %s is a Java class that drover cannot run",
                  name);
    return drv_hint(error, "add -D %s= to use keys, a profile or a role instead", key);
}

void drv_credentials_read_keys(DrvBucket *bucket, const char *prefix, const char *const names[3])
{
    DrvKeys *keys = &bucket->credentials.configured;
    char **const fields[] = {&keys->id, &keys->secret, &keys->token};

    if (keys->id || keys->secret)
        return;
    drv_keys_clear(keys);
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *key = g_strconcat(prefix, names[i], NULL);
        *fields[i] = g_strdup(drv_bucket_value(bucket, key));
    }
}

gboolean drv_keys_set(DrvKeys *self, const char *id, const char *secret, const char *token, const char *where,
                      GError **error)
{
    if (!id && !secret)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "no keys");
    if (!id || !secret)
        return drv_fail(error, DRV_ERROR_DENIED, "%s has %s key", where,
                        id ? "an access key but no secret" : "a secret key but no access");
    *self = (DrvKeys){g_strdup(id), g_strdup(secret), g_strdup(token), 0};
    return TRUE;
}

gboolean drv_keys_from_configuration(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    const DrvKeys *given = &bucket->credentials.configured;
    g_autofree char *where = g_strconcat(bucket->provider->key_prefix, "*", NULL);

    return drv_keys_set(keys, given->id, given->secret, given->token, where, error);
}

gboolean drv_keys_from_first(const DrvBucket *bucket, const DrvKeySource **sources, DrvKeys *keys, GError **error)
{
    for (; **sources; (*sources)++) {
        g_autoptr(GError) local = NULL;
        if ((**sources)(bucket, keys, &local))
            return TRUE;
        if (!drv_error_is(local, DRV_ERROR_NOT_FOUND))
            return drv_propagate(error, &local);
    }
    return drv_fail(error, DRV_ERROR_NOT_FOUND, "no keys were found");
}

static gint64 renewal_time(const DrvKeys *keys, gint64 now)
{
    if (!keys->expires)
        return keys->token ? now + REREAD_AFTER : G_MAXINT64;
    return MAX(keys->expires - RENEW_AHEAD, now + MAX((keys->expires - now) / 2, 1));
}

/* The mutex is held. */
static gboolean load(DrvBucket *bucket, gint64 now, GError **error)
{
    DrvCredentials *self = &bucket->credentials;
    const DrvKeySource *source = self->sources;
    g_autoptr(GError) local = NULL;
    DrvKeys keys = {0};

    if (drv_keys_from_first(bucket, &source, &keys, &local)) {
        drv_keys_clear(&self->keys);
        self->keys = keys;
        self->sources[0] = *source;
        self->sources[1] = NULL;
        self->renew_at = renewal_time(&keys, now);
        return TRUE;
    }
    if (!drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return drv_propagate(error, &local);
    g_autofree char *where = self->chosen_by ? g_strdup_printf(" where %s says", self->chosen_by) : NULL;
    drv_error_set(error, DRV_ERROR_DENIED, "no %s credentials were found%s", bucket->provider->name, where ?: "");
    return drv_hint(error, "set %s", bucket->provider->key_settings);
}

gboolean drv_credentials_get(DrvBucket *bucket, DrvSigner *signer, GError **error)
{
    DrvCredentials *self = &bucket->credentials;
    gint64 now = g_get_real_time() / DRV_SECOND + bucket->clock_offset;
    g_autoptr(GError) local = NULL;

    DRV_GUARD(&self->mutex);
    if (now >= self->renew_at && !load(bucket, now, &local)) {
        if (self->renew_at == 0)
            return drv_propagate(error, &local);
        /* The old keys serve until the store refuses them. */
        drv_debug("cannot renew the keys yet: %s", local->message);
        self->renew_at = now + 5;
    }
    const DrvKeys *keys = &self->keys;
    *signer = (DrvSigner){
        {g_strdup(keys->id), g_strdup(keys->secret), g_strdup(keys->token), keys->expires}, bucket->region, now};
    return TRUE;
}

static gboolean are_current(const DrvCredentials *self, const DrvKeys *keys)
{
    return g_strcmp0(self->keys.id, keys->id) == 0 && g_strcmp0(self->keys.token, keys->token) == 0;
}

gboolean drv_credentials_replace(DrvBucket *bucket, const DrvSigner *signer)
{
    DrvCredentials *self = &bucket->credentials;

    DRV_GUARD(&self->mutex);
    return !are_current(self, &signer->keys) || (load(bucket, signer->time, NULL) && !are_current(self, &signer->keys));
}

char *drv_bucket_export_keys(DrvStorage *storage, GError **error)
{
    g_auto(DrvSigner) signer = {0};

    if (!drv_credentials_get((DrvBucket *)storage, &signer, error))
        return NULL;
    const DrvKeys *keys = &signer.keys;
    g_autoptr(json_t) json =
        json_pack("{s:o, s:o, s:o, s:I}", "id", drv_json_name(keys->id), "secret", drv_json_name(keys->secret), "token",
                  drv_json_name(keys->token), "expires", (json_int_t)keys->expires);
    return json_dumps(json, JSON_COMPACT);
}

static gboolean from_driver(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    g_autofree char *text = bucket->credentials.fetch(&bucket->base, bucket->credentials.fetch_data, error);
    g_autoptr(json_t) json = text ? json_loads(text, 0, NULL) : NULL;

    if (!text)
        return FALSE;
    *keys = (DrvKeys){drv_json_get_name(json, "id"), drv_json_get_name(json, "secret"),
                      drv_json_get_name(json, "token"), drv_json_get_number(json, "expires")};
    return TRUE;
}

void drv_bucket_import_keys(DrvStorage *storage, DrvKeyFetch fetch, gpointer data)
{
    DrvCredentials *self = &((DrvBucket *)storage)->credentials;

    DRV_GUARD(&self->mutex);
    self->fetch = fetch;
    self->fetch_data = data;
    self->sources[0] = from_driver;
    self->sources[1] = NULL;
    self->renew_at = 0;
}
