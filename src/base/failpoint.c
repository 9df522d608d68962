#include "base/failpoint.h"

#include "base/thread.h"

#include <signal.h>
#include <stdio.h>

#define MAX_RULES 8

typedef struct {
    char name[32], action[32];
    int passing, passed;
    DrvMutex mutex;
} Rule;

static Rule rules[MAX_RULES];
static guint rule_count;

static void read_rules(void)
{
    g_auto(GStrv) texts = g_strsplit(g_getenv("DROVER_FAILPOINTS") ?: "", ",", -1);

    for (char **text = texts; *text && rule_count < MAX_RULES; text++) {
        Rule *rule = &rules[rule_count];
        const char *at = strchr(*text, '@');
        rule->passing = at ? (int)g_ascii_strtoll(at + 1, NULL, 10) : 1;
        if (sscanf(*text, "%31[^=]=%31[^@]", rule->name, rule->action) == 2)
            rule_count++;
    }
}

/* A signal is raised under the mutex, so that no other thread passes the point before it lands. */
static gboolean pass(Rule *rule, GError **error)
{
    {
        DRV_GUARD(&rule->mutex);
        if (++rule->passed != rule->passing)
            return TRUE;
        if (g_str_equal(rule->action, "kill"))
            return raise(SIGKILL) == 0;
        if (g_str_equal(rule->action, "stop"))
            return raise(SIGSTOP) == 0;
    }
    if (g_str_has_prefix(rule->action, "sleep:"))
        return drv_sleep(g_ascii_strtoll(rule->action + strlen("sleep:"), NULL, 10) * DRV_MS, error);
    return drv_fail(error, DRV_ERROR_FAILED, "failure injected at %s", rule->name);
}

gboolean drv_failpoint(const char *name, GError **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_rules);
    for (Rule *rule = rules; rule < rules + rule_count; rule++) {
        if (g_str_equal(rule->name, name) && !pass(rule, error))
            return FALSE;
    }
    return TRUE;
}
