/* A Hadoop configuration file, and an AWS profile. */
#include "fuzz.h"

#include "base/file.h"
#include "hadoop/conf.h"
#include "storage/object/s3/s3.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(DrvFd) fd = memfd_create("conf", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd), *text = g_strndup((const char *)data, size);
    g_autoptr(DrvConf) conf = drv_conf_new();
    g_autoptr(GHashTable) profile = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    g_assert(drv_fd_write_at(fd, data, size, 0));
    drv_conf_load_file(conf, path, NULL);
    g_auto(GStrv) keys = drv_conf_keys(conf, "");
    for (char **key = keys; *key; key++) {
        drv_conf_get_size(conf, *key, 0);
        g_assert(drv_conf_get_duration(conf, *key, 1000, 1) > 0);
    }
    drv_aws_profile_parse(text ?: "", "profile", "default", profile);
    drv_aws_profile_parse(text ?: "", "services", "default", profile);
    return 0;
}
