/* A file that fits one buffer is created when its length is known. A longer one is created with room to spare, and is
 * shortened before its last buffer. On an object store, several buffers are uploaded at once. */
#include "copy/execute/stream.h"

#include "base/failpoint.h"
#include "base/http.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "copy/commit/committer.h"

#define ENDLESS (G_GUINT64_CONSTANT(1) << 50)
#define FILE_BUFFER (512 * DRV_KIB)
#define MAX_PARTS 10000
#define MAX_PART (5 * DRV_GIB)
#define MAX_SLOTS 5

typedef struct {
    DrvBuffer *buffer;
    DrvPart *part; /* which the buffer ends, until that is closed */
    guint32 crc;   /* of that part */
    DrvThread *thread;
    GError *failure;
} Slot;

struct DrvStream {
    DrvRun *run;
    const DrvStreamSpec *spec;
    guint64 part_size, room;
    DrvBuffer *reservation;
    Slot slots[MAX_SLOTS];
    guint slot_count, current;

    DrvPendingFile *pending;
    DrvPart *part;
    guint32 crc, part_crc;
    guint64 length; /* of what has left the buffers */
    gboolean has_mtime, is_outgrown;
};

DrvStream *drv_stream_new(DrvRun *run, const DrvStreamSpec *spec, GError **error)
{
    g_autoptr(DrvStream) self = g_new(DrvStream, 1);
    guint64 share = MAX(run->io.buffer_memory / 2 / DRV_MIB, 1) * DRV_MIB, capacity = FILE_BUFFER;

    *self = (DrvStream){.run = run, .spec = spec, .part_size = ENDLESS, .room = ENDLESS, .slot_count = 1};
    self->has_mtime = spec->write.attributes.has_mtime;
    if (drv_storage_can(run->to, run->destination_root, DRV_CAP_DIRECT_WRITE)) {
        guint64 least = MAX(MAX(spec->write.part_size, run->to->ops->part_size), spec->most / MAX_PARTS + 1);
        self->part_size = MIN(drv_round_up(least, DRV_MIB), MAX_PART);
        self->room = self->part_size * MAX_PARTS;
        capacity = self->part_size <= share ? self->part_size : DRV_MIB;
        if (capacity == self->part_size)
            self->slot_count = CLAMP(MIN(share, spec->most / 8) / capacity, 1, MAX_SLOTS);
    }
    capacity = MIN(capacity, drv_round_up(spec->most + 1, DRV_CHUNK));
    while (capacity < self->part_size && self->part_size % capacity != 0)
        capacity += DRV_CHUNK;
    gsize memory = self->slot_count * (capacity + MIN(capacity, DRV_HTTP_OVERHEAD));
    self->reservation = drv_buffer_acquire(run->io.budget, 0, spec->overhead + memory, error);
    for (guint i = 0; self->reservation && i < self->slot_count; i++)
        self->slots[i].buffer = drv_buffer_acquire(NULL, capacity, 0, NULL);
    return self->reservation ? g_steal_pointer(&self) : NULL;
}

static gboolean create(DrvStream *self, const DrvBuffer *first, gboolean is_all, GError **error)
{
    g_autofree char *path = drv_run_destination(self->run, self->spec->path);
    DrvWriteSpec spec = self->spec->write;

    spec.path = path;
    spec.size = is_all ? first->length : self->room;
    spec.part_size = self->part_size == ENDLESS && is_all ? 0 : self->part_size;
    spec.attributes.has_mtime = self->has_mtime;
    if (!self->has_mtime)
        spec.source_stamp[0] = 0;
    spec.in_one = TRUE;
    spec.has_crc = is_all;
    spec.crc = self->crc;
    self->pending = drv_pending_file_start(drv_committer_recovery(self->run),
                                           &(DrvPendingOrigin){self->spec->path, "", FALSE}, &spec, error);
    return self->pending != NULL;
}

static void end_part(gpointer data)
{
    Slot *self = data;

    if ((self->buffer->length == 0 || drv_part_write(self->part, self->buffer, &self->failure)) &&
        drv_part_close(self->part, self->crc, &self->failure))
        drv_failpoint("part-done", &self->failure);
    g_clear_pointer(&self->part, drv_part_free);
}

