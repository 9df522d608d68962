/* OpenSSL 3's EVP has RC4 only in the legacy provider, a module that a host may lack. Its older call needs none. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "hadoop/security/digest_layer.h"

#include "base/bytes.h"
#include "base/error.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rc4.h>

#define KEY_SIZE 16
#define DES_BLOCK 8
#define MAC_SIZE 10
#define TRAILER_SIZE 6 /* not encrypted: the message type 1 in two bytes, and the sequence number */

struct DrvDigestLayer {
    DrvDigestCipher cipher;
    guint32 sequence;
    EVP_MAC_CTX *mac;
    EVP_CIPHER_CTX *des; /* or NULL */
    RC4_KEY rc4;
};

static DrvDigestValue derive_key(const DrvDigestValue *session_key, const char *label)
{
    g_autoptr(DrvDigest) md5 = drv_digest_new(DRV_DIGEST_MD5);

    drv_digest_update(md5, session_key->bytes, KEY_SIZE);
    drv_digest_update(md5, label, strlen(label));
    return drv_digest_finish(md5);
}

static gboolean start_mac(DrvDigestLayer *self, DrvDigestValue key)
{
    const OSSL_PARAM with_md5[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "MD5", 0), OSSL_PARAM_END};
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);

    self->mac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    return self->mac && EVP_MAC_init(self->mac, key.bytes, KEY_SIZE, with_md5);
}

/* Spreads seven bytes over eight, whose lowest bits DES ignores. */
static void spread_des_key(const guint8 *packed, guint8 *key)
{
    guint64 bits = 0;

    for (int i = 0; i < DES_BLOCK - 1; i++)
        bits = bits << 8 | packed[i];
    for (int i = DES_BLOCK - 1; i >= 0; i--, bits >>= 7)
        key[i] = (guint8)(bits << 1);
}

/* Triple DES with two equal keys is single DES, which OpenSSL also keeps in its legacy provider. */
static gboolean start_des(DrvDigestLayer *self, DrvDigestValue key, gboolean is_sending)
{
    guint8 keys[2 * DES_BLOCK];

    spread_des_key(key.bytes, keys);
    spread_des_key(key.bytes + (self->cipher == DRV_DIGEST_3DES ? DES_BLOCK - 1 : 0), keys + DES_BLOCK);
    self->des = EVP_CIPHER_CTX_new();
    return self->des &&
           EVP_CipherInit_ex(self->des, EVP_des_ede_cbc(), NULL, keys, key.bytes + DES_BLOCK, is_sending) &&
           EVP_CIPHER_CTX_set_padding(self->des, 0);
}

DrvDigestLayer *drv_digest_layer_new(const DrvDigestValue *session_key, DrvDigestCipher cipher, gboolean is_sending,
                                     GError **error)
{
    const char *way = is_sending ? "client-to-server" : "server-to-client";
    g_autofree char *signing = g_strdup_printf("Digest session key to %s signing key magic constant", way);
    g_autofree char *sealing = g_strdup_printf("Digest H(A1) to %s sealing key magic constant", way);
    DrvDigestLayer *self = g_new0(DrvDigestLayer, 1);
    gboolean ok = start_mac(self, derive_key(session_key, signing));

    self->cipher = cipher;
    if (cipher == DRV_DIGEST_RC4)
        RC4_set_key(&self->rc4, KEY_SIZE, derive_key(session_key, sealing).bytes);
    else if (ok && cipher != DRV_DIGEST_NO_CIPHER)
        ok = start_des(self, derive_key(session_key, sealing), is_sending);
    if (ok)
        return self;
    drv_digest_layer_free(self);
    return drv_fail_null(error, DRV_ERROR_UNSUPPORTED,
                         "this OpenSSL does not allow the HMAC or the cipher of DIGEST-MD5");
}

