/* Who drover is to Azure: the holder of the account's key or of a SAS, or an identity of Entra ID. */
#include "storage/object/azure/azure.h"

#include "base/text.h"
#include "storage/object/xml_api/sigv4.h"

#define RESOURCE "https://storage.azure.com/"
#define AUTHORITY "https://login.microsoftonline.com/"
#define IDENTITY_PATH "/metadata/identity/oauth2/token"
#define USUAL_TOKEN_FILE "/var/run/secrets/azure/tokens/azure-identity-token"
#define ALPHANUMERIC G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS
#define ROLE_CURE "check that the identity is in the account's tenant and has the role Storage Blob Data Contributor"

/* What a driver on YARN gives its tasks. */
#define TASK_KEY "task.key"
#define TASK_SAS "task.sas"
#define TASK_TOKEN "task.token"

/* Options. */
#define CLIENT_ID "client.id"
#define CLIENT_SECRET "client.secret"
#define TOKEN_FILE "token.file"
#define TOKEN_URL "token.url"

static gboolean as_configured(const DrvBucket *bucket, DrvKeys *keys, G_GNUC_UNUSED GError **error)
{
    const DrvKeys *given = &bucket->credentials.configured;

    *keys = (DrvKeys){g_strdup(given->id), g_strdup(given->secret), g_strdup(given->token), 0};
    return TRUE;
}

/* The file is read each time, since Kubernetes renews it. */
static gboolean add_assertion(const char *path, GPtrArray *form, GError **error)
{
    g_autofree char *assertion = NULL;

    if (!g_file_get_contents(path, &assertion, NULL, NULL))
        return drv_fail(error, DRV_ERROR_DENIED, "cannot read the token file %s", path);
    drv_pairs_add(form, "client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    drv_pairs_add(form, "client_assertion", g_strstrip(assertion));
    return TRUE;
}

static gboolean from_client(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    const char *url = drv_bucket_option(bucket, TOKEN_URL), *token_file = drv_bucket_option(bucket, TOKEN_FILE);
    g_autoptr(GPtrArray) form = drv_pairs_new();

    drv_pairs_add(form, "grant_type", "client_credentials");
    drv_pairs_add(form, "client_id", drv_bucket_option(bucket, CLIENT_ID));
    drv_pairs_add(form, "client_secret", drv_bucket_option(bucket, CLIENT_SECRET));
    if (strstr(url, "/oauth2/v2.0/"))
        drv_pairs_add(form, "scope", RESOURCE ".default");
    else
        drv_pairs_add(form, "resource", RESOURCE);
    if ((!token_file || add_assertion(token_file, form, error)) && drv_oauth_exchange(bucket, url, form, keys, error))
        return TRUE;
    g_prefix_error(error, "cannot get a token for %s: ", drv_bucket_option(bucket, DRV_OPTION_LOGIN));
    return drv_hint(error, "check the tenant, the client's id, and %s",
                    token_file ? "its federated credential" : "that its secret is right and has not expired");
}

static gboolean from_instance(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    g_autoptr(GPtrArray) pairs = drv_pairs_new();

    drv_pairs_add(pairs, "api-version", "2018-02-01");
    drv_pairs_add(pairs, "resource", RESOURCE);
    drv_pairs_add(pairs, "client_id", drv_bucket_option(bucket, CLIENT_ID));
    g_autofree char *query = drv_sigv4_query(pairs, "=");
    g_autofree char *url = g_strconcat(drv_bucket_option(bucket, TOKEN_URL), "?", query, NULL);
    if (drv_oauth_from_instance(bucket, url, "metadata", "true", keys, error))
        return TRUE;
    g_prefix_error(error, "cannot get a token for the managed identity: ");
    return drv_hint(error, "assign one to this machine and name it in AZURE_CLIENT_ID, or set %s",
                    bucket->provider->key_settings);
}

static void use(DrvBucket *self, DrvKeySource source, const char *login, const char *cure)
{
    self->credentials.sources[0] = source;
    drv_bucket_set_option(self, DRV_OPTION_LOGIN, login);
    drv_bucket_set_option(self, DRV_AZURE_OPTION_CURE, cure);
}

static gboolean use_key(DrvBucket *self, const char *key, GError **error)
{
    if (strlen(key) % 4 != 0 || key[strspn(key, ALPHANUMERIC "+/=")] || *key == '=') {
        drv_error_set(error, DRV_ERROR_USAGE, "the key of the Azure account is not in Base64");
        return drv_hint(error, "give all of it, as `az storage account keys list` prints it");
    }
    self->credentials.configured =
        (DrvKeys){g_strdup(drv_bucket_option(self, DRV_OPTION_ACCOUNT)), g_strdup(key), NULL, 0};
    use(self, as_configured, "the holder of the account's key",
        "check that the key is this account's and has not been rotated");
    return TRUE;
}

/* Azure refuses an expired SAS in the same words as a wrong one. */
static char *cure_for_sas(const char *sas)
{
    g_autofree char *encoded = drv_text_capture("(?:^|&)se=([-0-9TZ:.%Aa]{10,40})(?:&|$)", sas);
    g_autofree char *end = encoded ? g_uri_unescape_string(encoded, NULL) : NULL;

    return g_strdup_printf(
        "get a new SAS if this one has expired%s%s%s; else check that it is whole and for this container",
        end ? " (it ends at " : "", end ?: "", end ? ")" : "");
}

static gboolean use_sas(DrvBucket *self, const char *sas, GError **error)
{
    sas += *sas == '?';
    if (!strstr(sas, "sig=") || sas[strspn(sas, ALPHANUMERIC "%&=+-._~:,/")] || strstr(sas, "://")) {
        drv_error_set(error, DRV_ERROR_USAGE, "the SAS is not a query with a signature");
        return drv_hint(error, "give just what follows the question mark in its URL: sv=…&sig=…");
    }
    g_autofree char *cure = cure_for_sas(sas);
    self->credentials.configured.secret = g_strdup(sas);
    use(self, as_configured, "the holder of a SAS", cure);
    return drv_bucket_check_token_transport(self, error);
}

static char *token_url_of(const char *authority, const char *tenant)
{
    g_autofree char *step = tenant ? g_uri_escape_string(tenant, NULL, FALSE) : NULL;

    authority = authority ?: drv_variable("AZURE_AUTHORITY_HOST") ?: AUTHORITY;
    return tenant ? g_strconcat(strstr(authority, "://") ? "" : "https://", authority,
                                g_str_has_suffix(authority, "/") ? "" : "/", step, "/oauth2/v2.0/token", NULL)
                  : NULL;
}

/* `proof` is the option that has `value`: a secret, or a token file. */
static gboolean use_client(DrvBucket *self, const char *url, const char *id, const char *proof, const char *value,
                           GError **error)
{
    if (!url || !id || !value) {
        drv_error_set(error, DRV_ERROR_USAGE, "the OAuth client lacks its %s",
                      !url  ? "tenant or token endpoint"
                      : !id ? "id"
                            : "secret");
        return drv_hint(error, "set fs.azure.account.oauth2.client.id with client.secret and client.endpoint, or with "
                               "msi.tenant for a workload identity; or AZURE_CLIENT_ID and AZURE_TENANT_ID");
    }
    g_autofree char *login = g_strconcat("the client ", id, NULL);
    drv_bucket_set_option(self, TOKEN_URL, url);
    drv_bucket_set_option(self, CLIENT_ID, id);
    drv_bucket_set_option(self, proof, value);
    use(self, from_client, login, ROLE_CURE);
    return drv_bucket_check_token_transport(self, error);
}

static gboolean use_instance(DrvBucket *self, const char *url, const char *id, GError **error)
{
    g_autofree char *usual = g_build_path(
        "/", drv_variable("AZURE_POD_IDENTITY_AUTHORITY_HOST") ?: "http://169.254.169.254", IDENTITY_PATH, NULL);

    drv_bucket_set_option(self, TOKEN_URL, url ?: usual);
    drv_bucket_set_option(self, CLIENT_ID, id);
    use(self, from_instance, "the managed identity", ROLE_CURE);
    return drv_bucket_check_token_transport(self, error);
}

static gboolean refuse_class(const char *name, const char *setting, GError **error)
{
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "fs.azure.%s names %.200s, a Java class that drover cannot run",
                  setting, name);
    return drv_hint(
        error, "use the account's key, a fixed SAS, client credentials, a managed identity or a workload identity");
}

