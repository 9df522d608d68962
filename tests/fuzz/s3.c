/* An S3 reply: as a page of a listing, as a refusal, and as the headers that describe an object's checksum. */
#include "fuzz.h"

#include "storage/object/integrity.h"
#include "storage/object/page.h"
#include "storage/object/refusal.h"

static void check_download(const DrvHttpReply *reply, const uint8_t *data, size_t size)
{
    g_autoptr(DrvIntegrity) integrity = drv_integrity_new(reply, size, TRUE);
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
    g_auto(DrvPage) page = {0};
    DrvRefusal refusal;

    if (drv_page_parse(&page, body->str, size, "p/", size % 2 != 0, NULL)) {
        for (guint i = 0; i < page.entries->len; i++)
            g_assert(g_str_has_prefix(((DrvEntry *)page.entries->pdata[i])->path, "/p/"));
    }
    drv_s3_is_refusal(&reply, &refusal, NULL);
    check_download(&reply, data, size);
    return 0;
}
