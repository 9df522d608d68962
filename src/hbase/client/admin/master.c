#include "hbase/client/admin/master.h"

#include "hbase/client/rpc/exception.h"
#include "hbase/client/rpc/registry.h"

#define PROCEDURE_TIMEOUT (3600 * DRV_SECOND)

enum { PROCEDURE_UNKNOWN, PROCEDURE_RUNNING, PROCEDURE_FINISHED };

/* Takes `address`, and gives what was kept before. */
static char *swap_master(DrvHbase *hbase, char *address)
{
    DRV_GUARD(&hbase->mutex);
    char *before = hbase->master;

    hbase->master = address;
    return before;
}

/* The registry is asked for the master only at first, and after a failure. */
gpointer drv_master_call(DrvHbase *hbase, const char *method, const void *request,
                         const ProtobufCMessageDescriptor *type, GError **error)
{
    DrvRetry retry = hbase->retry;
    g_autoptr(GError) local = NULL;

    do {
        g_autofree char *address = swap_master(hbase, NULL) ?: drv_hbase_find_master(hbase, &local);
        gpointer reply =
            address ? drv_hbase_call(hbase, address, DRV_HBASE_MASTER_SERVICE, method, request, type, &local) : NULL;
        if (reply) {
            g_free(swap_master(hbase, g_steal_pointer(&address)));
            return reply;
        }
    } while (drv_hbase_again(&retry, &local));
    return drv_propagate_null(error, &local);
}

gboolean drv_master_await(DrvHbase *hbase, guint64 procedure, GError **error)
{
    const Hbase__GetProcedureResultRequest id = {DRV_MESSAGE(hbase__get_procedure_result_request), TRUE, procedure};
    DrvRetry pace = {.pause = 10 * DRV_MS, .max_pause = 100 * DRV_MS};

    for (gint64 end = g_get_monotonic_time() + PROCEDURE_TIMEOUT; g_get_monotonic_time() < end;) {
        DRV_AUTO_MESSAGE Hbase__GetProcedureResultResponse *reply =
            drv_master_call(hbase, "getProcedureResult", &id, &hbase__get_procedure_result_response__descriptor, error);
        if (!reply)
            return FALSE;
        if (reply->exception) {
            const Hbase__GenericExceptionMessage *cause = reply->exception->generic_exception;
            return drv_hbase_translate(cause && cause->class_name ? cause->class_name : "the procedure failed",
                                       drv_slice_of_text(cause && cause->message ? cause->message : ""), TRUE, error);
        }
        if (reply->state != PROCEDURE_RUNNING)
            return reply->state == PROCEDURE_FINISHED ||
                   drv_fail(error, DRV_ERROR_FAILED, "the master has lost track of its procedure");
        if (!drv_retry_pause(&pace, error))
            return FALSE;
    }
    return drv_fail(error, DRV_ERROR_FAILED, "the master has not finished within an hour");
}

gboolean drv_master_run(DrvHbase *hbase, const char *method, const void *request, GError **error)
{
    DRV_AUTO_MESSAGE Hbase__GetProcedureResultRequest *id =
        drv_master_call(hbase, method, request, &hbase__get_procedure_result_request__descriptor, error);

    return id && (!id->has_proc_id || drv_master_await(hbase, id->proc_id, error));
}

guint64 drv_master_nonce(void)
{
    return (guint64)g_random_int() << 32 | g_random_int() | 1;
}
