/* A dump continues from the header of the last one that was loaded. That header is kept in the target's state folder
 * and put back before each dump, so that no staging outlives a run. */
#include "hive/migrate/sql/repl.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/sql/load_dir.h"
#include "hive/migrate/sql/staging.h"
#include "hive/model/partition.h"
#include "hive/model/sql.h"
#include "hive/model/warehouse.h"
#include "storage/whole_file.h"

#define HEADER "_dumpmetadata"
#define MAX_HEADER 65536
#define AFRESH "drop the database on the target to start afresh, or use --as with another name"

static const DrvFormat format = {"hive-repl", 1};

typedef struct {
    DrvHiveJob *job;
    DrvWarehouse warehouse;
    DrvTargetDir dir;
    DrvStaging staging;
    char *source; /* which database is replicated */

    /* The last dump that was copied whole. */
    char *directory, *header;
    gboolean is_loaded;
} Repl;

static void clear_repl(Repl *self)
{
    drv_staging_clear(&self->staging);
    drv_target_dir_clear(&self->dir);
    drv_warehouse_clear(&self->warehouse);
    g_free(self->source);
    g_free(self->directory);
    g_free(self->header);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repl, clear_repl)

static gboolean save_state(const Repl *self, GError **error)
{
    g_autoptr(json_t) body =
        json_pack("{s:o, s:o, s:o, s:b}", "source", drv_json_text(self->source), "directory",
                  drv_json_text(self->directory), "header", drv_json_text(self->header), "is_loaded", self->is_loaded);

    return drv_marker_save(self->dir.lock, &format, body, error);
}

static gboolean load_state(Repl *self, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) state = drv_marker_load(self->dir.folder, &format, &local);

    if (!state)
        return drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
    self->directory = g_strdup(drv_json_get_text(state, "directory"));
    self->header = g_strdup(drv_json_get_text(state, "header"));
    self->is_loaded = drv_json_get_flag(state, "is_loaded");
    if (!self->directory || !self->header || !drv_path_is_relative(self->directory))
        return drv_fail(error, DRV_ERROR_MALFORMED, "the %s marker is damaged", format.name);
    return g_strcmp0(drv_json_get_text(state, "source"), self->source) == 0 ||
           drv_hive_refuse(error, AFRESH, "the target is a replica of another database");
}

static gboolean expect_events(const Repl *self, GError **error)
{
    DrvMetastore *metastore = self->job->source.metastore;
    g_autofree char *first = drv_metastore_setting(metastore, "hive.metastore.transactional.event.listeners", error);
    g_autofree char *second = first ? drv_metastore_setting(metastore, "hive.metastore.event.listeners", error) : NULL;

    if (!second || strstr(first, "DbNotificationListener") || strstr(second, "DbNotificationListener"))
        return second != NULL;
    if (self->header)
        return drv_hive_refuse(error, "--method files brings changes without it",
                               "the source's metastore has no DbNotificationListener, so a second dump would be empty");
    drv_warn("the source's metastore has no DbNotificationListener, so no later run can bring changes");
    return TRUE;
}

static char *with_clause(const Repl *self, int side, GError **error)
{
    g_autofree char *url = drv_staging_url(&self->staging, side), *root = drv_sql_raw_string(url, error);

    /* Left to itself, a first dump aborts the writers that keep it waiting. */
    return root ? g_strdup_printf("WITH ('hive.repl.rootdir' = %s, 'hive.repl.include.external.tables' = 'false', "
                                  "'hive.repl.run.data.copy.tasks.on.target' = 'false', "
                                  "'hive.repl.dump.metadata.only' = 'false', "
                                  "'hive.repl.bootstrap.dump.abort.write.txn.after.timeout' = 'false', "
                                  "'hive.repl.bootstrap.dump.open.txn.timeout' = '%" G_GINT64_FORMAT "s')",
                                  root, self->job->lock_wait / DRV_SECOND)
                : NULL;
}

static gboolean put_back(Repl *self, const char *name, const char *text, GError **error)
{
    const DrvLocation *place = &self->staging.places[DRV_SOURCE];
    g_autofree char *path = g_strjoin("/", place->path, self->directory, name, NULL);

    return drv_storage_save(
        place->storage, &(DrvWriteSpec){.path = path, .temp_name = ".drover-new", .size = strlen(text)}, text, error);
}

static gboolean restore_last_dump(Repl *self, GError **error)
{
    if (self->job->dry_run || !self->header)
        return TRUE;
    return put_back(self, HEADER, self->header, error) && put_back(self, "_finished_dump", "", error) &&
           put_back(self, "_finished_load", "", error) &&
           drv_ownership_apply_below(self->staging.owners[DRV_SOURCE], self->staging.places[DRV_SOURCE].path, error);
}

static gboolean read_header(Repl *self, const char *url, GError **error)
{
    const DrvLocation *place = &self->staging.places[DRV_SOURCE];
    const char *root = strstr(url, place->path), *below = root ? drv_path_below(place->path, root) : NULL;

    if (!below || !drv_path_is_relative(below))
        return drv_fail(error, DRV_ERROR_FAILED, "REPL DUMP has written to \"%s\", outside the staging", url);
    g_free(self->directory);
    self->directory = drv_path_join(below, "hive");
    g_autofree char *path = g_strjoin("/", place->path, self->directory, HEADER, NULL);
    g_autoptr(DrvEntry) entry = drv_storage_stat(place->storage, path, error);
    g_autoptr(GBytes) bytes = entry ? drv_storage_load(place->storage, entry, MAX_HEADER, error) : NULL;
    if (!bytes)
        return drv_prefix(error, "cannot read %s%s: ", place->storage->url, path);
    g_free(self->header);
    self->header = g_strndup(g_bytes_get_data(bytes, NULL) ?: "", g_bytes_get_size(bytes));
    self->is_loaded = FALSE;
    return TRUE;
}

