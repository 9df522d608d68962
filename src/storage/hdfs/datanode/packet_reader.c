#include "storage/hdfs/datanode/packet_reader.h"

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "storage/hdfs/datanode/client.h"

#define MAX_PACKET (16 * DRV_MIB)
#define MAX_HEADER 256

struct DrvPacketReader {
    DrvSocket *socket;
    guint32 sum_type;
    gsize chunk;
    guint64 position; /* in the block, of the next byte on the wire */
    guint64 skip;     /* bytes on the wire before the range */
    guint64 wanted;   /* what is left of the range */
    gsize unread;     /* data of this packet that is still on the wire */
    gboolean ended;
    GByteArray *sums; /* of this packet */
    gsize next_sum;
    GByteArray *spare; /* a chunk that is only partly wanted, or did not fit */
    gsize spare_used;
};

DrvPacketReader *drv_packet_reader_new(DrvSocket *socket, const Hdfs__ReadOpChecksumInfo *start, guint64 offset,
                                       guint64 length, GError **error)
{
    gsize chunk = start && start->checksum->type <= DRV_SUM_CRC32C ? start->checksum->bytes_per_checksum : 0;
    gboolean is_known_checksum = chunk > 0 && chunk <= MAX_PACKET;

    /* The stream begins at the start of the chunk that holds `offset`. */
    if (!is_known_checksum || start->chunk_offset > offset || offset - start->chunk_offset >= chunk)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "the DataNode %s began the block wrongly",
                             drv_socket_peer(socket));
    return DRV_NEW(DrvPacketReader, .socket = socket, .sum_type = start->checksum->type, .chunk = chunk,
                   .position = start->chunk_offset, .skip = offset - start->chunk_offset, .wanted = length,
                   .sums = g_byte_array_new(), .spare = g_byte_array_new(), );
}

void drv_packet_reader_free(DrvPacketReader *self)
{
    g_byte_array_unref(self->sums);
    g_byte_array_unref(self->spare);
    g_free(self);
}

gboolean drv_packet_reader_are_summed(const DrvPacketReader *self)
{
    return self->sum_type != DRV_SUM_NONE;
}

static gboolean fail_malformed(const DrvPacketReader *self, GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "the DataNode %s sent a malformed packet",
                    drv_socket_peer(self->socket));
}

/* Reads a packet up to its data. */
static gboolean next_packet(DrvPacketReader *self, GError **error)
{
    guint8 bytes[MAX_HEADER];

    if (!drv_socket_read(self->socket, bytes, 6, error))
        return FALSE;
    gsize payload = drv_load_be32(bytes), header_length = (gsize)bytes[4] << 8 | bytes[5];
    if (payload > MAX_PACKET || header_length > sizeof bytes)
        return fail_malformed(self, error);
    if (!drv_socket_read(self->socket, bytes, header_length, error))
        return FALSE;
    DRV_AUTO_MESSAGE Hdfs__PacketHeader *header =
        drv_message_unpack(&hdfs__packet_header__descriptor, bytes, header_length, error);
    if (!header)
        return FALSE;

    gsize length = (guint32)header->data_len;
    gsize sums_length = drv_packet_reader_are_summed(self) ? 4 * drv_divide_up(length, self->chunk) : 0;
    if (payload != 4 + sums_length + length ||
        (length > 0 ? (guint64)header->offset_in_block != self->position : !header->last_packet_in_block))
        return fail_malformed(self, error);
    self->unread = length;
    self->ended = length == 0;
    self->next_sum = 0;
    g_byte_array_set_size(self->sums, sums_length);
    return drv_socket_read(self->socket, self->sums->data, sums_length, error);
}

/* `length` is whole chunks, or the rest of the packet. */
static gboolean read_chunks(DrvPacketReader *self, guint8 *data, gsize length, GError **error)
{
    DrvCrcKind kind = self->sum_type == DRV_SUM_CRC32 ? DRV_CRC32 : DRV_CRC32C;

    if (!drv_socket_read(self->socket, data, length, error))
        return FALSE;
    if (drv_packet_reader_are_summed(self) &&
        !drv_crc_check_chunks(kind, data, length, self->chunk, self->sums->data + self->next_sum))
        return drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch in the replica on %s",
                        drv_socket_peer(self->socket));
    self->next_sum += 4 * drv_divide_up(length, self->chunk);
    self->position += length;
    self->unread -= length;
    return TRUE;
}

static gssize read_spare(DrvPacketReader *self, guint8 *data, gsize room)
{
    gsize length = MIN(room, self->spare->len - self->spare_used);

    memcpy(data, self->spare->data + self->spare_used, length);
    self->spare_used += length;
    return (gssize)length;
}

static gssize read_some(DrvPacketReader *self, guint8 *data, gsize room, const guint8 **sums, GError **error)
{
    while (self->spare_used == self->spare->len) {
        if (self->unread == 0 && !self->ended && !next_packet(self, error))
            return -1;
        if (self->ended)
            return self->wanted == DRV_TO_THE_END ? 0 : fail_malformed(self, error) - 1;

        gsize direct = self->skip > 0 ? 0 : room >= self->unread ? self->unread : room / self->chunk * self->chunk;
        if (direct > 0) {
            if (self->sum_type == DRV_SUM_CRC32C && self->chunk == DRV_CHUNK)
                *sums = self->sums->data + self->next_sum;
            return read_chunks(self, data, direct, error) ? (gssize)direct : -1;
        }
        g_byte_array_set_size(self->spare, MIN(self->chunk, self->unread));
        self->spare_used = MIN(self->skip, self->spare->len);
        self->skip -= self->spare_used;
        if (!read_chunks(self, self->spare->data, self->spare->len, error))
            return -1;
    }
    return read_spare(self, data, room);
}

gssize drv_packet_reader_read(DrvPacketReader *self, guint8 *data, gsize room, const guint8 **sums, GError **error)
{
    *sums = NULL;
    gssize count = self->wanted == 0 ? 0 : read_some(self, data, MIN(room, self->wanted), sums, error);
    if (count > 0 && self->wanted != DRV_TO_THE_END)
        self->wanted -= count;
    return count;
}

gboolean drv_packet_reader_finish(DrvPacketReader *self)
{
    /* A ClientReadStatus: its length, the tag of its one field, and the value. */
    const guint8 status[] = {2, 8, drv_packet_reader_are_summed(self) ? DRV_STATUS_CHECKSUM_OK : DRV_STATUS_SUCCESS};

    if (self->unread > 0 || (!self->ended && !next_packet(self, NULL)))
        return FALSE;
    return self->ended && drv_socket_write(self->socket, status, sizeof status, NULL);
}
