#include "hbase/client/scan/query.h"

#define FILTERS "org.apache.hadoop.hbase.filter."
#define JAVA_DOTALL 32
#define EQUALS 2
#define MUST_PASS_ALL 1

/* The bytes live as long as `keep`. */
static ProtobufCBinaryData pack(const void *message, GPtrArray *keep)
{
    guint8 *bytes = g_malloc(protobuf_c_message_get_packed_size(message) + 1);

    g_ptr_array_add(keep, bytes);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, bytes), bytes};
}

static Hbase__Filter filter_of(const char *class_name, const void *settings, GPtrArray *keep)
{
    return (Hbase__Filter){PROTOBUF_C_MESSAGE_INIT(&hbase__filter__descriptor), (char *)class_name,
                           pack(settings, keep)};
}

static Hbase__Filter regex_filter(const char *pattern, GPtrArray *keep)
{
    Hbase__RegexStringComparator regex = {PROTOBUF_C_MESSAGE_INIT(&hbase__regex_string_comparator__descriptor),
                                          (char *)pattern, JAVA_DOTALL, "UTF-8"};
    Hbase__Filter comparator = filter_of(FILTERS "RegexStringComparator", &regex, keep);
    Hbase__CompareFilter comparison = {PROTOBUF_C_MESSAGE_INIT(&hbase__compare_filter__descriptor), EQUALS,
                                       &comparator};
    Hbase__RowFilter filter = {PROTOBUF_C_MESSAGE_INIT(&hbase__row_filter__descriptor), &comparison};

    return filter_of(FILTERS "RowFilter", &filter, keep);
}

static Hbase__Filter rows_filter(const GPtrArray *rows, GPtrArray *keep)
{
    g_autoptr(GPtrArray) spans = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < rows->len; i++) {
        ProtobufCBinaryData key = drv_slice_to_field(drv_slice_of_bytes(rows->pdata[i]));
        Hbase__RowRange span = {PROTOBUF_C_MESSAGE_INIT(&hbase__row_range__descriptor), key, TRUE, key, TRUE};
        g_ptr_array_add(spans, g_memdup2(&span, sizeof span));
    }
    Hbase__MultiRowRangeFilter all = {PROTOBUF_C_MESSAGE_INIT(&hbase__multi_row_range_filter__descriptor), spans->len,
                                      (void *)spans->pdata};
    return filter_of(FILTERS "MultiRowRangeFilter", &all, keep);
}

static Hbase__Filter choose_filter(const DrvQuery *self, GPtrArray *keep)
{
    const Hbase__KeyOnlyFilter no_lengths = HBASE__KEY_ONLY_FILTER__INIT;
    Hbase__Filter filters[3] = {0}, *list[] = {&filters[0], &filters[1], &filters[2]};
    Hbase__FilterList all = {PROTOBUF_C_MESSAGE_INIT(&hbase__filter_list__descriptor), MUST_PASS_ALL, 0, list};

    if (self->row_regex)
        filters[all.n_filters++] = regex_filter(self->row_regex, keep);
    if (self->rows)
        filters[all.n_filters++] = rows_filter(self->rows, keep);
    if (self->omits_values)
        filters[all.n_filters++] = filter_of(FILTERS "KeyOnlyFilter", &no_lengths, keep);
    return all.n_filters > 1 ? filter_of(FILTERS "FilterList", &all, keep) : filters[0];
}

static void add_attribute(GPtrArray *attributes, const char *name, ProtobufCBinaryData value)
{
    Hbase__BytesBytesPair pair = {PROTOBUF_C_MESSAGE_INIT(&hbase__bytes_bytes_pair__descriptor),
                                  drv_slice_to_field(drv_slice_of_text(name)), TRUE, value};

    g_ptr_array_add(attributes, g_memdup2(&pair, sizeof pair));
}

static GPtrArray *attributes_of(const DrvQuery *self, GPtrArray *keep)
{
    GPtrArray *attributes = g_ptr_array_new_with_free_func(g_free);

    if (self->is_raw)
        add_attribute(attributes, "_raw_", drv_slice_to_field(drv_slice_of_text("\xff")));
    if (self->labels) {
        Hbase__Authorizations labels = {PROTOBUF_C_MESSAGE_INIT(&hbase__authorizations__descriptor),
                                        g_strv_length(self->labels), self->labels};
        add_attribute(attributes, "VISIBILITY", pack(&labels, keep));
    }
    return attributes;
}

Hbase__Scan *drv_query_to_message(const DrvQuery *self, DrvKeyRange range)
{
    g_autoptr(GPtrArray) keep = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) families = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) attributes = attributes_of(self, keep);
    Hbase__Filter filter = choose_filter(self, keep);
    Hbase__TimeRange period = {PROTOBUF_C_MESSAGE_INIT(&hbase__time_range__descriptor), self->from, self->until};
    Hbase__Scan query = HBASE__SCAN__INIT;

    for (guint i = 0; self->families && i < self->families->len; i++) {
        Hbase__Column family = HBASE__COLUMN__INIT;
        family.family = drv_slice_to_field(drv_slice_of_bytes(self->families->pdata[i]));
        g_ptr_array_add(families, g_memdup2(&family, sizeof family));
    }
    query.n_column = families->len;
    query.column = (Hbase__Column **)families->pdata;
    query.n_attribute = attributes->len;
    query.attribute = (Hbase__BytesBytesPair **)attributes->pdata;
    query.start_row = drv_slice_to_field(range.start);
    query.stop_row = drv_slice_to_field(range.end);
    query.filter = filter.name ? &filter : NULL;
    query.time_range = self->has_period ? &period : NULL;
    query.max_versions = self->versions ?: 1;
    query.has_batch_size = drv_query_fetches_mob(self);
    query.batch_size = 1;
    query.max_result_size = MIN(self->bytes_per_call ?: DRV_SCAN_REPLY, DRV_SCAN_REPLY);
    return drv_message_copy(&query);
}
