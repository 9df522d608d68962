#include "hbase/bulk/loader.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hbase/bulk/bulk.pb-c.h"
#include "hbase/bulk/bulk_writer.h"
#include "hbase/bulk/hfile.h"
#include "storage/cluster.h"

#define MAX_REFUSALS 4 /* in a row. A server gives no reason, and a split is the only one that passes. */

typedef struct {
    DrvHbaseJob *job;
    DrvHbaseTable *table;
    json_t *schema;
    const DrvFolder *folder;
    const DrvToken *token; /* with which the servers read the folder, or NULL */
    GPtrArray *all;        /* owns the files, and those that are cut from them */
    atomic_uint cuts;

    /* One round. */
    GPtrArray *regions;
    GPtrArray *loads; /* of Load */
    GPtrArray *spanning;

    DrvMutex mutex;
    GPtrArray *waiting; /* for the next round */
    GError *failure;    /* one that may pass */
    gboolean has_progress;
} Loader;

typedef struct {
    const DrvRegion *region;
    GPtrArray *files;
} Load;

static void load_free(gpointer load)
{
    g_ptr_array_unref(((Load *)load)->files);
    g_free(load);
}

static DrvSlice family_of(const DrvFile *file)
{
    return (DrvSlice){(const guint8 *)file->name, strcspn(file->name, "/")};
}

static gboolean rewrite_cell(const DrvCell *cell, gpointer writer, GError **error)
{
    return drv_bulk_writer_add(writer, cell, error);
}

static gboolean rewrite(const Loader *self, const DrvFile *file, DrvBulkWriter *writer, GError **error)
{
    g_autoptr(DrvFileReader) bytes =
        drv_file_reader_open(self->folder, file, (DrvReadBuffers){DRV_HBASE_READ_BUFFER, 0}, error);
    g_autoptr(DrvHfileReader) reader = drv_hfile_reader_new(
        drv_hfile_format_of(drv_schema_family(self->schema, family_of(file))), rewrite_cell, writer);

    for (DrvSlice next; bytes && drv_file_reader_next(bytes, G_MAXSIZE, &next, error);) {
        if (next.length == 0)
            return drv_hfile_reader_finish(reader, error) && drv_bulk_writer_finish(writer, error);
        if (!drv_hfile_reader_feed(reader, next, error))
            break;
    }
    return FALSE;
}

static gboolean cut(guint index, gpointer data, GError **error)
{
    Loader *self = data;
    const DrvFile *file = self->spanning->pdata[index];
    g_autofree char *path = drv_path_join(self->folder->path, file->name);
    g_autoptr(GPtrArray) pieces = drv_files_new();
    const DrvBulkOutput output = {self->job,    self->table, self->schema, self->folder, DRV_HFILE_PREFIX "cut-",
                                  self->cuts++, pieces};
    g_autoptr(DrvBulkWriter) writer = drv_bulk_writer_new(&output, error);

    if (!writer || !rewrite(self, file, writer, error) ||
        !drv_storage_remove(self->folder->storage, path, DRV_ENTRY_FILE, error))
        return drv_folder_prefix_error(self->folder, file->name, error);

    DRV_GUARD(&self->mutex);
    g_ptr_array_extend(self->waiting, pieces, NULL, NULL);
    g_ptr_array_extend_and_steal(self->all, g_steal_pointer(&pieces));
    self->has_progress = TRUE;
    return TRUE;
}

static gpointer call_region(const Loader *self, const Load *load, const char *method, const void *request,
                            const ProtobufCMessageDescriptor *reply_type, GError **error)
{
    return drv_hbase_call(self->job->hbase, load->region->address, DRV_HBASE_REGION_SERVICE, method, request,
                          reply_type, error);
}

static char *url_of(const DrvFolder *folder, const DrvFile *file)
{
    return g_strconcat(*folder->storage->url ? folder->storage->url : "file://", folder->path, "/", file->name, NULL);
}

