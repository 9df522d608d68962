/* OSS's addresses, signature, checksums and errors. It knows a CRC-64 and no CRC32C, and tells it only in replies. */
#include "storage/object/oss/oss.h"

static char *host(const DrvBucket *bucket, G_GNUC_UNUSED const char *region)
{
    return drv_xml_api_host(bucket, bucket->host);
}

static void share(const DrvBucket *bucket, const DrvKeys *keys, DrvConf *conf)
{
    g_autofree char *endpoint = g_strconcat(bucket->secure ? "https://" : "http://", bucket->host, NULL);

    drv_bucket_define(bucket, conf, "endpoint", endpoint);
    drv_bucket_define(bucket, conf, "region", bucket->region);
    drv_bucket_define(bucket, conf, "accessKeyId", keys->id);
    drv_bucket_define(bucket, conf, "accessKeySecret", keys->secret);
    drv_bucket_define(bucket, conf, "securityToken", keys->token);
    drv_bucket_define(bucket, conf, "credentials.provider", NULL);
}

static gboolean decode_crc(const char *text, guint64 *crc)
{
    return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, crc, NULL);
}

static gboolean reply_crc(const DrvHttpReply *reply, guint64 *crc)
{
    return decode_crc(drv_http_header(reply, "x-oss-hash-crc64ecma"), crc);
}

static gboolean has_md5_etag(const DrvHttpReply *reply)
{
    return !drv_http_header(reply, "x-oss-server-side-encryption") &&
           g_str_equal(drv_http_header(reply, "x-oss-object-type") ?: "Normal", "Normal");
}

static gboolean stored_checksum(const DrvHttpReply *reply, DrvStoredChecksum *checksum)
{
    guint64 crc = 0;
    gboolean has_crc = reply_crc(reply, &crc);

    *checksum = (DrvStoredChecksum){"CRC-64", DRV_DIGEST_CRC64XZ, drv_digest_from_crc(DRV_CRC64XZ, crc), 0};
    return has_crc;
}

static const DrvErrorMeaning errors[] = {
    {"SecurityTokenExpired", 0, DRV_FAULT_EXPIRED_KEYS, DRV_ERROR_UNREACHABLE, DRV_EXPIRY_HINT},
    {"FileAlreadyExists", 0, DRV_FAULT_FINAL, DRV_ERROR_CHANGED, NULL}, /* its word for a failed condition */
    {"PublicEndpointForbidden", 0, DRV_FAULT_FINAL, DRV_ERROR_UNREACHABLE,
     "use the internal endpoint, or the bucket's custom domain with fs.oss.cname.enabled=true"},
    {0},
};

static const DrvXmlDialect dialect = {
    .signature = {"OSS4-HMAC-SHA256", "aliyun_v4", "oss", "aliyun_v4_request", "x-oss-", "content-type", FALSE},
    .after_bare_name = "",
    .signs_bucket_in_path = TRUE,
    .encodes_page_token = TRUE,
    .page_size = 1000, /* not its default of 100 */
    .part_crc = "HashCrc64ecma",
    .decode_part_crc = decode_crc,
    .errors = errors,
    .error_header = "x-oss-err",
};

const DrvObjectProvider drv_oss_provider = {
    .name = "OSS",
    .api = &drv_xml_api,
    .dialect = &dialect,
    .key_prefix = "fs.oss.",
    .endpoint_settings = "fs.oss.endpoint or OSS_ENDPOINT",
    .key_settings = "OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET, or fs.oss.accessKeyId and fs.oss.accessKeySecret",
    .configure = drv_oss_configure,
    .share = share,
    .cloud = "oss",
    .host = host,
    .sign = drv_xml_api_sign,
    .metadata_prefix = "x-oss-meta-",
    .class_header = "x-oss-storage-class",
    .acl_header = "x-oss-object-acl",
    .classes = {NULL, "Standard", "IA", "Archive", "ColdArchive"},
    .may_archive_by_default = TRUE,
    .create_only = {"x-oss-forbid-overwrite", "true"},
    .insist_on_range = {"x-oss-range-behavior", "standard"}, /* or a bad range gives the whole object */
    .crc_kind = DRV_CRC64XZ,
    .crc_name = "CRC-64",
    .reply_crc = reply_crc,
    .has_md5_etag = has_md5_etag,
    .stored_checksum = stored_checksum,
};
