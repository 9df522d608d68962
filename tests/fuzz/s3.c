/* An S3 reply: as a page of a listing, as an error, and as the headers that describe an object's checksum. */
#include "fuzz.h"

#include "storage/object/integrity.h"
#include "storage/object/oss/oss.h"
#include "storage/object/s3/s3.h"

static void check_download(const DrvObjectProvider *provider, const DrvHttpReply *reply, const uint8_t *data,
                           size_t size)
{
    g_autoptr(DrvIntegrity) integrity = drv_integrity_new(provider, reply, size, TRUE);
    DrvIntegrityCursor cursor = {0};

    if (!integrity)
        return;
    guint count = drv_integrity_part_count(integrity);
    g_autofree guint64 *lengths = g_new(guint64, count);
    for (guint i = 0; i < count; i++)
        lengths[i] = size / count + (i == 0 ? size % count : 0);
    g_assert(count == 1 || drv_integrity_set_parts(integrity, lengths));
    drv_integrity_order(integrity, &(guint64){0});
    drv_integrity_feed(integrity, &cursor, data, size);
    drv_integrity_end_range(integrity, &cursor);
    drv_integrity_check(integrity, 0, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) body = g_string_new_len((const char *)data, (gssize)size);
    g_auto(GStrv) words = g_strsplit(body->str, "\n", -1);
    const DrvHttpReply reply = {200, &(GPtrArray){(gpointer *)words, g_strv_length(words) / 2 * 2}, body};
    const DrvBucket bucket = {.provider = size % 2 ? &drv_oss_provider : &drv_s3_provider};
    g_autoptr(DrvXml) xml = drv_xml_parse(body->str, size, "ListBucketResult", NULL);
    g_auto(DrvListPage) page = {0};

    if (xml && drv_xml_api_read_page(&bucket, xml->root, "p/", &page, NULL)) {
        for (guint i = 0; i < page.entries->len; i++)
            g_assert(g_str_has_prefix(((DrvEntry *)page.entries->pdata[i])->path, "/p/"));
    }
    drv_xml_api_is_fault(&bucket, &reply, &(DrvFault){0}, NULL);
    check_download(&drv_s3_provider, &reply, data, size);
    check_download(&drv_oss_provider, &reply, data, size);
    return 0;
}
