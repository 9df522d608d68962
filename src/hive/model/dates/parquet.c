/* A Parquet file's footer has the least date of each column chunk. INT96 timestamps have no statistics that can be
 * trusted, so their pages are read. */
#include "hive/model/dates/file.h"

#include "base/context.h"

#define MAX_DEPTH 64
#define FIRST_SAFE_JULIAN_DAY 2299162

/* Fields of Parquet's own Thrift structs. */
enum { PROPERTY_KEY = 1, PROPERTY_VALUE = 2, GROUP_CHUNKS = 1, CHUNK_METADATA = 3 };
enum { FILE_SCHEMA = 2, FILE_ROW_GROUPS = 4, FILE_PROPERTIES = 5, FILE_WRITER = 6 };
enum { ELEMENT_TYPE = 1, ELEMENT_REPETITION = 3, ELEMENT_CHILDREN = 5, ELEMENT_CONVERTED = 6, ELEMENT_LOGICAL = 10 };
enum {
    CHUNK_CODEC = 4,
    CHUNK_VALUES = 5,
    CHUNK_SIZE = 7,
    CHUNK_DATA = 9,
    CHUNK_DICTIONARY = 11,
    CHUNK_STATISTICS = 12
};
enum { STATISTICS_OLD_MIN = 2, STATISTICS_NULLS = 3, STATISTICS_MIN = 6 };
enum { PAGE_TYPE = 1, PAGE_PLAIN_SIZE = 2, PAGE_SIZE = 3, PAGE_DATA = 5, PAGE_DATA_2 = 8 };
enum {
    DATA_ENCODING = 2,
    DATA_2_ENCODING = 4,
    DATA_2_DEFINITIONS = 5,
    DATA_2_REPETITIONS = 6,
    DATA_2_IS_COMPRESSED = 7
};
enum { INT32 = 1, INT96 = 3, DATE = 6, REPEATED = 2, DICTIONARY_PAGE = 2 };
enum { PLAIN = 0, PLAIN_DICTIONARY = 2, RLE_DICTIONARY = 8 };

typedef struct {
    gboolean is_date, is_int96;
    guint level_runs; /* how many of the two kinds of level a page has before its values */
} Column;

static gint32 read_int32(const void *bytes)
{
    gint32 number = 0;

    memcpy(&number, bytes, sizeof number);
    return GINT32_FROM_LE(number);
}

static gboolean add_columns(const DrvThrift *schema, guint *index, guint depth, Column outer, GArray *columns)
{
    const DrvThrift *element = drv_thrift_at(schema, (*index)++);
    gint64 repetition = depth > 0 ? drv_thrift_get_number(element, ELEMENT_REPETITION) : 0;
    gint64 type = drv_thrift_get_number(element, ELEMENT_TYPE),
           children = drv_thrift_get_number(element, ELEMENT_CHILDREN);
    Column column = {.level_runs = MAX(outer.level_runs, repetition == REPEATED ? 2U : repetition != 0)};

    if (!element || depth > MAX_DEPTH)
        return FALSE;
    for (gint64 i = 0; i < children; i++) {
        if (!add_columns(schema, index, depth + 1, column, columns))
            return FALSE;
    }
    column.is_int96 = type == INT96;
    column.is_date = type == INT32 && (drv_thrift_get_number(element, ELEMENT_CONVERTED) == DATE ||
                                       drv_thrift_get(drv_thrift_get(element, ELEMENT_LOGICAL), DATE));
    if (children <= 0 && drv_thrift_get(element, ELEMENT_TYPE))
        g_array_append_val(columns, column);
    return TRUE;
}

/* A day is the last four bytes of either kind of value. */
static gboolean scan_values(const Column *column, const GByteArray *page, guint level_runs, gboolean *is_old,
                            GError **error)
{
    gsize width = column->is_int96 ? 12 : 4, at = 0;

    for (guint i = 0; i < level_runs; i++) {
        if (at + 4 > page->len)
            return drv_fail_damaged(error);
        at += 4 + (gsize)(guint32)read_int32(page->data + at);
    }
    for (; at + width <= page->len; at += width)
        *is_old |= read_int32(page->data + at + width - 4) <
                   (column->is_int96 ? FIRST_SAFE_JULIAN_DAY : DRV_FIRST_GREGORIAN_DAY);
    return TRUE;
}

static gboolean scan_page(DrvDataFile *file, const Column *column, const char *codec, const DrvThrift *header,
                          guint64 offset, gboolean *is_old, GError **error)
{
    const DrvThrift *first = drv_thrift_get(header, PAGE_DATA), *second = drv_thrift_get(header, PAGE_DATA_2);
    gint64 encoding =
        second ? drv_thrift_get_number(second, DATA_2_ENCODING) : drv_thrift_get_number(first, DATA_ENCODING);
    guint64 levels = (guint64)drv_thrift_get_number(second, DATA_2_DEFINITIONS) +
                     (guint64)drv_thrift_get_number(second, DATA_2_REPETITIONS);
    guint64 size = drv_thrift_get_number(header, PAGE_SIZE);
    const DrvThrift *is_compressed = drv_thrift_get(second, DATA_2_IS_COMPRESSED);
    g_autoptr(GByteArray) plain = g_byte_array_new();
    DrvInput packed = {0};

    gboolean has_values = first || second || drv_thrift_get_number(header, PAGE_TYPE) == DICTIONARY_PAGE;
    /* The values of a page that refers to a dictionary were seen there. */
    if (!has_values || encoding == PLAIN_DICTIONARY || encoding == RLE_DICTIONARY || levels == size)
        return TRUE;
    if (encoding != PLAIN) {
        *is_old = TRUE; /* for all that is known */
        return TRUE;
    }
    if (levels > size)
        return drv_fail_damaged(error);
    return drv_data_file_get(file, offset + levels, size - levels, &packed, error) &&
           drv_block_expand(is_compressed && !drv_thrift_number(is_compressed) ? "none" : codec, packed,
                            drv_thrift_get_number(header, PAGE_PLAIN_SIZE), plain, error) &&
           scan_values(column, plain, first ? column->level_runs : 0, is_old, error);
}

