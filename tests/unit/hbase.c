/* Keys, cells, records and the calendar of backups. */
#include "base/error.h"
#include "backup/calendar.h"
#include "hbase/client/row.h"
#include "hbase/files/export_record.h"

#define ROUNDS 2000

static guint8 noise[1 << 16];

static DrvSlice random_slice(int least, int most)
{
    return (DrvSlice){noise + g_test_rand_int_range(0, 1000), g_test_rand_int_range(least, most + 1)};
}

static DrvCell random_cell(DrvSlice row)
{
    static const guint8 tags[] = "\0\1\5"
                                 "\0\11\10\0\0\0\0\0\0\1\2"
                                 "\0\2\100x";

    return (DrvCell){.row = row,
                     .family = random_slice(1, 5),
                     .qualifier = random_slice(0, 200),
                     .value = random_slice(0, 1 << g_test_rand_int_range(0, 16)),
                     .tags = {tags, g_test_rand_bit() ? sizeof tags - 1 : 0},
                     .timestamp = (guint64)g_test_rand_int_range(0, G_MAXINT32) << g_test_rand_int_range(0, 33),
                     .type = DRV_CELL_PUT};
}

static void escaped_keys_come_back(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        DrvSlice key = random_slice(0, 20);
        g_autofree char *text = drv_key_escape(key);
        g_autoptr(GBytes) back = drv_key_unescape(text);
        g_assert_true(g_str_is_ascii(text));
        g_assert_true(drv_slice_equal(drv_slice_of_bytes(back), key));
    }
}

static void no_key_lies_within_a_step(void)
{
    g_autoptr(GByteArray) next = g_byte_array_new();

    for (int i = 0; i < 20 * ROUNDS; i++) {
        DrvSlice key = random_slice(1, 2), other = random_slice(1, 3);
        gboolean is_later = drv_slice_compare(other, key) >= 0;
        gboolean has_prefix = other.length >= key.length && memcmp(other.data, key.data, key.length) == 0;
        drv_key_assign(next, key);
        drv_key_step(next);
        g_assert_cmpint(is_later && drv_key_is_before(other, drv_slice_of_array(next)), ==,
                        drv_slice_equal(other, key));
        drv_key_assign(next, key);
        drv_key_step_over_prefix(next);
        g_assert_cmpint(is_later && drv_key_is_before(other, drv_slice_of_array(next)), ==, has_prefix);
    }
    memset(g_byte_array_set_size(next, DRV_MAX_ROW_KEY)->data, 255, DRV_MAX_ROW_KEY);
    next->data[0] = 'a';
    drv_key_step(next);
    g_assert_cmpmem(next->data, next->len, "b", 1);
}

static void cells_come_back_less_their_dropped_tags(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GByteArray) block = g_byte_array_new();
        DrvCell cell = random_cell(random_slice(1, 300)), whole, stripped;
        drv_cell_append(&cell, 0, block);
        g_assert_false(drv_cell_take(&whole, &(DrvSlice){block->data, g_test_rand_int_range(0, (int)block->len)}));
        drv_cell_append(&cell, DRV_TAGS_MOB | DRV_TAGS_TTL, block);

        DrvSlice rest = drv_slice_of_array(block);
        g_assert_true(drv_cell_take(&whole, &rest) && drv_cell_take(&stripped, &rest) && rest.length == 0);
        g_assert_true(drv_cell_equal(&whole, &cell));
        g_assert_cmpuint(drv_cell_ttl(&whole), ==, cell.tags.length ? 258 : G_MAXUINT64);
        g_assert_cmpmem(stripped.tags.data, stripped.tags.length, "\0\2\100x", cell.tags.length ? 4 : 0);
    }
}

static gboolean expect_next(const DrvCell *cell, gpointer row, GError **error)
{
    DrvCell wanted;

    return drv_row_next(row, &wanted, error) && drv_cell_equal(cell, &wanted) && ((DrvRow *)row)->cells-- > 0;
}

static void rows_of_any_width_come_back_from_a_record(void)
{
    g_autoptr(GByteArray) key = g_byte_array_new(), value = g_byte_array_new();
    g_autoptr(DrvRow) row = drv_row_new();

    for (int width = 1; width <= 4096; width *= 4) {
        DrvSlice name = random_slice(1, 300);
        drv_row_reset(row);
        drv_export_record_write_key(key, name);
        drv_export_record_begin(value);
        for (int i = 0; i < width; i++) {
            DrvCell cell = random_cell(name);
            g_assert_true(drv_row_add(row, &cell, 0, NULL));
            drv_export_record_add(value, &cell);
        }
        g_assert_true(drv_export_record_read(drv_slice_of_array(key), drv_export_record_end(value), DRV_CELLS_AS_STORED,
                                             expect_next, row, NULL));
        g_assert_cmpuint(row->cells, ==, 0);
    }
    g_assert_cmpuint(row->blocks->len, >, 1);
}

static gint64 time_of(const char *text)
{
    gint64 time = 0;

    return drv_time_parse(text, &time, NULL) ? time : -1;
}

static void times_are_read_as_people_write_them(void)
{
    const gint64 noon = G_GINT64_CONSTANT(1768478400000);

    g_assert_cmpint(time_of(" 1768478400000 "), ==, noon);
    g_assert_cmpint(time_of("2026-01-15 12:00Z"), ==, noon);
    g_assert_cmpint(time_of("2026-01-15T14:00:00.001+02:00"), ==, noon + 1);
    g_assert_cmpint(time_of("2026-01-15"), ==, time_of("2026-01-15T23:59:59.999"));
    g_assert_cmpint(time_of("1768478400"), ==, -1);
    g_assert_cmpint(time_of("2026-02-30"), ==, -1);
    for (int i = 0; i < 60000; i += 7) {
        g_autofree char *id = drv_backup_id(noon + i);
        g_assert_cmpint(drv_backup_id_time(id), ==, noon + i);
    }
    g_assert_cmpint(drv_backup_id_time("20260115T120000Z"), ==, -1);
}

static void a_short_month_has_its_day_at_its_end(void)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_offset(2 * 3600);
    const struct {
        guint day;
        const char *now, *due;
    } cases[] = {
        {15, "2026-01-15T00:00+02:00", "2026-01-15T00:00+02:00"},
        {15, "2026-01-14T23:59+02:00", "2025-12-15T00:00+02:00"},
        {31, "2026-03-30T12:00+02:00", "2026-02-28T00:00+02:00"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpint(drv_last_day_of_month(cases[i].day, time_of(cases[i].now), zone), ==, time_of(cases[i].due));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (gsize i = 0; i < sizeof noise; i++)
        noise[i] = "\0\1\\x4aZ\376\377"[g_rand_int_range(chance, 0, 9)];
    g_test_add_func("/key/escaped-keys-come-back", escaped_keys_come_back);
    g_test_add_func("/key/no-key-lies-within-a-step", no_key_lies_within_a_step);
    g_test_add_func("/cell/cells-come-back-less-their-dropped-tags", cells_come_back_less_their_dropped_tags);
    g_test_add_func("/record/rows-of-any-width-come-back", rows_of_any_width_come_back_from_a_record);
    g_test_add_func("/calendar/times-are-read-as-people-write-them", times_are_read_as_people_write_them);
    g_test_add_func("/calendar/a-short-month-has-its-day-at-its-end", a_short_month_has_its_day_at_its_end);
    return g_test_run();
}
