/* job/orc.h: orcfiledump, which is listed with the Hive commands. */
#pragma once
#include "job/command.h"

extern const DrvCommand drv_orc_command;
