/* cli/reference/reference.h: man pages and shell completion, made from the commands' tables as drover is built. */
#pragma once
#include "job/command.h"

/* The commands that --help lists; NULL past the last. */
const DrvCommand *drv_reference_command(guint index);

/* The rows that a command line can name, in the order of --help. */
GPtrArray *drv_reference_options(const DrvCommand *command);

/* Lines such as "-ls [-R] [PATH]...", for a command that has verbs. */
char **drv_reference_verbs(const DrvCommand *command);

/* "drover-hbase-backup" */
char *drv_reference_page_name(const DrvCommand *command);

/* Each returns the text of one file. */
char *drv_reference_overview(void);
char *drv_reference_page(const DrvCommand *command);
char *drv_reference_bash(void);
char *drv_reference_zsh(void);
