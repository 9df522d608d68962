/* storage/object/fault.h: from the code and status of an error reply to what it means for us. */
#pragma once
#include "storage/object/provider.h"

#define DRV_DAMAGE_HINT "something on the way to the store damages data"

typedef struct {
    const char *code; /* NULL: any */
    long status;      /* 0: any; a row with neither ends a table */
    DrvFaultKind kind;
    DrvErrorCode error;
    const char *hint;
} DrvErrorMeaning;

/* Sets the kind of a fault that has its code, and `error`, by the first row that fits in `tables`, which end with
 * NULL, or else by what the status means everywhere. `message` is the store's, or NULL. */
void drv_fault_explain(DrvFault *fault, long status, const char *message, const DrvErrorMeaning *const *tables,
                       GError **error);
