#include "job/command.h"

const DrvCommand *const drv_hbase_commands[] = {NULL};
