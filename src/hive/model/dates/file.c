#include "hive/model/dates/file.h"

#define READ_AHEAD (128 * DRV_KIB)

gboolean drv_data_file_get(DrvDataFile *self, guint64 offset, guint64 length, DrvInput *bytes, GError **error)
{
    if (offset > self->size || length > self->size - offset || length > DRV_MAX_DATA_BLOCK)
        return drv_fail_damaged(error);
    if (offset < self->window_offset || offset + length > self->window_offset + self->window->len) {
        g_byte_array_set_size(self->window, 0);
        self->window_offset = offset;
        if (offset < self->size &&
            !self->read(self->data, offset, MIN(MAX(length, READ_AHEAD), self->size - offset), self->window, error))
            return FALSE;
    }
    *bytes = (DrvInput){self->window->data + (offset - self->window_offset), length};
    return TRUE;
}

gboolean drv_data_file_peek(DrvDataFile *self, guint64 offset, guint64 length, DrvInput *bytes, GError **error)
{
    return drv_data_file_get(self, offset, MIN(length, self->size - MIN(offset, self->size)), bytes, error);
}

gboolean drv_file_dates_read(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error)
{
    static const struct {
        const char *magic;
        gboolean (*read)(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error);
    } formats[] = {[DRV_PARQUET] = {"PAR1", drv_parquet_dates},
                   [DRV_AVRO] = {"Obj\1", drv_avro_dates},
                   [DRV_ORC] = {"ORC", drv_orc_dates}};
    g_autoptr(GByteArray) window = g_byte_array_sized_new(1);
    DrvInput start = {0};

    *dates = (DrvFileDates){0};
    file->window = window;
    file->window_offset = 0;
    if (file->size < 12)
        return TRUE;
    if (!drv_data_file_get(file, 0, 4, &start, error))
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (memcmp(start.bytes, formats[i].magic, strlen(formats[i].magic)) == 0) {
            dates->format = i;
            return formats[i].read(file, search, dates, error);
        }
    }
    return TRUE;
}
