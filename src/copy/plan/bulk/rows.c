/* The plan's rows, and where they wait. */
#include "copy/plan/bulk/private.h"

#include "base/file.h"

#include <errno.h>

GByteArray *drv_bulk_row_pack(const DrvBulkRow *self)
{
    GByteArray *item = g_byte_array_sized_new(512);
    const guint64 numbers[] = {self->kind,  self->has_entry, self->count,
                               self->bytes, self->first,     (guintptr)self->codec};
    const char *label = self->label ?: "";

    g_byte_array_append(item, (const guint8 *)numbers, sizeof numbers);
    g_byte_array_append(item, (const guint8 *)self->path, strlen(self->path) + 1);
    g_byte_array_append(item, (const guint8 *)label, strlen(label) + 1);
    if (self->has_entry)
        drv_entry_pack(&self->entry, item);
    return item;
}

DrvBulkRow drv_bulk_row_unpack(GBytes *item)
{
    const char *bytes = g_bytes_get_data(item, NULL);
    guint64 numbers[6];

    memcpy(numbers, bytes, sizeof numbers);
    DrvBulkRow self = {.kind = (DrvBulkRowKind)numbers[0],
                       .path = bytes + sizeof numbers,
                       .has_entry = numbers[1] != 0,
                       .count = numbers[2],
                       .bytes = numbers[3],
                       .first = numbers[4],
                       .codec = (const DrvCodec *)(guintptr)numbers[5]};
    self.label = strchr(self.path, 0) + 1;
    if (self.has_entry)
        drv_entry_unpack(&self.entry, (const guint8 *)strchr(self.label, 0) + 1);
    return self;
}

void drv_bulk_put(DrvBulk *self, DrvSpool *spool, const DrvBulkRow *row, ...)
{
    g_autoptr(GByteArray) key = g_byte_array_new(), item = drv_bulk_row_pack(row);
    g_autoptr(GError) error = NULL;
    va_list texts;

    va_start(texts, row);
    for (const char *text; (text = va_arg(texts, const char *));)
        g_byte_array_append(key, (const guint8 *)text, strlen(text) + 1);
    va_end(texts);
    pthread_mutex_lock(&self->run->mutex);
    gboolean kept = drv_spool_put(spool, key->data, key->len, item, &error);
    pthread_mutex_unlock(&self->run->mutex);
    if (!kept)
        drv_run_stop(self->run, &error);
}

void drv_bulk_put_name(DrvBulk *self, const DrvBulkRow *row)
{
    gsize length = 0;

    drv_codec_by_suffix(row->path, &length);
    g_autofree char *stem = g_strndup(row->path, length);
    g_autofree char *which = g_strdup_printf("%d %d %016" G_GINT64_MODIFIER "x", row->kind,
                                             row->has_entry ? (int)row->entry.type : 0, row->first);
    drv_bulk_put(self, self->names, row, stem, row->path, which, NULL);
}

static gboolean fail_roster(GError **error)
{
    return drv_fail_errno(error, errno, "cannot keep the plan in %s", g_get_tmp_dir());
}

gboolean drv_roster_add(DrvBulk *self, DrvBulkRow *output, const DrvBulkRow *source, GError **error)
{
    g_autoptr(GByteArray) item = drv_bulk_row_pack(source);
    guint32 length = item->len;

    g_byte_array_prepend(item, (const guint8 *)&length, sizeof length);
    self->roster = self->roster < 0 ? drv_fd_scratch() : self->roster;
    if (self->roster < 0 || !drv_fd_write_at(self->roster, item->data, item->len, self->roster_length))
        return fail_roster(error);
    output->first = output->count++ == 0 ? self->roster_length : output->first;
    output->bytes += source->entry.size;
    self->roster_length += item->len;
    return TRUE;
}

gboolean drv_roster_each(const DrvBulk *self, const DrvBulkRow *output, DrvMemberVisit visit, gpointer data,
                         GError **error)
{
    guint32 length = 0;

    for (guint64 i = 0, at = output->first; i < output->count; i++, at += sizeof length + length) {
        if (drv_fd_read_at(self->roster, &length, sizeof length, at) != sizeof length)
            return fail_roster(error);
        guint8 *bytes = g_malloc(length);
        g_autoptr(GBytes) item = g_bytes_new_take(bytes, length);
        if (drv_fd_read_at(self->roster, bytes, length, at + sizeof length) != length)
            return fail_roster(error);
        const DrvBulkRow source = drv_bulk_row_unpack(item);
        if (!visit(&source, data, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean take_path(const DrvBulkRow *source, gpointer path, G_GNUC_UNUSED GError **error)
{
    *(char **)path = g_strdup(source->entry.path);
    return FALSE;
}

char *drv_roster_first_url(const DrvBulk *self, const DrvBulkRow *output)
{
    g_autofree char *path = NULL;

    drv_roster_each(self, output, take_path, &path, NULL);
    return drv_storage_url(self->run->from, path ?: "");
}

void drv_bulk_note(DrvBulk *self, DrvBulkOutcome outcome, const DrvBulkFile *file)
{
    g_autoptr(GError) error = NULL;

    if (self->spec->note && !self->spec->note(outcome, file, self->spec->data, &error))
        drv_run_stop(self->run, &error);
}

typedef struct {
    DrvBulk *bulk;
    DrvBulkOutcome outcome;
    const char *output;
} Note;

static gboolean note_member(const DrvBulkRow *source, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Note *note = data;

    drv_bulk_note(note->bulk, note->outcome, &(DrvBulkFile){source->path, note->output, source->entry.size});
    return TRUE;
}

void drv_bulk_note_members(DrvBulk *self, DrvBulkOutcome outcome, const DrvBulkRow *output)
{
    g_autoptr(GError) error = NULL;

    if (self->spec->note && !drv_roster_each(self, output, note_member, &(Note){self, outcome, output->path}, &error))
        drv_run_stop(self->run, &error);
}

void drv_bulk_refuse(DrvBulk *self, const char *path, const char *hint, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autoptr(GError) error = g_error_new_valist(DRV_ERROR, DRV_ERROR_FAILED, format, arguments);
    va_end(arguments);
    drv_error_set_hint(&error, "%s", hint);
    self->is_refused = TRUE;
    drv_run_list_failure(self->run, path);
    drv_report_error(self->run->report, path, error);
}
