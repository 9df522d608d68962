#include "jindo/private.h"

#include "base/path.h"
#include "copy/commit/commit.h"
#include "copy/commit/committer.h"
#include "copy/engine.h"
#include "copy/execute/stream.h"
#include "copy/plan/guards.h"
#include "storage/local/local.h"
#include "storage/whole_file.h"

#define DAY (86400 * DRV_SECOND)

static gboolean check_pattern(const char *option, const char *pattern, GError **error)
{
    g_autoptr(DrvRegex) regex = pattern ? drv_regex_new(pattern, error) : NULL;

    return !pattern || regex || drv_prefix(error, "bad --%s: ", option);
}

gboolean drv_jindo_check(const DrvJindoOptions *options, gboolean may_repeat, GError **error)
{
    const char *name = options->output_manifest;

    if (name && (!drv_path_is_name(name) || !g_str_has_suffix(name, ".gz")))
        return drv_fail(error, DRV_ERROR_USAGE, "--outputManifest must be a name without a slash that ends in .gz");
    if (options->group_by && options->previous_manifest && !name && !may_repeat)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "--groupBy with --previousManifest needs --outputManifest, or the next run would join the same "
                        "files again");
    if (options->copies_from_manifest && !options->previous_manifest)
        return drv_fail(error, DRV_ERROR_USAGE, "--copyFromManifest needs --previousManifest");
    if (options->copies_from_manifest && options->prefixes)
        return drv_fail(error, DRV_ERROR_USAGE, "--copyFromManifest cannot be used with --srcPrefixesFile");
    return check_pattern("srcPattern", options->pattern, error) && check_pattern("groupBy", options->group_by, error);
}

static void count(DrvJindo *self, const DrvOutcome *outcome, guint64 size)
{
    gboolean fails_checksum = self->spec.mode != DRV_MODE_COMPARE && drv_error_is(outcome->error, DRV_ERROR_CHECKSUM);

    self->files[outcome->status]++;
    if (outcome->status == DRV_PLANNED)
        self->bytes_planned += size;
    if (outcome->status == DRV_COMPARED)
        self->compared[outcome->difference]++;
    self->checksum_failures += fails_checksum;
}

static void on_file(const DrvOutcome *outcome, gpointer data)
{
    DrvJindo *self = data;
    const DrvBulkFile file = {outcome->source_path, outcome->path, outcome->source ? outcome->source->size : 0};

    count(self, outcome, file.size);
    if (!self->manifest)
        return;
    if (self->spec.mode == DRV_MODE_COMPARE) {
        if (outcome->difference != DRV_SAME)
            drv_manifest_add(self->manifest, &(DrvBulkFile){file.path, file.path, file.size}, outcome->stop);
    } else if (outcome->status == DRV_PLANNED && !g_utf8_validate(file.path, -1, NULL)) {
        drv_error_set(outcome->stop, DRV_ERROR_FAILED, "a manifest cannot hold %s, which is not in UTF-8", file.path);
    } else if (outcome->status == DRV_COPIED || outcome->status == DRV_SKIPPED) {
        drv_manifest_add(self->manifest, &file, outcome->stop);
    }
}

static gboolean deliver_manifest(DrvJindo *self, DrvRun *run, GError **error)
{
    const DrvStreamSpec spec = {
        .path = self->options->output_manifest,
        .write = {.durable = run->spec->write.durable, .resumable = drv_committer_transaction(run) != NULL},
        .most = (drv_manifest_count(self->manifest) + 1) * 4096,
        .overhead = drv_encoder_memory(drv_codec_by_name("gzip"), 1)};
    g_autoptr(DrvStream) stream = drv_stream_new(run, &spec, error);
    g_autoptr(DrvPendingFile) pending = stream && drv_manifest_write(self->manifest, drv_stream_write, stream, error)
                                            ? drv_stream_finish(stream, error)
                                            : NULL;

    return (pending && drv_publish_or_defer(run, &(DrvPublication){.commit = drv_committer_transaction(run)}, spec.path,
                                            pending, error)) ||
           drv_prefix(error, "cannot write the manifest %s: ", spec.path);
}

