#include "hbase/client/row.h"

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"
#include "checksum/digest.h"

#include <errno.h>

#define BLOCK_SIZE (2 * DRV_MIB)

DrvRow *drv_row_new(void)
{
    return DRV_NEW(DrvRow, .key = g_byte_array_new(), .tail = g_byte_array_new(), .loaded = g_byte_array_new(),
                   .blocks = g_array_new(FALSE, FALSE, sizeof(guint)), .fd = -1);
}

void drv_row_free(DrvRow *self)
{
    drv_row_reset(self);
    g_byte_array_unref(self->key);
    g_byte_array_unref(self->tail);
    g_byte_array_unref(self->loaded);
    g_array_unref(self->blocks);
    g_free(self);
}

void drv_row_reset(DrvRow *self)
{
    if (self->fd >= 0)
        drv_fd_close(self->fd);
    self->fd = -1;
    self->cells = self->bytes = self->newest = 0;
    self->has_empty_qualifier = self->has_markers = FALSE;
    g_byte_array_set_size(self->tail, 0);
    g_array_set_size(self->blocks, 0);
    drv_row_rewind(self);
}

static gboolean spill(DrvRow *self, GError **error)
{
    if (self->fd < 0)
        self->fd = drv_fd_scratch();
    if (self->fd < 0 || !drv_fd_write_at(self->fd, self->tail->data, self->tail->len, self->bytes - self->tail->len))
        return drv_fail_errno(error, errno, "cannot keep a wide row in a scratch file under %s", g_get_tmp_dir());
    g_array_append_val(self->blocks, self->tail->len);
    g_byte_array_set_size(self->tail, 0);
    return TRUE;
}

gboolean drv_row_add(DrvRow *self, const DrvCell *cell, guint dropped_tags, GError **error)
{
    if (self->tail->len > 0 && self->tail->len + cell->value.length > BLOCK_SIZE && !spill(self, error))
        return FALSE;
    if (self->cells++ == 0)
        drv_key_assign(self->key, cell->row);
    self->newest = MAX(self->newest, cell->timestamp);
    self->has_empty_qualifier |= cell->qualifier.length == 0 && cell->type == DRV_CELL_PUT;
    self->has_markers |= cell->type != DRV_CELL_PUT;
    guint before = self->tail->len;
    drv_cell_append(cell, dropped_tags, self->tail);
    self->bytes += self->tail->len - before;
    return TRUE;
}

void drv_row_rewind(DrvRow *self)
{
    self->next_block = 0;
    self->next_offset = 0;
    self->unread = (DrvSlice){0};
}

static gboolean load_block(DrvRow *self, GError **error)
{
    if (self->next_block++ >= self->blocks->len) {
        self->unread = drv_slice_of_array(self->tail);
        return TRUE;
    }
    g_byte_array_set_size(self->loaded, g_array_index(self->blocks, guint, self->next_block - 1));
    gssize count = drv_fd_read_at(self->fd, self->loaded->data, self->loaded->len, self->next_offset);
    if (count != self->loaded->len)
        return drv_fail_errno(error, count < 0 ? errno : EIO, "cannot read a wide row back from its scratch file");
    self->next_offset += count;
    self->unread = drv_slice_of_array(self->loaded);
    return TRUE;
}

gboolean drv_row_next(DrvRow *self, DrvCell *cell, GError **error)
{
    if (self->unread.length == 0 && !load_block(self, error))
        return FALSE;
    return drv_cell_take(cell, &self->unread) ||
           drv_fail(error, DRV_ERROR_FAILED, "a wide row was damaged in its scratch file");
}

gboolean drv_row_digest(DrvRow *self, guint8 digest[DRV_ROW_DIGEST], GError **error)
{
    g_autoptr(DrvDigest) hash = drv_digest_new(DRV_DIGEST_SHA256);

    drv_row_rewind(self);
    while (self->next_block <= self->blocks->len) {
        if (!load_block(self, error))
            return FALSE;
        drv_digest_update(hash, self->unread.data, self->unread.length);
    }
    drv_row_rewind(self);
    DrvDigestValue value = drv_digest_finish(hash);
    memcpy(digest, value.bytes, DRV_ROW_DIGEST);
    return value.length > 0 || drv_fail(error, DRV_ERROR_UNSUPPORTED, "OpenSSL refuses SHA-256");
}

gboolean drv_row_cursor_begin(DrvRowCursor *self, DrvRow *row, GError **error)
{
    *self = (DrvRowCursor){.row = row, .left = row ? row->cells : 0};
    if (row)
        drv_row_rewind(row);
    return drv_row_cursor_advance(self, error);
}

gboolean drv_row_cursor_advance(DrvRowCursor *self, GError **error)
{
    self->has_cell = self->left > 0;
    self->left -= self->has_cell;
    return !self->has_cell || drv_row_next(self->row, &self->cell, error);
}
