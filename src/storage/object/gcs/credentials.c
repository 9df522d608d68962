/* Tokens for Google: from a service account's key, a user's refresh token, or the instance's account. */
#include "storage/object/gcs/gcs.h"

#include "base/text.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"
#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define MAX_KEY_FILE 65536
#define TASK_TOKEN "task.token" /* what a driver on YARN gives its tasks; "none" for anonymous access */

/* Options. Apart from the first, they have the names of a key file's members. */
#define TOKEN_URL_OVERRIDE "token.server.url"
static const char *const members[] = {"client_email",  "private_key",   "private_key_id", "client_id",
                                      "client_secret", "refresh_token", "token_uri"};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

static const char *token_url(const DrvBucket *bucket)
{
    return drv_bucket_option(bucket, TOKEN_URL_OVERRIDE) ?: drv_bucket_option(bucket, "token_uri") ?: TOKEN_URL;
}

static void append_base64url(GString *text, const void *bytes, gsize length)
{
    g_autofree char *encoded = g_base64_encode(bytes, length);

    g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_');
    g_string_append_len(text, encoded, (gssize)strcspn(encoded, "="));
}

/* Takes `json`. */
static void append_json(GString *text, json_t *json)
{
    g_autofree char *printed = json_dumps(json, JSON_COMPACT);

    append_base64url(text, printed, strlen(printed));
    json_decref(json);
}

static gboolean append_signature(GString *jwt, const char *pem, GError **error)
{
    g_autoptr(BIO) input = BIO_new_mem_buf(pem, -1);
    g_autoptr(EVP_PKEY) key = PEM_read_bio_PrivateKey(input, NULL, NULL, ""); /* so that it asks for no password */
    g_autoptr(EVP_MD_CTX) signing = EVP_MD_CTX_new();
    guint8 signature[1024];
    gsize length = sizeof signature;

    if (!key || !EVP_PKEY_is_a(key, "RSA") || EVP_DigestSignInit(signing, NULL, EVP_sha256(), NULL, key) != 1 ||
        EVP_DigestSign(signing, signature, &length, (const guint8 *)jwt->str, jwt->len) != 1) {
        ERR_clear_error();
        return drv_fail(error, DRV_ERROR_DENIED, "its private key is not an RSA key in PEM form");
    }
    append_base64url(g_string_append_c(jwt, '.'), signature, length);
    return TRUE;
}

