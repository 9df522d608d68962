/* job/launcher.h: which command a line of words starts, in drover's own words or in those of the tool it replaces. */
#pragma once
#include "job/command.h"

/* Moves `*words` past the command's name. NULL if there is no such command. */
const DrvCommand *drv_launcher_find(char ***words);

/* Whether `word` starts the names of several commands, as "hbase" does. */
gboolean drv_launcher_is_family(const char *word);

/* The command or the family that `typed` may be a slip for, or NULL. */
const char *drv_launcher_suggest(const char *typed);

/* Removes "--config DIR" from after a launcher such as hadoop, and gives DIR; or NULL. */
const char *drv_launcher_take_config(char ***words);
