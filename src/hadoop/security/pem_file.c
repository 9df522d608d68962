#include "hadoop/security/pem_file.h"

#include "base/bytes.h"
#include "base/error.h"
#include "checksum/digest.h"
#include "hadoop/security/field_reader.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <sys/mman.h>
#include <unistd.h>

#define JKS_MAGIC 0xfeedfeed
#define DER_SEQUENCE 0x30
#define SHA1_LENGTH ((gsize)20)

enum { JKS_KEY = 1, JKS_CERTIFICATE };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PKCS12, PKCS12_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_SIG, X509_SIG_free)

struct DrvPemFile {
    int fd;
    char path[32];
};

static void append_written(GString *pem, BIO *out)
{
    char *text = NULL;
    long length = BIO_get_mem_data(out, &text);

    if (length > 0)
        g_string_append_len(pem, text, length);
}

static void append_block(GString *pem, const char *kind, DrvInput der)
{
    g_autoptr(BIO) out = BIO_new(BIO_s_mem());

    if (der.length > 0)
        PEM_write_bio(out, kind, "", der.bytes, (long)der.length);
    append_written(pem, out);
}

/* The password counts in UTF-16; Java allows only ASCII in it. */
static DrvDigestValue hash_with_password(const char *password, const guint8 *bytes, gsize length)
{
    g_autoptr(DrvDigest) digest = drv_digest_new(DRV_DIGEST_SHA1);

    for (const char *at = password; *at; at++)
        drv_digest_update(digest, (char[]){0, *at}, 2);
    drv_digest_update(digest, bytes, length);
    return drv_digest_finish(digest);
}

/* A stored key is a salt, the key XORed with a chain of hashes that starts from the salt, and a hash of the key. */
static gboolean append_jks_key(GString *pem, DrvInput der, const char *password, GError **error)
{
    g_autoptr(X509_SIG) wrapper = d2i_X509_SIG(NULL, &der.bytes, (long)der.length);
    const ASN1_OCTET_STRING *content = NULL;

    if (wrapper)
        X509_SIG_get0(wrapper, NULL, &content);
    if (!content || (gsize)ASN1_STRING_length(content) <= 2 * SHA1_LENGTH)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
    const guint8 *stored = ASN1_STRING_get0_data(content);
    gsize length = ASN1_STRING_length(content) - 2 * SHA1_LENGTH;
    g_autofree guint8 *key = g_memdup2(stored + SHA1_LENGTH, length);
    DrvDigestValue mask = hash_with_password(password, stored, SHA1_LENGTH);
    for (gsize i = 0; i < length; i++) {
        if (i > 0 && i % SHA1_LENGTH == 0)
            mask = hash_with_password(password, mask.bytes, SHA1_LENGTH);
        key[i] ^= mask.bytes[i % SHA1_LENGTH];
    }
    DrvDigestValue check = hash_with_password(password, key, length);
    if (memcmp(check.bytes, stored + SHA1_LENGTH + length, SHA1_LENGTH) != 0)
        return drv_fail(error, DRV_ERROR_DENIED, "the password does not open its key");
    append_block(pem, "PRIVATE KEY", (DrvInput){key, length});
    return TRUE;
}

gboolean drv_jks_to_pem(const guint8 *bytes, gsize length, const char *password, GString *pem, GError **error)
{
    DrvFieldReader file = {.rest = {bytes, length}};
    g_autoptr(GString) trusted = g_string_new(NULL); /* last, since a key's own certificate must come first */

    drv_fields_take(&file, 8); /* the magic number and the version */
    for (guint32 entries = drv_fields_take_number(&file, 4); entries > 0 && !file.is_damaged; entries--) {
        guint32 kind = drv_fields_take_number(&file, 4), certificates = 1;
        drv_fields_take_counted(&file, 2); /* the alias */
        drv_fields_take(&file, 8);         /* the time */
        file.is_damaged |= kind != JKS_KEY && kind != JKS_CERTIFICATE;
        if (kind == JKS_KEY) {
            DrvInput key = drv_fields_take_counted(&file, 4);
            if (password && !file.is_damaged && !append_jks_key(pem, key, password, error))
                return FALSE;
            certificates = drv_fields_take_number(&file, 4);
        }
        for (; certificates > 0 && !file.is_damaged; certificates--) {
            drv_fields_take_counted(&file, 2); /* "X.509" */
            append_block(kind == JKS_KEY ? pem : trusted, "CERTIFICATE", drv_fields_take_counted(&file, 4));
        }
    }
    g_string_append(pem, trusted->str);
    if (file.is_damaged)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
    return TRUE;
}

