#include "yarn/driver.h"

#include "base/file.h"
#include "base/path.h"
#include "hadoop/security/token.h"
#include "storage/location/stores.h"
#include "yarn/job_archive.h"
#include "yarn/streaming_options.h"
#include "yarn/credentials.h"
#include "yarn/application.h"
#include "yarn/key_file.h"
#include "yarn/shards.h"
#include "yarn/shared_path.h"

#include <unistd.h>

#define DEFAULT_TASKS 20 /* as in DistCp */
#define MAX_SHARDS 10000
#define SHARDS_PER_DYNAMIC_TASK 4
#define MAX_SERIAL (1 << 23)

struct DrvYarnDriver {
    DrvYarnSession session;
    DrvReport *report;
    char *name;
    guint tasks, applications, next_serial;
    gboolean is_dynamic, has_lost;
    guint64 memory;

    DrvMutex mutex;
    GPtrArray *stores;    /* borrowed; the first holds the staging directory */
    json_t *shared_paths; /* by path */
    json_t *settings;
    DrvShards *shards;
};

DrvYarnDriver *drv_yarn_driver_new(const DrvYarnSpec *spec, DrvReport *report, GError **error)
{
    g_autoptr(DrvYarnDriver) self =
        DRV_NEW(DrvYarnDriver, .report = report, .name = drv_text_printable(spec->name),
                .tasks = MIN(spec->tasks ?: DEFAULT_TASKS, MAX_SHARDS), .is_dynamic = spec->is_dynamic,
                .memory = spec->memory, .next_serial = 1, .stores = g_ptr_array_new(), .shared_paths = json_object());

    if (!drv_yarn_session_open(&self->session, spec->conf, spec->queue, spec->subject, self->tasks, error))
        return NULL;
    g_ptr_array_add(self->stores, self->session.home.storage);
    return g_steal_pointer(&self);
}

void drv_yarn_driver_free(DrvYarnDriver *self)
{
    drv_yarn_session_close(&self->session);
    g_clear_pointer(&self->shards, drv_shards_free);
    g_ptr_array_unref(self->stores);
    json_decref(self->shared_paths);
    json_decref(self->settings);
    g_free(self->name);
    g_free(self);
}

guint drv_yarn_tasks(const DrvYarnDriver *self)
{
    return self->tasks;
}

gboolean drv_yarn_lost_attempts(const DrvYarnDriver *self)
{
    return self->has_lost;
}

gint drv_yarn_share(DrvYarnDriver *self, DrvStorage *storage, GError **error)
{
    guint number = 0;

    storage = storage->data_store ?: storage;
    if (*storage->url && !storage->conf) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "%s was not opened by its URL, and cannot be shared", storage->url);
        return -1;
    }
    DRV_GUARD(&self->mutex);
    if (g_ptr_array_find(self->stores, storage, &number))
        return (gint)number;
    g_ptr_array_add(self->stores, storage);
    return (gint)self->stores->len - 1;
}

void drv_yarn_share_conf(DrvYarnDriver *self, DrvConf *conf)
{
    json_decref(self->settings);
    self->settings = drv_job_credentials_pack_conf(conf);
}

gboolean drv_yarn_expect_shared_path(DrvYarnDriver *self, DrvStorage *storage, const char *path, GError **error)
{
    if (*storage->url)
        return TRUE;
    json_t *description = drv_shared_path_describe(path, error);
    if (!description)
        return drv_prefix(error, "%s: ", path);
    DRV_GUARD(&self->mutex);
    json_object_set_new(self->shared_paths, drv_json_get_text(description, "path"), description);
    return TRUE;
}

gboolean drv_yarn_add(DrvYarnDriver *self, const GByteArray *item, guint64 bytes, guint64 files, GError **error)
{
    DRV_GUARD(&self->mutex);
    self->shards = self->shards ?: drv_shards_new(error);
    return self->shards && drv_shards_add(self->shards, item, bytes, files, error);
}

