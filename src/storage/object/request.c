#include "storage/object/request.h"

#include "base/retry.h"
#include "base/text.h"
#include "storage/location/url.h"

#define FIRST_ANSWER (8 * DRV_SECOND) /* a wrong address should fail soon */
#define MAX_THROTTLED (3600 * DRV_SECOND)
#define SHORT_BODY 65536
#define MAX_SKEW 300 /* seconds; the store allows 900 */

typedef enum { OUTCOME_FINAL, OUTCOME_RETRY, OUTCOME_SLOW_DOWN, OUTCOME_NO_ANSWER } Outcome;

DrvObjectCall drv_object_call(const char *method, const char *key)
{
    return (DrvObjectCall){.method = method, .key = key, .query = drv_pairs_new(), .headers = drv_pairs_new()};
}

void drv_object_call_clear(DrvObjectCall *self)
{
    g_clear_pointer(&self->query, g_ptr_array_unref);
    g_clear_pointer(&self->headers, g_ptr_array_unref);
}

void drv_object_call_set_text(DrvObjectCall *self, const char *text)
{
    DrvDigestValue md5 = drv_digest_of(DRV_DIGEST_MD5, text, strlen(text));
    g_autofree char *encoded = g_base64_encode(md5.bytes, md5.length);

    drv_pairs_add(self->headers, "content-md5", encoded);
    self->body = (DrvHttpBody){.data = text, .length = strlen(text)};
}

void drv_object_call_pin(DrvObjectCall *self, const char *header, const DrvEntry *entry)
{
    g_autofree char *quoted = entry->version && *entry->version ? g_strconcat("\"", entry->version, "\"", NULL) : NULL;

    drv_pairs_add(self->headers, header, quoted);
}

gboolean drv_object_call_fail_pinned(const DrvObjectCall *self, GError **local, GError **error)
{
    gboolean vanished = self->fault.kind == DRV_FAULT_NO_OBJECT || (self->status == 404 && !*self->fault.code);

    return vanished || self->status == 412 ? drv_reader_fail_changed(vanished, error) : drv_propagate(error, local);
}

char *drv_bare_etag(const char *etag)
{
    etag = etag ?: "";
    etag += *etag == '"';
    return g_strndup(etag, strcspn(etag, "\""));
}

const char *drv_reply_version(const DrvBucket *bucket, const DrvHttpReply *reply)
{
    return drv_http_header(reply, bucket->provider->version_header ?: "etag");
}

guint64 drv_reply_length(const DrvHttpReply *reply)
{
    return g_ascii_strtoull(drv_http_header(reply, "content-length") ?: "", NULL, 10);
}

void drv_object_note_published(const DrvWriteSpec *spec, const char *etag, gint64 time)
{
    if (!spec->published)
        return;
    g_autofree char *bare = drv_bare_etag(etag);
    *spec->published = (DrvPublished){.time = time};
    if (strlen(bare) < sizeof spec->published->version)
        g_strlcpy(spec->published->version, bare, sizeof spec->published->version);
}

typedef struct {
    DrvObjectCall *call;
    gboolean receiver_failed;
} Receiving;

static gboolean on_bytes(const DrvHttpReply *reply, const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    Receiving *receiving = data;

    receiving->receiver_failed = !receiving->call->receive(reply, bytes, length, receiving->call->data, error);
    return !receiving->receiver_failed;
}

static DrvHttpReply *transmit(DrvBucket *self, const DrvSigner *signer, Receiving *receiving, GError **error)
{
    const DrvObjectCall *call = receiving->call;
    g_autoptr(GPtrArray) headers = drv_pairs_new();

    drv_pairs_add_all(headers, call->headers);
    drv_pairs_add_all(headers, self->common_headers);
    g_autofree char *url = self->provider->sign(self, call, signer, headers);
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
    guint sent_before = call->unanswered;
    DrvHttpReply *reply = drv_http_send(self->http, &request, error);
    const DrvContext *context = drv_context_current();
    if (context && context->requests)
        *context->requests += call->unanswered - sent_before;
    return reply;
}

/* The host less all but its last two labels. An address stays whole. */
static char *domain_of(const char *authority)
{
    g_autofree char *host = drv_url_split_host(authority, &(guint16){0}, NULL);

    if (!host || g_hostname_is_ip_address(host))
        return g_steal_pointer(&host);
    return drv_text_capture("([^.]+(?:\\.[^.]+)?)$", host);
}

