/* hbase/job.h: what every HBase command has: its settings, its counters, and its workers. */
#pragma once
#include "base/parallel.h"
#include "base/rate.h"
#include "base/report.h"
#include "base/units.h"
#include "copy/spec.h"
#include "hbase/client/admin/admin.h"
#include "hbase/client/family.h"
#include "hbase/client/scan/query.h"
#include "storage/location/location.h"
#include "yarn/driver.h"
#include "yarn/task.h"

/* Each is in the summary under its name. */
#define DRV_HBASE_COUNTERS(X)                                                                                          \
    X(tables)                                                                                                          \
    X(backups)                                                                                                         \
    X(rows)                                                                                                            \
    X(cells)                                                                                                           \
    X(rows_deleted)                                                                                                    \
    X(cells_hidden)                                                                                                    \
    X(shrinks)                                                                                                         \
    X(cells_expired)                                                                                                   \
    X(files)                                                                                                           \
    X(files_unverified)                                                                                                \
    X(rows_equal)                                                                                                      \
    X(rows_hidden)                                                                                                     \
    X(rows_restamped)                                                                                                  \
    X(resumed)                                                                                                         \
    X(bytes)

#define DRV_HBASE_READ_BUFFER (4 * DRV_MIB)

typedef struct {
    DrvConf *conf;
    DrvReport *report;
    guint64 workers, memory, file_size;
    gboolean dry_run, verbose;
    const char *conf_directory; /* of hbase-site.xml; NULL: the usual one */
    const char *staging;        /* where HFiles wait for a bulk load; NULL: the usual place */
    gboolean loads_in_bulk;
    const char *group; /* that may read what is written; NULL: none */
    DrvRate rate;
    DrvRate target_rate, write_rate; /* the same limit, for reading and for writing the second of two tables */
    DrvYarnDriver *yarn;             /* NULL: all is done here */

    DrvHbase *hbase;        /* after drv_hbase_job_connect() */
    DrvHbase *target_hbase; /* of a copy or a comparison */
    char *cluster_id;
    DrvLocation hbase_root,
        staging_place;     /* each is opened when it is first needed; YARN may use it for any later table */
    gboolean writes_files; /* the workers of the next drv_hbase_job_parallel() do */

    /* What each worker of the present drv_hbase_job_parallel() has beyond its needs, since there are few of them. */
    struct {
        gsize for_hbase, for_files; /* memory, for bytes that are under way on a long link */
        guint uploads;              /* files under TMPDIR */
    } spare;
    DRV_HBASE_COUNTERS(DRV_DECLARE_COUNTER)
} DrvHbaseJob;

gboolean drv_hbase_job_connect(DrvHbaseJob *self, GError **error);

/* After that: opens `hbase_root`, which must be that cluster's. */
gboolean drv_hbase_job_open_root(DrvHbaseJob *self, GError **error);

/* Puts the counters into the report, and frees the configuration and the rest. */
void drv_hbase_job_end(DrvHbaseJob *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvHbaseJob, drv_hbase_job_end)

/* A query that keeps to the job's bandwidth, for a table with that schema. */
DrvQuery drv_hbase_job_query(DrvHbaseJob *self, json_t *schema);

/* Fails unless the user may read each of `families`, an array of GBytes. A scan of several would leave out without a
 * word those on which it lacks the right. */
gboolean drv_hbase_expect_readable(DrvHbaseTable *table, const GPtrArray *families, GError **error);

/* For the copy engine, with the job's limits and its YARN. */
DrvCopySpec drv_hbase_job_copy_spec(const DrvHbaseJob *self, DrvLocation source, DrvLocation destination);

/* For the progress display. */
void drv_hbase_job_advance(DrvHbaseJob *self, guint64 bytes);

/* drv_parallel_for(), in as many threads as the memory allows if each needs `extra` bytes beyond the usual. */
gboolean drv_hbase_job_parallel(DrvHbaseJob *self, guint count, gsize extra, DrvIndexWork work, gpointer data,
                                GError **error);

/* One table, "NAMESPACE:*", or NULL for all. */
gboolean drv_selector_check(const char *selector, GError **error);
gboolean drv_selector_is_single(const char *selector);
gboolean drv_selector_matches(const char *selector, const char *table);

/* The value of --as is a table for one table, and "NAMESPACE:*" for such a selector. It may be NULL. */
gboolean drv_selector_check_rename(const char *selector, const char *as, GError **error);
char *drv_selector_rename(const char *table, const char *as);

/* The table, or else all of the cluster's, sorted. */
GPtrArray *drv_hbase_job_list_tables(const DrvHbaseJob *self, const char *selector, GError **error);

/* Runs `task` for each of `tables` that matches, and fails if none does. A failure is reported, and the next table
 * still gets its turn; the last failure is returned instead, a lock's only if there was no other kind. */
typedef gboolean (*DrvTableTask)(const char *table, gpointer data, GError **error);
gboolean drv_hbase_job_each_table(DrvHbaseJob *self, const GPtrArray *tables, const char *selector, const char *verb,
                                  DrvTableTask task, gpointer data, GError **error);
