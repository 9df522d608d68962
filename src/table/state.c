#include "table/state.h"

#include "base/path.h"
#include "base/units.h"
#include "copy/execute/table_log.h"
#include "table/files.h"

#define MAX_THREADS 16

static const DrvField item_fields[] = {
    DRV_FIELD(DrvTableItem, path),     DRV_FIELD(DrvTableItem, stage),    DRV_FIELD(DrvTableItem, kind),
    DRV_FIELD(DrvTableItem, size),     DRV_FIELD(DrvTableItem, has_size), DRV_FIELD(DrvTableItem, is_optional),
    DRV_FIELD(DrvTableItem, is_found), DRV_FIELD(DrvTableItem, mode),     {0}};

static const DrvTableOps *const formats[] = {[DRV_FORMAT_ICEBERG] = &drv_iceberg_ops,
                                             [DRV_FORMAT_DELTA] = &drv_delta_ops,
                                             [DRV_FORMAT_HUDI] = &drv_hudi_ops,
                                             [DRV_FORMAT_SPARK_STREAM] = &drv_spark_stream_ops};

const char *drv_table_format_name(DrvTableFormat format)
{
    return formats[format] ? formats[format]->name : "none";
}

DrvTableState *drv_table_state_new(const DrvTablePlace *place, const DrvTableJob *job)
{
    return DRV_NEW(DrvTableState, .ops = formats[place->format], .job = *job,
                   .directory = {place->directory.storage, g_strdup(place->directory.path)},
                   .location = drv_table_place_location(place), .metadata_location = g_strdup(place->metadata_location),
                   .items = drv_spool_new(DRV_TABLE_SPOOL_MEMORY), .in_order = drv_spool_new(DRV_TABLE_SPOOL_MEMORY),
                   .budget = drv_budget_new(job->limits.memory / 4), .helpers = drv_helpers_new());
}

void drv_table_state_free(DrvTableState *self)
{
    if (self->own)
        self->free_own(self->own);
    drv_helpers_free(self->helpers);
    drv_budget_free(self->budget);
    drv_spool_free(self->in_order);
    drv_spool_free(self->items);
    g_free(self->version);
    g_free(self->metadata_location);
    g_free(self->location);
    g_free(self->directory.path);
    g_free(self);
}

const char *drv_table_state_version(const DrvTableState *self)
{
    return self->version;
}

guint drv_table_state_threads(const DrvTableState *self)
{
    return CLAMP(self->job.limits.workers, 1, MAX_THREADS);
}

static DrvTableItem unpack(GBytes *record)
{
    DrvTableItem item;

    drv_record_unpack(item_fields, record, &item);
    return item;
}

gboolean drv_table_state_get(DrvTableState *self, const char *path, DrvTableItem *item, GBytes **record, GError **error)
{
    if (!drv_spool_get(self->items, path, strlen(path), record, error))
        return FALSE;
    *item = *record ? unpack(*record) : (DrvTableItem){0};
    return TRUE;
}

static gboolean put(DrvTableState *self, const DrvTableItem *item, GError **error)
{
    return drv_spool_put_record(self->items, item->path, strlen(item->path), item_fields, item, error);
}

static gboolean add(DrvTableState *self, const DrvTableItem *item, GError **error)
{
    g_autoptr(GBytes) record = NULL;
    DrvTableItem known;

    if (!drv_table_state_get(self, item->path, &known, &record, error))
        return FALSE;
    if (known.path && known.kind != item->kind)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the table names %s as two kinds of file", item->path);
    if (known.path)
        return !known.is_optional || item->is_optional || put(self, item, error);
    if (!put(self, item, error))
        return FALSE;
    const char *slash = strrchr(item->path, '/');
    g_autofree char *parent = slash ? g_strndup(item->path, slash - item->path) : NULL;
    return !parent || add(self, &(DrvTableItem){parent, .kind = DRV_ITEM_DIRECTORY, .is_optional = TRUE}, error);
}

gboolean drv_table_state_add(DrvTableState *self, DrvTableItem item, GError **error)
{
    if (!*item.path || !drv_path_is_relative(item.path) || drv_path_depth(item.path) > 128)
        return drv_fail(error, DRV_ERROR_MALFORMED, "\"%s\" is not a path inside the table", item.path);
    DRV_GUARD(&self->mutex);
    return add(self, &item, error);
}

gboolean drv_table_state_add_listed(DrvTableState *self, const DrvEntry *entry, DrvTableStage stage, GError **error)
{
    const DrvTableItem item = {drv_path_below(self->directory.path, entry->path), stage, .size = entry->size,
                               .has_size = TRUE, .is_found = TRUE};

    return drv_table_state_add(self, item, error);
}

gboolean drv_table_state_fail_missing(const DrvTableState *self, const char *path, GError **error)
{
    drv_error_set(error, DRV_ERROR_CHANGED, "%s%s/%s belongs to the table, and is missing",
                  self->directory.storage->url, self->directory.path, path);
    return drv_hint(error, "%s", self->ops->missing_hint);
}

