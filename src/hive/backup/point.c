#include "hive/backup/point.h"

#include "backup/files/index_storage.h"
#include "backup/files/row.h"
#include "base/path.h"
#include "base/units.h"
#include "hive/backup/format.h"
#include "hive/client/constraints.h"
#include "hive/model/definition.h"
#include "hive/model/filesystem.h"

gboolean drv_hive_point_open(DrvHivePoint *self, DrvLocation root, GError **error)
{
    self->reader.backups = self->backups = drv_file_backups_open(root, FALSE, error);
    if (!self->backups && drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        drv_error_set_hint(error, "give the URL that drover hive backup had after --to");
    return self->backups && drv_file_backups_list(self->backups, error);
}

void drv_hive_point_clear(DrvHivePoint *self)
{
    g_clear_pointer(&self->prefixes, g_ptr_array_unref);
    g_clear_pointer(&self->filesystems, g_ptr_array_unref);
    g_clear_pointer(&self->stores, g_hash_table_unref);
    g_clear_pointer(&self->files, drv_file_index_free);
    g_clear_pointer(&self->recording, drv_recording_free);
    g_clear_pointer(&self->head, json_decref);
    g_clear_pointer(&self->tree, drv_storage_free);
    drv_manifest_reader_clear(&self->reader);
    g_clear_pointer(&self->lock, drv_point_lock_release);
    g_clear_pointer(&self->backups, drv_file_backups_free);
}

gboolean drv_hive_point_load(DrvHivePoint *self, const DrvFilePoint *point, GError **error)
{
    g_autofree char *name = g_strconcat("backup ", point->id, ":", NULL);

    g_clear_pointer(&self->head, json_decref);
    g_clear_pointer(&self->tree, drv_storage_free);
    if (!drv_manifest_reader_load(&self->reader, point, error))
        return FALSE;
    self->point = point;
    self->tree = drv_index_storage_mount(self->backups, self->reader.index, "", name);
    self->head = drv_hive_backup_load(self->tree, "", DRV_HIVE_HEAD, error);
    if (!drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        return self->head != NULL;
    g_clear_error(error);
    drv_error_set(error, DRV_ERROR_FAILED, "%s holds backups of the files in %s, and not of tables", self->backups->url,
                  point->source);
    return drv_hint(error, "leave out the word hive");
}

typedef struct {
    DrvHivePoint *point;
    DrvHivePointVisit visit;
    gpointer data;
    const char *database;
} Walk;

static gboolean visit_directory(const char *path, const char *members, gpointer data, GError **error)
{
    Walk *self = data;
    const char *step = self->database ? drv_path_name(path) : path;

    if (drv_file_row_is_file(members) || strchr(step, '.'))
        return TRUE;
    g_autofree char *name = g_uri_unescape_string(step, NULL);
    if (!name)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s in the backup is named as no database or table", path);
    if (self->database)
        return self->visit(self->database, name, path, self->data, error);
    Walk inner = {self->point, self->visit, self->data, name};
    return self->visit(name, NULL, path, self->data, error) &&
           drv_file_index_each_child(self->point->reader.index, path, visit_directory, &inner, error);
}

gboolean drv_hive_point_each(DrvHivePoint *self, DrvHivePointVisit visit, gpointer data, GError **error)
{
    return drv_file_index_each_child(self->reader.index, "", visit_directory, &(Walk){self, visit, .data = data},
                                     error);
}

const char *drv_hive_point_older_id(const DrvHivePoint *self, const char *directory)
{
    const json_t *failed = json_object_get(self->head, "failed");
    g_autofree char *database = g_strndup(directory, strcspn(directory, "/"));

    return drv_json_get_text(json_object_get(failed, directory) ?: json_object_get(failed, database), "since");
}

typedef struct {
    DrvHivePoint *point;
    DrvHiveJob *job;
    const DrvTableSelection *selection;
    const char *top; /* of the files that are being added */
} Loader;

static gboolean add_row(const char *path, const char *members, gpointer data, GError **error)
{
    const Loader *self = data;

    return drv_file_index_put(self->point->files, drv_path_below(self->top, path), members, error);
}

static gboolean add_files(Loader *self, const char *directory, const char *name, GError **error)
{
    g_autofree char *top = drv_path_join(directory, name);

    self->top = top;
    return drv_file_index_each(self->point->reader.index, top, add_row, self, error);
}

/* Tables that share a directory have each read it at a time of their own. Both together would be no state of it. */
static gboolean forget_directory(const Loader *self, const char *url, GError **error)
{
    g_autofree char *path = NULL, *filesystem = drv_url_split(url, &path);
    g_autofree char *step = filesystem ? drv_hive_backup_filesystem(self->job, url, NULL) : NULL;
    g_autofree char *inner = step ? drv_path_join(step, path + (*path == '/')) : NULL;

    return !inner || drv_file_index_remove_tree(self->point->files, inner, error);
}

/* NULL without an error for a list that the metastore had withheld. */
static DrvThrift *parse_list(const json_t *document, const char *key, GError **error)
{
    const json_t *text = json_object_get(document, key);

    return *error || !json_is_string(text) ? NULL : drv_hive_record_parse(text, DRV_THRIFT_LIST, error);
}

static gboolean load_database(Loader *self, const char *directory, GError **error)
{
    g_autoptr(json_t) document = drv_hive_backup_load(self->point->tree, directory, DRV_HIVE_DATABASE, error);
    g_autoptr(DrvThrift) database =
        document ? drv_hive_record_parse(json_object_get(document, "database"), DRV_THRIFT_STRUCT, error) : NULL;
    g_autoptr(DrvThrift) functions = parse_list(document, "functions", error);
    g_autoptr(DrvThrift) grants = parse_list(document, "grants", error);
    g_autoptr(DrvThrift) fine_grants = parse_list(document, "fine_grants", error);

    if (*error)
        return FALSE;
    return drv_recording_add_database(self->point->recording, database, TRUE, functions, grants, fine_grants, error) &&
           add_files(self, directory, DRV_HIVE_RESOURCES, error);
}

static gboolean load_partitions(Loader *self, const DrvThrift *table, const json_t *rows, GError **error)
{
    for (gsize i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_autofree char *name = drv_json_get_name(row, "name");
        g_autoptr(DrvThrift) partition =
            drv_hive_record_parse(json_object_get(row, "record"), DRV_THRIFT_STRUCT, error);
        if (!partition || !drv_recording_add_partition(self->point->recording, table, name ?: "", partition, error))
            return FALSE;
        if (!forget_directory(self, drv_sd_location(drv_partition_sd(partition)), error))
            return FALSE;
    }
    return TRUE;
}

static void read_ids(GArray **ids, const json_t *list)
{
    for (gsize i = 0; i < json_array_size(list); i++)
        drv_ids_add(ids, json_integer_value(json_array_get(list, i)));
}

static gboolean load_definition(Loader *self, const DrvThrift *table, const json_t *document, GError **error)
{
    const json_t *ids = json_object_get(document, "write_ids");
    g_auto(DrvHiveSnapshot) snapshot = {.writes.high = drv_json_get_number(ids, "high")};
    g_autoptr(DrvThrift) grants = parse_list(document, "grants", error);

    read_ids(&snapshot.writes.open, json_object_get(ids, "open"));
    read_ids(&snapshot.writes.aborted, json_object_get(ids, "aborted"));
    for (const DrvConstraintKind *kind = drv_constraint_kinds; kind <= drv_foreign_keys; kind++) {
        g_autoptr(DrvThrift) rows = parse_list(json_object_get(document, "constraints"), kind->words, error);
        if (*error || !drv_recording_add_constraints(self->point->recording, table, kind->get, rows, error))
            return FALSE;
    }
    return drv_recording_add_table(self->point->recording, table, grants, &snapshot.writes, error);
}

static gboolean load_table(Loader *self, const char *directory, GError **error)
{
    g_autoptr(json_t) document = drv_hive_backup_load(self->point->tree, directory, DRV_HIVE_TABLE, error);
    g_autoptr(DrvThrift) table =
        document ? drv_hive_record_parse(json_object_get(document, "table"), DRV_THRIFT_STRUCT, error) : NULL;
    const json_t *names = json_object_get(document, "partitions");

    if (!table || !load_definition(self, table, document, error) ||
        !forget_directory(self, drv_table_location(table), error))
        return FALSE;
    for (gsize i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i)) ?: "";
        g_autoptr(json_t) part = drv_hive_backup_load(self->point->tree, directory, name, error);
        if (!part || !load_partitions(self, table, json_object_get(part, "partitions"), error))
            return FALSE;
    }
    return add_files(self, directory, DRV_HIVE_FILES, error);
}

