#include "hbase/client/rpc/login.h"

#include "base/bytes.h"
#include "hadoop/rpc.h"
#include "hadoop/security/kerberos.h"

#define METHOD_KEY "hbase.security.authentication"
#define PROTECTION_KEY "hbase.rpc.protection"
#define FALLBACK_KEY "hbase.ipc.client.fallback-to-simple-auth-allowed"
#define USE_SIMPLE ((guint32)-88) /* in place of a token's length */
#define MAX_CHALLENGE 65536
#define MAX_TEXT 300
#define MAX_ROUNDS 8

enum { SIMPLE = 80, KERBEROS = 81, DIGEST = 82 };

static const char *const principal_keys[] = {"hbase.master.kerberos.principal",
                                             "hbase.regionserver.kerberos.principal"};

static gboolean use_token(DrvHbaseLogin *self, const char *text, GError **error)
{
    self->token = drv_token_from_text(text);
    if (!self->token)
        return drv_fail(error, DRV_ERROR_USAGE, DRV_HBASE_TOKEN_KEY " is not a token");
    return TRUE;
}

gboolean drv_hbase_login_init(DrvHbaseLogin *self, DrvConf *conf, GError **error)
{
    const char *method = drv_conf_get(conf, METHOD_KEY) ?: "simple";

    if (g_ascii_strcasecmp(method, "simple") == 0) {
        self->user = g_strdup(drv_hadoop_user());
        return TRUE;
    }
    if (g_ascii_strcasecmp(method, "kerberos") != 0)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, METHOD_KEY " is %s, not simple or kerberos", method);
    if (!drv_qop_read(conf, PROTECTION_KEY, &self->levels, error))
        return FALSE;
    self->levels = self->levels ?: DRV_QOP_AUTHENTICATION;
    if (drv_conf_get(conf, DRV_HBASE_TOKEN_KEY))
        return use_token(self, drv_conf_get(conf, DRV_HBASE_TOKEN_KEY), error);
    self->identity = drv_identity_new(conf, error);
    if (!self->identity)
        return FALSE;
    /* Hadoop's own setting and tokens are for HDFS. */
    self->identity->uses_kerberos = TRUE;
    g_ptr_array_set_size(self->identity->tokens, 0);
    self->user = drv_identity_user(self->identity);
    self->allows_simple = drv_conf_get_boolean(conf, FALLBACK_KEY, FALSE);
    for (guint role = 0; role < DRV_HBASE_ROLES; role++) {
        self->principals[role] = g_strdup(drv_conf_get(conf, principal_keys[role]));
        if (!self->principals[role])
            return drv_fail(error, DRV_ERROR_USAGE, "HBase with Kerberos needs %s", principal_keys[role]) ||
                   drv_hint(error, "copy it from the cluster's hbase-site.xml; it is often hbase/_HOST@REALM");
    }
    return TRUE;
}

void drv_hbase_login_clear(DrvHbaseLogin *self)
{
    g_clear_pointer(&self->identity, drv_identity_free);
    g_clear_pointer(&self->token, drv_token_free);
    g_free(self->user);
    for (guint role = 0; role < DRV_HBASE_ROLES; role++)
        g_free(self->principals[role]);
}

static gboolean read_number(DrvSocket *socket, guint32 *number, GError **error)
{
    guint8 bytes[4];

    if (!drv_socket_read(socket, bytes, sizeof bytes, error))
        return FALSE;
    *number = drv_load_be32(bytes);
    return TRUE;
}

static GByteArray *read_bytes(DrvSocket *socket, guint32 length, GError **error)
{
    if (length > MAX_CHALLENGE)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "the reply is oversized; is it HBase?");
    g_autoptr(GByteArray) bytes = g_byte_array_set_size(g_byte_array_sized_new(length + 1), length);
    return drv_socket_read(socket, bytes->data, length, error) ? g_steal_pointer(&bytes) : NULL;
}

/* It follows the name of the exception's class. */
static void read_error_message(DrvSocket *socket, GError **error)
{
    guint32 length = 0;
    g_autoptr(GByteArray) bytes =
        read_number(socket, &length, error) ? read_bytes(socket, length == G_MAXUINT32 ? 0 : length, error) : NULL;

    if (!bytes)
        return;
    g_autofree char *text = g_strndup((const char *)bytes->data, MIN(bytes->len, MAX_TEXT));
    text[strcspn(text, "\r\n")] = '\0';
    drv_error_set(error, DRV_ERROR_DENIED, "the login is refused%s%s", *text ? ": " : "", text);
}

GByteArray *drv_hbase_read_challenge(DrvSocket *socket, GError **error)
{
    guint32 status = 0, length = 0;

    if (!read_number(socket, &status, error) || !read_number(socket, &length, error) ||
        (status == 0 && length == USE_SIMPLE))
        return NULL;
    g_autoptr(GByteArray) bytes = read_bytes(socket, length, error);
    if (!bytes || status == 0)
        return g_steal_pointer(&bytes);
    read_error_message(socket, error);
    return NULL;
}

