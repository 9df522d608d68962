#include "table/files.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/retry.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "codec/gather.h"
#include "state/names.h"

#include <errno.h>

#define BATCH 1024
#define MAX_MAPPED DRV_GIB
#define MAX_LINE (64 * DRV_MIB)

char *drv_table_place_location(const DrvTablePlace *place)
{
    const DrvStorage *storage = place->directory.storage;
    char *url = place->location ? g_strdup(place->location)
                                : g_strconcat(*storage->url ? storage->url : "file://", place->directory.path, NULL);

    for (gsize length = strlen(url); length > 0 && url[length - 1] == '/'; length--)
        url[length - 1] = 0;
    return url;
}

static gsize scheme_length(const char *url)
{
    gsize length = g_ascii_isalpha(*url) ? strspn(url, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-.") : 0;

    return length > 0 && g_str_has_prefix(url + length, ":/") ? length + 1 : 0;
}

gboolean drv_table_is_absolute(const char *path)
{
    return *path == '/' || scheme_length(path) > 0;
}

static char *path_of(const char *url)
{
    const char *path = url + scheme_length(url);

    if (path != url && path[1] == '/')
        path = strchr(path + 2, '/') ?: "/";
    return *path == '/' ? drv_path_normalize(path) : NULL;
}

char *drv_table_url_below(const char *location, const char *url)
{
    g_autofree char *directory = path_of(location), *path = path_of(url);

    return directory && path ? g_strdup(drv_path_below(directory, path)) : NULL;
}

gboolean drv_table_list(DrvLocation table, const char *folder, DrvListVisit visit, gpointer data, GError **error)
{
    g_autofree char *path = drv_path_join(table.path, folder);
    g_autoptr(GError) local = NULL;

    if (drv_storage_list(table.storage, path, DRV_LIST_FOLLOW, visit, data, &local) || drv_error_is_absence(local))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&local));
    return drv_table_fail_reading(table, folder, error);
}

typedef struct {
    guint threads;
    DrvSpoolVisit visit;
    gpointer data;
    GPtrArray *values;
} Batch;

static gboolean work_on_value(gpointer value, gpointer data, GError **error)
{
    const Batch *self = data;

    return self->visit(value, self->data, error);
}

static gboolean run_batch(Batch *self, GError **error)
{
    gboolean ok = drv_parallel_each(self->threads, self->values, work_on_value, self, error);

    g_ptr_array_set_size(self->values, 0);
    return ok;
}

static gboolean add_to_batch(GBytes *value, gpointer data, GError **error)
{
    Batch *self = data;

    g_ptr_array_add(self->values, g_bytes_new(g_bytes_get_data(value, NULL), g_bytes_get_size(value)));
    return self->values->len < BATCH || run_batch(self, error);
}

gboolean drv_spool_each_in_parallel(DrvSpool *spool, const char *prefix, guint threads, DrvSpoolVisit visit,
                                    gpointer data, GError **error)
{
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    Batch batch = {threads, visit, data, values};

    return drv_spool_each_with_prefix(spool, prefix, strlen(prefix), add_to_batch, &batch, error) &&
           run_batch(&batch, error);
}

typedef struct {
    DrvLocation root;
    DrvTableWalkVisit visit;
    gpointer data;
    DrvSpool *next; /* the directories one level down */
} Walk;

typedef struct {
    const char *path;
    guint32 mode_limit;
    Walk *walk;
} Directory;

static const DrvField directory_fields[] = {DRV_FIELD(Directory, path), DRV_FIELD(Directory, mode_limit), {0}};

/* Whoever cannot enter a directory can read nothing in it. */
static gboolean queue(Walk *self, const char *path, const DrvEntry *entry, guint32 mode_limit, GError **error)
{
    guint32 mode = 0;

    if (!drv_storage_plain_mode(entry, &mode, error))
        return FALSE;
    const Directory directory = {path, mode_limit & (0700 | (mode & 010 ? 070 : 0) | (mode & 01 ? 07 : 0)), self};
    return drv_spool_put_record(self->next, path, strlen(path) + 1, directory_fields, &directory, error);
}

