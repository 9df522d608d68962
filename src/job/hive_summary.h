/* job/hive_summary.h: the last line of each Hive command. Each is a command's `describe`. */
#pragma once
#include "job/command.h"

gboolean drv_hive_describe_assess(GString *text, const json_t *summary);
gboolean drv_hive_describe_migrate(GString *text, const json_t *summary);
gboolean drv_hive_describe_verify(GString *text, const json_t *summary);
gboolean drv_hive_describe_inspect(GString *text, const json_t *summary);
gboolean drv_hive_describe_repair(GString *text, const json_t *summary);
gboolean drv_hive_describe_check(GString *text, const json_t *summary);
