#include "hive/run/scope.h"

#include "hive/migrate/metadata/view.h"
#include "hive/model/definition.h"
#include "hive/model/filesystem.h"

static void free_task(gpointer data)
{
    DrvHiveTask *task = data;

    g_free((char *)task->names.source);
    g_free((char *)task->names.target);
    g_free(task->label);
    g_free(task->source.origin);
    g_free(task->copy.origin);
    g_strfreev(task->reads);
    g_free(task->reason);
    g_free(task);
}

static void free_database(gpointer data)
{
    DrvHiveDatabase *database = data;

    drv_filesystems_clear(&database->job);
    g_free(database->job.source.database);
    g_free(database->job.target.database);
    free_task(database->itself);
    g_strfreev(database->source_names);
    g_clear_error(&database->error);
    g_hash_table_unref(database->tasks);
    drv_warehouse_clear(&database->warehouse);
    g_free(database);
}

void drv_hive_scope_clear(DrvHiveScope *self)
{
    g_clear_pointer(&self->workers, drv_hive_workers_free);
    g_clear_pointer(&self->tables, g_ptr_array_unref);
    g_clear_pointer(&self->databases, g_ptr_array_unref);
}

DrvHiveTask *drv_hive_database_add(DrvHiveDatabase *self, const char *source, const char *target)
{
    DrvHiveTask *task = g_hash_table_lookup(self->tasks, source);

    if (task)
        return task;
    task = DRV_NEW(DrvHiveTask, self, {g_strdup(source), g_strdup(target), NULL},
                   .label = g_strconcat(self->job.source.database, ".", source, NULL));
    g_hash_table_insert(self->tasks, (gpointer)task->names.source, task);
    return task;
}

static void add_database(DrvHiveScope *self, const char *name)
{
    DrvHiveJob *job = self->job;
    DrvHiveDatabase *database = DRV_NEW(DrvHiveDatabase, .job = *job);

    database->job.source.original = &job->source;
    database->job.target.original = &job->target;
    database->job.source.database = g_strdup(name);
    database->job.target.database = g_strdup(job->target.database ?: name);
    database->job.deletes_left = &self->deletes_left;
    database->itself = DRV_NEW(DrvHiveTask, database, .label = g_strdup(name));
    database->is_whole = drv_table_selection_has_database(job->tables, name);
    database->tasks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_task);
    g_ptr_array_add(self->databases, database);
}

/* Those that only the target has count too, since the source may have dropped them. */
static gboolean find_databases(DrvHiveScope *self, GError **error)
{
    const DrvHiveJob *job = self->job;
    g_auto(GStrv) named = drv_table_selection_databases(job->tables);

    for (char **name = named; named && *name; name++)
        add_database(self, *name);
    if (named)
        return TRUE;
    g_autoptr(GHashTable) sources = drv_name_set(drv_metastore_database_names(job->source.metastore, error));
    if (!sources)
        return FALSE;
    g_autoptr(GHashTable) targets = job->target.metastore
                                        ? drv_name_set(drv_metastore_database_names(job->target.metastore, error))
                                        : g_hash_table_ref(sources);
    g_autoptr(GList) names = targets ? drv_keys_of_both(sources, targets) : NULL;
    for (GList *each = names; each; each = each->next) {
        if (drv_table_selection_touches(job->tables, each->data))
            add_database(self, each->data);
    }
    return targets != NULL;
}

typedef struct {
    DrvHiveJob *job;
    DrvHiveDatabase *database;
    const DrvHiveJob *run; /* whose sides have the names that were given, if there is just one */
} Listing;

static void describe(DrvTableBrief *brief, const DrvThrift *table)
{
    brief->is_view = drv_table_kind(table) == DRV_TABLE_VIEW;
    brief->is_partitioned = drv_table_key_count(table) > 0;
}

static void note_source(DrvThrift *table, gpointer data)
{
    const Listing *self = data;
    DrvHiveTask *task = g_hash_table_lookup(self->database->tasks, drv_table_name(table));

    if (!task || task->source.origin)
        return;
    describe(&task->source, table);
    task->source.origin = drv_table_origin(table, self->job->source_id);
    task->reads = task->source.is_view ? drv_view_references(drv_table_view_text(table) ?: "") : NULL;
}

/* The name on the source of the table that would be migrated to `stored`, if that is selected. */
static char *source_name_of(const Listing *self, const char *stored)
{
    gsize suffix = g_str_has_suffix(stored, DRV_HIDDEN_SUFFIX) ? strlen(DRV_HIDDEN_SUFFIX) : 0;
    g_autofree char *name = g_strndup(stored, strlen(stored) - suffix);

    if (self->run->target.table)
        return g_str_equal(name, self->run->target.table) ? g_strdup(self->run->source.table) : NULL;
    gboolean is_selected = drv_table_selection_has(self->job->tables, self->job->source.database, name);
    return is_selected && !drv_hive_is_own_name(name) ? g_steal_pointer(&name) : NULL;
}

