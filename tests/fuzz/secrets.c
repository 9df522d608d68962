/* Token files, credential stores, key stores, and what a server sends in DIGEST-MD5. */
#include "fuzz.h"

#include "hadoop/security/digest_layer.h"
#include "hadoop/security/keystore.h"
#include "hadoop/security/sasl.h"
#include "hadoop/security/pem_file.h"
#include "hadoop/security/token.h"

static void on_secret(const char *alias, const char *secret, G_GNUC_UNUSED gpointer data)
{
    g_assert(alias && secret);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) tokens = drv_tokens_new();

    drv_tokens_parse(tokens, (DrvInput){data, size}, NULL);
    for (guint i = 0; i < tokens->len; i++) {
        const DrvToken *token = tokens->pdata[i];
        g_autofree char *text = drv_token_to_text(token);
        g_autoptr(DrvToken) again = drv_token_from_text(text);
        g_assert(again && g_bytes_equal(again->password, token->password));
        g_free(drv_token_owner(token));
    }
    g_autoptr(DrvSasl) sasl = drv_sasl_new_digest("user", "password", "hdfs", "0", 7, "", NULL);
    g_autoptr(GByteArray) answer = drv_sasl_step(sasl, (DrvInput){data, size}, NULL);
    g_assert(!answer || (answer->len > 0 && !sasl->is_complete));
    for (DrvDigestCipher cipher = DRV_DIGEST_NO_CIPHER; cipher <= DRV_DIGEST_3DES; cipher++) {
        g_autoptr(GByteArray) plain = g_byte_array_new();
        DrvDigestLayer *layer = drv_digest_layer_new(&(DrvDigestValue){.length = 16}, cipher, FALSE, NULL);
        g_assert(drv_digest_layer_unwrap(layer, (DrvInput){data, size}, plain, NULL) || plain->len == 0);
        drv_digest_layer_free(layer);
    }
    drv_keystore_read_entries((DrvInput){data, size}, "none", 4, on_secret, NULL, NULL);
    g_autoptr(GString) pem = g_string_new(NULL);
    drv_jks_to_pem(data, size, "labstore", pem, NULL);
    return 0;
}
