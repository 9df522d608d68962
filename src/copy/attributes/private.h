/* copy/attributes/private.h: a run's state about attributes, which only this folder sees. */
#pragma once
#include "copy/attributes/preserve.h"
#include "copy/attributes/sidecar.h"

struct DrvPreserve {
    DrvSidecar *source_sidecar, *destination_sidecar; /* or NULL */
    DrvSpool *deferred;                               /* of actions, whose attributes are set at the end */
    gboolean is_root_checked;
    atomic_bool is_root_shared, has_met_open_copy;
    _Atomic guint32 hidden_by_root; /* from the exact modes of what a shared root holds */
};
