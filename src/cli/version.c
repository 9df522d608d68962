#include "cli/version.h"

#include "base/self.h"
#include "codec/codec.h"
#include "drover.h"
#include "orc/protocol.h"
#include "storage/location/schemes.h"

#include <curl/curl.h>
#include <expat.h>
#include <gnu/libc-version.h>
#include <jansson.h>
#include <openssl/crypto.h>
#include <protobuf-c/protobuf-c.h>
#include <sqlite3.h>

static void append_codecs(GString *text)
{
    g_autoptr(GString) missing = g_string_new(NULL);
    const DrvCodec *codec = NULL;

    g_string_append(text, "Codecs:");
    for (guint i = 0; (codec = drv_codec_at(i)); i++) {
        g_autoptr(GError) error = NULL;
        g_string_append_printf(drv_codec_check(codec, &error) ? text : missing, " %s", codec->name);
    }
    if (missing->len > 0)
        g_string_append_printf(text, "; without liblzo2, not%s", missing->str);
}

static void append_libraries(GString *text)
{
    XML_Expat_Version expat = XML_ExpatVersionInfo();

    g_string_append_printf(text, "Libraries: glibc %s, GLib %u.%u.%u, OpenSSL %s, curl %s, ", gnu_get_libc_version(),
                           glib_major_version, glib_minor_version, glib_micro_version,
                           OpenSSL_version(OPENSSL_VERSION_STRING), curl_version_info(CURLVERSION_NOW)->version);
    g_string_append_printf(text, "SQLite %s, Expat %d.%d.%d, Jansson %s, protobuf-c %s\n", sqlite3_libversion(),
                           expat.major, expat.minor, expat.micro, jansson_version_str(), protobuf_c_version());
}

char *drv_version_text(void)
{
    g_autofree char *orc = drv_self_find(DRV_ORC_HELPER), *schemes = drv_schemes_describe(FALSE);
    GString *text = g_string_new(NULL);

    g_string_printf(text, "drover %s\n", drover_version());
    g_string_append_printf(text, "Stores: %s\nSecurity: Kerberos, delegation tokens, KMS, TLS\n", schemes);
    append_codecs(text);
    g_string_append_printf(text, "\nORC helper: %s\n", orc ?: "not found");
    g_autofree char *parquet = drv_self_find(DRV_PARQUET_HELPER);
    g_string_append_printf(text, "Parquet helper: %s\n", parquet ?: "not found");
    append_libraries(text);
    return g_string_free(text, FALSE);
}
