#include "notify/alert_command.h"

#include "base/self.h"
#include "base/subprocess.h"

gboolean drv_alert_command_run(char *const *words, const char *const *variables, const json_t *content, GError **error)
{
    g_autofree char *json = json_dumps(content, JSON_COMPACT | JSON_REAL_PRECISION(9));
    g_autofree char *line = g_strconcat(json, "\n", NULL);
    g_auto(GStrv) environment = drv_self_host_environ();

    for (; *variables; variables += 2)
        environment = g_environ_setenv(environment, variables[0], variables[1], TRUE);
    return drv_subprocess_run(words, environment, line, NULL, error);
}
