#include "hadoop/security/keystore.h"

#include "base/error.h"
#include "checksum/digest.h"

#include <openssl/evp.h>

#define MAGIC 0xcececece
#define SEAL_LENGTH 20
#define MAX_ROUNDS 5000000 /* Java's own limit */
#define MAX_DEPTH 8

enum { ENTRY_SECRET = 3 };
enum { NOTHING = 0x70, REFERENCE, CLASS, OBJECT, STRING, ARRAY, END_OF_BLOCK = 0x78 };

/* A serialized Java object, of which only the byte arrays matter. */
typedef struct {
    DrvInput rest;
    gboolean is_damaged;
    DrvInput arrays[2];
    guint array_count;
} Stream;

static DrvInput take(Stream *self, gsize length)
{
    DrvInput taken = {self->rest.bytes, length};

    self->is_damaged |= length > self->rest.length;
    if (self->is_damaged)
        return (DrvInput){0};
    self->rest = (DrvInput){taken.bytes + length, self->rest.length - length};
    return taken;
}

static guint32 take_number(Stream *self, gsize length)
{
    DrvInput bytes = take(self, length);
    guint32 number = 0;

    for (gsize i = 0; i < bytes.length; i++)
        number = number << 8 | bytes.bytes[i];
    return number;
}

static DrvInput take_text(Stream *self)
{
    return take(self, take_number(self, 2));
}

static guint take_value(Stream *self, guint depth);

/* The number of fields of a class and those above it. All must hold objects. */
static guint take_class(Stream *self, guint depth)
{
    take_text(self);
    take(self, 9);
    guint fields = take_number(self, 2);
    for (guint i = 0; i < fields && !self->is_damaged; i++) {
        guint32 type = take_number(self, 1);
        self->is_damaged |= type != 'L' && type != '[';
        take_text(self);
        take_value(self, depth);
    }
    self->is_damaged |= take_number(self, 1) != END_OF_BLOCK;
    return fields + take_value(self, depth);
}

static guint take_value(Stream *self, guint depth)
{
    guint32 tag = take_number(self, 1);

    self->is_damaged |= ++depth > MAX_DEPTH || tag < NOTHING || tag > ARRAY;
    if (self->is_damaged || tag == NOTHING)
        return 0;
    if (tag == CLASS)
        return take_class(self, depth);
    guint fields = tag == OBJECT || tag == ARRAY ? take_value(self, depth) : 0;
    DrvInput bytes = tag == REFERENCE ? take(self, 4)
                     : tag == STRING  ? take_text(self)
                     : tag == ARRAY   ? take(self, take_number(self, 4))
                                      : (DrvInput){0};
    if (tag == ARRAY && self->array_count < G_N_ELEMENTS(self->arrays))
        self->arrays[self->array_count++] = bytes;
    for (; tag == OBJECT && fields > 0 && !self->is_damaged; fields--)
        take_value(self, depth);
    return 0;
}

static gboolean take_object(Stream *self, guint arrays)
{
    self->array_count = 0;
    self->is_damaged |= take_number(self, 4) != 0xaced0005;
    take_value(self, 0);
    return !self->is_damaged && self->array_count == arrays;
}

/* Each half of the salt gives half of a key and start value for Triple DES, by rounds of MD5. */
static void derive(DrvInput salt, guint32 rounds, const char *password, guint8 derived[32])
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_MD *md5 = EVP_MD_fetch(NULL, "MD5", NULL);
    guint8 halves[8];

    memcpy(halves, salt.bytes, sizeof halves);
    if (memcmp(halves, halves + 4, 4) == 0)
        memcpy(halves, (guint8[]){halves[3], halves[2], halves[1], halves[0]}, 4);
    for (gsize half = 0; md5 && half < 2; half++) {
        guint8 *digest = derived + 16 * half;
        for (guint32 round = 0; round < rounds; round++) {
            EVP_DigestInit_ex(context, md5, NULL);
            EVP_DigestUpdate(context, round ? digest : halves + 4 * half, round ? 16 : 4);
            EVP_DigestUpdate(context, password, strlen(password));
            EVP_DigestFinal_ex(context, digest, NULL);
        }
    }
    EVP_MD_free(md5);
    EVP_MD_CTX_free(context);
}

/* The parameters are in DER: a sequence of the salt and the number of rounds. */
static char *unseal(DrvInput parameters, DrvInput sealed, const char *password, guint32 max_rounds)
{
    Stream fields = {.rest = parameters};
    guint8 derived[32] = {0};
    int length = 0, last = 0;

    take(&fields, 3);
    DrvInput salt = take(&fields, take_number(&fields, 1));
    take(&fields, 1);
    guint32 rounds = take_number(&fields, take_number(&fields, 1));
    if (fields.is_damaged || salt.length != 8 || rounds > max_rounds)
        return NULL;
    derive(salt, rounds, password, derived);
    g_autofree guint8 *plain = g_malloc(sealed.length + 8);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    gboolean opens = EVP_DecryptInit_ex(cipher, EVP_des_ede3_cbc(), NULL, derived, derived + 24) &&
                     EVP_DecryptUpdate(cipher, plain, &length, sealed.bytes, (int)sealed.length) &&
                     EVP_DecryptFinal_ex(cipher, plain + length, &last);
    EVP_CIPHER_CTX_free(cipher);
    Stream key = {.rest = {plain, opens ? length + last : 0}};
    return take_object(&key, 1) ? g_strndup((const char *)key.arrays[0].bytes, key.arrays[0].length) : NULL;
}

gboolean drv_keystore_read_entries(DrvInput file, const char *password, guint32 max_rounds, DrvSecretVisit visit,
                                   gpointer data, GError **error)
{
    Stream self = {.rest = file};

    take(&self, 8);
    for (guint32 count = take_number(&self, 4); count > 0 && !self.is_damaged; count--) {
        if (take_number(&self, 4) != ENTRY_SECRET)
            return drv_fail(error, DRV_ERROR_UNSUPPORTED, "it holds something other than passwords");
        DrvInput name = take_text(&self);
        take(&self, 8);
        g_autofree char *secret =
            take_object(&self, 2) ? unseal(self.arrays[0], self.arrays[1], password, max_rounds) : NULL;
        g_autofree char *alias = secret ? g_strndup((const char *)name.bytes, name.length) : NULL;
        self.is_damaged |= !secret;
        if (secret)
            visit(alias, secret, data);
    }
    return !self.is_damaged || drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
}

gboolean drv_keystore_read(DrvInput file, const char *password, DrvSecretVisit visit, gpointer data, GError **error)
{
    static const char salt[] = "Mighty Aphrodite";
    g_autoptr(DrvDigest) digest = drv_digest_new(DRV_DIGEST_SHA1);

    if (file.length < SEAL_LENGTH || take_number(&(Stream){.rest = file}, 4) != MAGIC)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is not a JCEKS file");
    file.length -= SEAL_LENGTH;
    for (const char *at = password; *at; at++) /* in UTF-16; Java allows only ASCII here */
        drv_digest_update(digest, (char[]){0, *at}, 2);
    drv_digest_update(digest, salt, strlen(salt));
    drv_digest_update(digest, file.bytes, file.length);
    DrvDigestValue seal = drv_digest_finish(digest);
    if (memcmp(seal.bytes, file.bytes + file.length, SEAL_LENGTH) != 0)
        return drv_fail(error, DRV_ERROR_DENIED, "its password is another, or it is damaged") ||
               drv_hint(error, "set HADOOP_CREDSTORE_PASSWORD");
    return drv_keystore_read_entries(file, password, MAX_ROUNDS, visit, data, error);
}
