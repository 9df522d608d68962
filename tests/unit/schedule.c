/* When jobs are due, and a jobs file inside a program that is not drover. It works in the current directory. */
#include "job/job.h"
#include "schedule/recurrence.h"

#define NEW_YEAR 1767225600 /* 2026, in UTC */
#define TICK 600

/* A timer looks every ten minutes for a year. GDateTime, which the recurrence does not use, judges the days. */
static void simulate_year(const char *zone, const char *at, int days)
{
    DrvRecurrence recurrence = {.period = days * DRV_DAY, .zone = drv_parse_zone(zone, NULL)};
    gint64 last = NEW_YEAR;
    guint last_day = 0, runs = 0;

    g_assert_true(drv_recurrence_parse_at(&recurrence, at, NULL));
    for (gint64 tick = NEW_YEAR; tick < NEW_YEAR + 365 * DRV_DAY; tick += TICK) {
        gint64 now = tick + g_test_rand_int_range(0, 30);
        if (now < drv_recurrence_next(&recurrence, last))
            continue;
        g_autoptr(GDateTime) universal = g_date_time_new_from_unix_utc(now);
        g_autoptr(GDateTime) local = g_date_time_to_timezone(universal, recurrence.zone);
        int late = g_date_time_get_hour(local) * 60 + g_date_time_get_minute(local) - recurrence.minute;
        guint day = g_date_time_get_year(local) * 365 + g_date_time_get_day_of_year(local);
        g_assert_cmpint(late, >=, 0);
        g_assert_cmpint(late, <=, 60); /* where the clocks skip the time */
        g_assert_true(!last_day || day == last_day + days);
        last_day = day;
        last = now;
        runs++;
    }
    g_assert_cmpint(ABS((int)runs - 365 / days), <=, 1);
    g_time_zone_unref(recurrence.zone);
}

static void clock_changes_neither_skip_nor_double_a_run(void)
{
    static const char *const zones[] = {"UTC",
                                        "Europe/Berlin",
                                        "America/New_York",
                                        "America/Santiago",
                                        "America/Havana",
                                        "Australia/Lord_Howe",
                                        "Pacific/Kiritimati",
                                        "-11:00"};
    static const char *const times[] = {"00:00", "00:30", "01:30", "02:00", "02:30", "03:00", "23:30"};

    for (gsize i = 0; i < G_N_ELEMENTS(zones) * G_N_ELEMENTS(times); i++)
        simulate_year(zones[i / G_N_ELEMENTS(times)], times[i % G_N_ELEMENTS(times)], i % 5 == 4 ? 7 : 1);
}

static void a_timer_of_the_same_period_skips_nothing(void)
{
    const DrvRecurrence hourly = {.period = DRV_HOUR};

    for (gint64 tick = NEW_YEAR; tick < NEW_YEAR + DRV_DAY; tick += DRV_HOUR) {
        g_assert_cmpint(drv_recurrence_next(&hourly, tick + 5), <=, tick + DRV_HOUR + 1);
        g_assert_cmpint(drv_recurrence_next(&hourly, tick + 5), >, tick + DRV_HOUR - 1);
    }
}

static drover_job *start(const char *command, const char *operand, const char *value)
{
    drover_job *job = drover_job_new(command);

    g_assert_cmpint(drover_job_set(job, operand, value), ==, 0);
    g_assert_cmpint(drover_job_submit(job), ==, 0);
    return job;
}

static int run(const char *command, const char *operand, const char *value)
{
    g_autoptr(drover_job) job = start(command, operand, value);

    drover_job_wait(job, -1);
    return drover_job_result(job, NULL);
}

static void runs_in_a_host_program(void)
{
    g_assert_true(g_file_set_contents("from", "data", -1, NULL));
    g_assert_true(g_file_set_contents("quick.ini", "[a]\ncommand = copy from to\nevery = 1w", -1, NULL));
    g_assert_cmpint(run("status", "file", "quick.ini"), ==, DROVER_FAILED);
    g_assert_cmpint(run("run", "file", "quick.ini"), ==, DROVER_DONE);
    g_assert_cmpint(run("status", "file", "quick.ini"), ==, DROVER_DONE);
    g_assert_true(g_file_test("to", G_FILE_TEST_IS_REGULAR));
    g_assert_cmpint(run("doctor", "urls", "."), ==, DROVER_DONE);
}

static void a_cancel_reaches_the_scheduled_command(void)
{
    g_autofree char *zeros = g_malloc0(1 << 22);
    drover_progress progress = {0};

    g_assert_true(g_file_set_contents("large", zeros, 1 << 22, NULL));
    g_assert_true(
        g_file_set_contents("slow.ini", "[a]\ncommand = copy --bandwidth 1K large slow\nevery = 1w", -1, NULL));
    g_autoptr(drover_job) job = start("run", "file", "slow.ini");
    while (progress.bytes_total == 0 && !drover_job_wait(job, 10))
        drover_job_progress(job, &progress, sizeof progress);
    g_assert_cmpuint(progress.bytes_total, ==, 1 << 22);
    drover_job_cancel(job);
    drover_job_wait(job, -1);
    g_assert_cmpstr(drover_job_error(job), ==, "interrupted");
    g_assert_false(g_file_test("slow", G_FILE_TEST_EXISTS));
}

static void a_refusal_keeps_its_hint(void)
{
    g_autoptr(drover_job) job = drover_job_new("doctor");

    g_assert_cmpint(drover_job_submit(job), ==, DROVER_USAGE);
    g_assert_true(g_str_has_prefix(drover_job_hint(job), "name each place"));
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/schedule/clock-changes-neither-skip-nor-double-a-run",
                    clock_changes_neither_skip_nor_double_a_run);
    g_test_add_func("/schedule/a-timer-of-the-same-period-skips-nothing", a_timer_of_the_same_period_skips_nothing);
    g_test_add_func("/schedule/runs-in-a-host-program", runs_in_a_host_program);
    g_test_add_func("/schedule/a-cancel-reaches-the-scheduled-command", a_cancel_reaches_the_scheduled_command);
    g_test_add_func("/schedule/a-refusal-keeps-its-hint", a_refusal_keeps_its_hint);
    return g_test_run();
}
