/* An object store's reply: as a listing, an error or a token, and as the headers that describe an object. */
#include "fuzz.h"

#include "storage/object/azure/azure.h"
#include "storage/object/gcs/gcs.h"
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

static void check_page(const DrvListPage *page)
{
    for (guint i = 0; i < page->entries->len; i++)
        g_assert(g_str_has_prefix(((DrvEntry *)page->entries->pdata[i])->path, "/p/"));
}

static void check_azure_and_google(const DrvHttpReply *reply)
{
    const DrvObjectProvider *const providers[] = {&drv_azure_provider, &drv_gcs_provider};
    const DrvHttpReply refusal = {400, reply->headers, reply->body};
    g_auto(DrvListPage) page = {0};
    DrvKeys keys = {0};

    if (drv_azure_read_page(reply->body, "p/", &page, NULL))
        check_page(&page);
    if (drv_gcs_read_page(reply->body, &(DrvListQuery){.prefix = "p/"}, &page, NULL))
        check_page(&page);
    GArray *blocks = drv_azure_read_blocks(reply->body, "0123456789abcdef,,", NULL);
    g_clear_pointer(&blocks, g_array_unref);
    g_free(drv_azure_read_access(reply, NULL));
    drv_oauth_parse(reply->body->str, 0, &keys, NULL);
    drv_keys_clear(&keys);
    for (gsize i = 0; i < G_N_ELEMENTS(providers); i++) {
        const DrvBucket bucket = {.provider = providers[i]};
        providers[i]->api->is_fault(&bucket, &refusal, &(DrvFault){0}, NULL);
        g_free(drv_object_metadata_of(&bucket, reply));
        check_download(providers[i], reply, (const uint8_t *)reply->body->str, reply->body->len);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) body = g_string_new_len((const char *)data, (gssize)size);
    g_auto(GStrv) words = g_strsplit(body->str, "\n", -1);
    const DrvHttpReply reply = {200, &(GPtrArray){(gpointer *)words, g_strv_length(words) / 2 * 2}, body};
    const DrvBucket bucket = {.provider = size % 2 ? &drv_oss_provider : &drv_s3_provider};
    g_autoptr(DrvXml) xml = drv_xml_parse(body->str, size, "ListBucketResult", NULL);
    g_auto(DrvListPage) page = {0};

    if (xml && drv_xml_api_read_page(&bucket, xml->root, "p/", &page, NULL))
        check_page(&page);
    drv_xml_api_is_fault(&bucket, &reply, &(DrvFault){0}, NULL);
    check_download(&drv_s3_provider, &reply, data, size);
    check_download(&drv_oss_provider, &reply, data, size);
    check_azure_and_google(&reply);
    return 0;
}
