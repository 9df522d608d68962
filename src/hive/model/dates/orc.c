/* An ORC file's footer has the least value of each column. Its timestamps always come with the writer's time zone. */
#include "hive/model/dates/file.h"

#include "hadoop/message.h"
#include "hive/model/dates/orc.pb-c.h"

enum { TIMESTAMP = 9, DATE = 15, TIMESTAMP_INSTANT = 18 };

/* Each chunk starts with three bytes: twice its length, and 1 if it is not compressed. */
static gboolean expand(const Orc__PostScript *postscript, DrvInput packed, GByteArray *plain, GError **error)
{
    static const char *const codecs[] = {"none", "raw-deflate", "raw-snappy", "raw-lzo", "raw-lz4", "zstd", "brotli"};

    if (postscript->compression == 0)
        return drv_block_expand("none", packed, 0, plain, error);
    while (packed.length > 0) {
        guint8 head[3];
        if (postscript->compression >= G_N_ELEMENTS(codecs) || !drv_thrift_read_bytes(&packed, head, sizeof head, NULL))
            return drv_fail_damaged(error);
        DrvInput chunk = {packed.bytes, (head[0] | head[1] << 8 | head[2] << 16) >> 1};
        if (chunk.length > packed.length)
            return drv_fail_damaged(error);
        if (!drv_block_expand(head[0] & 1 ? "none" : codecs[postscript->compression], chunk,
                              postscript->compressionblocksize, plain, error))
            return FALSE;
        packed = (DrvInput){packed.bytes + chunk.length, packed.length - chunk.length};
    }
    return TRUE;
}

/* Without statistics, a column may hold anything. */
static gboolean may_be_old(guint32 kind, const Orc__ColumnStatistics *statistics)
{
    gboolean is_empty = statistics && statistics->has_numberofvalues && statistics->numberofvalues == 0;

    if (is_empty || (kind != DATE && kind != TIMESTAMP && kind != TIMESTAMP_INSTANT))
        return FALSE;
    const Orc__DateStatistics *days = statistics ? statistics->datestatistics : NULL;
    const Orc__TimestampStatistics *times = statistics ? statistics->timestampstatistics : NULL;
    if (days && days->has_minimum)
        return days->minimum < DRV_FIRST_GREGORIAN_DAY;
    if (times && (times->has_minimumutc || times->has_minimum))
        return (times->has_minimumutc ? times->minimumutc : times->minimum) < DRV_FIRST_SAFE_MS;
    return TRUE;
}

gboolean drv_orc_dates(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    DrvInput bytes = {0};
    guint64 tail = MIN(file->size, 16 * DRV_KIB);

    if (!drv_data_file_get(file, file->size - tail, tail, &bytes, error))
        return FALSE;
    guint length = bytes.bytes[tail - 1];
    DRV_AUTO_MESSAGE Orc__PostScript *postscript =
        length < tail ? orc__post_script__unpack(NULL, length, bytes.bytes + tail - 1 - length) : NULL;
    if (!postscript || postscript->footerlength == 0 || postscript->footerlength > file->size - 1 - length)
        return drv_fail_damaged(error);
    if (!drv_data_file_get(file, file->size - 1 - length - postscript->footerlength, postscript->footerlength, &bytes,
                           error) ||
        !expand(postscript, bytes, plain, error))
        return FALSE;
    DRV_AUTO_MESSAGE Orc__Footer *footer = orc__footer__unpack(NULL, plain->len, plain->data);
    if (!footer)
        return drv_fail_damaged(error);
    dates->calendar = footer->calendar < DRV_CALENDARS ? footer->calendar : DRV_CALENDAR_UNMARKED;
    for (gsize i = 0; search->by_calendar[DRV_ORC][dates->calendar] && footer->numberofrows > 0 && i < footer->n_types;
         i++)
        dates->has_old_values |=
            may_be_old(footer->types[i]->kind, i < footer->n_statistics ? footer->statistics[i] : NULL);
    return TRUE;
}
