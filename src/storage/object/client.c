#include "storage/object/client.h"

#include "base/retry.h"
#include "base/xml.h"
#include "storage/object/refusal.h"

#define FIRST_ANSWER (8 * DRV_SECOND) /* a wrong address should fail soon */
#define MAX_SKEW 300                  /* seconds; the store allows 900 */

typedef enum { OUTCOME_FINAL, OUTCOME_RETRY, OUTCOME_SLOW_DOWN, OUTCOME_NO_ANSWER } Outcome;

gboolean drv_s3_client_init(DrvS3Client *self, gboolean is_oss, const char *authority, DrvConf *conf, GError **error)
{
    if (!drv_s3_settings_init(&self->settings, is_oss, authority, conf, error))
        return FALSE;
    self->region = g_intern_string(self->settings.region);
    self->credentials = drv_credentials_new(&self->settings, conf, error);
    return self->credentials != NULL;
}

void drv_s3_client_clear(DrvS3Client *self)
{
    drv_s3_settings_clear(&self->settings);
    g_clear_pointer(&self->credentials, drv_credentials_free);
}

DrvS3Call drv_s3_call(const char *method, const char *key)
{
    return (DrvS3Call){.method = method, .key = key, .query = drv_pairs_new(), .headers = drv_pairs_new()};
}

void drv_s3_call_clear(DrvS3Call *self)
{
    g_clear_pointer(&self->query, g_ptr_array_unref);
    g_clear_pointer(&self->headers, g_ptr_array_unref);
}

char *drv_s3_host(const DrvS3Settings *settings, const char *region)
{
    g_autofree char *amazon = settings->host ? NULL
                                             : g_strconcat("s3.", region, ".amazonaws.com",
                                                           g_str_has_prefix(region, "cn-") ? ".cn" : "", NULL);

    if (settings->path_style || settings->host_is_bucket)
        return g_strdup(settings->host ?: amazon);
    return g_strconcat(settings->bucket, ".", settings->host ?: amazon, NULL);
}

static void rename_for_oss(GPtrArray *headers)
{
    for (guint i = headers->len; i > 0; i -= 2) {
        char *name = headers->pdata[i - 2];
        if (g_str_has_prefix(name, "x-amz-checksum-"))
            g_ptr_array_remove_range(headers, i - 2, 2);
        else if (g_str_has_prefix(name, "x-amz-"))
            name[2] = 'o', name[3] = name[4] = 's';
    }
}

typedef struct {
    DrvS3Call *call;
    gboolean receiver_failed;
} Receiving;

static gboolean on_bytes(const DrvHttpReply *reply, const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    Receiving *receiving = data;

    receiving->receiver_failed = !receiving->call->receive(reply, bytes, length, receiving->call->data, error);
    return !receiving->receiver_failed;
}

static DrvHttpReply *transmit(DrvS3Client *self, DrvSigned signing, const DrvKeys *keys, Receiving *receiving,
                              GError **error)
{
    const DrvS3Settings *settings = &self->settings;
    const DrvS3Call *call = receiving->call;
    g_autofree char *host = drv_s3_host(settings, signing.region);
    g_autofree char *key = drv_sigv4_path(call->key);
    g_autofree char *in_bucket = g_strconcat("/", settings->bucket, *key || settings->is_oss ? "/" : "", key, NULL);
    g_autofree char *path = settings->path_style ? g_strdup(in_bucket) : g_strconcat("/", key, NULL);
    g_autofree char *query = drv_sigv4_query(call->query, settings->is_oss);
    g_autofree char *url =
        g_strconcat(settings->secure ? "https://" : "http://", host, path, *query ? "?" : "", query, NULL);
    g_autoptr(GPtrArray) headers = drv_pairs_new();

    signing.host = host;
    signing.is_oss = settings->is_oss;
    signing.path = settings->is_oss ? in_bucket : path;
    signing.query = query;
    drv_pairs_add_all(headers, call->headers);
    drv_pairs_add_all(headers, settings->common_headers);
    if (settings->is_oss)
        rename_for_oss(headers);
    drv_sigv4_sign(&signing, keys, headers);
    const DrvHttpRequest request = {
        .method = call->method,
        .url = url,
        .headers = headers,
        .body = call->body,
        .receive = call->receive ? on_bytes : NULL,
        .data = receiving,
        .expected = call->expected,
        .sends = &receiving->call->unanswered,
        .timeout = self->answered_at ? 0 : FIRST_ANSWER,
    };
    return drv_http_send(settings->http, &request, error);
}

