#include "hive/model/warehouse.h"

#include "base/path.h"
#include "hive/model/definition.h"
#include "storage/location/url.h"
#include "storage/location/schemes.h"

void drv_warehouse_clear(DrvWarehouse *self)
{
    g_clear_pointer(&self->database, drv_thrift_free);
    g_clear_pointer(&self->managed, g_free);
    g_clear_pointer(&self->external, g_free);
}

/* A warehouse root from the metastore's settings, on the store of `sample` if it names none. "" if it is unset. */
static char *read_root(DrvHiveSide *side, const char *key, const char *sample, GError **error)
{
    g_autofree char *value = drv_metastore_setting(side->metastore, key, error);
    g_auto(DrvUrl) root = {0}, other = {0};

    if (!value || !*value)
        return g_steal_pointer(&value);
    if (!drv_url_parse(&root, value, error) || !drv_url_parse(&other, sample, error))
        return NULL;
    const DrvUrl *store = *root.authority || (root.scheme && g_strcmp0(root.scheme, other.scheme)) ? &root : &other;
    g_autofree char *path = drv_path_normalize(root.path);
    return g_strconcat(store->scheme ?: "file", *store->authority ? "://" : ":", store->authority, path, NULL);
}

static char *directory_under(const char *root, const char *database)
{
    return g_str_equal(database, "default") ? g_strdup(root) : g_strconcat(root, "/", database, ".db", NULL);
}

/* The owner of the warehouse, unless that is the owner of everything. */
static void find_service_user(DrvHiveSide *side, const char *root)
{
    g_autofree char *path = NULL;
    DrvStorage *storage =
        drv_scheme_of(root)->kind == DRV_STORE_HDFS || drv_scheme_of(root)->kind == DRV_STORE_MOUNT_TABLE
            ? drv_hive_side_locate(side, root, &path, NULL)
            : NULL;
    g_autoptr(DrvEntry) entry = storage ? drv_storage_stat(storage, path, NULL) : NULL;
    g_autoptr(DrvEntry) top = entry ? drv_storage_stat(storage, "/", NULL) : NULL;

    if (!side->service_user && top && g_strcmp0(entry->owner, top->owner) != 0)
        side->service_user = g_strdup(entry->owner);
}

gboolean drv_warehouse_find_user(DrvHiveSide *side, const char *sample, GError **error)
{
    g_autofree char *root = read_root(side, "hive.metastore.warehouse.dir", sample, error);

    if (root)
        find_service_user(side, root);
    return root != NULL;
}

static gboolean find_directories(DrvWarehouse *self, DrvHiveSide *side, const char *sample, GError **error)
{
    const char *location = drv_database_location(self->database);
    const char *managed = drv_database_managed_location(self->database);
    g_autofree char *root = read_root(side, "hive.metastore.warehouse.dir", sample, error);
    g_autofree char *outer = root ? read_root(side, "hive.metastore.warehouse.external.dir", sample, error) : NULL;

    if (!outer)
        return FALSE;
    find_service_user(side, root);
    gboolean has_two_roots = self->translates || side->is_hive_4;
    if (has_two_roots && *outer && (!location || drv_path_below(root, location)))
        self->external = directory_under(outer, side->database);
    else
        self->external = location ? g_strdup(location) : directory_under(root, side->database);
    if (managed && *managed)
        self->managed = g_strdup(managed);
    else
        self->managed = has_two_roots ? directory_under(root, side->database) : g_strdup(self->external);
    return TRUE;
}

