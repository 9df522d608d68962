/* A reply of WebHDFS, as the answer to each question that drover asks. The linker puts these in place of the client. */
#include "fuzz.h"

#include "base/path.h"
#include "storage/location/location.h"
#include "storage/webhdfs/checksum.h"

static json_t *reply;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming) */
__typeof__(drv_web_get) __wrap_drv_web_get;
__typeof__(drv_web_call) __wrap_drv_web_call;

json_t *__wrap_drv_web_get(G_GNUC_UNUSED DrvWebClient *self, G_GNUC_UNUSED const char *op,
                           G_GNUC_UNUSED const char *path, G_GNUC_UNUSED const char *const *query,
                           G_GNUC_UNUSED GError **error)
{
    return json_incref(reply);
}

json_t *__wrap_drv_web_call(G_GNUC_UNUSED DrvWebClient *self, G_GNUC_UNUSED DrvWebCall *call,
                            G_GNUC_UNUSED GError **error)
{
    return json_incref(reply);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming) */

static gboolean check_entry(const DrvEntry *entry, G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    g_assert(entry->type == DRV_ENTRY_OTHER || drv_path_is_name(entry->name));
    return TRUE;
}

static gboolean check_change(const DrvChange *change, G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    g_assert(drv_path_is_relative(change->path) && drv_path_is_relative(change->target ?: ""));
    return TRUE;
}

static void ask_all(DrvStorage *storage)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, "/p", &error);

    g_clear_error(&error);
    drv_storage_list(storage, "/p", DRV_LIST_FOLLOW, check_entry, NULL, &error);
    g_clear_error(&error);
    drv_cluster_diff(storage, "/p", "a", "b", check_change, NULL, &error);
    g_clear_error(&error);
    drv_cluster_usage(storage, "/p", &(DrvUsage){0}, &error);
    g_clear_error(&error);
    if (!entry)
        return;
    g_free(drv_storage_get_attributes(entry, DRV_KEEP_ALL, &error));
    g_clear_error(&error);
    G_GNUC_UNUSED g_autoptr(DrvReader) reader = drv_storage_open(storage, entry, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static DrvLocation root;

    if (!root.storage)
        g_assert(drv_location_open(&root, "webhdfs://127.0.0.1:1/", DRV_BARE_IS_LOCAL, drv_conf_new(), NULL));
    reply = json_loadb((const char *)data, size, 0, NULL);
    if (reply)
        ask_all(root.storage);
    json_decref(reply);
    return 0;
}
