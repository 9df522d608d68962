/* Azure's addresses, checksums and errors. It checks a CRC-64 on each request, and keeps none. */
#include "storage/object/azure/azure.h"

#include "base/text.h"
#include "base/units.h"
#include "storage/object/fault.h"
#include "storage/object/xml_api/xml_api.h"

#define API_VERSION "2021-12-02"
#define CRC_HEADER "x-ms-content-crc64"
#define TIER_HEADER "x-ms-access-tier"
#define NO_CONTAINER_HINT "check the names of the container and the account; drover creates no containers"

static char *host(const DrvBucket *bucket, G_GNUC_UNUSED const char *region)
{
    return g_strdup(bucket->host);
}

char *drv_azure_path(const DrvBucket *bucket, const char *key)
{
    g_autofree char *encoded = g_uri_escape_string(key, "/", FALSE);
    const char *account = drv_bucket_option(bucket, DRV_OPTION_ACCOUNT);

    return g_strconcat(bucket->path_style ? "/" : "", bucket->path_style ? account : "", "/", bucket->name,
                       *key ? "/" : "", encoded, NULL);
}

static void add_prefix(GPtrArray *headers, const char *prefix, const char *const *names)
{
    for (guint i = 0; i < headers->len; i += 2) {
        char *name = headers->pdata[i];
        if (g_strv_contains(names, name)) {
            headers->pdata[i] = g_strconcat(prefix, name, NULL);
            g_free(name);
        }
    }
}

/* Whatever the locale is. */
static char *format_date(gint64 seconds)
{
    static const char days[] = "SunMonTueWedThuFriSat", months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    struct tm moment = {0};

    gmtime_r(&(time_t){seconds}, &moment);
    return g_strdup_printf("%.3s, %02d %.3s %d %02d:%02d:%02d GMT", &days[3 * (gsize)moment.tm_wday], moment.tm_mday,
                           &months[3 * (gsize)moment.tm_mon], moment.tm_year + 1900, moment.tm_hour, moment.tm_min,
                           moment.tm_sec);
}

/* A SAS must allow the source of a rename too. */
static void add_sas_to_source(GPtrArray *headers, const char *sas)
{
    for (guint i = 0; i < headers->len; i += 2) {
        if (g_str_equal(headers->pdata[i], "x-ms-rename-source")) {
            g_autofree char *source = headers->pdata[i + 1];
            headers->pdata[i + 1] = g_strconcat(source, "?", sas, NULL);
        }
    }
}

static char *sign(const DrvBucket *bucket, const DrvObjectCall *call, const DrvSigner *signer, GPtrArray *headers)
{
    static const char *const properties[] = {"cache-control",    "content-disposition", "content-encoding",
                                             "content-language", "content-type",        NULL};
    const DrvKeys *keys = &signer->keys;
    const char *sas = keys->id ? NULL : keys->secret;
    g_autofree char *path = call->resource ? g_strdup(call->resource) : drv_azure_path(bucket, call->key);
    g_autofree char *query = drv_sigv4_query(call->query, "="), *date = format_date(signer->time);

    if (g_str_equal(call->method, "PUT") && !call->resource) {
        add_prefix(headers, "x-ms-blob-", properties); /* or they would describe the body, which may be a block list */
        drv_pairs_add(headers, "x-ms-blob-type", call->query->len == 0 ? "BlockBlob" : NULL);
    }
    add_prefix(headers, "x-ms-", (const char *const[]){"range", NULL});
    drv_pairs_add(headers, "x-ms-date", date);
    drv_pairs_add(headers, "x-ms-version", API_VERSION);
    if (keys->id)
        drv_azure_sign_with_key(keys, call, path, headers);
    else if (sas)
        add_sas_to_source(headers, sas);
    else
        drv_oauth_authorize(keys, headers);
    return g_strconcat(bucket->secure ? "https://" : "http://",
                       call->resource ? drv_bucket_option(bucket, DRV_AZURE_OPTION_DFS_HOST) : bucket->host, path,
                       *query || sas ? "?" : "", query, *query && sas ? "&" : "", sas, NULL);
}

/* Azure drops a dot at the end of a name, so that two files could become one. */
static gboolean check_new_key(const char *key, GError **error)
{
    for (const char *c = key; *c; c++) {
        if (g_ascii_iscntrl(*c))
            return drv_fail(error, DRV_ERROR_FAILED, "Azure cannot keep a control character in a name");
        if (*c == '.' && (c[1] == '/' || !c[1]))
            return drv_fail(error, DRV_ERROR_FAILED, "Azure cannot keep a name that ends in a dot");
    }
    return TRUE;
}

