#include "hbase/client/region_scan.h"

#include "base/failpoint.h"
#include "base/units.h"

#define ROWS_PER_CALL 10000   /* so many that the limit in bytes decides */
#define MOB_CELLS_PER_CALL 16 /* by default a server takes no cell above 10 MB */
#define MOB_BYTES_PER_CALL (2 * DRV_MIB)

struct DrvRegionScan {
    DrvPooledConnection *pooled;
    Hbase__ScanRequest request; /* the next one */
    gboolean is_asking;         /* a request is under way */
    gboolean fetches_mob;       /* each result is one cell */

    Hbase__ScanResponse *reply;
    DrvSlice cells;
    gsize results_begun;
    guint cells_left; /* of the result that was begun last */
};

static gboolean ask(DrvRegionScan *self, GError **error)
{
    self->is_asking = drv_hbase_send(self->pooled->connection, "Scan", &self->request, (DrvSlice){0}, error);
    self->request.next_call_seq++;
    return self->is_asking;
}

DrvRegionScan *drv_region_scan_open(DrvHbase *hbase, const char *address, DrvSlice region, const DrvQuery *query,
                                    DrvKeyRange range, GError **error)
{
    g_autoptr(DrvRegionScan) self = g_new0(DrvRegionScan, 1);
    DRV_AUTO_MESSAGE Hbase__Scan *message = drv_query_to_message(query, range);
    Hbase__RegionSpecifier name = drv_hbase_region_name(region);
    Hbase__ScanRequest *request = &self->request;

    hbase__scan_request__init(request);
    request->region = &name;
    request->scan = message;
    self->fetches_mob = drv_query_fetches_mob(query);
    request->number_of_rows = self->fetches_mob ? 1 : query->rows_per_call ?: ROWS_PER_CALL;
    request->has_next_call_seq = request->client_handles_partials = request->client_handles_heartbeats = TRUE;
    self->pooled = drv_hbase_acquire(hbase, address, DRV_HBASE_REGION_SERVICE, error);
    gboolean ok = self->pooled && ask(self, error);
    request->region = NULL;
    request->scan = NULL;
    return ok ? g_steal_pointer(&self) : NULL;
}

static gboolean goes_on(const Hbase__ScanResponse *reply)
{
    return reply->more_results_in_region && (reply->more_results || !reply->has_more_results);
}

static gboolean await_reply(DrvRegionScan *self, GError **error)
{
    g_clear_pointer(&self->reply, drv_message_free);
    self->is_asking = FALSE;
    self->results_begun = 0;
    self->reply = drv_hbase_receive(self->pooled->connection, &hbase__scan_response__descriptor, &self->cells, error);
    if (self->reply && !self->request.has_scanner_id) {
        self->request.has_scanner_id = self->reply->has_scanner_id;
        self->request.scanner_id = self->reply->scanner_id;
    }
    return self->reply != NULL;
}

/* The next request goes out at once, so that the server gathers its reply while this one is used. */
static gboolean fetch(DrvRegionScan *self, GError **error)
{
    if (self->cells.length > 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s sent more cells than it counted", self->pooled->address);
    /* A scanner that the server has closed answers with nothing, which must not pass for the end. */
    if (!self->is_asking)
        return drv_fail(error, DRV_ERROR_TRANSIENT, "%s closed a scanner before its end", self->pooled->address);
    if (!await_reply(self, error) || !drv_failpoint("hbase-scanned", error))
        return FALSE;

    const Hbase__ScanResponse *reply = self->reply;
    if (reply->n_results > 0 || reply->n_partial_flag_per_result != reply->n_cells_per_result ||
        !self->request.has_scanner_id)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s answered a scan in an unknown way", self->pooled->address);
    if (self->fetches_mob && self->cells.length > 0) {
        guint64 fitting = MOB_BYTES_PER_CALL * reply->n_cells_per_result / self->cells.length;
        self->request.number_of_rows = CLAMP(fitting, 1, MOB_CELLS_PER_CALL);
    }
    return !goes_on(reply) || ask(self, error);
}

DrvScanStep drv_region_scan_next(DrvRegionScan *self, DrvCell *cell, GError **error)
{
    while (self->cells_left == 0) {
        const Hbase__ScanResponse *reply = self->reply;
        if (reply && self->results_begun < reply->n_cells_per_result)
            self->cells_left = reply->cells_per_result[self->results_begun++];
        else if (reply && reply->has_more_results_in_region && !reply->more_results_in_region &&
                 self->cells.length == 0)
            return DRV_SCAN_END;
        else if (!fetch(self, error))
            return DRV_SCAN_FAILED;
    }
    if (!drv_cell_take(cell, &self->cells)) {
        drv_error_set(error, DRV_ERROR_MALFORMED, "%s sent a damaged cell", self->pooled->address);
        return DRV_SCAN_FAILED;
    }
    return --self->cells_left == 0 && !self->reply->partial_flag_per_result[self->results_begun - 1]
               ? DRV_SCAN_LAST_CELL
               : DRV_SCAN_CELL;
}

void drv_region_scan_free(DrvRegionScan *self)
{
    DRV_GRACE_SCOPE();
    if (self->is_asking && await_reply(self, NULL) && goes_on(self->reply)) {
        self->request.number_of_rows = 0;
        self->request.close_scanner = TRUE;
        if (ask(self, NULL))
            await_reply(self, NULL);
    }
    g_clear_pointer(&self->reply, drv_message_free);
    g_clear_pointer(&self->pooled, drv_hbase_release);
    g_free(self);
}
