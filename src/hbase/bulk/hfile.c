#include "hbase/bulk/hfile.h"

#include "backup/calendar.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "hadoop/writable.h"
#include "hbase/bulk/bulk.pb-c.h"
#include "hbase/client/schema.h"

#define DATA_MAGIC "DATABLK*"
#define INDEX_MAGIC "IDXROOT2"
#define INFO_MAGIC "FILEINF2"
#define TRAILER_MAGIC "TRABLK\"$"
#define MAGIC_SIZE 8
#define HEADER_SIZE 33
#define TRAILER_SIZE 4096
#define VERSION 0x03000003 /* the minor and the major one */
#define CHECKSUM_CRC32C 2
#define CHECKSUM_CHUNK 16384
#define NO_CODEC 2
#define NO_BLOCK G_MAXUINT64
#define COMPARATOR "org.apache.hadoop.hbase.KeyValue$KVComparator"
#define MAX_BLOCK (DRV_GIB + 64 * DRV_MIB) /* the largest cell, after a full block */

DrvHfileFormat drv_hfile_format_of(json_t *family)
{
    static const struct {
        const char *setting, *codec;
        guint32 number;
    } known[] = {{"GZ", "gzip", 1}, {"SNAPPY", "snappy", 3}};
    guint64 block_size = g_ascii_strtoull(drv_schema_get(family, "BLOCKSIZE") ?: "65536", NULL, 10);
    DrvHfileFormat format = {NULL, NO_CODEC, CLAMP(block_size, 8 * DRV_KIB, DRV_MIB)};

    for (gsize i = 0; i < G_N_ELEMENTS(known); i++) {
        const DrvCodec *codec = drv_codec_by_name(known[i].codec);
        if (g_ascii_strcasecmp(drv_schema_get(family, "COMPRESSION") ?: "", known[i].setting) == 0 &&
            drv_codec_check(codec, NULL))
            format = (DrvHfileFormat){codec, known[i].number, format.block_size};
    }
    return format;
}

struct DrvHfileWriter {
    DrvHfileFormat format;
    DrvEmit emit;
    gpointer data;
    DrvCoder *encoder;

    GByteArray *block;     /* the cells of the next data block */
    GByteArray *stored;    /* a block as it is written */
    GByteArray *index;     /* an entry for each data block so far */
    GByteArray *last_cell; /* without its value, as a block of cell.h */
    DrvCell last;

    guint64 offset, last_data_block, blocks, plain_bytes;
    guint64 cells, key_bytes, value_bytes, longest_tags;
    gint64 oldest, newest, oldest_put;
};

DrvHfileWriter *drv_hfile_writer_new(DrvHfileFormat format, DrvEmit emit, gpointer data, GError **error)
{
    g_autoptr(DrvHfileWriter) self =
        DRV_NEW(DrvHfileWriter, format, emit, data, .block = g_byte_array_new(), .stored = g_byte_array_new(),
                .index = g_byte_array_new(), .last_cell = g_byte_array_new(), .last_data_block = NO_BLOCK,
                .oldest = G_MAXINT64, .oldest_put = G_MAXINT64);

    self->encoder = format.codec ? drv_encoder_new(format.codec, 1, drv_emit_to_array, self->stored, error) : NULL;
    return !format.codec || self->encoder ? g_steal_pointer(&self) : NULL;
}

void drv_hfile_writer_free(DrvHfileWriter *self)
{
    g_clear_pointer(&self->encoder, drv_coder_free);
    g_byte_array_unref(self->block);
    g_byte_array_unref(self->stored);
    g_byte_array_unref(self->index);
    g_byte_array_unref(self->last_cell);
    g_free(self);
}

static gsize checksum_bytes(gsize length)
{
    return 4 * drv_divide_up(length, CHECKSUM_CHUNK);
}

static gboolean append_contents(DrvHfileWriter *self, const GByteArray *plain, GError **error)
{
    if (!self->encoder) {
        g_byte_array_append(self->stored, plain->data, plain->len);
        return TRUE;
    }
    return (plain->len == 0 || drv_coder_write(self->encoder, plain->data, plain->len, error)) &&
           drv_coder_finish(self->encoder, error);
}