/* For its first day, a new bucket's name may lead to another region, which answers 307. Requests hold keys and data, so
 * they follow only within the endpoint's domain, and never out of TLS. */
static gboolean follow_redirect(DrvBucket *self, const DrvHttpReply *reply, GError **error)
{
    g_autofree char *host = self->provider->host(self, self->region), *ours = domain_of(host);
    g_auto(DrvUrl) url = {0};

    if (!drv_url_parse(&url, drv_http_header(reply, "location") ?: "", NULL))
        return FALSE;
    g_autofree char *theirs = domain_of(url.authority);
    if (!theirs || g_ascii_strcasecmp(ours ?: "", theirs) != 0 ||
        g_strcmp0(url.scheme, self->secure ? "https" : "http") != 0)
        return drv_hint(error, "the store redirects to %.10s://%.100s; if you trust that, make it the endpoint",
                        url.scheme ?: "", url.authority);
    self->redirect = drv_text_intern(url.authority);
    return TRUE;
}

/* Mends what the fault points to, if that is in our power. A HEAD's fault has no code, so the signs count too. */
static Outcome react(DrvBucket *self, DrvObjectCall *call, const DrvSigner *signer)
{
    const DrvFault *fault = &call->fault;
    gboolean is_unexplained = !*fault->code && (call->status == 400 || call->status == 403);
    gboolean is_skewed = call->time > 0 && ABS(call->time - signer->time) > MAX_SKEW;
    gboolean names_other_region = drv_is_region(fault->region) && !g_str_equal(fault->region, signer->region);

    if (is_skewed &&
        (fault->kind == DRV_FAULT_CLOCK_SKEW || fault->kind == DRV_FAULT_BAD_SIGNATURE || is_unexplained)) {
        self->clock_offset = call->time - g_get_real_time() / DRV_SECOND;
        return OUTCOME_RETRY;
    }
    if (names_other_region && (call->status == 301 || call->status == 400)) {
        self->redirect = self->host ? self->redirect : NULL;
        self->region = drv_text_intern(fault->region);
        return OUTCOME_RETRY;
    }
    if (fault->kind == DRV_FAULT_EXPIRED_KEYS && !signer->keys.id && call->has_renewed_keys)
        return OUTCOME_FINAL; /* a new token is refused too, so it is not its age */
    if (fault->kind == DRV_FAULT_EXPIRED_KEYS || (is_unexplained && signer->keys.token && !call->trusts_keys)) {
        call->trusts_keys = TRUE; /* STS gives new keys every time, and they mend no missing permission */
        call->has_renewed_keys = TRUE;
        return drv_credentials_replace(self, signer) ? OUTCOME_RETRY : OUTCOME_FINAL;
    }
    if (fault->kind == DRV_FAULT_THROTTLED)
        return OUTCOME_SLOW_DOWN;
    if (fault->kind == DRV_FAULT_BAD_DIGEST && call->expects_bad_digest)
        return OUTCOME_FINAL;
    return fault->kind < DRV_FAULT_RETRY ? OUTCOME_FINAL : OUTCOME_RETRY;
}

gboolean drv_bucket_check_key(const DrvBucket *self, const char *key, GError **error)
{
    if (!g_utf8_validate(key, -1, NULL))
        return drv_fail(error, DRV_ERROR_FAILED, "%s takes only names in UTF-8", self->provider->name);
    return !self->alters_backslashes || !strchr(key, '\\') ||
           drv_fail(error, DRV_ERROR_FAILED, "this store cannot keep a backslash in a name");
}

gboolean drv_bucket_check_new_path(const DrvBucket *self, const char *path, GError **error)
{
    return !self->provider->check_new_key || self->provider->check_new_key(drv_object_key(path), error);
}

static gboolean is_worth_repeating(const GError *error)
{
    return drv_error_is(error, DRV_ERROR_MALFORMED) || drv_error_is(error, DRV_ERROR_TRANSIENT) ||
           drv_error_is(error, DRV_ERROR_CHECKSUM);
}

