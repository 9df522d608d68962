/* Addresses, the sending of requests in XML, and those that are neither listings nor parts of an upload. */
#include "storage/object/xml_api/xml_api.h"

#include "base/bytes.h"

#define COMMON_PREFIX "x-amz-"

char *drv_xml_api_host(const DrvBucket *bucket, const char *endpoint)
{
    return bucket->path_style || bucket->host_is_bucket ? g_strdup(endpoint)
                                                        : g_strconcat(bucket->name, ".", endpoint, NULL);
}

char *drv_xml_api_sign(const DrvBucket *bucket, const DrvObjectCall *call, const DrvSigner *signer, GPtrArray *headers)
{
    const DrvXmlDialect *dialect = DRV_DIALECT(bucket);
    g_autofree char *host = g_strdup(bucket->redirect) ?: bucket->provider->host(bucket, signer->region);
    g_autofree char *key = g_uri_escape_string(call->key, "/", FALSE);
    g_autofree char *in_bucket =
        g_strconcat("/", bucket->name, *key || dialect->signs_bucket_in_path ? "/" : "", key, NULL);
    /* Amazon may redirect a request in path style to a host with the bucket's name. */
    gboolean is_in_host = bucket->redirect && g_str_has_prefix(host, bucket->name) && host[strlen(bucket->name)] == '.';
    const char *path = bucket->path_style && !is_in_host ? in_bucket
                       : *key                            ? in_bucket + 1 + strlen(bucket->name)
                                                         : "/";
    g_autofree char *query = drv_sigv4_query(call->query, dialect->after_bare_name);
    const DrvSignedRequest request = {call->method, host, dialect->signs_bucket_in_path ? in_bucket : path, query,
                                      NULL};

    for (guint i = 0; i < headers->len && !g_str_equal(dialect->signature.prefix, COMMON_PREFIX); i += 2) {
        g_autofree char *name = headers->pdata[i];
        gboolean is_common = g_str_has_prefix(name, COMMON_PREFIX);
        headers->pdata[i] = is_common ? g_strconcat(dialect->signature.prefix, name + strlen(COMMON_PREFIX), NULL)
                                      : g_steal_pointer(&name);
    }
    drv_sigv4_sign(&dialect->signature, &request, signer, headers);
    return g_strconcat(bucket->secure ? "https://" : "http://", host, path, *query ? "?" : "", query, NULL);
}

char *drv_xml_api_encode_crc(guint32 crc)
{
    guint8 bytes[4];

    drv_store_be32(bytes, crc);
    return g_base64_encode(bytes, sizeof bytes);
}

gboolean drv_xml_api_decode_crc(const char *text, guint64 *crc)
{
    gsize length = 0;
    g_autofree guint8 *bytes = text && strlen(text) == 8 ? g_base64_decode(text, &length) : NULL;

    if (length == 4)
        *crc = drv_load_be32(bytes);
    return length == 4;
}

typedef struct {
    const DrvBucket *bucket;
    const char *root;
    DrvXmlRead read;
    gpointer data;
} Reading;

static gboolean parse(const DrvHttpReply *reply, gpointer data, GError **error)
{
    const Reading *self = data;
    g_autoptr(DrvXml) xml = drv_xml_parse(reply->body->str, reply->body->len, self->root, error);

    return xml && (!self->read || self->read(self->bucket, xml->root, self->data, error));
}

DrvHttpReply *drv_xml_api_send(DrvBucket *bucket, DrvObjectCall *call, const char *root, DrvXmlRead read, gpointer data,
                               GError **error)
{
    call->parse = parse;
    call->data = &(Reading){bucket, root, read, data};
    DrvHttpReply *reply = drv_bucket_send(bucket, call, error);
    call->data = NULL;
    return reply;
}

gboolean drv_xml_api_do(DrvBucket *bucket, DrvObjectCall *call, const char *root, DrvXmlRead read, gpointer data,
                        GError **error)
{
    g_autoptr(DrvHttpReply) reply = drv_xml_api_send(bucket, call, root, read, data, error);

    return reply != NULL;
}

static DrvObjectCall post(const char *key, const char *subject, const char *xml)
{
    DrvObjectCall call = drv_object_call("POST", key);

    drv_pairs_add(call.query, subject, "");
    drv_pairs_add(call.headers, "content-type", "application/xml");
    drv_object_call_set_text(&call, xml);
    return call;
}

static gboolean fits_xml(const char *key)
{
    for (const char *c = key; *c; c++) {
        if ((guchar)*c < ' ')
            return FALSE;
    }
    return g_utf8_validate(key, -1, NULL) && !strstr(key, "\xef\xbf\xbe") && !strstr(key, "\xef\xbf\xbf");
}

static gboolean read_deletions(G_GNUC_UNUSED const DrvBucket *bucket, const DrvXmlElement *root, gpointer deleted,
                               G_GNUC_UNUSED GError **error)
{
    for (const DrvXmlElement *row = NULL; (row = drv_xml_next(root, row, "Deleted"));)
        g_hash_table_add(deleted, g_strdup(drv_xml_text(row, "Key") ?: ""));
    return TRUE;
}

