#include "storage/object/sigv4.h"

#include "base/http.h"
#include "base/text.h"

#include <stdlib.h>
#include <time.h>

#define SHA256_SIZE 32

void drv_keys_clear(DrvKeys *self)
{
    g_clear_pointer(&self->id, g_free);
    g_clear_pointer(&self->secret, g_free);
    g_clear_pointer(&self->token, g_free);
    self->expires = 0;
}

char *drv_sigv4_path(const char *path)
{
    return g_uri_escape_string(path, "/", FALSE);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort_pairs(GPtrArray *pairs)
{
    qsort(pairs->pdata, pairs->len / 2, 2 * sizeof(gpointer), compare_names);
}

char *drv_sigv4_query(const GPtrArray *pairs)
{
    if (!pairs)
        return g_strdup("");
    g_autoptr(GPtrArray) encoded = drv_pairs_new();
    GString *query = g_string_new(NULL);

    for (guint i = 0; i < pairs->len; i++)
        g_ptr_array_add(encoded, g_uri_escape_string(pairs->pdata[i], NULL, FALSE));
    sort_pairs(encoded);
    for (guint i = 0; i < encoded->len; i += 2)
        g_string_append_printf(query, "%s%s=%s", i ? "&" : "", (char *)encoded->pdata[i],
                               (char *)encoded->pdata[i + 1]);
    return g_string_free(query, FALSE);
}

/* GLib's SHA-256 is quick enough for these few hundred bytes, and spares a small job OpenSSL's start-up. */
static void hmac(const void *key, gsize key_length, const char *text, guint8 out[SHA256_SIZE])
{
    g_autoptr(GHmac) state = g_hmac_new(G_CHECKSUM_SHA256, key, key_length);
    gsize length = SHA256_SIZE;

    g_hmac_update(state, (const guchar *)text, -1);
    g_hmac_get_digest(state, out, &length);
}

/* Each thread keeps its latest signing key, which changes once a day. */
static const guint8 *signing_key(const char *secret, const char *day, const char *region)
{
    static _Thread_local char cached_for[256];
    static _Thread_local guint8 key[SHA256_SIZE];
    g_autofree char *inputs = g_strjoin("/", day, region, secret, NULL);

    if (!g_str_equal(inputs, cached_for)) {
        g_autofree char *seed = g_strconcat("AWS4", secret, NULL);
        hmac(seed, strlen(seed), day, key);
        hmac(key, sizeof key, region, key);
        hmac(key, sizeof key, "s3", key);
        hmac(key, sizeof key, "aws4_request", key);
        g_strlcpy(cached_for, strlen(inputs) < sizeof cached_for ? inputs : "", sizeof cached_for);
    }
    return key;
}

static char *hash_request(const DrvSigned *request, const GPtrArray *headers, GString *names)
{
    g_autofree char *start = g_strconcat(request->method, "\n", request->path, "\n", request->query, "\n", NULL);
    g_autoptr(GString) text = g_string_append(g_string_sized_new(1024), start);

    for (guint i = 0; i < headers->len; i += 2) {
        const char *name = headers->pdata[i];
        if (g_str_equal(name, "host") || g_str_equal(name, "content-md5") || g_str_has_prefix(name, "x-amz-")) {
            g_string_append_c(
                g_string_append(g_string_append_c(g_string_append(text, name), ':'), headers->pdata[i + 1]), '\n');
            g_string_append(g_string_append(names, names->len ? ";" : ""), name);
        }
    }
    g_string_append(g_string_append(g_string_append_c(text, '\n'), names->str), "\nUNSIGNED-PAYLOAD");
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

void drv_sigv4_sign(const DrvSigned *request, const DrvKeys *keys, GPtrArray *headers)
{
    char moment[32], day[16];
    struct tm fields;

    drv_pairs_add(headers, "host", request->host);
    if (!keys->id)
        return;
    gmtime_r(&(time_t){request->time}, &fields);
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &fields);
    g_strlcpy(day, moment, sizeof "YYYYMMDD");
    drv_pairs_add(headers, "x-amz-date", moment);
    drv_pairs_add(headers, "x-amz-content-sha256", "UNSIGNED-PAYLOAD");
    drv_pairs_add(headers, "x-amz-security-token", keys->token);
    sort_pairs(headers);

    g_autoptr(GString) names = g_string_sized_new(256);
    g_autofree char *hash = hash_request(request, headers, names);
    g_autofree char *scope = g_strconcat(day, "/", request->region, "/s3/aws4_request", NULL);
    g_autofree char *to_sign = g_strconcat("AWS4-HMAC-SHA256\n", moment, "\n", scope, "\n", hash, NULL);
    guint8 signature[SHA256_SIZE];
    hmac(signing_key(keys->secret, day, request->region), SHA256_SIZE, to_sign, signature);
    g_autofree char *hex = drv_text_hex(signature, sizeof signature);
    g_autofree char *authorization = g_strconcat("AWS4-HMAC-SHA256 Credential=", keys->id, "/", scope,
                                                 ", SignedHeaders=", names->str, ", Signature=", hex, NULL);
    drv_pairs_add(headers, "authorization", authorization);
}
