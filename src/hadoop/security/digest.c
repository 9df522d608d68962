/* DIGEST-MD5, by Cyrus SASL. */
#include "hadoop/security/sasl.h"

#include "base/bytes.h"

#include <sasl/sasl.h>

/* Cyrus SASL 2.1.28 loses its handle on OpenSSL 3's RC4, once for each connection; see docs/security.md. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#include <sanitizer/lsan_interface.h>
#define LEAKING(statement) __lsan_disable(), statement, __lsan_enable()
#endif
#endif
#ifndef LEAKING
#define LEAKING(statement) statement
#endif

#define MAX_TOKEN 0xffffff /* Java wraps a whole reply in one, whatever size we ask for */
#define LEAST_PRIVACY 112  /* bits: neither DES nor a shortened RC4 */
#define CALLBACK(function) ((int (*)(void))(void (*)(void))(function))

typedef struct {
    DrvSasl base;
    sasl_conn_t *connection;
    char *user;
    sasl_secret_t *secret;
    sasl_callback_t callbacks[5];
    gboolean is_challenged;
} Digest;

static void *mutex_new(void)
{
    return g_new0(DrvMutex, 1);
}

static int mutex_lock(void *mutex)
{
    return pthread_mutex_lock(mutex);
}

static int mutex_unlock(void *mutex)
{
    return pthread_mutex_unlock(mutex);
}

static int keep_quiet(G_GNUC_UNUSED void *context, G_GNUC_UNUSED int level, G_GNUC_UNUSED const char *message)
{
    return SASL_OK;
}

static void start_library(void)
{
    static const sasl_callback_t callbacks[] = {{SASL_CB_LOG, CALLBACK(keep_quiet), NULL},
                                                {SASL_CB_LIST_END, NULL, NULL}};

    sasl_set_mutex(mutex_new, mutex_lock, mutex_unlock, g_free);
    sasl_client_init(callbacks);
}

static int give_name(void *context, int id, const char **name, unsigned *length)
{
    *name = id == SASL_CB_AUTHNAME ? ((Digest *)context)->user : "";
    if (length)
        *length = strlen(*name);
    return SASL_OK;
}

static int give_secret(G_GNUC_UNUSED sasl_conn_t *connection, void *context, G_GNUC_UNUSED int id,
                       sasl_secret_t **secret)
{
    *secret = ((Digest *)context)->secret;
    return SASL_OK;
}

static int give_realm(G_GNUC_UNUSED void *context, G_GNUC_UNUSED int id, const char **offered, const char **realm)
{
    *realm = offered && *offered ? *offered : "";
    return SASL_OK;
}

static gboolean check(const Digest *self, int status, GError **error)
{
    if (status == SASL_OK || status == SASL_CONTINUE)
        return TRUE;
    drv_error_set(error, self->base.is_complete ? DRV_ERROR_TRANSIENT : DRV_ERROR_DENIED, "DIGEST-MD5: %s",
                  sasl_errstring(status, NULL, NULL));
    return status == SASL_NOMECH &&
           drv_hint(error, "install Cyrus SASL's modules (libsasl2-modules, or cyrus-sasl-md5)");
}

static DrvQop offered_in(DrvInput challenge)
{
    g_autofree char *text = g_strndup(challenge.length ? (const char *)challenge.bytes : "", challenge.length);
    const char *start = strstr(text, "qop=\"");
    g_autofree char *list = start ? g_strndup(start + 5, strcspn(start + 5, "\"")) : g_strdup("auth");
    g_auto(GStrv) names = g_strsplit_set(list, ", ", -1);

    return (g_strv_contains((const char *const *)names, "auth") ? DRV_QOP_AUTHENTICATION : 0) |
           (g_strv_contains((const char *const *)names, "auth-int") ? DRV_QOP_INTEGRITY : 0) |
           (g_strv_contains((const char *const *)names, "auth-conf") ? DRV_QOP_PRIVACY : 0);
}

/* The library knows only a range of strengths, so the level is chosen here. */
static gboolean start(Digest *self, DrvInput challenge, GError **error)
{
    DrvQop offered = offered_in(challenge), shared = offered & self->base.accepted;
    DrvQop level = self->base.level = 1U << (g_bit_storage(shared) - 1);
    const sasl_security_properties_t wanted = {.min_ssf = level == DRV_QOP_PRIVACY ? LEAST_PRIVACY
                                                                                   : level == DRV_QOP_INTEGRITY,
                                               .max_ssf = level == DRV_QOP_PRIVACY ? 256 : level == DRV_QOP_INTEGRITY,
                                               .maxbufsize = MAX_TOKEN};

    self->is_challenged = TRUE;
    return (shared || drv_sasl_fail_mismatch(&self->base, offered, error)) &&
           check(self, sasl_setprop(self->connection, SASL_SEC_PROPS, &wanted), error) &&
           check(self, sasl_client_start(self->connection, "DIGEST-MD5", NULL, NULL, NULL, NULL), error);
}

