#include "yarn/farm.h"

#include "base/file.h"
#include "base/path.h"
#include "hadoop/security/token.h"
#include "storage/location/stores.h"
#include "yarn/bundle.h"
#include "yarn/options.h"
#include "yarn/pass.h"
#include "yarn/round.h"
#include "yarn/shards.h"
#include "yarn/visible.h"

#include <unistd.h>

#define DEFAULT_TASKS 20 /* as in DistCp */
#define MAX_SHARDS 10000
#define SHARDS_PER_DYNAMIC_TASK 4
#define MAX_SERIAL (1 << 23)

struct DrvFarm {
    DrvFooting footing;
    DrvReport *report;
    char *name;
    guint tasks, rounds, next_serial;
    gboolean is_dynamic, has_lost;
    guint64 memory;

    DrvMutex mutex;
    GPtrArray *stores; /* borrowed; the first holds the stage */
    json_t *visible;   /* by path */
    json_t *settings;
    DrvShards *shards;
};

DrvFarm *drv_farm_new(const DrvFarmSpec *spec, DrvReport *report, GError **error)
{
    g_autoptr(DrvFarm) self = g_new0(DrvFarm, 1);

    self->report = report;
    self->name = drv_text_printable(spec->name);
    self->tasks = MIN(spec->tasks ?: DEFAULT_TASKS, MAX_SHARDS);
    self->is_dynamic = spec->is_dynamic;
    self->memory = spec->memory;
    self->next_serial = 1;
    self->stores = g_ptr_array_new();
    self->visible = json_object();
    if (!drv_footing_open(&self->footing, spec->conf, spec->queue, spec->subject, self->tasks, error))
        return NULL;
    g_ptr_array_add(self->stores, self->footing.home.storage);
    return g_steal_pointer(&self);
}

void drv_farm_free(DrvFarm *self)
{
    drv_footing_close(&self->footing);
    g_clear_pointer(&self->shards, drv_shards_free);
    g_ptr_array_unref(self->stores);
    json_decref(self->visible);
    json_decref(self->settings);
    g_free(self->name);
    g_free(self);
}

guint drv_farm_tasks(const DrvFarm *self)
{
    return self->tasks;
}

gboolean drv_farm_lost_attempts(const DrvFarm *self)
{
    return self->has_lost;
}

gint drv_farm_share(DrvFarm *self, DrvStorage *storage, GError **error)
{
    guint number = 0;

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

void drv_farm_share_conf(DrvFarm *self, DrvConf *conf)
{
    json_decref(self->settings);
    self->settings = drv_pass_pack_conf(conf);
}

gboolean drv_farm_expect_visible(DrvFarm *self, DrvStorage *storage, const char *path, GError **error)
{
    if (*storage->url)
        return TRUE;
    json_t *description = drv_visible_describe(path, error);
    if (!description)
        return drv_prefix(error, "%s: ", path);
    DRV_GUARD(&self->mutex);
    json_object_set_new(self->visible, drv_json_get_text(description, "path"), description);
    return TRUE;
}

gboolean drv_farm_add(DrvFarm *self, const GByteArray *item, guint64 bytes, guint64 files, GError **error)
{
    DRV_GUARD(&self->mutex);
    self->shards = self->shards ?: drv_shards_new(error);
    return self->shards && drv_shards_add(self->shards, item, bytes, files, error);
}

static gboolean save_scratch(const DrvStage *stage, const char *name, DrvScratch *contents, GError **error)
{
    g_autofree char *path = drv_path_join(stage->path, name);

    return drv_storage_save_scratch(stage->storage, &(DrvWriteSpec){.path = path}, contents, error);
}

static gboolean set_stage(DrvFarm *self, const DrvRound *round, DrvScratch *plan, const char *kind,
                          const json_t *description, GError **error)
{
    const DrvContext *context = drv_context_current();
    g_autoptr(DrvScratch) input = drv_scratch_new(error);
    g_autoptr(json_t) job = json_pack("{s:s, s:O?, s:O, s:I, s:i, s:i, s:I, s:I, s:b}", "kind", kind, "description",
                                      description, "visible", self->visible, "memory", (json_int_t)self->memory,
                                      "at_once", (int)MIN(self->tasks, round->shards->len), "serial",
                                      (int)self->next_serial, "pulse", (json_int_t)self->footing.pulse, "lease",
                                      (json_int_t)self->footing.lease, "verbose", context && context->verbose);

    self->next_serial += round->shards->len * DRV_MAX_TRIES;
    if (input && self->next_serial > MAX_SERIAL)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "one command can run at most %d tasks",
                        MAX_SERIAL / DRV_MAX_TRIES - 1);
    for (guint i = 0; input && i < round->shards->len; i++) {
        const DrvRecords *shard = &g_array_index(round->shards, DrvRecords, i);
        (void)fprintf(input, "%u %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n", i, shard->offset, shard->length);
    }
    return (input && drv_stage_create(&round->stage, error) && save_scratch(&round->stage, "plan", plan, error) &&
            save_scratch(&round->stage, "input", input, error) &&
            drv_stage_save(&round->stage, "job", &drv_round_format, job, error)) ||
           drv_prefix(error, "cannot write the plan to %s%s: ", round->stage.storage->url, round->stage.path);
}