static gboolean send_preamble(DrvSocket *socket, guint8 method, GError **error)
{
    const guint8 preamble[] = {'H', 'B', 'a', 's', 0, method};

    return drv_socket_write(socket, preamble, sizeof preamble, error);
}

static gboolean send_token(DrvSocket *socket, GByteArray *token, GError **error)
{
    guint8 length[4];

    drv_store_be32(length, token->len);
    g_byte_array_prepend(token, length, sizeof length);
    return drv_socket_write(socket, token->data, token->len, error);
}

/* It ends with `sasl` incomplete if the server has no security. Our last token gets no reply. */
static gboolean exchange_tokens(DrvSasl *sasl, DrvSocket *socket, GError **error)
{
    g_autoptr(GByteArray) challenge = g_byte_array_new();

    for (guint round = 0; challenge && round < MAX_ROUNDS; round++) {
        g_autoptr(GByteArray) token = drv_sasl_step(sasl, (DrvInput){challenge->data, challenge->len}, error);
        if (!token || !send_token(socket, token, error))
            return FALSE;
        if (sasl->is_complete)
            return TRUE;
        g_byte_array_unref(challenge);
        challenge = drv_hbase_read_challenge(socket, error);
        if (!challenge && (*error || round == 0))
            return !*error;
    }
    return drv_fail(error, DRV_ERROR_DENIED, "the server did not prove who it is");
}

static gboolean fall_back(const DrvHbaseLogin *self, GError **error)
{
    if (self->allows_simple)
        return TRUE;
    drv_error_set(error, DRV_ERROR_DENIED, "the server has no security, but the configuration asks for Kerberos");
    return drv_hint(error, "if that is as it should be, set " FALLBACK_KEY "=true");
}

static char *base64_of(GBytes *bytes)
{
    return g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* In DIGEST-MD5 the server speaks first, but only after an empty message. */
static gboolean exchange_digests(DrvSasl *sasl, DrvSocket *socket, GError **error)
{
    if (!send_preamble(socket, DIGEST, error) || !drv_socket_write(socket, (guint8[4]){0}, 4, error))
        return FALSE;
    for (guint round = 0; round < MAX_ROUNDS; round++) {
        g_autoptr(GByteArray) challenge = drv_hbase_read_challenge(socket, error);
        if (!challenge)
            break;
        g_autoptr(GByteArray) token = drv_sasl_step(sasl, (DrvInput){challenge->data, challenge->len}, error);
        if (token && sasl->is_complete)
            return TRUE;
        if (!token || !send_token(socket, token, error))
            return FALSE;
    }
    return !*error && drv_fail(error, DRV_ERROR_DENIED, "the server did not prove who it is");
}

static gboolean log_in_with_token(const DrvHbaseLogin *self, DrvSocket *socket, GError **error)
{
    g_autofree char *name = base64_of(self->token->identifier), *password = base64_of(self->token->password);
    /* Java names the service that it lacks "null". */
    g_autoptr(DrvSasl) sasl =
        drv_sasl_new_digest(name, password, "null", "default", self->levels, PROTECTION_KEY, error);

    if (!sasl || !exchange_digests(sasl, socket, error))
        return drv_prefix(error, "cannot log in to HBase at %s with the job's token: ", drv_socket_peer(socket));
    drv_sasl_protect(g_steal_pointer(&sasl), socket, NULL);
    return TRUE;
}

gboolean drv_hbase_log_in(const DrvHbaseLogin *self, DrvSocket *socket, const char *host, DrvHbaseRole role,
                          const char **user, GError **error)
{
    *user = self->user;
    if (self->token)
        return log_in_with_token(self, socket, error);
    if (!self->identity)
        return send_preamble(socket, SIMPLE, error);

    /* Only the holder of this principal's key can finish the exchange. */
    g_autofree char *server = drv_kerberos_server(self->principals[role], host);
    g_autoptr(DrvSasl) sasl = drv_sasl_new_kerberos(self->identity, server, self->levels, PROTECTION_KEY, error);
    gboolean has_answer = sasl && send_preamble(socket, KERBEROS, error) && exchange_tokens(sasl, socket, error);
    if (has_answer && sasl->is_complete) {
        *user = self->identity->proxy_user;
        drv_sasl_protect(g_steal_pointer(&sasl), socket, NULL);
        return TRUE;
    }
    if (has_answer && fall_back(self, error))
        return TRUE;
    if (drv_error_is(*error, DRV_ERROR_DENIED) && (!drv_error_hint(*error) || strstr((*error)->message, server)))
        drv_error_set_hint(error, "check that the server is %s, as %s says, and that the clocks agree", server,
                           principal_keys[role]);
    return drv_prefix(error, "cannot log in to HBase at %s: ", drv_socket_peer(socket));
}
