#include "hbase/client/scan/region_scan.h"

#include "base/failpoint.h"
#include "base/units.h"
#include "hbase/client/background.h"

#define ROWS_PER_CALL 10000   /* so many that the limit in bytes decides */
#define MOB_CELLS_PER_CALL 16 /* by default a server takes no cell above 10 MB */
#define MOB_BYTES_PER_CALL (2 * DRV_MIB)
#define MAX_CALLS 4
#define MAX_REPLY (16 * DRV_MIB) /* which the server holds on its heap */

typedef struct {
    DrvPooledConnection *pooled; /* it stays for the next call in this place */
    Hbase__ScanResponse *reply;
    DrvBackground download;
    DrvSlice cells;
} Call;

/* A server takes a scanner's calls only one after the other, but on any connection, and it is done with a call when it
 * begins its reply. So on a long link the next call goes out on another connection as soon as a reply begins, and the
 * cells of several replies arrive side by side. */
struct DrvRegionScan {
    DrvHbase *hbase;
    char *address;
    Hbase__ScanRequest request; /* the next one */
    gboolean is_asking;         /* a request is under way */
    gboolean fetches_mob;       /* each result is one cell */
    GError *failure;            /* that comes after the replies that are here */

    Call calls[MAX_CALLS];
    guint call_count;
    guint64 answered, begun; /* calls whose replies have begun to arrive, and to be used */

    Call *current;
    gsize results_begun;
    guint cells_left; /* of the result that was begun last */
};

static Call *newest_call(DrvRegionScan *self)
{
    return &self->calls[self->answered % self->call_count];
}

static gboolean ask(DrvRegionScan *self, GError **error)
{
    Call *call = newest_call(self);

    call->pooled = call->pooled ?: drv_hbase_acquire(self->hbase, self->address, DRV_HBASE_REGION_SERVICE, error);
    self->is_asking =
        call->pooled && drv_hbase_send(call->pooled->connection, "Scan", &self->request, (DrvSlice){0}, error);
    self->request.next_call_seq++;
    return self->is_asking;
}

/* Each round trip brings one reply, so that must be as large as the link holds. */
static void fit_to_link(DrvRegionScan *self, const DrvQuery *query, Hbase__Scan *message)
{
    gsize capacity = drv_link_capacity(self->hbase->round_trip), memory = DRV_SCAN_REPLY + query->read_ahead;

    self->call_count = 1;
    if (capacity == 0 || query->bytes_per_call || self->fetches_mob)
        return;
    self->call_count = MIN(memory / DRV_SCAN_REPLY, MAX_CALLS);
    message->max_result_size = MIN(memory / self->call_count, CLAMP(capacity, DRV_SCAN_REPLY, MAX_REPLY));
    if (!query->rows_per_call)
        self->request.number_of_rows = ROWS_PER_CALL * message->max_result_size / DRV_SCAN_REPLY;
}

DrvRegionScan *drv_region_scan_open(DrvHbase *hbase, const char *address, DrvSlice region, const DrvQuery *query,
                                    DrvKeyRange range, GError **error)
{
    g_autoptr(DrvRegionScan) self = DRV_NEW(DrvRegionScan, .hbase = hbase, .address = g_strdup(address));
    DRV_AUTO_MESSAGE Hbase__Scan *message = drv_query_to_message(query, range);
    Hbase__RegionSpecifier name = drv_hbase_region_name(region);
    Hbase__ScanRequest *request = &self->request;

    hbase__scan_request__init(request);
    request->region = &name;
    request->scan = message;
    self->fetches_mob = drv_query_fetches_mob(query);
    request->number_of_rows = self->fetches_mob ? 1 : query->rows_per_call ?: ROWS_PER_CALL;
    request->has_next_call_seq = request->client_handles_partials = request->client_handles_heartbeats = TRUE;
    fit_to_link(self, query, message);
    gboolean ok = ask(self, error);
    request->region = NULL;
    request->scan = NULL;
    return ok ? g_steal_pointer(&self) : NULL;
}

static gboolean goes_on(const Hbase__ScanResponse *reply)
{
    return reply->more_results_in_region && (reply->more_results || !reply->has_more_results);
}

static gboolean download_cells(gpointer data, GError **error)
{
    Call *call = data;

    return drv_hbase_receive_cells(call->pooled->connection, &call->cells, error);
}

