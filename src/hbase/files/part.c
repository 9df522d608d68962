#include "hbase/files/part.h"

#include "base/units.h"
#include "hbase/files/rolling_writer.h"

#define RECORD_BYTES (2 * DRV_MIB)
#define MAX_RECORD DRV_GIB /* HBase's default limit on a row */
#define STEP (32 * DRV_KIB)

struct DrvPartWriter {
    const DrvPartFormat *format;
    DrvRollingWriter *rolling;
    DrvSequenceWriter *sequence; /* NULL between files */
    GByteArray *key, *value;
};

DrvPartWriter *drv_part_writer_new(const DrvFolder *folder, guint number, const DrvPartFormat *format, GPtrArray *files)
{
    const DrvPartWriter self = {.format = format,
                                .rolling =
                                    drv_rolling_writer_new(folder, DRV_PART_PREFIX, number, format->file_size, files),
                                .key = g_byte_array_new(),
                                .value = g_byte_array_new()};

    return g_memdup2(&self, sizeof self);
}

void drv_part_writer_free(DrvPartWriter *self)
{
    g_clear_pointer(&self->sequence, drv_sequence_writer_free);
    drv_rolling_writer_free(self->rolling);
    g_byte_array_unref(self->key);
    g_byte_array_unref(self->value);
    g_free(self);
}

gboolean drv_part_writer_begin(DrvPartWriter *self, GError **error)
{
    const DrvSequenceHeader header = {DRV_EXPORT_KEY_CLASS, DRV_EXPORT_VALUE_CLASS, self->format->layout,
                                      self->format->codec};

    if (!self->sequence)
        self->sequence = drv_sequence_writer_new(&header, drv_rolling_writer_emit, self->rolling, error);
    return self->sequence != NULL;
}

static gboolean end_file(DrvPartWriter *self, GError **error)
{
    g_autoptr(DrvSequenceWriter) sequence = g_steal_pointer(&self->sequence);

    return !sequence || (drv_sequence_writer_flush(sequence, error) && drv_rolling_writer_roll(self->rolling, error));
}

gboolean drv_part_writer_finish(DrvPartWriter *self, GError **error)
{
    return end_file(self, error) && drv_rolling_writer_finish(self->rolling, error);
}

/* Takes some of the row's `*left` cells. */
static gboolean write_record(DrvPartWriter *self, DrvRow *row, guint64 *left, GError **error)
{
    guint64 room = self->format->record_cells ?: G_MAXUINT64;

    drv_export_record_begin(self->value);
    for (DrvCell cell; *left > 0 && room > 0 && self->value->len < RECORD_BYTES; --*left, room--) {
        if (!drv_row_next(row, &cell, error))
            return FALSE;
        if (self->format->drops_tags)
            cell.tags.length = 0;
        drv_export_record_add(self->value, &cell);
    }
    DrvSlice value = drv_export_record_end(self->value);
    return drv_sequence_writer_add(self->sequence, (DrvInput){self->key->data, self->key->len},
                                   (DrvInput){value.data, value.length}, error);
}

gboolean drv_part_writer_add(DrvPartWriter *self, DrvRow *row, GError **error)
{
    if (!drv_part_writer_begin(self, error))
        return FALSE;
    drv_rolling_writer_note_row(self->rolling, drv_row_key(row));
    drv_export_record_write_key(self->key, drv_row_key(row));
    drv_row_rewind(row);
    for (guint64 left = row->cells; left > 0;) {
        if (!write_record(self, row, &left, error))
            return FALSE;
    }
    return !drv_rolling_writer_is_full(self->rolling) || end_file(self, error);
}

struct DrvPartReader {
    DrvFileReader *file;
    DrvSequenceReader *sequence;
    gboolean is_export; /* the header has been checked */
    DrvCellOrder order;
    DrvCellVisit visit;
    gpointer data;
};

static gboolean expect_export(DrvPartReader *self, const DrvSequenceHeader *header, GError **error)
{
    self->is_export = self->is_export || (g_str_equal(header->key_class, DRV_EXPORT_KEY_CLASS) &&
                                          g_str_equal(header->value_class, DRV_EXPORT_VALUE_CLASS));
    return self->is_export || drv_fail(error, DRV_ERROR_MALFORMED, "it is no HBase export: it holds %s and %s",
                                       header->key_class, header->value_class);
}

static gboolean visit_record(const DrvSequenceHeader *header, DrvInput key, DrvInput value, gpointer data,
                             GError **error)
{
    DrvPartReader *self = data;

    return expect_export(self, header, error) &&
           drv_export_record_read((DrvSlice){key.bytes, key.length}, (DrvSlice){value.bytes, value.length}, self->order,
                                  self->visit, self->data, error);
}

DrvPartReader *drv_part_reader_open(const DrvFolder *folder, const DrvFile *file, DrvReadBuffers buffers,
                                    DrvCellOrder order, DrvCellVisit visit, gpointer data, GError **error)
{
    DrvFileReader *reader = drv_file_reader_open(folder, file, buffers, error);

    if (!reader)
        return NULL;
    DrvPartReader *self = g_new(DrvPartReader, 1);
    *self = (DrvPartReader){reader, drv_sequence_reader_new(MAX_RECORD, visit_record, self), FALSE, order, visit, data};
    return self;
}

void drv_part_reader_free(DrvPartReader *self)
{
    drv_sequence_reader_free(self->sequence);
    drv_file_reader_free(self->file);
    g_free(self);
}

gboolean drv_part_reader_step(DrvPartReader *self, gsize *consumed, GError **error)
{
    DrvSlice bytes = {0};

    if (!drv_file_reader_next(self->file, STEP, &bytes, error))
        return FALSE;
    *consumed = bytes.length;
    if (bytes.length > 0)
        return drv_sequence_reader_feed(self->sequence, bytes.data, bytes.length, error);
    return drv_sequence_reader_finish(self->sequence, error) &&
           expect_export(self, drv_sequence_reader_header(self->sequence), error);
}
