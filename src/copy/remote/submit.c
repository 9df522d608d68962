/* Requests, from the workers to the YARN job. */
#include "copy/remote/private.h"

#include "copy/attributes/modes.h"
#include "copy/attributes/preserve.h"
#include "copy/execute/success.h"
#include "copy/findings.h"
#include "copy/remote/wire.h"

#define MAX_MEMBERS 20000 /* a request is in memory as a whole */

json_t *drv_remote_entry(DrvRemote *self, const DrvEntry *entry, GError **error)
{
    gint store = drv_yarn_share(self->yarn, entry->storage, error);

    return store < 0 ? NULL : drv_wire_entry(entry, store);
}

void drv_remote_add(DrvRemote *self, const json_t *request, guint64 bytes, guint64 files)
{
    g_autoptr(GByteArray) item = drv_json_print(request);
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
           drv_yarn_expect_shared_path(
               self->yarn, source->storage,
               source->storage == run->from && !run->from->data_store ? run->source_root : source->path, error);
}

typedef struct {
    DrvRemote *remote;
    json_t *members;
} Members;

static gboolean add_member(G_GNUC_UNUSED const char *path, const DrvEntry *member, gpointer data, GError **error)
{
    const Members *self = data;
    json_t *json = drv_remote_entry(self->remote, member, error);

    return json && json_array_append_new(self->members, json) == 0;
}

static gboolean add_entries(DrvRemote *self, const DrvAction *action, json_t *json, GError **error)
{
    gboolean has_file = action->has_destination && action->destination.type == DRV_ENTRY_FILE;

    if (!expect_source(self, &action->source, error) ||
        json_object_set_new(json, "source", drv_remote_entry(self, &action->source, error)) != 0)
        return FALSE;
    if (has_file && json_object_set_new(json, "destination", drv_remote_entry(self, &action->destination, error)) != 0)
        return FALSE;
    if (action->origin.conversion == DRV_AS_IS)
        return TRUE;
    json_object_set_new(json, "codec", action->origin.codec ? json_string(action->origin.codec->name) : json_null());
    if (action->origin.conversion != DRV_JOINED)
        return TRUE;
    json_object_set_new(json, "members", json_array());
    return drv_action_each_source(action, add_member, &(Members){self, json_object_get(json, "members")}, error);
}

static json_t *flag(gboolean is_set)
{
    return is_set ? json_true() : NULL;
}

/* NULL if the source's attributes cannot be read, which is for the worker to report. */
static json_t *start_request(DrvRun *run, const DrvCopyRequest *request, guint64 number)
{
    const DrvCopyHooks *hooks = &run->spec->hooks;
    gboolean keeps = request->copies && (run->keep || drv_modes_are_limited(run));
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvAttributes) wanted = keeps ? drv_preserve_wanted(run, request->action, &error) : NULL;
    g_autofree char *duplicate =
        request->copies && hooks->duplicate ? hooks->duplicate(request->action->path, hooks->data) : NULL;

    return error ? NULL
                 : json_pack("{s:I, s:o, s:o*, s:o*, s:o*, s:o*, s:o*}", "number", (json_int_t)number, "path",
                             drv_json_name(request->action->path), "compare", flag(request->compares), "copy",
                             flag(request->copies), "defer", flag(request->is_deferred), "attributes",
                             wanted ? drv_attributes_to_json(wanted) : NULL, "twin",
                             duplicate ? drv_json_name(duplicate) : NULL);
}

/* The request's number, or 0 after a failure. */
static guint64 keep_action(DrvRemote *self, GBytes *item, GError **error)
{
    DRV_GUARD(&self->mutex);
    const DrvActionHead head = {self->actions_length + sizeof head, g_bytes_get_size(item)};

    self->actions = self->actions ?: drv_scratch_new(error);
    self->actions_length = head.number + head.length;
    if (!self->actions || !drv_scratch_write((const guint8 *)&head, sizeof head, self->actions, error))
        return 0;
    return drv_scratch_write(g_bytes_get_data(item, NULL), head.length, self->actions, error) ? head.number : 0;
}

gboolean drv_remote_submit(DrvRemote *self, const DrvCopyRequest *request, GBytes *item)
{
    const DrvAction *action = request->action;

    if (drv_success_is_releasing(self->run) || drv_action_count(action) > MAX_MEMBERS)
        return FALSE;
    g_autoptr(GError) error = NULL;
    guint64 number = keep_action(self, item, &error), key = GUINT64_TO_BE(number);
    g_autoptr(json_t) json = start_request(self->run, request, number);

    if (!json)
        return FALSE;
    self->requests++;
    self->bytes += drv_action_bytes(action);
    if (request->copies)
        drv_remote_note_output(self, action->path);
    gboolean is_plain_copy =
        !request->compares && action->origin.conversion == DRV_AS_IS && !json_object_get(json, "twin");
    if (error || !add_entries(self, action, json, &error)) {
        drv_run_stop(self->run, &error);
    } else if (is_plain_copy && drv_remote_may_split(self, &action->source)) {
        g_autoptr(GByteArray) text = drv_json_print(json);
        if (!drv_spool_put(self->large, &key, sizeof key, text, &error))
            drv_run_stop(self->run, &error);
    } else {
        drv_remote_add(self, json, drv_action_bytes(action), drv_action_count(action));
    }
    return TRUE;
}