void drv_table_set_refusal(GError **error, const char *hint, const char *format, ...)
{
    g_autoptr(GRegex) key = g_regex_new("://[^/\\s:]*:(?!\\d+/)[^@\\s]*@", G_REGEX_RAW, 0, NULL);
    DRV_PRINTED(text, format);
    g_autofree char *shown = g_regex_replace_literal(key, text, -1, 0, "://", 0, NULL);

    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "%s", shown);
    drv_error_set_hint(error, "%s", hint);
}

/* A rewritten file gets its true size, so a wrong one does no harm. */
static gboolean note_found(const char *path, const DrvEntry *entry, guint32 mode_limit, gboolean *descends,
                           gpointer data, GError **error)
{
    DrvTableState *self = data;
    g_autoptr(GBytes) record = NULL;
    DrvTableItem item;

    if (!drv_table_state_get(self, path, &item, &record, error))
        return FALSE;
    *descends = item.path && item.kind == DRV_ITEM_DIRECTORY;
    if (!item.path || *descends || entry->type != DRV_ENTRY_FILE)
        return TRUE;
    if (item.kind == DRV_ITEM_PLAIN && item.has_size && !item.is_found && item.size != entry->size)
        return drv_fail(error, DRV_ERROR_MALFORMED,
                        "%s has %" G_GUINT64_FORMAT " bytes, but the table records %" G_GUINT64_FORMAT, path,
                        entry->size, item.size);
    if (item.kind != DRV_ITEM_PLAIN && !drv_storage_plain_mode(entry, &item.mode, error))
        return FALSE;
    item.mode &= mode_limit;
    item.size = entry->size;
    item.has_size = item.is_found = TRUE;
    return put(self, &item, error);
}

gboolean drv_table_state_find_files(DrvTableState *self, GError **error)
{
    return drv_table_walk(self->directory, drv_table_state_threads(self), note_found, self, error);
}

static gboolean put_in_order(GBytes *record, gpointer data, GError **error)
{
    DrvTableState *self = data;
    const DrvTableItem item = unpack(record);

    if (item.kind == DRV_ITEM_DIRECTORY)
        return TRUE;
    if (!item.is_found)
        return item.is_optional || drv_table_state_fail_missing(self, item.path, error);
    g_autofree char *order = item.stage == DRV_STAGE_LOG ? drv_table_log_order(item.path) : NULL;
    g_autofree char *key = g_strdup_printf("%d%s", item.stage, order ?: item.path);
    return drv_spool_put_record(self->in_order, key, strlen(key), item_fields, &item, error);
}

DrvTableState *drv_table_state_read(const DrvTablePlace *source, const DrvTableJob *job, GError **error)
{
    g_autoptr(DrvTableState) self = drv_table_state_new(source, job);

    if (!self->ops->read(self, error) || !drv_spool_each(self->items, put_in_order, self, error))
        return NULL;
    return g_steal_pointer(&self);
}

typedef struct {
    DrvTableItemWork work;
    gpointer data;
    DrvTableStage stage;
    DrvSpool *chosen;
    DrvTableFileVisit visit;
} Each;

static gboolean work_on_record(GBytes *record, gpointer data, GError **error)
{
    const Each *each = data;
    const DrvTableItem item = unpack(record);

    return each->work(&item, each->data, error);
}

static gboolean choose(GBytes *record, gpointer data, GError **error)
{
    const Each *each = data;
    const DrvTableItem item = unpack(record);

    return item.stage != each->stage ||
           drv_spool_put_record(each->chosen, item.path, strlen(item.path), item_fields, &item, error);
}

gboolean drv_table_state_each_added(DrvTableState *self, DrvTableStage stage, DrvTableItemWork work, gpointer data,
                                    GError **error)
{
    g_autoptr(DrvSpool) chosen = drv_spool_new(DRV_TABLE_SPOOL_MEMORY);
    Each each = {.work = work, .data = data, .stage = stage, .chosen = chosen};

    return drv_spool_each(self->items, choose, &each, error) &&
           drv_spool_each_in_parallel(chosen, "", drv_table_state_threads(self), work_on_record, &each, error);
}

gboolean drv_table_state_each_found(DrvTableState *self, DrvTableStage stage, guint threads, DrvTableItemWork work,
                                    gpointer data, GError **error)
{
    const char prefix[] = {(char)('0' + stage), 0};

    return drv_spool_each_in_parallel(self->in_order, prefix, threads, work_on_record,
                                      &(Each){.work = work, .data = data}, error);
}

static gboolean visit_file(GBytes *record, gpointer data, GError **error)
{
    const Each *each = data;
    const DrvTableItem item = unpack(record);

    return each->visit(&(DrvTableFile){item.path, item.size, item.stage}, each->data, error);
}

gboolean drv_table_state_each(DrvTableState *self, DrvTableFileVisit visit, gpointer data, GError **error)
{
    return drv_spool_each(self->in_order, visit_file, &(Each){.data = data, .visit = visit}, error);
}
