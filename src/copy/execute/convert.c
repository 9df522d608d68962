/* Outputs that are compressed, decompressed or joined: source, checksum, decoder, encoder, destination, in one pass. */
#include "copy/plan/bulk/private.h"

#include "base/retry.h"
#include "base/units.h"
#include "copy/execute/content.h"
#include "copy/execute/stream.h"
#include "storage/metadata.h"

#define MARK 4 /* the length of a format's magic bytes */
#define MAX_LANES 64
#define USUAL_EXPANSION 32

typedef struct {
    DrvBulk *bulk;
    const DrvBulkRow *output;
    DrvPublication *publication;
    guint32 mode_limit;
    guint64 expansion; /* how far the compressed members are expected to grow */

    /* What the members will need. */
    guint64 most;
    gsize read_memory;
    gint64 mtime;
    char stamp[DRV_SOURCE_STAMP_SIZE];
    gboolean is_as_stored; /* the one member has the output's codec already */

    /* Of one attempt. */
    DrvStream *stream;
    DrvCoder *encoder;
    guint64 read;
    gboolean has_open_member;
    guint64 length; /* of the member's plain bytes, with their first and their last */
    guint8 head[MARK], tail[MARK];
} Conversion;

static gboolean size_up(const DrvBulkRow *member, gpointer data, G_GNUC_UNUSED GError **error)
{
    Conversion *self = data;
    const DrvCodec *codec = drv_bulk_decoder(self->bulk, member->path);

    self->is_as_stored = self->output->count == 1 && codec && codec == self->output->codec;
    self->most += member->entry.size * (codec && !self->is_as_stored ? self->expansion : 1);
    self->read_memory = MAX(self->read_memory, drv_content_memory(codec, member->entry.size));
    self->mtime = MAX(self->mtime, member->entry.mtime);
    if (self->output->count == 1 && self->bulk->run->spec->write.records_mtime)
        drv_source_stamp_format(self->stamp, &member->entry);
    return TRUE;
}

static gboolean on_plain(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    Conversion *self = data;
    gsize last = MIN(length, MARK);

    if (self->length < MARK)
        memcpy(self->head + self->length, bytes, MIN(length, MARK - self->length));
    memmove(self->tail, self->tail + last, MARK - last);
    memcpy(self->tail + MARK - last, bytes + length - last, last);
    self->length += length;
    return self->encoder ? drv_coder_write(self->encoder, bytes, length, error)
                         : drv_stream_write(bytes, length, self->stream, error);
}

/* The format of the member just read, if it is one whose files cannot be put end to end. */
static const char *unjoinable_format(const Conversion *self)
{
    if (self->length < (guint64)2 * MARK)
        return NULL;
    if (memcmp(self->head, "PAR", 3) == 0 && memcmp(self->tail, self->head, MARK) == 0)
        return "Parquet";
    if (memcmp(self->head, "ORC", 3) == 0 && memcmp(self->tail, "ORC", 3) == 0)
        return "ORC";
    return memcmp(self->head, "SEQ\6", MARK) == 0   ? "SequenceFile"
           : memcmp(self->head, "Obj\1", MARK) == 0 ? "Avro"
                                                    : NULL;
}

/* A member that a move cannot delete would be joined again by the next run. */
static gboolean check_member(const Conversion *self, const DrvContent *content, GError **error)
{
    const DrvBulkSpec *spec = self->bulk->spec;
    const char *format = self->output->count > 1 ? unjoinable_format(self) : NULL;

    if (format)
        return drv_fail(error, DRV_ERROR_FAILED, "it has the %s format, which does not survive joining", format);
    if (!drv_run_moves(self->bulk->run) || !spec->joins ||
        !(content->being_written || content->is_newer || content->unverified))
        return TRUE;
    return drv_fail(error, DRV_ERROR_FAILED, "it %s, so it could not be deleted afterwards",
                    content->being_written ? "is open for writing"
                    : content->is_newer    ? "has changed since it was listed"
                                           : "has no checksum to compare");
}