/* `previous` is the offset of the last block of its type. */
static gboolean write_block(DrvHfileWriter *self, const char *magic, guint64 previous, const GByteArray *plain,
                            GError **error)
{
    g_autoptr(GByteArray) header = g_byte_array_sized_new(HEADER_SIZE);
    GByteArray *stored = g_byte_array_set_size(self->stored, HEADER_SIZE);

    if (!append_contents(self, plain, error))
        return FALSE;
    guint summed = stored->len;
    g_byte_array_set_size(stored, summed + checksum_bytes(summed));
    g_byte_array_append(header, (const guint8 *)magic, MAGIC_SIZE);
    drv_append_be(header, 4, stored->len - HEADER_SIZE);
    drv_append_be(header, 4, plain->len);
    drv_append_be(header, 8, previous);
    drv_append_be(header, 1, CHECKSUM_CRC32C);
    drv_append_be(header, 4, CHECKSUM_CHUNK);
    drv_append_be(header, 4, summed);
    memcpy(stored->data, header->data, HEADER_SIZE);
    drv_crc_sum_chunks(DRV_CRC32C, stored->data, summed, CHECKSUM_CHUNK, stored->data + summed);
    self->offset += stored->len;
    self->plain_bytes += HEADER_SIZE + plain->len;
    return self->emit(stored->data, stored->len, self->data, error);
}

/* A cell starts with the lengths of its key and its value. */
static DrvSlice key_at(const guint8 *cell)
{
    return (DrvSlice){cell + 8, drv_load_be32(cell)};
}

static gboolean end_data_block(DrvHfileWriter *self, GError **error)
{
    guint64 offset = self->offset;
    DrvSlice first = key_at(self->block->data);

    if (!write_block(self, DATA_MAGIC, self->last_data_block, self->block, error))
        return FALSE;
    drv_append_be(self->index, 8, offset);
    drv_append_be(self->index, 4, self->offset - offset);
    drv_writable_put_vlong(self->index, (gint64)first.length);
    g_byte_array_append(self->index, first.data, first.length);
    g_byte_array_set_size(self->block, 0);
    self->last_data_block = offset;
    self->blocks++;
    return TRUE;
}

static void note_cell(DrvHfileWriter *self, const DrvCell *cell, DrvSlice key)
{
    self->cells++;
    self->key_bytes += key.length;
    self->value_bytes += cell->value.length;
    self->longest_tags = MAX(self->longest_tags, cell->tags.length);
    self->oldest = MIN(self->oldest, (gint64)cell->timestamp);
    self->newest = MAX(self->newest, (gint64)cell->timestamp);
    if (cell->type == DRV_CELL_PUT)
        self->oldest_put = MIN(self->oldest_put, (gint64)cell->timestamp);
}

/* A cell is as in a block of cell.h, but without the length in front, and with that of its tags even if it has none. */
gboolean drv_hfile_writer_add(DrvHfileWriter *self, const DrvCell *cell, GError **error)
{
    DrvCell key_only = *cell;

    if (self->block->len >= self->format.block_size && !end_data_block(self, error))
        return FALSE;
    key_only.value.length = key_only.tags.length = 0;
    drv_cell_append(&key_only, 0, g_byte_array_set_size(self->last_cell, 0));
    drv_cell_take(&self->last, &(DrvSlice){self->last_cell->data, self->last_cell->len});

    DrvSlice key = key_at(self->last_cell->data + 4);
    drv_append_be(self->block, 8, (guint64)key.length << 32 | cell->value.length);
    g_byte_array_append(self->block, key.data, key.length);
    g_byte_array_append(self->block, cell->value.data, cell->value.length);
    drv_append_be(self->block, 2, cell->tags.length);
    g_byte_array_append(self->block, cell->tags.data, cell->tags.length);
    note_cell(self, cell, key);
    return TRUE;
}

const DrvCell *drv_hfile_writer_last(const DrvHfileWriter *self)
{
    return &self->last;
}

