/* cli/help.h: --help, from the tables of commands and options. */
#pragma once
#include "job/command.h"

/* `family` is the first word of the commands to list, or NULL for all. */
char *drv_help_overview(const char *family);
char *drv_help_command(const DrvCommand *command);
