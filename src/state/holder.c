#include "state/holder.h"

#include "state/document.h"

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static const DrvFormat format = {"drover-holder", 1};

/* What must be equal for two processes to share their process ids. NULL if it cannot be told. */
static char *process_space(void)
{
    g_autofree char *space = g_file_read_link("/proc/self/ns/pid", NULL);
    g_autofree char *boot = NULL;

    if (!space || !g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL))
        return NULL;
    return g_strconcat(g_strstrip(boot), " ", space, NULL);
}

/* When the process started, in clock ticks: 0 if that cannot be read, and -1 if it has exited. */
static gint64 start_ticks(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", (int)pid);
    g_autofree char *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ?: "", " ", -1);

    if (g_strv_length(fields) <= 20)
        return 0;
    gboolean is_zombie = *fields[1] == 'Z' && g_str_equal(fields[18], "1"); /* with no other thread left */
    return is_zombie ? -1 : g_ascii_strtoll(fields[20], NULL, 10);
}

char *drv_holder_self(void)
{
    g_autofree char *space = process_space();
    char since[32];
    struct tm fields;

    (void)strftime(since, sizeof since, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &fields));
    g_autoptr(json_t) body = json_pack("{s:o, s:o, s:i, s:s, s:s?, s:I}", "host", drv_json_text(g_get_host_name()),
                                       "user", drv_json_text(g_get_user_name()), "pid", (int)getpid(), "since", since,
                                       "process_space", space, "start_ticks", (json_int_t)start_ticks(getpid()));
    return drv_document_print(&format, body);
}

gboolean drv_holder_is_dead(const char *holder)
{
    g_autoptr(json_t) body = drv_document_parse(&format, holder, strlen(holder), NULL);
    g_autofree char *space = process_space();
    json_int_t pid = drv_json_get_number(body, "pid");
    json_int_t started = drv_json_get_number(body, "start_ticks");

    gboolean is_here = space && g_strcmp0(drv_json_get_text(body, "process_space"), space) == 0 &&
                       g_strcmp0(drv_json_get_text(body, "host"), g_get_host_name()) == 0;
    if (!is_here || pid <= 0 || pid > G_MAXINT32)
        return FALSE;
    if (kill((pid_t)pid, 0) < 0 && errno == ESRCH)
        return TRUE;
    gint64 now_started = start_ticks((pid_t)pid);
    return now_started != 0 && started != 0 && now_started != started;
}

char *drv_holder_describe(const char *holder)
{
    g_autoptr(json_t) body = drv_document_parse(&format, holder, strlen(holder), NULL);

    if (!body)
        return g_strdup("another process");
    return g_strdup_printf("process %" G_GINT64_FORMAT " of %s on %s, since %s", drv_json_get_number(body, "pid"),
                           drv_json_get_text(body, "user") ?: "?", drv_json_get_text(body, "host") ?: "?",
                           drv_json_get_text(body, "since") ?: "?");
}
