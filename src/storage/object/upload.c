#include "storage/object/upload.h"

#include "base/xml.h"
#include "checksum/digest.h"
#include "storage/object/integrity.h"
#include "storage/object/page.h"

#define MAX_PARTS 10000
#define PREPARED_PREFIX (1 + 8 + 16)

const char *drv_upload_id(const char *token)
{
    return token + (*token == DRV_UPLOAD_PREPARED && strlen(token) > PREPARED_PREFIX ? PREPARED_PREFIX : 1);
}

static gboolean has_crc32c(const DrvUpload *self)
{
    return *self->token == DRV_UPLOAD_WHOLE_CRC || *self->token == DRV_UPLOAD_PART_CRCS;
}

static DrvS3Call upload_call(const DrvUpload *self, const char *method)
{
    DrvS3Call call = drv_s3_call(method, drv_s3_key(self->path));

    drv_pairs_add(call.query, "uploadId", drv_upload_id(self->token));
    return call;
}

static DrvS3Call part_call(const DrvUpload *self, guint index)
{
    DrvS3Call call = upload_call(self, "PUT");
    g_autofree char *number = g_strdup_printf("%u", index + 1);

    drv_pairs_add(call.query, "partNumber", number);
    drv_pairs_add_all(call.headers, self->s3->client.settings.key_headers);
    return call;
}

typedef struct {
    char *token;
    gint64 time; /* the store's, in seconds */
} Start;

static gboolean parse_start(const DrvHttpReply *reply, gpointer start, GError **error)
{
    g_autoptr(GHashTable) fields =
        drv_xml_fields(reply->body->str, reply->body->len, "InitiateMultipartUploadResult", error);
    const char *id = fields ? g_hash_table_lookup(fields, "UploadId") : NULL;
    DrvUploadKind kind = DRV_UPLOAD_MD5;

    if (!id || !*id)
        return fields && drv_fail(error, DRV_ERROR_MALFORMED, "the store gave the upload no id");
    if (g_strcmp0(drv_http_header(reply, "x-amz-checksum-algorithm"), "CRC32C") == 0)
        kind = g_strcmp0(drv_http_header(reply, "x-amz-checksum-type"), "FULL_OBJECT") == 0 ? DRV_UPLOAD_WHOLE_CRC
                                                                                            : DRV_UPLOAD_PART_CRCS;
    *(Start *)start = (Start){g_strdup_printf("%c%s", kind, id), drv_http_date(reply, "date")};
    return TRUE;
}

char *drv_upload_start(DrvS3 *s3, const DrvWriteSpec *spec, GError **error)
{
    DRV_GRACE_SCOPE(); /* an upload whose id we do not wait for cannot be aborted */
    Start start = {0};
    gint64 begun = g_get_monotonic_time();

    for (;;) {
        g_auto(DrvS3Call) call = drv_s3_call("POST", drv_s3_key(spec->path));
        g_autoptr(GError) local = NULL;
        gboolean with_crc = !s3->rejects_crcs;
        drv_pairs_add(call.query, "uploads", "");
        drv_pairs_add(call.headers, "x-amz-checksum-algorithm", with_crc ? "CRC32C" : NULL);
        drv_pairs_add(call.headers, "x-amz-checksum-type", with_crc ? "FULL_OBJECT" : NULL);
        drv_s3_describe(s3, &call, spec);
        call.parse = parse_start;
        call.data = &start;
        if (drv_s3_do(&s3->client, &call, &local)) {
            /* An attempt whose reply was lost may have started an upload too. */
            gint64 since = start.time * DRV_NS_PER_SECOND - (g_get_monotonic_time() - begun) * 1000;
            for (guint i = 0; start.time > 0 && i < call.unanswered; i++)
                drv_upload_abort_unnamed(s3, spec->path, since, start.token, NULL);
            if (s3->client.settings.is_oss)
                *start.token = DRV_UPLOAD_CRC64;
            return start.token;
        }
        if (!with_crc || !drv_s3_rejects_crcs(s3, &call, local)) {
            g_propagate_error(error, g_steal_pointer(&local));
            return NULL;
        }
    }
}

static char *require_etag(const char *etag, GError **error)
{
    if (!etag)
        drv_error_set(error, DRV_ERROR_MALFORMED, "the store gave the part no ETag");
    return g_strdup(etag);
}

