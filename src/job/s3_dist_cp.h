/* job/s3_dist_cp.h: the command line of EMR's S3DistCp, which runs on the engine of Jindo's. */
#pragma once
#include "job/command.h"

extern const DrvCommand drv_s3_dist_cp_command;
