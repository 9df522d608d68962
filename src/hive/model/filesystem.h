/* hive/model/filesystem.h: which locations go away with the source. and where --map sends them. */
#pragma once
#include "hive/job.h"

/* The source's file systems are those of its warehouse and of the database, the name services of its configuration
 * that the target does not use, and those of --source-fs. So is whatever --map names. The rest of this file needs them
 * loaded, and is for any thread. */
gboolean drv_filesystems_load(DrvHiveJob *job, GError **error);
void drv_filesystems_clear(DrvHiveJob *job);
gboolean drv_is_on_source(DrvHiveJob *job, const char *url);

/* One spelling for each place that the source's metastore names. */
char *drv_source_url(DrvHiveJob *job, const char *url);

/* Fails unless `text` has the form that --map takes. */
gboolean drv_mapping_check(const char *text, GError **error);

/* Where the longest prefix of --map that fits sends a place of the source; or NULL. */
char *drv_mapped_url(DrvHiveJob *job, const char *url);

/* A location as the target's catalog wants it: in Glue, s3:// and not s3a://. */
char *drv_target_url(const DrvHiveJob *job, const char *url);
gboolean drv_url_is_bucket(const char *url);

/* "scheme://authority", or NULL if the URL leaves either to the default file system. `path` may be NULL. */
char *drv_url_split(const char *url, char **path);

/* With single slashes and no trailing one. */
char *drv_url_normalize(const char *url);

char *drv_url_path(const char *url);

/* Of a normalized URL. NULL for the root of a file system. */
char *drv_url_parent(const char *url);

/* The rest of `url` under `directory`, as drv_path_below(), for normalized URLs. */
const char *drv_url_below(const char *directory, const char *url);

/* For messages: old tables have locations such as s3n://KEY:SECRET@bucket. */
char *drv_url_without_secret(const char *url);
