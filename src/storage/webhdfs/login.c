/* Who we are to WebHDFS: a user's name, a gateway's password, or a delegation token.
 *
 * With Kerberos, SPNEGO serves only to fetch a token. Without one, the NameNode would issue a new token for each file.
 */
#include "storage/webhdfs/client.h"

#include "base/socket.h"
#include "hadoop/rpc.h"
#include "hadoop/security/kerberos.h"
#include "storage/location/url.h"

#define PASSWORD_KEY "drover.webhdfs.password"
#define PASSWORD_VARIABLE "DROVER_WEBHDFS_PASSWORD"
#define TOKEN_KEY "drover.webhdfs.token" /* a driver sets it for its tasks */

static const DrvToken *find_given_token(const DrvWebClient *self, const char *authority)
{
    static const char *const kinds[] = {"WEBHDFS delegation", "SWEBHDFS delegation", "HDFS_DELEGATION_TOKEN"};
    g_autoptr(GPtrArray) services = g_ptr_array_new_with_free_func(g_free);
    const DrvToken *token = NULL;

    /* Hadoop names a token's server by its address, unless it is told otherwise. */
    for (char **server = self->servers; self->identity->tokens->len > 0 && *server; server++) {
        const char *port = strrchr(*server, ':');
        g_autofree char *host = g_strndup(*server, port - *server), *address = drv_socket_resolve(host);
        g_ptr_array_add(services, g_strdup(*server));
        g_ptr_array_add(services, g_strconcat(address ?: host, port, NULL));
    }
    g_ptr_array_add(services, g_strconcat(self->has_tls ? "ha-swebhdfs:" : "ha-webhdfs:", authority, NULL));
    g_ptr_array_add(services, g_strconcat("ha-hdfs:", authority, NULL));
    g_ptr_array_add(services, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(kinds) && !token; i++)
        token = drv_tokens_find(self->identity->tokens, kinds[i], (const char *const *)services->pdata);
    return token;
}

static gboolean configure_password(DrvWebClient *self, DrvConf *conf, GError **error)
{
    self->password = g_strdup(drv_conf_get(conf, PASSWORD_KEY) ?: g_getenv(PASSWORD_VARIABLE));
    if (!self->password)
        return drv_fail(error, DRV_ERROR_USAGE, "drover.webhdfs.user needs a password, in $" PASSWORD_VARIABLE);
    for (char **server = self->servers; *server; server++) {
        g_autofree char *url = g_strconcat(self->has_tls ? "https://" : "http://", *server, "/", NULL);
        if (!drv_url_is_safe_for_secrets(url))
            return drv_fail(error, DRV_ERROR_USAGE, "a password is sent only with TLS; use swebhdfs://");
    }
    return TRUE;
}

gboolean drv_web_login_configure(DrvWebClient *self, const char *authority, DrvConf *conf, GError **error)
{
    self->identity = drv_identity_new(conf, error);
    if (!self->identity)
        return FALSE;
    self->user = g_strdup(drv_conf_get(conf, "drover.webhdfs.user"));
    self->token = g_strdup(drv_conf_get(conf, TOKEN_KEY));
    self->given_token = find_given_token(self, authority);
    return !self->user || configure_password(self, conf, error);
}

static char *fetch_token(DrvWebClient *self, GError **error)
{
    g_autoptr(json_t) reply =
        drv_web_call(self, &(DrvWebCall){"GET", "GETDELEGATIONTOKEN", "/", .is_login = TRUE}, error);
    const char *token = drv_json_get_text(json_object_get(reply, "Token"), "urlString");

    if (reply && !token) {
        drv_error_set(error, DRV_ERROR_UNREACHABLE,
                      "the configuration asks for Kerberos, but the server does not use it");
        drv_error_set_hint(error, "give this side its own configuration, with --src-conf or --dst-conf");
    }
    return g_strdup(token);
}

