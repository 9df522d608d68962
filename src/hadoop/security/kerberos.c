#include "hadoop/security/kerberos.h"

#include "base/bytes.h"

#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>

#define MAX_TOKEN 0xffffff
#define REQUESTS (GSS_C_MUTUAL_FLAG | GSS_C_SEQUENCE_FLAG | GSS_C_REPLAY_FLAG | GSS_C_INTEG_FLAG | GSS_C_CONF_FLAG)

typedef struct {
    DrvSasl base;
    const DrvIdentity *identity;
    gss_cred_id_t credentials;
    gss_name_t server;
    gss_ctx_id_t context;
    gboolean is_established;
} Kerberos;

/* Two threads must not fill one ticket cache at once. */
static DrvMutex login_mutex;

static void buffer_clear(gss_buffer_desc *buffer)
{
    gss_release_buffer(&(OM_uint32){0}, buffer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gss_buffer_desc, buffer_clear)

void drv_kerberos_explain(const DrvIdentity *identity, GError **error)
{
    const char *text = (*error)->message;

    if (strstr(text, "skew") || strstr(text, "not yet valid"))
        drv_error_set_hint(error, "set this machine's clock right, as by NTP");
    else if (strstr(text, "KDC for"))
        drv_error_set_hint(error, "check the realm's KDC in krb5.conf, or set KRB5_CONFIG");
    else if (strstr(text, "Server ") && strstr(text, "not found"))
        drv_error_set_hint(error,
                           "check the server's principal in the configuration, and the trust between the realms");
    else if (identity->keytab)
        drv_error_set_hint(error, "check that %s holds the current key of the principal (klist -k)", identity->keytab);
    else
        drv_error_set_hint(error, "run kinit, or give --keytab and --principal");
}

static gboolean check(const Kerberos *self, OM_uint32 major, OM_uint32 minor, GError **error)
{
    g_auto(gss_buffer_desc) text = GSS_C_EMPTY_BUFFER;

    if (!GSS_ERROR(major))
        return TRUE;
    gss_display_status(&(OM_uint32){0}, minor ?: major, minor ? GSS_C_MECH_CODE : GSS_C_GSS_CODE, GSS_C_NO_OID,
                       &(OM_uint32){0}, &text);
    gboolean has_expired = GSS_ROUTINE_ERROR(major) == GSS_S_CREDENTIALS_EXPIRED;
    drv_error_set(error, self->base.is_complete ? DRV_ERROR_TRANSIENT : DRV_ERROR_DENIED, "Kerberos: %.*s",
                  has_expired ? G_MAXINT : (int)text.length, has_expired ? "Ticket expired" : (const char *)text.value);
    if (!self->base.is_complete)
        drv_kerberos_explain(self->identity, error);
    return FALSE;
}

static gboolean import_name(const Kerberos *self, const char *principal, gss_name_t *name, GError **error)
{
    OM_uint32 minor = 0;
    OM_uint32 major = gss_import_name(&minor, &(gss_buffer_desc){strlen(principal), (void *)principal},
                                      GSS_KRB5_NT_PRINCIPAL_NAME, name);

    return check(self, major, minor, error);
}

/* A keytab's tickets stay in this process, and leave the user's own cache alone. */
static gboolean log_in(Kerberos *self, GError **error)
{
    const DrvIdentity *identity = self->identity;
    g_autofree char *cache = g_strconcat("MEMORY:drover ", identity->principal ?: "", " ", identity->keytab, NULL);
    gss_key_value_element_desc places[] = {{"client_keytab", identity->keytab}, {"ccache", cache}};
    gss_name_t name = GSS_C_NO_NAME;
    OM_uint32 minor = 0;

    if (identity->principal && !import_name(self, identity->principal, &name, error))
        return FALSE;
    OM_uint32 major = gss_acquire_cred_from(
        &minor, name, GSS_C_INDEFINITE, (gss_OID_set)gss_mech_set_krb5, GSS_C_INITIATE,
        identity->keytab ? &(gss_key_value_set_desc){2, places} : GSS_C_NO_CRED_STORE, &self->credentials, NULL, NULL);
    gss_release_name(&(OM_uint32){0}, &name);
    return check(self, major, minor, error) ||
           (identity->keytab && drv_prefix(error, "cannot log in from %s: ", identity->keytab));
}

static gboolean establish(Kerberos *self, DrvInput challenge, GByteArray *out, GError **error)
{
    g_auto(gss_buffer_desc) token = GSS_C_EMPTY_BUFFER;
    OM_uint32 minor = 0, granted = 0;

    DRV_GUARD(&login_mutex);
    if (!self->credentials && !log_in(self, error))
        return FALSE;
    OM_uint32 major = gss_init_sec_context(&minor, self->credentials, &self->context, self->server,
                                           (gss_OID)gss_mech_krb5, REQUESTS, 0, GSS_C_NO_CHANNEL_BINDINGS,
                                           &(gss_buffer_desc){challenge.length, (void *)challenge.bytes}, NULL, &token,
                                           &granted, NULL);
    g_byte_array_append(out, token.value, token.length);
    self->is_established = major == GSS_S_COMPLETE && (granted & GSS_C_MUTUAL_FLAG);
    return check(self, major, minor, error);
}

static gboolean wrap(DrvSasl *base, DrvInput plain, GByteArray *out, GError **error)
{
    g_auto(gss_buffer_desc) token = GSS_C_EMPTY_BUFFER;
    OM_uint32 minor = 0;
    OM_uint32 major = gss_wrap(&minor, ((Kerberos *)base)->context, base->is_complete && base->level == DRV_QOP_PRIVACY,
                               GSS_C_QOP_DEFAULT, &(gss_buffer_desc){plain.length, (void *)plain.bytes}, NULL, &token);

    g_byte_array_append(out, token.value, token.length);
    return check((Kerberos *)base, major, minor, error);
}

static gboolean unwrap(DrvSasl *base, DrvInput token, GByteArray *out, GError **error)
{
    g_auto(gss_buffer_desc) plain = GSS_C_EMPTY_BUFFER;
    OM_uint32 minor = 0;
    int was_encrypted = 0;
    OM_uint32 major = gss_unwrap(&minor, ((Kerberos *)base)->context,
                                 &(gss_buffer_desc){token.length, (void *)token.bytes}, &plain, &was_encrypted, NULL);

    if (!check((Kerberos *)base, major, minor, error))
        return FALSE;
    if (major != GSS_S_COMPLETE || (base->is_complete && base->level == DRV_QOP_PRIVACY && !was_encrypted))
        return drv_fail(error, DRV_ERROR_MALFORMED, "a message is repeated, out of order or not encrypted");
    g_byte_array_append(out, plain.value, plain.length);
    return TRUE;
}

/* The server's last message has the levels that it offers, and the longest token that it takes. */
static gboolean choose_level(Kerberos *self, DrvInput challenge, GByteArray *out, GError **error)
{
    DrvSasl *base = &self->base;
    g_autoptr(GByteArray) offer = g_byte_array_new();
    OM_uint32 limit = 0;
    guint8 choice[4];

    if (!unwrap(base, challenge, offer, error))
        return FALSE;
    if (offer->len != sizeof choice)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the server's offer of protection is damaged");
    if (!(offer->data[0] & base->accepted))
        return drv_sasl_fail_mismatch(base, offer->data[0], error);
    base->level = 1U << (g_bit_storage(offer->data[0] & base->accepted) - 1);
    gss_wrap_size_limit(&(OM_uint32){0}, self->context, base->level == DRV_QOP_PRIVACY, GSS_C_QOP_DEFAULT,
                        drv_load_be32(offer->data) & MAX_TOKEN, &limit);
    base->max_plain = limit;
    drv_store_be32(choice, (guint32)base->level << 24 | (base->level == DRV_QOP_AUTHENTICATION ? 0 : MAX_TOKEN));
    base->is_complete = wrap(base, (DrvInput){choice, sizeof choice}, out, error);
    return base->is_complete;
}

static gboolean step(DrvSasl *base, DrvInput challenge, GByteArray *out, GError **error)
{
    return (((Kerberos *)base)->is_established ? choose_level : establish)((Kerberos *)base, challenge, out, error);
}

static void kerberos_free(DrvSasl *base)
{
    Kerberos *self = (Kerberos *)base;

    gss_delete_sec_context(&(OM_uint32){0}, &self->context, GSS_C_NO_BUFFER);
    gss_release_name(&(OM_uint32){0}, &self->server);
    gss_release_cred(&(OM_uint32){0}, &self->credentials);
}

DrvSasl *drv_sasl_new_kerberos(const DrvIdentity *identity, const char *server, DrvQop accepted, const char *setting,
                               GError **error)
{
    static const DrvSaslOps ops = {step, wrap, unwrap, kerberos_free};
    Kerberos *self =
        DRV_NEW(Kerberos, .base = {.ops = &ops, .accepted = accepted, .setting = setting}, .identity = identity);
    g_autoptr(DrvSasl) base = &self->base;

    return import_name(self, server, &self->server, error) ? g_steal_pointer(&base) : NULL;
}

/* Hadoop's servers take a bare Kerberos token as well as one inside SPNEGO's. */
char *drv_kerberos_negotiate(const DrvIdentity *identity, const char *host, GError **error)
{
    g_autofree char *name = drv_socket_canonical_name(host), *server = drv_kerberos_principal("HTTP", name);
    g_autoptr(DrvSasl) exchange = drv_sasl_new_kerberos(identity, server, DRV_QOP_AUTHENTICATION, "", error);
    g_autoptr(GByteArray) token = exchange ? drv_sasl_step(exchange, (DrvInput){0}, error) : NULL;
    g_autofree char *encoded = token ? g_base64_encode(token->data, token->len) : NULL;

    return encoded ? g_strconcat("Negotiate ", encoded, NULL) : NULL;
}

static krb5_principal first_in_keytab(krb5_context context, const char *path)
{
    krb5_principal principal = NULL;
    krb5_keytab keytab = NULL;
    krb5_kt_cursor cursor = NULL;
    krb5_keytab_entry entry;

    if (krb5_kt_resolve(context, path, &keytab) != 0)
        return NULL;
    if (krb5_kt_start_seq_get(context, keytab, &cursor) == 0) {
        if (krb5_kt_next_entry(context, keytab, &entry, &cursor) == 0) {
            principal = g_steal_pointer(&entry.principal);
            krb5_free_keytab_entry_contents(context, &entry);
        }
        krb5_kt_end_seq_get(context, keytab, &cursor);
    }
    krb5_kt_close(context, keytab);
    return principal;
}

char *drv_kerberos_client(const DrvIdentity *identity)
{
    krb5_context context = NULL;
    krb5_principal principal = NULL;
    krb5_ccache cache = NULL;
    char *text = NULL;

    if (krb5_init_context(&context) != 0)
        return g_strdup(identity->principal);
    if (identity->principal) {
        (void)krb5_parse_name(context, identity->principal, &principal); /* which adds the default realm */
    } else if (identity->keytab) {
        principal = first_in_keytab(context, identity->keytab);
    } else if (krb5_cc_default(context, &cache) == 0) {
        (void)krb5_cc_get_principal(context, cache, &principal);
        krb5_cc_close(context, cache);
    }
    char *name =
        principal && krb5_unparse_name(context, principal, &text) == 0 ? g_strdup(text) : g_strdup(identity->principal);
    krb5_free_unparsed_name(context, text);
    krb5_free_principal(context, principal);
    krb5_free_context(context);
    return name;
}

char *drv_kerberos_principal(const char *service, const char *host)
{
    krb5_context context = NULL;
    char **realms = NULL, *usual = NULL;

    if (krb5_init_context(&context) != 0)
        return g_strconcat(service, "/", host, NULL);
    if (krb5_get_host_realm(context, host, &realms) != 0 || !**realms)
        (void)krb5_get_default_realm(context, &usual);
    char *principal = g_strconcat(service, "/", host, "@", usual ?: realms ? *realms : "", NULL);
    krb5_free_default_realm(context, usual);
    krb5_free_host_realm(context, realms);
    krb5_free_context(context);
    return principal;
}

char *drv_kerberos_server(const char *pattern, const char *host)
{
    g_autofree char *name = drv_socket_canonical_name(host);
    g_autoptr(GString) text = g_string_new(pattern);

    g_string_replace(text, "_HOST", name, 1);
    g_auto(GStrv) parts = g_strsplit(text->str, "/", 2);
    return strchr(text->str, '@') || g_strv_length(parts) < 2 ? g_strdup(text->str)
                                                              : drv_kerberos_principal(parts[0], parts[1]);
}