static gboolean scan_chunk(DrvDataFile *file, const Column *column, const DrvThrift *chunk, gboolean *is_old,
                           GError **error)
{
    static const char *const codecs[] = {"none",   "raw-snappy", "gzip", "lzo_deflate",
                                         "brotli", "lz4",        "zstd", "raw-lz4"};
    guint64 codec = drv_thrift_get_number(chunk, CHUNK_CODEC), size = drv_thrift_get_number(chunk, CHUNK_SIZE);
    guint64 dictionary = drv_thrift_get_number(chunk, CHUNK_DICTIONARY),
            offset = drv_thrift_get_number(chunk, CHUNK_DATA);

    offset = dictionary > 0 && dictionary < offset ? dictionary : offset;
    if (codec >= G_N_ELEMENTS(codecs) || offset > file->size || size > file->size - offset)
        return drv_fail_damaged(error);
    for (guint64 end = offset + size; offset < end && !*is_old;) {
        DrvInput bytes = {0};
        if (!drv_proceed(error) || !drv_data_file_peek(file, offset, 4 * DRV_KIB, &bytes, error))
            return FALSE;
        gsize before = bytes.length;
        g_autoptr(DrvThrift) header = drv_thrift_decode_compact(&bytes, error);
        guint64 length = drv_thrift_get_number(header, PAGE_SIZE);
        offset += before - bytes.length;
        if (header && length > file->size - offset)
            return drv_fail_damaged(error);
        if (!header || !scan_page(file, column, codecs[codec], header, offset, is_old, error))
            return FALSE;
        offset += length;
    }
    return TRUE;
}

static gboolean search_chunk(DrvDataFile *file, const Column *column, const DrvThrift *chunk, gboolean *is_old,
                             GError **error)
{
    const DrvThrift *statistics = drv_thrift_get(chunk, CHUNK_STATISTICS);
    const DrvThrift *least =
        drv_thrift_get(statistics, STATISTICS_MIN) ?: drv_thrift_get(statistics, STATISTICS_OLD_MIN);

    if (!chunk)
        return drv_fail_damaged(error);
    if (*is_old || drv_thrift_get_number(statistics, STATISTICS_NULLS) == drv_thrift_get_number(chunk, CHUNK_VALUES))
        return TRUE;
    if (!column->is_date || !drv_thrift_text(least) || least->length != 4)
        return scan_chunk(file, column, chunk, is_old, error);
    *is_old = read_int32(least->bytes) < DRV_FIRST_GREGORIAN_DAY;
    return TRUE;
}

static void read_properties(const DrvThrift *footer, DrvFileDates *dates)
{
    const DrvThrift *properties = drv_thrift_get(footer, FILE_PROPERTIES);

    for (guint i = 0; i < drv_thrift_count(properties); i++) {
        const char *key = drv_thrift_get_text(drv_thrift_at(properties, i), PROPERTY_KEY);
        const char *value = drv_thrift_get_text(drv_thrift_at(properties, i), PROPERTY_VALUE) ?: "";
        dates->has_zone |= g_strcmp0(key, "writer.time.zone") == 0;
        if (g_strcmp0(key, "writer.date.proleptic") == 0)
            dates->calendar = g_ascii_strcasecmp(value, "true") == 0 ? DRV_CALENDAR_PROLEPTIC : DRV_CALENDAR_HYBRID;
    }
    dates->is_by_parquet_mr = g_str_has_prefix(drv_thrift_get_text(footer, FILE_WRITER) ?: "", "parquet-mr");
}

gboolean drv_parquet_dates(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error)
{
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));
    DrvInput bytes = {0};
    guint index = 0;

    if (!drv_data_file_get(file, file->size - 8, 8, &bytes, error))
        return FALSE;
    guint32 length = read_int32(bytes.bytes);
    if (memcmp(bytes.bytes + 4, "PAR1", 4) != 0 || length > file->size - 8)
        return drv_fail_damaged(error);
    if (!drv_data_file_get(file, file->size - 8 - length, length, &bytes, error))
        return FALSE;
    g_autoptr(DrvThrift) footer = drv_thrift_decode_compact(&bytes, error);
    if (!footer)
        return FALSE;
    if (!add_columns(drv_thrift_get(footer, FILE_SCHEMA), &index, 0, (Column){0}, columns))
        return drv_fail_damaged(error);
    read_properties(footer, dates);
    const DrvThrift *groups = drv_thrift_get(footer, FILE_ROW_GROUPS);
    for (guint i = 0; i < drv_thrift_count(groups); i++) {
        const DrvThrift *chunks = drv_thrift_get(drv_thrift_at(groups, i), GROUP_CHUNKS);
        for (guint j = 0; j < MIN(columns->len, drv_thrift_count(chunks)); j++) {
            const Column *column = &g_array_index(columns, Column, j);
            gboolean is_searched =
                column->is_int96 ? search->int96 : column->is_date && search->by_calendar[DRV_PARQUET][dates->calendar];
            dates->has_timestamps |= column->is_int96;
            if (is_searched && !search_chunk(file, column, drv_thrift_get(drv_thrift_at(chunks, j), CHUNK_METADATA),
                                             column->is_int96 ? &dates->has_old_int96 : &dates->has_old_values, error))
                return FALSE;
        }
    }
    return TRUE;
}