char *drv_upload_put(const DrvUpload *self, guint index, const DrvPayload *payload, GError **error)
{
    g_auto(DrvS3Call) call = part_call(self, index);
    g_autoptr(DrvHttpReply) reply =
        drv_payload_put(payload, self->s3, &call, *self->token != DRV_UPLOAD_MD5, NULL, error);

    return reply ? require_etag(drv_http_header(reply, "etag"), error) : NULL;
}

char *drv_upload_copy(const DrvUpload *self, guint index, const DrvS3 *from, const DrvEntry *source, guint64 offset,
                      guint64 length, guint32 *crc, GError **error)
{
    g_auto(DrvS3Call) call = part_call(self, index);
    g_autofree char *range =
        g_strdup_printf("bytes=%" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT, offset, offset + length - 1);
    g_autoptr(GError) local = NULL;

    drv_s3_copy_from(from, &call, source);
    drv_pairs_add(call.headers, "x-amz-copy-source-range", range);
    g_autoptr(GHashTable) fields =
        !has_crc32c(self) ? NULL : drv_s3_send_for_fields(&self->s3->client, &call, "CopyPartResult", &local);
    if (fields && drv_s3_decode_crc(g_hash_table_lookup(fields, "ChecksumCRC32C"), crc))
        return require_etag(g_hash_table_lookup(fields, "ETag"), error);
    if (!local || call.status == 400 || call.status == 403)
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the store does not copy parts with their CRC32C");
    else
        drv_s3_fail_pinned(&call, &local, error);
    return NULL;
}

typedef struct {
    GArray *parts;
    DrvUploadedPart part;
    gboolean is_truncated;
} PartScan;

static void uploaded_part_clear(gpointer part)
{
    g_free(((DrvUploadedPart *)part)->etag);
}

static void on_part_element(const char *parent, const char *name, const char *text, gpointer data)
{
    PartScan *self = data;

    if (g_str_equal(name, "Part")) {
        g_array_append_val(self->parts, self->part);
        self->part = (DrvUploadedPart){0};
    } else if (g_str_equal(name, "IsTruncated")) {
        self->is_truncated = g_str_equal(text, "true");
    } else if (!g_str_equal(parent, "Part")) {
        return;
    } else if (g_str_equal(name, "PartNumber")) {
        self->part.number = (guint)g_ascii_strtoull(text, NULL, 10);
    } else if (g_str_equal(name, "Size")) {
        self->part.size = g_ascii_strtoull(text, NULL, 10);
    } else if (g_str_equal(name, "ChecksumCRC32C")) {
        self->part.has_crc = drv_s3_decode_crc(text, &self->part.crc);
    } else if (g_str_equal(name, "HashCrc64ecma")) {
        self->part.has_crc64 = g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, &self->part.crc64, NULL);
    } else if (g_str_equal(name, "LastModified")) {
        self->part.time = drv_s3_parse_time(text);
    } else if (g_str_equal(name, "ETag") && !self->part.etag) {
        self->part.etag = g_strdup(text);
    }
}

static gboolean parse_parts(const DrvHttpReply *reply, gpointer data, GError **error)
{
    PartScan *self = data;
    guint before = self->parts->len;
    gboolean ok = drv_xml_scan(reply->body->str, reply->body->len, "ListPartsResult", on_part_element, self, error);

    uploaded_part_clear(&self->part);
    self->part = (DrvUploadedPart){0};
    if (!ok)
        g_array_set_size(self->parts, before);
    return ok;
}

GArray *drv_upload_list_parts(const DrvUpload *self, GError **error)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(DrvUploadedPart));
    PartScan scan = {.parts = parts};

    g_array_set_clear_func(parts, uploaded_part_clear);
    for (guint after = 0;;) {
        g_auto(DrvS3Call) call = upload_call(self, "GET");
        g_autofree char *marker = g_strdup_printf("%u", after);
        drv_pairs_add(call.query, "part-number-marker", after ? marker : NULL);
        drv_pairs_add_all(call.headers, self->s3->client.settings.key_headers);
        call.parse = parse_parts;
        call.data = &scan;
        if (!drv_s3_do(&self->s3->client, &call, error))
            return NULL;
        guint last = parts->len ? g_array_index(parts, DrvUploadedPart, parts->len - 1).number : 0;
        if (!scan.is_truncated || last <= after || last >= MAX_PARTS) /* a part that is not seen is merely sent again */
            return g_steal_pointer(&parts);
        after = last;
    }
}

