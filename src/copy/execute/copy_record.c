#include "copy/execute/copy_record.h"

#include "base/path.h"
#include "base/units.h"
#include "copy/findings.h"
#include "copy/listings.h"
#include "state/names.h"
#include "state/table.h"

#define MIN_ROWS 100                      /* a smaller copy is not worth a file of ours among the user's */
#define BYTES_PER_REQUEST (256 * DRV_KIB) /* as much of a record costs about what asking one object does */
#define FREE_REQUESTS 4                   /* so that a record of a megabyte is read at once */
#define BYTES_PER_ROW 150
#define ROWS_PER_NEW_ROW 1000 /* with fewer new rows, asking those objects each time is cheaper than writing all */
#define KEPT_DAYS 30          /* of a row that no run uses: its object may be gone, or another job's */
#define CLOCK_SLACK 2         /* seconds by which a store may date an object after its reply */

static const DrvFormat format = {"drover-copies", 1};

typedef struct {
    const char *path, *etag;
    const char *source; /* its size and mtime, and an object's ETag */
    guint64 size;
    gint64 time; /* the object's, in seconds */
    gint64 day;  /* of the row's last use, since 1970 */
} Row;

static const DrvField row_fields[] = {DRV_FIELD(Row, path),
                                      DRV_FIELD(Row, etag),
                                      DRV_FIELD(Row, source),
                                      DRV_FIELD(Row, size),
                                      DRV_FIELD(Row, time),
                                      DRV_FIELD(Row, day),
                                      {0}};

struct DrvCopyRecord {
    DrvMutex mutex;
    DrvSpool *stored;  /* the rows of the file */
    DrvSpool *current; /* those that this run has used or added */
    DrvEntry *file;    /* NULL if there is none */
    gboolean is_sought, is_loaded;
    gboolean is_kept; /* it must not be replaced */
    guint64 asked, added;
};

DrvCopyRecord *drv_copy_record_new(void)
{
    return DRV_NEW(DrvCopyRecord, .stored = drv_spool_new(DRV_RUN_SPOOL_MEMORY),
                   .current = drv_spool_new(DRV_RUN_SPOOL_MEMORY));
}

void drv_copy_record_free(DrvCopyRecord *self)
{
    drv_spool_free(self->stored);
    drv_spool_free(self->current);
    g_free(self->file);
    g_free(self);
}

static gboolean applies(const DrvRun *run)
{
    if (!run->spec->write.keeps_record || run->task || run->equality != DRV_EQUAL_BY_MTIME)
        return FALSE;
    return run->roots.type == DRV_ENTRY_DIRECTORY && drv_run_destination_can(run, DRV_CAP_COPY_RECORD);
}

static gint64 today(void)
{
    return g_get_real_time() / DRV_SECOND / 86400;
}

/* An object's mtime may be in whole seconds, so it takes the ETag to tell two versions apart. */
static char *stamp_of(const DrvEntry *source)
{
    gboolean is_object = drv_storage_can(source->storage, source->path, DRV_CAP_METADATA);

    return g_strdup_printf("%" G_GUINT64_FORMAT "_%" G_GINT64_FORMAT "%s%s", source->size, source->mtime,
                           is_object ? "_" : "", is_object ? source->version : "");
}

static gboolean put_row(DrvSpool *spool, const Row *row, GError **error)
{
    return drv_spool_put_record(spool, row->path, strlen(row->path), row_fields, row, error);
}

static gboolean on_state_file(const DrvEntry *entry, gpointer data, G_GNUC_UNUSED GError **error)
{
    DrvCopyRecord *self = data;

    if (!self->file && entry->type == DRV_ENTRY_FILE && g_str_equal(entry->name, DRV_COPY_RECORD_NAME))
        self->file = drv_entry_copy(entry);
    return TRUE;
}

/* The listing of the root has mostly brought the state folder's with it. */
static void find_file(DrvRun *run)
{
    DrvCopyRecord *self = run->copy_record;
    g_autoptr(GError) ignored = NULL;

    if (self->is_sought)
        return;
    self->is_sought = TRUE;
    g_autofree char *folder = drv_run_destination(run, DRV_STATE_INSIDE);
    drv_run_list(run, DRV_DESTINATION, run->to, folder, DRV_LIST_LINKS, on_state_file, self, &ignored);
}

static gboolean on_stored_row(json_t *json, gboolean is_head, gpointer data, GError **error)
{
    DrvCopyRecord *self = data;
    g_autofree char *path = drv_json_get_name(json, "path"), *etag = drv_json_get_name(json, "etag");
    g_autofree char *source = drv_json_get_name(json, "source");
    const Row row = {path,
                     etag,
                     source,
                     drv_json_get_number(json, "size"),
                     drv_json_get_number(json, "time"),
                     drv_json_get_number(json, "day")};

    if (!path || !etag || !source)
        return is_head || drv_fail(error, DRV_ERROR_MALFORMED, "a row is incomplete");
    return put_row(self->stored, &row, error);
}

/* The file's checksum is known only at its end, so after a failure no row counts. */
static void load(DrvCopyRecord *self)
{
    g_autoptr(GError) error = NULL;

    if (self->is_loaded || !self->file)
        return;
    self->is_loaded = TRUE;
    if (drv_table_load(self->file, &format, on_stored_row, self, &error))
        return;
    drv_debug("doing without the record of earlier copies: %s", error->message);
    self->is_kept |= drv_error_is(error, DRV_ERROR_UNSUPPORTED); /* a later release's */
    drv_spool_free(self->stored);
    self->stored = drv_spool_new(DRV_RUN_SPOOL_MEMORY);
}

