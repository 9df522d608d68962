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

char *drv_sigv4_query(const GPtrArray *pairs, gboolean is_oss)
{
    if (!pairs)
        return g_strdup("");
    g_autoptr(GPtrArray) encoded = drv_pairs_new();
    GString *query = g_string_new(NULL);

    for (guint i = 0; i < pairs->len; i++)
        g_ptr_array_add(encoded, g_uri_escape_string(pairs->pdata[i], NULL, FALSE));
    sort_pairs(encoded);
    for (guint i = 0; i < encoded->len; i += 2) {
        const char *name = encoded->pdata[i], *value = encoded->pdata[i + 1];
        g_string_append_printf(query, "%s%s%s%s", i ? "&" : "", name, *value || !is_oss ? "=" : "", value);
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

typedef struct {
    const char *algorithm, *seed, *service, *terminator;
    const char *date, *payload, *token; /* the names of headers */
} Scheme;

static const Scheme amazon = {"AWS4-HMAC-SHA256",    "AWS4", "s3", "aws4_request", "x-amz-date", "x-amz-content-sha256",
                              "x-amz-security-token"};
static const Scheme alibaba = {"OSS4-HMAC-SHA256",     "aliyun_v4",           "oss", "aliyun_v4_request", "x-oss-date",
                               "x-oss-content-sha256", "x-oss-security-token"};

/* Each thread keeps its latest signing key, which changes once a day. */
static const guint8 *signing_key(const Scheme *scheme, const char *secret, const char *day, const char *region)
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

static gboolean is_signed(const char *header, gboolean is_oss)
{
    return g_str_equal(header, "content-md5") || g_str_equal(header, is_oss ? "content-type" : "host") ||
           g_str_has_prefix(header, is_oss ? "x-oss-" : "x-amz-");
}

/* S3 signs a run of spaces as one. */
static void append_value(GString *text, const char *value, gboolean is_oss)
{
    if (is_oss || (!strstr(value, "  ") && !strchr(value, '\t'))) {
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

/* OSS knows which headers are signed, and `names` stays empty. */
static char *hash_request(const DrvSigned *request, const GPtrArray *headers, GString *names)
{
    g_autofree char *start = g_strconcat(request->method, "\n", request->path, "\n", request->query, "\n", NULL);
    g_autoptr(GString) text = g_string_append(g_string_sized_new(1024), start);

    for (guint i = 0; i < headers->len; i += 2) {
        const char *name = headers->pdata[i];
        if (!is_signed(name, request->is_oss))
            continue;
        g_string_append_c(g_string_append(text, name), ':');
        append_value(text, headers->pdata[i + 1], request->is_oss);
        g_string_append_c(text, '\n');
        if (!request->is_oss)
            g_string_append(g_string_append(names, names->len ? ";" : ""), name);
    }
    g_string_append(g_string_append(g_string_append_c(text, '\n'), names->str), "\nUNSIGNED-PAYLOAD");
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

void drv_sigv4_sign(const DrvSigned *request, const DrvKeys *keys, GPtrArray *headers)
{
    const Scheme *scheme = request->is_oss ? &alibaba : &amazon;
    char moment[32], day[16];
    struct tm fields;

    drv_pairs_add(headers, "host", request->host);
    if (!keys->id)
        return;
    gmtime_r(&(time_t){request->time}, &fields);
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &fields);
    g_strlcpy(day, moment, sizeof "YYYYMMDD");
    drv_pairs_add(headers, scheme->date, moment);
    drv_pairs_add(headers, scheme->payload, "UNSIGNED-PAYLOAD");
    drv_pairs_add(headers, scheme->token, keys->token);
    sort_pairs(headers);

    g_autoptr(GString) names = g_string_sized_new(256);
    g_autofree char *hash = hash_request(request, headers, names);
    g_autofree char *scope = g_strjoin("/", day, request->region, scheme->service, scheme->terminator, NULL);
    g_autofree char *to_sign = g_strjoin("\n", scheme->algorithm, moment, scope, hash, NULL);
    guint8 signature[SHA256_SIZE];
    hmac(signing_key(scheme, keys->secret, day, request->region), SHA256_SIZE, to_sign, signature);
    g_autofree char *hex = drv_text_hex(signature, sizeof signature);
    g_autofree char *authorization = g_strconcat(scheme->algorithm, " Credential=", keys->id, "/", scope,
                                                 request->is_oss ? "" : ", SignedHeaders=", names->str,
                                                 request->is_oss ? "," : ", ", "Signature=", hex, NULL);
    drv_pairs_add(headers, "authorization", authorization);
}
