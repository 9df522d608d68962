#include "copy/attributes/shared_root.h"

#include "copy/attributes/modes.h"
#include "copy/attributes/private.h"
#include "copy/plan/pairing.h"

typedef struct {
    DrvRun *run;
    DrvPairing *pairing;
    char *own; /* the first name that only the destination has, and will go on having */
} Check;

static gboolean list(Check *self, DrvSide side, const DrvEntry *root, GError **error)
{
    g_autoptr(GError) local = NULL;

    return drv_pairing_list(self->pairing, side, root->storage, root->path, &local) ||
           drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
}

static void on_name(const char *name, const DrvNameEntries *source, const DrvNameEntries *destination, gpointer data)
{
    Check *self = data;
    DrvRun *run = self->run;

    if (self->own || source->file || source->directory)
        return;
    const DrvEntry *entry = destination->directory ?: destination->file;
    if (!run->spec->deletes.is_on || drv_run_filter(run, name, entry, FALSE) != DRV_TAKE)
        self->own = g_strdup(name);
}

gboolean drv_shared_root_check(DrvRun *run, const DrvAction *root, GError **error)
{
    gboolean is_in_question =
        run->keep && run->spec->attributes.mirrors && root->has_destination && drv_run_writes(run);

    if (!is_in_question || run->preserve->is_root_checked)
        return TRUE;
    run->preserve->is_root_checked = TRUE;
    g_autoptr(DrvPairing) pairing = drv_pairing_new();
    Check check = {.run = run, .pairing = pairing};
    gboolean ok = list(&check, DRV_DESTINATION, &root->destination, error) &&
                  list(&check, DRV_SOURCE, &root->source, error) && drv_pairing_each(pairing, on_name, &check, error);
    run->preserve->is_root_shared = !ok || check.own;
    if (check.own)
        drv_warn("%s%s keeps its own owner, mode and other attributes, since it holds entries that the source lacks, "
                 "such as %s",
                 run->to->url, run->destination_root, check.own);
    g_free(check.own);
    return ok;
}

gboolean drv_shared_root_keeps_mode(DrvRun *run, guint32 wanted, guint32 own)
{
    if (run->preserve->is_root_shared)
        run->preserve->hidden_by_root = drv_modes_hidden_in(wanted, own);
    return run->preserve->is_root_shared;
}

void drv_shared_root_assume(DrvRun *run, guint32 hidden)
{
    if (run->preserve->is_root_checked)
        return;
    run->preserve->is_root_checked = TRUE;
    run->preserve->is_root_shared = TRUE;
    run->preserve->hidden_by_root = hidden;
}