static gboolean read_member(const DrvBulkRow *member, gpointer data, GError **error)
{
    Conversion *self = data;
    DrvRun *run = self->bulk->run;
    DrvContent content = {.entry = &member->entry,
                          .codec = drv_bulk_decoder(self->bulk, member->path),
                          .only_checks = self->is_as_stored,
                          .emit = on_plain,
                          .data = self,
                          .rate = &run->io.rate,
                          .progress = &run->report->bytes_done};

    self->length = 0;
    gboolean ok = drv_content_read(&content, error) && check_member(self, &content, error);
    self->read += content.stored;
    if (!ok)
        return self->output->count > 1 && drv_prefix(error, "at %s%s: ", run->from->url, member->entry.path);
    DrvEntry as_read = member->entry;
    as_read.size = content.stored;
    self->publication->is_doubtful |= drv_run_note_doubts(run, &as_read, content.being_written, content.unverified);
    self->has_open_member |= content.being_written;
    return TRUE;
}

/* Several for each core, so that none runs dry while the caller waits for its turn to read. */
static guint count_lanes(const Conversion *self, const DrvCodec *codec)
{
    guint64 lanes = MIN(MIN(g_get_num_processors() * 4, MAX_LANES), self->most / (4 * DRV_MIB));

    return MAX(MIN(lanes, self->bulk->run->io.buffer_memory / 2 / drv_encoder_memory(codec, 1)), 1);
}

static gboolean convert(Conversion *self, gboolean *is_outgrown, GError **error)
{
    DrvRun *run = self->bulk->run;
    const DrvCodec *codec = self->is_as_stored ? NULL : self->output->codec;
    guint lanes = codec ? count_lanes(self, codec) : 0;
    DrvStreamSpec spec = {
        .path = self->output->path,
        .write = {.attributes = {.has_mtime = run->spec->write.records_mtime,
                                 .mtime = self->mtime,
                                 .mode_limit = self->mode_limit},
                  .part_size = run->spec->write.part_size,
                  .durable = run->spec->write.durable,
                  .resumable = drv_publication_is_deferred(self->publication),
                  .storage_class = run->spec->write.storage_class},
        .most = self->most + self->most / 4 + DRV_KIB,
        .overhead = self->read_memory + (codec ? drv_encoder_memory(codec, lanes) : 0),
    };
    memcpy(spec.write.source_stamp, self->stamp, sizeof self->stamp);
    g_autoptr(DrvStream) stream = self->stream = drv_stream_new(run, &spec, error);
    g_autoptr(DrvCoder) encoder = self->encoder =
        stream && codec ? drv_encoder_new(codec, lanes, drv_stream_write, stream, error) : NULL;

    if (!stream || (codec && !encoder))
        return FALSE;
    gboolean ok = drv_roster_each(self->bulk, self->output, read_member, self, error) &&
                  (!encoder || drv_coder_finish(encoder, error));
    *is_outgrown = drv_stream_is_outgrown(stream);
    if (self->has_open_member)
        drv_stream_forget_mtime(stream); /* so that the next run copies it again */
    g_autoptr(DrvPendingFile) pending = ok ? drv_stream_finish(stream, error) : NULL;
    return pending && drv_publish_or_defer(run, self->publication, self->output->path, pending, error);
}

/* That a store checks nothing shows only once something was written to it. */
static void note_unchecked(DrvRun *run, const DrvBulkRow *output, DrvPublication *publication)
{
    if (publication->is_doubtful || !(drv_storage_caps(run->to, run->destination_root) & DRV_CAP_UNCHECKED_WRITES))
        return;
    publication->is_doubtful = TRUE;
    run->report->files_unverified += output->count;
}

gboolean drv_bulk_convert(DrvBulk *self, const DrvBulkRow *output, guint32 mode_limit, DrvPublication *publication,
                          GError **error)
{
    DrvReport *report = self->run->report;
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = 3};

    for (guint64 expansion = USUAL_EXPANSION;;) {
        Conversion conversion = {self, output, publication, .mode_limit = mode_limit, .expansion = expansion};
        gboolean is_outgrown = FALSE;
        if (drv_roster_each(self, output, size_up, &conversion, error) && convert(&conversion, &is_outgrown, error)) {
            note_unchecked(self->run, output, publication);
            report->files_copied += output->count;
            report->bytes_copied += conversion.read;
            report->bytes_total += conversion.read - output->bytes;
            drv_run_note_action(self->run, "copy", output->path, DRV_ENTRY_FILE, conversion.read);
            return TRUE;
        }
        report->bytes_done -= conversion.read;
        if (is_outgrown && expansion < G_MAXUINT32) {
            expansion *= USUAL_EXPANSION;
            g_clear_error(error);
        } else if (!drv_retry_again(&retry, error)) {
            return FALSE;
        }
    }
}
