/* A DataNode's answer to a read: its reply, then packets. */
#include "fuzz.h"

#include "storage/hdfs/datanode/packet_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 3)
        return 0;
    int peer = -1;
    gsize offset = data[0], length = data[1] ?: DRV_TO_THE_END, room = data[2] + 1, total = 0;
    g_autoptr(DrvSocket) socket = socket_with(data + 3, size - 3, &peer);
    DRV_AUTO_MESSAGE Hdfs__BlockOpResponse *reply =
        drv_message_read(&hdfs__block_op_response__descriptor, socket, NULL);
    g_autoptr(DrvPacketReader) packets =
        reply ? drv_packet_reader_new(socket, reply->read_op_checksum_info, offset, length, NULL) : NULL;
    g_autofree guint8 *bytes = g_malloc(room);
    const guint8 *sums = NULL;
    gssize count = -1;

    while (packets && (count = drv_packet_reader_read(packets, bytes, room, &sums, NULL)) > 0)
        total += count;
    g_assert(count < 0 || length == DRV_TO_THE_END || total == length);
    if (count == 0)
        drv_packet_reader_finish(packets);
    close(peer);
    return 0;
}
