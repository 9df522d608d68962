/* hive/client/column_statistics.h: the metastore's calls for the statistics of columns. */
#pragma once
#include "hive/client/metastore.h"

/* A map from each of `partitions`, a list of names, to a list of ColumnStatisticsObj. Without `partitions`, it has the
 * table's own under the key "". `columns` is a list of names. */
DrvThrift *drv_metastore_column_statistics(DrvMetastore *self, const DrvThrift *table, const DrvThrift *partitions,
                                           const DrvThrift *columns, GError **error);

/* A ColumnStatistics for the partition of that name, or with "" for the table. It takes the list `columns`. */
DrvThrift *drv_column_statistics_new(const DrvThrift *table, const char *partition, DrvThrift *columns);

/* `all` is a list of those: of one table, or of its partitions. The metastore marks them as accurate. */
gboolean drv_metastore_set_column_statistics(DrvMetastore *self, const DrvThrift *all, GError **error);
