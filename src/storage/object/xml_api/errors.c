/* What the error replies mean that all stores with this API have in common. */
#include "storage/object/xml_api/xml_api.h"

#define KEYS_HINT "check the access key and the secret key, and that they belong to this endpoint"

static const DrvErrorMeaning common[] = {
    {"SlowDown", 0, DRV_FAULT_THROTTLED, DRV_ERROR_FAILED, "lower --workers"},
    {"InternalError", 0, DRV_FAULT_RETRY, DRV_ERROR_FAILED, NULL},
    {"ServiceUnavailable", 0, DRV_FAULT_RETRY, DRV_ERROR_FAILED, NULL},
    {"RequestTimeout", 0, DRV_FAULT_RETRY, DRV_ERROR_FAILED, NULL},
    {"IncompleteBody", 0, DRV_FAULT_RETRY, DRV_ERROR_FAILED, NULL},
    {"OperationAborted", 0, DRV_FAULT_RETRY, DRV_ERROR_FAILED, NULL},
    {"BadDigest", 0, DRV_FAULT_BAD_DIGEST, DRV_ERROR_FAILED, DRV_DAMAGE_HINT},
    {"RequestTimeTooSkewed", 0, DRV_FAULT_CLOCK_SKEW, DRV_ERROR_DENIED, "set this machine's clock"},
    {"InvalidAccessKeyId", 0, DRV_FAULT_EXPIRED_KEYS, DRV_ERROR_DENIED,
     KEYS_HINT}, /* MinIO's word for expired keys too */
    {"SignatureDoesNotMatch", 0, DRV_FAULT_FINAL, DRV_ERROR_DENIED, KEYS_HINT},
    {"NoSuchBucket", 0, DRV_FAULT_FINAL, DRV_ERROR_UNREACHABLE,
     "check the bucket's name and the endpoint; drover creates no buckets"},
    {"InvalidObjectState", 0, DRV_FAULT_ARCHIVED, DRV_ERROR_FAILED, "the object is archived; restore it first"},
    {"InvalidDigest", 0, DRV_FAULT_BAD_DIGEST, DRV_ERROR_FAILED, DRV_DAMAGE_HINT},
    {"NoSuchKey", 0, DRV_FAULT_NO_OBJECT, DRV_ERROR_NOT_FOUND, NULL},
    {"NotImplemented", 0, DRV_FAULT_FINAL, DRV_ERROR_UNSUPPORTED, NULL}, /* some stores say so with status 400 */
    {"NoSuchUpload", 0, DRV_FAULT_FINAL, DRV_ERROR_NOT_FOUND, NULL},
    {NULL, 401, DRV_FAULT_FINAL, DRV_ERROR_DENIED, KEYS_HINT},
    {NULL, 403, DRV_FAULT_FINAL, DRV_ERROR_DENIED,
     "allow these keys to list, read and write the path in the bucket's policy"},
    {NULL, 407, DRV_FAULT_FINAL, DRV_ERROR_DENIED, "set fs.s3a.proxy.username and fs.s3a.proxy.password"},
    {0},
};

/* A HEAD has no body, so a store may put the error into a header. */
static DrvXml *parse_error(const DrvXmlDialect *dialect, const DrvHttpReply *reply)
{
    const char *encoded = dialect->error_header ? drv_http_header(reply, dialect->error_header) : NULL;
    gsize length = 0;

    if (reply->body->len > 0)
        return drv_xml_parse(reply->body->str, reply->body->len, "Error", NULL);
    g_autofree guint8 *xml = encoded ? g_base64_decode(encoded, &length) : NULL;
    return length > 0 ? drv_xml_parse(xml, length, "Error", NULL) : NULL;
}

/* An <Error> under status 200 is one too. */
gboolean drv_xml_api_is_fault(const DrvBucket *bucket, const DrvHttpReply *reply, DrvFault *fault, GError **error)
{
    const DrvXmlDialect *dialect = DRV_DIALECT(bucket);
    g_autoptr(DrvXml) xml = parse_error(dialect, reply);

    if (reply->status / 100 == 2 && !xml)
        return FALSE;
    const DrvXmlElement *root = xml ? xml->root : &(DrvXmlElement){0};
    const char *code =
        !xml && dialect->code_header ? drv_http_header(reply, dialect->code_header) : drv_xml_text(root, "Code");
    g_strlcpy(fault->code, code ?: "", sizeof fault->code);
    g_strlcpy(fault->region, drv_http_header(reply, "x-amz-bucket-region") ?: drv_xml_text(root, "Region") ?: "", sizeof fault->region);

    drv_fault_explain(fault, reply->status, drv_xml_text(root, "Message"),
                      (const DrvErrorMeaning *const[]){dialect->errors, common, NULL}, error);
    if (drv_xml_text(root, "Endpoint") && reply->status == 403)
        drv_error_set_hint(error, "the bucket is at the endpoint %.100s", drv_xml_text(root, "Endpoint"));
    return TRUE;
}