static gboolean visit_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    const Directory *parent = data;
    Walk *self = parent->walk;
    g_autofree char *path = drv_path_join(parent->path, entry->name);
    gboolean descends = FALSE;

    if (drv_is_reserved(entry))
        return TRUE;
    if (!self->visit(path, entry, parent->mode_limit, &descends, self->data, error))
        return FALSE;
    return !descends || entry->type != DRV_ENTRY_DIRECTORY || queue(self, path, entry, parent->mode_limit, error);
}

static gboolean list_directory(GBytes *record, gpointer data, GError **error)
{
    Directory directory = {.walk = data};

    drv_record_unpack(directory_fields, record, &directory);
    return drv_table_list(directory.walk->root, directory.path, visit_entry, &directory, error);
}

gboolean drv_table_walk(DrvLocation root, guint threads, DrvTableWalkVisit visit, gpointer data, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_find(root.storage, root.path, &local);

    if (!entry)
        return !local || drv_propagate(error, &local);
    Walk self = {root, visit, data, drv_spool_new(DRV_TABLE_SPOOL_MEMORY)};
    gboolean ok = queue(&self, "", entry, 0777, error);
    while (ok && drv_spool_count(self.next) > 0) {
        g_autoptr(DrvSpool) level = self.next;
        self.next = drv_spool_new(DRV_TABLE_SPOOL_MEMORY);
        ok = drv_spool_each_in_parallel(level, "", threads, list_directory, &self, error);
    }
    drv_spool_free(self.next);
    return ok;
}

gboolean drv_table_fail_reading(DrvLocation table, const char *path, GError **error)
{
    g_autofree char *whole = drv_path_join(table.path, path);

    if (!drv_error_is(*error, DRV_ERROR_CHANGED) && !drv_error_is(*error, DRV_ERROR_UNSUPPORTED))
        g_prefix_error(error, "cannot read %s%s: ", table.storage->url, whole);
    return FALSE;
}

void drv_table_input_clear(DrvTableInput *self)
{
    g_clear_pointer(&self->file, drv_scratch_free);
    *self = (DrvTableInput){0};
}

static gboolean keep_buffer(DrvBuffer *buffer, gpointer data, GError **error)
{
    DrvTableInput *self = data;

    self->size += buffer->length;
    self->crc = drv_crc32c(self->crc, buffer->data, buffer->length);
    return drv_scratch_write(buffer->data, buffer->length, self->file, error);
}

static gboolean download(DrvTableInput *self, DrvStorage *storage, const char *path, GError **error)
{
    g_autoptr(DrvEntry) entry = drv_storage_find_file(storage, path, error);

    drv_table_input_clear(self);
    if (!entry || entry->type != DRV_ENTRY_FILE)
        return !*error;
    self->file = drv_scratch_new(error);
    return self->file && drv_storage_stream(entry, keep_buffer, self, error) && drv_scratch_flush(self->file, error);
}

gboolean drv_table_input_find(DrvTableInput *self, DrvLocation table, const char *path, GError **error)
{
    g_autofree char *whole = drv_path_join(table.path, path);
    DrvRetry retry = {.pause = 50 * DRV_MS, .max_pause = DRV_SECOND, .retries = 3};

    while (!download(self, table.storage, whole, error)) {
        if (drv_error_is_absence(*error) || drv_error_is(*error, DRV_ERROR_CHANGED))
            drv_error_recode(error, DRV_ERROR_TRANSIENT); /* the next attempt finds out which */
        if (!drv_retry_again(&retry, error))
            return drv_table_fail_reading(table, path, error);
    }
    return TRUE;
}

gboolean drv_table_input_fetch(DrvTableInput *self, DrvTableState *state, const char *path, GError **error)
{
    if (!drv_table_input_find(self, state->directory, path, error))
        return FALSE;
    return self->file || drv_table_state_fail_missing(state, path, error);
}

typedef struct {
    GMappedFile *file;
    DrvBuffer *room;
} Mapping;

