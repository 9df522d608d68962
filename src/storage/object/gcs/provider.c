/* Google's addresses, checksums and errors, and how its uploads in parts differ from S3's. */
#include "storage/object/gcs/gcs.h"

#include "base/text.h"

static char *host(const DrvBucket *bucket, G_GNUC_UNUSED const char *region)
{
    return g_strdup(bucket->host);
}

/* An object's version is its generation, which has a condition of its own. */
static void pin_to_generation(GPtrArray *headers)
{
    for (guint i = 0; i < headers->len; i += 2) {
        if (!g_str_equal(headers->pdata[i], "if-match"))
            continue;
        g_autofree char *quoted = headers->pdata[i + 1];
        g_free(headers->pdata[i]);
        headers->pdata[i] = g_strdup(DRV_GCS_CONDITION_HEADER);
        headers->pdata[i + 1] = drv_bare_etag(quoted);
    }
}

static char *sign(const DrvBucket *bucket, const DrvObjectCall *call, const DrvSigner *signer, GPtrArray *headers)
{
    g_autofree char *key = call->resource ? NULL : g_uri_escape_string(call->key, "/", FALSE);
    g_autofree char *path = key ? g_strconcat("/", bucket->name, *key ? "/" : "", key, NULL) : g_strdup(call->resource);
    g_autofree char *query = drv_sigv4_query(call->query, "");
    gboolean is_read = g_str_equal(call->method, "GET") || g_str_equal(call->method, "HEAD");

    pin_to_generation(headers);
    if (is_read && key && !*query) /* or an object whose Content-Encoding is gzip comes unpacked */
        drv_pairs_add(headers, "accept-encoding", "gzip");
    if (bucket->bills_requester)
        drv_pairs_add(headers, "x-goog-user-project", drv_bucket_option(bucket, DRV_GCS_OPTION_PAYER));
    drv_oauth_authorize(&signer->keys, headers);
    return g_strconcat(bucket->secure ? "https://" : "http://", bucket->host, path, *query ? "?" : "", query, NULL);
}

static void share(const DrvBucket *bucket, const DrvKeys *keys, DrvConf *conf)
{
    g_autofree char *endpoint = g_strconcat(bucket->secure ? "https://" : "http://", bucket->host, NULL);

    drv_bucket_define(bucket, conf, "storage.root.url", endpoint);
    if (bucket->bills_requester)
        drv_bucket_define(bucket, conf, "requester.pays.mode", "ENABLED");
    drv_gcs_share_credentials(bucket, keys, conf);
}

static gboolean check_new_key(const char *key, GError **error)
{
    return !strpbrk(key, "\r\n") ||
           drv_fail(error, DRV_ERROR_FAILED, "Google Cloud Storage cannot keep a line break in a name");
}

/* Every reply has these, whatever the object was written with. */
static gboolean is_made_up(const char *header, const char *value)
{
    return g_str_equal(header, "expires") ||
           (g_str_equal(header, "cache-control") && g_str_equal(value, "private, max-age=0"));
}

static void add_crc(GPtrArray *headers, guint64 crc)
{
    g_autofree char *encoded = drv_xml_api_encode_crc((guint32)crc), *value = g_strconcat("crc32c=", encoded, NULL);

    drv_pairs_add(headers, DRV_GCS_HASH_HEADER, value);
}

/* The header may come twice, or hold both hashes. */
static gboolean reply_crc(const DrvHttpReply *reply, guint64 *crc)
{
    for (guint i = 0; i < reply->headers->len; i += 2) {
        const char *found = strstr(reply->headers->pdata[i + 1], "crc32c=");
        if (found && g_str_equal(reply->headers->pdata[i], DRV_GCS_HASH_HEADER)) {
            g_autofree char *encoded = g_strndup(found + strlen("crc32c="), 8);
            return drv_xml_api_decode_crc(encoded, crc);
        }
    }
    return FALSE;
}

static gboolean stored_checksum(const DrvHttpReply *reply, DrvStoredChecksum *checksum)
{
    guint64 crc = 0;
    gboolean has_crc = reply_crc(reply, &crc);

    *checksum = (DrvStoredChecksum){"CRC32C", DRV_DIGEST_CRC32C, drv_digest_from_crc(DRV_CRC32C, crc), 0};
    return has_crc;
}

static gboolean asks_for_payer(const DrvHttpReply *reply)
{
    return reply->status == 400 && strcasestr(reply->body->str, "requester pays");
}

static void learn(DrvBucket *bucket, const DrvHttpReply *reply)
{
    if (asks_for_payer(reply) && drv_bucket_option(bucket, DRV_GCS_OPTION_PAYER))
        bucket->bills_requester = TRUE;
}