static gboolean step(DrvSasl *base, DrvInput challenge, GByteArray *out, GError **error)
{
    Digest *self = (Digest *)base;
    const char *answer = NULL;
    const void *limit = NULL;
    unsigned length = 0;

    if (challenge.length == 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the server's challenge is empty");
    if (!self->is_challenged && !start(self, challenge, error))
        return FALSE;
    int status = SASL_OK;
    LEAKING(status = sasl_client_step(self->connection, (const char *)challenge.bytes, challenge.length, NULL, &answer,
                                      &length));
    if (!check(self, status, error))
        return status == SASL_FAIL && base->level == DRV_QOP_PRIVACY &&
               !memmem(challenge.bytes, challenge.length, "rc4", 3) &&
               drv_hint(error, "the server offers no RC4, and this Cyrus SASL's Triple DES does not work; unset "
                               "dfs.encrypt.data.transfer.algorithm there");
    g_byte_array_append(out, (const guint8 *)answer, length);
    base->is_complete = status == SASL_OK;
    if (base->is_complete && sasl_getprop(self->connection, SASL_MAXOUTBUF, &limit) == SASL_OK)
        base->max_plain = *(const unsigned *)limit;
    return TRUE;
}

/* The library's tokens start with their length, and Hadoop's do not. */
static gboolean wrap(DrvSasl *base, DrvInput plain, GByteArray *out, GError **error)
{
    const Digest *self = (Digest *)base;
    const char *token = NULL;
    unsigned length = 0;

    if (!check(self, sasl_encode(self->connection, (const char *)plain.bytes, plain.length, &token, &length), error))
        return FALSE;
    g_byte_array_append(out, (const guint8 *)token + 4, length - 4);
    return TRUE;
}

static gboolean unwrap(DrvSasl *base, DrvInput token, GByteArray *out, GError **error)
{
    const Digest *self = (Digest *)base;
    const char *plain = NULL;
    unsigned length = 0;
    char prefix[4];

    drv_store_be32(prefix, token.length);
    if (token.length < 16)
        return drv_fail(error, DRV_ERROR_MALFORMED, "a wrapped message is too short");
    if (!check(self, sasl_decode(self->connection, prefix, sizeof prefix, &plain, &length), error) ||
        !check(self, sasl_decode(self->connection, (const char *)token.bytes, token.length, &plain, &length), error))
        return FALSE;
    g_byte_array_append(out, (const guint8 *)plain, length);
    return TRUE;
}

static void digest_free(DrvSasl *base)
{
    Digest *self = (Digest *)base;

    sasl_dispose(&self->connection);
    explicit_bzero(self->secret->data, self->secret->len);
    g_free(self->secret);
    g_free(self->user);
}

DrvSasl *drv_sasl_new_digest(const char *user, const char *password, const char *service, const char *host,
                             DrvQop accepted, const char *setting, GError **error)
{
    static const DrvSaslOps ops = {step, wrap, unwrap, digest_free};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Digest *self = g_new(Digest, 1);
    g_autoptr(DrvSasl) base = &self->base;

    *self = (Digest){.base = {.ops = &ops, .accepted = accepted, .setting = setting},
                     .user = g_strdup(user),
                     .secret = g_malloc0(sizeof(sasl_secret_t) + strlen(password)),
                     .callbacks = {{SASL_CB_AUTHNAME, CALLBACK(give_name), self},
                                   {SASL_CB_USER, CALLBACK(give_name), self},
                                   {SASL_CB_PASS, CALLBACK(give_secret), self},
                                   {SASL_CB_GETREALM, CALLBACK(give_realm), self},
                                   {SASL_CB_LIST_END, NULL, NULL}}};
    self->secret->len = strlen(password);
    memcpy(self->secret->data, password, self->secret->len);
    pthread_once(&once, start_library);
    return check(self, sasl_client_new(service, host, NULL, NULL, self->callbacks, 0, &self->connection), error)
               ? g_steal_pointer(&base)
               : NULL;
}
