/* Which files a job takes: by pattern, filters, prefixes and manifest. */
#include "jindo/private.h"

#include "base/lines.h"
#include "base/path.h"
#include "storage/whole_file.h"

static gboolean open_location(DrvJindo *self, const char *url, DrvLocation *location, GError **error)
{
    location->storage = drv_stores_open(self->stores, url, DRV_BARE_IS_DEFAULT_FS, &location->path, error);
    return location->storage != NULL;
}

static DrvEntry *find_file(DrvJindo *self, const char *url, DrvBarePath bare, GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_stores_open(self->stores, url, bare, &path, error);
    g_autoptr(DrvEntry) entry = storage ? drv_storage_stat(storage, path, error) : NULL;

    if (entry && entry->type != DRV_ENTRY_FILE)
        return drv_fail_null(error, DRV_ERROR_FAILED, "it is not a file");
    return g_steal_pointer(&entry);
}

static gboolean read_list(DrvJindo *self, const char *option, const char *url, DrvBarePath bare, DrvLineVisit visit,
                          gpointer data, GError **error)
{
    g_autoptr(DrvEntry) entry = url ? find_file(self, url, bare, error) : NULL;

    return !url || (entry && drv_storage_read_lines(entry, visit, data, error)) ||
           drv_prefix(error, "cannot use --%s %s: ", option, url);
}

/* The path of `url` under `directory`. NULL without an error: it lies elsewhere. */
static char *path_under(DrvJindo *self, const DrvLocation *directory, const char *url, GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_stores_open(self->stores, url, DRV_BARE_IS_DEFAULT_FS, &path, error);

    if (storage == directory->storage && drv_path_below(directory->path, path))
        return g_strdup(drv_path_below(directory->path, path));
    return storage ? drv_storage_nesting(directory->storage, directory->path, storage, path) : NULL;
}

static gboolean add_prefix(const char *line, gpointer data, GError **error)
{
    DrvJindo *self = data;
    char *path = path_under(self, &self->spec.source, line, error);

    if (path)
        g_ptr_array_add(self->prefixes, path);
    return path || (!*error && drv_fail(error, DRV_ERROR_USAGE, "%s does not lie under --src", line));
}

static gboolean note_directory(const DrvManifestLine *line, gpointer data, GError **error)
{
    DrvJindo *self = data;

    self->listed_directory = self->listed_directory ?: g_strdup(line->directory);
    return g_str_equal(self->listed_directory, line->directory) ||
           drv_fail(error, DRV_ERROR_FAILED, "its srcDir differs from that of the lines before");
}

static gboolean read_manifest(DrvJindo *self, DrvManifestVisit visit, GError **error)
{
    return drv_manifest_read(self->previous, visit, self, error) ||
           drv_prefix(error, "cannot use the manifest %s: ", self->options->previous_manifest);
}

static gboolean find_previous(DrvJindo *self, GError **error)
{
    const DrvJindoOptions *options = self->options;
    g_autoptr(GError) local = NULL;

    self->previous = find_file(self, options->previous_manifest, DRV_BARE_IS_DEFAULT_FS, &local);
    if (self->previous)
        return TRUE;
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND) && !options->copies_from_manifest) {
        if (!options->requires_previous)
            return TRUE;
        drv_error_set_hint(&local, "on a first run, add --requirePreviousManifest=false");
    }
    g_prefix_error(&local, "cannot use the manifest %s: ", options->previous_manifest);
    return drv_propagate(error, &local);
}

/* A manifest names the copies that its job made. Where those are this job's own, their sources are meant. */
static gboolean open_source(DrvJindo *self, GError **error)
{
    const char *url = self->listed_directory ?: self->options->source;
    g_autofree char *below = self->listed_directory ? path_under(self, &self->spec.destination, url, error) : NULL;

    self->takes_base_names = below && !*below;
    if (self->takes_base_names)
        url = self->options->source;
    return (!*error && open_location(self, url, &self->spec.source, error)) ||
           drv_prefix(error, "cannot use the source: ");
}

