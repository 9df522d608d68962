#include "storage/location/glob.h"

#include "base/path.h"
#include "base/regex.h"

#define SPOOL_MEMORY (256 << 10)

typedef struct {
    DrvStorage *storage;
    char **steps;       /* the rest of the pattern */
    DrvRegex **regexes; /* beside them; NULL for a plain name */
    DrvListVisit visit;
    gpointer data;
    DrvSpool *directories; /* that match this step, and are searched once its listing has ended */
} Search;

static gboolean search(Search self, const char *directory, GError **error);

static gboolean on_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    const Search *self = data;

    if (!drv_regex_matches(*self->regexes, entry->name, NULL, error))
        return !*error;
    if (!self->steps[1])
        return self->visit(entry, self->data, error);
    return entry->type != DRV_ENTRY_DIRECTORY || drv_spool_put_text(self->directories, entry->path, entry->path, error);
}

static gboolean descend(GBytes *path, gpointer data, GError **error)
{
    Search below = *(Search *)data;

    below.steps++;
    below.regexes++;
    return search(below, g_bytes_get_data(path, NULL), error);
}

static gboolean search(Search self, const char *directory, GError **error)
{
    g_autofree char *path = g_strdup(directory);
    g_autoptr(GError) local = NULL;

    for (; *self.steps && !*self.regexes; self.steps++, self.regexes++) {
        g_autofree char *name = drv_glob_literal(*self.steps), *before = path;
        path = drv_path_join(before, name);
    }
    if (!*self.steps) {
        g_autoptr(DrvEntry) entry = drv_storage_stat(self.storage, path, &local);
        return entry ? self.visit(entry, self.data, error)
                     : drv_error_is_absence(local) || drv_propagate(error, &local);
    }
    g_autoptr(DrvSpool) directories = drv_spool_new(SPOOL_MEMORY);
    self.directories = directories;
    if (!drv_storage_list(self.storage, path, DRV_LIST_FOLLOW, on_entry, &self, &local))
        return drv_error_is_absence(local) || drv_propagate(error, &local);
    return drv_spool_each(directories, descend, &self, error);
}

static void free_regex(gpointer regex)
{
    g_clear_pointer(&regex, drv_regex_free);
}

static gboolean search_one(Search self, const char *pattern, GError **error)
{
    g_autofree char *normal = drv_path_normalize(pattern);
    g_auto(GStrv) steps = g_strsplit(normal + 1, "/", -1);
    g_autoptr(GPtrArray) regexes = g_ptr_array_new_with_free_func(free_regex);

    for (char **step = steps; *step; step++) {
        g_autofree char *literal = drv_glob_literal(*step);
        g_autofree char *regex = literal ? NULL : drv_glob_translate(*step, error);
        if (!literal && !regex)
            return FALSE;
        g_ptr_array_add(regexes, regex ? drv_regex_new(regex, NULL) : NULL);
    }
    g_ptr_array_add(regexes, NULL);
    self.steps = steps;
    self.regexes = (DrvRegex **)regexes->pdata;
    return search(self, "/", error);
}

gboolean drv_storage_glob(DrvStorage *self, const char *pattern, DrvListVisit visit, gpointer data, GError **error)
{
    g_autoptr(GPtrArray) alternatives = drv_glob_expand_braces(pattern, error);

    for (guint i = 0; alternatives && i < alternatives->len; i++) {
        if (!search_one((Search){.storage = self, .visit = visit, .data = data}, alternatives->pdata[i], error))
            return FALSE;
    }
    return alternatives != NULL;
}

char *drv_glob_plain_path(const char *pattern)
{
    g_autoptr(GPtrArray) alternatives = drv_glob_expand_braces(pattern, NULL);

    return alternatives && g_str_equal(alternatives->pdata[0], pattern) ? drv_glob_literal(pattern) : NULL;
}