static gboolean dump(Repl *self, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autofree char *with = with_clause(self, DRV_SOURCE, error), *name = drv_sql_name(job->source.database);

    if (!with || !drv_staging_remove(&self->staging, DRV_SOURCE, error) ||
        !drv_staging_remove(&self->staging, DRV_TARGET, error))
        return FALSE;
    /* Hive dumps only what has changed if it finds the last dump, marked as loaded. */
    if (!drv_staging_make(&self->staging, DRV_SOURCE, self->directory ?: "", error) || !restore_last_dump(self, error))
        return FALSE;
    g_autofree char *sql = g_strdup_printf("REPL DUMP %s %s", name, with);
    if (!drv_hive_step(job, "sql", "source: %s", sql))
        return drv_staging_copy(&self->staging, error);
    g_auto(GStrv) row = drv_hive_server_row(job->source.server, sql, NULL, error);
    return row && read_header(self, row[0] ?: "", error) && drv_staging_copy(&self->staging, error) &&
           save_state(self, error);
}

/* Hive goes on with a load that was interrupted, if it is given the same dump. */
static gboolean load(Repl *self, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autofree char *with = with_clause(self, DRV_TARGET, error);
    g_autofree char *source = drv_sql_name(job->source.database), *target = drv_sql_name(job->target.database);

    if (!with || !drv_sql_run(job, &job->target, NULL, error, "REPL LOAD %s INTO %s %s", source, target, with))
        return FALSE;
    self->is_loaded = TRUE;
    return job->dry_run || (drv_failpoint("hive-loaded", error) && save_state(self, error));
}

static gboolean guard_target(Repl *self, GError **error)
{
    DrvHiveJob *job = self->job;

    if (!self->warehouse.database)
        return TRUE;
    g_auto(GStrv) tables = drv_hive_side_tables(&job->target, error);
    if (!tables)
        return FALSE;
    gboolean is_replica = drv_thrift_lookup(drv_database_parameters(self->warehouse.database), "repl.last.id") ||
                          drv_thrift_lookup(drv_database_parameters(self->warehouse.database), "hive.repl.ckpt.key");
    if (is_replica && !load_state(self, error))
        return FALSE;
    return self->header || (!is_replica && !*tables) ||
           drv_hive_refuse(error, "use --method files, or --as with a new database",
                           "the target's database is neither empty nor a replica that drover has made");
}

/* Hive keeps the rights of a directory that is there already. `*model` becomes the location of a table in an encryption
 * zone, if there is one. A table at fault is reported after the load, when it is compared. */
static void prepare_table(Repl *self, const char *name, char **model)
{
    DrvHiveJob *job = self->job;
    g_autoptr(DrvThrift) table = drv_metastore_table(job->source.metastore, job->source.database, name, NULL);
    g_autoptr(DrvAccessLimit) limit = NULL;
    g_autoptr(DrvEntry) entry = NULL;

    if (!table || !drv_kind_is_transactional(drv_table_kind(table)))
        return;
    g_autofree char *location = drv_warehouse_locate(&self->warehouse, table, name);
    if (drv_load_dir_limit(job, table, &limit, NULL))
        drv_load_dir_restrict(job, location, limit, NULL);
    if (!*model && drv_hive_find_directory(&job->source, drv_table_location(table), &entry, NULL) && entry &&
        (entry->flags & DRV_IS_ENCRYPTED))
        *model = g_strdup(drv_table_location(table));
}

static gboolean begin(Repl *self, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autoptr(DrvThrift) database = drv_metastore_database(job->source.metastore, job->source.database, error);

    if (!database || !drv_warehouse_load(&self->warehouse, &job->target, error))
        return FALSE;
    self->source = g_strdup(drv_database_location(database) ?: "");
    if (!drv_target_dir_open(&self->dir, job, self->warehouse.managed, FALSE, error) ||
        !drv_warehouse_load(&self->warehouse, &job->target, error) || !guard_target(self, error) ||
        !expect_events(self, error))
        return FALSE;
    /* REPL LOAD would not create a database whose directory is there. */
    if (!self->warehouse.database && !drv_warehouse_prepare(&self->warehouse, job, error))
        return FALSE;
    g_auto(GStrv) tables = drv_hive_side_tables(&job->source, error);
    g_autofree char *model = NULL;
    for (char **name = tables; tables && *name; name++)
        prepare_table(self, *name, &model);
    return tables && drv_staging_open(&self->staging, job, model ?: self->source, &self->dir, error);
}

gboolean drv_repl_migrate(DrvHiveJob *job, GError **error)
{
    g_auto(Repl) self = {.job = job};

    if (!job->source.is_hive_4 || !job->target.is_hive_4)
        return drv_hive_refuse(error, "use --method files",
                               "--method repl needs Hive 4 on both sides: Hive 3 leaves transactional tables out of "
                               "its dumps");
    if (!begin(&self, error) || (self.header && !self.is_loaded && !load(&self, error)))
        return FALSE;
    gboolean is_dumped = dump(&self, error), is_done = is_dumped && load(&self, error);
    DRV_GRACE_SCOPE();
    return drv_staging_remove(&self.staging, DRV_SOURCE, is_done ? error : NULL) && is_done &&
           drv_staging_remove(&self.staging, DRV_TARGET, error);
}
