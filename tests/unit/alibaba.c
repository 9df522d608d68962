/* What can be checked of OSS and CloudMonitor without sending anything. */
#include "checksum/crc.h"
#include "notify/cloud_monitor.h"
#include "storage/object/oss/oss.h"

static void crc_is_the_published_one(void)
{
    guint64 first = drv_crc_update(DRV_CRC64XZ, 0, "1234", 4), second = drv_crc_update(DRV_CRC64XZ, 0, "56789", 5);

    g_assert_cmphex(drv_crc_update(DRV_CRC64XZ, first, "56789", 5), ==, 0x995dc9bbdf1939fa);
    g_assert_cmphex(drv_crc_combine(DRV_CRC64XZ, first, second, 5), ==, 0x995dc9bbdf1939fa);
}

/* The request and its signature are from the tests of Alibaba's Python SDK. */
static void signature_is_the_published_one(void)
{
    static const char *const parameters[] = {"param1", "value1", "+param1", "value3", "|param1", "value4",
                                             "param2", "",       "+param2", "",       "|param2", ""};
    const DrvXmlDialect *dialect = drv_oss_provider.dialect;
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    g_autofree char *path = g_uri_escape_string("/bucket/1234+-/123/1.txt", "/", FALSE);
    g_autofree char *query =
        drv_sigv4_query(&(GPtrArray){(gpointer *)parameters, G_N_ELEMENTS(parameters)}, dialect->after_bare_name);

    drv_pairs_add(headers, "content-type", "text/plain");
    drv_pairs_add(headers, "x-oss-head1", "value");
    drv_sigv4_sign(&dialect->signature, &(DrvSignedRequest){"PUT", "host", path, query, NULL},
                   &(DrvSigner){{.id = "ak", .secret = "sk"}, "cn-hangzhou", 1702743657}, headers);
    g_assert_cmpstr(headers->pdata[headers->len - 1], ==,
                    "OSS4-HMAC-SHA256 Credential=ak/20231216/cn-hangzhou/oss/aliyun_v4_request,"
                    "Signature=e21d18daa82167720f9b1047ae7e7f1ce7cb77a31e8203a7d5f4624fa0284afe");
}

static void endpoints_give_their_regions(void)
{
    static const char *const cases[][2] = {
        {"b.oss-cn-hangzhou.aliyuncs.com", "cn-hangzhou"},
        {"b.oss-ap-southeast-1-internal.aliyuncs.com", "ap-southeast-1"},
        {"b.cn-beijing.oss.aliyuncs.com", "cn-beijing"},
        {"b.oss-accelerate.aliyuncs.com", NULL},
        {"b.cn-hangzhou.oss-dls.aliyuncs.com", NULL},
        {"b", NULL},
    };
    g_autoptr(DrvConf) conf = drv_conf_new();

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(DrvStorage) storage = drv_bucket_new(&drv_oss_provider, "oss", cases[i][0], conf, NULL);
        const DrvBucket *bucket = (DrvBucket *)storage;
        g_assert_cmpstr(bucket ? bucket->region : NULL, ==, cases[i][1]);
        g_assert_true(!bucket || (g_str_equal(bucket->name, "b") && !bucket->path_style));
    }
}

static void alerts_have_their_address(void)
{
    static const char *const cases[][2] = {
        {"cmsRegion=cn-hangzhou", "https://metrichub-cms-cn-hangzhou.aliyuncs.com/event/notify?token=a%26b&level=WARN"},
        {"cmsEndpoint=https://cms.example/", "https://cms.example/event/notify?token=a%26b&level=WARN"},
        {"cmsEndpoint=http://cms.example", NULL},
        {"cmsRegion=x.example/", NULL},
        {"cmsLevel=LOUD", NULL},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        char *environment[] = {"cmsAccessKeyId=i", "cmsAccessSecret=s", "cmsToken= a&b\r", (char *)cases[i][0], NULL};
        g_auto(DrvCloudMonitor) monitor = {0};
        drv_cloud_monitor_init(&monitor, environment, NULL);
        g_assert_cmpstr(monitor.url, ==, cases[i][1]);
    }
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_unsetenv("OSS_ENDPOINT");
    g_unsetenv("OSS_REGION");
    g_test_add_func("/oss/crc-has-the-published-check-value", crc_is_the_published_one);
    g_test_add_func("/oss/signature-matches-the-sdks-example", signature_is_the_published_one);
    g_test_add_func("/oss/an-endpoint-gives-its-region-or-is-refused", endpoints_give_their_regions);
    g_test_add_func("/cloud-monitor/secrets-go-only-to-a-safe-address", alerts_have_their_address);
    return g_test_run();
}
