#include "copy/execute/plaintext.h"

#include "storage/location/plaintext.h"

gboolean drv_plaintext_check(const DrvRun *run, const DrvEntry *source, const char *path, GError **error)
{
    if (!(source->flags & DRV_IS_ENCRYPTED) || drv_run_compares(run))
        return TRUE;
    g_autofree char *destination = drv_run_destination(run, path);
    return drv_plaintext_check_at(source, (DrvLocation){run->to, destination}, error);
}