static gboolean write_file_info(DrvHfileWriter *self, GError **error)
{
    const guint64 now = drv_now_ms();
    const guint64 times[] = {GUINT64_TO_BE(now), GUINT64_TO_BE(self->oldest), GUINT64_TO_BE(self->newest),
                             GUINT64_TO_BE(self->oldest_put)};
    const guint32 lengths[] = {GUINT32_TO_BE(self->key_bytes / self->cells),
                               GUINT32_TO_BE(self->value_bytes / self->cells), GUINT32_TO_BE(self->longest_tags)};
    const DrvSlice last_key = key_at(self->last_cell->data + 4);
    const struct {
        const char *name;
        const void *value;
        gsize size;
    } facts[] = {
        {"BULKLOAD_TIMESTAMP", &times[0], 8},
        {"EARLIEST_PUT_TS", &times[3], 8},
        {"TIMERANGE", &times[1], 16},
        {"hfile.AVG_KEY_LEN", &lengths[0], 4},
        {"hfile.AVG_VALUE_LEN", &lengths[1], 4},
        {"hfile.CREATE_TIME_TS", &times[0], 8},
        {"hfile.LASTKEY", last_key.data, last_key.length},
        {"hfile.MAX_TAGS_LEN", &lengths[2], 4},
        {"hfile.TAGS_COMPRESSED", "", 1},
    };
    Hbase__BytesBytesPair pairs[G_N_ELEMENTS(facts)], *list[G_N_ELEMENTS(facts)];
    const Hbase__FileInfoProto info = {DRV_MESSAGE(hbase__file_info_proto), G_N_ELEMENTS(facts), list};
    g_autoptr(GByteArray) plain = g_byte_array_append(g_byte_array_new(), (const guint8 *)"PBUF", 4);

    for (gsize i = 0; i < G_N_ELEMENTS(facts); i++) {
        pairs[i] = (Hbase__BytesBytesPair){DRV_MESSAGE(hbase__bytes_bytes_pair),
                                           drv_slice_to_field(drv_slice_of_text(facts[i].name)), TRUE,
                                           drv_slice_to_field((DrvSlice){facts[i].value, facts[i].size})};
        list[i] = &pairs[i];
    }
    drv_message_append(plain, &info);
    return write_block(self, INFO_MAGIC, NO_BLOCK, plain, error);
}

static gboolean write_trailer(const DrvHfileWriter *self, guint64 index_offset, guint64 info_offset, GError **error)
{
    const Hbase__FileTrailerProto trailer = {DRV_MESSAGE(hbase__file_trailer_proto),
                                             .file_info_offset = info_offset,
                                             .load_on_open_data_offset = index_offset,
                                             .uncompressed_data_index_size = self->index->len,
                                             .total_uncompressed_bytes = self->plain_bytes + TRAILER_SIZE,
                                             .data_index_count = self->blocks,
                                             .entry_count = self->cells,
                                             .num_data_index_levels = 1,
                                             .last_data_block_offset = self->last_data_block,
                                             .comparator_class_name = COMPARATOR,
                                             .compression_codec = self->format.codec_number};
    g_autoptr(GByteArray) start = g_byte_array_append(g_byte_array_new(), (const guint8 *)TRAILER_MAGIC, MAGIC_SIZE);
    guint8 bytes[TRAILER_SIZE] = {0};

    drv_message_append(start, &trailer);
    memcpy(bytes, start->data, start->len);
    drv_store_be32(bytes + TRAILER_SIZE - 4, VERSION);
    return self->emit(bytes, sizeof bytes, self->data, error);
}

gboolean drv_hfile_writer_finish(DrvHfileWriter *self, GError **error)
{
    if (!end_data_block(self, error))
        return FALSE;

    /* The second index is of meta blocks, of which there are none. */
    guint64 index_offset = self->offset;
    if (!write_block(self, INDEX_MAGIC, NO_BLOCK, self->index, error) ||
        !write_block(self, INDEX_MAGIC, index_offset, self->block, error))
        return FALSE;
    guint64 info_offset = self->offset;
    return write_file_info(self, error) && write_trailer(self, index_offset, info_offset, error);
}

struct DrvHfileReader {
    DrvHfileFormat format;
    DrvHfileVisit visit;
    gpointer data;
    GByteArray *stored, *plain; /* the block at hand */
    GByteArray *cell;           /* as a block of cell.h */
    gsize plain_size;
    gboolean has_ended; /* the data blocks have */
};

DrvHfileReader *drv_hfile_reader_new(DrvHfileFormat format, DrvHfileVisit visit, gpointer data)
{
    return DRV_NEW(DrvHfileReader, format, visit, data, g_byte_array_new(), g_byte_array_new(),
                   .cell = g_byte_array_new());
}

