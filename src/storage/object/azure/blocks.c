/* An upload in parts: Put Block for each, and Put Block List to publish them with the metadata.
 *
 * Azure knows no uploads, only a blob's uncommitted blocks. So a block's id holds all that must outlive a run: the
 * upload's random name, the part's number, and its CRC32C. The upload's id is that name, the source's stamp and the
 * tier, joined by commas, since a process that publishes a dead run's file is told neither of the last two. */
#include "storage/object/azure/azure.h"

#include "base/text.h"
#include "base/xml.h"

#define NAME_LENGTH 16
#define ID_LENGTH (NAME_LENGTH + 6 + 8) /* of a block's, which Base64 needs no padding for */
#define ABORTED 999999                  /* the number of a block that says so */

static char *block_id(const DrvUpload *upload, guint number, guint32 crc)
{
    g_autofree char *text = g_strdup_printf("%.*s%06u%08x", NAME_LENGTH, upload->id, number, crc);

    return g_base64_encode((const guint8 *)text, strlen(text));
}

static const char *header_of(const DrvObjectCall *call, const char *name)
{
    return drv_http_header(&(DrvHttpReply){.headers = call->headers}, name) ?: "";
}

char *drv_azure_start_upload(DrvBucket *bucket, DrvObjectCall *call, GError **error)
{
    guint8 random[NAME_LENGTH / 2];

    if (!drv_random_bytes(random, sizeof random, error))
        return NULL;
    g_autofree char *name = drv_text_hex(random, sizeof random);
    return g_strdup_printf("%c%s,%s,%s", DRV_UPLOAD_BLOCKS, name, header_of(call, "x-ms-meta-drover_source"),
                           header_of(call, bucket->provider->class_header));
}

DrvObjectCall drv_azure_part_call(const DrvUpload *upload, guint index, guint32 crc)
{
    DrvObjectCall call = drv_object_call("PUT", drv_object_key(upload->path));
    g_autofree char *id = block_id(upload, index + 1, crc);

    drv_pairs_add(call.query, "comp", "block");
    drv_pairs_add(call.query, "blockid", id);
    return call;
}

/* FALSE for a block of another writer's. */
static gboolean read_block(const DrvXmlElement *block, const char *upload_id, DrvUploadRow *row)
{
    gsize length = 0;
    g_autofree char *bytes = (char *)g_base64_decode(drv_xml_text(block, "Name") ?: "", &length);
    guint64 number = 0;

    if (length != ID_LENGTH || strncmp(bytes, upload_id, NAME_LENGTH) != 0)
        return FALSE;
    g_autofree char *digits = g_strndup(bytes + NAME_LENGTH, 6), *crc = g_strndup(bytes + NAME_LENGTH + 6, 8);
    if (!g_ascii_string_to_unsigned(digits, 10, 1, ABORTED, &number, NULL) ||
        !g_ascii_string_to_unsigned(crc, 16, 0, G_MAXUINT32, &row->crc, NULL))
        return FALSE;
    row->number = (guint)number;
    row->size = g_ascii_strtoull(drv_xml_text(block, "Size") ?: "", NULL, 10);
    row->has_crc = TRUE;
    return TRUE;
}

/* A part that was sent with other bytes has two blocks, and nothing tells which is the later. */
static void disown_repeated(GArray *rows)
{
    g_autoptr(GHashTable) by_number = g_hash_table_new(g_int_hash, g_int_equal);

    for (guint i = 0; i < rows->len; i++) {
        DrvUploadRow *row = &g_array_index(rows, DrvUploadRow, i),
                     *other = g_hash_table_lookup(by_number, &row->number);
        if (other && other->crc != row->crc) {
            g_clear_pointer(&other->id, g_free);
            g_clear_pointer(&row->id, g_free);
        }
        if (!other)
            g_hash_table_insert(by_number, &row->number, row);
    }
}

GArray *drv_azure_read_blocks(const GString *body, const char *upload_id, GError **error)
{
    g_autoptr(DrvXml) xml = drv_xml_parse(body->str, body->len, "BlockList", error);

    if (!xml)
        return NULL;
    const DrvXmlElement *blocks = drv_xml_next(xml->root, NULL, "UncommittedBlocks");
    GArray *rows = drv_upload_rows_new();
    for (const DrvXmlElement *block = NULL; blocks && (block = drv_xml_next(blocks, block, "Block"));) {
        DrvUploadRow row = {0};
        if (!read_block(block, upload_id, &row))
            continue;
        if (row.number == ABORTED)
            return g_array_set_size(rows, 0);
        row.id = g_strdup("");
        g_array_append_val(rows, row);
    }
    disown_repeated(rows);
    return rows;
}

