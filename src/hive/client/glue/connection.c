/* Glue's JSON protocol: signing, errors, repeats and pages. */
#include "hive/client/glue/private.h"

#include "base/retry.h"
#include "storage/location/url.h"
#include "storage/object/bucket.h"
#include "storage/object/s3/s3.h"
#include "storage/object/xml_api/sigv4.h"

#define SCHEME "glue://"
#define ENDPOINT_KEY "drover.glue.endpoint"
#define MAX_SKEW 240 /* seconds; AWS takes a signature for five minutes */
#define MAX_PAGES 1000000

struct DrvGlue {
    char *region, *catalog; /* the catalog is NULL for the account's own */
    char *url, *host, *path;
    DrvBucket *account; /* no bucket of this name is asked for: it has the credentials, the proxy and the authorities */
    DrvGate gate;
};

gboolean drv_glue_is_address(const char *text)
{
    return g_ascii_strncasecmp(text + strspn(text, " "), SCHEME, strlen(SCHEME)) == 0;
}

DrvGlue *drv_glue_new(const char *address, GError **error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(address));
    const char *rest = trimmed + strlen(SCHEME);

    if (!g_regex_match_simple("^[A-Za-z]{2,4}(-[A-Za-z]+)+-\\d+(/(\\d{12}(:[\\w/-]+)?)?)?$", rest, G_REGEX_RAW, 0))
        return drv_fail_null(error, DRV_ERROR_USAGE,
                             "Glue's address is glue://REGION or glue://REGION/CATALOG, as in "
                             "glue://eu-west-1/123456789012");
    gsize length = strcspn(rest, "/");
    DrvGlue *self = g_atomic_rc_box_new0(DrvGlue);
    self->region = g_ascii_strdown(rest, (gssize)length);
    self->catalog = rest[length] && rest[length + 1] ? g_strdup(rest + length + 1) : NULL;
    return self;
}

gboolean drv_glue_configure(DrvGlue *self, DrvConf *conf, GError **error)
{
    g_auto(DrvUrl) parts = {0};

    self->account = (DrvBucket *)drv_bucket_new(&drv_s3_provider, "s3", "glue", conf, error);
    g_autoptr(GHashTable) profile = self->account ? drv_aws_profile_load(self->account, NULL, error) : NULL;
    if (!profile)
        return FALSE;
    g_autofree char *regional = drv_aws_host("glue", self->region);
    const char *endpoint = drv_conf_get(conf, ENDPOINT_KEY) ?: drv_aws_endpoint(profile, "glue") ?: regional;
    self->url = g_strconcat(strstr(endpoint, "://") ? "" : "https://", endpoint, NULL);
    if (!drv_url_parse(&parts, self->url, error))
        return drv_prefix(error, "bad endpoint for Glue: ");
    self->host = g_strdup(parts.authority);
    self->path = g_strdup(*parts.path ? parts.path : "/");
    return TRUE;
}

DrvGlue *drv_glue_ref(DrvGlue *self)
{
    return self ? g_atomic_rc_box_acquire(self) : NULL;
}

static void clear_glue(gpointer data)
{
    DrvGlue *self = data;

    if (self->account)
        drv_storage_free(&self->account->base);
    g_free(self->region);
    g_free(self->catalog);
    g_free(self->url);
    g_free(self->host);
    g_free(self->path);
}

void drv_glue_unref(DrvGlue *self)
{
    g_atomic_rc_box_release_full(self, clear_glue);
}

DrvErrorCode drv_glue_error_kind(const char *code)
{
    static const struct {
        const char *pattern;
        DrvErrorCode kind;
    } kinds[] = {
        {"EntityNotFound*", DRV_ERROR_NOT_FOUND},   {"AlreadyExists*", DRV_ERROR_EXISTS},
        {"VersionMismatch*", DRV_ERROR_CHANGED},    {"ConcurrentModification*", DRV_ERROR_CHANGED},
        {"AccessDenied*", DRV_ERROR_DENIED},        {"UnrecognizedClient*", DRV_ERROR_DENIED},
        {"InvalidSignature*", DRV_ERROR_DENIED},    {"ExpiredToken*", DRV_ERROR_DENIED},
        {"Throttl*", DRV_ERROR_TRANSIENT},          {"Internal*", DRV_ERROR_TRANSIENT},
        {"OperationTimeout*", DRV_ERROR_TRANSIENT}, {"ResourceNotReady*", DRV_ERROR_TRANSIENT},
    };

    for (gsize i = 0; code && i < G_N_ELEMENTS(kinds); i++) {
        if (g_pattern_match_simple(kinds[i].pattern, code))
            return kinds[i].kind;
    }
    return DRV_ERROR_FAILED;
}

typedef struct {
    DrvGlue *glue;
    const char *action, *body;
    gboolean is_throttled; /* the latest attempt */
} Call;

static DrvHttpReply *post(const Call *call, const DrvSigner *signer, GError **error)
{
    static const DrvSigV4 scheme = {"AWS4-HMAC-SHA256", "AWS4", "glue", "aws4_request", "x-amz-", "host", TRUE};
    const DrvGlue *self = call->glue;
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, call->body, -1);
    g_autofree char *target = g_strconcat("AWSGlue.", call->action, NULL);
    g_autoptr(GPtrArray) headers = drv_pairs_new();

    drv_pairs_add(headers, "content-type", "application/x-amz-json-1.1");
    drv_pairs_add(headers, "x-amz-target", target);
    drv_sigv4_sign(&scheme, &(DrvSignedRequest){"POST", self->host, self->path, "", hash}, signer, headers);
    const DrvHttpRequest request = {.method = "POST",
                                    .url = self->url,
                                    .headers = headers,
                                    .body = {.data = call->body, .length = strlen(call->body)}};
    return drv_http_send(self->account->http, &request, error);
}

