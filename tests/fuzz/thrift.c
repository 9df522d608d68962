/* A reply from a metastore or from HiveServer2, bare or in SASL frames, and a Thrift struct alone. */
#include "fuzz.h"

#include "base/file.h"
#include "hive/model/definition.h"
#include "hive/client/transport.h"

static void use_as_table(const DrvThrift *table)
{
    g_autoptr(DrvThrift) copy = drv_table_translate(table, "d", "t", "/t");

    g_free(drv_definition_difference(drv_table_describe(table), drv_table_describe(copy)));
}

static void check_round_trip(const DrvThrift *value, const uint8_t *data, size_t size)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    drv_thrift_encode(value, bytes);
    g_assert(bytes->len <= size && memcmp(bytes->data, data, bytes->len) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    DrvThriftInput input = {drv_thrift_read_bytes, &(DrvInput){data, size}, G_MAXSIZE};
    g_autoptr(DrvThrift) value = drv_thrift_decode(&input, DRV_THRIFT_STRUCT, NULL);

    if (value) {
        check_round_trip(value, data, size);
        use_as_table(value);
    }
    for (int has_sasl = 0; has_sasl < 2; has_sasl++) {
        g_auto(DrvFd) peer = -1;
        g_autoptr(DrvThriftTransport) channel = drv_transport_new(socket_with(data, size, &peer));
        if (!has_sasl || drv_transport_sign_in(channel, "user", "secret", NULL))
            drv_thrift_free(drv_transport_call(channel, "m", drv_thrift_pack(""), NULL));
    }
    return 0;
}
