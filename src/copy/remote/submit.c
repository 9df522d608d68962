/* Errands, from the workers to the yarn. */
#include "copy/remote/private.h"

#include "copy/attributes/modes.h"
#include "copy/attributes/preserve.h"
#include "copy/remote/wire.h"

#define MAX_MEMBERS 20000 /* an request is in memory as a whole */

json_t *drv_remote_entry(DrvRemote *self, const DrvEntry *entry, GError **error)
{
    gint store = drv_yarn_share(self->yarn, entry->storage, error);

    return store < 0 ? NULL : drv_wire_entry(entry, store);
}

void drv_remote_add(DrvRemote *self, const json_t *request, guint64 bytes, guint64 files)
{
    g_autoptr(GByteArray) item = drv_wire_print(request);
    g_autoptr(GError) error = NULL;

    if (!drv_yarn_add(self->yarn, item, bytes, files, &error))
        drv_run_stop(self->run, &error);
}

/* The root lasts longer than a file does. */
static gboolean expect_source(DrvRemote *self, const DrvEntry *source, GError **error)
{
    const DrvRun *run = self->run;

    DRV_GUARD(&self->mutex);
    return !g_hash_table_add(self->seen, source->storage) ||
           drv_yarn_expect_shared_path(self->yarn, source->storage,
                                       source->storage == run->from ? run->source_root : source->path, error);
}

typedef struct {
    DrvRemote *remote;
    json_t *members;
} Roster;

static gboolean add_member(const DrvBulkRow *member, gpointer data, GError **error)
{
    const Roster *self = data;
    json_t *json = drv_remote_entry(self->remote, &member->entry, error);

    return json && json_array_append_new(self->members, json) == 0;
}

static gboolean add_entries(DrvRemote *self, const DrvCopyRequest *request, json_t *json, GError **error)
{
    const DrvBulkRow *output = request->output;
    gboolean has_file = request->destination && request->destination->type == DRV_ENTRY_FILE;

    if (!expect_source(self, request->source, error) ||
        json_object_set_new(json, "source", drv_remote_entry(self, request->source, error)) != 0 ||
        (has_file &&
         json_object_set_new(json, "destination", drv_remote_entry(self, request->destination, error)) != 0))
        return FALSE;
    if (!output)
        return TRUE;
    json_object_set_new(json, "codec", output->codec ? json_string(output->codec->name) : json_null());
    json_object_set_new(json, "members", json_array());
    return drv_roster_each(self->run->bulk, output, add_member, &(Roster){self, json_object_get(json, "members")},
                           error);
}

static json_t *step(gboolean is_taken, gboolean is_of_contents)
{
    return is_taken ? json_string(is_of_contents ? "contents" : "bytes") : NULL;
}

/* NULL if the source's attributes cannot be read, which is for the worker to report. */
static json_t *start_request(DrvRun *run, const DrvCopyRequest *request, guint64 number)
{
    const DrvCopyHooks *hooks = &run->spec->hooks;
    gboolean keeps = request->copies && (run->attributes.keep || drv_modes_are_limited(run));
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvAttributes) wanted =
        keeps ? drv_preserve_wanted(run, request->path, request->source, request->hidden, &error) : NULL;
    g_autofree char *duplicate =
        request->copies && hooks->duplicate ? hooks->duplicate(request->path, hooks->data) : NULL;

    return error
               ? NULL
               : json_pack("{s:I, s:o, s:o*, s:o*, s:o*, s:o*, s:o*}", "number", (json_int_t)number, "path",
                           drv_json_name(request->path), "compare", step(request->compares, request->compares_contents),
                           "copy", step(request->copies, request->converts), "defer",
                           request->is_deferred ? json_true() : NULL, "attributes",
                           wanted ? drv_attributes_to_json(wanted) : NULL, "twin",
                           duplicate ? drv_json_name(duplicate) : NULL);
}

static gboolean keep(DrvRemote *self, DrvSpool *spool, guint64 number, const GByteArray *item, GError **error)
{
    guint64 key = GUINT64_TO_BE(number);

    DRV_GUARD(&self->mutex);
    return drv_spool_put(spool, &key, sizeof key, item, error);
}

static gboolean keep_large(DrvRemote *self, const DrvCopyRequest *request, const json_t *json, GError **error)
{
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    g_autoptr(GByteArray) item = g_byte_array_new();

    drv_bytes_append_text(item, text);
    drv_entry_pack(request->source, item);
    return keep(self, self->large, drv_wire_number(json, "number"), item, error);
}

gboolean drv_remote_submit(DrvRemote *self, const DrvCopyRequest *request, GBytes *memo)
{
    if (!self || self->run->deferred.releases_success_files ||
        (request->output && request->output->count > MAX_MEMBERS))
        return FALSE;
    guint64 number = ++self->requests, bytes = request->output ? request->output->bytes : request->source->size;
    g_autoptr(json_t) json = start_request(self->run, request, number);
    g_autoptr(GError) error = NULL;
    const GByteArray item = {(guint8 *)g_bytes_get_data(memo, NULL), g_bytes_get_size(memo)};

    if (!json)
        return FALSE;
    self->bytes += bytes;
    if (request->copies)
        drv_remote_note_output(self, request->path);
    gboolean is_large = !request->compares && !request->converts && !json_object_get(json, "twin") &&
                        drv_remote_may_split(self, request->source);
    if (!add_entries(self, request, json, &error) || !keep(self, self->memos, number, &item, &error) ||
        (is_large && !keep_large(self, request, json, &error)))
        drv_run_stop(self->run, &error);
    else if (!is_large)
        drv_remote_add(self, json, bytes, request->output ? request->output->count : 1);
    return TRUE;
}