/* Mends what the refusal points to, if that is in our power. A HEAD's refusal has no code, so the signs count too. */
static Outcome react(DrvS3Client *self, const DrvHttpReply *reply, const DrvRefusal *refusal, const DrvSigned *signing,
                     const DrvKeys *keys)
{
    gint64 store_time = drv_http_date(reply, "date");
    gboolean is_mute = !*refusal->code && (reply->status == 400 || reply->status == 403);

    if ((refusal->kind == DRV_REFUSAL_CLOCK || is_mute) && store_time > 0 &&
        ABS(store_time - signing->time) > MAX_SKEW) {
        self->clock_offset = store_time - g_get_real_time() / DRV_SECOND;
        return OUTCOME_RETRY;
    }
    if ((reply->status == 301 || reply->status == 400) && drv_s3_is_region(refusal->region) &&
        !g_str_equal(refusal->region, signing->region)) {
        self->region = g_intern_string(refusal->region);
        return OUTCOME_RETRY;
    }
    if (refusal->kind == DRV_REFUSAL_EXPIRED || (is_mute && keys->token))
        return drv_credentials_replace(self->credentials, signing->time, keys) ? OUTCOME_RETRY : OUTCOME_FINAL;
    if (refusal->kind == DRV_REFUSAL_SLOW_DOWN)
        return OUTCOME_SLOW_DOWN;
    return refusal->kind == DRV_REFUSAL_FINAL ? OUTCOME_FINAL : OUTCOME_RETRY;
}

static gboolean is_worth_repeating(const GError *error)
{
    return drv_error_is(error, DRV_ERROR_MALFORMED) || drv_error_is(error, DRV_ERROR_TRANSIENT) ||
           drv_error_is(error, DRV_ERROR_CHECKSUM);
}

static DrvHttpReply *attempt(DrvS3Client *self, DrvS3Call *call, Outcome *outcome, GError **error)
{
    DrvSigned signing = {
        .method = call->method, .region = self->region, .time = g_get_real_time() / DRV_SECOND + self->clock_offset};
    g_auto(DrvKeys) keys = {0};
    Receiving receiving = {.call = call};
    DrvRefusal refusal;

    if (!drv_credentials_get(self->credentials, signing.time, &keys, error))
        return NULL;
    g_autoptr(DrvHttpReply) reply = transmit(self, signing, &keys, &receiving, error);
    if (!reply) {
        if (receiving.receiver_failed)
            *outcome = drv_error_is(*error, DRV_ERROR_MALFORMED) ? OUTCOME_RETRY : OUTCOME_FINAL;
        else if (is_worth_repeating(*error))
            *outcome = OUTCOME_NO_ANSWER;
        return NULL;
    }
    self->answered_at = g_get_monotonic_time();
    call->status = reply->status;
    call->unanswered -= call->unanswered > 0 && (reply->status < 500 || reply->status == 503);
    if (drv_s3_is_refusal(reply, &refusal, error)) {
        g_strlcpy(call->code, refusal.code, sizeof call->code);
        if (!(call->expects_bad_digest && strstr(call->code, "Digest")))
            *outcome = react(self, reply, &refusal, &signing, &keys);
        return NULL;
    }
    if (call->parse && !call->parse(reply, call->data, error)) {
        *outcome = is_worth_repeating(*error) ? OUTCOME_RETRY : OUTCOME_FINAL;
        return NULL;
    }
    return g_steal_pointer(&reply);
}