void drv_hfile_reader_free(DrvHfileReader *self)
{
    g_byte_array_unref(self->stored);
    g_byte_array_unref(self->plain);
    g_byte_array_unref(self->cell);
    g_free(self);
}

static gboolean fail_damaged(GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "the HFile is damaged");
}

static gboolean add_plain(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    DrvHfileReader *self = data;

    if (length > self->plain_size - self->plain->len)
        return fail_damaged(error);
    g_byte_array_append(self->plain, bytes, length);
    return TRUE;
}

static gboolean expand(DrvHfileReader *self, DrvSlice contents, GError **error)
{
    g_byte_array_set_size(self->plain, 0);
    if (!self->format.codec)
        return add_plain(contents.data, contents.length, self, error);

    g_autoptr(DrvCoder) decoder = drv_decoder_new(self->format.codec, add_plain, self, error);
    return decoder && drv_coder_write(decoder, contents.data, contents.length, error) &&
           drv_coder_finish(decoder, error);
}

static gboolean take_cell(DrvHfileReader *self, DrvSlice *rest, DrvCell *cell)
{
    const guint8 *start = rest->data;
    guint64 lengths = 0, tags = 0;
    DrvSlice passed;

    if (!drv_slice_take_number(rest, 8, &lengths) ||
        !drv_slice_take(rest, (lengths >> 32) + (lengths & G_MAXUINT32), &passed))
        return FALSE;
    if (!drv_slice_take_number(rest, 2, &tags) || !drv_slice_take(rest, tags, &passed))
        return FALSE;
    drv_append_counted(g_byte_array_set_size(self->cell, 0), start, rest->data - start);
    return drv_cell_take(cell, &(DrvSlice){self->cell->data, self->cell->len});
}

static gboolean read_block(DrvHfileReader *self, GError **error)
{
    const guint8 *block = self->stored->data;
    gsize summed = drv_load_be32(block + HEADER_SIZE - 4);

    if (summed < HEADER_SIZE || summed + checksum_bytes(summed) != self->stored->len)
        return fail_damaged(error);
    if (!drv_crc_check_chunks(DRV_CRC32C, block, summed, CHECKSUM_CHUNK, block + summed))
        return drv_fail(error, DRV_ERROR_CHECKSUM, "a block of the HFile has the wrong checksum");
    self->plain_size = MIN(drv_load_be32(block + MAGIC_SIZE + 4), MAX_BLOCK);
    if (!expand(self, (DrvSlice){block + HEADER_SIZE, summed - HEADER_SIZE}, error))
        return FALSE;
    if (self->plain->len != self->plain_size)
        return fail_damaged(error);
    for (DrvSlice rest = drv_slice_of_array(self->plain); rest.length > 0;) {
        DrvCell cell;
        if (!take_cell(self, &rest, &cell))
            return fail_damaged(error);
        if (!self->visit(&cell, self->data, error))
            return FALSE;
    }
    g_byte_array_set_size(self->stored, 0);
    return TRUE;
}

/* Whether the block at hand has that many bytes by now. */
static gboolean gather(DrvHfileReader *self, DrvSlice *bytes, gsize length)
{
    DrvSlice taken = {0};

    drv_slice_take(bytes, MIN(bytes->length, length - MIN(length, self->stored->len)), &taken);
    g_byte_array_append(self->stored, taken.data, taken.length);
    return self->stored->len >= length;
}

gboolean drv_hfile_reader_feed(DrvHfileReader *self, DrvSlice bytes, GError **error)
{
    while (!self->has_ended && gather(self, &bytes, HEADER_SIZE)) {
        gsize size = drv_load_be32(self->stored->data + MAGIC_SIZE);

        self->has_ended = memcmp(self->stored->data, INDEX_MAGIC, MAGIC_SIZE) == 0;
        if (self->has_ended)
            break;
        if (memcmp(self->stored->data, DATA_MAGIC, MAGIC_SIZE) != 0 || size > MAX_BLOCK)
            return fail_damaged(error);
        if (!gather(self, &bytes, HEADER_SIZE + size))
            break;
        if (!read_block(self, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_hfile_reader_finish(const DrvHfileReader *self, GError **error)
{
    return self->has_ended || drv_fail(error, DRV_ERROR_MALFORMED, "the HFile is cut off");
}
