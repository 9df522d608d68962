/* The client's side of DIGEST-MD5 (RFC 2831). Cyrus SASL has it too, but with OpenSSL 3 that leaks memory for each
 * private connection, and its Triple DES fails. */
#include "hadoop/security/sasl.h"

#include "base/text.h"
#include "hadoop/security/digest_layer.h"

#define MAX_CHALLENGE 2048
#define MAX_TOKEN 0xffffff /* Java wraps a whole reply in one, whatever size we ask for */
#define NONCE_COUNT "00000001"

static const char *const qop_names[] = {"auth", "auth-int", "auth-conf"}; /* in the order of DrvQop's bits */
static const char *const cipher_names[] = {
    [DRV_DIGEST_RC4] = "rc4", [DRV_DIGEST_3DES] = "3des", [DRV_DIGEST_DES] = "des"};

typedef struct {
    DrvSasl base;
    char *user, *password, *uri;
    DrvDigestCipher cipher;
    DrvDigestValue session_key;
    char *server_proof; /* what the server must send, once we have answered its challenge */
    DrvDigestLayer *sending, *receiving;
} Digest;

/* A word, or a text in quotes with backslashes as escapes. NULL if the quotes do not end. */
static char *take_value(const char **text)
{
    const char *at = *text;

    if (*at != '"') {
        *text += strcspn(at, ", \t\r\n");
        return g_strndup(at, *text - at);
    }
    GString *value = g_string_new(NULL);
    for (at++; *at && *at != '"'; at++) {
        at += at[0] == '\\' && at[1];
        g_string_append_c(value, *at);
    }
    *text = at + (*at == '"');
    return g_string_free(value, *at != '"');
}

/* NAME=VALUE pairs with commas between. Of a name that is repeated, as realm may be, the first counts. */
static GHashTable *parse_directives(DrvInput message, GError **error)
{
    g_autoptr(GHashTable) directives = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    gboolean ok = message.length > 0 && message.length <= MAX_CHALLENGE;
    g_autofree char *text = g_strndup(ok ? (const char *)message.bytes : "", ok ? message.length : 0);

    for (const char *at = text; ok && *(at += strspn(at, ", \t\r\n"));) {
        gsize length = strcspn(at, "=");
        g_autofree char *name = g_strchomp(g_ascii_strdown(at, (gssize)length)), *value = NULL;
        if (at[length] == '=') {
            at += length + 1 + strspn(at + length + 1, " \t");
            value = take_value(&at);
        }
        ok = value != NULL;
        if (ok && !g_hash_table_contains(directives, name))
            g_hash_table_insert(directives, g_steal_pointer(&name), g_steal_pointer(&value));
    }
    if (!ok)
        drv_error_set(error, DRV_ERROR_MALFORMED, "the server's DIGEST-MD5 challenge is damaged");
    return ok ? g_steal_pointer(&directives) : NULL;
}

static gboolean choose_level(Digest *self, const char *list, GError **error)
{
    DrvQop offered = 0;

    for (guint i = 0; i < G_N_ELEMENTS(qop_names); i++)
        offered |= drv_text_lists(list, qop_names[i]) << i;
    if (!(offered & self->base.accepted))
        return drv_sasl_fail_mismatch(&self->base, offered, error);
    self->base.level = 1U << (g_bit_storage(offered & self->base.accepted) - 1);
    return TRUE;
}

/* RC4 comes first, since Triple DES is many times slower. Single DES is taken only if it is asked for by name. */
static gboolean choose_cipher(Digest *self, const char *list, GError **error)
{
    const char *wanted = self->base.cipher;

    for (self->cipher = DRV_DIGEST_RC4; self->cipher <= DRV_DIGEST_DES; self->cipher++) {
        const char *name = cipher_names[self->cipher];
        if (drv_text_lists(list, name) &&
            (wanted ? g_ascii_strcasecmp(wanted, name) == 0 : self->cipher != DRV_DIGEST_DES))
            return TRUE;
    }
    return drv_fail(error, DRV_ERROR_DENIED,
                    "cannot encrypt with %.40s: the server offers %.80s, and drover has rc4, 3des and des",
                    wanted ?: "rc4 or 3des", *list ? list : "no cipher");
}

static char *md5_hex(const char *text)
{
    return drv_text_hex(drv_digest_of(DRV_DIGEST_MD5, text, strlen(text)).bytes, 16);
}

static DrvDigestValue make_session_key(const Digest *self, const char *realm, const char *nonce, const char *cnonce)
{
    g_autofree char *login = g_strjoin(":", self->user, realm, self->password, NULL);
    g_autofree char *nonces = g_strjoin(":", "", nonce, cnonce, NULL);
    g_autoptr(DrvDigest) md5 = drv_digest_new(DRV_DIGEST_MD5);

    drv_digest_update(md5, drv_digest_of(DRV_DIGEST_MD5, login, strlen(login)).bytes, 16);
    drv_digest_update(md5, nonces, strlen(nonces));
    explicit_bzero(login, strlen(login));
    return drv_digest_finish(md5);
}

static const char *qop_name(const Digest *self)
{
    return qop_names[g_bit_storage(self->base.level) - 1];
}

/* The two sides' proofs differ only in `method`, which is "" for the server's. */
static char *make_proof(const Digest *self, const char *method, const char *nonce, const char *cnonce)
{
    const char *no_body = self->base.level == DRV_QOP_AUTHENTICATION ? NULL : "00000000000000000000000000000000";
    g_autofree char *request = g_strjoin(":", method, self->uri, no_body, NULL), *request_sum = md5_hex(request);
    g_autofree char *key = drv_text_hex(self->session_key.bytes, self->session_key.length);
    g_autofree char *all = g_strjoin(":", key, nonce, NONCE_COUNT, cnonce, qop_name(self), request_sum, NULL);

    return md5_hex(all);
}

