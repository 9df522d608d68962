/* Archived objects answer HEAD, but not GET. Restoring one costs money, so it is only asked for on request. */
#include "storage/object/private.h"

#include "checksum/digest.h"

static gboolean ask_to_restore(DrvS3 *self, const char *path, GError **error)
{
    g_auto(DrvS3Call) call = drv_s3_call("POST", drv_s3_key(path));
    g_autofree char *xml =
        g_strdup_printf("<RestoreRequest><Days>%u</Days></RestoreRequest>", self->client.settings.thaw_days);
    g_autoptr(GError) local = NULL;

    drv_pairs_add(call.query, "restore", "");
    drv_s3_set_xml(&call, xml);
    return drv_s3_do(&self->client, &call, &local) || g_str_equal(call.code, "RestoreAlreadyInProgress") ||
           drv_propagate(error, &local);
}

gboolean drv_s3_fail_frozen(DrvS3 *self, const char *path, GError **error)
{
    if (self->client.settings.thaw_days == 0) {
        drv_error_set(error, DRV_ERROR_FAILED, "it is archived (InvalidObjectState)");
        return drv_hint(error, "restore it first: `drover copy --thaw` asks for that, and so does -D drover.thaw=true");
    }
    if (!ask_to_restore(self, path, error))
        return drv_prefix(error, "it is archived, and the store will not restore it: ");
    drv_error_set(error, DRV_ERROR_FAILED, "it is archived, and is now being restored");
    return drv_hint(error, "run the same command again when that is done, which takes from a minute to two days");
}
