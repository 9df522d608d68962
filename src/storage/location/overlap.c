#include "storage/location/overlap.h"

#include "base/context.h"
#include "base/path.h"
#include "storage/local/local.h"
#include "storage/whole_file.h"

#define MAX_DEPTH 64

void drv_overlap_clear(DrvOverlap *self)
{
    g_clear_pointer(&self->destination_in_source, g_free);
    g_clear_pointer(&self->source_in_destination, g_free);
}

static gboolean has(DrvLocation place, DrvCaps cap)
{
    return drv_storage_can(place.storage, place.path, cap);
}

static gboolean keep_sample(const DrvEntry *entry, gpointer data, GError **error)
{
    DrvEntry **sample = data;

    if (entry->type == DRV_ENTRY_FILE || (entry->type == DRV_ENTRY_DIRECTORY && !*sample)) {
        g_free(*sample);
        *sample = drv_entry_copy(entry);
    }
    return entry->type != DRV_ENTRY_FILE || drv_fail(error, DRV_ERROR_EXISTS, "one file is enough");
}

/* The path of some file at or under `root`, or else of a directory. */
static char *find_sample(const DrvEntry *root)
{
    g_autoptr(DrvEntry) sample = drv_entry_copy(root);

    for (guint depth = 0; sample->type == DRV_ENTRY_DIRECTORY && depth < MAX_DEPTH; depth++) {
        g_autoptr(GError) ignored = NULL;
        DrvEntry *child = NULL;
        drv_storage_list(root->storage, sample->path, DRV_LIST_LINKS, keep_sample, &child, &ignored);
        if (!child)
            break;
        g_free(sample);
        sample = child;
    }
    return g_strdup(sample->path);
}

typedef enum { DIFFERENT, SAME, UNKNOWN } Sameness;

/* `*found` is the source's entry. One that changes meanwhile shows nothing. */
static Sameness compare_at(DrvStorage *source, DrvStorage *other, const char *path, DrvEntry **found, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) ours = drv_storage_find(source, path, &local);
    g_autoptr(DrvEntry) theirs = ours ? drv_storage_find(other, path, &local) : NULL;

    if (drv_error_is(local, DRV_ERROR_UNREACHABLE) || drv_error_is(local, DRV_ERROR_CANCELLED))
        g_propagate_error(error, g_steal_pointer(&local));
    if (!ours || local || *error)
        return UNKNOWN;
    if (theirs && drv_entry_is_same(ours, theirs)) {
        *found = g_steal_pointer(&ours);
        return SAME;
    }
    g_autoptr(DrvEntry) again = drv_storage_stat(source, path, NULL);
    return again && drv_entry_is_same(ours, again) ? DIFFERENT : UNKNOWN;
}

static Sameness compare_stores(DrvLocation source, DrvStorage *other, GError **error)
{
    g_autoptr(DrvEntry) root = NULL, file = NULL;
    Sameness sameness = compare_at(source.storage, other, source.path, &root, error);

    if (sameness != SAME || root->type != DRV_ENTRY_DIRECTORY)
        return sameness;
    g_autofree char *sample = find_sample(root);
    sameness = compare_at(source.storage, other, sample, &file, error);
    /* A prefix has neither an id nor a time. */
    return sameness == SAME && !*file->version ? UNKNOWN : sameness;
}

/* A replica, or a cluster that was cloned from its image, looks the same but does not show a new file at once. */
static Sameness compare_by_writing(DrvStorage *source, DrvLocation destination)
{
    g_autofree char *directory = drv_storage_nearest_directory(destination.storage, destination.path, NULL),
                    *name = drv_scratch_name(), *aside = drv_scratch_name();
    g_autofree char *path = directory ? drv_path_join(directory, name) : NULL;
    g_autoptr(GError) error = NULL;

    if (!path ||
        !drv_storage_save(destination.storage, &(DrvWriteSpec){.path = path, .temp_name = aside}, NULL, &error))
        return UNKNOWN;
    g_autoptr(DrvEntry) seen = drv_storage_find(source, path, &error);
    DRV_GRACE_SCOPE();
    drv_storage_remove(destination.storage, path, DRV_ENTRY_FILE, NULL);
    return seen ? SAME : error ? UNKNOWN : DIFFERENT;
}