static gboolean decode_header(const DrvHttpReply *reply, const char *name, void *bytes, gsize length)
{
    gsize found = 0;
    g_autofree guint8 *decoded = g_base64_decode(drv_http_header(reply, name) ?: "", &found);

    if (found == length)
        memcpy(bytes, decoded, length);
    return found == length;
}

/* Low byte first. */
static void add_crc(GPtrArray *headers, guint64 crc)
{
    guint64 bytes = GUINT64_TO_LE(crc);
    g_autofree char *encoded = g_base64_encode((const guint8 *)&bytes, sizeof bytes);

    drv_pairs_add(headers, CRC_HEADER, encoded);
}

static gboolean reply_crc(const DrvHttpReply *reply, guint64 *crc)
{
    guint64 bytes = 0;
    gboolean has_crc = decode_header(reply, CRC_HEADER, &bytes, sizeof bytes);

    *crc = GUINT64_FROM_LE(bytes);
    return has_crc;
}

static gboolean reply_md5(const DrvHttpReply *reply, DrvDigestValue *md5)
{
    *md5 = (DrvDigestValue){.length = 16};
    return decode_header(reply, "content-md5", md5->bytes, md5->length);
}

/* Azure computes an MD5 only for a blob that came in one request. For any other, its writer may have given one. */
static gboolean stored_checksum(const DrvHttpReply *reply, DrvStoredChecksum *checksum)
{
    guint32 crc = 0;

    if (drv_object_noted_crc(&drv_azure_provider, reply, &crc)) {
        *checksum = (DrvStoredChecksum){"CRC32C", DRV_DIGEST_CRC32C, drv_digest_from_crc(DRV_CRC32C, crc), 0};
        return TRUE;
    }
    *checksum = (DrvStoredChecksum){.name = "Content-MD5", .kind = DRV_DIGEST_MD5};
    return reply_md5(reply, &checksum->value);
}

static const DrvErrorMeaning errors[] = {
    {"AuthenticationFailed", 0, DRV_FAULT_BAD_SIGNATURE, DRV_ERROR_DENIED, NULL},
    {"BlobAlreadyExists", 0, DRV_FAULT_FINAL, DRV_ERROR_CHANGED, NULL}, /* these two are words for a failed condition */
    {"PathAlreadyExists", 0, DRV_FAULT_FINAL, DRV_ERROR_CHANGED, NULL},
    {"BlobArchived", 0, DRV_FAULT_ARCHIVED, DRV_ERROR_FAILED, "the blob is archived; rehydrate it first"},
    {"BlobBeingRehydrated", 0, DRV_FAULT_ARCHIVED, DRV_ERROR_FAILED, "wait until the blob is rehydrated"},
    {"ContainerNotFound", 0, DRV_FAULT_FINAL, DRV_ERROR_UNREACHABLE, NO_CONTAINER_HINT},
    {"FilesystemNotFound", 0, DRV_FAULT_FINAL, DRV_ERROR_UNREACHABLE, NO_CONTAINER_HINT},
    {"ResourceNotFound", 0, DRV_FAULT_FINAL, DRV_ERROR_UNREACHABLE, NO_CONTAINER_HINT},
    {"Crc64Mismatch", 0, DRV_FAULT_BAD_DIGEST, DRV_ERROR_FAILED, DRV_DAMAGE_HINT},
    {"Md5Mismatch", 0, DRV_FAULT_BAD_DIGEST, DRV_ERROR_FAILED, DRV_DAMAGE_HINT},
    {"DirectoryIsNotEmpty", 0, DRV_FAULT_FINAL, DRV_ERROR_EXISTS, NULL},
    {"DirectoryNotEmpty", 0, DRV_FAULT_FINAL, DRV_ERROR_EXISTS, NULL},
    {"PathConflict", 0, DRV_FAULT_FINAL, DRV_ERROR_NOT_A_DIRECTORY, NULL},
    {"InvalidBlockList", 0, DRV_FAULT_FINAL, DRV_ERROR_NOT_FOUND,
     "another writer of this blob has dropped its blocks; run the same command again"},
    {"InvalidBlobOrBlock", 0, DRV_FAULT_FINAL, DRV_ERROR_FAILED,
     "another tool has left uncommitted blocks under this name: delete the blob, or wait until they expire in 7 days"},
    {"InsufficientAccountPermissions", 0, DRV_FAULT_FINAL, DRV_ERROR_DENIED, "the account is disabled or read-only"},
    {"AuthorizationPermissionMismatch", 0, DRV_FAULT_FINAL, DRV_ERROR_DENIED,
     "give this identity the role Storage Blob Data Contributor, or a SAS the permissions to read, write, delete and "
     "list"},
    {NULL, 401, DRV_FAULT_EXPIRED_KEYS, DRV_ERROR_DENIED, NULL},
    {NULL, 403, DRV_FAULT_FINAL, DRV_ERROR_DENIED, NULL},
    {NULL, 404, DRV_FAULT_NO_OBJECT, DRV_ERROR_NOT_FOUND, NULL},
    {NULL, 407, DRV_FAULT_FINAL, DRV_ERROR_DENIED, "put the proxy's user and password into https_proxy"},
    {0},
};

