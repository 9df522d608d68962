/* hive/client/catalog.h: how each call of a metastore is told of a catalog other than the server's default. */
#pragma once
#include "hive/client/thrift.h"

/* Changes the arguments. Partitions, constraints and grants name their catalog in their own records. */
void drv_catalog_address(const char *catalog, const char *method, DrvThrift *arguments);
