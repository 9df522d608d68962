#include "yarn/key_file.h"

#include "base/retry.h"
#include "base/thread.h"

#include <openssl/evp.h>

#define SECRET_FIELD "key_file_secret"
#define SECRET_SIZE 32
#define NONCE_SIZE 12
#define TAG_SIZE 16

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

static const DrvFormat format = {"drover-keys", 1};

struct DrvKeyPublisher {
    const DrvStagingDir *staging;
    guint8 secret[SECRET_SIZE];
    GPtrArray *stores;  /* by number; NULL for one whose keys last */
    GPtrArray *written; /* the text of each */
    DrvTicker *ticker;
};

static char *file_name(guint store)
{
    return g_strdup_printf("keys-%u", store);
}

/* AES-256-GCM, in base64: the nonce, the tag and the ciphertext. */
static char *encrypt_text(const guint8 *secret, const char *text, GError **error)
{
    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    int length = (int)strlen(text), done = 0;
    g_autofree guint8 *nonce = g_malloc(NONCE_SIZE + TAG_SIZE + length);
    guint8 *tag = nonce + NONCE_SIZE, *body = tag + TAG_SIZE;

    if (!drv_random_bytes(nonce, NONCE_SIZE, error))
        return NULL;
    gboolean ok = EVP_EncryptInit_ex(cipher, EVP_aes_256_gcm(), NULL, secret, nonce);
    ok = ok && EVP_EncryptUpdate(cipher, body, &done, (const guint8 *)text, length);
    ok = ok && EVP_EncryptFinal_ex(cipher, body + done, &done);
    if (ok && EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag))
        return g_base64_encode(nonce, NONCE_SIZE + TAG_SIZE + length);
    return drv_fail_null(error, DRV_ERROR_FAILED, "OpenSSL cannot encrypt with AES-256-GCM");
}

/* NULL unless it was encrypted with that secret. */
static char *decrypt_text(GBytes *secret, GBytes *encrypted)
{
    if (!secret || g_bytes_get_size(secret) != SECRET_SIZE)
        return NULL;
    if (!encrypted || g_bytes_get_size(encrypted) < NONCE_SIZE + TAG_SIZE)
        return NULL;
    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    int length = (int)g_bytes_get_size(encrypted) - NONCE_SIZE - TAG_SIZE, done = 0;
    const guint8 *nonce = g_bytes_get_data(encrypted, NULL), *tag = nonce + NONCE_SIZE;
    g_autofree guint8 *text = g_malloc0(length + 1);

    gboolean ok = EVP_DecryptInit_ex(cipher, EVP_aes_256_gcm(), NULL, g_bytes_get_data(secret, NULL), nonce);
    ok = ok && EVP_DecryptUpdate(cipher, text, &done, tag + TAG_SIZE, length);
    ok = ok && EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, (void *)tag);
    return ok && EVP_DecryptFinal_ex(cipher, text + done, &done) ? (char *)g_steal_pointer(&text) : NULL;
}

/* Asking a store for its keys has it renew them when their time has come. */
static gboolean publish(DrvKeyPublisher *self, guint number, GError **error)
{
    DrvStorage *store = self->stores->pdata[number];

    if (!store)
        return TRUE;
    g_autofree char *keys = store->ops->export_keys(store, error), *name = file_name(number);
    if (!keys || g_strcmp0(keys, self->written->pdata[number]) == 0)
        return keys != NULL;
    g_autofree char *encrypted = encrypt_text(self->secret, keys, error);
    g_autoptr(json_t) body = encrypted ? json_pack("{s:s}", "keys", encrypted) : NULL;
    if (!body || !drv_staging_save(self->staging, name, &format, body, error))
        return drv_prefix(error, "cannot give the tasks the keys of %s: ", store->url);
    g_free(self->written->pdata[number]);
    self->written->pdata[number] = g_steal_pointer(&keys);
    return TRUE;
}

/* What fails is tried again at the next tick, long before the old keys end. */
static void publish_changes(gpointer data)
{
    DrvKeyPublisher *self = data;

    for (guint i = 0; i < self->stores->len; i++) {
        g_autoptr(GError) error = NULL;
        if (!publish(self, i, &error))
            drv_debug("%s", error->message);
    }
}

DrvKeyPublisher *drv_key_publisher_new(DrvJobCredentials *credentials, const DrvStagingDir *staging, gint64 interval,
                                       GError **error)
{
    g_autoptr(DrvKeyPublisher) self = DRV_NEW(DrvKeyPublisher, staging, .stores = g_ptr_array_ref(credentials->renewed),
                                              .written = g_ptr_array_new_with_free_func(g_free));

    g_ptr_array_set_size(self->written, (int)self->stores->len);
    if (!drv_random_bytes(self->secret, SECRET_SIZE, error))
        return NULL;
    g_autofree char *secret = g_base64_encode(self->secret, SECRET_SIZE);
    json_object_set_new(credentials->body, SECRET_FIELD, json_string(secret));
    for (guint i = 0; i < self->stores->len; i++) {
        if (!publish(self, i, error))
            return NULL;
    }
    self->ticker = drv_ticker_new("keys", interval, publish_changes, self, error);
    return self->ticker ? g_steal_pointer(&self) : NULL;
}

void drv_key_publisher_free(DrvKeyPublisher *self)
{
    g_clear_pointer(&self->ticker, drv_ticker_free);
    g_ptr_array_unref(self->stores);
    g_ptr_array_unref(self->written);
    g_free(self);
}

char *drv_key_file_read(const DrvStagingDir *staging, const json_t *credentials, guint store, GError **error)
{
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND};
    g_autofree char *name = file_name(store);
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) file = drv_staging_load(staging, name, &format, &local);

    /* The driver may replace the file while it is being read. */
    for (guint tries = 0; !file && tries < 3 && drv_retry_pause(&retry, NULL); tries++) {
        g_clear_error(&local);
        file = drv_staging_load(staging, name, &format, &local);
    }
    g_autoptr(GBytes) secret = drv_base64_decode(drv_json_get_text(credentials, SECRET_FIELD) ?: "");
    g_autoptr(GBytes) encrypted = drv_base64_decode(drv_json_get_text(file, "keys") ?: "");
    char *keys = decrypt_text(secret, encrypted);
    if (!keys && drv_proceed(error))
        drv_error_set(error, DRV_ERROR_FAILED, "cannot get the driver's keys from %s%s/%s: %s", staging->storage->url,
                      staging->path, name, local ? local->message : "it is damaged");
    return keys;
}
