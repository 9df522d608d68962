/* storage/hdfs/router.h: a Router of HDFS federation speaks the NameNode's protocol, but one directory may be spread
 * over several subclusters, and then some calls reach only one of them. */
#pragma once
#include "storage/hdfs/private.h"

/* Before `from` is renamed over `to`. A Router renames within the subcluster of `from`, and would leave a `to` of
 * another subcluster beside it, for readers to find. So such a file is deleted first. */
gboolean drv_router_prepare_replace(DrvHdfs *self, const char *from, const char *to, GError **error);

/* Fails if a snapshot diff of `root` would be that of only one of several subclusters. */
gboolean drv_router_check_diff(DrvHdfs *self, const char *root, GError **error);