/* A store that answers others but never this call has a problem with this call. One that answers nobody is down,
 * and is waited for. */
static gboolean may_try_again(DrvS3Client *self, Outcome outcome, gint64 failing_since, DrvRetry *retry, GError **error)
{
    gint64 answered_at = self->answered_at, now = g_get_monotonic_time();

    if (outcome == OUTCOME_FINAL)
        return FALSE;
    if (outcome == OUTCOME_NO_ANSWER && answered_at < failing_since) {
        if (answered_at ? now < failing_since + self->settings.patience : now < failing_since + DRV_SECOND / 2)
            return TRUE;
        g_autofree char *host = drv_s3_host(&self->settings, self->region);
        drv_error_recode(error, DRV_ERROR_UNREACHABLE);
        g_prefix_error(error, "the %s endpoint %s does not answer: ", drv_s3_service(&self->settings), host);
        return drv_hint(error, "check the endpoint (%s), its http:// or https://, and the network",
                        self->settings.is_oss ? "fs.oss.endpoint or OSS_ENDPOINT"
                                              : "fs.s3a.endpoint or AWS_ENDPOINT_URL");
    }
    if (retry->retries > 0) {
        retry->retries--;
        return TRUE;
    }
    if (is_worth_repeating(*error))
        drv_error_recode(error, DRV_ERROR_FAILED);
    return FALSE;
}

DrvHttpReply *drv_s3_send(DrvS3Client *self, DrvS3Call *call, GError **error)
{
    const DrvRetry fresh = {.pause = 50 * DRV_MS, .max_pause = 5 * DRV_SECOND, .retries = self->settings.retries};
    DrvRetry retry = fresh;
    gint64 failing_since = g_get_monotonic_time();
    guint64 ticket = 0;

    if (!g_utf8_validate(call->key, -1, NULL)) {
        drv_error_set(error, DRV_ERROR_FAILED, "%s takes only names in UTF-8", drv_s3_service(&self->settings));
        return NULL;
    }
    while (call->is_urgent || drv_gate_enter(&self->gate, &ticket, error)) {
        g_autoptr(GError) local = NULL;
        Outcome outcome = OUTCOME_FINAL;
        call->status = 0;
        call->code[0] = 0;
        DrvHttpReply *reply = attempt(self, call, &outcome, &local);
        if (!call->is_urgent)
            drv_gate_leave(&self->gate, ticket, outcome == OUTCOME_SLOW_DOWN);
        if (reply)
            return reply;

        if (outcome != OUTCOME_FINAL && call->resume && call->resume(call)) {
            retry = fresh;
            self->answered_at = g_get_monotonic_time();
        }
        gboolean again = may_try_again(self, outcome, failing_since, &retry, &local);
        if (self->answered_at >= failing_since)
            failing_since = g_get_monotonic_time() + 1;
        if (!again) {
            g_propagate_error(error, g_steal_pointer(&local));
            break;
        }
        drv_debug("sending %s /%s again: %s", call->method, call->key, local->message);
        if (!drv_retry_pause(&retry, error))
            break;
    }
    return NULL;
}

gboolean drv_s3_do(DrvS3Client *self, DrvS3Call *call, GError **error)
{
    g_autoptr(DrvHttpReply) reply = drv_s3_send(self, call, error);

    return reply != NULL;
}

typedef struct {
    const char *root;
    GHashTable *fields;
} Fields;

static gboolean parse_fields(const DrvHttpReply *reply, gpointer data, GError **error)
{
    Fields *wanted = data;

    wanted->fields = drv_xml_fields(reply->body->str, reply->body->len, wanted->root, error);
    return wanted->fields != NULL;
}

GHashTable *drv_s3_send_for_fields(DrvS3Client *self, DrvS3Call *call, const char *root, GError **error)
{
    Fields wanted = {.root = root};

    call->parse = parse_fields;
    call->data = &wanted;
    drv_s3_do(self, call, error);
    call->data = NULL;
    return wanted.fields;
}
