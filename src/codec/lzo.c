#include "codec/lzo.h"

#include "base/error.h"

#include <dlfcn.h>
#include <pthread.h>

typedef int (*Transform)(const guint8 *from, gulong length, guint8 *to, gulong *result, void *scratch);

static Transform compress, expand;

static void open_library(void)
{
    void *library = DROVER_LZO ? dlopen("liblzo2.so.2", RTLD_NOW) : NULL;

    if (library) {
        compress = (Transform)dlsym(library, "lzo1x_1_compress");
        expand = (Transform)dlsym(library, "lzo1x_decompress_safe");
    }
}

gboolean drv_lzo_load(GError **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, open_library);
    if (compress && expand)
        return TRUE;
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the LZO library is not available");
    return drv_hint(error, DROVER_LZO ? "install liblzo2.so.2 (on Debian, the package liblzo2-2)"
                                      : "this drover was built with DROVER_LZO=OFF");
}

gboolean drv_lzo_compress(const GByteArray *plain, GByteArray *packed)
{
    g_autofree void *scratch = g_malloc0(DRV_LZO_MEMORY);
    guint start = packed->len;
    gulong length = 0;

    g_byte_array_set_size(packed, start + plain->len + plain->len / 16 + 67);
    if (compress(plain->data, plain->len, packed->data + start, &length, scratch) != 0)
        return FALSE;
    g_byte_array_set_size(packed, start + (guint)length);
    return TRUE;
}

gssize drv_lzo_expand(const guint8 *packed, gsize length, guint8 *plain, gsize room)
{
    gulong result = room;

    return expand(packed, length, plain, &result, NULL) == 0 ? (gssize)result : -1;
}