static gboolean use_oauth(DrvBucket *self, GError **error)
{
    const char *provider = drv_azure_setting(self, "account.oauth.provider.type");
    const char *id = drv_azure_setting(self, "account.oauth2.client.id");

    if (!provider)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "fs.azure.account.auth.type is OAuth, but fs.azure.account.oauth.provider.type is not set");
    self->credentials.chosen_by = "fs.azure.account.oauth.provider.type";
    if (g_str_equal(drv_class_name(provider), "ClientCredsTokenProvider"))
        return use_client(self, drv_azure_setting(self, "account.oauth2.client.endpoint"), id, CLIENT_SECRET,
                          drv_azure_setting(self, "account.oauth2.client.secret"), error);
    if (g_str_equal(drv_class_name(provider), "MsiTokenProvider"))
        return use_instance(self, drv_azure_setting(self, "account.oauth2.msi.endpoint"), id, error);
    if (!g_str_equal(drv_class_name(provider), "WorkloadIdentityTokenProvider"))
        return refuse_class(provider, "account.oauth.provider.type", error);
    const char *tenant = drv_azure_setting(self, "account.oauth2.msi.tenant") ?: drv_variable("AZURE_TENANT_ID");
    const char *file =
        drv_azure_setting(self, "account.oauth2.token.file") ?: drv_variable("AZURE_FEDERATED_TOKEN_FILE");
    g_autofree char *url = token_url_of(drv_azure_setting(self, "account.oauth2.msi.authority"), tenant);
    return use_client(self, url, id ?: drv_variable("AZURE_CLIENT_ID"), TOKEN_FILE, file ?: USUAL_TOKEN_FILE, error);
}