static DrvHttpReply *attempt(DrvBucket *self, DrvObjectCall *call, Outcome *outcome, GError **error)
{
    g_auto(DrvSigner) signer = {0};
    Receiving receiving = {.call = call};

    if (!drv_credentials_get(self, &signer, error))
        return NULL;
    g_autoptr(DrvHttpReply) reply = transmit(self, &signer, &receiving, error);
    if (!reply) {
        if (receiving.receiver_failed)
            *outcome = drv_error_is(*error, DRV_ERROR_MALFORMED) ? OUTCOME_RETRY : OUTCOME_FINAL;
        else if (is_worth_repeating(*error))
            *outcome = OUTCOME_NO_ANSWER;
        return NULL;
    }
    self->answered_at = g_get_monotonic_time();
    if (self->provider->learn)
        self->provider->learn(self, reply);
    if (self->alters_backslashes && !drv_bucket_check_key(self, call->key, error)) /* this reply may be the first */
        return NULL;
    call->status = reply->status;
    call->time = drv_http_date(reply, "date");
    call->unanswered -= call->unanswered > 0 && (reply->status < 500 || reply->status == 503);
    if (self->provider->api->is_fault(self, reply, &call->fault, error)) {
        *outcome =
            reply->status == 307 && follow_redirect(self, reply, error) ? OUTCOME_RETRY : react(self, call, &signer);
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
static gboolean may_try_again(DrvBucket *self, Outcome outcome, gint64 failing_since, DrvRetry *retry, GError **error)
{
    gint64 answered_at = self->answered_at, now = g_get_monotonic_time();

    if (outcome == OUTCOME_FINAL)
        return FALSE;
    if (outcome == OUTCOME_NO_ANSWER && answered_at < failing_since) {
        if (answered_at ? now < failing_since + self->outage_timeout : now < failing_since + DRV_SECOND / 2)
            return TRUE;
        g_autofree char *host = self->provider->host(self, self->region);
        drv_error_recode(error, DRV_ERROR_UNREACHABLE);
        g_prefix_error(error, "the %s endpoint %s does not answer: ", self->provider->name, host);
        return drv_hint(error, "check the endpoint (%s), its http:// or https://, and the network",
                        self->provider->endpoint_settings);
    }
    if (retry->retries > 0) {
        retry->retries--;
        return TRUE;
    }
    if (is_worth_repeating(*error))
        drv_error_recode(error, DRV_ERROR_FAILED);
    return FALSE;
}

/* Only the time of a short request says how busy the store is. A POST, or a PUT without a body, may have it copy. */
static gboolean is_short(const DrvObjectCall *call, const DrvHttpReply *reply)
{
    if (g_str_equal(call->method, "PUT") || call->body.head)
        return call->body.length > 0 && call->body.length <= SHORT_BODY;
    if (g_str_equal(call->method, "GET"))
        return call->receive && drv_reply_length(reply) <= SHORT_BODY;
    return !g_str_equal(call->method, "POST");
}

DrvHttpReply *drv_bucket_send(DrvBucket *self, DrvObjectCall *call, GError **error)
{
    const DrvRetry fresh = {.pause = 50 * DRV_MS, .max_pause = 5 * DRV_SECOND, .retries = self->retries};
    DrvRetry retry = fresh;
    gint64 begun = g_get_monotonic_time(), failing_since = begun;
    guint64 ticket = 0, successes = self->successes;

    if (!drv_bucket_check_key(self, call->key, error))
        return NULL;
    if (self->provider->api->put && g_str_equal(call->method, "PUT") && call->query->len == 0)
        return self->provider->api->put(self, call, error);
    while (call->is_urgent || drv_gate_enter(&self->gate, &ticket, error)) {
        g_autoptr(GError) local = NULL;
        Outcome outcome = OUTCOME_FINAL;
        call->status = 0;
        call->fault = (DrvFault){0};
        gint64 sent = g_get_monotonic_time();
        DrvHttpReply *reply = attempt(self, call, &outcome, &local);
        gint64 time = reply && is_short(call, reply) ? g_get_monotonic_time() - sent : 0;
        if (!call->is_urgent)
            drv_gate_leave(&self->gate, ticket, outcome == OUTCOME_SLOW_DOWN, time);
        if (reply) {
            self->successes += !call->is_urgent;
            return reply;
        }
        /* While others get through, the store is only sharing out its capacity, and this call's turn will come. */
        if (outcome == OUTCOME_SLOW_DOWN && self->successes != successes &&
            g_get_monotonic_time() - begun < MAX_THROTTLED)
            retry.retries = MAX(fresh.retries, 1);
        successes = self->successes;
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

gboolean drv_bucket_do(DrvBucket *self, DrvObjectCall *call, GError **error)
{
    g_autoptr(DrvHttpReply) reply = drv_bucket_send(self, call, error);

    return reply != NULL;
}