static void note_copy(DrvThrift *table, gpointer data)
{
    const Listing *self = data;
    g_autofree char *name = source_name_of(self, drv_table_name(table));
    const char *origin = drv_table_parameter(table, DRV_ORIGIN_PARAMETER);
    g_autofree char *metastore = drv_hive_hex(self->job->source_id);
    gboolean is_finished = drv_text_if_any(drv_table_parameter(table, DRV_FINISHED_PARAMETER)) != NULL;

    if (!name || (!drv_table_parameter(table, DRV_MIGRATION_PARAMETER) && !is_finished))
        return;
    DrvHiveTask *task = drv_hive_database_add(self->database, name, self->run->target.table ?: name);
    describe(&task->copy, table);
    task->copy.exists = TRUE;
    task->copy.is_finished = is_finished;
    gboolean is_of_this = g_strcmp0(drv_table_parameter(table, DRV_SOURCE_PARAMETER), task->label) == 0;
    if (is_of_this && origin && g_str_has_prefix(origin, metastore) && !task->copy.origin)
        task->copy.origin = g_strdup(origin);
}

static gboolean list_source(const Listing *self, GError **error)
{
    DrvHiveSide *side = &self->job->source;
    DrvHiveDatabase *database = self->database;
    g_autoptr(GPtrArray) selected = g_ptr_array_new();

    database->source_names = drv_metastore_table_names(side->metastore, side->database, error);
    if (!database->source_names)
        return FALSE;
    for (char **name = database->source_names; *name; name++) {
        if (drv_hive_is_own_name(*name))
            continue;
        if (!drv_table_selection_has(self->job->tables, side->database, *name)) {
            database->has_excluded = TRUE;
            continue;
        }
        drv_hive_database_add(database, *name, self->run->target.table ?: *name)->source.exists = TRUE;
        g_ptr_array_add(selected, *name);
    }
    g_ptr_array_add(selected, NULL);
    return drv_metastore_tables_each(side->metastore, side->database, (const char *const *)selected->pdata, note_source,
                                     (gpointer)self, error);
}

static gboolean list_target(const Listing *self, GError **error)
{
    const DrvHiveSide *side = &self->job->target;
    g_auto(GStrv) names = drv_metastore_table_names(side->metastore, side->database, error);
    g_autoptr(GPtrArray) selected = g_ptr_array_new();

    if (!names)
        return FALSE;
    for (char **name = names; *name; name++) {
        g_autofree char *source = source_name_of(self, *name);
        if (source)
            g_ptr_array_add(selected, *name);
    }
    g_ptr_array_add(selected, NULL);
    return drv_metastore_tables_each(side->metastore, side->database, (const char *const *)selected->pdata, note_copy,
                                     (gpointer)self, error);
}

static gboolean look_at_target(DrvHiveDatabase *self, const DrvHiveSide *side, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvThrift) record = drv_metastore_database(side->metastore, side->database, &local);

    self->is_on_target = record != NULL;
    self->is_finished =
        !self->job.source.backup.locate &&
        drv_text_if_any(drv_thrift_lookup(drv_database_parameters(record), DRV_FINISHED_PARAMETER)) != NULL;
    return record || drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
}

static gboolean list_database(const Listing *self, gboolean is_named, GError **error)
{
    DrvHiveJob *job = self->job;
    DrvHiveDatabase *database = self->database;
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvThrift) record = drv_metastore_database(job->source.metastore, job->source.database, &local);

    database->is_on_source = record != NULL;
    if (!record && (is_named || !drv_error_is(local, DRV_ERROR_NOT_FOUND)))
        return drv_propagate(error, &local);
    gboolean is_loaded = drv_filesystems_load(job, error);
    database->job.filesystems = job->filesystems;
    database->job.mappings = job->mappings;
    database->job.spellings = job->spellings;
    if (!is_loaded || (job->target.metastore && !look_at_target(database, &job->target, error)))
        return FALSE;
    if (self->run->source.table && !job->deletes && !job->finishes) { /* its own look at the table tells enough */
        drv_hive_database_add(database, self->run->source.table, self->run->target.table)->source.exists = TRUE;
        database->source_names = g_strdupv((char *[]){self->run->source.table, NULL});
        return TRUE;
    }
    return (!record || list_source(self, error)) && (!database->is_on_target || list_target(self, error));
}

static void list_task(DrvHiveJob *job, DrvHiveTask *task, gpointer data)
{
    const DrvHiveScope *self = data;
    const Listing listing = {job, task->database, self->job};

    list_database(&listing, drv_table_selection_one(job->tables) != NULL, &task->database->error);
}

static int compare_tasks(gconstpointer a, gconstpointer b)
{
    return strcmp(((const DrvHiveTask *)a)->names.source, ((const DrvHiveTask *)b)->names.source);
}

