#include "job/command.h"

const DrvCommand *const drv_hive_commands[] = {NULL};
