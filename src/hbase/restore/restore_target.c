#include "hbase/restore/restore_target.h"

#include "hbase/restore/detach.h"
#include "hbase/client/scan/scanner.h"

#define MARK "drover.restoring"
#define READ_ONLY "READONLY"
#define FOR_EVER "2147483647"

static char *mark_of(const DrvRestoreTarget *self)
{
    g_autofree char *table = drv_key_escape(drv_slice_of_text(self->manifest->table));

    return g_strdup_printf("%s %s%s%s%s", table, self->manifest->id, self->drops_ttl ? " --drop-ttl" : "",
                           self->with_coprocessors ? " --with-coprocessors" : "",
                           self->with_replication ? " --with-replication" : "");
}

/* Markers count: they would hide restored cells, whose timestamps are older. */
gboolean drv_restore_target_expect_empty(const DrvRestoreTarget *self, GError **error)
{
    const DrvQuery query = {.versions = DRV_ALL_VERSIONS, .is_raw = TRUE, .omits_values = TRUE, .rows_per_call = 1};
    g_autoptr(DrvScanner) scanner = drv_scanner_new(self->table, &query, (DrvKeyRange){0});
    DrvRow *row = NULL;

    if (!drv_scanner_next(scanner, &row, error))
        return FALSE;
    if (!row)
        return TRUE;
    drv_error_set(error, DRV_ERROR_EXISTS, "the table %s has rows or delete markers", self->table->name);
    return drv_hint(error, "restore under a new name with --as, or truncate the table first");
}

/* A copy's coprocessors would act on the tables that the original's do, and its old rows would reach the peers. */
static json_t *schema_to_restore(const DrvRestoreTarget *self)
{
    json_t *schema = json_deep_copy(self->manifest->schema);

    if (g_str_equal(self->table->name, self->manifest->table))
        return schema;
    g_autofree char *classes = self->with_coprocessors ? NULL : drv_schema_remove_coprocessors(schema, FALSE);
    g_autofree char *families = self->with_replication ? NULL : drv_schema_remove_replication(schema, FALSE);
    if (classes)
        drv_warn("%s is a copy, so the coprocessors of %s are left out (%s); --with-coprocessors attaches them",
                 self->table->name, self->manifest->table, classes);
    if (families)
        drv_warn("%s is a copy, so the REPLICATION_SCOPE of its families is left out (%s); --with-replication sets it",
                 self->table->name, families);
    return schema;
}

static gboolean expect_room_for_history(const DrvRestoreTarget *self, GError **error)
{
    g_autoptr(GArray) saved = drv_families_of(self->manifest->schema), present = drv_families_of(self->schema);

    for (guint i = 0; self->manifest->has_history && i < saved->len; i++) {
        const DrvFamily *family = &g_array_index(saved, DrvFamily, i);
        const DrvFamily *other = drv_families_find(present, drv_slice_of_bytes(family->name));
        if (!family->keeps_deleted_cells || other->keeps_deleted_cells)
            continue;
        g_autofree char *name = drv_key_describe(drv_slice_of_bytes(family->name));
        drv_error_set(error, DRV_ERROR_FAILED,
                      "the backup holds deleted cells, which family %s of the table %s would not keep", name,
                      self->table->name);
        return drv_hint(error, "set KEEP_DELETED_CELLS on that family, or restore under a new name with --as");
    }
    return TRUE;
}

static gboolean inspect_existing(DrvRestoreTarget *self, const char *mark, json_t *wanted, GError **error)
{
    const char *found = drv_schema_get(self->schema, MARK);
    json_t *families = json_object_get(self->schema, "families");
    json_t *saved = json_object_get(wanted, "families");

    self->state = g_strcmp0(found, mark) == 0 ? DRV_TARGET_BEGUN : DRV_TARGET_EMPTY;
    if (self->state == DRV_TARGET_BEGUN)
        return TRUE;
    if (!drv_restore_target_expect_empty(self, error))
        return found && drv_error_is(*error, DRV_ERROR_EXISTS) &&
               drv_hint(error, "they are from an unfinished restore of %s: name that with --backup, or drop the table",
                        found);
    json_object_update_missing_new(families, json_deep_copy(saved));
    if (!json_equal(families, saved))
        drv_warn("the table %s exists, and keeps families or settings that differ from the backup's",
                 self->table->name);
    return expect_room_for_history(self, error);
}

gboolean drv_restore_target_inspect(DrvRestoreTarget *self, GError **error)
{
    g_autofree char *mark = mark_of(self);
    g_autoptr(json_t) wanted = schema_to_restore(self);
    g_autoptr(GError) local = NULL;
    const char *name = NULL;
    json_t *family = NULL;

    self->schema = drv_admin_describe(self->table, &local);
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND))
        self->schema = json_incref(wanted);
    else if (local)
        return drv_propagate(error, &local);
    else if (!inspect_existing(self, mark, wanted, error))
        return FALSE;

    drv_schema_set(self->schema, MARK, mark);
    g_free(drv_schema_remove_coprocessors(self->schema, TRUE));
    g_free(drv_schema_remove_replication(self->schema, TRUE));
    if (drv_schema_get(self->schema, READ_ONLY))
        drv_schema_set(self->schema, READ_ONLY, "false");
    json_object_foreach(json_object_get(self->schema, "families"), name, family)
    {
        if (self->drops_ttl && drv_schema_get(family, "TTL")) {
            drv_schema_set(family, "TTL", FOR_EVER);
            drv_schema_set(family, "MIN_VERSIONS", "0"); /* HBase may refuse it without a TTL */
        }
    }
    return TRUE;
}

gboolean drv_restore_target_begin(DrvRestoreTarget *self, GError **error)
{
    g_autofree char *space = drv_table_namespace(self->table->name),
                    *saved = drv_table_namespace(self->manifest->table);

    if (self->state != DRV_TARGET_MISSING)
        return drv_admin_modify(self->table, self->schema, error);
    return drv_admin_ensure_namespace(self->table->hbase, space,
                                      g_str_equal(space, saved) ? self->manifest->namespace_settings : NULL, error) &&
           drv_admin_create(self->table, self->schema, self->manifest->splits, error);
}

/* The schema is asked for again, since someone may have altered the table meanwhile. */
gboolean drv_restore_target_finish(DrvRestoreTarget *self, GError **error)
{
    g_autoptr(json_t) schema = drv_admin_describe(self->table, error);
    const char *read_only = drv_schema_get(self->manifest->schema, READ_ONLY);

    if (!schema)
        return FALSE;
    drv_schema_set(schema, MARK, NULL);
    if (read_only)
        drv_schema_set(schema, READ_ONLY, read_only);
    gboolean attaches = drv_schema_attach(schema);
    if (drv_admin_modify(self->table, schema, error))
        return TRUE;
    if (attaches && !drv_error_hint(*error))
        drv_error_set_hint(
            error, "the rows are in; if the servers lack a coprocessor's class, add it and run the restore again");
    return FALSE;
}

gboolean drv_restore_target_expect_finished(json_t *schema, GError **error)
{
    const char *mark = drv_schema_get(schema, MARK);

    if (!mark)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "the table is an unfinished restore of %s", mark);
    return drv_hint(error, "run that restore again, or remove the table's attribute " MARK);
}

void drv_restore_target_clear(DrvRestoreTarget *self)
{
    g_clear_pointer(&self->table, drv_hbase_table_free);
    json_decref(self->schema);
}