GArray *drv_azure_list_parts(const DrvUpload *upload, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("GET", drv_object_key(upload->path));

    drv_pairs_add(call.query, "comp", "blocklist");
    drv_pairs_add(call.query, "blocklisttype", "uncommitted");
    g_autoptr(DrvHttpReply) reply = drv_bucket_send(upload->bucket, &call, error);
    g_autoptr(GArray) rows = reply ? drv_azure_read_blocks(reply->body, upload->id, error) : NULL;
    if (!rows || rows->len > 0)
        return g_steal_pointer(&rows);
    return drv_fail_null(error, DRV_ERROR_NOT_FOUND, "its upload is gone");
}

/* Sent again after a lost reply, it finds the same blocks among the committed ones. */
DrvHttpReply *drv_azure_complete(const DrvUpload *upload, const DrvWriter *writer,
                                 G_GNUC_UNUSED const DrvUploadRow *parts, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("PUT", drv_object_key(upload->path));
    g_autoptr(GString) xml = g_string_new("<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
    g_auto(GStrv) fields = g_strsplit(upload->id, ",", 3);
    DrvWriteSpec spec = writer->spec;

    for (guint i = 0; i < writer->part_count; i++) {
        g_autofree char *id = block_id(upload, i + 1, writer->parts[i].crc);
        drv_xml_append(xml, "Latest", id);
    }
    spec.has_crc = TRUE;
    spec.crc = writer->crc;
    if (g_strv_length(fields) == 3) {
        g_strlcpy(spec.source_stamp, fields[1], sizeof spec.source_stamp);
        spec.class_name = fields[2];
    }
    drv_pairs_add(call.query, "comp", "blocklist");
    drv_object_describe(upload->bucket, call.headers, &spec);
    drv_object_call_set_text(&call, g_string_append(xml, "</BlockList>")->str);
    DrvHttpReply *reply = drv_bucket_send(upload->bucket, &call, error);
    if (reply)
        drv_object_note_published(&spec, drv_reply_version(upload->bucket, reply), call.time);
    return reply;
}

/* Only a commit or a delete drops blocks, and either could harm the blob. So they are marked as given up, and go with
 * the next write of that name, or after a week. */
gboolean drv_azure_abort(const DrvUpload *upload, GError **error)
{
    g_autoptr(GArray) rows = drv_azure_list_parts(upload, error);
    g_auto(DrvObjectCall) call = drv_azure_part_call(upload, ABORTED - 1, 0);

    drv_object_call_set_text(&call, "-");
    return rows && drv_bucket_do(upload->bucket, &call, error);
}

gboolean drv_azure_is_md5_of_block_list(DrvBucket *bucket, const char *path, const DrvStoredChecksum *checksum)
{
    g_auto(DrvObjectCall) call = drv_object_call("GET", drv_object_key(path));

    drv_pairs_add(call.query, "comp", "blocklist");
    drv_pairs_add(call.query, "blocklisttype", "committed");
    g_autoptr(DrvHttpReply) reply = checksum->kind == DRV_DIGEST_MD5 ? drv_bucket_send(bucket, &call, NULL) : NULL;
    g_autoptr(DrvXml) xml = reply ? drv_xml_parse(reply->body->str, reply->body->len, "BlockList", NULL) : NULL;
    const DrvXmlElement *blocks = xml ? drv_xml_next(xml->root, NULL, "CommittedBlocks") : NULL;
    if (!blocks)
        return FALSE;

    g_autoptr(GString) request = g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<BlockList>\n");
    for (const DrvXmlElement *block = NULL; (block = drv_xml_next(blocks, block, "Block"));)
        g_string_append_printf(request, "<Latest>%s</Latest>\n", drv_xml_text(block, "Name") ?: "");
    g_string_append(request, "</BlockList>\n");
    DrvDigestValue md5 = drv_digest_of(DRV_DIGEST_MD5, request->str, request->len);
    return drv_digest_equal(&md5, &checksum->value);
}
