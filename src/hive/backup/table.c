#include "hive/backup/table.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "base/units.h"
#include "hive/backup/format.h"
#include "hive/backup/table_files.h"
#include "hive/client/constraints.h"
#include "hive/formats/formats.h"
#include "hive/model/filesystem.h"
#include "hive/model/read_lock.h"
#include "hive/model/reference.h"

#define USUAL_PARTITIONS 256 /* in one document */
#define MAX_PARTITION_BYTES (2 * DRV_MIB)

typedef struct {
    DrvHiveJob *job;
    const DrvBackupRun *run;
    char *directory, *location;
    DrvThrift *table;
    DrvTableKind kind;
    DrvTableFormat format;
    DrvTxns *txns;
    DrvHiveSnapshot snapshot;
    DrvPartitions partitions[2]; /* only the source's */
    DrvTableFiles *files;
    GPtrArray *inner; /* the locations of partitions in the table's directory that have had files */

    json_t *documents; /* the names of those that hold partitions */
    json_t *records;   /* for the next one */
    gsize bytes;
} Table;

static void clear_table(Table *self)
{
    g_clear_pointer(&self->txns, drv_txns_free);
    g_clear_pointer(&self->files, drv_table_files_free);
    drv_partitions_clear(&self->partitions[DRV_SOURCE]);
    drv_hive_snapshot_clear(&self->snapshot);
    drv_thrift_free(self->table);
    g_ptr_array_unref(self->inner);
    json_decref(self->documents);
    json_decref(self->records);
    g_free(self->directory);
    g_free(self->location);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, clear_table)

gboolean drv_hive_backup_document(const DrvBackupRun *run, const char *directory, const char *name, json_t *body,
                                  GError **error)
{
    g_autofree char *text = drv_hive_backup_print(body), *path = drv_path_join(directory, name);
    const DrvEntry entry = {.type = DRV_ENTRY_DIRECTORY, .version = ""};

    return drv_changes_add_directory(run->changes, directory, &entry, FALSE, error) &&
           drv_backup_transfer_text(run->transfer, path, text, run->changes, error);
}

json_t *drv_hive_backup_grants(DrvHiveJob *job, const char *table, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvThrift) grants = drv_metastore_grants(job->source.metastore, job->source.database, table, &local);

    if (drv_hive_ends_run(local))
        return drv_propagate_null(error, &local);
    if (local)
        drv_warn("%s%s%s: its grants are left out: %s", job->source.database, table ? "." : "", table ?: "",
                 local->message);
    return drv_hive_record_print(grants);
}

static gboolean save_records(Table *self, GError **error)
{
    const char *first = drv_json_get_text(json_array_get(self->records, 0), "name");

    if (!first)
        return TRUE;
    g_autofree char *hash = drv_hive_hex(drv_hive_hash("%s", first));
    g_autofree char *name = g_strconcat("partitions-", hash, ".json", NULL);
    json_t *body = json_pack("{s:o}", "partitions", self->records);
    json_array_append_new(self->documents, json_string(name));
    self->records = json_array();
    self->bytes = 0;
    return drv_hive_backup_document(self->run, self->directory, name, body, error);
}

/* The names decide where a document ends, so a partition that comes or goes changes only its own. */
static gboolean add_record(Table *self, const DrvPartitionPair *pair, GError **error)
{
    json_t *record = drv_hive_record_print(pair->records[DRV_SOURCE]);

    self->bytes += json_string_length(record);
    json_array_append_new(self->records, json_pack("{s:o, s:o}", "name", drv_json_name(pair->name), "record", record));
    if (self->bytes < MAX_PARTITION_BYTES && drv_hive_hash("%s", pair->name) % USUAL_PARTITIONS != 0)
        return TRUE;
    return save_records(self, error);
}

/* Whether all in its directories is the table, as against what a log or a list of write ids names. */
static gboolean is_hives_own(const Table *self)
{
    return self->kind == DRV_TABLE_PLAIN && self->format == DRV_FORMAT_NONE;
}

static gboolean add_plain_partition(Table *self, const DrvPartitionPair *pair, GError **error)
{
    g_autofree char *url = drv_url_normalize(pair->locations[DRV_SOURCE]);
    gboolean had_files = drv_partition_had_files(pair->records[DRV_SOURCE]);

    if (!drv_url_below(self->location, url))
        return drv_table_files_add_tree(self->files, url, had_files, error);
    if (had_files)
        g_ptr_array_add(self->inner, g_steal_pointer(&url));
    return TRUE;
}

static gboolean add_partitions(const GPtrArray *pairs, gpointer data, GError **error)
{
    Table *self = data;

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        if (!pair->records[DRV_SOURCE])
            continue;
        if (!add_record(self, pair, error) || (is_hives_own(self) && !add_plain_partition(self, pair, error)))
            return FALSE;
    }
    return self->kind == DRV_TABLE_PLAIN ||
           drv_table_files_add_transactional(self->files, pairs, self->kind, &self->snapshot, error);
}