static gboolean from_service_account(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    const char *email = drv_bucket_option(bucket, "client_email");
    json_int_t now = g_get_real_time() / G_USEC_PER_SEC + bucket->clock_offset;
    g_autoptr(GString) jwt = g_string_new(NULL);
    g_autoptr(GPtrArray) form = drv_pairs_new();

    append_json(jwt, json_pack("{s:s, s:s, s:o}", "alg", "RS256", "typ", "JWT", "kid",
                               drv_json_text(drv_bucket_option(bucket, "private_key_id") ?: "")));
    append_json(g_string_append_c(jwt, '.'),
                json_pack("{s:o, s:s, s:o, s:I, s:I}", "iss", drv_json_text(email), "scope", SCOPE, "aud",
                          drv_json_text(drv_bucket_option(bucket, "token_uri") ?: TOKEN_URL), "iat", now, "exp",
                          now + 3600));
    if (append_signature(jwt, drv_bucket_option(bucket, "private_key"), error)) {
        drv_pairs_add(form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
        drv_pairs_add(form, "assertion", jwt->str);
        if (drv_oauth_exchange(bucket, token_url(bucket), form, keys, error))
            return TRUE;
    }
    g_prefix_error(error, "cannot get a token for the service account %s: ", email);
    return drv_hint(error,
                    "check that the key has not been deleted or disabled, this machine's clock, and the network");
}

static gboolean from_user(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    static const char *const sent[] = {"client_id", "client_secret", "refresh_token"};
    g_autoptr(GPtrArray) form = drv_pairs_new();

    drv_pairs_add(form, "grant_type", "refresh_token");
    for (gsize i = 0; i < G_N_ELEMENTS(sent); i++)
        drv_pairs_add(form, sent[i], drv_bucket_option(bucket, sent[i]));
    if (drv_oauth_exchange(bucket, token_url(bucket), form, keys, error))
        return TRUE;
    g_prefix_error(error, "cannot get a token for the Google user: ");
    return drv_hint(error, "log in again with `gcloud auth application-default login`");
}

static gboolean from_instance(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    g_autofree char *url = g_strconcat("http://", drv_variable("GCE_METADATA_HOST") ?: "169.254.169.254",
                                       "/computeMetadata/v1/instance/service-accounts/default/token", NULL);

    if (drv_oauth_from_instance(bucket, url, "metadata-flavor", "Google", keys, error))
        return TRUE;
    g_prefix_error(error, "cannot get a token for the instance's service account: ");
    return drv_hint(error, "give the instance a service account, or set %s", bucket->provider->key_settings);
}

static gboolean as_configured(const DrvBucket *bucket, DrvKeys *keys, G_GNUC_UNUSED GError **error)
{
    *keys = (DrvKeys){.token = g_strdup(bucket->credentials.configured.token)};
    return TRUE;
}

static gboolean use(DrvBucket *self, DrvKeySource source, const char *login, GError **error)
{
    self->credentials.sources[0] = source;
    drv_bucket_set_option(self, DRV_OPTION_LOGIN, login);
    return (source == as_configured && !self->credentials.configured.token) ||
           drv_bucket_check_token_transport(self, error);
}

static gboolean use_service_account(DrvBucket *self, const char *where, GError **error)
{
    const char *email = drv_bucket_option(self, "client_email");

    if (!email || !drv_bucket_option(self, "private_key"))
        return drv_fail(error, DRV_ERROR_USAGE, "%s lacks the service account's address or its private key", where);
    g_autofree char *login = g_strconcat("the service account ", email, NULL);
    return use(self, from_service_account, login, error);
}

static gboolean use_user(DrvBucket *self, const char *where, GError **error)
{
    if (!drv_bucket_option(self, "client_id") || !drv_bucket_option(self, "refresh_token"))
        return drv_fail(error, DRV_ERROR_USAGE, "%s lacks the client's id or the refresh token", where);
    return use(self, from_user, "a user's refresh token", error);
}

/* Messages name the setting and not the path, where people also put the key itself. */
static gboolean use_key_file(DrvBucket *self, const char *path, const char *setting, GError **error)
{
    g_autofree char *where = g_strconcat("the key file of ", setting, NULL), *text = g_malloc0(MAX_KEY_FILE + 1);
    FILE *file = fopen(path, "re");

    if (!file) {
        drv_error_set_errno(error, errno, "cannot read %s", where);
        drv_error_recode(error, DRV_ERROR_DENIED);
        return drv_hint(error, "give the path of a JSON key file on this machine");
    }
    text[fread(text, 1, MAX_KEY_FILE, file)] = 0;
    (void)fclose(file);
    g_autoptr(json_t) json = json_loads(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0), 0, NULL);
    const char *type = drv_json_get_text(json, "type");
    if (!type)
        return drv_fail(error, DRV_ERROR_USAGE, "%s is not one of Google's key files in JSON", where);
    for (gsize i = 0; i < G_N_ELEMENTS(members); i++)
        drv_bucket_set_option(self, members[i], drv_json_get_text(json, members[i]));
    if (g_str_equal(type, "service_account"))
        return use_service_account(self, where, error);
    if (g_str_equal(type, "authorized_user"))
        return use_user(self, where, error);
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "%s has the type %.40s, which is not supported", where, type);
    return drv_hint(error, "use the key of a service account, a user's credentials, or the instance's account");
}

static gboolean use_application_default(DrvBucket *self, gboolean is_emulator, GError **error)
{
    const char *named = drv_variable("GOOGLE_APPLICATION_CREDENTIALS");
    g_autofree char *usual = g_build_filename(drv_variable("HOME") ?: g_get_home_dir(), ".config", "gcloud", NULL);
    g_autofree char *path =
        g_build_filename(drv_variable("CLOUDSDK_CONFIG") ?: usual, "application_default_credentials.json", NULL);

    if (named)
        return use_key_file(self, named, "GOOGLE_APPLICATION_CREDENTIALS", error);
    if (is_emulator)
        return use(self, as_configured, "anonymous", error);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return use_key_file(self, path, "gcloud's application default credentials", error);
    return use(self, from_instance, "the instance's service account", error);
}