static gboolean use_environment(DrvBucket *self, gboolean is_trusted, GError **error)
{
    const char *account = drv_bucket_option(self, DRV_OPTION_ACCOUNT), *id = drv_variable("AZURE_CLIENT_ID");
    gboolean is_ours = g_ascii_strcasecmp(drv_variable("AZURE_STORAGE_ACCOUNT") ?: account, account) == 0;
    g_autofree char *key = drv_azure_connection_field(self, "AccountKey");
    g_autofree char *sas = drv_azure_connection_field(self, "SharedAccessSignature");
    g_autofree char *url = token_url_of(NULL, drv_variable("AZURE_TENANT_ID"));

    if (!is_trusted) /* with no source, the first request says that there are no credentials */
        return TRUE;
    if (key || sas)
        return key ? use_key(self, key, error) : use_sas(self, sas, error);
    if (is_ours && drv_variable("AZURE_STORAGE_KEY"))
        return use_key(self, drv_variable("AZURE_STORAGE_KEY"), error);
    if (is_ours && drv_variable("AZURE_STORAGE_SAS_TOKEN"))
        return use_sas(self, drv_variable("AZURE_STORAGE_SAS_TOKEN"), error);
    if (drv_variable("AZURE_CLIENT_SECRET"))
        return use_client(self, url, id, CLIENT_SECRET, drv_variable("AZURE_CLIENT_SECRET"), error);
    if (drv_variable("AZURE_FEDERATED_TOKEN_FILE"))
        return use_client(self, url, id, TOKEN_FILE, drv_variable("AZURE_FEDERATED_TOKEN_FILE"), error);
    return use_instance(self, NULL, id, error);
}

/* HDInsight keeps the key encrypted, for a script to decrypt. */
static gboolean use_configured_key(DrvBucket *self, const char *key, GError **error)
{
    const char *provider = drv_azure_setting(self, "account.keyprovider");

    if (provider && !g_str_equal(drv_class_name(provider), "SimpleKeyProvider"))
        return refuse_class(provider, "account.keyprovider", error);
    return use_key(self, key, error);
}

static gboolean use_configured_sas(DrvBucket *self, const char *sas, GError **error)
{
    const char *provider = drv_azure_setting(self, "sas.token.provider.type");

    if (provider && !g_str_equal(drv_class_name(provider), "FixedSASTokenProvider"))
        return refuse_class(provider, "sas.token.provider.type", error);
    if (!sas)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "fs.azure.account.auth.type is SAS, but fs.azure.sas.fixed.token is not set");
    return use_sas(self, sas, error);
}

gboolean drv_azure_choose_credentials(DrvBucket *self, gboolean is_trusted, GError **error)
{
    const char *key = drv_azure_setting(self, "account.key"), *wasb_sas = drv_azure_setting(self, "sas");
    const char *sas = drv_azure_setting(self, "sas.fixed.token") ?: wasb_sas;
    const char *type = drv_azure_setting(self, "account.auth.type") ?: "SharedKey";

    if (drv_bucket_setting(self, TASK_KEY))
        return use_key(self, drv_bucket_setting(self, TASK_KEY), error);
    if (drv_bucket_setting(self, TASK_SAS))
        return use_sas(self, drv_bucket_setting(self, TASK_SAS), error);
    if (drv_bucket_setting(self, TASK_TOKEN)) {
        self->credentials.configured.token = g_strdup(drv_bucket_setting(self, TASK_TOKEN));
        use(self, as_configured, "the driver's identity", ROLE_CURE);
        return TRUE;
    }
    if (*self->base.url == 'w' && (wasb_sas || key)) /* WASB knows no types */
        return wasb_sas ? use_sas(self, wasb_sas, error) : use_configured_key(self, key, error);
    if (g_ascii_strcasecmp(type, "OAuth") == 0)
        return use_oauth(self, error);
    if (g_ascii_strcasecmp(type, "SAS") == 0)
        return use_configured_sas(self, sas, error);
    if (g_ascii_strcasecmp(type, "SharedKey") != 0) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "fs.azure.account.auth.type %.40s is not supported", type);
        return drv_hint(error, "use SharedKey, SAS or OAuth");
    }
    if (key)
        return use_configured_key(self, key, error);
    return sas ? use_configured_sas(self, sas, error) : use_environment(self, is_trusted, error);
}

void drv_azure_share_credentials(const DrvBucket *self, const DrvKeys *keys, DrvConf *conf)
{
    drv_bucket_define(self, conf, TASK_KEY, keys->id ? keys->secret : NULL);
    drv_bucket_define(self, conf, TASK_SAS, keys->id ? NULL : keys->secret);
    drv_bucket_define(self, conf, TASK_TOKEN, keys->token);
}
