#include "snapshot/sync_marker.h"

const DrvFormat drv_sync_marker_format = {"drover-sync", 2};

static char *short_digest(const char *first, const char *second)
{
    g_autofree char *text = g_strconcat(first, second, NULL);
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    digest[12] = 0;
    return digest;
}

/* A new tag follows from the two places, so that a target that starts afresh clears its old snapshots away. */
static json_t *marker_new(const DrvCopySpec *spec)
{
    const char *url = spec->destination.storage->url;
    g_autofree char *places =
        g_strjoin("\n", spec->source.path, *url ? url : g_get_host_name(), spec->destination.path, NULL);
    g_autofree char *tag = short_digest(places, "");

    return json_pack("{s:s, s:i}", "tag", tag, "keep", 1);
}

json_t *drv_sync_marker_load(DrvStateFolder *folder, const DrvCopySpec *spec, GError **error)
{
    g_autoptr(json_t) marker = drv_marker_load(folder, &drv_sync_marker_format, error);

    if (drv_error_is(*error, DRV_ERROR_NOT_FOUND)) {
        g_clear_error(error);
        return marker_new(spec);
    }
    if (marker && !g_regex_match_simple("^[0-9a-f]{12}\\z", drv_json_get_text(marker, "tag") ?: "", 0, 0))
        drv_error_set(error, DRV_ERROR_MALFORMED, "the target's %s marker is damaged", drv_sync_marker_format.name);
    return *error ? NULL : g_steal_pointer(&marker);
}

gboolean drv_sync_marker_time(DrvStateFolder *folder, gint64 *time, GError **error)
{
    g_autofree char *name = g_strconcat(drv_sync_marker_format.name, ".json", NULL);
    g_autoptr(DrvEntry) entry = drv_state_folder_find(folder, name, error);

    *time = entry ? entry->ctime ?: entry->mtime : 0;
    return !*error;
}

/* Two clusters often have one path. A snapshot's name is unique, and so tells them apart whatever they are called. */
static gboolean has_base_snapshot(const json_t *marker, DrvLocation directory)
{
    g_autofree char *path = drv_json_get_name(marker, "source");
    const char *name = drv_json_get_text(marker, "to");
    g_auto(DrvSnapshotDir) snapshots = {0};
    g_autoptr(GError) error = NULL;
    gint64 stamp = 0;

    if (!name || g_strcmp0(path, directory.path) != 0 || !drv_snapshot_dir_find(&snapshots, directory, &error) ||
        !snapshots.root)
        return FALSE;
    return drv_snapshot_dir_stamp(&snapshots, name, &stamp, &error) && stamp == drv_json_get_number(marker, "stamp");
}

gboolean drv_sync_marker_names(const json_t *marker, DrvLocation directory)
{
    g_autofree char *identity = drv_json_get_name(marker, "identity");
    g_auto(GStrv) names = drv_storage_identify(directory.storage, directory.path);

    return (identity && g_strv_contains((const char *const *)names, identity)) || has_base_snapshot(marker, directory);
}

void drv_sync_marker_set_origin(json_t *marker, DrvLocation source)
{
    g_autofree char *url = drv_storage_url(source.storage, source.path);
    g_auto(GStrv) names = drv_storage_identify(source.storage, source.path);

    json_object_set_new(marker, "origin", drv_json_name(url));
    json_object_set_new(marker, "identity", drv_json_name(names[0]));
}

/* After a fail-back, both sides have a marker. The later one says which save of the other it overrules. */
gboolean drv_sync_marker_check_direction(json_t *marker, const DrvCopySpec *spec, gboolean overrules, GError **error)
{
    const DrvLocation *from = &spec->source, *to = &spec->destination;
    g_autoptr(DrvStateFolder) folder = drv_state_folder_new(from->storage, from->path, DRV_ENTRY_DIRECTORY);
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) reverse = drv_marker_load(folder, &drv_sync_marker_format, &local);

    if (!reverse)
        return overrules || drv_error_is_absence(local) || drv_error_is(local, DRV_ERROR_DENIED) ||
               drv_propagate(error, &local);
    if (!drv_sync_marker_names(reverse, *to) ||
        json_equal(json_object_get(marker, "overrules"), json_object_get(reverse, "serial")))
        return TRUE;
    if (overrules)
        return json_object_set_new(marker, "overrules", json_integer(drv_json_get_number(reverse, "serial"))) == 0;
    drv_error_set(error, DRV_ERROR_FAILED, "nothing was changed: the direction on record is from %s%s to %s%s",
                  to->storage->url, to->path, from->storage->url, from->path);
    return drv_hint(error, "swap the two; or to fail back, and make the original equal to its copy, add --reconcile");
}

char *drv_sync_marker_choices(const DrvSyncOptions *options, DrvKeep preserved)
{
    g_autofree char *kinds = preserved ? drv_keep_format(preserved) : g_strdup("");

    return short_digest(kinds, options->filters);
}

/* Version 1 has only a digest, of a word for --preserve and of the filters. */
static gboolean has_choices_of_version_1(const json_t *marker, const char *word, const char *filters)
{
    g_autofree char *digest = short_digest(word, filters);

    return g_strcmp0(drv_json_get_text(marker, "choices"), digest) == 0;
}

gboolean drv_sync_marker_has_filters(const json_t *marker, const DrvSyncOptions *options)
{
    g_autofree char *digest = short_digest("", options->filters);

    return g_strcmp0(drv_json_get_text(marker, "filters") ?: drv_json_get_text(marker, "choices"), digest) == 0 ||
           has_choices_of_version_1(marker, "preserve", options->filters);
}

void drv_sync_marker_set_filters(json_t *record, const DrvSyncOptions *options)
{
    g_autofree char *digest = short_digest("", options->filters);

    json_object_set_new(record, "filters", json_string(digest));
}

static gboolean recall_preserved(const json_t *marker, const DrvSyncOptions *options, DrvKeep *preserved,
                                 GError **error)
{
    const char *kinds = drv_json_get_text(marker, "preserve");

    if (kinds)
        return drv_keep_parse(kinds, preserved, NULL) ||
               drv_fail(error, DRV_ERROR_MALFORMED, "the target's %s marker is damaged", drv_sync_marker_format.name);
    gboolean did = has_choices_of_version_1(marker, "preserve", options->filters) ||
                   has_choices_of_version_1(marker, "preserve", "");
    gboolean did_not =
        has_choices_of_version_1(marker, "", options->filters) || has_choices_of_version_1(marker, "", "");
    *preserved = did ? DRV_KEEP_ALL : 0;
    if (did || did_not || !drv_json_get_text(marker, "choices"))
        return TRUE;
    drv_error_set(
        error, DRV_ERROR_FAILED,
        "the target was synced with other filters, by a release that did not record whether it preserved attributes");
    return drv_hint(error, "give --preserve or --preserve=none, this once");
}

gboolean drv_sync_marker_remember(json_t *marker, const DrvSyncOptions *options, DrvKeep *preserved, GError **error)
{
    if (!options->names_preserve && !recall_preserved(marker, options, preserved, error))
        return FALSE;
    g_autofree char *kinds = drv_keep_format(*preserved);
    json_object_set_new(marker, "preserve", json_string(kinds));
    if (options->keep)
        json_object_set_new(marker, "keep", json_integer((json_int_t)MIN(options->keep, G_MAXINT64)));
    return TRUE;
}