static gboolean write_plan(DrvYarnDriver *self, const DrvYarnApplication *application, DrvScratch *plan,
                           const char *kind, const json_t *description, GError **error)
{
    const DrvContext *context = drv_context_current();
    g_autoptr(DrvScratch) input = drv_scratch_new(error);
    g_autoptr(json_t) job = json_pack("{s:s, s:O?, s:O, s:I, s:i, s:i, s:I, s:I, s:b}", "kind", kind, "description",
                                      description, "visible", self->shared_paths, "memory", (json_int_t)self->memory,
                                      "at_once", (int)MIN(self->tasks, application->shards->len), "serial",
                                      (int)self->next_serial, "pulse", (json_int_t)self->session.interval, "lease",
                                      (json_int_t)self->session.lease, "verbose", context && context->verbose);

    if (!input)
        return FALSE;
    self->next_serial += application->shards->len * DRV_MAX_TRIES;
    if (self->next_serial > MAX_SERIAL)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "one command can run at most %d tasks",
                        MAX_SERIAL / DRV_MAX_TRIES - 1);
    for (guint i = 0; i < application->shards->len; i++) {
        const DrvTaskFile *shard = &g_array_index(application->shards, DrvTaskFile, i);
        (void)fprintf(input, "%u %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n", i, shard->offset, shard->length);
    }
    const DrvStagingDir *staging = &application->staging;
    gboolean has_shards = drv_staging_create(staging, error) &&
                          drv_staging_save_scratch(staging, "plan", plan, error) &&
                          drv_staging_save_scratch(staging, "input", input, error);
    return (has_shards && drv_staging_save(staging, "job", &drv_yarn_job_format, job, error)) ||
           drv_prefix(error, "cannot write the plan to %s%s: ", staging->storage->url, staging->path);
}

/* Each application gets its own tokens, since YARN cancels them when it ends. */
static gboolean fill_credentials(DrvYarnDriver *self, DrvJobCredentials *credentials, GError **error)
{
    g_autofree char *renewer = drv_resource_manager_principal(self->session.manager);
    const char *own = drv_conf_get(self->session.conf, "mapreduce.job.credentials.binary");
    gboolean ok = !own || drv_tokens_load(credentials->tokens, own, error);

    credentials->has_borrowed = own != NULL;
    credentials->renewer = renewer;
    credentials->unrenewed = drv_conf_get(self->session.conf, "mapreduce.job.hdfs-servers.token-renewal.exclude");
    json_object_set(credentials->body, "settings", self->settings ?: json_null());
    for (guint i = 0; ok && i < self->stores->len; i++)
        ok = drv_job_credentials_add_store(credentials, self->stores->pdata[i], error);
    credentials->renewer = NULL;
    return ok;
}

static gboolean submit(DrvYarnDriver *self, DrvYarnApplication *application, GError **error)
{
    DrvYarnSession *session = &self->session;
    g_auto(DrvJobCredentials) credentials = {0};

    drv_job_credentials_init(&credentials, session->user, application->staging.path);
    if (!fill_credentials(self, &credentials, error))
        return FALSE;
    g_autoptr(DrvKeyPublisher) keys =
        drv_key_publisher_new(&credentials, &application->staging, session->interval, error);
    g_autofree char *archive_path =
        keys ? drv_job_archive_provide(session->home.storage, session->home.path, credentials.files, error) : NULL;
    g_auto(DrvFd) fd = archive_path ? drv_job_credentials_write(&credentials, error) : -1;
    if (fd < 0)
        return FALSE;
    g_autofree char *token_file = g_strdup_printf("/proc/%d/fd/%d", (int)getpid(), fd);
    g_autofree char *archive = drv_storage_qualify(session->home.storage, archive_path);
    g_autofree char *folder = drv_storage_qualify(session->home.storage, application->staging.path);
    g_autofree char *input = drv_path_join(folder, "input"), *output = drv_path_join(folder, "output");
    const DrvStreamingJob job = {.name = self->name,
                                 .queue = session->queue,
                                 .tag = drv_path_name(session->path),
                                 .archive = archive,
                                 .input = input,
                                 .output = output,
                                 .credentials = token_file,
                                 .keeps_tokens = credentials.has_borrowed,
                                 .at_once = self->tasks,
                                 .memory = self->memory};
    g_autoptr(GPtrArray) arguments = drv_streaming_arguments(&job, session->given, session->conf);
    return drv_yarn_application_run(application, arguments, error);
}

gboolean drv_yarn_run_job(DrvYarnDriver *self, const char *kind, const json_t *description, DrvYarnCollect collect,
                          gpointer data, GError **error)
{
    g_autoptr(DrvShards) items = g_steal_pointer(&self->shards);

    if (!items)
        return TRUE;
    guint most = MIN(self->tasks * (self->is_dynamic ? SHARDS_PER_DYNAMIC_TASK : 1), MAX_SHARDS);
    g_autoptr(DrvScratch) plan = drv_scratch_new(error);
    g_autoptr(GArray) shards = plan ? drv_shards_cut(items, most, plan, error) : NULL;
    g_autofree char *path = g_strdup_printf("%s/round-%u", self->session.path, ++self->applications);
    DrvYarnApplication application = {
        &self->session, {self->session.home.storage, path}, self->report, shards, collect, data, FALSE};

    g_clear_pointer(&items, drv_shards_free);
    gboolean ok =
        shards && write_plan(self, &application, plan, kind, description, error) && submit(self, &application, error);
    self->has_lost |= application.has_lost;
    drv_storage_remove_tree(application.staging.storage, path, NULL);
    return ok;
}
