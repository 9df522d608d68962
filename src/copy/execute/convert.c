#include "copy/execute/convert.h"

#include "base/retry.h"
#include "base/units.h"
#include "copy/execute/content.h"
#include "copy/execute/stream.h"
#include "copy/findings.h"
#include "storage/metadata.h"

#define MARK 4 /* the length of a format's magic bytes */
#define MAX_LANES 64
#define USUAL_EXPANSION 32

typedef struct {
    DrvRun *run;
    const DrvAction *action;
    DrvPublication *publication;
    DrvAttributes attributes;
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

static gboolean measure(G_GNUC_UNUSED const char *path, const DrvEntry *member, gpointer data,
                        G_GNUC_UNUSED GError **error)
{
    Conversion *self = data;
    const DrvCodec *codec = drv_codec_by_suffix(member->path, NULL);

    self->is_as_stored = drv_action_count(self->action) == 1 && codec && codec == self->action->origin.codec;
    self->most += member->size * (codec && !self->is_as_stored ? self->expansion : 1);
    self->read_memory = MAX(self->read_memory, drv_content_memory(codec, member->size));
    self->mtime = MAX(self->mtime, member->mtime);
    if (drv_action_count(self->action) == 1 && self->run->spec->write.records_mtime)
        drv_source_stamp_format(self->stamp, member);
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
    gboolean is_doubtful = content->being_written || content->is_newer || content->unverified;
    const char *format = drv_action_count(self->action) > 1 ? unjoinable_format(self) : NULL;

    if (format)
        return drv_fail(error, DRV_ERROR_FAILED, "it has the %s format, which does not survive joining", format);
    if (!is_doubtful || !drv_run_moves(self->run) || self->action->origin.conversion != DRV_JOINED)
        return TRUE;
    return drv_fail(error, DRV_ERROR_FAILED, "it %s, so it could not be deleted afterwards",
                    content->being_written ? "is open for writing"
                    : content->is_newer    ? "has changed since it was listed"
                                           : "has no checksum to compare");
}

static gboolean read_member(G_GNUC_UNUSED const char *path, const DrvEntry *member, gpointer data, GError **error)
{
    Conversion *self = data;
    DrvRun *run = self->run;
    DrvContent content = {.entry = member,
                          .codec = drv_codec_by_suffix(member->path, NULL),
                          .only_checks = self->is_as_stored,
                          .emit = on_plain,
                          .data = self,
                          .rate = &run->io.rate,
                          .progress = &run->report->bytes_done};

    self->length = 0;
    gboolean ok = drv_content_read(&content, error) && check_member(self, &content, error);
    self->read += content.stored;
    if (!ok)
        return drv_action_count(self->action) > 1 && drv_prefix(error, "at %s%s: ", member->storage->url, member->path);
    DrvEntry as_read = *member;
    as_read.size = content.stored;
    self->publication->is_doubtful |= drv_run_note_doubts(run, &as_read, content.being_written, content.unverified);
    self->has_open_member |= content.being_written;
    return TRUE;
}

/* Several for each core, so that none runs dry while the caller waits for its turn to read. */
static guint count_lanes(const Conversion *self, const DrvCodec *codec)
{
    guint64 lanes = MIN(MIN(g_get_num_processors() * 4, MAX_LANES), self->most / (4 * DRV_MIB));

    return MAX(MIN(lanes, self->run->io.buffer_memory / 2 / drv_encoder_memory(codec, 1)), 1);
}

static gboolean convert(Conversion *self, gboolean *is_outgrown, GError **error)
{
    DrvRun *run = self->run;
    const DrvCodec *codec = self->is_as_stored ? NULL : self->action->origin.codec;
    guint lanes = codec ? count_lanes(self, codec) : 0;
    DrvStreamSpec spec = {
        .path = self->action->path,
        .write = {.attributes = self->attributes,
                  .part_size = run->spec->write.part_size,
                  .durable = run->spec->write.durable,
                  .resumable = drv_publication_is_deferred(self->publication),
                  .storage_class = run->spec->write.storage_class},
        .most = self->most + self->most / 4 + DRV_KIB,
        .overhead = self->read_memory + (codec ? drv_encoder_memory(codec, lanes) : 0),
    };
    if (!self->attributes.has_mtime) {
        spec.write.attributes.has_mtime = run->spec->write.records_mtime;
        spec.write.attributes.mtime = self->mtime;
    }
    memcpy(spec.write.source_stamp, self->stamp, sizeof self->stamp);
    g_autoptr(DrvStream) stream = self->stream = drv_stream_new(run, &spec, error);
    g_autoptr(DrvCoder) encoder = self->encoder =
        stream && codec ? drv_encoder_new(codec, lanes, drv_stream_write, stream, error) : NULL;

    if (!stream || (codec && !encoder))
        return FALSE;
    gboolean ok = drv_action_each_source(self->action, read_member, self, error) &&
                  (!encoder || drv_coder_finish(encoder, error));
    *is_outgrown = drv_stream_is_outgrown(stream);
    if (self->has_open_member)
        drv_stream_forget_mtime(stream); /* so that the next run copies it again */
    g_autoptr(DrvPendingFile) pending = ok ? drv_stream_finish(stream, error) : NULL;
    self->publication->size = drv_stream_length(stream);
    self->publication->is_open = self->has_open_member;
    self->publication->has_crc = pending != NULL;
    self->publication->crc = pending ? drv_pending_file_writer(pending)->crc : 0;
    return pending && drv_publish_or_defer(run, self->publication, self->action->path, pending, error);
}

/* That a store checks nothing shows only once something was written to it. */
static void note_unchecked(DrvRun *run, const DrvAction *action, DrvPublication *publication)
{
    if (publication->is_doubtful || !drv_run_destination_can(run, DRV_CAP_UNCHECKED_WRITES))
        return;
    publication->is_doubtful = TRUE;
    run->report->files_unverified += drv_action_count(action);
}

gboolean drv_convert(DrvRun *run, const DrvAction *action, const DrvAttributes *attributes, DrvPublication *publication,
                     GError **error)
{
    DrvReport *report = run->report;
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = 3};

    for (guint64 expansion = USUAL_EXPANSION;;) {
        Conversion conversion = {run, action, publication, *attributes, .expansion = expansion};
        gboolean is_outgrown = FALSE;
        if (drv_action_each_source(action, measure, &conversion, error) && convert(&conversion, &is_outgrown, error)) {
            note_unchecked(run, action, publication);
            report->files_copied += drv_action_count(action);
            report->bytes_copied += conversion.read;
            report->bytes_total += conversion.read - drv_action_bytes(action);
            drv_run_note_action(run, "copy", action->path, DRV_ENTRY_FILE, conversion.read);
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