static gboolean load_if_selected(const char *database, const char *table, const char *directory, gpointer data,
                                 GError **error)
{
    Loader *self = data;
    const char *older = drv_hive_point_older_id(self->point, directory);

    if (!table)
        return !drv_table_selection_touches(self->selection, database) || load_database(self, directory, error);
    if (!drv_table_selection_has(self->selection, database, table))
        return TRUE;
    if (older)
        drv_warn("%s.%s could not be backed up that time, so it is as backup %s had it", database, table, older);
    return load_table(self, directory, error);
}

static void report_missing(const Loader *self)
{
    json_t *failed = json_object_get(self->point->head, "failed");

    for (void *at = json_object_iter(failed); at; at = json_object_iter_next(failed, at)) {
        g_auto(GStrv) steps = g_strsplit(json_object_iter_key(at), "/", 2);
        g_autofree char *database = g_uri_unescape_string(steps[0], NULL);
        g_autofree char *table = database ? g_uri_unescape_string(steps[1], NULL) : NULL;
        g_autofree char *label = g_strconcat(database, table ? "." : NULL, table, NULL);
        g_autoptr(GError) error = NULL;
        if (!database || drv_json_get_text(json_object_iter_value(at), "since"))
            continue;
        drv_error_set(&error, DRV_ERROR_FAILED, "backup %s lacks %s: %s", self->point->point->id, label,
                      drv_json_get_text(json_object_iter_value(at), "reason") ?: "");
        if (table ? drv_table_selection_has(self->selection, database, table)
                  : drv_table_selection_touches(self->selection, database))
            drv_report_error(self->job->report, label, error);
    }
}