static gboolean remove_many(DrvBucket *bucket, const char *const *paths, const char *const *etags, guint count,
                            GHashTable *deleted, GError **error)
{
    g_autoptr(GString) xml = g_string_new("<Delete>");

    for (guint i = 0; i < count; i++) {
        if (fits_xml(drv_object_key(paths[i]))) {
            drv_xml_append(g_string_append(xml, "<Object>"), "Key", drv_object_key(paths[i]));
            if (etags)
                drv_xml_append(xml, "ETag", etags[i]);
            g_string_append(xml, "</Object>");
        }
    }
    g_auto(DrvObjectCall) call = post("", "delete", g_string_append(xml, "</Delete>")->str);
    return drv_xml_api_do(bucket, &call, "DeleteResult", read_deletions, deleted, error);
}

/* An object in an archive tier of Intelligent-Tiering comes back for good, and so S3 refuses a number of days. */
static gboolean restore(DrvBucket *bucket, const char *path, GError **error)
{
    const char *class_name = drv_bucket_class_name(&bucket->base, &(DrvEntry){.path = path, .version = ""}, error);

    if (!class_name)
        return FALSE;
    g_autofree char *days = g_str_equal(class_name, "INTELLIGENT_TIERING")
                                ? NULL
                                : g_strdup_printf("<Days>%u</Days>", bucket->restore_days);
    g_autofree char *xml = g_strconcat("<RestoreRequest>", days ?: "", "</RestoreRequest>", NULL);
    g_auto(DrvObjectCall) call = post(drv_object_key(path), "restore", xml);
    g_autoptr(GError) local = NULL;

    return drv_bucket_do(bucket, &call, &local) || g_str_equal(call.fault.code, "RestoreAlreadyInProgress") ||
           drv_propagate(error, &local);
}

DrvXml *drv_xml_api_send_copy(DrvBucket *bucket, DrvObjectCall *call, const DrvBucket *from, const DrvEntry *source,
                              const char *root, GError **error)
{
    g_autofree char *path = g_uri_escape_string(source->path, "/", FALSE);
    const char *arn = drv_bucket_option(from, DRV_OPTION_ACCESS_POINT_ARN);
    g_autofree char *origin = arn ? g_strconcat(arn, "/object", path, NULL) : g_strconcat("/", from->name, path, NULL);
    g_autoptr(GError) local = NULL;

    drv_pairs_add(call->headers, "x-amz-copy-source", origin);
    drv_object_call_pin(call, "x-amz-copy-source-if-match", source);
    for (guint i = 0; i < from->key_headers->len; i += 2) {
        g_autofree char *name =
            g_strconcat("x-amz-copy-source-", (char *)from->key_headers->pdata[i] + strlen(COMMON_PREFIX), NULL);
        drv_pairs_add(call->headers, name, from->key_headers->pdata[i + 1]);
    }
    g_autoptr(DrvHttpReply) reply = drv_xml_api_send(bucket, call, root, NULL, NULL, &local);
    if (reply)
        return drv_xml_parse(reply->body->str, reply->body->len, root, error);
    if (call->status == 400 || call->status == 403) /* our own keys may still read the one and write the other */
        drv_error_recode(&local, DRV_ERROR_UNSUPPORTED);
    drv_object_call_fail_pinned(call, &local, error);
    return NULL;
}

/* The copy keeps the source's metadata: when told to replace that, MinIO drops the CRC. */
static gboolean copy(DrvBucket *bucket, const DrvBucket *from, const DrvEntry *source, const DrvWriteSpec *spec,
                     gint64 *crc, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("PUT", drv_object_key(spec->path));
    guint64 reported = 0;

    drv_object_protect(bucket, call.headers, spec->path);
    drv_pairs_add(call.headers, bucket->provider->class_header, drv_object_class(bucket, spec));
    drv_pairs_add(call.headers, "x-amz-checksum-algorithm", bucket->provider->add_crc ? "CRC32C" : NULL);
    g_autoptr(DrvXml) xml = drv_xml_api_send_copy(bucket, &call, from, source, "CopyObjectResult", error);
    if (xml && drv_xml_api_decode_crc(drv_xml_text(xml->root, "ChecksumCRC32C"), &reported))
        *crc = (gint64)reported;
    if (xml)
        drv_object_note_published(spec, drv_xml_text(xml->root, "ETag"), call.time);
    return xml != NULL;
}

const DrvObjectApi drv_xml_api = {
    .is_fault = drv_xml_api_is_fault,
    .list = drv_xml_api_list,
    .list_uploads = drv_xml_api_list_uploads,
    .remove_many = remove_many,
    .restore = restore,
    .copy = copy,
    .start_upload = drv_xml_api_start_upload,
    .part_call = drv_xml_api_part_call,
    .copy_part = drv_xml_api_copy_part,
    .list_parts = drv_xml_api_list_parts,
    .complete = drv_xml_api_complete,
    .abort = drv_xml_api_abort,
};