static void free_mapping(gpointer data)
{
    Mapping *self = data;

    g_mapped_file_unref(self->file);
    drv_buffer_unref(self->room);
    g_free(self);
}

GBytes *drv_table_input_map(const DrvTableInput *self, DrvTableState *state, GError **error)
{
    if (self->size > MAX_MAPPED)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "it is larger than 1 GiB");
    g_autoptr(DrvBuffer) room = drv_buffer_acquire(state->budget, 1, self->size + DRV_MIB, error);
    GMappedFile *file = room ? g_mapped_file_new_from_fd(fileno(self->file), FALSE, error) : NULL;

    if (!file)
        return NULL;
    return g_bytes_new_with_free_func(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), free_mapping,
                                      DRV_NEW(Mapping, file, g_steal_pointer(&room)));
}

static gboolean read_range(const DrvTableInput *self, guint64 offset, guint64 length, DrvEmit emit, gpointer data,
                           GError **error)
{
    const gsize step = 64 * DRV_KIB;
    g_autofree guint8 *bytes = g_malloc(step);

    for (guint64 done = 0; done < length; done += step) {
        gsize size = MIN(step, length - done);
        if (drv_fd_read_at(fileno(self->file), bytes, size, offset + done) != (gssize)size)
            return drv_fail_errno(error, errno, "cannot read a temporary file");
        if (!drv_proceed(error) || !emit(bytes, size, data, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_table_input_read(const DrvTableInput *self, DrvEmit emit, gpointer data, GError **error)
{
    return read_range(self, 0, self->size, emit, data, error);
}

static gboolean write_to_socket(const guint8 *bytes, gsize length, gpointer socket, GError **error)
{
    return drv_socket_write(socket, bytes, length, error);
}

static gboolean send_range(DrvSocket *socket, guint64 offset, guint64 length, gpointer input, GError **error)
{
    return read_range(input, offset, length, write_to_socket, socket, error);
}

gboolean drv_table_input_serve(const DrvTableInput *self, DrvTableState *state, const char *helper, DrvHelperTask task,
                               GError **error)
{
    task.size = self->size;
    task.send = send_range;
    task.file = (gpointer)self;
    return drv_helpers_run(state->helpers, helper, &task, error);
}

static gboolean end_line(DrvJsonLines *self, GError **error)
{
    g_byte_array_append(self->line, (const guint8 *)"", 1);
    const char *text = g_strstrip((char *)self->line->data), *first_line = g_steal_pointer(&self->first_line);
    json_error_t problem;

    self->line->len = 0;
    if (first_line)
        return g_str_equal(text, first_line) ||
               drv_table_refuse(error, "use a later release of drover", "its log does not start with %s", first_line);
    if (!*text)
        return TRUE;
    g_autoptr(json_t) line = json_loads(text, JSON_ALLOW_NUL, &problem);
    if (!json_is_object(line))
        return drv_fail(error, DRV_ERROR_MALFORMED, "a line is no JSON object: %s", line ? "an array" : problem.text);
    return self->visit(line, self->data, error);
}

gboolean drv_json_lines_feed(const guint8 *bytes, gsize length, gpointer lines, GError **error)
{
    DrvJsonLines *self = lines;

    self->line = self->line ?: g_byte_array_new();
    for (DrvInput rest = {bytes, length}; rest.length > 0;) {
        const guint8 *end = memchr(rest.bytes, '\n', rest.length);
        gsize part = end ? (gsize)(end - rest.bytes) : rest.length;
        if (self->line->len + part > MAX_LINE || memchr(rest.bytes, 0, part))
            return drv_fail(error, DRV_ERROR_MALFORMED, "a line holds a zero byte, or is longer than 64 MiB");
        g_byte_array_append(self->line, rest.bytes, part);
        drv_input_skip(&rest, part + 1);
        if (end && !end_line(self, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_json_lines_finish(DrvJsonLines *self, GError **error)
{
    return drv_json_lines_feed((const guint8 *)"\n", 1, self, error);
}

void drv_json_lines_clear(DrvJsonLines *self)
{
    g_clear_pointer(&self->line, g_byte_array_unref);
}
