#include "hbase/work.h"

#include "hbase/client/rpc/registry.h"
#include "hbase/files/pending.h"

static json_t *unpack(GBytes *bytes, GError **error)
{
    g_autoptr(json_t) json = drv_json_parse(bytes);

    if (json_is_object(json))
        return g_steal_pointer(&json);
    return drv_fail_null(error, DRV_ERROR_MALFORMED, "a task's item or answer is damaged");
}

typedef struct {
    DrvHbaseJob *job;
    const DrvWork *work;
    const DrvFolder *folder;
    const json_t *inputs;
    json_t *answers; /* an object for each input */
    const GPtrArray *files;
} Batch;

static gboolean run_item(guint number, gpointer data, GError **error)
{
    const Batch *self = data;
    const json_t *input = json_array_get(self->inputs, number);
    g_autoptr(GBytes) start = drv_key_unescape(drv_json_get_text(input, "start") ?: "");
    g_autoptr(GBytes) end = drv_key_unescape(drv_json_get_text(input, "end") ?: "");
    g_autoptr(GPtrArray) files = drv_files_new();
    DrvFolder folder = *self->folder;
    const DrvWorkItem item = {.index = json_object_get(input, "index") ? drv_json_count(input, "index") : number,
                              .input = input,
                              .range = {drv_slice_of_bytes(start), drv_slice_of_bytes(end)},
                              .folder = &folder,
                              .files = files,
                              .answer = json_array_get(self->answers, number)};

    folder.uploads = self->job->spare.uploads;
    return self->work->run(&item, self->work->data, error) &&
           json_object_set_new(item.answer, "files", drv_files_to_json(files)) == 0;
}

static gboolean run_here(Batch *self, guint count, GError **error)
{
    for (guint i = 0; i < count; i++)
        json_array_append_new(self->answers, json_object());
    self->job->writes_files = self->folder->lock || self->folder->leaves_pending;
    gboolean is_done = drv_hbase_job_parallel(self->job, count, self->work->extra_memory, run_item, self, error);
    self->job->writes_files = FALSE;
    return is_done;
}

static gboolean collect(GBytes *item_bytes, GBytes *result, gpointer data, GError **error)
{
    const Batch *self = data;
    g_autoptr(json_t) item = unpack(item_bytes, error), answer = item ? unpack(result, error) : NULL;
    const json_t *counters = json_object_get(answer, "counters");

#define ADD(name) self->job->name += drv_json_count(counters, #name);
    DRV_HBASE_COUNTERS(ADD)
#undef ADD
    return answer && json_array_set(self->answers, drv_json_count(item, "index"), answer) == 0;
}

static gboolean run_on_yarn(Batch *self, GError **error)
{
    DrvHbaseJob *job = self->job;
    const DrvFolder *folder = self->folder;
    gint store = drv_yarn_share(job->yarn, folder->storage, error);

    if (store < 0 || !drv_yarn_expect_shared_path(job->yarn, folder->storage, folder->path, error))
        return FALSE;
    drv_yarn_share_conf(job->yarn, job->conf);
    g_autofree char *bandwidth = g_base64_encode((const guint8 *)&job->rate.limit, sizeof job->rate.limit);
    json_object_set_new(self->work->description, "job",
                        json_pack("{s:i, s:o, s:o, s:s, s:I, s:s}", "store", store, "group",
                                  drv_json_name(folder->group), "path", drv_json_name(folder->path), "cluster",
                                  job->cluster_id, "workers", (json_int_t)job->workers, "bandwidth", bandwidth));
    for (gsize i = 0; i < self->work->count; i++) {
        json_t *item = json_array_get(self->inputs, i);
        json_object_set_new(item, "index", json_integer((json_int_t)i));
        json_array_append_new(self->answers, json_null());
        g_autoptr(GByteArray) bytes = drv_json_print(item);
        if (!drv_yarn_add(job->yarn, bytes, drv_json_count(item, "size"), 1, error))
            return FALSE;
    }
    job->report->files_total += self->work->count;
    job->report->is_listed = TRUE;
    gboolean ok = drv_yarn_run_job(job->yarn, self->work->task, self->work->description, collect, self, error);
    job->report->bytes_total = MAX(job->report->bytes_total, job->report->bytes_done);
    if (!ok && folder->lock) {
        DRV_GRACE_SCOPE();
        drv_folder_remove_pending(folder, NULL);
    }
    return ok;
}

static gboolean publish(guint index, gpointer data, GError **error)
{
    const Batch *self = data;
    DrvFile *file = self->files->pdata[index];

    return drv_file_publish_pending(self->folder, file, error) ||
           drv_folder_prefix_error(self->folder, file->name, error);
}