static GString *completion_body(const DrvUpload *self, const DrvWriter *writer, char *const *etags)
{
    GString *xml = g_string_new("<CompleteMultipartUpload>");

    for (guint i = 0; i < writer->part_count; i++) {
        g_autofree char *crc = drv_s3_encode_crc(writer->parts[i].crc);
        g_string_append_printf(xml, "<Part><PartNumber>%u</PartNumber>", i + 1);
        drv_xml_append(xml, "ETag", etags[i]);
        if (has_crc32c(self))
            drv_xml_append(xml, "ChecksumCRC32C", crc);
        g_string_append(xml, "</Part>");
    }
    return g_string_append(xml, "</CompleteMultipartUpload>");
}

/* The ETag that these parts give, where theirs are MD5s. */
static char *etag_of_parts(char *const *etags, guint count)
{
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);

    for (guint i = 0; i < count; i++) {
        g_autofree char *etag = drv_s3_bare_etag(etags[i]);
        for (const char *hex = etag; hex[0] && hex[1]; hex += 2)
            g_checksum_update(md5, &(guchar){g_ascii_xdigit_value(hex[0]) * 16 + g_ascii_xdigit_value(hex[1])}, 1);
    }
    return g_strdup_printf("%s-%u", g_checksum_get_string(md5), count);
}

static gboolean is_published(const DrvUpload *self, const DrvWriter *writer, char *const *etags)
{
    g_autoptr(DrvHttpReply) reply = drv_s3_head(self->s3, &(DrvEntry){.path = self->path, .version = ""}, 0, NULL);
    guint32 crc = 0;

    if (!reply || g_ascii_strtoull(drv_http_header(reply, "content-length") ?: "", NULL, 10) != writer->spec.size)
        return FALSE;
    if (drv_s3_decode_crc(drv_http_header(reply, DRV_S3_CRC_HEADER), &crc) && *self->token == DRV_UPLOAD_WHOLE_CRC)
        return crc == writer->crc;
    g_autofree char *expected = etag_of_parts(etags, writer->part_count);
    g_autofree char *found = drv_s3_bare_etag(drv_http_header(reply, "etag"));
    return g_str_equal(expected, found);
}

static gboolean parse_completion(const DrvHttpReply *reply, G_GNUC_UNUSED gpointer data, GError **error)
{
    g_autoptr(GHashTable) fields =
        drv_xml_fields(reply->body->str, reply->body->len, "CompleteMultipartUploadResult", error);

    return fields != NULL;
}

DrvHttpReply *drv_upload_send_completion(const DrvUpload *self, const DrvWriter *writer, char *const *etags,
                                         GError **error)
{
    g_auto(DrvS3Call) call = upload_call(self, "POST");
    g_autoptr(GString) body = completion_body(self, writer, etags);
    g_autofree char *crc = drv_s3_encode_crc(writer->crc);
    g_autofree char *size = g_strdup_printf("%" G_GUINT64_FORMAT, writer->spec.size);

    call.body = (DrvHttpBody){.data = body->str, .length = body->len};
    drv_pairs_add(call.headers, "content-type", "application/xml");
    drv_pairs_add_all(call.headers, self->s3->client.settings.key_headers);
    if (*self->token == DRV_UPLOAD_WHOLE_CRC) {
        drv_pairs_add(call.headers, DRV_S3_CRC_HEADER, crc);
        drv_pairs_add(call.headers, "x-amz-checksum-type", "FULL_OBJECT");
        drv_pairs_add(call.headers, "x-amz-mp-object-size", size);
    }
    call.parse = parse_completion;
    return drv_s3_send(&self->s3->client, &call, error);
}

gboolean drv_upload_complete(const DrvUpload *self, const DrvWriter *writer, char *const *etags, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvHttpReply) reply = drv_upload_send_completion(self, writer, etags, &local);

    if (reply)
        return TRUE;
    /* The upload is gone once it is complete, so this is also what a lost reply looks like. */
    return (drv_error_is(local, DRV_ERROR_NOT_FOUND) && is_published(self, writer, etags)) ||
           drv_propagate(error, &local);
}

gboolean drv_upload_abort(const DrvUpload *self, GError **error)
{
    g_auto(DrvS3Call) call = upload_call(self, "DELETE");
    g_autoptr(GError) local = NULL;

    return drv_s3_do(&self->s3->client, &call, &local) || drv_error_is(local, DRV_ERROR_NOT_FOUND) ||
           drv_propagate(error, &local);
}
