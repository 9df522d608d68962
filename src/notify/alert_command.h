/* notify/alert_command.h: alerts through a program of the user's. */
#pragma once
#include "base/text.h"

/* Runs `words` with `content` as a line on its standard input, and with `variables` (name, value, …, NULL) added to
 * the environment. TRUE if it exits with 0. After a minute or a cancel, it is killed with its process group. */
gboolean drv_alert_command_run(char *const *words, const char *const *variables, const json_t *content, GError **error);