void drv_digest_layer_free(DrvDigestLayer *self)
{
    EVP_MAC_CTX_free(self->mac);
    EVP_CIPHER_CTX_free(self->des);
    explicit_bzero(self, sizeof *self);
    g_free(self);
}

/* Gives the MAC and the trailer that the next message in this direction has. */
static gboolean sign(DrvDigestLayer *self, DrvInput message, guint8 mac[KEY_SIZE], guint8 trailer[TRAILER_SIZE])
{
    guint8 *number = trailer + 2;

    trailer[0] = 0;
    trailer[1] = 1;
    drv_store_be32(number, self->sequence++);
    if (!EVP_MAC_init(self->mac, NULL, 0, NULL) || !EVP_MAC_update(self->mac, number, 4))
        return FALSE;
    return EVP_MAC_update(self->mac, message.bytes, message.length) &&
           EVP_MAC_final(self->mac, mac, &(size_t){0}, KEY_SIZE);
}

/* In place. A cipher's state runs on from one message to the next. */
static gboolean apply_cipher(DrvDigestLayer *self, guint8 *bytes, gsize length)
{
    int done = 0;

    if (self->cipher == DRV_DIGEST_RC4)
        RC4(&self->rc4, length, bytes, bytes);
    return !self->des || (EVP_CipherUpdate(self->des, bytes, &done, bytes, (int)length) && (gsize)done == length);
}

gboolean drv_digest_layer_wrap(DrvDigestLayer *self, DrvInput plain, GByteArray *out, GError **error)
{
    guint8 mac[KEY_SIZE] = {0}, trailer[TRAILER_SIZE],
           padding = self->des ? DES_BLOCK - (plain.length + MAC_SIZE) % DES_BLOCK : 0;
    gboolean is_signed = sign(self, plain, mac, trailer);
    guint start = out->len;

    g_byte_array_append(out, plain.bytes, plain.length);
    for (guint i = 0; i < padding; i++)
        g_byte_array_append(out, &padding, 1);
    g_byte_array_append(out, mac, MAC_SIZE);
    if (!is_signed || !apply_cipher(self, out->data + start, out->len - start))
        return drv_fail(error, DRV_ERROR_FAILED, "OpenSSL cannot protect a message");
    g_byte_array_append(out, trailer, TRAILER_SIZE);
    return TRUE;
}

/* `body` is the message, its padding and its MAC. Gives the message's length, or -1. */
static gssize open_body(DrvDigestLayer *self, guint8 *body, gsize length, const guint8 *trailer)
{
    guint8 mac[KEY_SIZE], expected_trailer[TRAILER_SIZE];
    gsize padded = length - MAC_SIZE;

    if (!apply_cipher(self, body, length) || (self->des && padded == 0))
        return -1;
    gsize padding = self->des ? body[padded - 1] : 0;
    if (padding > MIN(padded, DES_BLOCK) || !sign(self, (DrvInput){body, padded - padding}, mac, expected_trailer))
        return -1;
    gboolean is_genuine =
        CRYPTO_memcmp(mac, body + padded, MAC_SIZE) == 0 && memcmp(trailer, expected_trailer, TRAILER_SIZE) == 0;
    return is_genuine ? (gssize)(padded - padding) : -1;
}

gboolean drv_digest_layer_unwrap(DrvDigestLayer *self, DrvInput token, GByteArray *out, GError **error)
{
    guint start = out->len;

    if (token.length < MAC_SIZE + TRAILER_SIZE)
        return drv_fail(error, DRV_ERROR_MALFORMED, "a wrapped message is too short");
    gsize body = token.length - TRAILER_SIZE;
    g_byte_array_append(out, token.bytes, body);
    gssize length = open_body(self, out->data + start, body, token.bytes + body);
    g_byte_array_set_size(out, start + MAX(length, 0));
    return length >= 0 ||
           drv_fail(error, DRV_ERROR_TRANSIENT, "a wrapped message is damaged, repeated or out of order");
}
