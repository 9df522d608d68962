#include "hbase/client/cell.h"

#define KEY_OVERHEAD (2 + 1 + 8 + 1) /* the lengths of the row and the family, the timestamp and the type */
#define MAX_CELL (1 << 30)

static gboolean take_counted(DrvSlice *rest, gsize width, DrvSlice *taken)
{
    guint64 length = 0;

    return drv_slice_take_number(rest, width, &length) && drv_slice_take(rest, length, taken);
}

/* A tag is its type and then its data. */
static gboolean take_tag(DrvSlice *tags, DrvSlice *tag)
{
    return take_counted(tags, 2, tag) && tag->length > 0;
}

static gboolean is_among(DrvSlice tag, guint types)
{
    return tag.data[0] < 32 && (types >> tag.data[0] & 1);
}

gboolean drv_cell_is_valid(const DrvCell *self)
{
    for (DrvSlice tags = self->tags, tag; tags.length > 0;) {
        if (!take_tag(&tags, &tag))
            return FALSE;
    }
    gboolean is_marker =
        self->type >= DRV_CELL_DELETE_VERSION && self->type <= DRV_CELL_DELETE_FAMILY && self->type % 2 == 0;
    gboolean has_key = self->row.length > 0 && self->row.length <= DRV_MAX_ROW_KEY && self->family.length <= G_MAXINT8;
    gboolean fits = self->tags.length <= G_MAXUINT16 && self->qualifier.length + self->value.length <= MAX_CELL;
    return (self->type == DRV_CELL_PUT || is_marker) && has_key && fits;
}

/* The qualifier has no length of its own: it is what the timestamp and the type leave. */
static gboolean parse_key(DrvCell *self, DrvSlice key)
{
    if (!take_counted(&key, 2, &self->row) || !take_counted(&key, 1, &self->family) || key.length < 8 + 1)
        return FALSE;
    drv_slice_take(&key, key.length - 8 - 1, &self->qualifier);
    return drv_slice_take_number(&key, 8, &self->timestamp) && drv_slice_take_number(&key, 1, &self->type);
}

gboolean drv_cell_take(DrvCell *self, DrvSlice *block)
{
    DrvSlice rest, key;
    guint64 key_length = 0, value_length = 0;

    self->tags = (DrvSlice){0};
    if (!take_counted(block, 4, &rest) || !drv_slice_take_number(&rest, 4, &key_length) ||
        !drv_slice_take_number(&rest, 4, &value_length))
        return FALSE;
    if (!drv_slice_take(&rest, key_length, &key) || !drv_slice_take(&rest, value_length, &self->value))
        return FALSE;
    gboolean has_valid_tags = rest.length == 0 || (take_counted(&rest, 2, &self->tags) && rest.length == 0);
    return has_valid_tags && parse_key(self, key) && drv_cell_is_valid(self);
}

static guint8 *put_number(guint8 *at, gsize width, guint64 number)
{
    for (gsize i = width; i-- > 0; number >>= 8)
        at[i] = number & 255;
    return at + width;
}

static guint8 *put_slice(guint8 *at, DrvSlice slice)
{
    return slice.length > 0 ? mempcpy(at, slice.data, slice.length) : at;
}

void drv_cell_append(const DrvCell *self, guint dropped, GByteArray *block)
{
    gsize key_length = KEY_OVERHEAD + self->row.length + self->family.length + self->qualifier.length, tags_length = 0;

    for (DrvSlice tags = self->tags, tag; take_tag(&tags, &tag);)
        tags_length += is_among(tag, dropped) ? 0 : 2 + tag.length;
    gsize length = 8 + key_length + self->value.length + (tags_length ? 2 + tags_length : 0);
    g_byte_array_set_size(block, block->len + 4 + length);

    guint8 *at = put_number(block->data + block->len - 4 - length, 4, length);
    at = put_number(put_number(at, 4, key_length), 4, self->value.length);
    at = put_slice(put_number(at, 2, self->row.length), self->row);
    at = put_slice(put_number(at, 1, self->family.length), self->family);
    at = put_number(put_number(put_slice(at, self->qualifier), 8, self->timestamp), 1, self->type);
    at = put_number(put_slice(at, self->value), tags_length ? 2 : 0, tags_length);
    for (DrvSlice tags = self->tags, tag; take_tag(&tags, &tag);) {
        if (!is_among(tag, dropped))
            at = put_slice(put_number(at, 2, tag.length), tag);
    }
}

guint64 drv_cell_ttl(const DrvCell *self)
{
    guint64 ttl = G_MAXUINT64;

    for (DrvSlice tags = self->tags, tag; take_tag(&tags, &tag);) {
        if (is_among(tag, DRV_TAGS_TTL) && drv_slice_take_number(&(DrvSlice){tag.data + 1, tag.length - 1}, 8, &ttl))
            break;
    }
    return ttl;
}

gboolean drv_cell_equal(const DrvCell *a, const DrvCell *b)
{
    return drv_cell_compare(a, b) == 0 && drv_slice_equal(a->value, b->value) && drv_slice_equal(a->tags, b->tags);
}

static int compare_descending(guint64 a, guint64 b)
{
    return (a < b) - (a > b);
}

int drv_cell_compare(const DrvCell *a, const DrvCell *b)
{
    int order = drv_slice_compare(a->row, b->row);

    order = order ?: drv_slice_compare(a->family, b->family);
    order = order ?: drv_slice_compare(a->qualifier, b->qualifier);
    order = order ?: compare_descending(a->timestamp, b->timestamp);
    return order ?: compare_descending(a->type, b->type);
}
