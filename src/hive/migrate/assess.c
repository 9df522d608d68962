/* hive assess: what each table is, and how migrate would move it. It only reads. */
#include "hive/commands.h"

#include "base/path.h"
#include "base/units.h"
#include "hive/formats/formats.h"
#include "hive/migrate/method.h"
#include "hive/migrate/unit.h"
#include "hive/model/dates/check.h"
#include "hive/model/filesystem.h"
#include "hive/model/reference.h"
#include "hive/run/scope.h"

typedef struct {
    DrvHiveJob *job;
    DrvHiveTask *task;
    DrvThrift *table;
    DrvHiveSnapshot snapshot;
    DrvPartitions partitions;
    DrvDateCheck dates;
    char *root; /* its directory, normalized */
    DrvMove move;
    char *place; /* on the target, or NULL */
    gboolean is_measured;
    _Atomic guint64 files, bytes, locations_left;

    DrvMutex mutex;
    GError *obstacle; /* the first reason why it cannot move */
} Assessment;

static void clear_assessment(Assessment *self)
{
    drv_partitions_clear(&self->partitions);
    drv_date_check_clear(&self->dates);
    drv_hive_snapshot_clear(&self->snapshot);
    drv_thrift_free(self->table);
    g_free(self->root);
    g_free(self->place);
    g_clear_error(&self->obstacle);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Assessment, clear_assessment)

/* Takes `*reason`, if there is one. The table is still measured. */
static void note_obstacle(Assessment *self, GError **reason)
{
    DRV_GUARD(&self->mutex);
    if (!self->obstacle)
        self->obstacle = g_steal_pointer(reason);
    g_clear_error(reason);
}

static gboolean has_obstacle(Assessment *self)
{
    DRV_GUARD(&self->mutex);
    return self->obstacle != NULL;
}