/* Version 2 of the connector has no type: the keys that are set tell it. */
static gboolean use_untyped(DrvBucket *self, gboolean is_emulator, GError **error)
{
    const char *key_file = drv_gcs_setting(self, "auth.service.account.json.keyfile");
    const char *key = drv_gcs_setting(self, "auth.service.account.private.key");

    if (key) {
        g_autoptr(GString) pem = g_string_new(key);
        g_string_replace(pem, "\\n", "\n", 0); /* as it is copied out of a key file */
        drv_bucket_set_option(self, "private_key", pem->str);
        drv_bucket_set_option(self, "private_key_id", drv_gcs_setting(self, "auth.service.account.private.key.id"));
        drv_bucket_set_option(self, "client_email", drv_gcs_setting(self, "auth.service.account.email"));
        return use_service_account(self, "fs.gs.auth.service.account.*", error);
    }
    if (key_file)
        return use_key_file(self, key_file, "fs.gs.auth.service.account.json.keyfile", error);
    if (g_ascii_strcasecmp(drv_gcs_setting(self, "auth.null.enable") ?: "", "true") == 0)
        return use(self, as_configured, "anonymous", error);
    return use_application_default(self, is_emulator, error);
}

/* To pass over one of these would be to act as someone else than Hadoop does. */
static gboolean refuse_other_identities(const DrvBucket *self, GError **error)
{
    static const char *const prefixes[] = {"fs.gs.auth.impersonation.service.account",
                                           "fs.gs.auth.access.token.provider", "fs.gs.auth.service.account.keyfile",
                                           "google.cloud.auth.service.account.keyfile"};

    for (gsize i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        g_auto(GStrv) keys = drv_conf_keys(self->base.conf, prefixes[i]);
        for (char **key = keys; *key; key++) {
            if (!drv_conf_get(self->base.conf, *key))
                continue;
            drv_error_set(error, DRV_ERROR_UNSUPPORTED, "%s is not supported", *key);
            return drv_hint(error, "add -D %s= to do without it, and set %s", *key, self->provider->key_settings);
        }
    }
    return TRUE;
}

static gboolean use_typed(DrvBucket *self, const char *type, GError **error)
{
    const char *key_file = drv_gcs_setting(self, "auth.service.account.json.keyfile");

    self->credentials.chosen_by = "fs.gs.auth.type";
    if (g_str_equal(type, "COMPUTE_ENGINE"))
        return use(self, from_instance, "the instance's service account", error);
    if (g_str_equal(type, "APPLICATION_DEFAULT"))
        return use_application_default(self, FALSE, error);
    if (g_str_equal(type, "UNAUTHENTICATED"))
        return use(self, as_configured, "anonymous", error);
    if (g_str_equal(type, "SERVICE_ACCOUNT_JSON_KEYFILE"))
        return use_key_file(self, key_file ?: "", "fs.gs.auth.service.account.json.keyfile", error);
    if (g_str_equal(type, "USER_CREDENTIALS")) {
        drv_bucket_set_option(self, "client_id", drv_gcs_setting(self, "auth.client.id"));
        drv_bucket_set_option(self, "client_secret", drv_gcs_setting(self, "auth.client.secret"));
        drv_bucket_set_option(self, "refresh_token", drv_gcs_setting(self, "auth.refresh.token"));
        return use_user(self, "fs.gs.auth.*", error);
    }
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "fs.gs.auth.type %.60s is not supported", type);
    return drv_hint(error, "use COMPUTE_ENGINE, APPLICATION_DEFAULT, SERVICE_ACCOUNT_JSON_KEYFILE, USER_CREDENTIALS or "
                           "UNAUTHENTICATED");
}

gboolean drv_gcs_choose_credentials(DrvBucket *self, gboolean is_emulator, GError **error)
{
    const char *given = drv_bucket_setting(self, TASK_TOKEN), *type = drv_gcs_setting(self, "auth.type");
    g_autofree char *upper_type = type ? g_ascii_strup(type, -1) : NULL;

    if (given) {
        self->credentials.configured.token = g_str_equal(given, "none") ? NULL : g_strdup(given);
        return use(self, as_configured, "the driver's token", error);
    }
    if (!refuse_other_identities(self, error))
        return FALSE;
    drv_bucket_set_option(self, TOKEN_URL_OVERRIDE, drv_gcs_setting(self, "token.server.url"));
    return type ? use_typed(self, upper_type, error) : use_untyped(self, is_emulator, error);
}

void drv_gcs_share_credentials(const DrvBucket *self, const DrvKeys *keys, DrvConf *conf)
{
    drv_bucket_define(self, conf, TASK_TOKEN, keys->token ?: "none");
}