static gboolean load_head(DrvHivePoint *self, GError **error)
{
    json_t *settings = json_object_get(self->head, "settings");
    const json_t *sample = json_object_get(self->head, "default_database");
    g_autoptr(DrvThrift) database =
        json_is_string(sample) ? drv_hive_record_parse(sample, DRV_THRIFT_STRUCT, error) : NULL;

    for (void *at = json_object_iter(settings); at && !*error; at = json_object_iter_next(settings, at))
        drv_recording_add_setting(self->recording, json_object_iter_key(at),
                                  json_string_value(json_object_iter_value(at)), error);
    return !*error && drv_recording_add_database(self->recording, database, FALSE, NULL, NULL, NULL, error);
}

static gboolean note_filesystem(const char *step, G_GNUC_UNUSED const char *members, gpointer filesystems,
                                G_GNUC_UNUSED GError **error)
{
    g_autofree char *url = g_uri_unescape_string(step, NULL);

    g_ptr_array_add(filesystems, g_strconcat(url ?: "", "/", NULL));
    return TRUE;
}

static DrvStorage *locate(gpointer data, const char *url, char **path)
{
    DrvHivePoint *point = data;
    g_autofree char *step = drv_hive_backup_filesystem(point->job, url, path);
    DrvStorage *store = g_hash_table_lookup(point->stores, step);

    if (store)
        return store;
    g_autofree char *filesystem = g_uri_unescape_string(step, NULL);
    g_autofree char *name = g_strconcat(point->tree->url, filesystem, NULL);
    store = drv_index_storage_mount(point->backups, point->files, *step ? step : "?", name);
    g_hash_table_insert(point->stores, g_steal_pointer(&step), store);
    return store;
}

gboolean drv_hive_point_serve(DrvHivePoint *self, DrvHiveJob *job, const DrvTableSelection *selection, GError **error)
{
    Loader loader = {self, job, .selection = selection};
    g_autofree char *name = g_strconcat("backup ", self->point->id, NULL);

    self->job = job;
    self->recording = drv_recording_new(self->point->identity, drv_json_get_flag(self->head, "has_write_ids"),
                                        drv_json_get_flag(self->head, "is_hive_4"));
    self->files = drv_file_index_new(4 * DRV_MIB);
    self->stores = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)drv_storage_free);
    self->filesystems = g_ptr_array_new_with_free_func(g_free);
    if (!load_head(self, error) || !drv_hive_point_each(self, load_if_selected, &loader, error))
        return FALSE;
    report_missing(&loader);
    job->more_filesystems = self->filesystems;
    job->source.metastore = drv_metastore_new_recorded(name, self->recording);
    job->source.backup = (DrvHiveBackupSource){locate, self};
    return drv_file_index_each_child(self->files, "", note_filesystem, self->filesystems, error);
}