/* Until the reply to the request that is under way has begun. */
static gboolean await_reply(DrvRegionScan *self, Call *call, gsize *cell_bytes, GError **error)
{
    g_clear_pointer(&call->reply, drv_message_free);
    self->is_asking = FALSE;
    call->reply =
        drv_hbase_receive_message(call->pooled->connection, &hbase__scan_response__descriptor, cell_bytes, error);
    if (call->reply && !self->request.has_scanner_id) {
        self->request.has_scanner_id = call->reply->has_scanner_id;
        self->request.scanner_id = call->reply->scanner_id;
    }
    return call->reply != NULL;
}

/* The next request goes out at once, so that the server gathers its reply while this one is used. */
static gboolean take_reply(DrvRegionScan *self, GError **error)
{
    Call *call = newest_call(self);
    gsize cell_bytes = 0;

    if (!await_reply(self, call, &cell_bytes, error) || !drv_failpoint("hbase-scanned", error))
        return FALSE;
    const Hbase__ScanResponse *reply = call->reply;
    if (reply->n_results > 0 || reply->n_partial_flag_per_result != reply->n_cells_per_result ||
        !self->request.has_scanner_id)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s answered a scan in an unknown way", self->address);
    if (self->fetches_mob && cell_bytes > 0) {
        guint64 fitting = MOB_BYTES_PER_CALL * reply->n_cells_per_result / cell_bytes;
        self->request.number_of_rows = CLAMP(fitting, 1, MOB_CELLS_PER_CALL);
    }
    drv_background_start(&call->download, self->call_count > 1 && goes_on(reply), download_cells, call);
    self->answered++;
    /* A download that has failed ends the scan when its turn comes. */
    return !goes_on(reply) || !drv_background_wait(&newest_call(self)->download) || ask(self, error);
}

static gboolean fetch(DrvRegionScan *self, GError **error)
{
    if (self->current && self->current->cells.length > 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s sent more cells than it counted", self->address);
    self->current = NULL;
    while (self->is_asking && self->answered - self->begun < self->call_count)
        take_reply(self, &self->failure);
    if (self->begun == self->answered && self->failure)
        return drv_propagate(error, &self->failure);
    /* A scanner that the server has closed answers with nothing, which must not pass for the end. */
    if (self->begun == self->answered)
        return drv_fail(error, DRV_ERROR_TRANSIENT, "%s closed a scanner before its end", self->address);
    self->current = &self->calls[self->begun++ % self->call_count];
    self->results_begun = 0;
    return drv_background_finish(&self->current->download, error);
}

DrvScanStep drv_region_scan_next(DrvRegionScan *self, DrvCell *cell, GError **error)
{
    while (self->cells_left == 0) {
        const Hbase__ScanResponse *reply = self->current ? self->current->reply : NULL;
        if (reply && self->results_begun < reply->n_cells_per_result)
            self->cells_left = reply->cells_per_result[self->results_begun++];
        else if (reply && reply->has_more_results_in_region && !reply->more_results_in_region &&
                 self->current->cells.length == 0)
            return DRV_SCAN_END;
        else if (!fetch(self, error))
            return DRV_SCAN_FAILED;
    }
    if (!drv_cell_take(cell, &self->current->cells)) {
        drv_error_set(error, DRV_ERROR_MALFORMED, "%s sent a damaged cell", self->address);
        return DRV_SCAN_FAILED;
    }
    return --self->cells_left == 0 && !self->current->reply->partial_flag_per_result[self->results_begun - 1]
               ? DRV_SCAN_LAST_CELL
               : DRV_SCAN_CELL;
}

/* Whether the request that is under way leaves the server's scanner open. */
static gboolean skip_reply(DrvRegionScan *self)
{
    Call *call = newest_call(self);

    return await_reply(self, call, &(gsize){0}, NULL) && download_cells(call, NULL) && goes_on(call->reply);
}

void drv_region_scan_free(DrvRegionScan *self)
{
    DRV_GRACE_SCOPE();
    if (self->is_asking && skip_reply(self)) {
        self->request.number_of_rows = 0;
        self->request.close_scanner = TRUE;
        if (ask(self, NULL))
            skip_reply(self);
    }
    for (Call *call = self->calls; call < self->calls + self->call_count; call++) {
        drv_background_finish(&call->download, NULL);
        g_clear_pointer(&call->reply, drv_message_free);
        g_clear_pointer(&call->pooled, drv_hbase_release);
    }
    g_clear_error(&self->failure);
    g_free(self->address);
    g_free(self);
}
