#include "storage/object/fault.h"

static const DrvErrorMeaning statuses[] = {
    {NULL, 408, DRV_FAULT_RETRY, DRV_ERROR_FAILED, NULL},
    {NULL, 412, DRV_FAULT_FINAL, DRV_ERROR_CHANGED, NULL},
    {NULL, 429, DRV_FAULT_THROTTLED, DRV_ERROR_FAILED, "lower --workers"},
    {NULL, 501, DRV_FAULT_FINAL, DRV_ERROR_UNSUPPORTED, NULL},
    {NULL, 503, DRV_FAULT_THROTTLED, DRV_ERROR_FAILED, NULL},
    {0},
};

static const DrvErrorMeaning *find_meaning(const DrvErrorMeaning *row, const char *code, long status)
{
    for (; row->code || row->status; row++) {
        if (row->code ? g_str_equal(row->code, code) : row->status == status)
            return row;
    }
    return NULL;
}

void drv_fault_explain(DrvFault *fault, long status, const char *message, const DrvErrorMeaning *const *tables,
                       GError **error)
{
    const DrvErrorMeaning unknown = {.kind = status >= 500 ? DRV_FAULT_RETRY : DRV_FAULT_FINAL};
    const DrvErrorMeaning *meaning = NULL;

    for (; *tables && !meaning; tables++)
        meaning = find_meaning(*tables, fault->code, status);
    meaning = meaning ?: find_meaning(statuses, fault->code, status) ?: &unknown;
    fault->kind = meaning->kind;
    if (*fault->code)
        drv_error_set(error, meaning->error, "%.300s (%s)", message ?: "the store refused", fault->code);
    else
        drv_error_set(error, meaning->error, "the server answered with HTTP status %ld", status);
    if (meaning->hint)
        drv_error_set_hint(error, "%s", meaning->hint);
}
