#include "storage/location/schemes.h"

#include "storage/hdfs/hdfs.h"
#include "storage/hdfs/viewfs.h"
#include "storage/object/azure/azure.h"
#include "storage/object/gcs/gcs.h"
#include "storage/object/oss/oss.h"
#include "storage/object/s3/s3.h"
#include "storage/webhdfs/webhdfs.h"

static const DrvScheme schemes[] = {
    {"hdfs", DRV_STORE_HDFS, .open = drv_hdfs_new},
    {"viewfs", DRV_STORE_MOUNT_TABLE, .open = drv_viewfs_new},
    {"webhdfs", DRV_STORE_WEBHDFS, .open = drv_webhdfs_new},
    {"swebhdfs", DRV_STORE_WEBHDFS, .open = drv_swebhdfs_new},
    {"s3", DRV_STORE_BUCKET, .provider = &drv_s3_provider},
    {"s3a", DRV_STORE_BUCKET, .provider = &drv_s3_provider},
    {"s3n", DRV_STORE_BUCKET, .provider = &drv_s3_provider},
    {"oss", DRV_STORE_BUCKET, .provider = &drv_oss_provider},
    {"gs", DRV_STORE_BUCKET, .provider = &drv_gcs_provider},
    {"abfs", DRV_STORE_BUCKET, .has_container = TRUE, .provider = &drv_azure_provider},
    {"abfss", DRV_STORE_BUCKET, .has_container = TRUE, .provider = &drv_azure_provider},
    {"wasb", DRV_STORE_BUCKET, .has_container = TRUE, .provider = &drv_azure_provider},
    {"wasbs", DRV_STORE_BUCKET, .has_container = TRUE, .provider = &drv_azure_provider},
    {.name = "file", .kind = DRV_STORE_LOCAL},
    {0},
};

const DrvScheme *drv_scheme_of(const char *text)
{
    g_autofree char *name = g_ascii_strdown(text ?: "", (gssize)strcspn(text ?: "", ":"));
    const DrvScheme *scheme = schemes;

    while (scheme->name && !g_str_equal(scheme->name, name))
        scheme++;
    return scheme;
}

char *drv_schemes_describe(gboolean as_urls)
{
    GString *text = g_string_new(NULL);

    for (const DrvScheme *scheme = schemes; scheme->name; scheme++)
        g_string_append_printf(text, as_urls ? "%s%s://" : "%s%s",
                               scheme == schemes ? ""
                               : !as_urls        ? " "
                               : scheme[1].name  ? ", "
                                                 : " or ",
                               scheme->name);
    return g_string_free(text, FALSE);
}