static gboolean await(Slot *self, GError **error)
{
    g_clear_pointer(&self->thread, drv_thread_join);
    return !self->failure || drv_propagate(error, &self->failure);
}

static gboolean await_all(DrvStream *self, GError **error)
{
    for (guint i = 0; i < self->slot_count; i++) {
        if (!await(&self->slots[i], error))
            return FALSE;
    }
    return TRUE;
}

/* Sends the current buffer on. It is full, or the last. */
static gboolean drain(DrvStream *self, gboolean is_last, GError **error)
{
    Slot *slot = &self->slots[self->current];
    DrvBuffer *buffer = slot->buffer;
    guint32 crc = drv_crc32c(0, buffer->data, buffer->length);

    self->crc = drv_crc32c_combine(self->crc, crc, buffer->length);
    self->part_crc = drv_crc32c_combine(self->part ? self->part_crc : 0, crc, buffer->length);
    if (!self->pending && !create(self, buffer, is_last, error))
        return FALSE;
    DrvWriter *writer = drv_pending_file_writer(self->pending);
    self->part = self->part ?: drv_writer_open_part(writer, self->length / writer->handle.part_size, error);
    self->length += buffer->length;
    if (!self->part || (is_last && !await_all(self, error)))
        return FALSE;
    if (is_last)
        drv_part_make_last(self->part, self->length);
    if (writer->wants_sums)
        drv_crc_sum_chunks(DRV_CRC32C, buffer->data, buffer->length, DRV_CHUNK, buffer->sums);
    if (self->length < self->part->offset + self->part->length)
        return drv_part_write(self->part, buffer, error) && drv_failpoint("wrote", error);

    slot->part = g_steal_pointer(&self->part);
    slot->crc = self->part_crc;
    slot->thread = self->slot_count > 1 && !is_last ? drv_thread_new("upload", end_part, slot, NULL) : NULL;
    if (!slot->thread)
        end_part(slot);
    self->current = (self->current + 1) % self->slot_count;
    return is_last ? await(slot, error) : await(&self->slots[self->current], error);
}

gboolean drv_stream_write(const guint8 *bytes, gsize length, gpointer stream, GError **error)
{
    DrvStream *self = stream;

    for (gsize step = 0; length > 0; bytes += step, length -= step) {
        DrvBuffer *buffer = self->slots[self->current].buffer;
        if (buffer->length == buffer->capacity) {
            self->is_outgrown = self->length + buffer->length == self->room;
            if (self->is_outgrown)
                return drv_fail(error, DRV_ERROR_FAILED, "it is larger than an object can be");
            if (!drain(self, FALSE, error))
                return FALSE;
            buffer = self->slots[self->current].buffer;
            buffer->length = 0;
        }
        step = MIN(length, buffer->capacity - buffer->length);
        memcpy(buffer->data + buffer->length, bytes, step);
        buffer->length += step;
    }
    return TRUE;
}

void drv_stream_forget_mtime(DrvStream *self)
{
    self->has_mtime = FALSE;
    if (self->pending)
        drv_pending_file_writer(self->pending)->spec.attributes.has_mtime = FALSE;
}

guint64 drv_stream_length(const DrvStream *self)
{
    return self->length;
}

gboolean drv_stream_is_outgrown(const DrvStream *self)
{
    return self->is_outgrown && self->part_size < MAX_PART;
}

DrvPendingFile *drv_stream_finish(DrvStream *self, GError **error)
{
    if (!drain(self, TRUE, error) || !drv_failpoint("written", error))
        return NULL;
    if (!drv_writer_prepare(drv_pending_file_writer(self->pending), self->crc, error) ||
        !drv_failpoint("prepared", error))
        return NULL;
    return g_steal_pointer(&self->pending);
}

void drv_stream_free(DrvStream *self)
{
    for (Slot *slot = self->slots; slot < self->slots + self->slot_count; slot++)
        await(slot, NULL);
    g_clear_pointer(&self->part, drv_part_free);
    g_clear_pointer(&self->pending, drv_pending_file_free);
    for (Slot *slot = self->slots; slot < self->slots + self->slot_count; slot++)
        g_clear_pointer(&slot->buffer, drv_buffer_unref);
    g_clear_pointer(&self->reservation, drv_buffer_unref);
    g_free(self);
}