gboolean drv_warehouse_load(DrvWarehouse *self, DrvHiveSide *side, GError **error)
{
    g_autoptr(GError) local = NULL;

    drv_warehouse_clear(self);
    if (strpbrk(side->database, "/:"))
        return drv_fail(error, DRV_ERROR_USAGE, "a database's name can have no slash or colon");
    self->database = drv_metastore_database(side->metastore, side->database, &local);
    if (!self->database && !drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return drv_propagate(error, &local);
    g_autoptr(DrvThrift) sample = drv_metastore_database(side->metastore, "default", error);
    g_autofree char *transformer =
        sample ? drv_metastore_setting(side->metastore, "metastore.metadata.transformer.class", error) : NULL;
    g_autofree char *strict =
        transformer ? drv_metastore_setting(side->metastore, "hive.strict.managed.tables", error) : NULL;
    if (!strict || !drv_hive_side_probe(side, error))
        return FALSE;
    self->translates = *transformer != '\0';
    self->needs_external = self->translates || g_ascii_strcasecmp(strict, "true") == 0;
    return find_directories(self, side, drv_database_location(sample) ?: "/", error);
}

static gboolean create(DrvHiveJob *job, GError **error)
{
    g_autoptr(DrvThrift) model = drv_metastore_database(job->source.metastore, job->source.database, error);
    const DrvThrift *parameters = drv_database_parameters(model);

    if (!model)
        return FALSE;
    g_autoptr(DrvThrift) database = drv_database_new(model, job->target.database);
    for (guint i = 0; i < drv_thrift_count(parameters); i += 2) {
        const char *key = drv_thrift_text_at(parameters, i);
        if (!strstr(key, "repl."))
            drv_database_put(database, key, drv_thrift_text(drv_thrift_at(parameters, i + 1)));
    }
    return drv_metastore_create_database(job->target.metastore, database, error);
}

gboolean drv_warehouse_prepare(DrvWarehouse *self, DrvHiveJob *job, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (!drv_warehouse_load(self, &job->target, error))
        return FALSE;
    if (!self->database && drv_hive_step(job, "call", "create_database %s", job->target.database)) {
        gboolean is_created = create(job, &local); /* another run may be quicker, which is as good */
        if (!drv_warehouse_load(self, &job->target, error))
            return FALSE;
        if (!self->database && local)
            return drv_propagate(error, &local);
        self->is_new = is_created;
    }
    if (drv_thrift_lookup(drv_database_parameters(self->database), "repl.last.id"))
        return drv_hive_refuse(error, "use --method repl, or --as with another database",
                               "the target database %s is a replica that REPL maintains", job->target.database);
    return TRUE;
}

/* As the metastore spells a table's directory. */
static char *directory_name(const char *table)
{
    g_autofree char *valid = g_utf8_make_valid(table, -1);
    GString *name = g_string_new(NULL);

    for (const char *next = valid; *next; next = g_utf8_next_char(next)) {
        gunichar letter = g_utf8_get_char(next);
        if (g_unichar_isalnum(letter) || letter == '_')
            g_string_append_unichar(name, letter);
        else
            g_string_append_printf(name, "-%u-", letter);
    }
    return g_string_free(name, FALSE);
}

static gboolean becomes_external(const DrvWarehouse *self, const DrvThrift *table)
{
    return !drv_table_is_external(table) && self->needs_external && drv_table_kind(table) == DRV_TABLE_PLAIN;
}

char *drv_warehouse_locate(const DrvWarehouse *self, const DrvThrift *table, const char *name)
{
    gboolean is_managed =
        !drv_table_is_external(table) && !becomes_external(self, table) && drv_table_kind(table) != DRV_TABLE_VIEW;
    g_autofree char *step = directory_name(name);

    return drv_path_join(is_managed ? self->managed : self->external, step);
}

DrvThrift *drv_warehouse_place(const DrvWarehouse *self, const DrvThrift *table, const char *database, const char *name)
{
    g_autofree char *location = drv_warehouse_locate(self, table, name);
    DrvThrift *placed = drv_table_translate(table, database, name, location);

    if (becomes_external(self, table))
        drv_table_make_external(placed, TRUE);
    return placed;
}

gboolean drv_warehouse_expect_allowed(const DrvWarehouse *self, const DrvThrift *table, GError **error)
{
    const char *only = drv_thrift_lookup(drv_database_parameters(self->database), "EXTERNAL_TABLES_ONLY") ?: "";

    return !self->translates || g_ascii_strcasecmp(only, "true") != 0 ||
           !drv_kind_is_transactional(drv_table_kind(table)) ||
           drv_hive_refuse(error, "use --as with another database", "the target database has EXTERNAL_TABLES_ONLY");
}