/* TRUE if the next attempt will be signed otherwise. */
static gboolean mend_signer(const DrvGlue *self, const char *code, const DrvHttpReply *reply, const DrvSigner *signer)
{
    gint64 time = drv_http_date(reply, "date");

    if (g_str_has_prefix(code, "ExpiredToken"))
        return drv_credentials_replace(self->account, signer);
    if (!g_str_has_prefix(code, "InvalidSignature") || time < 0 || ABS(time - signer->time) < MAX_SKEW)
        return FALSE;
    self->account->clock_offset = time - g_get_real_time() / G_USEC_PER_SEC;
    return TRUE;
}

static void read_error(Call *call, const DrvHttpReply *reply, const json_t *body, const DrvSigner *signer,
                       GError **error)
{
    const char *type = drv_json_get_text(body, "__type") ?: drv_http_header(reply, "x-amzn-errortype") ?: "";
    const char *message = drv_json_get_text(body, "Message") ?: drv_json_get_text(body, "message") ?: "no reason given";
    const char *code = strrchr(type, '#') ? strrchr(type, '#') + 1 : type;
    DrvErrorCode kind = drv_glue_error_kind(code);

    call->is_throttled = g_str_has_prefix(code, "Throttl") || reply->status == 429;
    if (reply->status >= 500 || call->is_throttled || mend_signer(call->glue, code, reply, signer))
        kind = DRV_ERROR_TRANSIENT;
    drv_error_set(error, kind, "%.*s%s%.500s (status %ld)", (int)MIN(strcspn(code, ":"), 80), code, *code ? ": " : "",
                  message, reply->status);
    if (kind == DRV_ERROR_DENIED)
        drv_error_set_hint(error, "Glue takes the credentials of S3; check their IAM policy, and Lake Formation");
}

static json_t *attempt(Call *call, GError **error)
{
    DrvGlue *self = call->glue;
    g_auto(DrvSigner) signer = {0};
    guint64 ticket = 0;

    call->is_throttled = FALSE;
    if (!drv_credentials_get(self->account, &signer, error) || !drv_gate_enter(&self->gate, &ticket, error))
        return NULL;
    signer.region = self->region;
    g_autoptr(DrvHttpReply) reply = post(call, &signer, error);
    g_autoptr(json_t) body = reply ? json_loadb(reply->body->str, reply->body->len, 0, NULL) : NULL;
    if (reply && reply->status != 200)
        read_error(call, reply, body, &signer, error);
    drv_gate_leave(&self->gate, ticket, call->is_throttled, 0);
    if (!reply || reply->status != 200)
        return NULL;
    if (reply->body->len == 0)
        return json_object();
    return json_is_object(body) ? g_steal_pointer(&body)
                                : drv_fail_null(error, DRV_ERROR_MALFORMED, "the answer is no JSON object");
}

json_t *drv_glue_call(DrvGlue *self, const char *action, json_t *request, GError **error)
{
    G_GNUC_UNUSED g_autoptr(json_t) owned = request;
    g_autoptr(GError) local = NULL;
    DrvRetry retry = {.pause = 100 * DRV_MS, .max_pause = 10 * DRV_SECOND, .retries = self->account->retries};
    gboolean may_have_acted = FALSE;

    if (self->catalog)
        json_object_set_new(request, "CatalogId", json_string(self->catalog));
    g_autofree char *body = json_dumps(request, JSON_COMPACT);
    Call call = {.glue = self, .action = action, .body = body};
    do {
        json_t *reply = attempt(&call, &local);
        if (reply)
            return reply;
        may_have_acted |= drv_error_is(local, DRV_ERROR_TRANSIENT) && !call.is_throttled;
    } while (drv_retry_again(&retry, &local));
    /* What is in the way may be the work of an attempt whose answer was lost. A new look at the table tells. */
    if (may_have_acted && (drv_error_is(local, DRV_ERROR_EXISTS) || drv_error_is(local, DRV_ERROR_CHANGED)))
        drv_error_recode(&local, DRV_ERROR_TRANSIENT);
    g_prefix_error(&local, "%s failed on " SCHEME "%s: ", action, self->region);
    return drv_propagate_null(error, &local);
}

gboolean drv_glue_call_void(DrvGlue *self, const char *action, json_t *request, GError **error)
{
    g_autoptr(json_t) reply = drv_glue_call(self, action, request, error);

    return reply != NULL;
}

gboolean drv_glue_each(DrvGlue *self, const char *action, json_t *request, const char *member, DrvGlueVisit visit,
                       gpointer data, GError **error)
{
    G_GNUC_UNUSED g_autoptr(json_t) owned = request;

    for (guint page = 0; page < MAX_PAGES; page++) {
        g_autoptr(json_t) reply = drv_glue_call(self, action, json_incref(request), error);
        const json_t *items = json_object_get(reply, member);
        if (!reply)
            return FALSE;
        /* A list that is missing is not an empty one. */
        if (!json_is_array(items))
            return drv_fail(error, DRV_ERROR_MALFORMED, "Glue's answer to %s has no %s", action, member);
        for (gsize i = 0; i < json_array_size(items); i++)
            visit(json_array_get(items, i), data);
        const char *next = drv_text_if_any(drv_json_get_text(reply, "NextToken"));
        if (!next)
            return TRUE;
        if (g_strcmp0(next, drv_json_get_text(request, "NextToken")) == 0)
            break;
        json_object_set_new(request, "NextToken", json_string(next));
    }
    return drv_fail(error, DRV_ERROR_MALFORMED, "Glue's answers to %s do not end", action);
}
