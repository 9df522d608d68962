#include "base/bandwidth.h"
#include "base/buffer.h"
#include "base/gate.h"
#include "base/path.h"
#include "base/pool.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"

static void sizes(void)
{
    static const struct {
        const char *text;
        guint64 bytes;
    } good[] = {{"0", 0}, {" 4096 ", 4096}, {"64k", 65536}, {"1.5 GiB", 3 * DRV_GIB / 2}, {"2MB", 2 * DRV_MIB}};
    static const char *const bad[] = {"", "-1", "M", "1x", "1.2.3", "1e9", "1,000", "9999e", "1ib"};
    guint64 bytes = 0;

    for (gsize i = 0; i < G_N_ELEMENTS(good); i++) {
        g_assert_true(drv_parse_size(good[i].text, &bytes, NULL));
        g_assert_cmpuint(bytes, ==, good[i].bytes);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_false(drv_parse_size(bad[i], &bytes, NULL));
}

static void rates(void)
{
    static const struct {
        const char *text;
        guint64 bytes;
    } good[] = {
        {"50M", 50 * DRV_MIB},     {" 200 MB/s ", 200 * DRV_MIB}, {"200MBps", 200 * DRV_MIB}, {"1Gbit", 125000000},
        {"2.5 gbit/s", 312500000}, {"80Mbps", 10000000},          {"16000bit", 2000},         {"OFF", 0}};
    static const char *const bad[] = {"0",
                                      "1000",
                                      "100Mb/s",
                                      "fast",
                                      "1Gbyte",
                                      "/s",
                                      "08:00=50M",
                                      "08:00 50M",
                                      "=",
                                      ":",
                                      "8:00=1M 08:00=2M",
                                      "24:00=1M 08:00=off",
                                      "8=1M 20=off",
                                      "08:00= 20:00=off"};
    DrvBandwidth limit;

    for (gsize i = 0; i < G_N_ELEMENTS(good); i++) {
        g_assert_true(drv_bandwidth_parse(good[i].text, &limit, NULL));
        g_assert_cmpuint(drv_bandwidth_at(&limit, 1), ==, good[i].bytes);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_false(drv_bandwidth_parse(bad[i], &limit, &error));
        g_assert_true(drv_error_is(error, DRV_ERROR_USAGE));
    }
}

static void set_zone(const char *zone)
{
    g_setenv("TZ", zone, TRUE);
    tzset();
}

static void timetables(void)
{
    const gint64 midnight = 20000 * G_GINT64_CONSTANT(86400) - 7200, hour = 3600; /* two hours east of UTC */
    DrvBandwidth limit;

    set_zone("EAST-2");
    g_assert_true(drv_bandwidth_parse(" 20:00=off,  8:00=50 MB/s\t12:30=4M\r\n", &limit, NULL));
    g_assert_cmpuint(drv_bandwidth_at(&limit, midnight + 8 * hour - 1), ==, 0);
    g_assert_cmpuint(drv_bandwidth_at(&limit, midnight + 8 * hour), ==, 50 * DRV_MIB);
    g_assert_cmpuint(drv_bandwidth_at(&limit, midnight + 20 * hour - 1), ==, 4 * DRV_MIB);
    g_assert_cmpuint(drv_bandwidth_at(&limit, midnight + 20 * hour), ==, 0);
    g_assert_cmpuint(drv_bandwidth_lowest(&limit), ==, 4 * DRV_MIB);

    set_zone("UTC0");
    const DrvBandwidth share = drv_bandwidth_share(&limit, 5);
    g_assert_cmpuint(drv_bandwidth_at(&share, midnight + 8 * hour), ==, 10 * DRV_MIB);
    g_assert_cmpuint(drv_bandwidth_at(&share, midnight + 20 * hour), ==, 0);
}

static void paths(void)
{
    g_autofree char *normal = drv_path_normalize("//a/./b//../../../c/");

    g_assert_cmpstr(normal, ==, "/c");
    g_assert_cmpstr(drv_path_below("/a", "/a/b/c"), ==, "b/c");
    g_assert_cmpstr(drv_path_below("/", "/a"), ==, "a");
    g_assert_cmpstr(drv_path_below("/a", "/a"), ==, "");
    g_assert_null(drv_path_below("/a", "/ab"));
}

static void lines_read_back(void)
{
    for (int round = 0; round < 2000; round++) {
        char name[6] = {0};
        for (int i = g_test_rand_int_range(0, 5); i >= 0; i--)
            name[i] =
                (char)(g_test_rand_bit() ? "\"\\ \na"[g_test_rand_int_range(0, 5)] : g_test_rand_int_range(1, 256));
        g_autofree char *line = drv_text_line(name), *printable = drv_text_printable(line);
        g_autofree char *inner = *line == '"' ? g_strndup(line + 1, strlen(line) - 2) : NULL;
        g_autofree char *back = inner ? g_strcompress(inner) : g_strdup(line);
        g_assert_cmpstr(printable, ==, line);
        g_assert_cmpstr(back, ==, name);
    }
}

static gboolean expect_next(GBytes *value, gpointer next, G_GNUC_UNUSED GError **error)
{
    g_assert_cmpint(*(const int *)g_bytes_get_data(value, NULL), ==, (*(int *)next)++);
    return TRUE;
}

static void spool_keeps_order(void)
{
    g_autoptr(DrvSpool) spool = drv_spool_new(16 * DRV_KIB);
    const int count = 20011;
    int next = 0;

    for (int i = 0; i < 2 * count; i++) {
        int number = i * 7919 % count;
        g_autofree char *key = g_strdup_printf("%08d", number);
        g_assert_true(drv_spool_put(spool, key, strlen(key), &(GByteArray){(guint8 *)&number, sizeof number}, NULL));
    }
    g_assert_cmpuint(drv_spool_count(spool), ==, count);
    g_assert_true(drv_spool_take(spool, 4000, expect_next, &next, NULL));
    g_assert_cmpint(next, ==, 1000);
    g_autoptr(GBytes) last = drv_spool_pop_last(spool, NULL);
    expect_next(last, &(int){count - 1}, NULL);
    g_assert_true(drv_spool_each(spool, expect_next, &next, NULL));
    g_assert_cmpint(next, ==, count - 1);
}

typedef struct {
    DrvPool *pool;
    DrvBudget *budget;
    _Atomic gsize in_use, done;
} Load;

#define BUDGET (2 * DRV_MIB)

static void hold_a_buffer(gpointer data)
{
    Load *load = data;
    gsize size = g_random_int_range(1, 700000);
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(load->budget, size, 0, NULL);

    g_assert_cmpuint(atomic_fetch_add(&load->in_use, size) + size, <=, BUDGET);
    buffer->data[size - 1] = 1;
    g_usleep(50);
    load->in_use -= size;
}

static void share_the_work(G_GNUC_UNUSED GBytes *item, gpointer data)
{
    Load *load = data;

    drv_pool_share(load->pool, 3, hold_a_buffer, load);
    load->done++;
}

static void pool_and_budget(void)
{
    g_autoptr(DrvBudget) budget = drv_budget_new(BUDGET);
    g_autoptr(GByteArray) item = g_byte_array_new_take(g_malloc0(2000), 2000); /* so that they spill */
    Load load = {.budget = budget};
    g_autoptr(DrvPool) pool = load.pool = drv_pool_new("test", 32, share_the_work, &load);

    for (int i = 0; i < 2000; i++) {
        g_autofree char *key = g_strdup_printf("%d", i);
        drv_pool_push(pool, key, item);
    }
    g_assert_true(drv_pool_wait(pool, NULL));
    g_assert_cmpuint(load.done, ==, 2000);
}

static gsize weigh_by_length(GBytes *item)
{
    return g_bytes_get_size(item);
}

static void occupy(GBytes *item, gpointer data)
{
    _Atomic gsize *in_use = data;
    gsize own = g_bytes_get_size(item), all = atomic_fetch_add(in_use, own) + own;

    g_assert_true(all <= 5000 || all == own);
    g_thread_yield();
    *in_use -= own;
    in_use[1]++;
}

static void pool_memory(void)
{
    _Atomic gsize counts[2] = {0};
    g_autoptr(DrvPool) pool = drv_pool_new("test", 32, occupy, counts);
    g_autoptr(GByteArray) item = g_byte_array_new();

    drv_pool_limit_memory(pool, 5000, weigh_by_length);
    for (int i = 0; i < 3000; i++)
        drv_pool_push(pool, NULL, g_byte_array_set_size(item, i % 100 ? g_test_rand_int_range(1, 2000) : 9000));
    g_assert_true(drv_pool_wait(pool, NULL));
    g_assert_cmpuint(counts[1], ==, 3000);
}

static void await_the_others(G_GNUC_UNUSED GBytes *item, gpointer all)
{
    pthread_barrier_wait(all);
}

static void pool_grows(void)
{
    pthread_barrier_t all;
    g_autoptr(GByteArray) item = g_byte_array_set_size(g_byte_array_new(), 1);

    pthread_barrier_init(&all, NULL, 200);
    g_autoptr(DrvPool) pool = drv_pool_new("test", 200, await_the_others, &all);
    drv_pool_grow_gradually(pool);
    for (int i = 0; i < 600; i++)
        drv_pool_push(pool, NULL, item);
    g_assert_true(drv_pool_wait(pool, NULL));
}

/* 256 workers send all that the gate lets through to a server that takes `service` for each request, one at a time.
 * Returns how many are then in flight. */
static guint load_server(DrvGate *gate, gint64 round_trip, gint64 service, guint replies)
{
    g_autoptr(GArray) tickets = g_array_new(FALSE, FALSE, sizeof(guint64));
    guint in_flight = 0;

    for (guint i = 0; i < replies || tickets->len > 0; i++) {
        for (guint64 ticket = 0; i < replies && tickets->len < MIN(gate->limit ?: 256, 256);) {
            g_assert_true(drv_gate_enter(gate, &ticket, NULL));
            in_flight = g_array_append_val(tickets, ticket)->len;
        }
        gint64 time = MAX(round_trip, tickets->len * service) + g_test_rand_int_range(1, 50 * DRV_MS);
        drv_gate_leave(gate, g_array_index(tickets, guint64, 0), FALSE, i < replies ? time : 0);
        g_array_remove_index(tickets, 0);
    }
    return in_flight;
}

static void gate_follows_the_server(void)
{
    DrvGate gate = {0};

    g_assert_cmpuint(load_server(&gate, 150 * DRV_MS, 10, 5000), ==, 256); /* far is not slow */
    guint when_slow = load_server(&gate, 150 * DRV_MS, 20 * DRV_MS, 5000);
    g_assert_cmpuint(when_slow, >=, 8);
    g_assert_cmpuint(when_slow, <=, 24); /* twice the round trip and 100 ms hold 20 */
    g_assert_cmpuint(load_server(&gate, 150 * DRV_MS, 10, 10000), ==, 256);
    g_assert_cmpuint(load_server(&gate, 900 * DRV_MS, 10, 20000), ==, 256); /* a longer route is no load of ours */
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/units/sizes-as-people-type-them", sizes);
    g_test_add_func("/units/rates-as-people-type-them", rates);
    g_test_add_func("/bandwidth/follows-the-clock-of-the-host-that-was-given-it", timetables);
    g_test_add_func("/path/steps-are-whole-names", paths);
    g_test_add_func("/text/any-name-is-one-line-that-reads-back", lines_read_back);
    g_test_add_func("/spool/keeps-its-order-when-it-spills", spool_keeps_order);
    g_test_add_func("/pool/does-all-work-within-the-budget", pool_and_budget);
    g_test_add_func("/pool/starts-only-what-fits-its-memory", pool_memory);
    g_test_add_func("/pool/grows-to-its-limit-while-items-wait", pool_grows);
    g_test_add_func("/gate/backs-off-from-a-slow-server-and-comes-back", gate_follows_the_server);
    return g_test_run();
}
