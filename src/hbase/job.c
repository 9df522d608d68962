#include "hbase/job.h"

#include "hbase/client/background.h"
#include "hbase/client/rpc/registry.h"
#include "hbase/client/scan/scanner.h"
#include "hbase/client/rpc/token.h"
#include "hbase/snapshot/snapshot.h"

#define BASE_MEMORY (16 * DRV_MIB)
#define WORKER_MEMORY (14 * DRV_MIB) /* a reply, a row, a record, a codec, and a store's buffers */
#define PROBED_KEY "drover.probe"
#define MAX_UPLOADS 3
#define UPLOAD_MEMORY (3 * DRV_MIB)
#define COPY_WORKERS_PER_WORKER 8 /* a file needs far less memory than a region does */
#define MIN_REPLY (16 * DRV_KIB)

static gboolean add_token_for_tasks(DrvHbaseJob *self, GError **error)
{
    g_autofree char *token = drv_hbase_fetch_token(self->hbase, error);

    if (token)
        drv_conf_set(self->conf, DRV_HBASE_TOKEN_KEY, token, DRV_CONF_DEFINED);
    return token != NULL;
}

gboolean drv_hbase_job_connect(DrvHbaseJob *self, GError **error)
{
    self->hbase =
        drv_hbase_load_conf(self->conf, self->conf_directory, error) ? drv_hbase_new(self->conf, error) : NULL;
    self->cluster_id = self->hbase ? drv_hbase_cluster_id(self->hbase, error) : NULL;
    if (!self->cluster_id)
        return FALSE;
    drv_report_set_fact(self->report, "hbase_cluster", self->cluster_id);
    drv_report_set_fact(self->report, "hbase_user", self->hbase->login.user);
    return !self->yarn || !self->hbase->login.identity || add_token_for_tasks(self, error);
}

gboolean drv_hbase_job_open_root(DrvHbaseJob *self, GError **error)
{
    if (self->hbase_root.storage || drv_hbase_root_open(&self->hbase_root, self->conf, self->cluster_id, error))
        return TRUE;
    drv_location_clear(&self->hbase_root);
    return FALSE;
}

void drv_hbase_job_end(DrvHbaseJob *self)
{
#define ADD_COUNTER(name) json_object_set_new(self->report->results, #name, json_integer((json_int_t)self->name));
    DRV_HBASE_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
    g_clear_pointer(&self->yarn, drv_yarn_driver_free);
    drv_location_clear(&self->hbase_root);
    drv_location_clear(&self->staging_place);
    g_clear_pointer(&self->hbase, drv_hbase_free);
    g_clear_pointer(&self->target_hbase, drv_hbase_free);
    g_clear_pointer(&self->conf, drv_conf_free);
    g_free(self->cluster_id);
}

/* Small replies under a low limit, so that the servers see an even load and no lease runs out. */
DrvQuery drv_hbase_job_query(DrvHbaseJob *self, json_t *schema)
{
    guint64 limit = drv_bandwidth_lowest(&self->rate.limit);

    return (DrvQuery){.has_mob = drv_schema_has_mob(schema),
                      .rate = &self->rate,
                      .read_ahead = self->spare.for_hbase,
                      .bytes_per_call = limit ? MAX(limit / self->workers, MIN_REPLY) : 0};
}

/* The server checks rights when a scanner is opened, so the range can be one key. */
gboolean drv_hbase_expect_readable(DrvHbaseTable *table, const GPtrArray *families, GError **error)
{
    const DrvKeyRange one_key = {drv_slice_of_text(PROBED_KEY), {(const guint8 *)PROBED_KEY, sizeof PROBED_KEY}};

    for (guint i = 0; families->len > 1 && i < families->len; i++) {
        g_autoptr(GPtrArray) one_family = g_ptr_array_new();
        const DrvQuery query = {.families = one_family, .omits_values = TRUE};
        DrvRow *row = NULL;
        g_ptr_array_add(one_family, families->pdata[i]);
        g_autoptr(DrvScanner) scanner = drv_scanner_new(table, &query, one_key);
        if (drv_scanner_next(scanner, &row, error))
            continue;
        g_autofree char *name = drv_key_describe(drv_slice_of_bytes(families->pdata[i]));
        return drv_prefix(error, "family %s: ", name);
    }
    return TRUE;
}

DrvCopySpec drv_hbase_job_copy_spec(const DrvHbaseJob *self, DrvLocation source, DrvLocation destination)
{
    return (DrvCopySpec){
        .source = source,
        .destination = destination,
        .yarn = self->yarn,
        .verbose = self->verbose,
        .existing.equality = DRV_EQUAL_BY_CHECKSUM,
        .limits = {self->workers * COPY_WORKERS_PER_WORKER, self->memory, .bandwidth = self->rate.limit}};
}

