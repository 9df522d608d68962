#include "base/self.h"
#include "base/text.h"
#include "cli/display.h"
#include "cli/help.h"
#include "job/launcher.h"
#include "cli/version.h"

#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#define REFRESH_MS 200

static _Atomic(drover_job *) running;

static void on_signal(G_GNUC_UNUSED int number)
{
    drover_job *job = running;

    if (job)
        drover_job_cancel(job); // NOLINT(bugprone-signal-handler,cert-sig30-c): it only sets an atomic
}

/* A second signal ends the program at once. A signal that our parent has us ignore, as nohup does, stays ignored. */
static void catch_signals(drover_job *job)
{
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    struct sigaction before;

    running = job;
    for (gsize i = 0; i < G_N_ELEMENTS(stops); i++) {
        if (stops[i] != SIGHUP || (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN))
            sigaction(stops[i], &action, NULL);
    }
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

static void tune_process(void)
{
    struct rlimit descriptors;

    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    /* A thread that is woken then waits its turn, and does not preempt the one that woke it and holds its mutex. */
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
#ifdef M_ARENA_MAX
    /* Hundreds of threads would otherwise each keep a heap, and hold on to large blocks, outside --memory. */
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_MMAP_THRESHOLD, 512 * 1024);
    mallopt(M_TRIM_THRESHOLD, 1024 * 1024);
#endif
}

static int print_text(char *text)
{
    g_autofree char *owned = text;

    return fputs(owned, stdout) < 0 ? DROVER_FAILED : DROVER_DONE;
}

static int exit_code(const DrvCommand *command, int status, const char *stopped_by)
{
    const DrvDialect *dialect = drv_command_dialect(command);

    return dialect->exit_code ? dialect->exit_code(status, stopped_by) : status;
}

/* A command that only prints ends as cat does when its reader has gone. */
static void end_if_unread(const DrvCommand *command, const DrvDisplay *display)
{
    if (display->output_errno == EPIPE && drv_command_dialect(command)->is_silent) {
        sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        (void)raise(SIGPIPE);
    }
}

static int watch(drover_job *job, const DrvCommand *command, DrvDisplay *display)
{
    const char *summary = NULL;
    drover_progress progress;

    while (!drover_job_wait(job, REFRESH_MS)) {
        drover_job_progress(job, &progress, sizeof progress);
        drv_display_progress(display, &progress);
        end_if_unread(command, display);
    }
    int status = drover_job_result(job, &summary);
    g_autoptr(json_t) fields = json_loads(summary, 0, NULL);
    drv_display_summary(display, command, summary);
    end_if_unread(command, display);
    if (display->output_errno && status == DROVER_DONE) {
        (void)fprintf(stderr, "drover: cannot write the results to standard output: %s\n",
                      g_strerror(display->output_errno));
        status = DROVER_FAILED;
    }
    return exit_code(command, status, drv_json_get_text(fields, "stopped_by"));
}

static int run_command(const DrvCommand *command, char **words)
{
    g_auto(DrvDisplay) display = {0};
    g_autoptr(drover_job) job = drover_job_new(command->name);
    g_autoptr(GError) error = NULL;
    DrvDisplayOptions options = {.quiet = drv_command_dialect(command)->is_silent};
    int status = drv_arguments_parse(command, words, job, &options, &error) ? DROVER_DONE : DROVER_USAGE;

    if (options.help)
        return print_text(drv_help_command(command));
    drv_display_init(&display, &options);
    drover_job_on_event(job, drv_display_event, &display);
    catch_signals(job);
    if (!error && (status = drover_job_submit(job)) != 0)
        drv_job_fail(job, DRV_ERROR_USAGE, &error);
    if (error)
        drv_display_usage_error(&display, command->name, error);
    int code = error ? exit_code(command, status, NULL) : watch(job, command, &display);
    running = NULL;
    return code;
}

static int refuse_command(char **words)
{
    g_auto(DrvDisplay) display = {0};
    g_autoptr(GError) error = NULL;
    const char *family = *words && drv_launcher_is_family(*words) ? *words++ : NULL;

    g_autofree char *typed = *words ? g_strconcat(family ?: "", family ? " " : "", *words, NULL) : NULL;
    if (typed) {
        typed[strcspn(typed, "=")] = 0; /* what follows may be a secret */
        drv_error_set(&error, DRV_ERROR_USAGE, "there is no command \"%s\"", typed);
    } else {
        drv_error_set(&error, DRV_ERROR_USAGE, "a command is needed");
    }
    const char *nearest = typed ? drv_launcher_suggest(typed) : NULL;
    if (nearest)
        drv_error_set_hint(&error, "did you mean %s?", nearest);
    drv_display_usage_error(&display, family, error);
    return DROVER_USAGE;
}

/* As in Hadoop's launchers, the variable carries it to all that this process starts. There is no other thread yet. */
static gboolean use_configuration(const char *directory)
{
    g_autofree char *absolute = g_canonicalize_filename(directory, NULL), *shown = drv_text_printable(directory);

    if (g_file_test(absolute, G_FILE_TEST_IS_DIR))
        return g_setenv("HADOOP_CONF_DIR", absolute, TRUE);
    (void)fprintf(stderr, "drover: --config %s is no directory\n", shown);
    return FALSE;
}

static gboolean asks_for_help(const char *word)
{
    return word && g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, word);
}

int main(G_GNUC_UNUSED int count, char **arguments)
{
    gboolean helps = asks_for_help(arguments[1]);
    char **words = arguments + 1 + helps;
    const char *configuration = drv_launcher_take_config(&words);
    const DrvCommand *command = drv_launcher_find(&words);
    const char *family = !command && *words && drv_launcher_is_family(*words) ? *words : NULL;

    drv_self_prepare();
    if (helps || (family && asks_for_help(words[1])))
        return print_text(command ? drv_help_command(command) : drv_help_overview(family));
    if (!command && g_strcmp0(*words, "--version") == 0)
        return print_text(drv_version_text());
    if (configuration && !use_configuration(configuration))
        return DROVER_FAILED;
    tune_process();
    return command ? run_command(command, words) : refuse_command(words);
}