static void append_quoted(GString *text, const char *name, const char *value)
{
    g_string_append_printf(text, ",%s=\"", name);
    for (; *value; value++)
        g_string_append_printf(text, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
    g_string_append_c(text, '"');
}

static gboolean negotiate(Digest *self, GHashTable *challenge, GError **error)
{
    const char *limit = g_hash_table_lookup(challenge, "maxbuf") ?: "65536";
    guint64 size = 0;

    if (!g_hash_table_contains(challenge, "nonce") ||
        !g_ascii_string_to_unsigned(limit, 10, DRV_DIGEST_OVERHEAD + 1, G_MAXINT32, &size, NULL))
        return drv_fail(error, DRV_ERROR_MALFORMED, "the server's DIGEST-MD5 challenge is damaged");
    self->base.max_plain = MIN(size, MAX_TOKEN) - DRV_DIGEST_OVERHEAD;
    if (!choose_level(self, g_hash_table_lookup(challenge, "qop") ?: "auth", error))
        return FALSE;
    return self->base.level != DRV_QOP_PRIVACY ||
           choose_cipher(self, g_hash_table_lookup(challenge, "cipher") ?: "", error);
}

static gboolean respond(Digest *self, GHashTable *challenge, GByteArray *out, GError **error)
{
    const char *nonce = g_hash_table_lookup(challenge, "nonce"), *realm = g_hash_table_lookup(challenge, "realm");
    guint8 random[16];

    if (!negotiate(self, challenge, error) || !drv_random_bytes(random, sizeof random, error))
        return FALSE;
    g_autofree char *cnonce = drv_text_hex(random, sizeof random);
    self->session_key = make_session_key(self, realm ?: "", nonce, cnonce);
    self->server_proof = make_proof(self, "", nonce, cnonce);

    g_autofree char *proof = make_proof(self, "AUTHENTICATE", nonce, cnonce);
    g_autoptr(GString) text = g_string_new(g_hash_table_contains(challenge, "charset") ? "charset=utf-8," : "");
    g_string_append_printf(text, "nc=" NONCE_COUNT ",qop=%s,maxbuf=%d,response=%s", qop_name(self), MAX_TOKEN, proof);
    append_quoted(text, "username", self->user);
    if (realm)
        append_quoted(text, "realm", realm);
    append_quoted(text, "nonce", nonce);
    append_quoted(text, "cnonce", cnonce);
    append_quoted(text, "digest-uri", self->uri);
    if (self->cipher)
        append_quoted(text, "cipher", cipher_names[self->cipher]);
    g_byte_array_append(out, (const guint8 *)text->str, text->len);
    return TRUE;
}

static gboolean check_server(Digest *self, const char *proof, GError **error)
{
    if (g_strcmp0(proof, self->server_proof) != 0)
        return drv_fail(error, DRV_ERROR_DENIED, "the server did not prove who it is");
    if (self->base.level != DRV_QOP_AUTHENTICATION) {
        self->sending = drv_digest_layer_new(&self->session_key, self->cipher, TRUE, error);
        self->receiving = self->sending ? drv_digest_layer_new(&self->session_key, self->cipher, FALSE, error) : NULL;
        if (!self->receiving)
            return FALSE;
    }
    self->base.cipher = cipher_names[self->cipher];
    self->base.is_complete = TRUE;
    return TRUE;
}

static gboolean step(DrvSasl *base, DrvInput message, GByteArray *out, GError **error)
{
    Digest *self = (Digest *)base;
    g_autoptr(GHashTable) directives = parse_directives(message, error);

    if (!directives)
        return FALSE;
    return self->server_proof ? check_server(self, g_hash_table_lookup(directives, "rspauth"), error)
                              : respond(self, directives, out, error);
}

static gboolean fail_unprotected(GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "no protection was agreed on for this connection");
}

static gboolean wrap(DrvSasl *base, DrvInput plain, GByteArray *out, GError **error)
{
    DrvDigestLayer *layer = ((Digest *)base)->sending;

    return layer ? drv_digest_layer_wrap(layer, plain, out, error) : fail_unprotected(error);
}

static gboolean unwrap(DrvSasl *base, DrvInput token, GByteArray *out, GError **error)
{
    DrvDigestLayer *layer = ((Digest *)base)->receiving;

    return layer ? drv_digest_layer_unwrap(layer, token, out, error) : fail_unprotected(error);
}

static void digest_free(DrvSasl *base)
{
    Digest *self = (Digest *)base;

    g_clear_pointer(&self->sending, drv_digest_layer_free);
    g_clear_pointer(&self->receiving, drv_digest_layer_free);
    explicit_bzero(self->password, strlen(self->password));
    explicit_bzero(&self->session_key, sizeof self->session_key);
    g_free(self->password);
    g_free(self->server_proof);
    g_free(self->user);
    g_free(self->uri);
}

DrvSasl *drv_sasl_new_digest(const char *user, const char *password, const char *service, const char *host,
                             DrvQop accepted, const char *setting, G_GNUC_UNUSED GError **error)
{
    static const DrvSaslOps ops = {step, wrap, unwrap, digest_free};
    Digest *self =
        DRV_NEW(Digest, .base = {.ops = &ops, .accepted = accepted, .setting = setting}, .user = g_strdup(user),
                .password = g_strdup(password), .uri = g_strconcat(service, "/", host, NULL));

    return &self->base;
}