/* Adds the database's tables to the scope's, and its names to `known`. */
static void gather(DrvHiveScope *self, const DrvHiveDatabase *database, GHashTable *known)
{
    g_autoptr(GList) tasks = g_list_sort(g_hash_table_get_values(database->tasks), compare_tasks);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    gboolean has_copies = FALSE;

    if (database->source_names)
        g_strv_builder_addv(names, (const char **)database->source_names);
    for (GList *each = tasks; each; each = each->next) {
        DrvHiveTask *task = each->data;
        g_ptr_array_add(self->tables, task);
        if (task->copy.origin)
            g_strv_builder_add(names, task->names.source);
        has_copies |= task->copy.origin != NULL;
    }
    if (database->is_on_source || has_copies)
        g_hash_table_insert(known, database->job.source.database, g_strv_builder_end(names));
}

static void report_unmatched(const DrvHiveScope *self, GHashTable *known, GHashTable *unlisted)
{
    const DrvHiveJob *job = self->job;
    g_autoptr(GPtrArray) unmatched = drv_table_selection_unmatched(job->tables, known);

    for (guint i = 0; i < unmatched->len; i++) {
        const DrvTablePattern *pattern = unmatched->pdata[i];
        g_autoptr(GError) local = NULL;
        if (g_hash_table_contains(unlisted, pattern->database))
            continue;
        drv_error_set(&local, DRV_ERROR_NOT_FOUND, "%s has no database or table that matches %s",
                      drv_metastore_uri(job->source.metastore), pattern->text);
        drv_report_error(job->report, pattern->text, local);
    }
}

static gboolean gather_all(DrvHiveScope *self, GError **error)
{
    const DrvHiveJob *job = self->job;
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_strfreev);
    g_autoptr(GHashTable) unlisted = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < self->databases->len; i++) {
        DrvHiveDatabase *database = self->databases->pdata[i];
        const char *name = database->job.source.database;
        if (!database->error) {
            gather(self, database, known);
            continue;
        }
        if (drv_table_selection_one(job->tables) || drv_error_is(database->error, DRV_ERROR_USAGE))
            return drv_propagate(error, &database->error);
        g_prefix_error(&database->error, "cannot list the database %s: ", name);
        drv_report_error(job->report, name, database->error);
        g_hash_table_add(unlisted, (gpointer)name);
    }
    report_unmatched(self, known, unlisted);
    return TRUE;
}

static gboolean identify(const DrvHiveSide *side, guint64 *id, GError **error)
{
    if (!side->metastore || drv_metastore_is_glue(side->metastore))
        return TRUE;
    g_autofree char *text = drv_metastore_identify(side->metastore, error);
    *id = text ? drv_hive_hash("%s", text) : 0;
    return text != NULL;
}

gboolean drv_hive_scope_load(DrvHiveScope *self, DrvHiveJob *job, GError **error)
{
    *self = (DrvHiveScope){.job = job,
                           .databases = g_ptr_array_new_with_free_func(free_database),
                           .tables = g_ptr_array_new(),
                           .is_one_table = job->source.table != NULL,
                           .deletes_left = job->max_delete};
    if (!drv_hive_probe_sides(job, error))
        return FALSE;
    if (!identify(&job->source, &job->source_id, error) || !identify(&job->target, &job->target_id, error))
        return FALSE;
    self->workers = drv_hive_workers_new(job, error);
    if (!self->workers || !find_databases(self, error))
        return FALSE;
    g_autoptr(GPtrArray) databases = drv_hive_scope_databases(self, NULL);
    return drv_hive_workers_run(self->workers, databases, DRV_SIDE_BY_SIDE, list_task, self, error) &&
           gather_all(self, error);
}

DrvHiveTask *drv_hive_scope_find(const DrvHiveScope *self, const char *label)
{
    for (guint i = 0; i < self->databases->len; i++) {
        const DrvHiveDatabase *database = self->databases->pdata[i];
        const char *name = database->job.source.database;
        if (g_str_has_prefix(label, name) && label[strlen(name)] == '.')
            return database->error ? NULL : g_hash_table_lookup(database->tasks, label + strlen(name) + 1);
    }
    return NULL;
}

GPtrArray *drv_hive_scope_tables(const DrvHiveScope *self, DrvTaskFilter filter)
{
    GPtrArray *tasks = g_ptr_array_new();

    for (guint i = 0; i < self->tables->len; i++) {
        if (filter(self->tables->pdata[i]))
            g_ptr_array_add(tasks, self->tables->pdata[i]);
    }
    return tasks;
}

GPtrArray *drv_hive_scope_databases(const DrvHiveScope *self, DrvTaskFilter filter)
{
    GPtrArray *tasks = g_ptr_array_new();

    for (guint i = 0; i < self->databases->len; i++) {
        const DrvHiveDatabase *database = self->databases->pdata[i];
        if (!database->error && (!filter || filter(database->itself)))
            g_ptr_array_add(tasks, database->itself);
    }
    return tasks;
}

const DrvWarehouse *drv_hive_database_warehouse(DrvHiveDatabase *self, DrvHiveJob *job, GError **error)
{
    DRV_GUARD(&self->mutex);
    if (!self->warehouse.is_loaded && !drv_warehouse_load_target(&self->warehouse, job, error)) {
        drv_warehouse_clear(&self->warehouse);
        return NULL;
    }
    job->target.service_user = self->warehouse.service_user;
    return &self->warehouse;
}