/* Each round gets its own tokens, since YARN cancels them when an application ends. */
static gboolean fill_pass(DrvFarm *self, DrvPass *pass, GError **error)
{
    g_autofree char *renewer = drv_manager_principal(self->footing.manager);
    const char *own = drv_conf_get(self->footing.conf, "mapreduce.job.credentials.binary");
    gboolean ok = !own || drv_tokens_load(pass->tokens, own, error);

    pass->has_borrowed = own != NULL;
    pass->renewer = renewer;
    pass->unrenewed = drv_conf_get(self->footing.conf, "mapreduce.job.hdfs-servers.token-renewal.exclude");
    json_object_set(pass->body, "settings", self->settings ?: json_null());
    for (guint i = 0; ok && i < self->stores->len; i++)
        ok = drv_pass_add_store(pass, self->stores->pdata[i], error);
    pass->renewer = NULL;
    return ok;
}

static gboolean submit(DrvFarm *self, DrvRound *round, GError **error)
{
    DrvFooting *footing = &self->footing;
    g_auto(DrvPass) pass = {0};

    drv_pass_init(&pass, footing->user, round->stage.path);
    g_autofree char *bundle = fill_pass(self, &pass, error)
                                  ? drv_bundle_provide(footing->home.storage, footing->home.path, pass.files, error)
                                  : NULL;
    g_auto(DrvFd) fd = bundle ? drv_pass_write(&pass, error) : -1;
    if (fd < 0)
        return FALSE;
    g_autofree char *credentials = g_strdup_printf("/proc/%d/fd/%d", (int)getpid(), fd);
    g_autofree char *archive = drv_storage_qualify(footing->home.storage, bundle);
    g_autofree char *folder = drv_storage_qualify(footing->home.storage, round->stage.path);
    g_autofree char *input = drv_path_join(folder, "input"), *output = drv_path_join(folder, "output");
    const DrvStreamingJob job = {.name = self->name,
                                 .queue = footing->queue,
                                 .tag = drv_path_name(footing->path),
                                 .bundle = archive,
                                 .input = input,
                                 .output = output,
                                 .credentials = credentials,
                                 .keeps_tokens = pass.has_borrowed,
                                 .at_once = self->tasks,
                                 .memory = self->memory};
    g_autoptr(GPtrArray) arguments = drv_streaming_arguments(&job, footing->given, footing->conf);
    return drv_round_run(round, arguments, error);
}

gboolean drv_farm_run(DrvFarm *self, const char *kind, const json_t *description, DrvFarmCollect collect, gpointer data,
                      GError **error)
{
    g_autoptr(DrvShards) items = g_steal_pointer(&self->shards);

    if (!items)
        return TRUE;
    guint most = MIN(self->tasks * (self->is_dynamic ? SHARDS_PER_DYNAMIC_TASK : 1), MAX_SHARDS);
    g_autoptr(DrvScratch) plan = drv_scratch_new(error);
    g_autoptr(GArray) shards = plan ? drv_shards_cut(items, most, plan, error) : NULL;
    g_autofree char *path = g_strdup_printf("%s/round-%u", self->footing.path, ++self->rounds);
    DrvRound round = {&self->footing, {self->footing.home.storage, path}, self->report, shards, collect, data, FALSE};

    g_clear_pointer(&items, drv_shards_free);
    gboolean ok = shards && set_stage(self, &round, plan, kind, description, error) && submit(self, &round, error);
    self->has_lost |= round.has_lost;
    drv_storage_remove_tree(round.stage.storage, path, NULL);
    return ok;
}
