#include "base/thread.h"
#include "codec/private.h"

/* The caller fills the lanes in turn, and joins each one's last chunk to the stream before it fills it again. */
typedef struct {
    const DrvCodecOps *ops;
    DrvCodecChunk chunk;
    gboolean pending; /* its chunk has yet to be joined */
    DrvThread *thread;

    DrvMutex mutex;
    DrvCond changed;
    gboolean packing, packed, closing;
} Lane;

typedef struct {
    DrvCoder base;
    const DrvCodecOps *ops;
    DrvJoint joint;
    gboolean begun;
    guint current, lane_count;
    Lane lanes[];
} Encoder;

gboolean drv_joint_emit(DrvJoint *self, const void *bytes, gsize length, GError **error)
{
    return self->emit(bytes, length, self->data, error);
}

static void lane_main(gpointer data)
{
    Lane *self = data;

    DRV_GUARD(&self->mutex);
    while (!self->closing) {
        if (!self->packing) {
            pthread_cond_wait(&self->changed, &self->mutex);
            continue;
        }
        self->packed = self->ops->pack(&self->chunk);
        self->packing = FALSE;
        pthread_cond_signal(&self->changed);
    }
}

/* Without a thread, the chunk is packed here and now. */
static void start(Lane *self, gboolean in_thread)
{
    if (in_thread && !self->thread)
        self->thread = drv_thread_new("drover-codec", lane_main, self, NULL);
    self->pending = TRUE;

    DRV_GUARD(&self->mutex);
    self->packing = in_thread && self->thread;
    if (self->packing)
        pthread_cond_signal(&self->changed);
    else
        self->packed = self->ops->pack(&self->chunk);
}

/* One chunk takes a fraction of a second at most, so this wait needs no deadline. */
static gboolean await(Lane *self)
{
    DRV_GUARD(&self->mutex);
    while (self->packing)
        pthread_cond_wait(&self->changed, &self->mutex);
    return self->packed;
}

static gboolean begin(Encoder *self, GError **error)
{
    gboolean begun = self->begun;

    self->begun = TRUE;
    return begun || !self->ops->begin || self->ops->begin(&self->joint, error);
}

/* Moves on to the next lane, and empties it. */
static gboolean advance(Encoder *self, GError **error)
{
    self->current = (self->current + 1) % self->lane_count;
    Lane *lane = &self->lanes[self->current];
    DrvCodecChunk *chunk = &lane->chunk;

    if (!lane->pending)
        return TRUE;
    if (!await(lane))
        return drv_fail(error, DRV_ERROR_FAILED, "there is not enough memory to compress");
    if (!begin(self, error) ||
        !(self->ops->join ? self->ops->join(&self->joint, chunk, error)
                          : drv_joint_emit(&self->joint, chunk->packed->data, chunk->packed->len, error)))
        return FALSE;
    self->joint.length += chunk->plain->len;
    g_byte_array_set_size(chunk->plain, 0);
    lane->pending = FALSE;
    return TRUE;
}

static gboolean encoder_write(DrvCoder *base, DrvInput *input, GError **error)
{
    Encoder *self = (Encoder *)base;
    Lane *lane = &self->lanes[self->current];
    const guint8 *bytes = input->bytes;
    gsize taken = drv_input_skip(input, self->ops->chunk_size - lane->chunk.plain->len);

    g_byte_array_append(lane->chunk.plain, bytes, (guint)taken);
    if (lane->chunk.plain->len < self->ops->chunk_size)
        return TRUE;
    start(lane, self->lane_count > 1);
    return advance(self, error);
}

static gboolean encoder_finish(DrvCoder *base, GError **error)
{
    Encoder *self = (Encoder *)base;

    if (self->lanes[self->current].chunk.plain->len > 0)
        start(&self->lanes[self->current], FALSE);
    for (guint i = 0; i < self->lane_count; i++) {
        if (!advance(self, error))
            return FALSE;
    }
    if (!begin(self, error) || !self->ops->end(&self->joint, error))
        return FALSE;
    self->joint = (DrvJoint){.emit = self->joint.emit, .data = self->joint.data};
    self->begun = FALSE;
    return TRUE;
}

static void encoder_free(DrvCoder *base)
{
    Encoder *self = (Encoder *)base;

    for (Lane *lane = self->lanes; lane < self->lanes + self->lane_count; lane++) {
        pthread_mutex_lock(&lane->mutex);
        lane->closing = TRUE;
        pthread_cond_signal(&lane->changed);
        pthread_mutex_unlock(&lane->mutex);
        g_clear_pointer(&lane->thread, drv_thread_join);
        g_byte_array_unref(lane->chunk.plain);
        g_byte_array_unref(lane->chunk.packed);
    }
    g_free(self);
}

DrvCoder *drv_encoder_new(const DrvCodec *codec, guint lanes, DrvEmit emit, gpointer data, GError **error)
{
    if (!drv_codec_check(codec, error))
        return NULL;
    guint count = MAX(lanes, 1);
    Encoder *self = g_malloc0(sizeof *self + count * sizeof(Lane));

    self->base = (DrvCoder){encoder_write, encoder_finish, encoder_free};
    self->ops = codec->ops;
    self->joint = (DrvJoint){.emit = emit, .data = data};
    self->lane_count = count;
    for (guint i = 0; i < count; i++)
        self->lanes[i] = (Lane){.ops = codec->ops, .chunk = {g_byte_array_new(), g_byte_array_new(), 0}};
    return &self->base;
}

gsize drv_encoder_memory(const DrvCodec *codec, guint lanes)
{
    return MAX(lanes, 1) * (codec->ops->chunk_size * 9 / 4 + codec->ops->pack_memory);
}
