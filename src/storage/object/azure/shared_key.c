/* The Shared Key signature: an HMAC of the method, the headers, the path and the query. */
#include "storage/object/azure/azure.h"

#include <openssl/hmac.h>

static const char *find(const GPtrArray *headers, const char *name)
{
    for (guint i = 0; i < headers->len; i += 2) {
        if (g_str_equal(headers->pdata[i], name))
            return headers->pdata[i + 1];
    }
    return "";
}

static int weight(char c)
{
    return c == '_' ? 1 : (guchar)c;
}

/* Azure sorts names as .NET does for English: hyphens count only in a tie, and an underscore comes before the digits.
 * Each argument points to a pointer to a name, which its value follows. */
static int compare_names(gconstpointer left, gconstpointer right)
{
    const char *first = **(char *const *const *)left, *second = **(char *const *const *)right;

    for (const char *a = first, *b = second;; a++, b++) {
        a += strspn(a, "-");
        b += strspn(b, "-");
        if (*a != *b)
            return weight(*a) - weight(*b);
        if (!*a)
            return strcmp(second, first);
    }
}

/* A line break and NAME:VALUE for each pair whose name has that prefix. */
static void append_sorted(GString *text, const GPtrArray *pairs, const char *prefix)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(pairs->len / 2);

    for (guint i = 0; i < pairs->len; i += 2) {
        if (g_str_has_prefix(pairs->pdata[i], prefix))
            g_ptr_array_add(sorted, &pairs->pdata[i]);
    }
    g_ptr_array_sort(sorted, compare_names);
    for (guint i = 0; i < sorted->len; i++) {
        char *const *pair = sorted->pdata[i];
        g_string_append_c(text, '\n');
        for (const char *c = pair[0]; *c; c++)
            g_string_append_c(text, g_ascii_tolower(*c));
        g_string_append(g_string_append_c(text, ':'), pair[1]);
    }
}

void drv_azure_sign_with_key(const DrvKeys *keys, const DrvObjectCall *call, const char *path, GPtrArray *headers)
{
    static const char *const standard[] = {
        "content-encoding",  "content-language", "content-length", "content-md5",         "content-type", "date",
        "if-modified-since", "if-match",         "if-none-match",  "if-unmodified-since", "range"};
    g_autoptr(GString) text = g_string_new(call->method);
    guint8 mac[32];
    gsize length = 0;

    for (gsize i = 0; i < G_N_ELEMENTS(standard); i++) {
        g_string_append_c(text, '\n');
        if (!g_str_equal(standard[i], "content-length"))
            g_string_append(text, find(headers, standard[i]));
        else if (call->body.length > 0)
            g_string_append_printf(text, "%" G_GUINT64_FORMAT, call->body.length);
    }
    append_sorted(text, headers, "x-ms-");
    g_string_append_printf(text, "\n/%s%s", keys->id, path);
    append_sorted(text, call->query, "");

    g_autofree guint8 *key = g_base64_decode(keys->secret, &length);
    HMAC(EVP_sha256(), key, (int)length, (const guint8 *)text->str, text->len, mac, NULL);
    g_autofree char *signature = g_base64_encode(mac, sizeof mac);
    g_autofree char *authorization = g_strconcat("SharedKey ", keys->id, ":", signature, NULL);
    drv_pairs_add(headers, "authorization", authorization);
}
