/* storage/hdfs/datanode/packet_reader.h: the stream of packets in which one DataNode sends a range of one block. */
#pragma once
#include "hadoop/message.h"
#include "storage/hdfs/hdfs.pb-c.h"

typedef struct DrvPacketReader DrvPacketReader;

#define DRV_TO_THE_END G_MAXUINT64

/* `socket` is borrowed. `start` is the DataNode's answer to a request for `length` bytes at `offset`. */
DrvPacketReader *drv_packet_reader_new(DrvSocket *socket, const Hdfs__ReadOpChecksumInfo *start, guint64 offset,
                                       guint64 length, GError **error);
void drv_packet_reader_free(DrvPacketReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPacketReader, drv_packet_reader_free)

/* Reads up to `room` bytes, and returns only bytes that passed their checksums: how many, 0 at the end, or -1.
 * `*sums` is then their CRC32Cs by DRV_CHUNK, valid until the next call, or NULL if the block has other sums. */
gssize drv_packet_reader_read(DrvPacketReader *self, guint8 *data, gsize room, const guint8 **sums, GError **error);

/* Whether the block is stored with any checksums. */
gboolean drv_packet_reader_are_summed(const DrvPacketReader *self);

/* After the whole range: TRUE if the socket can take another operation. */
gboolean drv_packet_reader_finish(DrvPacketReader *self);