/* A move that is run again finds nothing, and must not empty the list of what it moved. */
static gboolean supplement(DrvRun *run, gpointer data, GError **error)
{
    DrvJindo *self = data;

    if (!self->manifest)
        return TRUE;
    g_autofree char *path = drv_run_destination(run, self->options->output_manifest);
    gboolean is_void = drv_run_moves(run) && drv_manifest_count(self->manifest) == 0;
    g_autoptr(DrvEntry) existing = is_void ? drv_storage_find(run->to, path, error) : NULL;
    self->is_listed = existing || (!*error && deliver_manifest(self, run, error));
    return self->is_listed;
}

/* A transaction's uploads may rest for long, and then still be wanted. */
static gboolean clean_up(const DrvJindo *self, DrvRun *run, GError **error)
{
    g_autoptr(GPtrArray) journals = drv_recovery_other_journals(drv_committer_recovery(run), TRUE, error);
    DrvPendingCount count = {0};

    for (guint i = 0; journals && i < journals->len; i++) {
        if (!drv_recovery_inherited(drv_committer_recovery(run), journals->pdata[i])) {
            drv_warn("another run is writing to the destination, so unfinished uploads are left alone");
            return TRUE;
        }
    }
    if (!journals || !drv_storage_abort_idle(run->to, run->destination_root, self->idle, &count, error))
        return drv_prefix(error, "cannot clear the unfinished uploads: ");
    json_object_set_new(run->report->results, "uploads_aborted", json_integer((json_int_t)count.aborted));
    if (count.spared > 0)
        drv_warn("unfinished uploads that may still be under way were left alone: %" G_GUINT64_FORMAT, count.spared);
    return TRUE;
}

static gboolean conclude(DrvRun *run, gpointer data, GError **error)
{
    DrvJindo *self = data;

    if (!drv_run_writes(run))
        return TRUE;
    if (self->manifest && !self->is_listed)
        drv_warn("the manifest was not written, because the job did not fully succeed");
    return !self->options->cleans_up || clean_up(self, run, error);
}

/* Into the working directory. */
static gboolean save_differences(DrvJindo *self, DrvReport *report, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *name = g_date_time_format(now, "manifest-%Y%m%d-%H%M%S.%f.gz"), *path = drv_local_absolute(name);
    g_autoptr(DrvStorage) disk = drv_local_new();
    g_autoptr(DrvScratch) scratch = drv_scratch_new(error);

    if (!scratch || !drv_manifest_write(self->manifest, drv_scratch_write, scratch, error) ||
        !drv_storage_save_scratch(disk, &(DrvWriteSpec){.path = path}, scratch, error))
        return drv_prefix(error, "cannot write %s: ", path);
    json_object_set_new(report->results, "manifest", drv_json_text(path));
    drv_warn("to copy what differs, use --previousManifest=file://%s --copyFromManifest in place of --diff", path);
    return TRUE;
}

static json_t *counters(const DrvJindo *self, const DrvReport *report)
{
    const _Atomic guint64 *compared = self->compared;
    gboolean compares = self->spec.mode >= DRV_MODE_COMPARE;
    guint64 failed = self->files[DRV_FAILED];
    const struct {
        const char *name;
        guint64 value;
    } rows[] = {
        {"BYTES_COPIED", report->bytes_copied},
        {"BYTES_EXPECTED", self->bytes_planned},
        {"BYTES_SKIPPED", report->bytes_skipped},
        {"CHECKSUM_DIFF", self->checksum_failures + compared[DRV_OTHER_CHECKSUM]},
        {"COPY_FAILED", compares ? 0 : failed},
        {"DIFF_FAILED", compares ? failed : 0},
        {"DIFF_FILES", compared[DRV_MISSING] + compared[DRV_OTHER_SIZE] + compared[DRV_OTHER_CHECKSUM]},
        {"DST_MISS", compared[DRV_MISSING]},
        {"FILES_COPIED", report->files_copied},
        {"FILES_EXPECTED", self->files[DRV_PLANNED]},
        {"FILES_SKIPPED", report->files_skipped},
        {"LENGTH_DIFF", compared[DRV_OTHER_SIZE]},
        {"SAME_FILES", compared[DRV_SAME]},
    };
    json_t *json = json_object();

    for (gsize i = 0; i < G_N_ELEMENTS(rows); i++)
        json_object_set_new(json, rows[i].name, json_integer((json_int_t)rows[i].value));
    return json;
}

