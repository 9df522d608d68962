#include "copy/roots.h"

#include "base/path.h"

void drv_roots_clear(DrvRoots *self)
{
    g_clear_pointer(&self->source, g_free);
    g_clear_pointer(&self->destination, g_free);
}

static gboolean find_source(DrvRoots *self, const DrvRun *run, GError **error)
{
    self->source = drv_storage_stat(run->from, run->source_root, error);
    if (self->source && self->source->type == DRV_ENTRY_OTHER)
        drv_error_set(error, DRV_ERROR_FAILED, "%s", self->source->problem);
    if (drv_error_is(*error, DRV_ERROR_NOT_FOUND)) {
        run->report->stopped_by = "no-source";
        drv_error_set_hint(error, strpbrk(run->source_root, "*?[{") ? "the source is one path, not a pattern"
                                                                    : "check the source's path");
    }
    return !*error || drv_prefix(error, "cannot read %s%s: ", run->from->url, run->source_root);
}

static gboolean find_destination(DrvRoots *self, const DrvRun *run, GError **error)
{
    g_clear_pointer(&self->destination, g_free);
    self->destination = drv_storage_stat(run->to, run->destination_root, error);
    if (drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        g_clear_error(error);
    if (self->destination && self->destination->type == DRV_ENTRY_OTHER)
        drv_error_set(error, DRV_ERROR_FAILED, "%s", self->destination->problem);
    return !*error || drv_prefix(error, "cannot use the destination %s%s: ", run->to->url, run->destination_root);
}

static gboolean place_destination(DrvRoots *self, DrvRun *run, GError **error)
{
    run->destination_root = g_strdup(run->spec->destination.path);
    if (!find_destination(self, run, error))
        return FALSE;
    gboolean is_directory =
        self->destination ? self->destination->type == DRV_ENTRY_DIRECTORY : run->spec->into_directory;
    if (self->source->type == DRV_ENTRY_FILE && is_directory) {
        g_free(run->destination_root);
        run->destination_root = drv_path_join(run->spec->destination.path, self->source->name);
        if (self->destination && !find_destination(self, run, error))
            return FALSE;
    } else if (self->source->type == DRV_ENTRY_FILE && run->spec->replaces_file) {
        g_clear_pointer(&self->destination, g_free);
    }
    if (!self->destination || self->destination->type == self->source->type)
        return TRUE;
    gboolean onto_file = self->destination->type == DRV_ENTRY_FILE;
    run->report->stopped_by = onto_file ? "destination-is-a-file" : NULL;
    drv_error_set(error, DRV_ERROR_FAILED, "%s%s is a %s, but the source is a %s", run->to->url, run->destination_root,
                  onto_file ? "file" : "directory", onto_file ? "directory" : "file");
    return drv_hint(error, "remove it, or choose another destination");
}

/* The path of `inner` under `outer`, or NULL. */
static char *nesting(DrvStorage *outer, const char *outer_path, DrvStorage *inner, const char *inner_path)
{
    g_auto(GStrv) outer_names = drv_storage_identify(outer, outer_path);
    g_auto(GStrv) inner_names = drv_storage_identify(inner, inner_path);

    for (char **outer_name = outer_names; *outer_name; outer_name++) {
        for (char **inner_name = inner_names; *inner_name; inner_name++) {
            if (drv_path_below(*outer_name, *inner_name))
                return g_strdup(drv_path_below(*outer_name, *inner_name));
        }
    }
    return NULL;
}

static gboolean is_in_snapshot(DrvStorage *storage, const char *path)
{
    return (drv_storage_caps(storage, path) & DRV_CAP_SNAPSHOTS) && strstr(path, "/.snapshot/");
}

static gboolean find_overlap(DrvRun *run, GError **error)
{
    g_autofree char *in_one_store = nesting(run->from, "/", run->to, "/");

    run->is_one_store = in_one_store && !*in_one_store;
    run->store_copies = drv_storage_copies_from(run->to, run->from);
    if (is_in_snapshot(run->from, run->source_root)) {
        run->is_one_store = FALSE; /* it shares names and ids with the live tree, but nothing done there can touch it */
        return TRUE;
    }
    run->destination_in_source = nesting(run->from, run->source_root, run->to, run->destination_root);
    run->source_in_destination = nesting(run->to, run->destination_root, run->from, run->source_root);
    if (!run->source_in_destination || run->spec->compares_only)
        return TRUE;
    if (!*run->source_in_destination)
        return drv_fail(error, DRV_ERROR_USAGE, "the source and the destination are the same");
    if (!run->spec->deletes)
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "the source lies inside the destination, so deleting there would destroy it");
    return drv_hint(error, "choose a destination that does not hold the source");
}

gboolean drv_roots_find(DrvRoots *self, DrvRun *run, GError **error)
{
    if (run->spec->uses_trash && !(drv_storage_caps(run->to, run->spec->destination.path) & DRV_CAP_TRASH))
        return drv_fail(error, DRV_ERROR_USAGE, "--trash needs a destination on HDFS");
    return find_source(self, run, error) && place_destination(self, run, error) && find_overlap(run, error);
}
