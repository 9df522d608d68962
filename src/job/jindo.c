#include "job/command.h"

const DrvCommand *const drv_jindo_commands[] = {NULL};