json_t *drv_work_run(DrvHbaseJob *job, const DrvWork *work, const DrvFolder *folder, GPtrArray *files, GError **error)
{
    g_autoptr(json_t) answers = json_array();
    Batch self = {job, work, folder, work->inputs, answers, files};

    if (job->yarn ? !run_on_yarn(&self, error) : !run_here(&self, work->count, error))
        return NULL;
    for (guint i = 0; files && i < work->count; i++) {
        GPtrArray *listed = drv_files_from_json(json_object_get(json_array_get(answers, i), "files"));
        if (!listed)
            return drv_fail_null(error, DRV_ERROR_MALFORMED, "a task's list of files is not valid");
        g_ptr_array_extend_and_steal(files, listed);
    }
    if (!job->yarn || !files)
        return g_steal_pointer(&answers);
    /* What the attempts that do not count have left goes afterwards, since it has names of the same kind. */
    gboolean is_done = drv_hbase_job_parallel(job, files->len, 0, publish, &self, error) &&
                       (!drv_yarn_lost_attempts(job->yarn) || drv_folder_remove_pending(folder, error));
    return is_done ? g_steal_pointer(&answers) : NULL;
}

gboolean drv_hbase_shard_begin(DrvHbaseShard *self, DrvTask *task, GError **error)
{
    const DrvTaskFacts *facts = drv_task_facts(task);
    const json_t *common = json_object_get(facts->description, "job");
    g_autoptr(GBytes) bandwidth = drv_base64_decode(drv_json_get_text(common, "bandwidth") ?: "");
    DrvHbaseJob *job = &self->job;

    self->task = task;
    self->description = facts->description;
    job->report = facts->report;
    job->memory = facts->memory;
    job->workers = drv_json_count(common, "workers");
    if (bandwidth && g_bytes_get_size(bandwidth) == sizeof job->rate.limit)
        job->rate.limit = drv_bandwidth_share(g_bytes_get_data(bandwidth, NULL), facts->at_once);
    job->conf = drv_task_conf(task);
    self->folder = (DrvFolder){.storage = drv_task_storage(task, drv_json_count(common, "store"), error),
                               .path = drv_json_get_name(common, "path"),
                               .leaves_pending = TRUE,
                               .group = drv_json_get_name(common, "group")};
    job->hbase = self->folder.storage ? drv_hbase_new(job->conf, error) : NULL;
    job->cluster_id = job->hbase ? drv_hbase_cluster_id(job->hbase, error) : NULL;
    if (job->hbase && job->hbase->login.token && job->hbase->zookeeper && drv_error_is(*error, DRV_ERROR_DENIED))
        drv_error_set_hint(error, "a task has no ticket for ZooKeeper; set hbase.client.registry.impl to "
                                  "RpcConnectionRegistry and hbase.client.bootstrap.servers");
    return job->cluster_id &&

           (g_strcmp0(job->cluster_id, drv_json_get_text(common, "cluster")) == 0 ||
            drv_fail(error, DRV_ERROR_FAILED, "from this node, the configuration leads to another HBase"));
}

void drv_hbase_shard_clear(DrvHbaseShard *self)
{
    drv_hbase_job_end(&self->job);
    g_free((char *)self->folder.path);
    g_free((char *)self->folder.group);
}

static gboolean take_item(G_GNUC_UNUSED guint64 number, GBytes *item, gpointer inputs, GError **error)
{
    return json_array_append_new(inputs, unpack(item, error)) == 0;
}

gboolean drv_hbase_shard_work(DrvHbaseShard *self, const DrvWork *work, GError **error)
{
    g_autoptr(json_t) items = json_array(), answers = json_array(), counters = json_object();
    Batch batch = {&self->job, work, &self->folder, items, answers, NULL};
    gboolean ok = drv_task_each(self->task, take_item, items, error) && run_here(&batch, json_array_size(items), error);

#define PUT(name)                                                                                                      \
    json_object_set_new(counters, #name, json_integer((json_int_t)self->job.name));                                    \
    drv_task_count(#name, self->job.name);
    DRV_HBASE_COUNTERS(PUT)
#undef PUT
    json_object_set(json_array_get(answers, 0), "counters", counters); /* the whole shard's */
    for (gsize i = 0; ok && i < json_array_size(answers); i++) {
        g_autoptr(GByteArray) bytes = drv_json_print(json_array_get(answers, i));
        ok = drv_task_answer(self->task, i, bytes, error);
    }
    return ok;
}

json_t *drv_range_to_json(DrvKeyRange range)
{
    g_autofree char *start = drv_key_escape(range.start), *end = drv_key_escape(range.end);

    return json_pack("{s:s, s:s}", "start", start, "end", end);
}

json_t *drv_part_format_to_json(const DrvPartFormat *format)
{
    return json_pack("{s:i, s:s?, s:I, s:I, s:b}", "layout", format->layout, "codec",
                     format->codec ? format->codec->name : NULL, "file_size", (json_int_t)format->file_size,
                     "record_cells", (json_int_t)format->record_cells, "drops_tags", format->drops_tags);
}

DrvPartFormat drv_part_format_of_json(const json_t *json)
{
    const char *codec = drv_json_get_text(json, "codec");

    return (DrvPartFormat){drv_json_count(json, "layout"), codec ? drv_codec_by_name(codec) : NULL,
                           drv_json_count(json, "file_size"), drv_json_count(json, "record_cells"),
                           drv_json_get_flag(json, "drops_tags")};
}