/* The Blob API's errors are XML, and the DFS API's JSON. Only a message's first line is shown: its details may repeat
 * what a signature was made of. */
static gboolean is_fault(const DrvBucket *bucket, const DrvHttpReply *reply, DrvFault *fault, GError **error)
{
    if (reply->status / 100 == 2)
        return FALSE;
    g_autoptr(DrvXml) xml = drv_xml_parse(reply->body->str, reply->body->len, "Error", NULL);
    g_autoptr(json_t) json = json_loads(reply->body->str, 0, NULL);
    const json_t *problem = json_object_get(json, "error");
    const char *code = xml ? drv_xml_text(xml->root, "Code") : drv_json_get_text(problem, "code");
    const char *message = xml ? drv_xml_text(xml->root, "Message") : drv_json_get_text(problem, "message");
    g_autofree char *line = message ? g_strndup(message, strcspn(message, "\r\n")) : NULL;

    g_strlcpy(fault->code, drv_http_header(reply, "x-ms-error-code") ?: code ?: "", sizeof fault->code);
    drv_fault_explain(fault, reply->status, line, (const DrvErrorMeaning *const[]){errors, NULL}, error);
    if (error && drv_error_is(*error, DRV_ERROR_DENIED) && !drv_error_hint(*error))
        drv_error_set_hint(error, "%s, and that the account's firewall lets this machine in",
                           drv_bucket_option(bucket, DRV_AZURE_OPTION_CURE));
    return TRUE;
}

/* Azure has no temporary copy: the blob leaves the archive for good. */
static gboolean restore(DrvBucket *bucket, const char *path, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("PUT", drv_object_key(path));
    g_autoptr(GError) local = NULL;

    drv_pairs_add(call.query, "comp", "tier");
    drv_pairs_add(call.headers, TIER_HEADER, "Hot");
    return drv_bucket_do(bucket, &call, &local) || g_str_equal(call.fault.code, "BlobBeingRehydrated") ||
           drv_propagate(error, &local);
}

/* It has no `copy`: Copy Blob shows an empty blob until it is done, and tells no checksum. */
static const DrvObjectApi api = {
    .is_fault = is_fault,
    .list = drv_azure_list,
    .restore = restore,
    .start_upload = drv_azure_start_upload,
    .part_call = drv_azure_part_call,
    .list_parts = drv_azure_list_parts,
    .complete = drv_azure_complete,
    .abort = drv_azure_abort,
    .has_namespace = drv_azure_has_namespace,
    .rename = drv_azure_rename,
    .get_access = drv_azure_get_access,
    .set_access = drv_azure_set_access,
    .edit_acl = drv_azure_edit_acl,
};

const DrvObjectProvider drv_azure_provider = {
    .name = "Azure",
    .api = &api,
    .key_prefix = "fs.azure.",
    .endpoint_settings = "the URL's host, fs.azure.abfs.endpoint or AZURE_STORAGE_SERVICE_ENDPOINT",
    .key_settings = "fs.azure.account.key.HOST, or fs.azure.account.auth.type with its keys; or AZURE_STORAGE_KEY or "
                    "AZURE_STORAGE_SAS_TOKEN",
    .configure = drv_azure_configure,
    .share = drv_azure_share,
    .host = host,
    .sign = sign,
    .check_new_key = check_new_key,
    .directory_note = DRV_AZURE_DIRECTORY_NOTE,
    .lacks_flat_listings = TRUE,
    .lists_whole_seconds = TRUE,
    .max_part = 4000 * DRV_MIB,
    .metadata_prefix = "x-ms-meta-",
    .class_header = TIER_HEADER,
    .inferred_class_header = "x-ms-access-tier-inferred",
    .has_identifier_names = TRUE,
    .classes = {NULL, "Hot", "Cool", "Archive", "Archive"},
    .create_only = {"if-none-match", "*"},
    .has_conditional_overwrite = TRUE,
    .crc_kind = DRV_CRC64NVME,
    .crc_name = "CRC-64",
    .add_crc = add_crc,
    .reply_crc = reply_crc,
    .reply_md5 = reply_md5,
    .takes_one_checksum = TRUE,
    .keeps_notes_on_append = TRUE,
    .stored_checksum = stored_checksum,
    .is_foreign_checksum = drv_azure_is_md5_of_block_list,
};
