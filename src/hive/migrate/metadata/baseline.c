#include "hive/migrate/metadata/baseline.h"

#include "base/path.h"
#include "hive/migrate/layout.h"
#include "hive/model/definition.h"
#include "hive/model/target_dir.h"

static const DrvFormat format = {"hive-baseline", 1};

static char *hash_of(const char *text)
{
    return drv_hive_hex(drv_hive_hash("%s", text));
}

/* NULL in Glue, where a table has nothing that needs one, and a database may have no directory. */
static char *find_location(const DrvHiveJob *job, const DrvWarehouse *warehouse, const DrvThrift *table)
{
    g_autofree char *name = drv_hive_own_name("", "database");

    if (!warehouse->external || (table && drv_metastore_is_glue(job->target.metastore)))
        return NULL;
    return table ? drv_warehouse_locate(warehouse, table, drv_table_name(table))
                 : drv_path_join(warehouse->external, name);
}

/* It is private to who wrote it, and anyone who may read the table may verify it. */
static gboolean read_document(DrvHiveJob *job, const char *location, json_t **document, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(GError) local = NULL;
    DrvStorage *storage = drv_hive_side_locate(&job->target, location, &path, error);

    if (!storage)
        return FALSE;
    g_autoptr(DrvStateFolder) folder = drv_target_state_folder(storage, path);
    *document = drv_marker_load(folder, &format, &local);
    return *document || drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_error_is(local, DRV_ERROR_DENIED) ||
           drv_propagate(error, &local);
}

/* A table's is with its other state, which follows it through a rename. Any other is where its name says. */
gboolean drv_baseline_load(DrvBaseline *self, DrvHiveJob *job, const DrvWarehouse *warehouse, const DrvThrift *table,
                           GError **error)
{
    g_autofree char *by_name = find_location(job, warehouse, table);
    g_autoptr(json_t) document = NULL;
    gboolean has_directory =
        drv_table_parameter(table, DRV_MIGRATION_PARAMETER) && drv_table_kind(table) != DRV_TABLE_VIEW;

    *self = (DrvBaseline){.job = job, .items = json_object()};
    self->object = drv_hive_hex(drv_hive_hash("%" G_GINT64_FORMAT " %s", drv_table_create_time(table),
                                              drv_table_parameter(table, DRV_MIGRATION_PARAMETER) ?: ""));
    if (!by_name)
        return TRUE;
    self->location = has_directory ? drv_table_target_dir(table) : g_strdup(by_name);
    if (!read_document(job, self->location, &document, error))
        return FALSE;
    gboolean is_moved = !document && !g_str_equal(self->location, by_name);
    if (is_moved && !read_document(job, by_name, &document, error))
        return FALSE;
    if (!document)
        return TRUE;
    json_t *items = json_object_get(document, "items");
    if (!json_is_object(items))
        return drv_fail(error, DRV_ERROR_MALFORMED, "the %s marker is damaged", format.name);
    if (g_strcmp0(drv_json_get_text(document, "object"), self->object) == 0 && (table || !warehouse->is_new))
        json_object_update(self->items, items);
    else
        self->is_changed = TRUE;
    return TRUE;
}

gboolean drv_baseline_save(DrvBaseline *self, GError **error)
{
    g_auto(DrvTargetDir) dir = {0};
    g_autoptr(json_t) body = json_pack("{s:s, s:O}", "object", self->object, "items", self->items);

    if (!self->is_changed || !self->location || self->job->dry_run)
        return TRUE;
    self->is_changed = FALSE;
    return drv_target_dir_open(&dir, self->job, self->location, FALSE, error) &&
           drv_marker_save(dir.lock, &format, body, error);
}

void drv_baseline_clear(DrvBaseline *self)
{
    g_clear_pointer(&self->location, g_free);
    g_clear_pointer(&self->object, g_free);
    g_clear_pointer(&self->items, json_decref);
}

void drv_baseline_note(DrvBaseline *self, const char *key, const char *value)
{
    g_autofree char *name = hash_of(key), *hash = value ? hash_of(value) : NULL;

    self->is_changed |= g_strcmp0(drv_json_get_text(self->items, name), hash) != 0;
    if (hash)
        json_object_set_new(self->items, name, json_string(hash));
    else
        json_object_del(self->items, name);
}

DrvItemState drv_baseline_classify(DrvBaseline *self, const char *key, const char *source, const char *target)
{
    g_autofree char *name = hash_of(key), *present = target ? hash_of(target) : NULL;
    const char *copied = drv_json_get_text(self->items, name);

    if (g_strcmp0(source, target) == 0) {
        drv_baseline_note(self, key, source);
        return DRV_ITEM_EQUAL;
    }
    if (g_strcmp0(copied, present) == 0)
        return DRV_ITEM_BEHIND;
    if (!source)
        return DRV_ITEM_OWN;
    return target ? DRV_ITEM_ALTERED : DRV_ITEM_DROPPED;
}
