/* copy/execute/table_log.h: the files by which a table's readers learn of its data, known by their paths alone: Delta's
 * log, Hudi's timeline, and the log of Spark's streaming output. */
#pragma once
#include <glib.h>

/* For an entry of a log, a key that sorts by table, and then in the order of publishing. NULL for any other path. */
char *drv_table_log_order(const char *path);

/* Its table's directory, with a slash at the end unless it is "". NULL for any other path. */
char *drv_table_log_root(const char *path);

/* For a file that names its table's files by their URLs: that table's directory, and its kind in words. Or NULL. */
char *drv_table_with_urls(const char *path, const char **kind);