void drv_hbase_job_advance(DrvHbaseJob *self, guint64 bytes)
{
    self->report->bytes_total += bytes;
    self->report->bytes_done += bytes;
}

static gboolean is_far(const DrvHbase *hbase)
{
    return hbase && hbase->round_trip >= DRV_LONG_LINK;
}

gboolean drv_hbase_job_parallel(DrvHbaseJob *self, guint count, gsize extra, DrvIndexWork work, gpointer data,
                                GError **error)
{
    guint64 usable = self->memory - BASE_MEMORY, needed = WORKER_MEMORY + extra;
    guint threads = CLAMP(MIN(usable / needed, count), 1, self->workers);
    gsize spare = usable / threads - MIN(usable / threads, needed);

    /* No more files lie under TMPDIR than if all of --workers were at work. */
    guint uploads = self->writes_files ? MIN(self->workers / threads - 1, MAX_UPLOADS) : 0;
    self->spare.uploads = MIN(uploads, spare / UPLOAD_MEMORY);
    spare -= self->spare.uploads * UPLOAD_MEMORY;
    self->spare.for_hbase = is_far(self->hbase) || is_far(self->target_hbase) ? spare / 3 * 2 : 0;
    self->spare.for_files = spare - self->spare.for_hbase;
    self->report->files_total += count;
    self->report->is_listed = TRUE;
    return drv_parallel_for(threads, count, work, data, &self->report->files_done, error);
}

gboolean drv_selector_is_single(const char *selector)
{
    return selector && !g_str_has_suffix(selector, ":*");
}

gboolean drv_selector_check(const char *selector, GError **error)
{
    if (!selector)
        return TRUE;
    g_autofree char *space = drv_table_namespace(selector);
    if (g_str_equal(drv_table_qualifier(selector), "*") && strchr(selector, ':') && drv_table_is_namespace(space))
        return TRUE;
    g_autofree char *name = drv_table_name_parse(selector, error);
    return name != NULL;
}

gboolean drv_selector_matches(const char *selector, const char *table)
{
    if (!selector)
        return TRUE;
    g_autofree char *wanted = drv_table_namespace(selector), *space = drv_table_namespace(table);
    return g_str_equal(wanted, space) && (!drv_selector_is_single(selector) ||
                                          g_str_equal(drv_table_qualifier(selector), drv_table_qualifier(table)));
}

gboolean drv_selector_check_rename(const char *selector, const char *as, GError **error)
{
    if (!as)
        return TRUE;
    if (!selector)
        return drv_fail(error, DRV_ERROR_USAGE, "--as is for one table or one namespace");
    if (drv_selector_is_single(selector) != drv_selector_is_single(as))
        return drv_fail(error, DRV_ERROR_USAGE, "--as takes a table for one table, and 'NAMESPACE:*' for a namespace");
    return drv_selector_check(as, error);
}

char *drv_selector_rename(const char *table, const char *as)
{
    if (!as || drv_selector_is_single(as))
        return drv_table_name_parse(as ?: table, NULL);

    g_autofree char *space = drv_table_namespace(as);
    return drv_table_name_join(space, drv_table_qualifier(table));
}

GPtrArray *drv_hbase_job_list_tables(const DrvHbaseJob *self, const char *selector, GError **error)
{
    if (!drv_selector_is_single(selector))
        return drv_hbase_list_all_tables(self->hbase, error);

    GPtrArray *tables = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(tables, drv_table_name_parse(selector, NULL));
    return tables;
}

gboolean drv_hbase_job_each_table(DrvHbaseJob *self, const GPtrArray *tables, const char *selector, const char *verb,
                                  DrvTableTask task, gpointer data, GError **error)
{
    g_autoptr(GError) kept = NULL;
    guint matches = 0;

    for (guint i = 0; i < tables->len && !drv_error_is(kept, DRV_ERROR_CANCELLED); i++) {
        g_autoptr(GError) local = NULL;
        if (!drv_selector_matches(selector, tables->pdata[i]))
            continue;
        matches++;
        if (task(tables->pdata[i], data, &local)) {
            self->tables++;
            continue;
        }
        drv_report_row(self->report,
                       &(DrvReportRow){DRV_ROW_FAILED, DRV_ROW_TABLE, tables->pdata[i], .note = local->message});
        g_prefix_error(&local, "cannot %s %s: ", verb, (const char *)tables->pdata[i]);
        if (!kept || !drv_error_is(local, DRV_ERROR_LOCKED)) {
            GError *earlier = kept;
            kept = local;
            local = earlier;
        }
        if (local)
            drv_report_error(self->report, NULL, local);
    }
    if (matches == 0)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "cannot %s %s: found no such table", verb, selector ?: "any table");
    return !kept || drv_propagate(error, &kept);
}
