/* Token files and credential stores. */
#include "fuzz.h"

#include "hadoop/security/keystore.h"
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
    drv_keystore_read_entries((DrvInput){data, size}, "none", 4, on_secret, NULL, NULL);
    return 0;
}
