/* cli/help.h: --help, from the tables of commands and options. */
#pragma once
#include "job/command.h"

char *drv_help_overview(void);
char *drv_help_command(const DrvCommand *command);