/* The directory that the names in the manifest of differences lie under. */
static char *source_directory(const DrvLocation *source)
{
    g_autoptr(DrvEntry) entry = drv_storage_stat(source->storage, source->path, NULL);
    g_autofree char *parent = entry && entry->type == DRV_ENTRY_FILE ? drv_path_parent(source->path) : NULL;

    return drv_storage_qualify(source->storage, parent ?: source->path);
}

static gboolean run_job(DrvJindo *self, DrvReport *report, GError **error)
{
    DrvLocation *destination = &self->spec.destination;

    self->idle = drv_conf_get_duration(drv_stores_conf(self->stores), "drover.pending.idle", DRV_SECOND, DAY);
    destination->storage =
        drv_stores_open(self->stores, self->options->destination, DRV_BARE_IS_DEFAULT_FS, &destination->path, error);
    if (!destination->storage)
        return drv_prefix(error, "cannot use the destination: ");
    if (!drv_conf_check(drv_stores_conf(self->stores), error) || !drv_jindo_prepare_sources(self, error))
        return FALSE;
    if (self->spec.deletes.is_on && !drv_guard_root(&self->spec, error))
        return FALSE;
    gboolean lists_differences = self->spec.mode >= DRV_MODE_COMPARE && !self->group_by && !self->spec.dry_run;
    g_autofree char *directory = lists_differences ? source_directory(&self->spec.source)
                                                   : drv_storage_qualify(destination->storage, destination->path);
    self->manifest = lists_differences || self->options->output_manifest ? drv_manifest_new(directory) : NULL;
    if (!drv_copy_run(&self->spec, report, error))
        return FALSE;
    if (self->group_by && report->differences > 0)
        drv_warn("to join the files again where they differ, use --update in place of --diff");
    return !lists_differences || drv_manifest_count(self->manifest) == 0 || save_differences(self, report, error);
}

gboolean drv_jindo_run(const DrvJindoOptions *options, const DrvCopySpec *spec, DrvStores *stores, DrvReport *report,
                       GError **error)
{
    g_autoptr(GPtrArray) filters = g_ptr_array_new_with_free_func((GDestroyNotify)drv_regex_free);
    g_autoptr(GPtrArray) prefixes = g_ptr_array_new_with_free_func(g_free);
    DrvJindo self = {.options = options, .spec = *spec, .stores = stores, .filters = filters, .prefixes = prefixes};
    DrvBulkSpec bulk = *spec->bulk;

    bulk.joins = options->group_by != NULL;
    gboolean takes_new_files = spec->mode == DRV_MODE_MOVE || options->previous_manifest || options->adds;
    bulk.adds = bulk.joins && takes_new_files && spec->mode < DRV_MODE_COMPARE;
    bulk.reserved = options->output_manifest;
    bulk.takes_named_only = options->prefixes || options->copies_from_manifest;
    bulk.supply = drv_jindo_supply;
    bulk.select = drv_jindo_select;
    self.spec.hooks = (DrvCopyHooks){.on_file = on_file, .data = &self, .protects = drv_jindo_protects};
    bulk.supplement = supplement;
    bulk.conclude = conclude;
    bulk.data = &self;
    self.spec.bulk = &bulk;
    /* Only the manifest says what has been joined, so the outputs must not appear without it. */
    self.spec.write.is_atomic |= bulk.adds && spec->mode != DRV_MODE_MOVE;
    gboolean ok = run_job(&self, report, error);

    json_object_set_new(report->results, DRV_JINDO_COUNTERS, counters(&self, report));
    g_clear_pointer(&self.pattern, drv_regex_free);
    g_clear_pointer(&self.group_by, drv_regex_free);
    g_clear_pointer(&self.manifest, drv_manifest_free);
    g_free(self.previous);
    g_free(self.listed_directory);
    g_free(self.spec.source.path);
    g_free(self.spec.destination.path);
    return ok;
}
