/* An ORC file's footer has the least value of each column. Its timestamps always come with the writer's time zone. */
#include "hive/model/dates/file.h"

#include "hive/model/dates/orc.pb-c.h"

enum { TIMESTAMP = 9, DATE = 15, TIMESTAMP_INSTANT = 18 };

static void free_ending(Orctail__Ending *ending)
{
    orctail__ending__free_unpacked(ending, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Orctail__Ending, free_ending)

static void free_footer(Orctail__Footer *footer)
{
    orctail__footer__free_unpacked(footer, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Orctail__Footer, free_footer)

/* Each chunk starts with three bytes: twice its length, and 1 if it is not compressed. */
static gboolean expand(const Orctail__Ending *ending, DrvThriftBytes packed, GByteArray *plain, GError **error)
{
    static const char *const codecs[] = {"none", "raw-deflate", "raw-snappy", "raw-lzo", "raw-lz4", "zstd", "brotli"};

    if (ending->codec == 0)
        return drv_block_expand("none", packed, 0, plain, error);
    while (packed.left > 0) {
        guint8 head[3];
        if (ending->codec >= G_N_ELEMENTS(codecs) || !drv_thrift_read_bytes(&packed, head, sizeof head, NULL))
            return drv_fail_damaged(error);
        DrvThriftBytes chunk = {packed.next, (head[0] | head[1] << 8 | head[2] << 16) >> 1};
        if (chunk.left > packed.left)
            return drv_fail_damaged(error);
        if (!drv_block_expand(head[0] & 1 ? "none" : codecs[ending->codec], chunk, ending->chunk_size, plain, error))
            return FALSE;
        packed = (DrvThriftBytes){packed.next + chunk.left, packed.left - chunk.left};
    }
    return TRUE;
}

/* Without statistics, a column may hold anything. */
static gboolean may_be_old(guint32 kind, const Orctail__Summary *summary)
{
    if ((kind != DATE && kind != TIMESTAMP && kind != TIMESTAMP_INSTANT) ||
        (summary && summary->has_count && summary->count == 0))
        return FALSE;
    const Orctail__Days *days = summary ? summary->days : NULL;
    const Orctail__Moments *moments = summary ? summary->moments : NULL;
    if (days && days->has_least)
        return days->least < DRV_FIRST_GREGORIAN_DAY;
    if (moments && (moments->has_least_in_utc || moments->has_least))
        return (moments->has_least_in_utc ? moments->least_in_utc : moments->least) < DRV_FIRST_SAFE_MS;
    return TRUE;
}

gboolean drv_orc_dates(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    DrvThriftBytes bytes = {0};
    guint64 tail = MIN(file->size, 16 * DRV_KIB);

    if (!drv_data_file_get(file, file->size - tail, tail, &bytes, error))
        return FALSE;
    guint length = bytes.next[tail - 1];
    g_autoptr(Orctail__Ending) ending =
        length < tail ? orctail__ending__unpack(NULL, length, bytes.next + tail - 1 - length) : NULL;
    if (!ending || ending->footer_length == 0 || ending->footer_length > file->size - 1 - length)
        return drv_fail_damaged(error);
    if (!drv_data_file_get(file, file->size - 1 - length - ending->footer_length, ending->footer_length, &bytes,
                           error) ||
        !expand(ending, bytes, plain, error))
        return FALSE;
    g_autoptr(Orctail__Footer) footer = orctail__footer__unpack(NULL, plain->len, plain->data);
    if (!footer)
        return drv_fail_damaged(error);
    dates->calendar = footer->calendar < DRV_CALENDARS ? footer->calendar : DRV_CALENDAR_UNMARKED;
    for (gsize i = 0; search->by_calendar[DRV_ORC][dates->calendar] && footer->rows > 0 && i < footer->n_columns; i++)
        dates->has_old_values |=
            may_be_old(footer->columns[i]->kind, i < footer->n_summaries ? footer->summaries[i] : NULL);
    return TRUE;
}
