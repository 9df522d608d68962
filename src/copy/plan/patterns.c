#include "copy/plan/patterns.h"

#include "base/regex.h"

/* They match a path that, if it is a directory's, ends in a slash. */
struct DrvPatterns {
    GPtrArray *includes, *excludes;
};

static gboolean add_plain(GPtrArray *regexes, const char *glob, GError **error)
{
    gboolean is_for_directories = g_str_has_suffix(glob, "/");
    g_autofree char *body = g_strndup(glob, strlen(glob) - is_for_directories);
    const char *start = body + (g_str_has_prefix(body, "./") ? 2 : *body == '/');
    g_autofree char *translated = drv_glob_translate(start, error);

    if (!translated)
        return FALSE;
    g_autofree char *whole =
        g_strconcat(strchr(body, '/') ? "" : "(?s:.*/)?", translated, is_for_directories ? "/.*" : "(?:/.*)?", NULL);
    return drv_regex_add(whole, regexes, error);
}

static gboolean add_all(GPtrArray *regexes, const GPtrArray *globs, GError **error)
{
    for (guint i = 0; globs && i < globs->len; i++) {
        g_autoptr(GPtrArray) plain = drv_glob_expand_braces(globs->pdata[i], error);
        for (guint j = 0; plain && j < plain->len; j++) {
            if (!add_plain(regexes, plain->pdata[j], error))
                return FALSE;
        }
        if (!plain)
            return FALSE;
    }
    return TRUE;
}

DrvPatterns *drv_patterns_new(const GPtrArray *includes, const GPtrArray *excludes, GError **error)
{
    g_autoptr(DrvPatterns) self = g_new(DrvPatterns, 1);

    self->includes = g_ptr_array_new_with_free_func((GDestroyNotify)drv_regex_free);
    self->excludes = g_ptr_array_new_with_free_func((GDestroyNotify)drv_regex_free);
    return add_all(self->includes, includes, error) && add_all(self->excludes, excludes, error) ? g_steal_pointer(&self)
                                                                                                : NULL;
}

void drv_patterns_free(DrvPatterns *self)
{
    g_ptr_array_unref(self->includes);
    g_ptr_array_unref(self->excludes);
    g_free(self);
}

DrvVerdict drv_patterns_filter(const char *path, const DrvEntry *entry, G_GNUC_UNUSED gboolean is_source, gpointer data,
                               GError **error)
{
    const DrvPatterns *self = data;
    gboolean is_directory = entry->type == DRV_ENTRY_DIRECTORY;

    if (self->includes->len + self->excludes->len == 0)
        return DRV_TAKE;
    g_autofree char *text = g_strconcat(path, is_directory ? "/" : "", NULL);
    if (drv_regex_any_matches(self->excludes, text, error) || *error)
        return DRV_LEAVE_OUT;
    if (self->includes->len == 0 || drv_regex_any_matches(self->includes, text, error))
        return DRV_TAKE;
    return is_directory && !*error ? DRV_DESCEND : DRV_LEAVE_OUT;
}

gboolean drv_patterns_exclude(const char *path, gpointer data)
{
    g_autoptr(GError) error = NULL;

    return drv_regex_any_matches(((const DrvPatterns *)data)->excludes, path, &error) || error;
}
