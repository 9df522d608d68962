/* hadoop/message.h: protobuf messages that are preceded by their length as a varint. */
#pragma once
#include "base/socket.h"

#include <protobuf-c/protobuf-c.h>

/* Starts a message's initializer: {DRV_MESSAGE(hdfs__delete_request), .src = path}. A proto's defaults do not apply. */
#define DRV_MESSAGE(name) .base = PROTOBUF_C_MESSAGE_INIT(&name##__descriptor)

/* A field of bytes as a DrvInput. */
#define DRV_INPUT_OF(field) ((DrvInput){(field).data, (field).len})

/* Marks a variable that owns an unpacked message, as g_autoptr() would. */
#define DRV_AUTO_MESSAGE __attribute__((cleanup(drv_message_clear)))
void drv_message_clear(void *variable);
void drv_message_free(gpointer message);

void drv_message_append(GByteArray *out, const void *message);
gpointer drv_message_copy(const void *message);
gpointer drv_message_unpack(const ProtobufCMessageDescriptor *type, const guint8 *data, gsize length, GError **error);

/* Takes one message from the front of `*data`, and moves past it. */
gpointer drv_message_take(const ProtobufCMessageDescriptor *type, const guint8 **data, gsize *length, GError **error);

/* Reads one short message, as DataNodes send them. */
gpointer drv_message_read(const ProtobufCMessageDescriptor *type, DrvSocket *socket, GError **error);

/* Reads what follows a length of four bytes. */
typedef gboolean (*DrvSocketRead)(DrvSocket *socket, void *data, gsize length, GError **error);
GByteArray *drv_frame_read(DrvSocket *socket, DrvSocketRead read, GError **error);
