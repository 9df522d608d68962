/* A location as typed. Opening one contacts nothing. */
#include "fuzz.h"

#include "base/text.h"
#include "storage/location/location.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = size ? g_strndup((const char *)data, size) : g_strdup(""),
                    *printable = drv_text_printable(text);
    g_autoptr(DrvConf) conf = drv_conf_new();
    g_auto(DrvLocation) location = {0};

    g_assert(g_utf8_validate(printable, -1, NULL) && !strpbrk(printable, "\n\r\033"));
    drv_conf_set(conf, "fs.defaultFS", "hdfs://127.0.0.1:1", DRV_CONF_DEFINED);
    drv_conf_set(conf, "fs.s3a.endpoint", size % 2 ? text : "http://127.0.0.1:1", DRV_CONF_DEFINED);
    drv_conf_set(conf, "fs.viewfs.mounttable.t.link./a", text, DRV_CONF_DEFINED);
    if (drv_location_open(&location, text, size % 3 ? DRV_BARE_IS_LOCAL : DRV_BARE_IS_DEFAULT_FS, conf, NULL))
        g_assert(*location.path == '/' && !strstr(location.path, "//") && !strstr(location.path, "/../"));
    return 0;
}
