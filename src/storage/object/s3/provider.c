/* S3's addresses, signature, checksums and errors. */
#include "storage/object/s3/s3.h"

#include "storage/object/gcs/gcs.h"
#include "storage/object/integrity.h"

#define CRC_HEADER "x-amz-checksum-crc32c"

char *drv_aws_host(const char *service, const char *region)
{
    return g_strconcat(service, ".", region, ".amazonaws.com", g_str_has_prefix(region, "cn-") ? ".cn" : "", NULL);
}

static char *host(const DrvBucket *bucket, const char *region)
{
    const char *access_point = drv_bucket_option(bucket, "accesspoint");
    g_autofree char *service = bucket->host ? NULL
                                            : g_strconcat("s3", access_point ? "-accesspoint" : "",
                                                          drv_bucket_option(bucket, "fips") ? "-fips" : "", NULL);
    g_autofree char *amazon = service ? drv_aws_host(service, region) : NULL;

    if (access_point)
        return g_strconcat(access_point, ".", bucket->host ?: amazon, NULL);
    return drv_xml_api_host(bucket, bucket->host ?: amazon);
}

static void learn(DrvBucket *bucket, const DrvHttpReply *reply)
{
    if (!bucket->unpacks_gzip && drv_http_header(reply, "x-guploader-uploadid")) /* every reply of Google's has it */
        bucket->unpacks_gzip = TRUE;
    if (!bucket->alters_backslashes && g_str_has_prefix(drv_http_header(reply, "server") ?: "", "SeaweedFS"))
        bucket->alters_backslashes = TRUE;
}

/* Google unpacks an object whose Content-Encoding is gzip, unless the request accepts that. Other stores, or a proxy,
 * might take the header as leave to pack one. */
static char *sign(const DrvBucket *bucket, const DrvObjectCall *call, const DrvSigner *signer, GPtrArray *headers)
{
    gboolean reads_object =
        *call->key && call->query->len == 0 && (g_str_equal(call->method, "GET") || g_str_equal(call->method, "HEAD"));

    drv_pairs_add(headers, "accept-encoding", bucket->unpacks_gzip && reads_object ? "gzip" : NULL);
    return drv_xml_api_sign(bucket, call, signer, headers);
}

static void share(const DrvBucket *bucket, const DrvKeys *keys, DrvConf *conf)
{
    g_autofree char *endpoint =
        g_strconcat(bucket->secure ? "https://" : "http://", bucket->host ?: "s3.amazonaws.com", NULL);

    drv_bucket_define(bucket, conf, "endpoint", endpoint);
    drv_bucket_define(bucket, conf, "endpoint.region", bucket->region);
    drv_bucket_define(bucket, conf, "auth.profile.name", NULL); /* a task has no profiles */
    drv_bucket_define(bucket, conf, "access.key", keys->id);
    drv_bucket_define(bucket, conf, "secret.key", keys->secret);
    drv_bucket_define(bucket, conf, "session.token", keys->token);
    drv_bucket_define(bucket, conf, "aws.credentials.provider", keys->id ? NULL : "AnonymousAWSCredentialsProvider");
}

static void add_crc(GPtrArray *headers, guint64 crc)
{
    g_autofree char *text = drv_xml_api_encode_crc((guint32)crc);

    drv_pairs_add(headers, CRC_HEADER, text);
}

static gboolean reply_crc(const DrvHttpReply *reply, guint64 *crc)
{
    return drv_xml_api_decode_crc(drv_http_header(reply, CRC_HEADER), crc);
}

static gboolean has_md5_etag(const DrvHttpReply *reply)
{
    return !g_str_has_prefix(drv_http_header(reply, "x-amz-server-side-encryption") ?: "", "aws:kms") &&
           !drv_http_header(reply, "x-amz-server-side-encryption-customer-algorithm");
}