/* The mutex is held. A spool that has failed is not used again. */
static void keep(DrvCopyRecord *self, Row row)
{
    g_autoptr(GError) error = NULL;

    row.day = today();
    if (!self->is_kept && !put_row(self->current, &row, &error))
        self->is_kept = TRUE;
}

/* An ETag need not follow from the bytes on every store, so an object that is younger than the row is asked too. */
static gboolean describes(const Row *row, const DrvEntry *object)
{
    if (!*object->version || !g_str_equal(row->etag, object->version) || row->size != object->size)
        return FALSE;
    return object->mtime / DRV_NS_PER_SECOND - CLOCK_SLACK <= row->time;
}

gboolean drv_copy_record_shows_equal(DrvRun *run, const DrvAction *action)
{
    DrvCopyRecord *self = run->copy_record;
    g_autoptr(GBytes) item = NULL;
    Row row;

    if (!applies(run))
        return FALSE;
    g_autofree char *stamp = stamp_of(&action->source);
    DRV_GUARD(&self->mutex);
    find_file(run);
    /* A small job must not pay for a huge record, so that is read only once the requests have cost as much. */
    if (self->file && ++self->asked + FREE_REQUESTS > self->file->size / BYTES_PER_REQUEST)
        load(self);
    if (!drv_spool_get(self->stored, action->path, strlen(action->path), &item, NULL) || !item)
        return FALSE;
    drv_record_unpack(row_fields, item, &row);
    if (!describes(&row, &action->destination) || !g_str_equal(row.source, stamp))
        return FALSE;
    keep(self, row);
    return TRUE;
}

static void add(DrvRun *run, const DrvEntry *source, Row row)
{
    DrvCopyRecord *self = run->copy_record;

    if (!*row.etag || !applies(run) || !drv_run_writes(run))
        return;
    g_autofree char *stamp = stamp_of(source);
    row.source = stamp;
    DRV_GUARD(&self->mutex);
    keep(self, row);
    self->added++;
}

void drv_copy_record_add_equal(DrvRun *run, const DrvAction *action)
{
    const DrvEntry *object = &action->destination;

    add(run, &action->source,
        (Row){action->path, object->version, .size = object->size, .time = object->mtime / DRV_NS_PER_SECOND});
}

void drv_copy_record_add_copied(DrvRun *run, const char *path, const DrvEntry *source, const DrvPublished *published)
{
    add(run, source, (Row){path, published->version, .size = source->size, .time = published->time});
}

typedef struct {
    DrvCopyRecord *record;
    DrvScratch *table;
    guint64 count;
} Output;

static gboolean write_row(GBytes *item, gpointer data, GError **error)
{
    Output *self = data;
    Row row;

    drv_record_unpack(row_fields, item, &row);
    g_autoptr(json_t) json =
        json_pack("{s:o, s:I, s:o, s:I, s:o, s:I}", "path", drv_json_name(row.path), "size", (json_int_t)row.size,
                  "etag", drv_json_name(row.etag), "time", (json_int_t)row.time, "source", drv_json_name(row.source),
                  "day", (json_int_t)row.day);
    drv_table_add(self->table, json);
    self->count++;
    return drv_proceed(error);
}

static gboolean write_unused_row(GBytes *item, gpointer data, GError **error)
{
    const Output *self = data;
    g_autoptr(GBytes) newer = NULL;
    Row row;

    drv_record_unpack(row_fields, item, &row);
    if (!drv_spool_get(self->record->current, row.path, strlen(row.path), &newer, error))
        return FALSE;
    return newer || row.day < today() - KEPT_DAYS || write_row(item, data, error);
}

/* It goes in one PUT, since a killed upload in parts would leave those behind. */
static gboolean write_file(DrvRun *run, GError **error)
{
    DrvCopyRecord *self = run->copy_record;
    g_autofree char *path = drv_run_destination(run, DRV_STATE_INSIDE "/" DRV_COPY_RECORD_NAME);
    const DrvWriteSpec spec = {.path = path, .part_size = 5 * DRV_GIB, .buffer_limit = 4 * DRV_MIB};
    g_autoptr(DrvScratch) table = drv_table_new(&format, NULL, error);
    Output output = {self, table, 0};

    if (!table || !drv_spool_each(self->current, write_row, &output, error))
        return FALSE;
    if (!drv_spool_each(self->stored, write_unused_row, &output, error))
        return FALSE;
    return output.count < MIN_ROWS || drv_storage_save_scratch(run->to, &spec, table, error);
}

void drv_copy_record_save(DrvRun *run)
{
    DrvCopyRecord *self = run->copy_record;
    g_autoptr(GError) error = NULL;

    if (self->added == 0 || drv_run_is_stopped(run) || !drv_proceed(NULL))
        return;
    if (!self->file && drv_spool_count(self->current) < MIN_ROWS)
        return;
    find_file(run);
    if (self->file && self->added < self->file->size / BYTES_PER_ROW / ROWS_PER_NEW_ROW)
        return;
    load(self);
    if (!self->is_kept && !write_file(run, &error))
        drv_debug("cannot record the copies, so the next run will ask each object: %s", error->message);
}
