#include "copy/remote/task.h"

#include "base/file.h"
#include "base/path.h"
#include "copy/plan/bulk/private.h"
#include "copy/execute/part_copy.h"
#include "copy/limits.h"
#include "copy/remote/wire.h"

typedef struct {
    DrvRun run;
    DrvBulkSpec bulk;
} Shift;

typedef struct {
    Shift *shift;
    const json_t *json;
    char *path;
    DrvEntry *source, *destination;
    DrvBulk bulk; /* with the output's members as its roster */
    DrvBulkRow output;
} Request;

static void request_clear(Request *self)
{
    g_free(self->path);
    g_free(self->source);
    g_free(self->destination);
    drv_fd_close(self->bulk.roster);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static gboolean read_members(Request *self, GError **error)
{
    const json_t *members = json_object_get(self->json, "members");
    const char *codec = drv_json_get_text(self->json, "codec");

    self->output = (DrvBulkRow){.path = self->path, .codec = codec ? drv_codec_by_name(codec) : NULL};
    if (self->destination)
        self->output.entry = *self->destination;
    for (gsize i = 0; i < json_array_size(members); i++) {
        g_autoptr(DrvEntry) entry = drv_wire_read_entry(json_array_get(members, i), self->shift->run.task, error);
        if (!entry || !drv_roster_add(&self->bulk, &self->output,
                                      &(DrvBulkRow){.path = entry->name, .has_entry = TRUE, .entry = *entry}, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_request(Request *self, GError **error)
{
    const json_t *destination = json_object_get(self->json, "destination");
    DrvTask *task = self->shift->run.task;

    self->path = drv_json_get_name(self->json, "path");
    if (!self->path || !drv_path_is_relative(self->path) || (json_object_get(self->json, "compare") && !destination))
        return drv_fail(error, DRV_ERROR_MALFORMED, "an errand is damaged");
    self->source = drv_wire_read_entry(json_object_get(self->json, "source"), task, error);
    self->destination = self->source && destination ? drv_wire_read_entry(destination, task, error) : NULL;
    return !*error && read_members(self, error);
}

static gboolean is_of_contents(const Request *self, const char *step)
{
    return g_strcmp0(drv_json_get_text(self->json, step), "contents") == 0;
}

static gboolean is_replaced(const DrvEntry *listed)
{
    g_autoptr(DrvEntry) now = drv_storage_stat(listed->storage, listed->path, NULL);

    return now && !drv_entry_is_same(now, listed);
}

/* A file that another attempt has replaced was one that needed a copy. */
static gboolean compare(Request *self, DrvComparison *found, GError **error)
{
    gboolean ok = is_of_contents(self, "compare")
                      ? drv_bulk_compare(&self->bulk, &self->output, &found->difference, error)
                      : drv_compare(&self->shift->run, self->source, self->destination, found, error);

    if ((ok && !drv_task_facts(self->shift->run.task)->is_retry) || !json_object_get(self->json, "copy") ||
        !self->destination || !is_replaced(self->destination))
        return ok;
    g_clear_error(error);
    found->difference = DRV_OTHER_MTIME;
    return TRUE;
}

static gboolean copy(Request *self, DrvPublication *publication, GError **error)
{
    const DrvAttributes wanted = drv_wire_attributes(self->json);
    g_autofree char *duplicate = drv_json_get_name(self->json, "twin");
    gboolean may_be_done = drv_task_facts(self->shift->run.task)->is_retry && !publication->line;
    const DrvTransferOrder order = {self->path, self->source, self->destination,
                                    &wanted,    duplicate,    .may_be_done = may_be_done};

    return is_of_contents(self, "copy")
               ? drv_bulk_convert(&self->bulk, &self->output, wanted.mode_limit, publication, error)
               : drv_transfer_bytes(&self->shift->run, &order, publication, error);
}

static json_t *do_whole(Request *self, GError **error)
{
    DrvReport *report = self->shift->run.report;
    g_autofree char *line = NULL;
    DrvPublication publication = {.line = drv_wire_flag(self->json, "defer") ? &line : NULL};
    DrvCopyResult task_result = {.has_comparison = json_object_get(self->json, "compare") != NULL};

    task_result.has_copy = (!task_result.has_comparison || (compare(self, &task_result.comparison, error) &&
                                                            task_result.comparison.difference != DRV_SAME)) &&
                           json_object_get(self->json, "copy");
    if (task_result.has_copy)
        copy(self, &publication, error);
    if (self->shift->run.spec->mode >= DRV_MODE_COMPARE)
        report->bytes_done += self->output.count ? self->output.bytes : self->source->size;
    report->files_done += MAX(self->output.count, 1);
    task_result.error = *error;
    task_result.size = publication.size;
    task_result.is_open = publication.is_open;
    task_result.is_doubtful = publication.is_doubtful;
    task_result.line = line;
    return drv_copy_result_to_json(&task_result);
}

static DrvWriter *join(const Request *self, const json_t *range, GError **error)
{
    DrvRun *run = &self->shift->run;
    g_autofree char *path = drv_run_destination(run, self->path),
                    *own_name = drv_recovery_temp_name(run->commit.recovery);
    g_autofree char *name = drv_json_get_name(range, "temp_name"), *token = drv_json_get_name(range, "token");
    const DrvHandle handle = {name, token, self->source->size, drv_wire_number(range, "size")};
    const DrvWriteSpec spec = {.path = path,
                               .temp_name = own_name,
                               .size = handle.size,
                               .attributes = drv_wire_attributes(self->json),
                               .buffer_limit = run->io.buffer_memory / 2,
                               .durable = run->spec->write.durable};
    DrvWriter *writer = drv_storage_join(run->to, &spec, &handle, error);

    if (writer)
        writer->overhead = MAX(writer->overhead, drv_wire_number(range, "overhead"));
    return writer;
}

/* The driver copies a part that has no token itself, and so meets and reports the cause. */
static json_t *do_parts(const Request *self, const json_t *range, GError **error)
{
    g_autoptr(DrvReader) reader = drv_storage_open(self->source->storage, self->source, error);
    gboolean is_as_lent = reader && !reader->being_written && drv_entry_is_same(reader->entry, self->source);
    g_autoptr(DrvWriter) writer = is_as_lent ? join(self, range, error) : NULL;
    DrvPartCopy part_copy = {&self->shift->run, reader, writer, .first = drv_wire_number(range, "first"),
                             .count = drv_wire_number(range, "count")};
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
    const DrvRecovery *recovery = self->shift->run.commit.recovery;
    g_autoptr(GError) failure = NULL;
    g_autoptr(json_t) json = range ? do_parts(self, range, &failure) : do_whole(self, &failure);

    if (drv_error_is(failure, DRV_ERROR_UNREACHABLE) || drv_error_is(failure, DRV_ERROR_CANCELLED)) {
        g_prefix_error(&failure, "at %s%s: ", self->source->storage->url, self->source->path);
        return drv_propagate(error, &failure);
    }
    if (recovery && (failure || drv_recovery_has_remains(recovery)))
        json_object_set_new(json, "remains", json_true());
    g_autoptr(GByteArray) result = drv_wire_print(json);
    return drv_task_answer(self->shift->run.task, number, result, error);
}

/* The item is the request's number in its shard, and then its JSON. */
static void work(GBytes *item, gpointer data)
{
    Shift *shift = data;
    const char *bytes = g_bytes_get_data(item, NULL);
    guint64 number = 0;
    g_autoptr(json_t) json = json_loadb(bytes + sizeof number, g_bytes_get_size(item) - sizeof number, 0, NULL);
    g_auto(Request) request = {shift, json, .bulk = {.run = &shift->run, .spec = &shift->bulk, .roster = -1}};
    g_autoptr(GError) error = NULL;

    memcpy(&number, bytes, sizeof number);
    if (!read_request(&request, &error) || !answer(&request, number, &error))
        drv_run_stop(&shift->run, &error);
}

static gboolean push(guint64 number, GBytes *request, gpointer pool, GError **error)
{
    g_autoptr(GByteArray) item = g_byte_array_append(g_byte_array_new(), (const guint8 *)&number, sizeof number);
    g_autofree char *key = g_strdup_printf("%016" G_GINT64_MODIFIER "x", number);

    drv_pool_push(pool, key, g_byte_array_append(item, g_bytes_get_data(request, NULL), g_bytes_get_size(request)));
    return drv_proceed(error);
}

static gboolean work_through(Shift *self, GError **error)
{
    DrvRun *run = &self->run;
    const DrvLimits limits = drv_limits_of(run->spec);
    g_autoptr(DrvBudget) budget = drv_budget_new(limits.buffers);
    g_autoptr(DrvPool) workers = run->workers = run->listers = drv_pool_new("copy", limits.workers, work, self);

    run->io.budget = budget;
    run->io.buffer_memory = limits.buffers;
    return drv_task_each(run->task, push, workers, error) && drv_pool_wait(workers, error) &&
           (!run->fatal || drv_propagate(error, &run->fatal));
}

gboolean drv_copy_run_task(DrvTask *task, GError **error)
{
    DrvCopySpec spec;
    Shift self = {.run = {.spec = &spec, .report = drv_task_facts(task)->report, .task = task}};
    gboolean ok = drv_wire_read_job(task, &self.run, &spec, &self.bulk, error) && work_through(&self, error);

    g_clear_pointer(&self.run.commit.recovery, drv_recovery_free_for_task);
    g_clear_error(&self.run.fatal);
    g_free(self.run.destination_root);
    return ok;
}