/* FALSE without an error: the server has refused. */
static gboolean send_load(const Loader *self, const Load *load, Hbase__RegionSpecifier *region, char *bulk_token,
                          GError **error)
{
    g_autoptr(GPtrArray) urls = g_ptr_array_new_with_free_func(g_free), paths = g_ptr_array_new_with_free_func(g_free);
    Hbase__DelegationToken token = HBASE__DELEGATION_TOKEN__INIT;

    for (guint i = 0; i < load->files->len; i++) {
        g_ptr_array_add(urls, url_of(self->folder, load->files->pdata[i]));
        g_ptr_array_add(paths, DRV_NEW(Hbase__FamilyPath, DRV_MESSAGE(hbase__family_path),
                                       drv_slice_to_field(family_of(load->files->pdata[i])), urls->pdata[i]));
    }
    if (self->token) {
        token.identifier = drv_slice_to_field(drv_slice_of_bytes(self->token->identifier));
        token.password = drv_slice_to_field(drv_slice_of_bytes(self->token->password));
        token.kind = self->token->kind;
        token.service = self->token->service;
    }
    const Hbase__BulkLoadHFileRequest request = {DRV_MESSAGE(hbase__bulk_load_hfile_request),
                                                 region,
                                                 paths->len,
                                                 (Hbase__FamilyPath **)paths->pdata,
                                                 TRUE,
                                                 self->token ? &token : NULL,
                                                 bulk_token};
    DRV_AUTO_MESSAGE Hbase__BulkLoadHFileResponse *reply =
        call_region(self, load, "BulkLoadHFile", &request, &hbase__bulk_load_hfile_response__descriptor, error);
    return reply && reply->loaded;
}

static gboolean try_load(const Loader *self, const Load *load, GError **error)
{
    Hbase__TableName table = drv_table_name_to_message(self->table->name);
    Hbase__RegionSpecifier region = drv_hbase_region_name(drv_slice_of_bytes(load->region->name));
    const Hbase__PrepareBulkLoadRequest request = {DRV_MESSAGE(hbase__prepare_bulk_load_request), &table, &region};

    if (!drv_regions_find(self->regions, drv_region_range(load->region).start, error))
        return FALSE;
    DRV_AUTO_MESSAGE Hbase__PrepareBulkLoadResponse *prepared =
        call_region(self, load, "PrepareBulkLoad", &request, &hbase__prepare_bulk_load_response__descriptor, error);
    if (!prepared)
        return FALSE;
    gboolean is_loaded = send_load(self, load, &region, prepared->bulk_token, error);

    DRV_GRACE_SCOPE();
    const Hbase__CleanupBulkLoadRequest cleanup = {DRV_MESSAGE(hbase__cleanup_bulk_load_request), prepared->bulk_token,
                                                   &region};
    g_autoptr(GError) left = NULL;
    DRV_AUTO_MESSAGE Hbase__EmptyMsg *cleaned =
        call_region(self, load, "CleanupBulkLoad", &cleanup, &hbase__empty_msg__descriptor, &left);
    if (!cleaned)
        drv_debug("%s stays: %s", prepared->bulk_token, left->message);
    return is_loaded;
}

/* A server that fails puts the files back, so one that is gone was loaded. */
static gboolean keep_for_next_round(Loader *self, const DrvFile *file, GError **error)
{
    g_autofree char *path = drv_path_join(self->folder->path, file->name);
    g_autoptr(DrvEntry) entry = drv_storage_find_file(self->folder->storage, path, error);

    DRV_GUARD(&self->mutex);
    if (entry)
        g_ptr_array_add(self->waiting, (gpointer)file);
    return !*error || drv_folder_prefix_error(self->folder, file->name, error);
}

static gboolean load_region(guint index, gpointer data, GError **error)
{
    Loader *self = data;
    const Load *load = self->loads->pdata[index];
    g_autoptr(GError) local = NULL;
    gboolean is_loaded = try_load(self, load, &local);

    if (local && !drv_error_is(local, DRV_ERROR_TRANSIENT))
        return drv_propagate(error, &local);
    for (guint i = 0; !is_loaded && i < load->files->len; i++) {
        if (!keep_for_next_round(self, load->files->pdata[i], error))
            return FALSE;
    }
    if (is_loaded && !drv_failpoint("hbase-loaded", error))
        return FALSE;

    DRV_GUARD(&self->mutex);
    self->has_progress |= is_loaded;
    self->failure = self->failure ?: g_steal_pointer(&local);
    return TRUE;
}

