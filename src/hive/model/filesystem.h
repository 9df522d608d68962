/* hive/model/filesystem.h: which locations go away with the source. For the job's own thread. */
#pragma once
#include "hive/job.h"

/* The source's file systems are those of its warehouse and of the database, the name services of its configuration
 * that the target does not use, and those of --source-fs. The rest of this file needs them loaded. */
gboolean drv_filesystems_load(DrvHiveJob *job, GError **error);
gboolean drv_is_on_source(DrvHiveJob *job, const char *url);

/* One spelling for each place that the source's metastore names. */
char *drv_source_url(DrvHiveJob *job, const char *url);

/* With single slashes and no trailing one. */
char *drv_url_normalize(const char *url);

/* Of a normalized URL. NULL for the root of a file system. */
char *drv_url_parent(const char *url);

/* The rest of `url` under `directory`, as drv_path_below(), for normalized URLs. */
const char *drv_url_below(const char *directory, const char *url);

/* For messages: old tables have locations such as s3n://KEY:SECRET@bucket. */
char *drv_url_without_secret(const char *url);
