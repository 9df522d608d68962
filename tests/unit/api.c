/* The public API, through drover.h alone. It works in the current directory. */
#include "drover.h"

#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(drover_job, drover_job_free)

static drover_job *job_for(const char *command, const char *source, const char *destination)
{
    drover_job *job = drover_job_new(command);

    g_assert_cmpint(drover_job_set(job, "source", source), ==, 0);
    g_assert_cmpint(drover_job_set(job, "destination", destination), ==, 0);
    return job;
}

static int run(drover_job *job)
{
    g_assert_cmpint(drover_job_submit(job), ==, 0);
    g_assert_cmpint(drover_job_wait(job, -1), ==, 1);
    return drover_job_result(job, NULL);
}

static void keep_event(const drover_event *event, void *log)
{
    g_string_append_printf(log, "%s %s;", event->name, event->path);
}

static void copies_and_verifies(void)
{
    g_autoptr(drover_job) copy = job_for("copy", "a", "b"), verify = job_for("verify", "a", "b");
    g_autoptr(GString) log = g_string_new(NULL);
    g_autofree char *contents = NULL;
    const char *summary = NULL;
    drover_progress progress;

    g_assert_true(g_file_set_contents("a", "data", -1, NULL));
    g_assert_cmpint(run(copy), ==, DROVER_DONE);
    g_assert_true(g_file_get_contents("b", &contents, NULL, NULL));
    g_assert_cmpstr(contents, ==, "data");
    drover_job_result(copy, &summary);
    g_assert_nonnull(strstr(summary, "\"bytes_copied\":4,"));
    drover_job_progress(copy, &progress, sizeof progress);
    g_assert_true(progress.files_done == 1 && progress.bytes_done == 4 && progress.totals_known);

    g_assert_true(g_file_set_contents("b", "date", -1, NULL));
    drover_job_on_event(verify, keep_event, log);
    g_assert_cmpint(run(verify), ==, DROVER_DIFFERENT);
    g_assert_cmpstr(log->str, ==, "checksum b;");
}

static void refuses_misuse(void)
{
    g_autoptr(drover_job) job = drover_job_new("copy");

    g_assert_null(drover_job_new("paste"));
    g_assert_cmpint(drover_job_set(job, "colour", "red"), ==, DROVER_USAGE);
    g_assert_nonnull(strstr(drover_job_error(job), "colour"));
    g_assert_cmpint(drover_job_submit(job), ==, DROVER_USAGE);
    g_assert_cmpint(drover_job_result(job, NULL), ==, DROVER_RUNNING);
    drover_job_set(job, "source", "absent");
    drover_job_set(job, "destination", "b");
    g_assert_cmpint(run(job), ==, DROVER_FAILED);
    g_assert_nonnull(strstr(drover_job_error(job), "No such file"));
    g_assert_cmpint(drover_job_submit(job), ==, DROVER_USAGE);
}

/* main() makes the first file of all stall. */
static void cancels(void)
{
    g_autoptr(drover_job) job = job_for("copy", "slow", "never");

    g_assert_true(g_file_set_contents("slow", "data", -1, NULL));
    g_assert_cmpint(drover_job_submit(job), ==, 0);
    g_assert_cmpint(drover_job_wait(job, 500), ==, 0);
    drover_job_cancel(job);
    drover_job_wait(job, -1);
    g_assert_cmpint(drover_job_result(job, NULL), ==, DROVER_FAILED);
    g_assert_false(g_file_test("never", G_FILE_TEST_EXISTS));
}

int main(int count, char **arguments)
{
    g_setenv("DROVER_FAILPOINTS", "wrote=sleep:600000", TRUE);
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/api/a-wait-times-out-and-a-cancel-publishes-nothing", cancels);
    g_test_add_func("/api/copies-and-verifies", copies_and_verifies);
    g_test_add_func("/api/refuses-misuse-with-a-reason", refuses_misuse);
    return g_test_run();
}