gboolean drv_jindo_prepare_sources(DrvJindo *self, GError **error)
{
    const DrvJindoOptions *options = self->options;

    self->pattern = options->pattern ? drv_regex_new(options->pattern, NULL) : NULL;
    self->group_by = options->group_by ? drv_regex_new(options->group_by, NULL) : NULL;
    if (!read_list(self, "filters", options->filters, DRV_BARE_IS_LOCAL, drv_regex_add, self->filters, error))
        return FALSE;
    if (options->copies_from_manifest && !(find_previous(self, error) && read_manifest(self, note_directory, error)))
        return FALSE;
    if (!open_source(self, error) ||
        !read_list(self, "srcPrefixesFile", options->prefixes, DRV_BARE_IS_DEFAULT_FS, add_prefix, self, error))
        return FALSE;
    if (options->prefixes && self->prefixes->len == 0)
        return drv_fail(error, DRV_ERROR_USAGE, "--srcPrefixesFile %s lists no path", options->prefixes);
    return TRUE;
}

static gboolean supply_line(const DrvManifestLine *line, gpointer data, GError **error)
{
    DrvJindo *self = data;

    if (self->options->copies_from_manifest)
        drv_bulk_take(self->bulk, self->takes_base_names ? line->file.path : line->file.output);
    else
        drv_bulk_skip(self->bulk, &line->file);
    return drv_proceed(error);
}

/* Joining the same new files once more would repeat their records, under new names. */
static gboolean refuse_repeat(DrvJindo *self, GError **error)
{
    const DrvLocation *destination = &self->spec.destination;
    const char *name = self->options->output_manifest;

    if (!name || !self->spec.bulk->adds || self->spec.mode == DRV_MODE_MOVE)
        return TRUE;
    g_autofree char *path = drv_path_join(destination->path, name);
    g_autoptr(DrvEntry) entry = drv_storage_find(destination->storage, path, error);
    if (!entry ||
        (self->previous && self->previous->storage == entry->storage && g_str_equal(self->previous->path, path)))
        return !*error;
    drv_error_set(error, DRV_ERROR_FAILED, "%s exists, so the run that joins these files is complete", name);
    return drv_hint(error, "name it as --previousManifest, to join only what is newer");
}

/* The manifest is looked for only now, since a dead run's commit may have held it. */
gboolean drv_jindo_supply(DrvBulk *bulk, gpointer jindo, GError **error)
{
    DrvJindo *self = jindo;

    self->bulk = bulk;
    if ((self->options->previous_manifest && !self->previous && !find_previous(self, error)) ||
        !refuse_repeat(self, error))
        return FALSE;
    for (guint i = 0; i < self->prefixes->len; i++)
        drv_bulk_take(bulk, self->prefixes->pdata[i]);
    return !self->previous || read_manifest(self, supply_line, error);
}

/* A pattern may be written for the whole URL, as Hadoop prints it, or for the path alone. */
static gboolean matches(const DrvRegex *regex, const char *url, const char *path, GStrv *groups, GError **error)
{
    return drv_regex_matches(regex, url, groups, error) || (!*error && drv_regex_matches(regex, path, groups, error));
}

gboolean drv_jindo_select(const DrvEntry *entry, gboolean *is_taken, char **group, gpointer jindo, GError **error)
{
    const DrvJindo *self = jindo;
    g_autofree char *url = drv_storage_qualify(entry->storage, entry->path);
    g_auto(GStrv) captures = NULL;

    if (entry->type == DRV_ENTRY_DIRECTORY && self->options->skips_empty_directories) {
        *is_taken = FALSE;
        return TRUE;
    }
    *is_taken = !self->pattern || matches(self->pattern, url, entry->path, NULL, error);
    for (guint i = 0; *is_taken && i < self->filters->len; i++)
        *is_taken = !matches(self->filters->pdata[i], url, entry->path, NULL, error) && !*error;
    if (*is_taken && self->group_by) {
        if (matches(self->group_by, url, entry->path, &captures, error) && !*captures)
            return drv_fail(error, DRV_ERROR_USAGE, "--groupBy needs a part in parentheses, to name the output");
        *group = captures ? g_strdelimit(g_strjoinv("", captures), ":", '/') : NULL;
        *is_taken = *group && **group;
    }
    return !*error;
}

gboolean drv_jindo_protects(const char *path, gpointer jindo)
{
    const DrvJindo *self = jindo;
    g_autofree char *where = drv_path_join(self->spec.source.path, path), *group = NULL;
    const DrvEntry source = {.path = where, .storage = self->spec.source.storage};
    g_autoptr(GError) error = NULL;
    gboolean is_taken = FALSE;

    if (g_strcmp0(path, self->options->output_manifest) == 0)
        return TRUE;
    return !drv_jindo_select(&source, &is_taken, &group, jindo, &error) || !is_taken;
}
