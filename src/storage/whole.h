/* storage/whole.h: whole files in one call and one thread, verified like any other. */
#pragma once
#include "storage/storage.h"

/* Refuses a file above `limit` bytes. */
GBytes *drv_storage_load(DrvStorage *self, const DrvEntry *entry, gsize limit, GError **error);

/* Writes `spec->size` bytes and publishes them; a failure leaves nothing behind. */
gboolean drv_storage_save(DrvStorage *self, const DrvWriteSpec *spec, const void *data, GError **error);

/* The CRC32C of a file: the stored one, or else by reading it. */
gboolean drv_storage_crc(DrvStorage *self, const DrvEntry *entry, guint32 *crc, GError **error);

/* Writes one part from `data`, which holds the whole file. */
gboolean drv_writer_put_part(DrvWriter *self, guint index, const void *data, GError **error);

/* For a sink's `drain`, with a DrvPart as its data. */
gboolean drv_part_drain(DrvBuffer *buffer, gpointer part, GError **error);
