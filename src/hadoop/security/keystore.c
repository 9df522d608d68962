#include "hadoop/security/keystore.h"

#include "base/error.h"
#include "checksum/digest.h"
#include "hadoop/security/field_reader.h"

#include <openssl/evp.h>

#define MAGIC 0xcececece
#define SEAL_LENGTH 20
#define MAX_ROUNDS 5000000 /* Java's own limit */
#define MAX_DEPTH 8

enum { ENTRY_SECRET = 3 };
enum { NOTHING = 0x70, REFERENCE, CLASS, OBJECT, STRING, ARRAY, END_OF_BLOCK = 0x78 };

/* A serialized Java object, of which only the byte arrays matter. */
typedef struct {
    DrvFieldReader in;
    DrvInput arrays[2];
    guint array_count;
} Stream;

static guint take_value(Stream *self, guint depth);

/* The number of fields of a class and those above it. All must hold objects. */
static guint take_class(Stream *self, guint depth)
{
    drv_fields_take_counted(&self->in, 2);
    drv_fields_take(&self->in, 9);
    guint fields = drv_fields_take_number(&self->in, 2);
    for (guint i = 0; i < fields && !self->in.is_damaged; i++) {
        guint32 type = drv_fields_take_number(&self->in, 1);
        self->in.is_damaged |= type != 'L' && type != '[';
        drv_fields_take_counted(&self->in, 2);
        take_value(self, depth);
    }
    self->in.is_damaged |= drv_fields_take_number(&self->in, 1) != END_OF_BLOCK;
    return fields + take_value(self, depth);
}

static guint take_value(Stream *self, guint depth)
{
    guint32 tag = drv_fields_take_number(&self->in, 1);

    self->in.is_damaged |= ++depth > MAX_DEPTH || tag < NOTHING || tag > ARRAY;
    if (self->in.is_damaged || tag == NOTHING)
        return 0;
    if (tag == CLASS)
        return take_class(self, depth);
    guint fields = tag == OBJECT || tag == ARRAY ? take_value(self, depth) : 0;
    DrvInput bytes = tag == REFERENCE ? drv_fields_take(&self->in, 4)
                     : tag == STRING  ? drv_fields_take_counted(&self->in, 2)
                     : tag == ARRAY   ? drv_fields_take_counted(&self->in, 4)
                                      : (DrvInput){0};
    if (tag == ARRAY && self->array_count < G_N_ELEMENTS(self->arrays))
        self->arrays[self->array_count++] = bytes;
    for (; tag == OBJECT && fields > 0 && !self->in.is_damaged; fields--)
        take_value(self, depth);
    return 0;
}

static gboolean take_object(Stream *self, guint arrays)
{
    self->array_count = 0;
    self->in.is_damaged |= drv_fields_take_number(&self->in, 4) != 0xaced0005;
    take_value(self, 0);
    return !self->in.is_damaged && self->array_count == arrays;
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
    DrvFieldReader fields = {.rest = parameters};
    guint8 derived[32] = {0};
    int length = 0, last = 0;

    drv_fields_take(&fields, 3);
    DrvInput salt = drv_fields_take_counted(&fields, 1);
    drv_fields_take(&fields, 1);
    guint32 rounds = drv_fields_take_number(&fields, drv_fields_take_number(&fields, 1));
    if (fields.is_damaged || salt.length != 8 || rounds > max_rounds)
        return NULL;
    derive(salt, rounds, password, derived);
    g_autofree guint8 *plain = g_malloc(sealed.length + 8);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    gboolean opens = EVP_DecryptInit_ex(cipher, EVP_des_ede3_cbc(), NULL, derived, derived + 24) &&
                     EVP_DecryptUpdate(cipher, plain, &length, sealed.bytes, (int)sealed.length) &&
                     EVP_DecryptFinal_ex(cipher, plain + length, &last);
    EVP_CIPHER_CTX_free(cipher);
    Stream key = {.in.rest = {plain, opens ? length + last : 0}};
    return take_object(&key, 1) ? g_strndup((const char *)key.arrays[0].bytes, key.arrays[0].length) : NULL;
}

gboolean drv_keystore_read_entries(DrvInput file, const char *password, guint32 max_rounds, DrvSecretVisit visit,
                                   gpointer data, GError **error)
{
    Stream self = {.in.rest = file};

    drv_fields_take(&self.in, 8);
    for (guint32 count = drv_fields_take_number(&self.in, 4); count > 0 && !self.in.is_damaged; count--) {
        if (drv_fields_take_number(&self.in, 4) != ENTRY_SECRET)
            return drv_fail(error, DRV_ERROR_UNSUPPORTED, "it holds something other than passwords");
        DrvInput name = drv_fields_take_counted(&self.in, 2);
        drv_fields_take(&self.in, 8);
        g_autofree char *secret =
            take_object(&self, 2) ? unseal(self.arrays[0], self.arrays[1], password, max_rounds) : NULL;
        g_autofree char *alias = secret ? g_strndup((const char *)name.bytes, name.length) : NULL;
        self.in.is_damaged |= !secret;
        if (secret)
            visit(alias, secret, data);
    }
    return !self.in.is_damaged || drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged");
}

gboolean drv_keystore_read(DrvInput file, const char *password, DrvSecretVisit visit, gpointer data, GError **error)
{
    static const char salt[] = "Mighty Aphrodite";
    g_autoptr(DrvDigest) digest = drv_digest_new(DRV_DIGEST_SHA1);

    if (file.length < SEAL_LENGTH || drv_fields_take_number(&(DrvFieldReader){.rest = file}, 4) != MAGIC)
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
