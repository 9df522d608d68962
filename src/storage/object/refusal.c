#include "storage/object/refusal.h"

#include "base/error.h"
#include "base/xml.h"

typedef struct {
    const char *code; /* NULL: any */
    long status;      /* 0: any */
    DrvRefusalKind kind;
    DrvErrorCode error;
    const char *hint;
} Meaning;

#define KEYS_HINT "check the access key and the secret key, and that they belong to this endpoint"

static const Meaning meanings[] = {
    {"SlowDown", 0, DRV_REFUSAL_SLOW_DOWN, DRV_ERROR_FAILED, "lower --workers"},
    {"InternalError", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, NULL},
    {"ServiceUnavailable", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, NULL},
    {"RequestTimeout", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, NULL},
    {"IncompleteBody", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, NULL},
    {"OperationAborted", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, NULL},
    {"ConditionalRequestConflict", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, NULL},
    {"BadDigest", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, "something on the way to the store damages data"},
    {"XAmzContentChecksumMismatch", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED,
     "something on the way to the store damages data"},
    {"RequestTimeTooSkewed", 0, DRV_REFUSAL_CLOCK, DRV_ERROR_DENIED, "set this machine's clock"},
    {"ExpiredToken", 0, DRV_REFUSAL_EXPIRED, DRV_ERROR_UNREACHABLE,
     "get new temporary keys, then run the same command again"},
    {"TokenRefreshRequired", 0, DRV_REFUSAL_EXPIRED, DRV_ERROR_UNREACHABLE,
     "get new temporary keys, then run the same command again"},
    {"InvalidAccessKeyId", 0, DRV_REFUSAL_EXPIRED, DRV_ERROR_DENIED, KEYS_HINT}, /* MinIO's word for expired keys too */
    {"SignatureDoesNotMatch", 0, DRV_REFUSAL_FINAL, DRV_ERROR_DENIED, KEYS_HINT},
    {"NoSuchBucket", 0, DRV_REFUSAL_FINAL, DRV_ERROR_UNREACHABLE,
     "check the bucket's name and the endpoint; drover creates no buckets"},
    {"InvalidObjectState", 0, DRV_REFUSAL_FINAL, DRV_ERROR_FAILED, "the object is archived; restore it first"},
    {"SecurityTokenExpired", 0, DRV_REFUSAL_EXPIRED, DRV_ERROR_UNREACHABLE,
     "get new temporary keys, then run the same command again"},
    {"InvalidDigest", 0, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, "something on the way to the store damages data"},
    {"FileAlreadyExists", 0, DRV_REFUSAL_FINAL, DRV_ERROR_CHANGED, NULL}, /* OSS's word for a failed condition */
    {"PublicEndpointForbidden", 0, DRV_REFUSAL_FINAL, DRV_ERROR_UNREACHABLE,
     "use the internal endpoint, or the bucket's custom domain with fs.oss.cname.enabled=true"},
    {"XMinioStorageFull", 0, DRV_REFUSAL_FINAL, DRV_ERROR_NO_SPACE, "free some space, then run the same command again"},
    {"NoSuchKey", 0, DRV_REFUSAL_FINAL, DRV_ERROR_NOT_FOUND, NULL},
    {"NoSuchUpload", 0, DRV_REFUSAL_FINAL, DRV_ERROR_NOT_FOUND, NULL},
    {NULL, 401, DRV_REFUSAL_FINAL, DRV_ERROR_DENIED, KEYS_HINT},
    {NULL, 403, DRV_REFUSAL_FINAL, DRV_ERROR_DENIED,
     "allow these keys to list, read and write the path in the bucket's policy"},
    {NULL, 407, DRV_REFUSAL_FINAL, DRV_ERROR_DENIED, "set fs.s3a.proxy.username and fs.s3a.proxy.password"},
    {NULL, 408, DRV_REFUSAL_RETRY, DRV_ERROR_FAILED, NULL},
    {NULL, 412, DRV_REFUSAL_FINAL, DRV_ERROR_CHANGED, NULL},
    {NULL, 429, DRV_REFUSAL_SLOW_DOWN, DRV_ERROR_FAILED, "lower --workers"},
    {NULL, 501, DRV_REFUSAL_FINAL, DRV_ERROR_UNSUPPORTED, NULL},
    {NULL, 503, DRV_REFUSAL_SLOW_DOWN, DRV_ERROR_FAILED, NULL},
};

static Meaning meaning_of(const char *code, long status)
{
    for (const Meaning *meaning = meanings; meaning < meanings + G_N_ELEMENTS(meanings); meaning++) {
        if (meaning->code ? g_str_equal(meaning->code, code) : meaning->status == status)
            return *meaning;
    }
    return (Meaning){.kind = status >= 500 ? DRV_REFUSAL_RETRY : DRV_REFUSAL_FINAL, .error = DRV_ERROR_FAILED};
}

/* A HEAD has no body, so OSS puts its error into a header. */
static GHashTable *error_fields(const DrvHttpReply *reply)
{
    const char *encoded = drv_http_header(reply, "x-oss-err");
    gsize length = 0;

    if (reply->body->len > 0)
        return drv_xml_fields(reply->body->str, reply->body->len, "Error", NULL);
    g_autofree guint8 *xml = encoded ? g_base64_decode(encoded, &length) : NULL;
    return length > 0 ? drv_xml_fields(xml, length, "Error", NULL) : NULL;
}

gboolean drv_s3_is_refusal(const DrvHttpReply *reply, DrvRefusal *refusal, GError **error)
{
    gboolean succeeded = reply->status / 100 == 2;
    g_autoptr(GHashTable) fields = error_fields(reply);

    *refusal = (DrvRefusal){0};
    if (succeeded && !fields)
        return FALSE;
    const char *message = fields ? g_hash_table_lookup(fields, "Message") : NULL;
    const char *region = fields ? g_hash_table_lookup(fields, "Region") : NULL;
    g_strlcpy(refusal->code,
              (fields ? g_hash_table_lookup(fields, "Code") : drv_http_header(reply, "x-minio-error-code")) ?: "",
              sizeof refusal->code);
    g_strlcpy(refusal->region, drv_http_header(reply, "x-amz-bucket-region") ?: region ?: "", sizeof refusal->region);

    Meaning meaning = meaning_of(refusal->code, reply->status);
    refusal->kind = meaning.kind;
    if (*refusal->code)
        drv_error_set(error, meaning.error, "%.300s (%s)", message ?: "the store refused", refusal->code);
    else
        drv_error_set(error, meaning.error, "the server answered with HTTP status %ld", reply->status);
    const char *endpoint = fields ? g_hash_table_lookup(fields, "Endpoint") : NULL;
    if (endpoint && reply->status == 403)
        drv_error_set_hint(error, "the bucket is at the endpoint %.100s", endpoint);
    else if (meaning.hint)
        drv_error_set_hint(error, "%s", meaning.hint);
    return TRUE;
}
