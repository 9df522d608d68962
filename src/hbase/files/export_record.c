#include "hbase/files/export_record.h"

#include "base/bytes.h"
#include "base/error.h"

#define MAX_VARINT 10

enum { NUMBER = 0, FIXED_64 = 1, BYTES = 2, FIXED_32 = 5 };
enum { RESULT_CELL = 1 };
enum { CELL_ROW = 1, CELL_FAMILY, CELL_QUALIFIER, CELL_TIMESTAMP, CELL_TYPE, CELL_VALUE, CELL_TAGS };

void drv_export_record_write_key(GByteArray *out, DrvSlice row)
{
    drv_store_be32(g_byte_array_set_size(out, 4)->data, row.length);
    g_byte_array_append(out, row.data, row.length);
}

static gsize varint_size(guint64 number)
{
    return (g_bit_storage(number) + 6) / 7;
}

static guint8 *put_varint(guint8 *at, guint64 number)
{
    for (; number > 127; number >>= 7)
        *at++ = (number & 127) | 128;
    *at = number;
    return at + 1;
}

static guint8 *put_field(guint8 *at, guint field, guint kind, guint64 number)
{
    return put_varint(put_varint(at, field << 3 | kind), number);
}

static guint8 *put_bytes(guint8 *at, guint field, DrvSlice bytes)
{
    at = put_field(at, field, BYTES, bytes.length);
    return bytes.length > 0 ? mempcpy(at, bytes.data, bytes.length) : at;
}

static gsize bytes_size(gsize length)
{
    return 1 + varint_size(length) + length;
}

/* Leaves room for the length, which stands first but is known last. */
void drv_export_record_begin(GByteArray *out)
{
    g_byte_array_set_size(out, MAX_VARINT);
}

void drv_export_record_add(GByteArray *out, const DrvCell *cell)
{
    gsize size = bytes_size(cell->row.length) + bytes_size(cell->family.length) + bytes_size(cell->qualifier.length) +
                 1 + varint_size(cell->timestamp) + 1 + varint_size(cell->type) + bytes_size(cell->value.length) +
                 (cell->tags.length > 0 ? bytes_size(cell->tags.length) : 0);

    g_byte_array_set_size(out, out->len + bytes_size(size));
    guint8 *at = put_field(out->data + out->len - bytes_size(size), RESULT_CELL, BYTES, size);
    at = put_bytes(at, CELL_ROW, cell->row);
    at = put_bytes(at, CELL_FAMILY, cell->family);
    at = put_bytes(at, CELL_QUALIFIER, cell->qualifier);
    at = put_field(at, CELL_TIMESTAMP, NUMBER, cell->timestamp);
    at = put_field(at, CELL_TYPE, NUMBER, cell->type);
    at = put_bytes(at, CELL_VALUE, cell->value);
    if (cell->tags.length > 0)
        put_bytes(at, CELL_TAGS, cell->tags);
}

DrvSlice drv_export_record_end(GByteArray *out)
{
    gsize length = out->len - MAX_VARINT, prefix = varint_size(length);

    put_varint(out->data + MAX_VARINT - prefix, length);
    return (DrvSlice){out->data + MAX_VARINT - prefix, prefix + length};
}

static gboolean take_varint(DrvSlice *rest, guint64 *number)
{
    guint64 byte = 128;

    *number = 0;
    for (int i = 0; i < MAX_VARINT && byte >= 128 && drv_slice_take_number(rest, 1, &byte); i++)
        *number |= (byte & 127) << 7 * i;
    return byte < 128;
}

typedef struct {
    guint64 id, kind, number;
    DrvSlice bytes;
} Field;

static gboolean take_field(DrvSlice *rest, Field *field)
{
    guint64 tag = 0;

    if (!take_varint(rest, &tag) || tag >> 3 == 0)
        return FALSE;
    *field = (Field){.id = tag >> 3, .kind = tag & 7};
    if (field->kind == FIXED_64 || field->kind == FIXED_32)
        return drv_slice_take(rest, field->kind == FIXED_64 ? 8 : 4, &field->bytes);
    return take_varint(rest, &field->number) &&
           (field->kind == NUMBER || (field->kind == BYTES && drv_slice_take(rest, field->number, &field->bytes)));
}

static gboolean parse_cell(DrvSlice message, DrvCell *cell)
{
    DrvSlice *const slices[] = {[CELL_ROW] = &cell->row,
                                [CELL_FAMILY] = &cell->family,
                                [CELL_QUALIFIER] = &cell->qualifier,
                                [CELL_VALUE] = &cell->value,
                                [CELL_TAGS] = &cell->tags};

    *cell = (DrvCell){0};
    for (Field field; message.length > 0;) {
        if (!take_field(&message, &field))
            return FALSE;
        if (field.id > CELL_TAGS)
            continue;
        if (field.kind != (slices[field.id] ? BYTES : NUMBER))
            return FALSE;
        if (slices[field.id])
            *slices[field.id] = field.bytes;
        else
            *(field.id == CELL_TYPE ? &cell->type : &cell->timestamp) = field.number;
    }
    return drv_cell_is_valid(cell);
}

/* Moves past one field of a Result. It leaves the cell's type 0 for a field that is no cell. */
static gboolean take_from_result(DrvCell *cell, DrvSlice *rest)
{
    Field field;

    cell->type = 0;
    return take_field(rest, &field) &&
           (field.id != RESULT_CELL || (field.kind == BYTES && parse_cell(field.bytes, cell)));
}

typedef struct {
    DrvSlice row, cells;
    gboolean (*take)(DrvCell *cell, DrvSlice *rest);
    DrvCellOrder order;
    gboolean has_markers; /* that are left for a second pass */
    DrvCellVisit visit;
    gpointer data;
} Record;

static gboolean visit_cells(Record *self, gboolean wants_markers, GError **error)
{
    DrvCell cell;

    for (DrvSlice rest = self->cells; rest.length > 0;) {
        if (!self->take(&cell, &rest) || (cell.type != 0 && !drv_slice_equal(cell.row, self->row))) {
            g_autofree char *row = drv_key_describe(self->row);
            return drv_fail(error, DRV_ERROR_MALFORMED, "row %s has a damaged cell", row);
        }
        gboolean is_marker = cell.type > DRV_CELL_PUT && self->order == DRV_CELLS_PUTS_FIRST;
        self->has_markers |= is_marker;
        if (cell.type != 0 && is_marker == wants_markers && !self->visit(&cell, self->data, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_export_record_read(DrvSlice key, DrvSlice value, DrvCellOrder order, DrvCellVisit visit, gpointer data,
                                GError **error)
{
    Record self = {.row = key, .cells = value, .take = drv_cell_take, .order = order, .visit = visit, .data = data};
    guint64 length = 0;

    if (!drv_slice_take_number(&self.row, 4, &length) || length != self.row.length)
        return drv_fail(error, DRV_ERROR_MALFORMED, "a record has a damaged key");
    /* 0.94 starts with a length of four bytes. Read as one, a varint and what follows it can never fit. */
    if (!drv_slice_take_number(&self.cells, 4, &length) || length != self.cells.length) {
        self.cells = value;
        self.take = take_from_result;
        if (!take_varint(&self.cells, &length) || length != self.cells.length)
            return drv_fail(error, DRV_ERROR_MALFORMED, "a record has a damaged length");
    }
    return visit_cells(&self, FALSE, error) && (!self.has_markers || visit_cells(&self, TRUE, error));
}
