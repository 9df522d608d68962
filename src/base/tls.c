#include "base/tls.h"

#include "base/error.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define RECORD_HEADER 5

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL, SSL_free)

static gboolean refuses_our_certificate(int alert)
{
    switch (alert) {
    case SSL_AD_BAD_CERTIFICATE:
    case SSL_AD_CERTIFICATE_EXPIRED:
    case SSL_AD_CERTIFICATE_REQUIRED:
    case SSL_AD_CERTIFICATE_UNKNOWN:
    case SSL_AD_UNKNOWN_CA:
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean fail(const SSL *tls, GError **error)
{
    long verdict = SSL_get_verify_result(tls);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    int alert = ERR_GET_REASON(ERR_peek_error()) - SSL_AD_REASON_OFFSET;

    ERR_clear_error();
    if (refuses_our_certificate(alert))
        return drv_fail(error, DRV_ERROR_DENIED, "the server demands a client's certificate that it trusts: %s",
                        reason);
    if (verdict != X509_V_OK)
        return drv_fail(error, DRV_ERROR_DENIED, "its certificate is not accepted: %s",
                        X509_verify_cert_error_string(verdict));
    return drv_fail(error, DRV_ERROR_TRANSIENT, "TLS: %s", reason ?: "the server closed the connection");
}

/* OpenSSL works on memory, so that all waiting is the socket's, with its deadline. This hands it one record. */
static gboolean feed(SSL *tls, DrvSocket *socket, GError **error)
{
    guint8 header[RECORD_HEADER];

    if (!drv_socket_read_raw(socket, header, sizeof header, error))
        return FALSE;
    if (header[0] < SSL3_RT_CHANGE_CIPHER_SPEC || header[0] > SSL3_RT_APPLICATION_DATA)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the answer is not TLS");
    int length = header[3] << 8 | header[4];
    g_autofree guint8 *body = g_malloc(length + 1);
    if (!drv_socket_read_raw(socket, body, length, error))
        return FALSE;
    BIO_write(SSL_get_rbio(tls), header, sizeof header);
    BIO_write(SSL_get_rbio(tls), body, length);
    return TRUE;
}

static void take_output(SSL *tls, GByteArray *out)
{
    g_byte_array_set_size(out, BIO_ctrl_pending(SSL_get_wbio(tls)));
    BIO_read(SSL_get_wbio(tls), out->data, (int)out->len);
}

static gboolean read_plain(gpointer tls, DrvSocket *socket, guint8 *bytes, gsize length, GError **error)
{
    for (gsize done = 0, step = 0; done < length;) {
        ERR_clear_error();
        if (SSL_read_ex(tls, bytes + done, length - done, &step))
            done += step;
        else if (SSL_get_error(tls, 0) != SSL_ERROR_WANT_READ)
            return fail(tls, error);
        else if (!feed(tls, socket, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean has_bytes(gpointer tls)
{
    return SSL_pending(tls) > 0;
}

static gboolean seal(gpointer tls, GByteArray *chunk, GError **error)
{
    if (!SSL_write_ex(tls, chunk->data, chunk->len, &(gsize){0}))
        return fail(tls, error);
    take_output(tls, chunk);
    return TRUE;
}

static void tls_free(gpointer tls)
{
    SSL_free(tls);
}

static gboolean shake_hands(SSL *tls, DrvSocket *socket, GError **error)
{
    g_autoptr(GByteArray) out = g_byte_array_new();

    do {
        ERR_clear_error();
        int result = SSL_connect(tls);
        if (result != 1 && SSL_get_error(tls, result) != SSL_ERROR_WANT_READ)
            return fail(tls, error);
        take_output(tls, out);
        if (out->len > 0 && !drv_socket_write(socket, out->data, out->len, error))
            return FALSE;
        if (result == 1)
            return TRUE;
    } while (feed(tls, socket, error));
    return FALSE;
}

static gboolean expect_host(SSL *tls, const char *host)
{
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (g_hostname_is_ip_address(host))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host);
    return *host && SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host);
}

gboolean drv_tls_start(DrvSocket *socket, const char *host, const DrvTlsSettings *settings, GError **error)
{
    const char *authorities = settings->authorities, *own_key = settings->own_key;
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_client_method());

    if (!(authorities ? SSL_CTX_load_verify_file(context, authorities) : SSL_CTX_set_default_verify_paths(context)))
        return drv_fail(error, DRV_ERROR_DENIED, "cannot read certificates in PEM form from %s",
                        authorities ?: "the system's store");
    if (own_key && !(SSL_CTX_use_certificate_chain_file(context, own_key) &&
                     SSL_CTX_use_PrivateKey_file(context, own_key, SSL_FILETYPE_PEM)))
        return drv_fail(error, DRV_ERROR_DENIED, "the key store has no private key with its certificate");
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    g_autoptr(SSL) tls = SSL_new(context);
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (!settings->accepts_any_host && !expect_host(tls, host))
        return drv_fail(error, DRV_ERROR_DENIED, "no certificate can be for the host \"%s\"", host);
    if (!shake_hands(tls, socket, error))
        return FALSE;
    drv_socket_set_layer(socket, &(DrvSocketLayer){read_plain, has_bytes, seal, SSL3_RT_MAX_PLAIN_LENGTH, tls_free,
                                                   g_steal_pointer(&tls)});
    return TRUE;
}