/* The directory is listed after the partitions, so it has the files of each. */
static gboolean add_plain_directory(Table *self, GError **error)
{
    if (!drv_table_files_add_tree(self->files, self->location, TRUE, error))
        return FALSE;
    for (guint i = 0; i < self->inner->len; i++) {
        if (!drv_table_files_expect(self->files, self->inner->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean add_one_state(Table *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvTableJob table_job = {job->report, .limits = {.workers = job->workers, .memory = job->memory}};
    DrvTablePlace place;

    if (!drv_format_expect_movable(job, self->table, error) ||
        !drv_format_locate(&job->source, self->table, &place, error))
        return FALSE;
    G_GNUC_UNUSED g_autofree char *path = place.directory.path;
    g_autoptr(DrvTableState) state = drv_table_state_read(&place, &table_job, error);
    return state && drv_table_files_add_state(self->files, self->location, state, error);
}

static gboolean read_transactional(Table *self, const char *name, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autofree char *hash = drv_hive_hex(drv_hive_hash("%s", self->run->backups->url));
    g_autofree char *tag = g_strconcat("backup-", hash, NULL);
    DrvTableKind kind = self->kind;

    if (!job->source.has_write_ids || job->source.has_other_catalog)
        return drv_hive_refuse(error, "copy its rows into a table that is not transactional, and back that up",
                               "it is transactional, but the metastore has no write ids for it");
    self->txns = drv_txns_new(job->source.metastore, tag, error);
    if (!self->txns || (!job->dry_run && !drv_txns_recover(self->txns, error)))
        return FALSE;
    if (!drv_source_lock(job, self->txns, name, &self->table, &self->snapshot, self->partitions, error))
        return FALSE;
    return drv_table_kind(self->table) == kind ||
           drv_fail(error, DRV_ERROR_CHANGED, "the table has just been replaced");
}

static gboolean store_rows(Table *self, const char *name, GError **error)
{
    g_autofree char *files = drv_path_join(self->directory, DRV_HIVE_FILES);
    gboolean is_plain = self->kind == DRV_TABLE_PLAIN;

    if (is_plain ? !drv_partitions_load_source(self->partitions, self->job, self->table, error)
                 : !read_transactional(self, name, error))
        return FALSE;
    self->files = drv_table_files_new(self->job, self->run, files);
    self->location = drv_url_normalize(drv_table_location(self->table));
    if (!is_hives_own(self) && !drv_table_files_add_directory(self->files, self->location, error))
        return FALSE;
    if (!drv_partition_pairs_each(self->partitions, NULL, add_partitions, self, error) || !save_records(self, error))
        return FALSE;
    if (is_plain && !(is_hives_own(self) ? add_plain_directory : add_one_state)(self, error))
        return FALSE;
    if (!drv_failpoint("hive-listed", error) || !drv_table_files_store(self->files, error))
        return FALSE;
    /* The files are of one snapshot only if the locks have held until now. */
    return is_plain || self->job->dry_run || drv_txns_check(self->txns, error);
}

static json_t *print_ids(const GArray *ids)
{
    json_t *list = json_array();

    for (guint i = 0; i < drv_ids_size(ids); i++)
        json_array_append_new(list, json_integer(g_array_index(ids, gint64, i)));
    return list;
}

static gboolean add_constraints(const Table *self, json_t *body, GError **error)
{
    for (const DrvConstraintKind *kind = drv_constraint_kinds; kind <= drv_foreign_keys; kind++) {
        g_autoptr(DrvThrift) rows = drv_metastore_constraints(
            self->job->source.metastore, kind, self->job->source.database, drv_table_name(self->table), error);
        if (!rows)
            return FALSE;
        if (drv_thrift_count(rows) > 0)
            json_object_set_new(body, kind->words, drv_hive_record_print(rows));
    }
    return TRUE;
}

static gboolean store_definition(Table *self, GError **error)
{
    const DrvValidIds *writes = &self->snapshot.writes;
    g_autoptr(json_t) constraints = json_object();
    g_autoptr(json_t) grants = drv_hive_backup_grants(self->job, drv_table_name(self->table), error);

    if (!grants || (self->kind != DRV_TABLE_VIEW && !add_constraints(self, constraints, error)))
        return FALSE;
    json_t *body = json_pack("{s:o, s:o, s:O, s:O, s:O, s:{s:I, s:o, s:o}}", "summary", drv_table_describe(self->table),
                             "table", drv_hive_record_print(self->table), "constraints", constraints, "grants", grants,
                             "partitions", self->documents, "write_ids", "high", (json_int_t)writes->high, "open",
                             print_ids(writes->open), "aborted", print_ids(writes->aborted));
    return drv_hive_backup_document(self->run, self->directory, DRV_HIVE_TABLE, body, error);
}

gboolean drv_hive_backup_table(DrvHiveJob *job, const DrvBackupRun *run, const char *name, GError **error)
{
    g_auto(Table) self = {job,
                          run,
                          drv_hive_backup_directory(job->source.database, name),
                          .table = drv_source_table(job, name, error),
                          .inner = g_ptr_array_new_with_free_func(g_free),
                          .documents = json_array(),
                          .records = json_array()};

    if (!self.table)
        return FALSE;
    self.kind = drv_table_kind(self.table);
    self.format = drv_format_of(self.table);
    return (self.kind == DRV_TABLE_VIEW || store_rows(&self, name, error)) && store_definition(&self, error);
}
