/* hbase/client/admin/snapshots.h: the master's snapshots of tables. */
#pragma once
#include "hbase/client/table.h"

/* Flushes each region first. HBase 2.3 and later delete the snapshot by themselves after `ttl` seconds. */
gboolean drv_admin_take_snapshot(DrvHbaseTable *table, const char *name, gint64 ttl, GError **error);

/* A missing one is no error. */
gboolean drv_admin_delete_snapshot(DrvHbase *hbase, const char *name, GError **error);
gboolean drv_admin_delete_snapshots(DrvHbase *hbase, const char *prefix, GError **error);

/* HBase has one call to clone a snapshot and to roll a table back to it. This refuses a table that exists. */
gboolean drv_admin_clone_snapshot(DrvHbaseTable *table, const char *name, GError **error);