static gboolean test_alias(DrvOverlap *self, DrvLocation source, DrvLocation destination, gboolean may_write,
                           GError **error)
{
    Sameness by_reading = compare_stores(source, destination.storage, error);

    if (*error)
        return drv_prefix(error, "cannot tell whether the source and the destination overlap: ");
    Sameness by_writing =
        by_reading != DIFFERENT && may_write ? compare_by_writing(source.storage, destination) : UNKNOWN;
    self->tested = source.storage;
    self->is_alias = (by_writing == UNKNOWN ? by_reading : by_writing) == SAME;
    return TRUE;
}

static void nest(DrvOverlap *self, const char *source, const char *destination)
{
    self->destination_in_source = g_strdup(drv_path_below(source, destination));
    self->source_in_destination = g_strdup(drv_path_below(destination, source));
}

static void nest_on_device(DrvOverlap *self, DrvLocation source, DrvLocation destination)
{
    g_autofree char *from = drv_local_device_path(source.path), *to = drv_local_device_path(destination.path);

    if (from && to)
        nest(self, from, to);
}

gboolean drv_overlap_find(DrvOverlap *self, DrvLocation source, DrvLocation destination, gboolean may_write,
                          GError **error)
{
    drv_overlap_clear(self);
    self->destination_in_source =
        drv_storage_nesting(source.storage, source.path, destination.storage, destination.path);
    self->source_in_destination =
        drv_storage_nesting(destination.storage, destination.path, source.storage, source.path);
    if (self->destination_in_source || self->source_in_destination)
        return TRUE;
    if (has(source, DRV_CAP_LINKS) || has(destination, DRV_CAP_LINKS)) {
        if (source.storage->ops == destination.storage->ops)
            nest_on_device(self, source, destination);
        return TRUE;
    }
    if (has(source, DRV_CAP_CLUSTER) != has(destination, DRV_CAP_CLUSTER) ||
        !(drv_path_below(source.path, destination.path) || drv_path_below(destination.path, source.path)))
        return TRUE;
    if (self->tested != source.storage && !test_alias(self, source, destination, may_write, error))
        return FALSE;
    if (self->is_alias)
        nest(self, source.path, destination.path);
    return TRUE;
}

#define TWO_CLUSTERS "if these are two clusters whose name services have one name, give both --src-conf and --dst-conf"

static gboolean is_name_service(const DrvStorage *storage)
{
    const char *separator = strstr(storage->url, "://");

    if (!separator || !storage->conf)
        return FALSE;
    return drv_conf_getf(storage->conf, "dfs.ha.namenodes.%s", separator + 3) ||
           drv_conf_getf(storage->conf, "dfs.namenode.rpc-address.%s", separator + 3);
}

gboolean drv_overlap_fail_same(const DrvStorage *storage, GError **error)
{
    drv_error_set(error, DRV_ERROR_USAGE, "the source and the destination are the same");
    return (storage->ops->caps & DRV_CAP_CLUSTER) && drv_hint(error, TWO_CLUSTERS);
}

gboolean drv_overlap_expect_two_clusters(DrvStorage *source, DrvStorage *destination, GError **error)
{
    if (!g_str_equal(source->url, destination->url) || !is_name_service(source))
        return TRUE;
    g_autofree char *nested = drv_storage_nesting(source, "/", destination, "/");
    if (!nested)
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "%s is the same cluster in the configurations of both sides", source->url);
    return drv_hint(error, TWO_CLUSTERS "; if it is one cluster, give the same directory for both");
}