static const DrvErrorMeaning errors[] = {
    {"BadDigest", 0, DRV_FAULT_BAD_DIGEST, DRV_ERROR_FAILED, DRV_DAMAGE_HINT},
    {"CrcMismatch", 0, DRV_FAULT_BAD_DIGEST, DRV_ERROR_FAILED, DRV_DAMAGE_HINT},
    {"NoSuchBucket", 0, DRV_FAULT_FINAL, DRV_ERROR_UNREACHABLE, DRV_GCS_NO_BUCKET_HINT},
    {"NoSuchUpload", 0, DRV_FAULT_FINAL, DRV_ERROR_NOT_FOUND, NULL},
    {"RequestTimeout", 0, DRV_FAULT_RETRY, DRV_ERROR_FAILED, NULL},
    {"rateLimitExceeded", 0, DRV_FAULT_THROTTLED, DRV_ERROR_FAILED, "lower --workers"},
    {"retentionPolicyNotMet", 0, DRV_FAULT_FINAL, DRV_ERROR_DENIED, "the bucket's retention policy keeps this object"},
    {NULL, 401, DRV_FAULT_EXPIRED_KEYS, DRV_ERROR_DENIED,
     "the token is missing, has expired or was revoked: set GOOGLE_APPLICATION_CREDENTIALS to a valid key file, or log "
     "in again with `gcloud auth application-default login`"},
    {NULL, 403, DRV_FAULT_FINAL, DRV_ERROR_DENIED, "give this account the role roles/storage.objectUser on the bucket"},
    {NULL, 404, DRV_FAULT_NO_OBJECT, DRV_ERROR_NOT_FOUND, NULL},
    {NULL, 407, DRV_FAULT_FINAL, DRV_ERROR_DENIED, "set fs.gs.proxy.username and fs.gs.proxy.password"},
    {0},
};

static gboolean is_fault(const DrvBucket *bucket, const DrvHttpReply *reply, DrvFault *fault, GError **error)
{
    if (reply->status / 100 == 2)
        return FALSE;
    g_autoptr(DrvXml) xml = drv_xml_parse(reply->body->str, reply->body->len, "Error", NULL);
    g_autoptr(json_t) json = json_loads(reply->body->str, 0, NULL);
    const json_t *problem = json_object_get(json, "error");
    const char *reason = drv_json_get_text(json_array_get(json_object_get(problem, "errors"), 0), "reason");
    const char *message = drv_json_get_text(problem, "message");
    const char *code = reason && *reason ? reason : message ? "error" : NULL;

    if (xml) {
        code = drv_xml_text(xml->root, "Code");
        message = drv_xml_text(xml->root, "Details") ?: drv_xml_text(xml->root, "Message");
    }
    if (reply->status == 400 && strstr(message ?: "", "match calculated")) /* JSON has no reason of its own for it */
        code = "BadDigest";
    g_strlcpy(fault->code, code ?: "", sizeof fault->code);
    drv_fault_explain(fault, reply->status, message, (const DrvErrorMeaning *const[]){errors, NULL}, error);
    if (reply->status == 429 && strstr(message ?: "", "object mutation")) /* one name was written twice in a second */
        fault->kind = DRV_FAULT_RETRY;
    if (asks_for_payer(reply)) {
        fault->kind = bucket->bills_requester ? DRV_FAULT_RETRY : DRV_FAULT_FINAL;
        drv_error_set_hint(error, "set fs.gs.requester.pays.mode=AUTO, and fs.gs.requester.pays.project.id to the "
                                  "project that pays");
    }
    return TRUE;
}

/* Uploads in parts need permissions of their own, and emulators lack them. */
static char *start_upload(DrvBucket *bucket, DrvObjectCall *call, GError **error)
{
    char *token = drv_xml_api_start_upload(bucket, call, error);

    if (token)
        *token = DRV_UPLOAD_REPLY_CRCS;
    if (!token && (call->status == 400 || call->status == 403))
        drv_error_recode(error, DRV_ERROR_UNSUPPORTED);
    return token;
}

static DrvHttpReply *complete(const DrvUpload *upload, const DrvWriter *writer, const DrvUploadRow *parts,
                              GError **error)
{
    DrvHttpReply *reply = drv_xml_api_complete(upload, writer, parts, error);

    if (reply)
        drv_object_note_published(&writer->spec, drv_reply_version(upload->bucket, reply),
                                  drv_http_date(reply, "date"));
    return reply;
}

static const DrvXmlDialect dialect = {.part_crc = "ChecksumCRC32C", .decode_part_crc = drv_xml_api_decode_crc};

static const DrvObjectApi api = {
    .is_fault = is_fault,
    .put = drv_gcs_put,
    .list = drv_gcs_list,
    .list_uploads = drv_xml_api_list_uploads,
    .copy = drv_gcs_copy,
    .start_upload = start_upload,
    .part_call = drv_xml_api_part_call,
    .list_parts = drv_xml_api_list_parts,
    .complete = complete,
    .abort = drv_xml_api_abort,
};

const DrvObjectProvider drv_gcs_provider = {
    .name = "Google Cloud Storage",
    .api = &api,
    .dialect = &dialect,
    .key_prefix = "fs.gs.",
    .endpoint_settings = "fs.gs.storage.root.url or STORAGE_EMULATOR_HOST",
    .key_settings = "GOOGLE_APPLICATION_CREDENTIALS or fs.gs.auth.service.account.json.keyfile to a key file",
    .configure = drv_gcs_configure,
    .share = share,
    .host = host,
    .sign = sign,
    .learn = learn,
    .check_new_key = check_new_key,
    .puts_any_size = TRUE,
    .metadata_prefix = DRV_GCS_METADATA_PREFIX,
    .class_header = DRV_GCS_CLASS_HEADER,
    .version_header = DRV_GCS_GENERATION_HEADER,
    .is_made_up = is_made_up,
    .classes = {NULL, "STANDARD", "NEARLINE", "COLDLINE", "ARCHIVE"},
    .create_only = {DRV_GCS_CONDITION_HEADER, "0"},
    .may_archive_by_default = TRUE, /* it could be read, but each renewal of a lock would be billed for a year */
    .has_conditional_overwrite = TRUE,
    .crc_kind = DRV_CRC32C,
    .crc_name = "CRC32C",
    .add_crc = add_crc,
    .reply_crc = reply_crc,
    .stored_checksum = stored_checksum,
};
