/* Globs start below the source. One that starts with the source's own path would match nothing, unnoticed. */
#include "job/copy.h"

#include "base/context.h"
#include "base/path.h"

/* Its first step, if it is tied to the root and that step is a plain name. */
static char *first_step(const char *glob)
{
    const char *slash = strchr(glob, '/'), *start = glob + (g_str_has_prefix(glob, "./") ? 2 : *glob == '/');
    gsize length = strcspn(start, "/");

    gboolean is_tied_to_root = slash && (slash[1] || start != glob);
    if (!is_tied_to_root || length == 0 || strcspn(start, "*?[{\\") < length)
        return NULL;
    return g_strndup(start, length);
}

static gboolean lacks(DrvLocation root, const char *name)
{
    g_autofree char *path = drv_path_join(root.path, name);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_find(root.storage, path, &error);

    return !entry && !error;
}

/* The rest of a glob after an operand, as it was typed or as it is understood; or NULL. */
static const char *after_operand(const char *glob, const char *typed, const char *path)
{
    gsize length = strlen(typed);

    while (length > 0 && typed[length - 1] == '/')
        length--;
    if (length > 0 && strncmp(glob, typed, length) == 0 && glob[length] == '/' && !g_str_equal(typed, "."))
        return glob + length + 1;
    return g_str_equal(path, "/") ? NULL : drv_path_below(path, glob);
}

static gboolean check_all(const DrvCopySettings *self, const char *option, const GPtrArray *globs, DrvLocation source,
                          DrvLocation destination, GError **error)
{
    for (guint i = 0; globs && i < globs->len; i++) {
        const char *glob = globs->pdata[i];
        g_autofree char *first = first_step(glob);
        if (!first || !lacks(source, first) || !lacks(destination, first))
            continue;
        const char *rest =
            after_operand(glob, self->source, source.path) ?: after_operand(glob, self->destination, destination.path);
        if (rest && *rest) {
            drv_error_set(error, DRV_ERROR_USAGE, "--%s %s would match nothing, since a glob starts below the source",
                          option, glob);
            return drv_hint(error, "write --%s /%s", option, rest);
        }
        drv_warn("--%s %s matches nothing: a glob starts below the source, which has no %s", option, glob, first);
    }
    return TRUE;
}

gboolean drv_copy_check_globs(const DrvCopySettings *self, DrvLocation source, DrvLocation destination, GError **error)
{
    return check_all(self, "include", self->includes, source, destination, error) &&
           check_all(self, "exclude", self->excludes, source, destination, error);
}