/* One call for each region, so that it has one flush and one compaction. */
static void assign(Loader *self, const GPtrArray *files)
{
    g_autofree Load **by_region = g_new0(Load *, self->regions->len);

    for (guint i = 0; i < files->len; i++) {
        DrvFile *file = files->pdata[i];
        guint place = drv_regions_search(self->regions, drv_slice_of_bytes(file->first));
        const DrvRegion *region = self->regions->pdata[place];

        if (!drv_key_is_before(drv_slice_of_bytes(file->last), drv_region_range(region).end)) {
            g_ptr_array_add(self->spanning, file);
            continue;
        }
        if (!by_region[place]) {
            by_region[place] = DRV_NEW(Load, region, g_ptr_array_new());
            g_ptr_array_add(self->loads, by_region[place]);
        }
        g_ptr_array_add(by_region[place]->files, file);
    }
}

static gboolean run_round(Loader *self, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_copy(self->waiting, NULL, NULL);
    g_autoptr(GPtrArray) regions = drv_hbase_table_regions(self->table, TRUE, error);
    g_autoptr(GPtrArray) loads = g_ptr_array_new_with_free_func(load_free), spanning = g_ptr_array_new();

    if (!regions)
        return FALSE;
    self->regions = regions;
    self->loads = loads;
    self->spanning = spanning;
    self->has_progress = FALSE;
    g_ptr_array_set_size(self->waiting, 0);
    assign(self, files);
    if (!drv_hbase_job_parallel(self->job, spanning->len, drv_bulk_writer_memory(self->schema), cut, self, error) ||
        !drv_hbase_job_parallel(self->job, loads->len, 0, load_region, self, error))
        return FALSE;
    drv_hbase_table_invalidate(self->table, regions);
    return TRUE;
}

static gboolean fail_refused(const Loader *self, GError **error)
{
    g_autofree char *url = url_of(self->folder, self->waiting->pdata[0]);

    drv_error_set(error, DRV_ERROR_FAILED, "the region server does not take %s", url);
    return drv_hint(error, "its log says why; --staging must name a place that it can read and write as this user");
}

static gboolean run_rounds(Loader *self, GError **error)
{
    DrvRetry retry = self->job->hbase->retry;

    for (guint refusals = 0; self->waiting->len > 0;) {
        gboolean ok = run_round(self, error);
        g_autoptr(GError) failure = g_steal_pointer(&self->failure);

        if (!ok)
            return FALSE;
        if (self->has_progress || self->waiting->len == 0) {
            retry = self->job->hbase->retry;
            refusals = 0;
        } else if (failure) {
            if (!drv_hbase_again(&retry, &failure))
                return drv_propagate(error, &failure);
        } else if (++refusals == MAX_REFUSALS) {
            return fail_refused(self, error);
        } else if (!drv_retry_pause(&retry, error)) {
            return FALSE;
        }
    }
    return TRUE;
}

gboolean drv_bulk_load(DrvHbaseJob *job, DrvHbaseTable *table, json_t *schema, const DrvFolder *folder,
                       GPtrArray *files, GError **error)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new(), tokens = drv_tokens_new();
    Loader self = {job, table, schema, folder, .all = files, .waiting = waiting};
    gboolean needs_token =
        job->hbase->login.identity && drv_storage_can(folder->storage, folder->path, DRV_CAP_CLUSTER);

    if (needs_token && !drv_cluster_fetch_tokens(folder->storage, job->hbase->login.user, tokens, error))
        return drv_prefix(error, "cannot get a token of %s for the region servers: ", folder->storage->url);
    self.token = tokens->len > 0 ? tokens->pdata[0] : NULL;
    g_ptr_array_extend(waiting, files, NULL, NULL);
    gboolean ok = run_rounds(&self, error);

    DRV_GRACE_SCOPE();
    for (guint i = 0; i < tokens->len; i++) { /* one that cannot be cancelled expires */
        g_autoptr(GError) ignored = NULL;
        drv_cluster_renew_token(folder->storage, tokens->pdata[i], NULL, &ignored);
    }
    return ok || drv_prefix(error, "cannot load the HFiles: ");
}