static gboolean stored_checksum(const DrvHttpReply *reply, DrvStoredChecksum *checksum)
{
    static const struct {
        const char *header, *name;
        DrvDigestKind kind;
        gsize length;
    } known[] = {
        {CRC_HEADER, "CRC32C", DRV_DIGEST_CRC32C, 4},
        {"x-amz-checksum-crc64nvme", "CRC64NVME", DRV_DIGEST_CRC64NVME, 8},
        {"x-amz-checksum-crc32", "CRC32", DRV_DIGEST_CRC32, 4},
        {"x-amz-checksum-sha256", "SHA-256", DRV_DIGEST_SHA256, 32},
        {"x-amz-checksum-sha1", "SHA-1", DRV_DIGEST_SHA1, 20},
    };
    gboolean is_composite = g_strcmp0(drv_http_header(reply, "x-amz-checksum-type"), "COMPOSITE") == 0;

    if (drv_gcs_provider.stored_checksum(reply, checksum)) /* Google's ETag of an upload in parts is no MD5 */
        return TRUE;
    for (gsize i = 0; i < G_N_ELEMENTS(known); i++) {
        g_autofree char *text = g_strdup(drv_http_header(reply, known[i].header));
        *checksum = (DrvStoredChecksum){.name = known[i].name, .kind = known[i].kind};
        if (!text || !drv_cut_part_count(text, &checksum->parts))
            continue;
        /* Some stores give the count of parts only with the ETag. */
        g_autofree char *etag = drv_bare_etag(drv_http_header(reply, "etag"));
        if (is_composite && checksum->parts == 0 && !drv_cut_part_count(etag, &checksum->parts))
            continue;
        g_autofree guint8 *bytes = g_base64_decode(text, &checksum->value.length);
        if (checksum->value.length == known[i].length) {
            memcpy(checksum->value.bytes, bytes, known[i].length);
            return TRUE;
        }
    }
    return FALSE;
}

static const DrvErrorMeaning errors[] = {
    {"XAmzContentChecksumMismatch", 0, DRV_FAULT_RETRY, DRV_ERROR_FAILED, DRV_DAMAGE_HINT},
    {"ConditionalRequestConflict", 0, DRV_FAULT_RETRY, DRV_ERROR_FAILED, NULL},
    {"ExpiredToken", 0, DRV_FAULT_EXPIRED_KEYS, DRV_ERROR_UNREACHABLE, DRV_EXPIRY_HINT},
    {"TokenRefreshRequired", 0, DRV_FAULT_EXPIRED_KEYS, DRV_ERROR_UNREACHABLE, DRV_EXPIRY_HINT},
    {"XMinioStorageFull", 0, DRV_FAULT_FINAL, DRV_ERROR_NO_SPACE, "free some space, then run the same command again"},
    {0},
};

static const DrvXmlDialect dialect = {
    .signature = {"AWS4-HMAC-SHA256", "AWS4", "s3", "aws4_request", "x-amz-", "host", .lists_headers = TRUE},
    .after_bare_name = "=",
    .encodes_space_as_plus = TRUE,
    .part_crc = "ChecksumCRC32C",
    .decode_part_crc = drv_xml_api_decode_crc,
    .errors = errors,
    .code_header = "x-minio-error-code",
};

const DrvObjectProvider drv_s3_provider = {
    .name = "S3",
    .api = &drv_xml_api,
    .dialect = &dialect,
    .key_prefix = "fs.s3a.",
    .endpoint_settings = "fs.s3a.endpoint or AWS_ENDPOINT_URL",
    .key_settings = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or fs.s3a.access.key and fs.s3a.secret.key",
    .configure = drv_s3_configure,
    .share = share,
    .host = host,
    .sign = sign,
    .learn = learn,
    .directory_suffix = "_$folder$", /* EMR's, and that of Hadoop's old s3n */
    .metadata_prefix = "x-amz-meta-",
    .class_header = "x-amz-storage-class",
    .acl_header = "x-amz-acl",
    .classes = {NULL, "STANDARD", "STANDARD_IA", "GLACIER", "DEEP_ARCHIVE"},
    .create_only = {"if-none-match", "*"},
    .ask_for_checksum = {"x-amz-checksum-mode", "ENABLED"},
    .has_conditional_overwrite = TRUE,
    .may_ignore_upload_prefix = TRUE,
    .crc_kind = DRV_CRC32C,
    .crc_name = "CRC32C",
    .add_crc = add_crc,
    .reply_crc = reply_crc,
    .has_md5_etag = has_md5_etag,
    .stored_checksum = stored_checksum,
};