/* NULL without an error if none is needed. */
static char *current_token(DrvWebClient *self, GError **error)
{
    DRV_GUARD(&self->token_mutex);
    if (!self->token && self->given_token) {
        g_autoptr(DrvToken) token = drv_identity_current_token(self->identity, self->given_token);
        return drv_token_to_text(token);
    }
    if (!self->token && self->identity->uses_kerberos) {
        self->token = fetch_token(self, error);
        self->owns_token = self->token != NULL;
    }
    return g_strdup(self->token);
}

static gboolean add_spnego(const DrvWebClient *self, const char *server, GPtrArray *headers, GError **error)
{
    g_autofree char *host = drv_url_split_host(server, &(guint16){0}, error);
    g_autofree char *proof = host ? drv_kerberos_negotiate(self->identity, host, error) : NULL;

    drv_pairs_add(headers, "Authorization", proof);
    if (drv_error_is(*error, DRV_ERROR_DENIED))
        drv_error_recode(error, DRV_ERROR_UNREACHABLE); /* no other path would fare better */
    return proof != NULL;
}

gboolean drv_web_login_add(DrvWebClient *self, const DrvWebCall *call, const char *server, GPtrArray *query,
                           GPtrArray *headers, char **token, GError **error)
{
    drv_pairs_add(headers, "X-XSRF-HEADER", "drover"); /* a server that guards against CSRF wants any value */
    if (self->user) {
        g_autofree char *pair = g_strconcat(self->user, ":", self->password, NULL);
        g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
        g_autofree char *value = g_strconcat("Basic ", encoded, NULL);
        drv_pairs_add(headers, "Authorization", value);
        return TRUE;
    }
    *token = call->is_login ? NULL : current_token(self, error);
    if (*token || *error) {
        drv_pairs_add(query, "delegation", *token);
        return !*error;
    }
    drv_pairs_add(query, "doas", self->identity->proxy_user);
    if (self->identity->uses_kerberos)
        return add_spnego(self, server, headers, error);
    drv_pairs_add(query, "user.name", drv_hadoop_user());
    return TRUE;
}

gboolean drv_web_login_forget(DrvWebClient *self, const char *token)
{
    DRV_GUARD(&self->token_mutex);
    if (self->owns_token && g_strcmp0(self->token, token) == 0)
        g_clear_pointer(&self->token, g_free);
    return self->owns_token;
}

gboolean drv_web_login_share(DrvWebClient *self, DrvSharing *sharing, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autofree char *token = self->user ? NULL : current_token(self, &local);

    if (local)
        return drv_propagate(error, &local);
    if (token)
        drv_conf_set(sharing->conf, TOKEN_KEY, token, DRV_CONF_DEFINED);
    if (self->password)
        drv_conf_set(sharing->conf, PASSWORD_KEY, self->password, DRV_CONF_DEFINED);
    sharing->ca_file = self->ca_file;
    return TRUE;
}

char *drv_web_login_describe(DrvWebClient *self)
{
    const char *server = self->servers[self->current];

    if (self->user)
        return g_strdup_printf("%s at %s, by a password", self->user, server);
    g_autofree char *name = self->given_token               ? drv_token_owner(self->given_token)
                            : self->identity->uses_kerberos ? drv_kerberos_client(self->identity)
                                                            : NULL;
    g_autofree char *user = drv_identity_user(self->identity);
    const char *proof = self->given_token               ? "by a delegation token"
                        : self->identity->uses_kerberos ? "by Kerberos"
                                                        : "without authentication";
    return g_strdup_printf("%s at %s, %s", name ?: user, server, proof);
}

void drv_web_login_end(DrvWebClient *self)
{
    if (self->owns_token && self->token) {
        DRV_GRACE_SCOPE();
        self->retries = 0;
        json_decref(drv_web_call(
            self, &(DrvWebCall){"PUT", "CANCELDELEGATIONTOKEN", "/", DRV_QUERY("token", self->token), .is_login = TRUE},
            NULL));
    }
    g_clear_pointer(&self->identity, drv_identity_free);
    g_free(self->token);
    g_free(self->user);
    g_free(self->password);
}
