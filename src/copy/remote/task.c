#include "copy/remote/task.h"

#include "base/file.h"
#include "base/path.h"
#include "copy/commit/committer.h"
#include "copy/execute/transfer.h"
#include "copy/execute/part_copy.h"
#include "copy/findings.h"
#include "copy/remote/wire.h"

typedef struct {
    DrvRun *run;
    const json_t *json;
    char *path;
    DrvEntry *source, *destination;
    DrvMemberFile members;
    DrvAction action; /* borrows from those */
} Request;

static void request_clear(Request *self)
{
    g_free(self->path);
    g_free(self->source);
    g_free(self->destination);
    drv_fd_close(self->members.file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static gboolean read_origin(Request *self, DrvFileOrigin *origin, GError **error)
{
    const json_t *members = json_object_get(self->json, "members");
    const char *codec = drv_json_get_text(self->json, "codec");

    origin->conversion = members ? DRV_JOINED : json_object_get(self->json, "codec") ? DRV_RECODED : DRV_AS_IS;
    origin->codec = codec ? drv_codec_by_name(codec) : NULL;
    for (gsize i = 0; i < json_array_size(members); i++) {
        g_autoptr(DrvEntry) entry = drv_wire_read_entry(json_array_get(members, i), self->run->task, error);
        if (!entry || !drv_members_add(&origin->members, &self->members, entry->name, entry, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_request(Request *self, GError **error)
{
    const json_t *destination = json_object_get(self->json, "destination");

    self->path = drv_json_get_name(self->json, "path");
    if (!self->path || !drv_path_is_relative(self->path) || (drv_json_get_flag(self->json, "compare") && !destination))
        return drv_fail(error, DRV_ERROR_MALFORMED, "a request is damaged");
    self->source = drv_wire_read_entry(json_object_get(self->json, "source"), self->run->task, error);
    self->destination = self->source && destination ? drv_wire_read_entry(destination, self->run->task, error) : NULL;
    self->action = drv_action_new(DRV_ACTION_FILE, self->path, self->source, self->destination);
    return !*error && read_origin(self, &self->action.origin, error);
}

static gboolean is_replaced(const DrvEntry *listed)
{
    g_autoptr(DrvEntry) now = listed ? drv_storage_stat(listed->storage, listed->path, NULL) : NULL;

    return now && !drv_entry_is_same(now, listed);
}

/* A file that another attempt has replaced was one that needed a copy. */
static gboolean compare(Request *self, DrvComparison *found, GError **error)
{
    gboolean ok = drv_compare(self->run, &self->action, found, error);
    gboolean is_in_question = !ok || drv_task_facts(self->run->task)->is_retry;

    if (!is_in_question || !drv_json_get_flag(self->json, "copy") || !is_replaced(self->destination))
        return ok;
    g_clear_error(error);
    found->difference = DRV_OTHER_MTIME;
    return TRUE;
}

static gboolean copy(Request *self, DrvPublication *publication, GError **error)
{
    const DrvAttributes wanted = drv_wire_attributes(self->json);
    g_autofree char *duplicate = drv_json_get_name(self->json, "twin");
    gboolean may_be_done = drv_task_facts(self->run->task)->is_retry && !publication->line;

    return drv_transfer_bytes(self->run,
                              &(DrvTransferOrder){&self->action, &wanted, duplicate, .may_be_done = may_be_done},
                              publication, error);
}

static json_t *do_whole(Request *self, GError **error)
{
    DrvReport *report = self->run->report;
    g_autofree char *line = NULL;
    DrvPublication publication = {.line = drv_json_get_flag(self->json, "defer") ? &line : NULL};
    DrvCopyResult task_result = {.has_comparison = json_object_get(self->json, "compare") != NULL};

    task_result.has_copy = (!task_result.has_comparison || (compare(self, &task_result.comparison, error) &&
                                                            task_result.comparison.difference != DRV_SAME)) &&
                           json_object_get(self->json, "copy");
    if (task_result.has_copy)
        copy(self, &publication, error);
    if (drv_run_compares(self->run))
        report->bytes_done += drv_action_bytes(&self->action);
    report->files_done += drv_action_count(&self->action);
    task_result.error = *error;
    task_result.size = publication.size;
    task_result.is_open = publication.is_open;
    task_result.is_doubtful = publication.is_doubtful;
    task_result.has_crc = publication.has_crc;
    task_result.crc = publication.crc;
    task_result.line = line;
    return drv_copy_result_to_json(&task_result);
}

static DrvWriter *join(const Request *self, const json_t *range, GError **error)
{
    DrvRun *run = self->run;
    g_autofree char *path = drv_run_destination(run, self->path),
                    *own_name = drv_recovery_temp_name(drv_committer_recovery(run));
    g_autofree char *name = drv_json_get_name(range, "temp_name"), *token = drv_json_get_name(range, "token");
    const DrvHandle handle = {name, token, self->source->size, drv_json_get_number(range, "size")};
    const DrvWriteSpec spec = {.path = path,
                               .temp_name = own_name,
                               .size = handle.size,
                               .attributes = drv_wire_attributes(self->json),
                               .buffer_limit = run->io.buffer_memory / 2,
                               .durable = run->spec->write.durable};
    DrvWriter *writer = drv_storage_join(run->to, &spec, &handle, error);

    if (writer)
        writer->overhead = MAX(writer->overhead, (gsize)drv_json_get_number(range, "overhead"));
    return writer;
}

/* The driver copies a part that has no token itself, and so meets and reports the cause. */
static json_t *do_parts(const Request *self, const json_t *range, GError **error)
{
    g_autoptr(DrvReader) reader = drv_storage_open(self->source->storage, self->source, error);
    gboolean is_as_split = reader && !reader->being_written && drv_entry_is_same(reader->entry, self->source);
    g_autoptr(DrvWriter) writer = is_as_split ? join(self, range, error) : NULL;
    DrvPartCopy part_copy = {&self->run->io, reader, writer, .first = drv_json_get_number(range, "first"),
                             .count = drv_json_get_number(range, "count")};
    json_t *parts = json_array();

    if (writer && (guint64)part_copy.first + part_copy.count <= writer->part_count)
        drv_part_copy_run(&part_copy, error);
    for (guint i = part_copy.first; i < part_copy.first + part_copy.count; i++) {
        gboolean is_written = writer && i < writer->part_count && writer->parts[i].finished;
        g_autofree char *token = is_written ? drv_writer_part_token(writer, i) : NULL;
        json_array_append_new(parts, json_pack("{s:o, s:I}", "token", drv_json_name(token), "crc32c",
                                               (json_int_t)(is_written ? writer->parts[i].crc : 0)));
    }
    if (*error)
        drv_debug("leaving parts of %s to the driver: %s", self->source->path, (*error)->message);
    return json_pack("{s:o, s:b}", "parts", parts, "unverified", reader && reader->unverified);
}

static gboolean answer(Request *self, guint64 number, GError **error)
{
    const json_t *range = json_object_get(self->json, "parts");
    const DrvRecovery *recovery = drv_committer_recovery(self->run);
    g_autoptr(GError) failure = NULL;
    g_autoptr(json_t) json = range ? do_parts(self, range, &failure) : do_whole(self, &failure);

    if (drv_error_is(failure, DRV_ERROR_UNREACHABLE) || drv_error_is(failure, DRV_ERROR_CANCELLED)) {
        g_prefix_error(&failure, "at %s%s: ", self->source->storage->url, self->source->path);
        return drv_propagate(error, &failure);
    }
    if (recovery && (failure || drv_recovery_has_remains(recovery)))
        json_object_set_new(json, "remains", json_true());
    g_autoptr(GByteArray) result = drv_json_print(json);
    return drv_task_answer(self->run->task, number, result, error);
}

typedef struct {
    guint64 number; /* in its shard */
    const char *json;
} Item;

static const DrvField item_fields[] = {DRV_FIELD(Item, number), DRV_FIELD(Item, json), {0}};

static void work(GBytes *packed, gpointer run)
{
    Item item;

    drv_record_unpack(item_fields, packed, &item);
    g_autoptr(json_t) json = json_loads(item.json, 0, NULL);
    g_auto(Request) request = {run, json, .members.file = -1};
    g_autoptr(GError) error = NULL;
    if (!read_request(&request, &error) || !answer(&request, item.number, &error))
        drv_run_stop(run, &error);
}

static gboolean push(guint64 number, GBytes *request, gpointer pool, GError **error)
{
    g_autofree char *json = g_strndup(g_bytes_get_data(request, NULL) ?: "", g_bytes_get_size(request));

    drv_pool_push_record(pool, NULL, item_fields, &(Item){number, json});
    return drv_proceed(error);
}

gboolean drv_copy_run_task(DrvTask *task, GError **error)
{
    DrvCopySpec spec;
    g_autoptr(GError) local = NULL;

    if (!drv_wire_read_spec(task, &spec, error))
        return FALSE;
    g_auto(DrvRun) run = {.spec = &spec, .report = drv_task_facts(task)->report, .task = task};
    drv_run_init(&run, NULL, NULL, work);
    if (!drv_wire_read_job(task, &run, &local) || !drv_task_each(task, push, run.workers, &local))
        drv_run_stop(&run, &local);
    if (!drv_pool_wait(run.workers, &local))
        drv_run_stop(&run, &local);
    return drv_findings_end(&run, error);
}