static gboolean examine_file(Assessment *self, const DrvEntry *entry, const char *relative, GError **error)
{
    g_autoptr(GError) finding = NULL;

    self->files++;
    self->bytes += entry->size;
    if (has_obstacle(self) || self->move != DRV_MOVE_FILES)
        return TRUE;
    if (!drv_file_expect_relative(entry, relative, &finding) && !drv_error_is(finding, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &finding);
    if (!finding && self->dates.job && !drv_date_check_examine(&self->dates, entry, relative, &finding, error))
        return FALSE;
    note_obstacle(self, &finding);
    return TRUE;
}

static gboolean measure_subtree(Assessment *self, const DrvSubtree *subtree, const char *name, GError **error)
{
    g_autoptr(GError) finding = NULL;

    if (self->move == DRV_MOVE_FILES && drv_kind_is_transactional(drv_table_kind(self->table)))
        drv_subtree_expect_whole(subtree, &self->snapshot.writes, &finding);
    note_obstacle(self, &finding);
    for (guint i = 0; i < subtree->members->len; i++) {
        const DrvMember *member = subtree->members->pdata[i];
        g_autofree char *relative = drv_path_join(name, member->name);
        if (member->entry->type == DRV_ENTRY_FILE && !examine_file(self, member->entry, relative, error))
            return FALSE;
    }
    return TRUE;
}

/* Of a transactional table, only what a query would read counts. The ACID files of Hive 1 and 2 count all. */
static gboolean measure_directory(Assessment *self, const char *url, const char *name, gboolean must_exist,
                                  gboolean skips_partitions, GError **error)
{
    DrvHiveJob *job = self->job;
    DrvTableKind kind = job->source.has_write_ids ? drv_table_stored_kind(self->table) : DRV_TABLE_PLAIN;
    g_autoptr(DrvEntry) directory = NULL;
    g_autoptr(GError) finding = NULL;

    if (!drv_hive_find_directory(&job->source, url, &directory, error))
        return FALSE;
    if (!directory && must_exist)
        drv_fail_missing_directory(url, &finding);
    note_obstacle(self, &finding);
    if (!directory || (skips_partitions && kind != DRV_TABLE_PLAIN))
        return TRUE;
    g_autoptr(GPtrArray) subtrees = kind == DRV_TABLE_PLAIN
                                        ? drv_subtrees_list(directory->storage, directory->path, kind, error)
                                        : drv_subtrees_read(directory->storage, directory->path, kind, &self->snapshot,
                                                            DRV_NAMES_FOR_HIVE_4, error);
    for (guint i = 0; subtrees && i < subtrees->len; i++) {
        g_autoptr(DrvSubtree) subtree = g_steal_pointer(&subtrees->pdata[i]);
        if (!subtree->members && !drv_subtree_fill(subtree, directory->storage, kind, DRV_NAMES_AS_THEY_ARE, error))
            return FALSE;
        if (!measure_subtree(self, subtree, name, error))
            return FALSE;
    }
    return subtrees != NULL;
}

static gboolean stays(Assessment *self, const char *url)
{
    gboolean is_external = drv_table_is_external(self->table) && !drv_table_is_flattened(self->table);

    return is_external && !drv_is_on_source(self->job, url);
}

/* A plain table's directory is measured as a whole, so of a partition in there, only that it exists is left to see. */
static gboolean measure_partition(gpointer item, gpointer data, GError **error)
{
    Assessment *self = data;
    const DrvPartitionPair *pair = item;
    const char *location = pair->locations[DRV_SOURCE];
    gboolean had_files = drv_partition_had_files(pair->records[DRV_SOURCE]);
    g_autoptr(DrvEntry) directory = NULL;
    g_autoptr(GError) finding = NULL;

    if (!location)
        return TRUE;
    if (stays(self, location)) {
        self->locations_left++;
        return TRUE;
    }
    g_autofree char *url = drv_source_url(self->job, location);
    gboolean is_plain = drv_table_stored_kind(self->table) == DRV_TABLE_PLAIN || !self->job->source.has_write_ids;
    if (!is_plain || !drv_url_below(self->root, url))
        return measure_directory(self, url, pair->name, had_files, FALSE, error);
    if (had_files && !drv_hive_find_directory(&self->job->source, url, &directory, error))
        return FALSE;
    if (had_files && !directory)
        drv_fail_missing_directory(url, &finding);
    note_obstacle(self, &finding);
    return TRUE;
}

static gboolean measure_batch(const GPtrArray *pairs, gpointer data, GError **error)
{
    Assessment *self = data;

    for (guint i = 0; self->dates.job && i < pairs->len; i++) {
        if (!drv_date_check_include(&self->dates, ((DrvPartitionPair *)pairs->pdata[i])->records[DRV_SOURCE], error))
            return FALSE;
    }
    return drv_hive_in_parallel(self->job, pairs, measure_partition, self, error);
}

static gboolean measure_format(Assessment *self, GError **error)
{
    g_autoptr(GError) finding = NULL;
    guint64 files = 0, bytes = 0;

    self->is_measured = drv_format_measure(self->job, self->table, &files, &bytes, &finding);
    if (drv_hive_ends_run(finding))
        return drv_propagate(error, &finding);
    note_obstacle(self, &finding);
    self->files = files;
    self->bytes = bytes;
    return TRUE;
}

static gboolean measure(Assessment *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const char *location = drv_table_location(self->table);
    gboolean has_partitions = drv_table_key_count(self->table) > 0;
    g_autoptr(GError) local = NULL;

    if (!location || drv_table_kind(self->table) == DRV_TABLE_VIEW)
        return TRUE;
    self->root = drv_source_url(job, location);
    if (job->source.has_write_ids && drv_kind_is_transactional(drv_table_stored_kind(self->table)) &&
        !drv_hive_snapshot_take(&self->snapshot, job->source.metastore, job->source.database,
                                drv_table_name(self->table), error))
        return FALSE;
    if (!drv_partitions_load_source(&self->partitions, job, self->table, error) ||
        (job->target.metastore && !drv_date_check_open(&self->dates, job, self->table, error)))
        return FALSE;
    if (self->move == DRV_MOVE_FORMAT && !stays(self, location))
        return measure_format(self, error);
    if (has_partitions)
        drv_partition_pairs_each((DrvPartitions[]){self->partitions, {0}}, NULL, measure_batch, self, &local);
    if (local && !drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local);
    note_obstacle(self, &local);
    self->is_measured = TRUE;
    if (!stays(self, location))
        return measure_directory(self, self->root, "", TRUE, has_partitions, error);
    self->locations_left += !has_partitions;
    return TRUE;
}

static gboolean find_place(Assessment *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const char *location = drv_table_location(self->table);
    g_autoptr(GError) finding = NULL;

    if (!location || self->move == DRV_MOVE_VIEW || stays(self, location))
        return TRUE;
    if (!job->target.metastore) {
        self->place = drv_mapped_url(job, location);
        return TRUE;
    }
    const DrvWarehouse *warehouse = drv_hive_database_warehouse(self->task->database, job, error);
    if (!warehouse)
        return FALSE;
    if (drv_warehouse_expect_allowed(warehouse, self->table, &finding))
        self->place = drv_warehouse_choose(warehouse, job, self->table, self->task->names.target, &finding);
    note_obstacle(self, &finding);
    return TRUE;
}

static gboolean assess(Assessment *self, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autoptr(GError) refusal = NULL;

    self->table = drv_source_table(job, self->task->names.source, &refusal);
    if (self->table)
        drv_move_choose(job, self->table, &self->move, &refusal);
    if (refusal && !drv_error_is(refusal, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &refusal);
    note_obstacle(self, &refusal);
    if (!self->table)
        self->table = drv_metastore_table(job->source.metastore, job->source.database, self->task->names.source, error);
    if (!self->table || (!self->obstacle && !find_place(self, error)))
        return FALSE;
    /* The rows of a table with a storage handler need not be at its location. */
    gboolean is_elsewhere = self->obstacle && drv_table_parameter(self->table, "storage_handler");
    return is_elsewhere || measure(self, error);
}

static const char *kind_of(const DrvThrift *table)
{
    static const char *const kinds[] = {NULL, "acid", "insert-only", "view"};
    DrvTableKind kind = drv_table_stored_kind(table);

    if (g_strcmp0(drv_table_type(table), "MATERIALIZED_VIEW") == 0)
        return "materialized-view";
    return kinds[kind] ?: drv_table_is_external(table) ? "external" : "managed";
}

static char *format_of(const DrvThrift *table)
{
    static const char *const marks[][2] = {{"Iceberg", "iceberg"}, {"Hoodie", "hudi"},     {"Orc", "orc"},
                                           {"arquet", "parquet"},  {"Avro", "avro"},       {"SequenceFile", "sequence"},
                                           {"RCFile", "rcfile"},   {"Symlink", "symlink"}, {"Json", "json"},
                                           {"CSV", "csv"},         {"Text", "text"}};
    const DrvThrift *sd = drv_table_sd(table);
    const char *named =
        drv_table_parameter(table, "spark.sql.sources.provider") ?: drv_table_parameter(table, "table_type");
    const char *handler = drv_table_parameter(table, "storage_handler");
    g_autofree char *classes = g_strjoin(" ", handler ?: drv_sd_input_format(sd) ?: "",
                                         handler ? "" : drv_serde_library(drv_sd_serde(sd)) ?: "", NULL);

    if (drv_table_kind(table) == DRV_TABLE_VIEW)
        return NULL;
    if (named)
        return g_ascii_strdown(named, -1);
    for (gsize i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strstr(classes, marks[i][0]))
            return g_strdup(marks[i][1]);
    }
    return g_strdup(handler ?: drv_sd_input_format(sd));
}

static json_t *text_or_null(const char *text)
{
    return text ? drv_json_text(text) : json_null();
}

static char *describe_verdict(const Assessment *self, const char *place)
{
    if (self->obstacle)
        return g_strdup_printf("cannot move: %s%s%s", self->obstacle->message,
                               drv_error_hint(self->obstacle) ? "; " : "", drv_error_hint(self->obstacle) ?: "");
    return g_strdup_printf("by %s%s%s%s", drv_move_name(self->move), place ? " to " : "", place ?: "",
                           self->locations_left ? "; data that is not on the source's file systems stays there" : "");
}

static void report(const Assessment *self)
{
    DrvReport *report = self->job->report;
    const char *label = self->task->label, *stated = drv_table_location(self->table);
    guint partitions =
        drv_table_key_count(self->table) > 0 && self->partitions.names ? g_hash_table_size(self->partitions.names) : 0;
    g_autofree char *format = format_of(self->table), *size = self->is_measured ? drv_format_size(self->bytes) : NULL;
    g_autofree char *location = stated ? drv_url_without_secret(stated) : NULL;
    g_autofree char *verdict = describe_verdict(self, self->obstacle ? NULL : self->place);
    json_t *fields =
        json_pack("{s:o, s:s, s:o, s:I, s:I, s:i, s:o, s:o, s:o, s:o, s:o}", "table", drv_json_text(label), "kind",
                  kind_of(self->table), "format", text_or_null(format), "bytes", (json_int_t)self->bytes, "files",
                  (json_int_t)self->files, "partitions", partitions, "location", text_or_null(location),
                  "target_location", text_or_null(self->obstacle ? NULL : self->place), "method",
                  text_or_null(self->obstacle ? NULL : drv_move_name(self->move)), "reason",
                  text_or_null(self->obstacle ? self->obstacle->message : NULL), "hint",
                  text_or_null(self->obstacle ? drv_error_hint(self->obstacle) : NULL));

    drv_report_result(report, "table", fields, "%-32s %-11s %-8s %10s %10u  %s%s%s", label, kind_of(self->table),
                      format ?: "-", size ?: "-", partitions, location ?: "", location ? ", " : "", verdict);
    drv_report_add(report, self->obstacle ? "tables_refused" : "tables_movable", 1);
    drv_report_add(report, "partitions", partitions);
    drv_report_add(report, "files", (gint64)self->files);
    drv_report_add(report, "bytes", (gint64)self->bytes);
}

static void assess_task(DrvHiveJob *job, DrvHiveTask *task, G_GNUC_UNUSED gpointer data)
{
    g_auto(Assessment) self = {.job = job, .task = task};
    g_autoptr(GError) error = NULL;

    if (assess(&self, &error)) {
        report(&self);
    } else if (!drv_error_is(error, DRV_ERROR_CANCELLED)) {
        g_prefix_error(&error, "cannot assess %s: ", task->label);
        drv_report_error(job->report, task->label, error);
    }
}

static gboolean is_on_source(const DrvHiveTask *task)
{
    return task->source.exists;
}

gboolean drv_hive_assess(DrvHiveJob *job, GError **error)
{
    static const char *const totals[] = {"tables_movable", "tables_refused", "partitions", "files", "bytes"};
    g_auto(DrvHiveScope) scope = {0};

    for (gsize i = 0; i < G_N_ELEMENTS(totals); i++)
        drv_report_add(job->report, totals[i], 0);
    if (!drv_hive_scope_load(&scope, job, error))
        return FALSE;
    g_autoptr(GPtrArray) tables = drv_hive_scope_tables(&scope, is_on_source);
    if (tables->len > 0)
        drv_report_result(job->report, "heading", NULL, "%-32s %-11s %-8s %10s %10s  %s", "Table", "Kind", "Format",
                          "Size", "Partitions", "Place and method");
    return drv_hive_workers_run(scope.workers, tables, DRV_SIDE_BY_SIDE, assess_task, NULL, error);
}