static gboolean pkcs12_to_pem(DrvInput file, const char *password, GString *pem, GError **error)
{
    g_autoptr(PKCS12) store = d2i_PKCS12(NULL, &file.bytes, (long)file.length);
    g_autoptr(BIO) out = BIO_new(BIO_s_mem());
    g_autoptr(EVP_PKEY) key = NULL;
    g_autoptr(X509) own = NULL;
    STACK_OF(X509) *others = NULL;

    if (!store)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
    if (!PKCS12_parse(store, password, &key, &own, &others))
        return drv_fail(error, DRV_ERROR_DENIED, "the password does not open it, or it uses the cipher RC2");
    if (key)
        PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL);
    if (own)
        PEM_write_bio_X509(out, own);
    for (int i = 0; i < sk_X509_num(others); i++)
        PEM_write_bio_X509(out, sk_X509_value(others, i));
    sk_X509_pop_free(others, X509_free);
    append_written(pem, out);
    return TRUE;
}

/* The key goes first and in the clear, so that OpenSSL later takes that one and asks for no password. */
static gboolean open_pem(DrvInput file, const char *password, GString *pem, GError **error)
{
    g_autoptr(BIO) in = BIO_new_mem_buf(file.bytes, (int)file.length), out = BIO_new(BIO_s_mem());
    g_autoptr(EVP_PKEY) key = PEM_read_bio_PrivateKey(in, NULL, NULL, (void *)(password ?: ""));

    if (!strstr((const char *)file.bytes, "-----BEGIN CERTIFICATE"))
        return drv_fail(error, DRV_ERROR_MALFORMED, "it holds no certificate as JKS, PKCS #12 or PEM");
    if (!key && strstr((const char *)file.bytes, "PRIVATE KEY-----"))
        return drv_fail(error, DRV_ERROR_DENIED, "the password does not open its key");
    if (key)
        PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL);
    append_written(pem, out);
    g_string_append(pem, (const char *)file.bytes);
    return TRUE;
}

static gboolean convert(const char *path, const char *password, GString *pem, GError **error)
{
    g_autofree char *bytes = NULL;
    g_autoptr(GError) local = NULL;
    gsize length = 0;

    if (!g_file_get_contents(path, &bytes, &length, &local))
        return drv_fail(error, DRV_ERROR_FAILED, "%s", local->message);
    const DrvInput file = {(const guint8 *)bytes, length};
    if (length >= 4 && drv_load_be32(bytes) == JKS_MAGIC)
        return drv_jks_to_pem(file.bytes, length, password, pem, error);
    return *bytes == DER_SEQUENCE ? pkcs12_to_pem(file, password, pem, error) : open_pem(file, password, pem, error);
}

DrvPemFile *drv_pem_file_load(const char *path, const char *password, GError **error)
{
    g_autoptr(GString) pem = g_string_new(NULL);
    gboolean is_converted = convert(path, password, pem, error);

    ERR_clear_error();
    if (!is_converted)
        return NULL;
    DrvPemFile *self = g_atomic_rc_box_new0(DrvPemFile);
    self->fd = memfd_create("pem", MFD_CLOEXEC);
    g_snprintf(self->path, sizeof self->path, "/proc/self/fd/%d", self->fd);
    if (self->fd >= 0 && write(self->fd, pem->str, pem->len) == (gssize)pem->len)
        return self;
    drv_error_set(error, DRV_ERROR_FAILED, "cannot keep it in memory: %s", g_strerror(errno));
    drv_pem_file_unref(self);
    return NULL;
}

const char *drv_pem_file_path(const DrvPemFile *self)
{
    return self ? self->path : NULL;
}

DrvPemFile *drv_pem_file_ref(DrvPemFile *self)
{
    return self ? g_atomic_rc_box_acquire(self) : NULL;
}

static void close_file(gpointer data)
{
    const DrvPemFile *self = data;

    if (self->fd >= 0)
        close(self->fd);
}

void drv_pem_file_unref(DrvPemFile *self)
{
    if (self)
        g_atomic_rc_box_release_full(self, close_file);
}
