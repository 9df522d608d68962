#include "base/subprocess.h"

#include "base/context.h"
#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT (60 * DRV_SECOND)
#define MAX_OUTPUT (64 << 10)

/* Our threads block all signals, and the program ignores SIGPIPE; the child must inherit neither. */
static int spawn(pid_t *child, char *const *words, char *const *environment, int input, int output, int errors)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawnp(child, *words, &actions, &attributes, words, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static gboolean await(pid_t child, int *status, GError **error)
{
    gint64 end = g_get_monotonic_time() + TIMEOUT;

    for (pid_t ended; (ended = waitpid(child, status, WNOHANG)) != child;) {
        if (ended < 0)
            return drv_fail_errno(error, errno, "cannot learn how it ended");
        if (g_get_monotonic_time() > end ? drv_fail(error, DRV_ERROR_FAILED, "it did not end within a minute")
                                         : drv_sleep(10 * DRV_MS, error))
            continue;
        kill(-child, SIGKILL);
        waitpid(child, NULL, 0);
        return FALSE;
    }
    return TRUE;
}

gboolean drv_subprocess_run(char *const *words, char *const *environment, const char *input, char **output,
                            GError **error)
{
    /* In memory, since the disk may be full, and the output may be a secret. */
    g_auto(DrvFd) in = memfd_create("input", MFD_CLOEXEC), out = memfd_create("output", MFD_CLOEXEC),
                  errors = memfd_create("errors", MFD_CLOEXEC);
    char said[300] = "";
    pid_t child = 0;
    int status = 0;

    if (in < 0 || out < 0 || errors < 0 || !drv_fd_write_at(in, input, strlen(input), 0))
        return drv_fail_errno(error, errno, "cannot prepare its input");
    int failure = spawn(&child, words, environment, in, output ? out : errors, errors);
    if (failure)
        return drv_fail_errno(error, failure, "cannot start %s", *words);
    if (!await(child, &status, error))
        return FALSE;
    if (status == 0 && output)
        drv_fd_read_at(out, *output = g_malloc0(MAX_OUTPUT + 1), MAX_OUTPUT, 0);
    drv_fd_read_at(errors, said, sizeof said - 1, 0);
    g_strstrip(said);
    return status == 0 || drv_fail(error, DRV_ERROR_FAILED, "%s ended with %s %d%s%s", *words,
                                   WIFEXITED(status) ? "exit code" : "signal",
                                   WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), *said ? ": " : "", said);
}
