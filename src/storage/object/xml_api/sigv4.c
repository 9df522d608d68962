#include "storage/object/xml_api/sigv4.h"

#include "base/text.h"

#include <stdlib.h>
#include <time.h>

#define SHA256_SIZE 32
#define UNSIGNED "UNSIGNED-PAYLOAD"

static void sort_pairs(GPtrArray *pairs)
{
    qsort(pairs->pdata, pairs->len / 2, 2 * sizeof(gpointer), drv_compare_texts);
}

char *drv_sigv4_query(const GPtrArray *pairs, const char *after_bare_name)
{
    g_autoptr(GPtrArray) encoded = drv_pairs_new();
    GString *query = g_string_new(NULL);

    for (guint i = 0; i < pairs->len; i++)
        g_ptr_array_add(encoded, g_uri_escape_string(pairs->pdata[i], NULL, FALSE));
    sort_pairs(encoded);
    for (guint i = 0; i < encoded->len; i += 2) {
        const char *name = encoded->pdata[i], *value = encoded->pdata[i + 1];
        g_string_append_printf(query, "%s%s%s%s", i ? "&" : "", name, *value ? "=" : after_bare_name, value);
    }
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
static const guint8 *signing_key(const DrvSigV4 *scheme, const char *secret, const char *day, const char *region)
{
    static _Thread_local char cached_for[256];
    static _Thread_local guint8 key[SHA256_SIZE];
    g_autofree char *inputs = g_strjoin("/", day, region, scheme->service, secret, NULL);

    if (!g_str_equal(inputs, cached_for)) {
        g_autofree char *seed = g_strconcat(scheme->seed, secret, NULL);
        hmac(seed, strlen(seed), day, key);
        hmac(key, sizeof key, region, key);
        hmac(key, sizeof key, scheme->service, key);
        hmac(key, sizeof key, scheme->terminator, key);
        g_strlcpy(cached_for, strlen(inputs) < sizeof cached_for ? inputs : "", sizeof cached_for);
    }
    return key;
}

static void append_value(GString *text, const char *value, gboolean joins_spaces)
{
    if (!joins_spaces || (!strstr(value, "  ") && !strchr(value, '\t'))) {
        g_string_append(text, value);
        return;
    }
    for (; *value; value++) {
        if (!g_ascii_isspace(*value))
            g_string_append_c(text, *value);
        else if (!g_ascii_isspace(value[1]))
            g_string_append_c(text, ' ');
    }
}

static char *hash_request(const DrvSigV4 *scheme, const DrvSignedRequest *request, const GPtrArray *headers,
                          GString *names)
{
    g_autofree char *start = g_strconcat(request->method, "\n", request->path, "\n", request->query, "\n", NULL);
    g_autoptr(GString) text = g_string_append(g_string_sized_new(1024), start);

    for (guint i = 0; i < headers->len; i += 2) {
        const char *name = headers->pdata[i];
        if (!g_str_has_prefix(name, scheme->prefix) && !g_str_equal(name, "content-md5") &&
            !g_str_equal(name, scheme->other_header))
            continue;
        g_string_append_c(g_string_append(text, name), ':');
        append_value(text, headers->pdata[i + 1], scheme->lists_headers);
        g_string_append_c(text, '\n');
        if (scheme->lists_headers)
            g_string_append(g_string_append(names, names->len ? ";" : ""), name);
    }
    g_string_append(g_string_append(g_string_append_c(text, '\n'), names->str), "\n");
    g_string_append(text, request->payload ?: UNSIGNED);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

static void add_own(const DrvSigV4 *scheme, GPtrArray *headers, const char *name, const char *value)
{
    char header[32];

    g_stpcpy(g_stpcpy(header, scheme->prefix), name);
    drv_pairs_add(headers, header, value);
}

void drv_sigv4_sign(const DrvSigV4 *scheme, const DrvSignedRequest *request, const DrvSigner *signer,
                    GPtrArray *headers)
{
    const DrvKeys *keys = &signer->keys;
    char moment[32], day[16];
    struct tm fields;

    drv_pairs_add(headers, "host", request->host);
    if (!keys->id)
        return;
    gmtime_r(&(time_t){signer->time}, &fields);
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &fields);
    g_strlcpy(day, moment, sizeof "YYYYMMDD");
    add_own(scheme, headers, "date", moment);
    add_own(scheme, headers, "content-sha256", request->payload ?: UNSIGNED);
    add_own(scheme, headers, "security-token", keys->token);
    sort_pairs(headers);

    g_autoptr(GString) names = g_string_sized_new(256);
    g_autofree char *hash = hash_request(scheme, request, headers, names);
    g_autofree char *scope = g_strjoin("/", day, signer->region, scheme->service, scheme->terminator, NULL);
    g_autofree char *to_sign = g_strjoin("\n", scheme->algorithm, moment, scope, hash, NULL);
    guint8 signature[SHA256_SIZE];
    hmac(signing_key(scheme, keys->secret, day, signer->region), SHA256_SIZE, to_sign, signature);
    g_autofree char *hex = drv_text_hex(signature, sizeof signature);
    g_autofree char *authorization =
        g_strconcat(scheme->algorithm, " Credential=", keys->id, "/", scope, names->len ? ", SignedHeaders=" : "",
                    names->str, names->len ? ", " : ",", "Signature=", hex, NULL);
    drv_pairs_add(headers, "authorization", authorization);
}
